#pragma once

#include <halograph/core/op.hpp>
#include <halograph/train/batch.hpp>

#include <halograph/train/unions.hpp>
#include "forecast/windows/local_series.hpp"

namespace halograph {

/// A shard's series, stored once on the device. Windows are gathered from them by index.
class DeviceSeries {
 public:
  /// Units are measured over `window` steps. With `ahead`, batches have `Batch::ahead`.
  DeviceSeries(Context& ctx, std::span<const LocalSeries> all, int window, bool ahead);

  /// Windows of one length on the first series, side by side along the batch axis.
  [[nodiscard]] Batch gather(const DeviceGraph& graph, const BatchPlan& plan) const;
  /// A union, with a graph for each step.
  [[nodiscard]] Batch gather(std::vector<DeviceGraph> graphs, const Unions::Layout& layout) const;

 private:
  [[nodiscard]] Buffer upload_places(const BatchPlan& plan,
                                     const std::vector<Batch::Sample>& samples) const;
  /// Fills a batch whose inputs have their shapes. Each of `runs` is some steps' inputs in a row.
  void fill(Batch& batch, const std::vector<Tensor>& runs, bool side_by_side) const;
  void add_target(Batch& batch, const kernels::WindowBatch& windows, std::int64_t step) const;

  Context& ctx_;
  Channels channels_;
  int window_;
  bool ahead_;
  /// For each series. `first_step` is where its step 0 would lie.
  std::vector<kernels::WindowPlace> places_;
  bool doubles_;
  Buffer values_;
  Buffer marks_;
  Buffer changes_;
  Buffer scales_;
  Buffer times_;
};

/// This rank's rows of a prediction for `batch.targets[index]`, in the data's units.
[[nodiscard]] std::vector<double> unscaled(const Batch& batch, std::int64_t index,
                                           const Tensor& prediction, const Channels& channels);

}  // namespace halograph
