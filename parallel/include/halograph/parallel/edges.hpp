#pragma once

#include <halograph/parallel/device_graph.hpp>

/// Message passing of your own:
///
///     Tensor y = sum_at_targets(graph, f(at_sources(graph, x), at_targets(graph, x)));
///
/// Edge features are `[..., edges, batch, channels]`, for this shard's edges in the order of
/// `Shard::edges`. A whole tensor is taken to be in the order in which the snapshot was given its
/// edges. Calls are differentiable, and collective over the shards of a replica.
namespace HALOGRAPH_PUBLIC halograph {

// The next three translate from and to the given order. They throw for a union of graphs, and for a
// snapshot that merged repeated edges.

/// This rank's part of `values`: the whole graph's `[..., edges, batch, channels]`.
template <class T = float>
[[nodiscard]] HALOGRAPH_PUBLIC Tensor scatter_edges(const DeviceGraph& graph,
                                                    const std::vector<T>& values,
                                                    const Shape& shape);
/// The reverse of `scatter_edges`, on every rank. Collective.
template <class T = float>
[[nodiscard]] HALOGRAPH_PUBLIC std::vector<T> gather_edges(const DeviceGraph& graph,
                                                           const Tensor& features);
/// This shard's rows of a whole `[..., edges, batch, channels]`, such as a parameter.
[[nodiscard]] Tensor own_edges(const DeviceGraph& graph, const Tensor& whole);

/// For each edge, the features of the node at one of its ends.
[[nodiscard]] Tensor at_sources(const DeviceGraph& graph, const Tensor& x);
[[nodiscard]] Tensor at_targets(const DeviceGraph& graph, const Tensor& x);

/// For each node, the sum, mean or maximum over the edges into it, and 0 if there is none.
[[nodiscard]] Tensor sum_at_targets(const DeviceGraph& graph, const Tensor& messages);
[[nodiscard]] Tensor mean_at_targets(const DeviceGraph& graph, const Tensor& messages);
[[nodiscard]] Tensor max_at_targets(const DeviceGraph& graph, const Tensor& messages);

/// For each sample and channel, a softmax over the edges into each node.
[[nodiscard]] Tensor edge_softmax(const DeviceGraph& graph, const Tensor& scores);

/// y[t] += w x[s], with `[edges, 1, 1]` weights that may be learned. It stores no message.
[[nodiscard]] Tensor propagate(const DeviceGraph& graph, const Tensor& weights, const Tensor& x);

}  // namespace halograph
