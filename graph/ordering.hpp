#pragma once

#include "undirected.hpp"

namespace halograph {

/// Nodes sorted by kind. Those of kind k lie from `starts[k]` to `starts[k + 1]`.
struct NodesByKind {
  /// Within a kind they ascend.
  NodesByKind(std::span<const std::int32_t> kind_of, std::int32_t kinds);

  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> nodes;
};

/// All nodes, shard by shard. Within a shard, each tile's worth of them is a close-knit group, and
/// groups near each other in the order are near each other in the graph.
std::vector<std::int32_t> order_nodes(const Undirected& graph,
                                      const std::vector<std::int32_t>& owners, int shards);

}  // namespace halograph
