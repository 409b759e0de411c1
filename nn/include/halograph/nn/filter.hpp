#pragma once

#include <halograph/parallel/device_graph.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// `[..., nodes, batch, channels]` to `[..., nodes, batch, terms * channels]`, term after term.
/// Differentiable, and collective over the shards of a replica.
[[nodiscard]] Tensor expand(const DeviceGraph& graph, Filter filter, const Tensor& x);

}  // namespace halograph
