#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include <halograph/graph/tiling.hpp>
#include <halograph/kernels/first_failure.hpp>

namespace halograph {
namespace {

using kernels::block_sources;
using kernels::tile_rows;

/// Sums one tile's entries by column, in an open-addressed table.
class TileBuilder {
 public:
  void add(int row, std::int32_t column, float weight) {
    if (2 * columns_.size() >= table_.size()) grow();
    std::int32_t& index = find(column);
    if (index < 0) {
      index = static_cast<std::int32_t>(columns_.size());
      columns_.push_back({column});
    }
    columns_[index].weights[row] += weight;
    columns_[index].rows |= 1U << row;
  }

  /// Ascending sources keep a block's loads close together.
  template <class Weight>
  void finish(HostTiles& tiles, float scale) {
    order_.clear();
    for (const Column& column : columns_) order_.emplace_back(column.source, order_.size());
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
    while (tiles.sources.size() % block_sources != 0) tiles.sources.push_back(order_.back().first);
    columns_.clear();
    table_.assign(smallest_table, -1);
  }

 private:
  static constexpr std::size_t smallest_table = 512;
  struct Column {
    std::int32_t source = 0;
    unsigned rows = 0;  ///< A bit for each that has an entry.
    std::array<float, tile_rows> weights{};
  };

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
  std::vector<std::pair<std::int32_t, std::int32_t>> order_;
};

void append(HostTiles& tiles, const HostTiles& more) {
  const std::int64_t before = tiles.first_block.back();
  for (std::int32_t tile = 1; tile <= more.count(); ++tile)
    tiles.first_block.push_back(before + more.first_block[tile]);
  tiles.sources.insert(tiles.sources.end(), more.sources.begin(), more.sources.end());
  tiles.weights.insert(tiles.weights.end(), more.weights.begin(), more.weights.end());
}

/// `add_row(row, add)` calls `add(column, weight)` for each of the row's entries.
template <class AddRow>
HostTiles build_tiles(std::int32_t rows, bool halves, const AddRow& add_row) {
  constexpr std::int32_t share = 1024 * tile_rows;
  std::vector<HostTiles> shares((rows + share - 1) / share);
  const auto build = [&](std::int32_t first) {
    TileBuilder builder;
    for (std::int32_t row = first; row < std::min(first + share, rows); ++row) {
      add_row(row, [&](std::int32_t column, float weight) {
        builder.add(row % tile_rows, column, weight);
      });
      if (row % tile_rows < tile_rows - 1 && row < rows - 1) continue;
      HostTiles& own = shares[first / share];
      halves ? builder.finish<Eigen::half>(own, kernels::half_weight_scale)
             : builder.finish<float>(own, 1);
    }
  };
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (shares.size() > 2)
  for (std::int32_t first = 0; first < rows; first += share) failure.attempt([&] { build(first); });
  failure.rethrow();
  HostTiles tiles{rows};
  std::size_t weights = 0;
  for (const HostTiles& part : shares) weights += part.weights.size();
  tiles.weights.reserve(weights);
  for (HostTiles& part : shares) append(tiles, std::exchange(part, {}));
  return tiles;
}

}  // namespace

bool HostTiles::reaches(std::int32_t tile, std::int32_t column) const {
  const std::int64_t end = first_block[tile + 1];
  return end > first_block[tile] && sources[end * block_sources - 1] >= column;
}

RowMatrix::RowMatrix(const Coordinates& entries, std::int32_t rows, bool halves)
    : rows_(rows),
      halves_(halves),
      offsets_(rows + 1),
      columns_(entries.rows.size()),
      weights_(entries.rows.size()) {
  for (const std::int32_t row : entries.rows) ++offsets_[row + 1];
  std::partial_sum(offsets_.begin(), offsets_.end(), offsets_.begin());
  std::vector<std::int64_t> next = offsets_;
  for (std::size_t i = 0; i < entries.rows.size(); ++i) {
    const std::int64_t at = next[entries.rows[i]]++;
    columns_[at] = entries.columns[i];
    weights_[at] = static_cast<float>(entries.weights[i]);
  }
}

HostTiles RowMatrix::tiles() const {
  return build_tiles(rows_, halves_,
                     [this](std::int32_t row, const auto& add) { each_entry(row, add); });
}

HostTiles RowMatrix::two_hop_tiles(std::int32_t received, bool recurs) const {
  const float factor = recurs ? 2 : 1;
  return build_tiles(rows_, halves_, [&](std::int32_t row, const auto& add) {
    if (recurs) add(row, -1);
    each_entry(row, [&](std::int32_t middle, float outer) {
      if (middle >= rows_) return add(middle + received, factor * outer);
      each_entry(middle,
                 [&](std::int32_t source, float inner) { add(source, factor * outer * inner); });
    });
  });
}

std::int64_t RowMatrix::two_hop_paths() const {
  std::int64_t paths = 0;
  for (const std::int32_t middle : columns_)
    paths += middle < rows_ ? offsets_[middle + 1] - offsets_[middle] : 1;
  return paths;
}

}  // namespace halograph
