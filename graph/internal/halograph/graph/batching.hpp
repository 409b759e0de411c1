#pragma once

#include <span>
#include <vector>

#include <halograph/graph/shard.hpp>

/// Several graphs as one disjoint union.
namespace halograph {

struct JoinedHalo {
  HaloPlan plan;  ///< Ordered by peer and then by part, so that each peer gets one message.
  /// Row r of part p's halo is row `slots[starts[p] + r]` of the joined one.
  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> slots;
};

/// `end` is `&Shard::sources` or `&Shard::targets`. Owned rows follow each other, part by part.
[[nodiscard]] JoinedHalo join_halos(const std::vector<const Shard*>& parts, HaloPlan Shard::*end,
                                    int shards);
[[nodiscard]] Shard join_shards(const std::vector<const Shard*>& parts, int shards);

/// The work that one step on a snapshot takes, in no particular unit.
[[nodiscard]] inline std::int64_t cost_of(const Snapshot& snapshot) {
  // A node's dense products take about as long as 16 of its edges.
  return std::int64_t{16} * snapshot.nodes() + std::ssize(snapshot.edges());
}

/// A replica for each item, such that their total costs are nearly equal.
[[nodiscard]] std::vector<int> deal_by_cost(std::span<const std::int64_t> costs, int replicas);

}  // namespace halograph
