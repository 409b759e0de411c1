#pragma once

#include <halograph/core/op.hpp>
#include <halograph/train/batch.hpp>

#include "forecast/scores/calibration.hpp"
#include "forecast/windows/packed_slices.hpp"

namespace halograph {

/// Queues one of the ops of forecast_kernels.hpp.
void run_forecast_op(Context& ctx, const auto& op) {
  ctx.run(kernels::as_kernel(op, ctx.element_bytes() == sizeof(double), ctx.threads()));
}

/// Its first `count` values.
template <class T>
[[nodiscard]] std::vector<T> download(Context& ctx, const Buffer& buffer, std::int64_t count) {
  std::vector<T> values(count);
  if (count > 0) ctx.download(std::as_writable_bytes(std::span(values)), buffer.data());
  return values;
}

/// Slices of series on the device. Windows are gathered from them by index.
///
/// There is one slice for each of a batch's samples, or one for all of them.
class DeviceSeries {
 public:
  struct Options {
    Channels channels;
    int window = 0;                ///< The steps that units are measured over.
    bool ahead = false;            ///< Whether batches have `Batch::ahead`.
    std::vector<double> levels{};  ///< Of the quantiles.
  };

  DeviceSeries(Context& ctx, PackedSlices slices, const Options& options);

  [[nodiscard]] const std::vector<Slice>& slices() const { return slices_.slices(); }
  /// As `PackedSlices::extend`.
  [[nodiscard]] bool extend(std::int64_t times_from) {
    return slices_.extend(ctx_, bytes_, times_from);
  }

  /// Windows of one length on one graph, side by side along the batch axis.
  [[nodiscard]] Batch gather(const DeviceGraph& graph, const BatchPlan& plan,
                             std::vector<Batch::Sample> samples) const;
  /// A union, with a graph for each step.
  [[nodiscard]] Batch gather(std::vector<DeviceGraph> graphs, const BatchPlan& plan,
                             std::vector<Batch::Sample> samples) const;

  /// Gives a batch from `gather` its `Batch::rules`, if the series has any.
  void add_rules(Batch& batch) const;

  /// What becomes of a prediction on its way to the data's units. Intervals are stretched, and all
  /// is kept within the bounds.
  struct Finish {
    /// For each of the batch's samples. With none, all are scored and none is stretched.
    std::vector<bool> scored{};
    std::vector<Calibration::Factors> factors{};
    const Buffer* nodes = nullptr;  ///< As in `kernels::InDataUnits`.
    const Buffer* truth = nullptr;  ///< Is filled, if it is given.
  };
  /// Of a prediction for `batch.targets[index]`: this rank's rows, as doubles.
  [[nodiscard]] Buffer finished(const Batch& batch, std::int64_t index, const Tensor& prediction,
                                const Finish& finish) const;
  /// Its rows as the model gave them, but in the data's units: all, or those of one sample.
  [[nodiscard]] std::vector<double> plain(const Batch& batch, std::int64_t index,
                                          const Tensor& prediction,
                                          std::optional<std::size_t> sample = {}) const;

 private:
  [[nodiscard]] Buffer upload_places(const Batch& batch) const;
  [[nodiscard]] kernels::WindowBatch windows_of(const Batch& batch, const Buffer& places) const;
  /// Fills in the rest of `op`, and runs it.
  [[nodiscard]] Buffer convert(const Batch& batch, std::int64_t index, const Tensor& prediction,
                               kernels::InDataUnits op) const;
  /// Fills a batch whose inputs have their shapes. Each of `runs` is some steps' inputs in a row.
  void fill(Batch& batch, const std::vector<Tensor>& runs) const;
  void add_target(Batch& batch, const kernels::WindowBatch& windows, std::int64_t step) const;

  Context& ctx_;
  Channels channels_;
  int window_;
  bool ahead_;
  kernels::Quantiles quantiles_;
  Buffer deviations_;
  PackedSlices slices_;
  Buffer bytes_;
};

}  // namespace halograph
