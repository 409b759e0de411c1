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
  return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
    std::vector<Tensor> heard;
    for (const auto& [convolution, norm] : hops_) {
      const Tensor y = relu(convolution(graph, heard.empty() ? x : heard.back()));
      heard.push_back(dropout(graph.placement(), norm(graph, y), dropout_));
    }
    State lower = {now[0], now[1]};
    State upper = {now[2], now[3]};
    const Tensor first = lower_.step(graph, concat_channels(heard), lower);
    const Tensor second = upper_.step(graph, first, upper);
    now = {lower[0], lower[1], upper[0], upper[1]};
    return concat_channels({first, second, x});
  });
}

}  // namespace halograph
