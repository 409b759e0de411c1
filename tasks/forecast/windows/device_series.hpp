#pragma once

#include <halograph/core/op.hpp>
#include <halograph/train/batch.hpp>

#include "forecast/windows/packed_slices.hpp"

namespace halograph {

/// Slices of series on the device. Windows are gathered from them by index.
///
/// There is one slice for each of a batch's samples, or one for all of them.
class DeviceSeries {
 public:
  struct Options {
    Channels channels;
    int window = 0;      ///< The steps that units are measured over.
    bool ahead = false;  ///< Whether batches have `Batch::ahead`.
  };

  DeviceSeries(Context& ctx, const PackedSlices& slices, const Options& options);

  /// Windows of one length on one graph, side by side along the batch axis.
  [[nodiscard]] Batch gather(const DeviceGraph& graph, const BatchPlan& plan,
                             std::vector<Batch::Sample> samples) const;
  /// A union, with a graph for each step.
  [[nodiscard]] Batch gather(std::vector<DeviceGraph> graphs, const BatchPlan& plan,
                             std::vector<Batch::Sample> samples) const;

 private:
  [[nodiscard]] Buffer upload_places(const Batch& batch) const;
  /// Fills a batch whose inputs have their shapes. Each of `runs` is some steps' inputs in a row.
  void fill(Batch& batch, const std::vector<Tensor>& runs, bool side_by_side) const;
  void add_target(Batch& batch, const kernels::WindowBatch& windows, std::int64_t step) const;

  Context& ctx_;
  Channels channels_;
  int window_;
  bool ahead_;
  std::vector<kernels::WindowPlace> places_;
  Buffer bytes_;
  kernels::StoredSeries stored_;
};

/// This rank's rows of a prediction, on the host.
class HostPrediction {
 public:
  /// Of a prediction for `batch.targets[index]`.
  HostPrediction(const Batch& batch, std::int64_t index, const Tensor& prediction,
                 const Channels& channels);

  /// The values in a row.
  [[nodiscard]] std::int64_t width() const { return width_; }
  /// Writes one row in the data's units.
  void read(std::int64_t row, double* out) const;

 private:
  Channels channels_;
  std::int64_t width_;
  Reals values_;
  std::vector<kernels::CellFrame> frames_;
};

}  // namespace halograph
