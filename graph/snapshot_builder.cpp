#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include <halograph/graph/host_threads.hpp>
#include <halograph/graph/snapshot_builder.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

// Leaves room for one added loop a node in 32-bit sparse offsets.
constexpr std::int64_t most_items = std::numeric_limits<std::int32_t>::max() / 2;

// An input gives each edge's ends as `rows` count them, and `node` turns those into nodes.

struct EdgeInput {
  std::span<const Edge> edges;
  std::int64_t rows;

  [[nodiscard]] std::int64_t size() const { return std::ssize(edges); }
  [[nodiscard]] static bool plain() { return false; }
  [[nodiscard]] std::int64_t source(std::int64_t i) const { return number(edges[i].source); }
  [[nodiscard]] std::int64_t target(std::int64_t i) const { return number(edges[i].target); }
  [[nodiscard]] double weight(std::int64_t i) const { return edges[i].weight; }
  [[nodiscard]] std::int32_t type(std::int64_t i) const { return edges[i].type; }
  [[nodiscard]] static std::int64_t node(std::int64_t row) { return row; }
};

struct ArrayInput {
  std::span<const std::int64_t> ends;
  std::span<const float> weights;
  std::int64_t rows;
  const NodeId* node_of_row = nullptr;

  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(ends.size() / 2); }
  /// Whether it has neither weights nor types.
  [[nodiscard]] bool plain() const { return weights.empty(); }
  [[nodiscard]] std::int64_t source(std::int64_t i) const { return ends[i]; }
  [[nodiscard]] std::int64_t target(std::int64_t i) const { return ends[size() + i]; }
  [[nodiscard]] double weight(std::int64_t i) const { return plain() ? 1 : weights[i]; }
  [[nodiscard]] static std::int32_t type(std::int64_t /*i*/) { return 0; }
  [[nodiscard]] std::int64_t node(std::int64_t row) const {
    return node_of_row != nullptr ? number(node_of_row[row]) : row;
  }
};

const ArrayInput& checked_shapes(const ArrayInput& input, std::string_view name) {
  if (input.ends.size() % 2 != 0) {
    throw Error(fmt::format("the edge_index of {} has {} values, but its shape must be [2, edges]",
                            name, input.ends.size()));
  }
  if (!input.plain() && std::ssize(input.weights) != input.size()) {
    throw Error(
        fmt::format("{} has {} edges but {} weights", name, input.size(), input.weights.size()));
  }
  return input;
}

void check_features(const SnapshotBuilder& wanted, std::int64_t edges) {
  const std::span<const float> values = wanted.features;
  if (wanted.channels < 0 || wanted.channels > most_items ||
      std::ssize(values) != edges * wanted.channels) {
    throw Error(fmt::format("{} has {} edge features, which is not {} for each of its {} edges",
                            wanted.name, values.size(), wanted.channels, edges));
  }
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  throw Error(fmt::format("edge {} of {} has a feature of {}: edge features must be finite",
                          (bad - values.begin()) / wanted.channels, wanted.name, *bad));
}

/// What the stored arrays must hold.
struct Needs {
  bool weights = false;
  bool doubles = false;
  std::int32_t types = 1;
};

bool needs_double(double weight) {
  return weight > std::numeric_limits<float>::max() || static_cast<float>(weight) != weight;
}

template <class Input>
Needs check_edges(const Input& input, std::string_view name) {
  const auto rows = static_cast<std::uint64_t>(input.rows);
  for (std::int64_t i = 0; i < input.size(); ++i) {
    if (std::max<std::uint64_t>(input.source(i), input.target(i)) < rows) continue;
    throw Error(fmt::format("edge {} of {} is ({}, {}), but there are {} nodes, numbered from 0", i,
                            name, input.source(i), input.target(i), rows));
  }
  Needs needs;
  double total = 0;
  for (std::int64_t i = 0; !input.plain() && i < input.size(); ++i) {
    const double weight = input.weight(i);
    if (!std::isfinite(weight) || weight < 0) {
      throw Error(fmt::format(
          "edge {} of {}, ({}, {}), has weight {}: weights must be finite and not negative", i,
          name, input.source(i), input.target(i), weight));
    }
    if (input.type(i) < 0 || input.type(i) >= most_items) {
      throw Error(
          fmt::format("edge {} of {} has type {}, but types count from 0", i, name, input.type(i)));
    }
    needs.weights |= weight != 1;
    needs.doubles |= needs_double(weight);
    needs.types = std::max(needs.types, input.type(i) + 1);
    total += weight;
  }
  if (!std::isfinite(total)) throw Error(fmt::format("the weights of {} are too large", name));
  return needs;
}

/// A node in the high half, and an edge's given position in the low one.
using Key = std::uint64_t;
Key key_of(std::int64_t node, std::int64_t position) { return node << 32 | position; }
std::int32_t node_in(Key key) { return static_cast<std::int32_t>(key >> 32U); }
std::int32_t position_in(Key key) { return static_cast<std::int32_t>(key); }

