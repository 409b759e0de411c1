#pragma once

#include <halograph/core/context.hpp>
#include <halograph/graph/tiling.hpp>

namespace halograph {

/// A matrix in tiles on the device.
class TileMatrix {
 public:
  TileMatrix() = default;
  TileMatrix(Context& ctx, const HostTiles& tiles);

  [[nodiscard]] const kernels::Tile* tiles() const { return memory_.as<kernels::Tile>(); }
  [[nodiscard]] std::int32_t count() const { return count_; }
  [[nodiscard]] std::int32_t rows() const { return rows_; }

 private:
  std::int32_t rows_ = 0;
  std::int32_t count_ = 0;
  Buffer memory_;
};

}  // namespace halograph
