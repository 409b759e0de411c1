#pragma once

#include <halograph/nn/linear.hpp>
#include <halograph/parallel/device_graph.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Veličković et al.'s graph attention, with a weight of its own for a node itself. For each head,
/// with z = x W,
///
///     y[t] = x[t] R + b + sum over edges (s, t) of softmax(leaky_relu(z[s] a + z[t] c, 0.2)) z[s]
///
/// Heads lie side by side in the output. It ignores the edges' weights. Calls are collective over
/// the shards of a replica. Parameters: `weight` W, `source` a, `target` c, and `root`.
class GraphAttention : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t outputs = 0;  ///< Of each head.
    std::int64_t heads = 1;
    std::string name{};
  };

  GraphAttention(Context& ctx, const Options& options);

  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x) const;

 private:
  std::string name_;
  Linear root_;
  Tensor weight_;
  Tensor source_;
  Tensor target_;
};

}  // namespace halograph
