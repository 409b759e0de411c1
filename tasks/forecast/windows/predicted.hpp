#pragma once

#include "forecast/windows/windows_data.hpp"

namespace halograph {

/// This rank's part of a prediction for one of a batch's targets, beside the readings. It is in the
/// data's units, with its intervals calibrated, and within the bounds.
class Predicted {
 public:
  /// One window's forecasts from one origin.
  struct Sample {
    std::size_t index = 0;  ///< Among the batch's samples.
    std::int32_t sequence = 0;
    std::int64_t origin = 0;
    std::span<const NodeId> nodes;
    std::int64_t first_row = 0;
    Calibration::Factors factors{};
  };

  /// The samples that are under way at the target's step.
  [[nodiscard]] static std::vector<Sample> samples_of(const Batch& batch,
                                                      const StagedWindows& staged,
                                                      std::int64_t index);

  /// Only the `wanted` samples are scored.
  Predicted(const DeviceSeries& series, const Batch& batch, std::int64_t index,
            const Tensor& prediction, std::vector<Sample> wanted);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t row_of(const Sample& sample, std::int64_t node) const {
    return sample.first_row + node * row_stride_;
  }
  /// Runs `op`, of which only the groups and the sums need be set.
  void sum_errors(kernels::SumErrors op) const;
  /// `[rows, 1 + quantiles, outputs]`, from the device.
  [[nodiscard]] std::vector<double> values() const {
    return download<double>(ctx_, values_, rows_ * width_);
  }
  /// `[rows, outputs]`, with NaN where nothing is scored.
  [[nodiscard]] std::vector<double> truth() const {
    return download<double>(ctx_, truth_, rows_ * outputs_);
  }

  std::vector<Sample> samples;

 private:
  Context& ctx_;
  std::int64_t rows_;  ///< 0 if there is no sample.
  std::int64_t row_stride_;
  std::int64_t width_;
  std::int64_t outputs_;
  Buffer truth_;
  Buffer values_;
};

}  // namespace halograph