/// A short run is sorted by counting the keys below each, which has no branch to mispredict.
void sort_run(Key* keys, std::int64_t count) {
  constexpr std::int64_t few = 24;
  if (count > few) return std::sort(keys, keys + count);
  std::array<Key, few> given;
  std::copy_n(keys, count, given.begin());
  for (std::int64_t i = 0; i < count; ++i) {
    std::int64_t below = 0;
    for (std::int64_t k = 0; k < count; ++k) below += given[k] < given[i] ? 1 : 0;
    keys[below] = given[i];
  }
}

/// The edges by target, then source, then given position.
struct Sorted {
  HostArray<Key> keys;  ///< With the sources.
  HostArray<std::int32_t> targets;
  bool repeats = false;  ///< Whether any two have the same ends.

  template <class Input>
  Sorted(const Input& input, std::int64_t nodes) : keys(input.size()), targets(input.size()) {
    const std::int64_t count = input.size();
    if (group_by_target(input, nodes)) {
      for (std::int64_t i = 1; i < count; ++i)
        repeats |=
            key_of(targets[i], node_in(keys[i])) == key_of(targets[i - 1], node_in(keys[i - 1]));
      return;
    }
    std::atomic<bool> found = false;
    for_each_range(count, count, [&](std::int64_t first, std::int64_t last) {
      while (first > 0 && first < last && targets[first] == targets[first - 1]) ++first;
      bool same = false;
      for (std::int64_t end = first; first < last; first = end) {
        while (end < count && targets[end] == targets[first]) ++end;
        sort_run(&keys[first], end - first);
        for (std::int64_t i = first + 1; i < end; ++i)
          same |= node_in(keys[i]) == node_in(keys[i - 1]);
      }
      if (same) found = true;
    });
    repeats = found;
  }

  [[nodiscard]] bool same_ends(std::int64_t a, std::int64_t b) const {
    return targets[a] == targets[b] && node_in(keys[a]) == node_in(keys[b]);
  }

 private:
  /// Returns whether each target's edges are in order, too.
  template <class Input>
  bool group_by_target(const Input& input, std::int64_t nodes) {
    const std::int64_t count = input.size();
    const auto target = [&](std::int64_t i) { return input.node(input.target(i)); };
    const auto put = [&](std::int64_t at, std::int64_t i) {
      keys[at] = key_of(input.node(input.source(i)), i);
      targets[at] = static_cast<std::int32_t>(target(i));
    };
    std::int64_t ascending = 0;
    for (; ascending < count && (ascending == 0 || target(ascending) >= target(ascending - 1));
         ++ascending)
      put(ascending, ascending);
    if (ascending == count) return false;
    // Counting takes a number for each node, which a few edges among many nodes do not repay.
    if (nodes > 8 * count) {
      for (std::int64_t i = 0; i < count; ++i) keys[i] = key_of(target(i), i);
      std::ranges::sort(keys);
      for (std::int64_t at = 0; at < count; ++at) put(at, position_in(keys[at]));
      return false;
    }
    const HostArray<std::int32_t> next(nodes + 1);
    const auto count_by = [&](const auto& end) {
      std::ranges::fill(next, 0);
      for (std::int64_t i = 0; i < count; ++i) ++next[end(i) + 1];
      std::partial_sum(next.begin(), next.end(), next.begin());
    };
    // While all stays in the cache, a pass by source first beats sorting many short runs.
    if (nodes + count <= 1 << 15) {
      const HostArray<std::int32_t> order(count);
      const auto source = [&](std::int64_t i) { return input.node(input.source(i)); };
      count_by(source);
      for (std::int32_t i = 0; i < count; ++i) order[next[source(i)]++] = i;
      count_by(target);
      for (const std::int32_t i : order) put(next[target(i)]++, i);
      return true;
    }
    count_by(target);
    for (std::int32_t node = 0; node < nodes; ++node)
      std::ranges::fill(targets.first(next[node + 1]).subspan(next[node]), node);
    // Each write goes to a far place, and would wait for memory.
    constexpr std::int64_t ahead = 24;
    for (std::int64_t i = 0; i < count; ++i) {
      if (i + 2 * ahead < count) {
        __builtin_prefetch(&next[target(i + 2 * ahead)]);
        __builtin_prefetch(&keys[next[target(i + ahead)]], 1);
      }
      keys[next[target(i)]++] = key_of(input.node(input.source(i)), i);
    }
    return false;
  }
};

