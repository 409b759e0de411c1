#pragma once

#include <deque>

#include <halograph/datasets/hdf5_file.hpp>

#include "forecast/series/local_series.hpp"

namespace halograph {

[[nodiscard]] kernels::Quantiles quantiles_at(const std::vector<double>& levels);

/// Keeps each node's intervals calibrated on how its latest forecasts turned out.
///
/// One forecast in each horizon is *checked*, once all of its readings have come. Its *tally* says,
/// for some factors on each side of the interval, by how much more than their share the readings
/// would have lain outside. The last tallies add up, and give the factor at which that is 0. So the
/// memory is fixed, and anyone who reads that far back finds the same factors. They are continuous
/// in the forecasts, so that rounding on another grid moves them no more than it does those.
class Calibration {
 public:
  /// `[nodes, targets, 2]`: below and above. Null stands for all 1.
  using Factors = std::shared_ptr<const std::vector<float>>;

  /// Forecasts are checked from the time `from` on. `levels` are the quantiles'.
  Calibration(const Channels& channels, std::vector<double> levels, Cadence cadence,
              std::int64_t from);

  /// The steps before an origin in which lie those of all forecasts that its factors rest on.
  [[nodiscard]] static std::int64_t memory(const Channels& channels);
  /// What it holds for each node.
  [[nodiscard]] static std::int64_t bytes_a_node(const Channels& channels);

  /// Whether the forecast from an origin at this time is checked.
  [[nodiscard]] bool checks(std::int64_t time) const;
  /// The values in one node's tally.
  [[nodiscard]] std::int64_t width() const;
  /// Of all rows of `series`. A row of `predicted` is `[1 + quantiles, horizon, targets]` in the
  /// data's units, as the model gave it.
  [[nodiscard]] std::vector<float> tally_all(const LocalSeries& series, std::int64_t origin,
                                             const std::vector<double>& predicted) const;
  /// Takes the `[nodes, width]` tallies of the next forecast that is checked.
  void add(std::vector<float> tallies);

  [[nodiscard]] const Factors& factors() const { return factors_; }
  /// Stretches such a prediction's quantiles. `factors` are in the order of the series' rows.
  void apply(const std::vector<float>& factors, const LocalSeries& series, std::int64_t row,
             std::int64_t origin, double* predicted) const;

  void write(Hdf5File& file) const;
  /// A file may have none.
  void read(const Hdf5File& file, std::int64_t nodes);

 private:
  void tally(const LocalSeries& series, std::int64_t row, std::int64_t origin,
             const double* predicted, float* out) const;
  /// What the quantiles of one output are stretched from.
  [[nodiscard]] double centre(const double* output, const Extent& bounds) const;
  /// The share of the readings that should lie beyond a side, or 0 if that has no quantile.
  [[nodiscard]] double share_beyond(int side) const;
  void find_factors();

  Channels channels_;
  std::vector<double> levels_;
  kernels::Quantiles quantiles_;
  Cadence cadence_;
  std::int64_t from_;
  std::deque<std::vector<float>> tallies_;
  Factors factors_;
};

}  // namespace halograph
