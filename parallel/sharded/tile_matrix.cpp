#include <algorithm>

#include <halograph/core/op.hpp>
#include <halograph/parallel/tile_matrix.hpp>

namespace halograph {

TileMatrix::TileMatrix(Context& ctx, const HostTiles& tiles)
    : rows_(tiles.rows), count_(tiles.count()) {
  if (count_ == 0) return;
  // One block holds the table, the weights and the sources.
  const std::size_t table_bytes = (count_ * sizeof(kernels::Tile) + 255) / 256 * 256;
  const auto sources = std::as_bytes(std::span(tiles.sources));
  memory_ = Buffer(ctx, table_bytes + tiles.weights.size() + sources.size());
  std::byte* weights = memory_.data() + table_bytes;
  std::byte* first_source = weights + tiles.weights.size();
  const std::size_t block_bytes =
      tiles.weights.size() / std::max<std::int64_t>(tiles.first_block.back(), 1);
  std::vector<kernels::Tile> table;
  for (std::int32_t tile = 0; tile < count_; ++tile) {
    const std::int32_t first_row = tile * kernels::tile_rows;
    table.push_back(
        {reinterpret_cast<std::int32_t*>(first_source) +
             tiles.first_block[tile] * kernels::block_sources,
         weights + tiles.first_block[tile] * block_bytes,
         static_cast<std::int32_t>(tiles.first_block[tile + 1] - tiles.first_block[tile]),
         first_row, std::min(kernels::tile_rows, rows_ - first_row)});
  }
  ctx.upload(memory_.data(), std::as_bytes(std::span(table)));
  ctx.upload(weights, tiles.weights);
  ctx.upload(first_source, sources);
}

TileMatrix::TileMatrix(Context& ctx, const std::vector<const TileMatrix*>& parts) {
  for (const TileMatrix* part : parts) count_ += part->count_;
  memory_ = Buffer(ctx, count_ * sizeof(kernels::Tile));
  kernels::JoinTiles op{.out = memory_.as<kernels::Tile>()};
  for (const TileMatrix* const& part : parts) {
    op.segments[op.count++] = {part->tiles(), op.tiles, rows_};
    op.tiles += part->count_;
    rows_ += part->rows_;
    if (op.count < std::ssize(op.segments) && &part != &parts.back()) continue;
    ctx.run(op);
    op = {.out = op.out + op.tiles};
  }
}

}  // namespace halograph
