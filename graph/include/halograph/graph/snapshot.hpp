#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <halograph/graph/ids.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Carries a message from `source` to `target`.
struct Edge {
  NodeId source{};
  NodeId target{};
  double weight = 1;
  std::int32_t type = 0;  ///< Its relation, counted from 0.

  bool operator==(const Edge&) const = default;
};

/// A directed, weighted graph at one moment. It is checked when made and never changes; copies
/// share it. Repeated edges of one type become one with the summed weight. Those of different
/// types stay apart, and a layer that knows no types adds them up.
class Snapshot {
 public:
  Snapshot() : Snapshot(0, {}) {}
  /// Throws, naming the edge and `name`, for an end that is no node, a negative type, or a weight
  /// that is negative or not finite.
  Snapshot(std::int64_t nodes, std::vector<Edge> edges, std::string_view name = "the snapshot");

  /// `edge_index` is `[2, edges]`: all sources, then all targets. No weights means all 1.
  [[nodiscard]] static Snapshot from_edge_index(std::int64_t nodes,
                                                const std::vector<std::int64_t>& edge_index,
                                                const std::vector<float>& edge_weight = {},
                                                std::string_view name = "the snapshot");

  /// The same snapshot with only the nodes whose flag is set. The others lose their edges, and a
  /// cell leaves their state as it is.
  [[nodiscard]] Snapshot with_present(std::vector<std::uint8_t> present) const;

  [[nodiscard]] std::int32_t nodes() const { return nodes_; }
  /// One more than the highest type of the edges that it was made from, and at least 1.
  [[nodiscard]] std::int32_t types() const { return types_; }
  /// Ordered by target, then source, then type.
  [[nodiscard]] const std::vector<Edge>& edges() const { return *edges_; }
  /// A flag for each node, or none if all are present.
  [[nodiscard]] std::span<const std::uint8_t> present() const {
    return present_ ? *present_ : std::span<const std::uint8_t>();
  }
  /// How many of the given edges repeated an earlier one.
  [[nodiscard]] std::int64_t merged_edges() const { return merged_; }

  /// The same nodes, edges and flags.
  bool operator==(const Snapshot& other) const;

 private:
  std::int32_t nodes_ = 0;
  std::int32_t types_ = 1;
  std::int64_t merged_ = 0;
  std::shared_ptr<const std::vector<Edge>> edges_;
  std::shared_ptr<const std::vector<std::uint8_t>> present_;
};

}  // namespace halograph
