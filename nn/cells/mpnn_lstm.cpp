#include <halograph/nn/activations.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/mpnn_lstm.hpp>

namespace halograph {

MpnnLstm::MpnnLstm(Context& ctx, const Options& options)
    : Cell(name_or(ctx, options.name, "mpnn_lstm"),
           {options.inputs, 2 * options.hidden + options.inputs, std::vector(4, options.hidden)}),
      dropout_(options.dropout),
      normalisation_(options.normalisation),
      lower_(ctx, {2 * options.hidden, options.hidden, 0, name() + ".lstm_1"}),
      upper_(ctx, {options.hidden, options.hidden, 0, name() + ".lstm_2"}) {
  for (const char* number : {"_1", "_2"}) {
    const auto& [convolution, norm] =
        hops_.emplace_back(GcnConv(ctx, {hops_.empty() ? inputs() : options.hidden, options.hidden,
                                         name() + ".gcn" + number, normalisation_}),
                           BatchNorm(ctx, options.hidden, name() + ".norm" + number));
    include(Modules{convolution, norm});
  }
  include(Modules{lower_, upper_});
}

std::vector<Tensor> MpnnLstm::run(const Steps& steps, State& state) const {
  std::vector<Tensor> outputs;
  outputs.reserve(steps.size());
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    std::vector<Tensor> heard;
    for (const auto& [convolution, norm] : hops_) {
      const Tensor y = relu(convolution(graph, heard.empty() ? steps.x(step) : heard.back()));
      heard.push_back(dropout(graph.placement(), norm(graph, y), dropout_));
    }
    outputs.push_back(concat_channels(heard));
  }
  State lower = {state[0], state[1]};
  State upper = {state[2], state[3]};
  const std::vector<Tensor> first = lower_.unroll(steps.with(outputs), lower);
  const std::vector<Tensor> second = upper_.unroll(steps.with(first), upper);
  state = {lower[0], lower[1], upper[0], upper[1]};
  for (std::int64_t step = 0; step < steps.size(); ++step)
    outputs[step] = concat_channels({first[step], second[step], steps.x(step)});
  return outputs;
}

}  // namespace halograph
