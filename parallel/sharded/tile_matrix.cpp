#include <algorithm>

#include <halograph/core/op.hpp>
#include <halograph/parallel/tile_matrix.hpp>

namespace halograph {

TileMatrix::TileMatrix(Context& ctx, const HostTiles& tiles)
    : rows_(tiles.rows), count_(tiles.count()) {
  if (count_ == 0) return;
  // One block holds the table, and then each run's weights and sources.
  const auto aligned = [](std::size_t bytes) { return (bytes + 255) / 256 * 256; };
  const std::size_t table_bytes = aligned(count_ * sizeof(kernels::Tile));
  std::size_t bytes = table_bytes;
  for (const HostTiles::Run& run : tiles.runs)
    bytes += aligned(run.weights.size() + run.sources.size() * sizeof(std::int32_t));
  memory_ = Buffer(ctx, bytes);

  std::vector<kernels::Tile> table;
  table.reserve(count_);
  std::byte* weights = memory_.data() + table_bytes;
  for (const HostTiles::Run& run : tiles.runs) {
    const auto sources = std::as_bytes(std::span(run.sources));
    std::byte* first_source = weights + run.weights.size();
    const std::size_t block_bytes =
        run.weights.size() / std::max<std::int64_t>(run.first_block.back(), 1);
    for (std::size_t tile = 0; tile + 1 < run.first_block.size(); ++tile) {
      const std::int64_t first = run.first_block[tile];
      const auto first_row = static_cast<std::int32_t>(table.size() * kernels::tile_rows);
      table.push_back(
          {reinterpret_cast<std::int32_t*>(first_source) + first * kernels::block_sources,
           weights + first * block_bytes,
           static_cast<std::int32_t>(run.first_block[tile + 1] - first), first_row,
           std::min(kernels::tile_rows, rows_ - first_row)});
    }
    ctx.upload(weights, run.weights);
    ctx.upload(first_source, sources);
    weights += aligned(run.weights.size() + sources.size());
  }
  ctx.upload(memory_.data(), std::as_bytes(std::span(table)));
}

}  // namespace halograph
