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
    /// Partial sums for peers. Or, of a deep halo that is not `composed`, its rows' first hop.
    HostTiles outgoing{};
  };

  std::vector<Chain> chains;
  /// Whether the graph is sparse enough for two hops to be one matrix.
  bool composed = false;
  bool deep = false;  ///< Whether one exchange of a deep halo serves both hops.
  /// For each tile, whether it reads what peers send, or holds what they need.
  std::vector<bool> on_boundary;
};

/// Whether hops on this snapshot are faster in tiles than in compressed rows, and often enough to
/// repay building them. That takes a partition which was ordered for it alone, and even degrees.
[[nodiscard]] bool tiles_pay(const Snapshot& snapshot, const Partition& partition);
/// The same, for a partition that is yet to be made for it.
[[nodiscard]] bool suits_tiles(const Snapshot& snapshot);

/// Whether a tile's 16-bit floats can hold the weights of a filter of one chain. Only PGT's
/// Laplacian may be too large, where the out-degrees of neighbours differ widely.
[[nodiscard]] bool fits_tiles(const Snapshot& snapshot, Filter filter);

/// With `halves` they are for a GPU. A filter of two hops may be given each matrix's deep halo.
[[nodiscard]] FilterTiles tile_filter(
    const std::function<ShardMatrix(Normalisation)>& matrix_of, Filter filter, bool halves,
    const std::function<const HaloPlan&(Normalisation)>& deep_halo_of = {});

}  // namespace halograph
