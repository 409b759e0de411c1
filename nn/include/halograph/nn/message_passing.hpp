#pragma once

#include <halograph/nn/linear.hpp>
#include <halograph/parallel/device_graph.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// How a node joins its messages. Each gives 0 for a node that has none.
enum class Aggregation { sum, mean, max };

/// Message passing with edge features e, after Gilmer et al.:
///
///     m[s, t] = relu(x[s] A + x[t] B + e[s, t] C + a)
///     y[t] = [x[t], aggregation of m over the edges into t] W + b
///
/// It ignores the edges' weights. Calls are collective over the shards of a replica. Parameters:
/// `source` A, `target` B, `edge` (C and a), and `update` (W and b).
class MessagePassing : public Module {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t edge_inputs = 0;
    std::int64_t outputs = 0;  ///< Of the messages too.
    Aggregation aggregation = Aggregation::sum;
    std::string name{};
  };

  MessagePassing(Context& ctx, const Options& options);

  /// On `[..., nodes, batch, inputs]`, with the graph's own edge features.
  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x) const;
  /// With `[..., edges, batch or 1, edge_inputs]` in the order of `at_sources`.
  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x,
                                  const Tensor& edges) const;

 private:
  std::string name_;
  Aggregation aggregation_;
  Linear edge_;
  Linear update_;
  Tensor source_;
  Tensor target_;
};

}  // namespace halograph
