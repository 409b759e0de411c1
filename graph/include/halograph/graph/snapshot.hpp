#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <halograph/graph/edge.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Values on a snapshot's edges.
struct EdgeFeatures {
  std::int64_t channels = 0;
  std::vector<float> values{};  ///< `[edges, channels]`, in the order in which the edges are given.
};

/// A directed, weighted graph at one moment. It is checked when made and never changes; copies
/// share it. Its time and memory follow its edges and present nodes, not `nodes()`.
///
/// Repeated edges of one type become one with the summed weight, unless the edges have features.
/// Those that stay apart are added up by a layer that reads neither types nor features.
class Snapshot {
 public:
  Snapshot() : Snapshot(0, {}) {}
  /// Throws, naming the edge and `name`, for an end that is no node, a negative type, a weight
  /// that is negative or not finite, or a feature that is not finite.
  Snapshot(std::int64_t nodes, const std::vector<Edge>& edges,
           std::string_view name = "the snapshot")
      : Snapshot(nodes, edges, EdgeFeatures(), name) {}
  Snapshot(std::int64_t nodes, const std::vector<Edge>& edges, const EdgeFeatures& features,
           std::string_view name = "the snapshot");

  /// `edge_index` is `[2, edges]`: all sources, then all targets. No weights means all 1.
  [[nodiscard]] static Snapshot from_edge_index(std::int64_t nodes,
                                                const std::vector<std::int64_t>& edge_index,
                                                const std::vector<float>& edge_weight = {},
                                                std::string_view name = "the snapshot");
  [[nodiscard]] static Snapshot from_edge_index(std::int64_t nodes,
                                                const std::vector<std::int64_t>& edge_index,
                                                const std::vector<float>& edge_weight,
                                                const EdgeFeatures& features,
                                                std::string_view name = "the snapshot");

  /// The same snapshot with only the listed nodes present. The list must ascend. The other nodes
  /// lose their edges, and a cell leaves their state as it is.
  [[nodiscard]] Snapshot with_present_nodes(std::span<const NodeId> listed) const;
  /// The same, from a flag for each node.
  [[nodiscard]] Snapshot with_present(const std::vector<std::uint8_t>& present) const;
  /// The part on the listed nodes, in which node i is `listed[i]`. The list must ascend. Absent
  /// nodes stay absent, and the edges that remain keep their features and their given order.
  [[nodiscard]] Snapshot cut_to(std::span<const NodeId> listed) const;

  [[nodiscard]] std::int32_t nodes() const { return data_->nodes; }
  /// One more than the highest type of the edges that it was made from, and at least 1.
  [[nodiscard]] std::int32_t types() const { return data_->types; }
  /// Ordered by target, then source, then type.
  [[nodiscard]] const EdgeView& edges() const { return data_->edges; }
  /// How many of the given edges were merged into an earlier one.
  [[nodiscard]] std::int64_t merged_edges() const { return data_->merged; }

  /// The channels of its edge features, or 0.
  [[nodiscard]] std::int32_t edge_channels() const { return data_->channels; }
  /// `[edges, edge_channels()]`, in the order of `edges()`.
  [[nodiscard]] std::span<const float> edge_features() const {
    return {data_->features, edges().size() * edge_channels()};
  }

  /// Where `edges()[edge]` stood in the given list, not counting edges that were dropped since.
  /// Merging edges loses the given order, and this is then `edge` itself.
  [[nodiscard]] std::int32_t given_position(std::size_t edge) const {
    return data_->given != nullptr ? data_->given[edge] : static_cast<std::int32_t>(edge);
  }
  /// Whether `given_position` is the identity.
  [[nodiscard]] bool in_given_order() const { return data_->given == nullptr; }
  /// The edges and their features in the given order. They make this snapshot again.
  [[nodiscard]] std::vector<Edge> given_edges() const;
  [[nodiscard]] EdgeFeatures given_features() const;

  [[nodiscard]] bool all_present() const { return data_->present_count == nodes(); }
  [[nodiscard]] std::int32_t present_count() const { return data_->present_count; }
  /// The nodes that are present, ascending. It is empty if `all_present()`.
  [[nodiscard]] std::span<const NodeId> present_nodes() const {
    return {data_->present, static_cast<std::size_t>(all_present() ? 0 : present_count())};
  }
  [[nodiscard]] bool is_present(NodeId node) const;

  /// The same nodes, edges, features and presence. The given order may differ.
  bool operator==(const Snapshot& other) const;

 private:
  friend class SnapshotBuilder;

  /// The head of one block of memory, which also holds the arrays.
  struct Data {
    EdgeView edges{};
    const float* features = nullptr;
    const std::int32_t* given = nullptr;
    const NodeId* present = nullptr;
    std::int32_t nodes = 0;
    std::int32_t present_count = 0;
    std::int32_t types = 1;
    std::int32_t channels = 0;
    std::int32_t merged = 0;
  };
  explicit Snapshot(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  std::shared_ptr<const Data> data_;
};

}  // namespace halograph
