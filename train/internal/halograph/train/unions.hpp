#pragma once

#include <optional>

#include <halograph/parallel/device_store.hpp>
#include <halograph/train/batch.hpp>

/// Batches of sequences with different graphs, as disjoint unions. A batch is made in three calls:
/// `deal_windows`, `lay_out` and `join_graphs`. Only the last needs the rank's own thread, and none
/// is collective. A replica needs only the graphs of the windows that it is dealt.
namespace halograph {

/// One sequence's graphs on this rank's shard. Making one uses no device, so any thread may, with
/// `Placement(ctx, Partition::quick(graphs, shards))`.
class PlacedGraphs {
 public:
  struct Options {
    /// With one, a graph stays on the device from its first batch on, while the store has room.
    /// Without, only a fixed graph outlives its batch, and it ends with this object.
    std::shared_ptr<DeviceStore> store{};
    std::int32_t first_step = 0;  ///< That of the first graph.
    /// None, or for each graph its nodes that are not `DeviceGraph::remembered`.
    std::vector<std::vector<NodeId>> vacated{};
    /// In the place of `graphs`: this shard's part of each. A graph that repeats has one pointer.
    std::vector<std::shared_ptr<const OwnGraph>> own{};
  };

  /// Steps past the last of `graphs` use that one.
  PlacedGraphs(Placement placement, std::vector<Snapshot> graphs, Options options);

  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Snapshot& snapshot(std::int64_t step) const { return graphs_[index(step)]; }
  /// The work that a window takes, for `deal_windows`.
  [[nodiscard]] std::int64_t cost(const Window& window) const;
  /// Whether a step has the graph of the step before it.
  [[nodiscard]] bool repeats(std::int64_t step) const {
    return same_as_[index(step)] == same_as_[index(step - 1)];
  }
  /// Only the rank's own thread may call it.
  [[nodiscard]] DeviceGraph graph(std::int64_t step) const;

 private:
  [[nodiscard]] std::size_t index(std::int64_t step) const;

  Placement placement_;
  std::vector<Snapshot> graphs_;
  Options options_;
  std::vector<std::int32_t> same_as_;  ///< The first of each run of equal graphs.
  mutable std::vector<std::optional<DeviceGraph>> kept_;
};

/// The windows that this replica takes, such that all get similar costs. The longest come first, so
/// those that are under way are always a union's first parts. `cost` is asked only if there are
/// several replicas.
[[nodiscard]] std::vector<Batch::Sample> deal_windows(
    const Context& ctx, const BatchPlan& plan,
    const std::function<std::int64_t(const Window&)>& cost);

struct UnionLayout {
  BatchPlan plan;
  std::vector<Batch::Sample> samples;
  std::vector<std::int64_t> rows;                            ///< For each step.
  std::vector<std::shared_ptr<const PlacedGraphs>> parts{};  ///< For each sample.
};

/// Sets the samples' first rows.
[[nodiscard]] UnionLayout lay_out(const BatchPlan& plan, std::vector<Batch::Sample> samples,
                                  std::vector<std::shared_ptr<const PlacedGraphs>> parts);

/// One for each step. A replica without samples takes its graphs' `edge_channels` from here.
[[nodiscard]] std::vector<DeviceGraph> join_graphs(Context& ctx, const UnionLayout& layout,
                                                   std::int64_t edge_channels = 0);

}  // namespace halograph