/// Orders edges with the same ends by type. With `merge`, it keeps one of each type, and returns
/// the weights of all that it keeps.
template <class Input>
std::vector<double> settle_repeats(const Input& input, Sorted& sorted, bool merge) {
  // Ordering by weight too makes the merged sums independent of the order given.
  const auto rank = [&](Key key) {
    return std::tuple(input.type(position_in(key)), merge ? input.weight(position_in(key)) : 0,
                      key);
  };
  std::vector<double> weights;
  weights.reserve(merge ? input.size() : 0);
  for (std::int64_t first = 0, end = 0; first < input.size(); first = end) {
    while (end < input.size() && sorted.same_ends(first, end)) ++end;
    if (end > first + 1) std::ranges::sort(sorted.keys.subspan(first, end - first), {}, rank);
    for (std::int64_t i = first; merge && i < end; ++i) {
      const std::int32_t position = position_in(sorted.keys[i]);
      if (i == first ||
          input.type(position) != input.type(position_in(sorted.keys[weights.size() - 1]))) {
        sorted.keys[weights.size()] = sorted.keys[i];
        sorted.targets[weights.size()] = sorted.targets[i];
        weights.push_back(0);
      }
      weights.back() += input.weight(position);
    }
  }
  return weights;
}

/// Writes `value(i)` for each index below `count` at `next`, and moves that on.
template <class T, class Value>
const T* append(std::byte*& next, std::int64_t count, const Value& value) {
  if (count == 0) return nullptr;
  T* array = reinterpret_cast<T*>(next);
  next += count * sizeof(T);
  for_each_range(count, count, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) array[i] = static_cast<T>(value(i));
  });
  return array;
}

}  // namespace

template <class Input>
Snapshot SnapshotBuilder::assemble(const Input& input) const {
  if (nodes < 0 || nodes > most_items || input.size() > most_items) {
    throw Error(fmt::format("{} has {} nodes and {} edges, but each must be from 0 to {}", name,
                            nodes, input.size(), most_items));
  }
  Needs needs = check_edges(input, name);
  check_features(*this, input.size());
  Sorted sorted(input, nodes);
  std::vector<double> sums;
  if (sorted.repeats) sums = settle_repeats(input, sorted, !keep_repeats && channels == 0);
  const std::int64_t count = sums.empty() ? input.size() : std::ssize(sums);
  if (count < input.size()) {
    needs.weights = std::ranges::any_of(sums, [](double sum) { return sum != 1; });
    needs.doubles = std::ranges::any_of(sums, needs_double);
  }
  const auto position = [&](std::int64_t i) { return position_in(sorted.keys[i]); };
  const auto weight = [&](std::int64_t i) {
    return sums.empty() ? input.weight(position(i)) : sums[i];
  };
  std::int64_t in_place = keep_order && count == input.size() ? 0 : count;
  while (in_place < count && position(in_place) == in_place) ++in_place;

  const std::int64_t doubles = needs.weights && needs.doubles ? count : 0;
  const std::int64_t floats = needs.weights ? count - doubles : 0;
  const std::int64_t typed = needs.types > 1 ? count : 0;
  const std::int64_t moved = in_place < count ? count : 0;
  const std::int64_t present_count = present ? std::ssize(*present) : nodes;
  const std::int64_t listed = present_count < nodes ? present_count : 0;
  const std::int64_t words = 2 * doubles + floats + typed + moved + listed + (2 + channels) * count;
  const std::shared_ptr<std::byte> memory = take_bytes(arena, sizeof(Snapshot::Data) + 4 * words);

  auto* data = new (memory.get())
      Snapshot::Data{.nodes = static_cast<std::int32_t>(nodes),
                     .present_count = static_cast<std::int32_t>(present_count),
                     .types = std::max(types, needs.types),
                     .channels = static_cast<std::int32_t>(channels),
                     .merged = static_cast<std::int32_t>(merged + input.size() - count)};
  std::byte* next = memory.get() + sizeof(Snapshot::Data);
  EdgeView& edges = data->edges;
  edges.size_ = count;
  edges.doubles_ = append<double>(next, doubles, weight);
  edges.floats_ = append<float>(next, floats, weight);
  edges.sources_ = append<NodeId>(next, count, [&](auto i) { return node_in(sorted.keys[i]); });
  edges.targets_ = append<NodeId>(next, count, [&](auto i) { return sorted.targets[i]; });
  edges.types_ = append<std::int32_t>(next, typed, [&](auto i) { return input.type(position(i)); });
  data->given = append<std::int32_t>(next, moved, position);
  data->present = append<NodeId>(next, listed, [&](auto i) { return (*present)[i]; });
  auto* values = reinterpret_cast<float*>(next);
  for (std::int64_t i = 0; channels > 0 && i < count; ++i)
    std::copy_n(&features[position(i) * channels], channels, values + i * channels);
  data->features = values;
  return Snapshot({memory, data});
}

Snapshot SnapshotBuilder::build(std::span<const Edge> edges) const {
  return assemble(EdgeInput{edges, nodes});
}

Snapshot SnapshotBuilder::build(std::span<const std::int64_t> edge_index,
                                std::span<const float> weights) const {
  return assemble(checked_shapes({edge_index, weights, nodes}, name));
}

Snapshot SnapshotBuilder::build(std::span<const std::int64_t> edge_index,
                                std::span<const float> weights,
                                std::span<const NodeId> node_of_row) const {
  return assemble(
      checked_shapes({edge_index, weights, std::ssize(node_of_row), node_of_row.data()}, name));
}

}  // namespace halograph
