#pragma once

#include <cstdint>
#include <vector>

#include <halograph/graph/shard_matrix.hpp>
#include <halograph/kernels/tile_ops.hpp>

/// Sparse matrices in the form that the tile ops read, built on the host.
namespace halograph {

struct HostTiles {
  std::int32_t rows = 0;
  std::vector<std::int64_t> first_block{0};  ///< For each tile, and one past the last.
  std::vector<std::int32_t> sources{};
  std::vector<std::byte> weights{};  ///< Floats, or scaled halves.

  [[nodiscard]] std::int32_t count() const { return static_cast<int>(first_block.size()) - 1; }
  /// Whether a tile reads a column at or past `column`.
  [[nodiscard]] bool reaches(std::int32_t tile, std::int32_t column) const;
};

/// A matrix by rows. Its columns past the last row stand for rows received from peers.
class RowMatrix {
 public:
  /// With `halves`, its tiles are for a GPU.
  RowMatrix(const Coordinates& entries, std::int32_t rows, bool halves);

  [[nodiscard]] HostTiles tiles() const;
  /// The matrix applied twice, as one; with `recurs`, twice that less the identity. The rows
  /// received for the second hop follow the `received` rows of the first.
  [[nodiscard]] HostTiles two_hop_tiles(std::int32_t received, bool recurs) const;
  /// How many products `two_hop_tiles` would add up.
  [[nodiscard]] std::int64_t two_hop_paths() const;

 private:
  template <class Visit>
  void each_entry(std::int32_t row, const Visit& visit) const {
    for (std::int64_t i = offsets_[row]; i < offsets_[row + 1]; ++i)
      visit(columns_[i], weights_[i]);
  }

  std::int32_t rows_;
  bool halves_;
  std::vector<std::int64_t> offsets_;
  std::vector<std::int32_t> columns_;
  std::vector<float> weights_;
};

}  // namespace halograph
