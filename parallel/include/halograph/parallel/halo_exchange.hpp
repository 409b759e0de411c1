#pragma once

#include <halograph/parallel/device_graph.hpp>

/// The halo exchange as differentiable layers, on the rows that `Shard::source` and `Shard::target`
/// index. edges.hpp is built on it. Both calls are collective over the shards of a replica.
namespace HALOGRAPH_PUBLIC halograph {

/// `[owned, batch, channels]`, followed by the rows of this shard's remote sources.
[[nodiscard]] Tensor halo_exchange(const DeviceGraph& graph, const Tensor& x);

/// Takes `[owned + remote targets, batch, channels]`, and adds the remote rows at their owners.
[[nodiscard]] Tensor halo_sum(const DeviceGraph& graph, const Tensor& partial_sums);

}  // namespace halograph
