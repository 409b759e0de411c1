#pragma once

#include <algorithm>
#include <numeric>

#include <halograph/graph/host_arrays.hpp>

#include "store/boxes.hpp"

/// Reads any nodes from an `Array` of `[steps, nodes, features]` that gives whole boxes, as an
/// `ArrayReader` does.
namespace halograph {

/// Columns that lie this close are read as one box, since they are likely to share their chunks.
inline constexpr std::int32_t widest_gap = 2048;

/// Fills `out` through boxes that span all the columns, a few steps at a time.
template <class T, class Array>
void read_span(const Array& array, std::span<const NodeId> columns, Range steps, std::span<T> out) {
  const auto [lowest, highest] = std::ranges::minmax(columns);
  const Range span{number(lowest), number(highest) + 1};
  const bool direct = are_consecutive(columns);
  const std::int64_t features = array.extents()[2];
  const std::int64_t width = std::ssize(columns) * features;
  // Few enough to stay in the cache, but whole chunks.
  const std::int64_t length = chunk_steps(span.size() * features, 1 << 16);
  const std::int64_t start = steps.begin / length;
  const auto read_boxes = [&](std::int64_t first, std::int64_t last) {
    std::vector<T> box(direct ? 0 : std::min(length, steps.size()) * span.size() * features);
    for (std::int64_t i = start + first; i < start + last; ++i) {
      const Range part{std::max(i * length, steps.begin), std::min((i + 1) * length, steps.end)};
      const std::span<T> own = out.subspan((part.begin - steps.begin) * width, part.size() * width);
      array.read(part, span, direct ? own.data() : box.data());
      if (!direct) pick_nodes<T>(box, span, features, columns, own);
    }
  };
  for_each_range((steps.end - 1) / length + 1 - start, std::ssize(out), read_boxes);
}

/// Reads each cluster of columns by itself.
template <class T, class Array>
void read_scattered(const Array& array, std::span<const NodeId> columns, Range steps,
                    std::span<T> out) {
  const std::int64_t features = array.extents()[2];
  std::vector<std::size_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return columns[i]; });
  for (std::size_t first = 0; first < order.size();) {
    std::vector<NodeId> cluster{columns[order[first]]};
    for (std::size_t i = first + 1; i < order.size(); ++i) {
      if (number(columns[order[i]]) - number(cluster.back()) > widest_gap) break;
      cluster.push_back(columns[order[i]]);
    }
    std::vector<T> part(steps.size() * cluster.size() * features);
    read_span<T>(array, cluster, steps, part);
    for (std::size_t cell = 0; cell < steps.size() * cluster.size(); ++cell) {
      const std::size_t place =
          cell / cluster.size() * columns.size() + order[first + cell % cluster.size()];
      std::copy_n(&part[cell * features], features, &out[place * features]);
    }
    first += cluster.size();
  }
}

template <class T, class Array>
std::vector<T> read_columns(const Array& array, std::span<const NodeId> columns, Range steps) {
  std::vector<T> values = large_vector<T>(steps.size() * columns.size() * array.extents()[2]);
  if (values.empty()) return values;
  const auto [lowest, highest] = std::ranges::minmax(columns);
  const bool close = number(highest) - number(lowest) <= 8 * std::ssize(columns) + widest_gap;
  (close ? read_span<T, Array> : read_scattered<T, Array>)(array, columns, steps, values);
  return values;
}

}  // namespace halograph
