#pragma once

#include <cstdint>
#include <vector>

#include <halograph/kernels/tile_ops.hpp>
#include <halograph/kernels/view.hpp>

/// Sparse matrices in the form that the tile ops read, built on the host.
namespace halograph {

struct HostTiles {
  /// Consecutive tiles, which one thread builds.
  struct Run {
    static constexpr std::int32_t most_tiles = 1024;

    std::vector<std::int64_t> first_block{0};  ///< For each tile, and one past the last.
    std::vector<std::int32_t> sources{};
    std::vector<std::byte> weights{};  ///< Floats, or scaled halves.
  };

  std::int32_t rows = 0;
  std::vector<Run> runs{};

  [[nodiscard]] std::int32_t count() const {
    return (rows + kernels::tile_rows - 1) / kernels::tile_rows;
  }
  [[nodiscard]] std::int64_t blocks() const;
  /// Whether a tile reads a column at or past `column`.
  [[nodiscard]] bool reaches(std::int32_t tile, std::int32_t column) const;
};

/// A matrix of floats on the host. Its columns past the last row stand for rows received from
/// peers.
struct RowMatrix {
  kernels::Csr csr;
  bool halves = false;  ///< Its tiles are for a GPU.
  /// Rows that follow the last in `csr`'s arrays. They get no tiles, but a second hop reads them.
  std::int32_t halo_rows = 0;

  [[nodiscard]] HostTiles tiles() const;
  /// The matrix applied twice, as one; with `recurs`, twice that less the identity. The rows
  /// received for the second hop follow the `received` rows of the first. A tile's sources begin
  /// with those that it has in `tiles`, so one gather serves both.
  [[nodiscard]] HostTiles two_hop_tiles(std::int32_t received, bool recurs) const;
  /// How many products `two_hop_tiles` would add up.
  [[nodiscard]] std::int64_t two_hop_paths() const;
};

}  // namespace halograph
