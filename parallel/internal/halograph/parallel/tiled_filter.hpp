#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <halograph/core/op.hpp>
#include <halograph/graph/filter_tiles.hpp>
#include <halograph/parallel/propagator.hpp>
#include <halograph/parallel/tile_matrix.hpp>

namespace halograph {

/// One rank's part of a filter, or of its transpose, for writers of fused cells.
///
/// Tiles that read nothing from peers run while a large exchange is under way. Where the graph is
/// sparse enough, two hops are one matrix, and the first is written out only for the rows that
/// peers need. With a deep halo they need none, and there is only one exchange.
class TiledFilter {
 public:
  /// Takes the filter's terms for some of the rows, and queues work that reads them.
  using Consumer = std::function<void(const kernels::Terms&)>;

  TiledFilter(Context& ctx, const FilterTiles& tiles, Filter filter,
              const std::function<Halos(Normalisation)>& halos_of);
  /// An undefined one, for a filter whose weights do not fit tiles.
  explicit TiledFilter(Context& ctx) : ctx_(ctx) {}

  [[nodiscard]] bool defined() const { return !chains_.empty(); }

  /// Filters contiguous floats or bfloat16, and leaves out the first term unless `has_own`.
  /// `consume` gets each row once. Collective over the shards of a replica.
  void apply(const kernels::View& x, std::int64_t batch, bool has_own,
             const Consumer& consume) const;

 private:
  struct Chain {
    std::optional<Halos> halos{};
    TileMatrix one_hop{};
    TileMatrix two_hops{};
    TileMatrix outgoing{};
  };
  class Pass;

  [[nodiscard]] kernels::TileRows all_rows(std::int64_t batch) const;
  void split_tiles(const std::vector<bool>& on_boundary);

  Context& ctx_;
  Filter filter_;
  std::vector<Chain> chains_;
  bool composed_ = false;
  bool deep_ = false;
  std::int32_t interior_count_ = 0;
  Buffer order_;  ///< The interior tiles, then those on the boundary.
};

}  // namespace halograph
