#pragma once

#include <functional>

#include <halograph/graph/filter.hpp>
#include <halograph/graph/shard_matrix.hpp>
#include <halograph/graph/tiling.hpp>

namespace halograph {

/// One shard's part of a filter, or of its transpose, in tiles on the host.
///
/// What peers send, halo rows and partial sums alike, counts as further columns of a matrix.
struct FilterTiles {
  struct Chain {
    HostTiles one_hop{};
    HostTiles two_hops{};
    HostTiles outgoing{};  ///< Partial sums for peers.
  };

  std::vector<Chain> chains;
  /// Whether the graph is sparse enough for two hops to be one matrix.
  bool composed = false;
  /// For each tile, whether it reads what peers send, or holds what they need.
  std::vector<bool> on_boundary;
};

/// Whether hops on this snapshot are faster in tiles than in compressed rows, and often enough to
/// repay building them. That takes a partition which was ordered for it alone, and even degrees.
[[nodiscard]] bool tiles_pay(const Snapshot& snapshot, const Partition& partition);
/// The same, for a partition that is yet to be made for it.
[[nodiscard]] bool suits_tiles(const Snapshot& snapshot);

/// With `halves` they are for a GPU.
[[nodiscard]] FilterTiles tile_filter(const std::function<ShardMatrix(Normalisation)>& matrix_of,
                                      Filter filter, bool halves);

}  // namespace halograph
