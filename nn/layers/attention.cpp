#include <halograph/nn/activations.hpp>
#include <halograph/nn/attention.hpp>
#include <halograph/parallel/edges.hpp>

namespace halograph {

GraphAttention::GraphAttention(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "attention")),
      root_(ctx, options.inputs, options.heads * options.outputs, name_ + ".root") {
  require_size(name_, "heads", options.heads);
  include(root_);
  const std::int64_t width = options.heads * options.outputs;
  weight_ =
      add_parameter(ctx, name_ + ".weight", {options.inputs, width}, glorot(options.inputs, width));
  source_ = add_parameter(ctx, name_ + ".source", {options.heads, options.outputs},
                          glorot(options.outputs, 1));
  target_ = add_parameter(ctx, name_ + ".target", {options.heads, options.outputs},
                          glorot(options.outputs, 1));
}

Tensor GraphAttention::operator()(const DeviceGraph& graph, const Tensor& x) const {
  graph.placement().require_features(name_, x, 3);
  const std::int64_t heads = source_.dim(0);
  const Tensor z = matmul(x, weight_).reshape({x.dim(0), x.dim(1), heads, source_.dim(1)});
  // From here on, each head is a sample.
  const auto by_head = [&](const Tensor& y) {
    return y.reshape({x.dim(0), x.dim(1) * heads, y.dim(3)});
  };
  const auto score = [&](const Tensor& direction) {
    return by_head(sum_along(z * broadcast(direction, z.shape()), -1));
  };
  const Tensor from = at_sources(graph, score(source_));
  const Tensor shares =
      edge_softmax(graph, leaky_relu(from + at_targets(graph, score(target_)), 0.2));
  const Tensor messages = at_sources(graph, by_head(z));
  const Tensor heard = sum_at_targets(graph, messages * broadcast(shares, messages.shape()));
  return heard.reshape({x.dim(0), x.dim(1), weight_.dim(1)}) + root_(x);
}

}  // namespace halograph
