#pragma once

#include <halograph/parallel/device_graph.hpp>

/// What crosses nodes without following an edge. Calls are differentiable, and collective over the
/// shards of a replica.
///
/// Pooled features are `[..., graphs, batch, channels]` on `graph.placement().pooled()`, whose
/// `scatter` and `gather` work as for any others. Absent nodes take no part.
namespace HALOGRAPH_PUBLIC halograph {

[[nodiscard]] Tensor pool_sum(const DeviceGraph& graph, const Tensor& x);
/// 0 for a graph with no node.
[[nodiscard]] Tensor pool_mean(const DeviceGraph& graph, const Tensor& x);
[[nodiscard]] Tensor pool_max(const DeviceGraph& graph, const Tensor& x);
/// The `count` rows of `x` with the highest `[nodes, batch, 1]` scores, highest first, side by side
/// along the channels. Of equal scores the lower node number wins. Zeros stand for any rows that a
/// graph lacks. The scores get no gradient.
[[nodiscard]] Tensor pool_top(const DeviceGraph& graph, const Tensor& x, const Tensor& scores,
                              std::int64_t count);

/// Gives each node its graph's pooled features.
[[nodiscard]] Tensor unpool(const DeviceGraph& graph, const Tensor& pooled);

/// The rows of all nodes of one graph: this shard's, then the other shards' in turn.
[[nodiscard]] Tensor all_nodes(const Placement& placement, const Tensor& x);

}  // namespace halograph
