#include <halograph/core/gradient_watch.hpp>
#include <halograph/core/op.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/dygr_encoder.hpp>

namespace halograph {

DyGrEncoder::DyGrEncoder(Context& ctx, const Options& options)
    : Cell(name_or(ctx, options.name, "dygr_encoder"),
           {options.inputs, options.hidden, {options.hidden, options.hidden}}),
      messages_(options.messages),
      width_(std::max(inputs(), outputs())),
      from_messages_(ctx, width_, 3 * width_, name() + ".from_messages"),
      from_nodes_(ctx, width_, 3 * width_, name() + ".from_nodes"),
      lstm_(ctx, {width_, outputs(), 0, name() + ".lstm"}) {
  require_size(name(), "hops", options.hops, 0);
  include(Modules{from_messages_, from_nodes_, lstm_});
  if (options.hops > 0) {
    rounds_ = add_parameter(ctx, name() + ".rounds", {options.hops * width_, width_},
                            glorot(width_, width_));
    return;
  }
  // Without a round these have no use, and so need no gradient. Saved models hold them all the
  // same.
  const Modules idle{from_messages_, from_nodes_};
  for (const Parameter& parameter : idle.parameters())
    GradientWatch::on(parameter.value, parameter.name)->reached = true;
}

Tensor DyGrEncoder::encode(const DeviceGraph& graph, const Tensor& x) const {
  const auto part = [&](const Tensor& all, int index) {
    return slice_channels(all, index * width_, width_);
  };
  Tensor z = pad(x, -1, 0, width_ - inputs());
  for (std::int64_t row = 0; rounds_.defined() && row < rounds_.dim(0); row += width_) {
    const Tensor weight = slice(rounds_, row, width_);
    const Tensor heard = from_messages_(propagate(graph, messages_, matmul(z, weight)));
    const Tensor own = from_nodes_(z);
    const Tensor gates = sigmoid(slice_channels(heard + own, 0, 2 * width_));
    const Tensor candidate = tanh(part(heard, 2) + part(gates, 0) * part(own, 2));
    z = candidate + part(gates, 1) * (z - candidate);
  }
  return z;
}

std::vector<Tensor> DyGrEncoder::run(const Steps& steps, State& state) const {
  std::vector<Tensor> encoded;
  for (std::int64_t step = 0; step < steps.size(); ++step)
    encoded.push_back(encode(steps.graph(step), steps.x(step)));
  return lstm_.unroll(steps.with(encoded), state);
}

}  // namespace halograph
