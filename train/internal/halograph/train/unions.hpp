#pragma once

#include <optional>

#include <halograph/train/batch.hpp>

namespace halograph {

/// Sequences placed on this rank's shard, which batch as disjoint unions.
class Unions {
 public:
  /// Writes `[this shard's nodes, channels]` for one step of a sequence. Any thread may call it.
  struct Rows {
    std::int64_t channels = 0;
    std::function<void(std::int32_t sequence, std::int32_t step, float* out)> write;
  };

  /// Which of a batch's windows this replica takes, and how many rows each step has.
  struct Layout {
    BatchPlan plan;
    std::vector<Batch::Sample> samples;
    std::vector<std::int64_t> rows;
  };

  explicit Unions(Context& ctx) : ctx_(ctx) {}

  /// Steps past the last of `graphs` use that one.
  void add(Placement placement, std::vector<Snapshot> graphs);
  [[nodiscard]] const Placement& placement(std::size_t sequence) const {
    return sequences_.at(sequence).placement;
  }
  /// Built on the device when first used, and kept.
  [[nodiscard]] const DeviceGraph& graph(std::size_t sequence, std::size_t step);

  /// Deals the windows to the replicas by cost. Any thread may call it.
  [[nodiscard]] Layout lay_out(const BatchPlan& plan) const;
  /// One for each step.
  [[nodiscard]] std::vector<DeviceGraph> join_graphs(const Layout& layout);
  /// A whole batch, with features from the host. A target that is NaN is masked. Any thread may
  /// call it.
  [[nodiscard]] Batches::Finish stage(const BatchPlan& plan, const Rows& inputs,
                                      const Rows& targets);

  /// For each of the plan's windows, its `[nodes, channels]` of `features` in the sequence's own
  /// node order, or nothing if it is not under way in that step. Collective.
  [[nodiscard]] std::vector<std::vector<float>> gather(const Batch& batch, std::int64_t step,
                                                       const Tensor& features) const;

 private:
  struct Placed {
    Placement placement;
    std::vector<Snapshot> graphs;
    std::vector<std::size_t> same_as;  ///< The first of each run of equal graphs.
    std::vector<std::optional<DeviceGraph>> on_device;

    [[nodiscard]] std::size_t index(std::size_t step) const {
      return same_as[std::min(step, graphs.size() - 1)];
    }
  };
  struct Staged;

  [[nodiscard]] std::vector<Batch::Sample> deal(const BatchPlan& plan) const;

  [[nodiscard]] Batch finish(const Staged& staged);

  Context& ctx_;
  std::vector<Placed> sequences_;
};

}  // namespace halograph
