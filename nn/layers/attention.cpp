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
  graph.placement().require_features(name_, x);
  const Tensor z = unflatten(matmul(x, weight_), -1, source_.shape());
  const auto score = [&](const Tensor& direction) { return sum(z * direction, -1); };
  const Tensor from = at_sources(graph, score(source_));
  const Tensor shares =
      edge_softmax(graph, leaky_relu(from + at_targets(graph, score(target_)), 0.2));
  const Tensor messages = unflatten(at_sources(graph, flatten(z, -2)), -1, source_.shape());
  return sum_at_targets(graph, flatten(messages * unsqueeze(shares, -1), -2)) + root_(x);
}

}  // namespace halograph
