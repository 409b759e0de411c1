#pragma once

#include <optional>

#include <halograph/graph/host_arrays.hpp>
#include <halograph/graph/snapshot.hpp>

namespace halograph {

/// Checks and sorts edges into a snapshot. Set what differs from the defaults, then call `build`.
class SnapshotBuilder {
 public:
  std::int64_t nodes = 0;
  std::string_view name = "the snapshot";
  std::int64_t channels = 0;
  std::span<const float> features{};
  /// Ascending, and with the ends of every edge among them. None means all.
  std::optional<std::span<const NodeId>> present{};
  bool keep_repeats = false;  ///< Edges with features always stay apart.
  bool keep_order = true;
  /// What a part of another snapshot takes over from it.
  std::int32_t types = 1;
  std::int32_t merged = 0;
  HostArena* arena = nullptr;

  [[nodiscard]] Snapshot build(std::span<const Edge> edges) const;
  [[nodiscard]] Snapshot build(std::span<const std::int64_t> edge_index,
                               std::span<const float> weights) const;
  /// `edge_index` counts rows, and row i is node `node_of_row[i]`.
  [[nodiscard]] Snapshot build(std::span<const std::int64_t> edge_index,
                               std::span<const float> weights,
                               std::span<const NodeId> node_of_row) const;

 private:
  template <class Input>
  [[nodiscard]] Snapshot assemble(const Input& input) const;
};

}  // namespace halograph
