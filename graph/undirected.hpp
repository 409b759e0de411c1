#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <halograph/graph/host_arrays.hpp>
#include <halograph/graph/snapshot.hpp>

namespace halograph {

/// Both directions of every link, once each, and no loops.
struct Undirected {
  HostArray<std::int64_t> offsets;
  HostArray<std::int32_t> neighbours;

  /// The union of the snapshots.
  explicit Undirected(std::span<const Snapshot> snapshots);
  /// The groups of a graph as nodes, linked where any of their members are. Group i is `members`
  /// from `starts[i]` to `starts[i + 1]`.
  Undirected(const Undirected& graph, std::span<const std::int32_t> members,
             std::span<const std::int32_t> starts);

  [[nodiscard]] std::int32_t nodes() const { return static_cast<int>(offsets.size()) - 1; }
  [[nodiscard]] std::span<const std::int32_t> around(std::int32_t node) const {
    return {neighbours.data() + offsets[node], neighbours.data() + offsets[node + 1]};
  }
  /// All nodes, as a breadth-first search finds them.
  [[nodiscard]] std::vector<std::int32_t> breadth_first() const;
};

}  // namespace halograph
