#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include <halograph/datasets/readings.hpp>

/// Cutting boxes of steps and nodes out of readings.
namespace halograph {

/// About how many values a block of steps has.
inline constexpr std::int64_t block_values = std::int64_t{1} << 20U;

/// The steps in a block, where each has that many values. It is a power of two, as are the steps in
/// a file's chunks, so blocks that start at its multiples share no chunk.
inline std::int64_t block_steps(std::int64_t step_values, std::int64_t values = block_values) {
  const std::int64_t fitting = values / std::max<std::int64_t>(step_values, 1);
  return static_cast<std::int64_t>(
      std::bit_floor<std::uint64_t>(std::max<std::int64_t>(fitting, 1)));
}

/// The steps that hold about that many values, but at least 8 if a block has as many. In a file's
/// chunks, a window then reads few other steps, and a shard few nodes of other shards.
inline std::int64_t chunk_steps(std::int64_t step_values, std::int64_t values) {
  return std::min(std::max<std::int64_t>(block_steps(step_values, values), 8),
                  block_steps(step_values));
}

inline std::vector<NodeId> nodes_from(std::int64_t first, std::int64_t count) {
  std::vector<NodeId> nodes(count);
  for (std::int64_t i = 0; i < count; ++i) nodes[i] = NodeId{static_cast<std::int32_t>(first + i)};
  return nodes;
}

inline std::vector<NodeId> as_nodes(const std::vector<std::int32_t>& numbers) {
  std::vector<NodeId> nodes(numbers.size());
  std::ranges::transform(numbers, nodes.begin(), [](std::int32_t node) { return NodeId{node}; });
  return nodes;
}

inline bool are_consecutive(std::span<const NodeId> nodes) {
  const auto leaps = [](NodeId a, NodeId b) { return number(b) - 1 != number(a); };
  return std::adjacent_find(nodes.begin(), nodes.end(), leaps) == nodes.end();
}

/// Fills `out`, which is `[steps, nodes.size(), features]`, from `box`, which is
/// `[steps, columns.size(), features]` and holds the nodes in `columns`.
template <class T>
void pick_nodes(std::span<const T> box, Range columns, std::int64_t features,
                std::span<const NodeId> nodes, std::span<T> out) {
  const bool run = are_consecutive(nodes);
  const std::int64_t width = std::ssize(nodes) * features;
  for (std::int64_t step = 0; step * width < std::ssize(out); ++step) {
    const T* row = box.data() + step * columns.size() * features;
    const auto cell = [&](NodeId node) { return row + (number(node) - columns.begin) * features; };
    T* next = out.data() + step * width;
    if (run) {
      std::copy_n(cell(nodes[0]), width, next);
    } else if (features == 1) {
      for (const NodeId node : nodes) *next++ = row[number(node) - columns.begin];
    } else {
      for (const NodeId node : nodes) {
        for (std::int64_t k = 0; k < features; ++k) *next++ = cell(node)[k];
      }
    }
  }
}

/// Rows `rows` of values that are `[..., width]`.
inline Reals rows_of(const Reals& values, std::int64_t width, Range rows) {
  const auto cut = [&]<class T>(const std::vector<T>& all) -> Reals {
    return std::vector<T>(all.begin() + rows.begin * width, all.begin() + rows.end * width);
  };
  return std::visit(cut, values);
}

/// The offsets of some steps' lists, counted from the first of those.
inline std::vector<std::int64_t> offsets_of(std::span<const std::int64_t> offsets, Range steps) {
  std::vector<std::int64_t> some(steps.size() + 1);
  for (std::int64_t i = 0; i <= steps.size(); ++i)
    some[i] = offsets[steps.begin + i] - offsets[steps.begin];
  return some;
}

}  // namespace halograph
