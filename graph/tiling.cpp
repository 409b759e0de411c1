#include <Eigen/Core>
#include <algorithm>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include <halograph/graph/host_threads.hpp>
#include <halograph/graph/tiling.hpp>

namespace halograph {
namespace {

using kernels::block_sources;
using kernels::tile_rows;

/// Sums one tile's entries by column, in an open-addressed table.
class TileBuilder {
 public:
  void add(int row, std::int32_t source, float weight) {
    Column& column = column_of(source);
    column.weights[row] += weight;
    column.rows |= 1U << row;
  }
  /// Gives it a place before all sources that are only added.
  void put_first(std::int32_t source) { column_of(source).later = false; }

  /// Ascending sources keep a block's loads close together.
  template <class Weight>
  void finish(HostTiles::Run& tiles, float scale) {
    order_.clear();
    for (const Column& column : columns_)
      order_.emplace_back(std::pair(column.later, column.source), order_.size());
    std::sort(order_.begin(), order_.end());
    const std::int64_t blocks = (std::ssize(columns_) + block_sources - 1) / block_sources;
    const std::int64_t first = tiles.first_block.back();
    tiles.first_block.push_back(first + blocks);
    tiles.weights.resize((first + blocks) * kernels::block_entries * sizeof(Weight));
    for (int i = 0; i < std::ssize(order_); ++i) {
      const Column& column = columns_[order_[i].second];
      tiles.sources.push_back(column.source);
      Weight* block = reinterpret_cast<Weight*>(tiles.weights.data()) +
                      (first + i / block_sources) * kernels::block_entries;
      for (unsigned rows = column.rows; rows != 0; rows &= rows - 1) {
        const int row = std::countr_zero(rows);
        block[kernels::entry_of(row, i % block_sources)] = Weight(scale * column.weights[row]);
      }
    }
    // Spare slots repeat the last source, with no weights.
    while (tiles.sources.size() % block_sources != 0)
      tiles.sources.push_back(order_.back().first.second);
    columns_.clear();
    table_.assign(smallest_table, -1);
  }

 private:
  static constexpr std::size_t smallest_table = 512;
  struct Column {
    std::int32_t source = 0;
    bool later = true;
    unsigned rows = 0;  ///< A bit for each that has an entry.
    std::array<float, tile_rows> weights{};
  };

  Column& column_of(std::int32_t source) {
    if (2 * columns_.size() >= table_.size()) grow();
    std::int32_t& index = find(source);
    if (index < 0) {
      index = static_cast<std::int32_t>(columns_.size());
      columns_.push_back({source});
    }
    return columns_[index];
  }
  std::int32_t& find(std::int32_t column) {
    for (std::size_t at = column * 0x9e3779b97f4a7c15U >> 32U;; ++at) {
      std::int32_t& index = table_[at & (table_.size() - 1)];
      if (index < 0 || columns_[index].source == column) return index;
    }
  }
  void grow() {
    table_.assign(std::max(smallest_table, 2 * table_.size()), -1);
    for (std::int32_t i = 0; i < std::ssize(columns_); ++i) find(columns_[i].source) = i;
  }

  std::vector<Column> columns_;
  std::vector<std::int32_t> table_;
  std::vector<std::pair<std::pair<bool, std::int32_t>, std::int32_t>> order_;
};

template <class Visit>
void each_entry(const kernels::Csr& matrix, std::int32_t row, const Visit& visit) {
  for (std::int32_t i = matrix.offsets[row]; i < matrix.offsets[row + 1]; ++i)
    visit(matrix.columns[i], reinterpret_cast<const float*>(matrix.weights)[i]);
}

/// `add_row(row, builder)` adds the row's entries.
template <class AddRow>
HostTiles build_tiles(const RowMatrix& matrix, const AddRow& add_row) {
  constexpr std::int32_t run_rows = HostTiles::Run::most_tiles * tile_rows;
  const std::int32_t rows = matrix.csr.rows;
  HostTiles tiles{rows, std::vector<HostTiles::Run>((rows + run_rows - 1) / run_rows)};
  for_each_task(std::ssize(tiles.runs), matrix.csr.entries, [&](std::int64_t index) {
    const auto first = static_cast<std::int32_t>(index * run_rows);
    const std::int32_t last = std::min(first + run_rows, rows);
    HostTiles::Run& run = tiles.runs[index];
    // Room that is not used is never touched, and so costs less than growing would.
    run.weights.reserve(std::int64_t{last - first} * kernels::block_entries * 2);
    TileBuilder builder;
    for (std::int32_t row = first; row < last; ++row) {
      add_row(row, builder);
      if (row % tile_rows < tile_rows - 1 && row < rows - 1) continue;
      matrix.halves ? builder.finish<Eigen::half>(run, kernels::half_weight_scale)
                    : builder.finish<float>(run, 1);
    }
  });
  return tiles;
}

}  // namespace

std::int64_t HostTiles::blocks() const {
  std::int64_t total = 0;
  for (const Run& run : runs) total += run.first_block.back();
  return total;
}

bool HostTiles::reaches(std::int32_t tile, std::int32_t column) const {
  const Run& run = runs[tile / Run::most_tiles];
  const std::int64_t first = run.first_block[tile % Run::most_tiles];
  const std::int64_t end = run.first_block[tile % Run::most_tiles + 1];
  return std::any_of(run.sources.begin() + first * block_sources,
                     run.sources.begin() + end * block_sources,
                     [column](std::int32_t source) { return source >= column; });
}

HostTiles RowMatrix::tiles() const {
  return build_tiles(*this, [this](std::int32_t row, TileBuilder& tile) {
    each_entry(csr, row, [&](std::int32_t source, float weight) {
      tile.add(row % tile_rows, source, weight);
    });
  });
}

HostTiles RowMatrix::two_hop_tiles(std::int32_t received, bool recurs) const {
  const float factor = recurs ? 2 : 1;
  return build_tiles(*this, [&](std::int32_t row, TileBuilder& tile) {
    const auto add = [&](std::int32_t source, float weight) {
      tile.add(row % tile_rows, source, weight);
    };
    if (recurs) add(row, -1);
    each_entry(csr, row, [&](std::int32_t middle, float outer) {
      tile.put_first(middle);
      if (middle >= csr.rows + halo_rows) return add(middle + received, factor * outer);
      each_entry(csr, middle,
                 [&](std::int32_t source, float inner) { add(source, factor * outer * inner); });
    });
  });
}

std::int64_t RowMatrix::two_hop_paths() const {
  std::atomic<std::int64_t> total = 0;
  for_each_range(csr.entries, csr.entries, [&](std::int64_t first, std::int64_t last) {
    std::int64_t paths = 0;
    for (const std::int32_t middle : std::span(csr.columns + first, last - first))
      paths += middle < csr.rows + halo_rows ? csr.offsets[middle + 1] - csr.offsets[middle] : 1;
    total += paths;
  });
  return total;
}

}  // namespace halograph
