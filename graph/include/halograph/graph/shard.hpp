#pragma once

#include <cstdint>
#include <vector>

#include <halograph/core/grid.hpp>
#include <halograph/graph/partition.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// The remote nodes that one shard's edges touch at one of their ends, and the mirror of that: its
/// own nodes that other shards' edges touch. On a directed graph the two are unrelated.
struct HaloPlan {
  std::vector<GlobalId> halo;   ///< Ascending, so by owner. Entry i is local row `owned + i`.
  std::vector<LocalId> shared;  ///< By the shard that needs them, in the order of its halo.
  Routes routes;                ///< `send` indexes `shared`, and `receive` indexes `halo`.
  bool used = false;            ///< Whether any shard has such a halo. The same on all.
};

/// One shard's part of a snapshot, with `edge_index` remapped to its rows.
struct Shard {
  std::int32_t owned = 0;
  std::vector<LocalId> source;      ///< From `owned` on, rows of `sources.halo`.
  std::vector<LocalId> target;      ///< From `owned` on, rows of `targets.halo`.
  std::vector<std::int32_t> edges;  ///< Where each edge is in its snapshot's `edges()`.
  HaloPlan sources;                 ///< Rows to gather before a product.
  HaloPlan targets;                 ///< Partial sums to return after it. Unused by nodes.

  /// The rows received in one propagation.
  [[nodiscard]] std::int64_t rows_received() const {
    return std::ssize(sources.halo) + std::ssize(targets.shared);
  }
};

[[nodiscard]] Shard make_shard(const Snapshot& snapshot, const Partition& partition, int shard);

struct ShardSize {
  std::int64_t nodes = 0;
  std::int64_t edges = 0;
  std::int64_t cut = 0;   ///< Its edges that have an end on another shard.
  std::int64_t halo = 0;  ///< Rows received in one propagation.

  void operator+=(const ShardSize& other) {
    *this = {nodes + other.nodes, edges + other.edges, cut + other.cut, halo + other.halo};
  }
};

/// For each shard, the largest figures over the snapshots.
[[nodiscard]] std::vector<ShardSize> shard_sizes(const std::vector<Snapshot>& snapshots,
                                                 const Partition& partition);

}  // namespace halograph
