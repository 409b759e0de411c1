#pragma once

#include <halograph/parallel/device_graph.hpp>

namespace halograph {

/// Graph attention in one kernel each way, on `[nodes, batch, columns]`. A row has its values and
/// what it adds to their mean, each `heads * channels` wide, then for each head its score as a
/// source, then those as a target. Any further columns are ignored.
///
/// Differentiable, and collective over the shards of a replica.
[[nodiscard]] Tensor attend(const DeviceGraph& graph, const Tensor& rows, std::int64_t heads,
                            std::int64_t channels, double slope);

}  // namespace halograph
