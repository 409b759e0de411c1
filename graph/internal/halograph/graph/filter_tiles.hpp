#pragma once

#include <halograph/graph/filter.hpp>
#include <halograph/graph/tiling.hpp>

namespace halograph {

/// One shard's part of a filter, or of its transpose, in tiles on the host.
///
/// What peers send, halo rows and partial sums alike, counts as further columns of a matrix.
struct FilterTiles {
  struct Source {
    const Snapshot& snapshot;
    const Shard& shard;
    std::span<const NodeId> owned;
  };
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

/// One for each source, built side by side. With `halves` they are for a GPU.
[[nodiscard]] std::vector<FilterTiles> tile_filters(const std::vector<FilterTiles::Source>& sources,
                                                    Filter filter, bool transposed, bool halves);

}  // namespace halograph
