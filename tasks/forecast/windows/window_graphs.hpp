#pragma once

#include <map>
#include <unordered_map>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/tasks/forecast/windows.hpp>
#include <halograph/train/unions.hpp>

namespace halograph {

using NodeList = std::shared_ptr<const std::vector<NodeId>>;

/// Places a dataset's nodes on the ranks, and makes the graphs of its batches.
///
/// A sequence's placement *lasts*, unless the sequence is tiny or its nodes come and go. Then each
/// window gets a placement of its own, and nothing is kept.
class WindowGraphs {
 public:
  /// Which windows of a batch this replica takes, and which of their nodes this shard.
  struct Layout : UnionLayout {
    std::vector<NodeList> nodes{};  ///< For each sample, in the order of its rows.
    bool side_by_side = false;      ///< Or else it is a union.
  };
  /// The nodes that a window holds, ascending.
  using Chooser = std::function<std::vector<NodeId>(const Window&)>;

  /// Collective.
  WindowGraphs(Context& ctx, const Dataset& dataset, const Windows::Options& options);

  /// Whether a sequence's placement lasts, if each of its windows holds all of its nodes.
  [[nodiscard]] static bool lasts(const Dataset& dataset, const Sequence& sequence,
                                  WindowSize size);
  /// Whether all windows have one graph and one placement.
  [[nodiscard]] bool side_by_side() const { return side_by_side_; }
  /// This shard's nodes, or null unless the placement lasts.
  [[nodiscard]] NodeList rows_of(std::size_t sequence) const;
  /// Of all of the sequence's nodes. One that does not last is made when it is first asked for.
  [[nodiscard]] const Placement& placement(std::size_t sequence);
  /// This shard's, over all sequences.
  [[nodiscard]] std::int64_t own_nodes() const;

  /// Holds the snapshots from now on, on the host or on the device too, as the residence allows.
  void keep_snapshots();

  // Any thread may call these two.
  [[nodiscard]] Layout lay_side_by_side(const BatchPlan& plan) const;
  /// With `choose`, a window's graphs are cut down to its nodes.
  [[nodiscard]] Layout lay_out(const BatchPlan& plan, const Chooser& choose = {}) const;
  /// Of a union: one for each step.
  [[nodiscard]] std::vector<DeviceGraph> join(const Layout& layout) const {
    return join_graphs(ctx_, layout, edge_channels_);
  }

 private:
  struct Lasting {
    Placement placement;
    NodeList rows;
    OwnGraphReader read_own{};  ///< Empty unless the file has this shard's own graphs.
    std::shared_ptr<const PlacedGraphs> kept{};
  };
  /// The snapshots that one batch has read, by sequence and step.
  using Read = std::map<std::pair<std::int32_t, std::int64_t>, Snapshot>;

  [[nodiscard]] Placement place(const Sequence& sequence, bool collective) const;
  [[nodiscard]] std::vector<Snapshot> snapshots(std::int32_t sequence, Range steps,
                                                Read& read) const;
  [[nodiscard]] std::int64_t cost(const Window& window, const Chooser& choose) const;

  Context& ctx_;
  const Dataset& dataset_;
  std::optional<PartitionBy> by_;
  Residence residence_;
  bool cut_;
  bool side_by_side_;
  bool holds_all_ = false;  ///< Whether the snapshots that are cut down are in memory.
  std::int64_t edge_channels_;
  std::shared_ptr<DeviceStore> store_;
  std::unordered_map<std::size_t, Lasting> lasting_;
  std::unordered_map<std::size_t, Placement> asked_for_;
};

/// The sequence's own, if a job on that many shards uses it. Otherwise null.
[[nodiscard]] const Partition* stored_partition(const Sequence& sequence, int shards,
                                                std::optional<PartitionBy> by);
/// Whether each rank of such a job reads only its shard's own graph.
[[nodiscard]] bool reads_own_graphs(const Sequence& sequence, int shards,
                                    std::optional<PartitionBy> by);

/// The features of each of a dataset's edges.
[[nodiscard]] std::int64_t edge_channels_of(const Dataset& dataset);

}  // namespace halograph
