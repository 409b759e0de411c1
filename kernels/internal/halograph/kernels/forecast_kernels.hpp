#pragma once

#include <algorithm>
#include <cmath>

#include <halograph/kernels/array_ops.hpp>
#include <halograph/kernels/window_ops.hpp>

/// The kernels that forecast by rules and analogues, put predictions into the data's units, and
/// score them. They come in as a user's do. The `constexpr` functions serve the host as well.
namespace halograph::kernels {

/// One of `StoredSeries::marks`.
struct Mark {
  static constexpr std::uint8_t belief_bits = 3;
  static constexpr std::uint8_t believed = 1;
  static constexpr std::uint8_t doubted = 2;  ///< A model does not read it, but it is scored.
  static constexpr std::uint8_t in_doubt = 4;
  static constexpr std::uint8_t floored = 8;
  static constexpr std::uint8_t capped = 16;
};

/// What a cell's forecasts lie within.
struct CellBounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  bool given = false;  ///< If not, each holds only as long as the readings have kept to it.
  float leeway = 0;    ///< As in `Rules`.

  [[nodiscard]] constexpr CellBounds after(std::uint8_t mark) const {
    return {given || (mark & Mark::floored) != 0 ? low : -HUGE_VAL,
            given || (mark & Mark::capped) != 0 ? high : HUGE_VAL, given};
  }
  bool operator==(const CellBounds&) const = default;
};

struct DoubtedReading {
  std::int64_t index = 0;  ///< In `StoredSeries::values`.
  double value = 0;
};

/// What goes with a `StoredSeries` whose windows are forecast, and not only learned from.
struct SeriesNotes {
  const CellBounds* bounds = nullptr;  ///< Laid out as the scales.
  const DoubtedReading* doubted = nullptr;
  std::int64_t doubted_count = 0;
  /// Laid out as the times: where a step's `[nodes, targets]` start among the averages.
  const std::int64_t* first_averages = nullptr;
  const double* averages = nullptr;
  const double* resting = nullptr;  ///< `[targets]`
};

/// The steps up to a window's last in which a new level is looked for.
inline constexpr int recent_steps = 24;
/// `CellScale::lowest` and `highest` are cut off at so many spreads.
inline constexpr double most_spreads = 6;

/// How far the latest readings have moved to one side of a rule. The last 1, 2 or 3 of them are set
/// beside as many before them, and the mean that is nearer to the rule counts, so a spike does not.
/// That is multiplied by the root of their number, which gives noise the same size in all three.
/// `off(back)` is the distance from the rule so many steps back, or NaN.
[[nodiscard]] constexpr double drift_of(const auto& off) {
  constexpr int longest = 3;
  double sums[2 * longest + 1] = {};
  double most = 0;
  for (int back = 0, count = 0; back < recent_steps && count < 2 * longest; ++back) {
    const double own = off(back);
    if (std::isnan(own)) continue;
    sums[count + 1] = sums[count] + own;
    if (++count % 2 != 0) continue;
    const double latest = sums[count / 2];
    const double before = sums[count] - latest;
    const double drift = std::min(std::abs(latest), std::abs(before)) / std::sqrt(count / 2.0);
    // It is over as soon as a reading is back near the rule.
    const bool lasts = latest * sums[1] > 0 && 4 * std::abs(sums[1]) > drift;
    if (latest * before > 0 && lasts) most = std::max(most, drift);
  }
  return most;
}

/// How many deviations above the median a quantile lies, for errors with logistic tails.
[[nodiscard]] inline double deviations_at(double level) {
  // So that 10% and 90% lie where those of a normal distribution do.
  constexpr double scale = 0.583;
  return scale * std::log(level / (1 - level));
}

/// The baselines' forecasts of the windows that end at `step`, in the units of `frames`.
struct RuleForecasts {
  static constexpr const char* name = "rule forecasts";
  /// The last value, the historical average, the value a season earlier, and the resting value.
  static constexpr std::int64_t baselines = 4;
  /// Then the forecast at a new level and its deviation, whose masks say how surely there is one.
  static constexpr std::int64_t rules = baselines + 2;
  WindowBatch batch;
  SeriesNotes notes;
  std::int64_t rows = 0;
  std::int64_t step = 0;
  const CellFrame* frames = nullptr;
  std::int64_t season = 0;  ///< Of the third rule, or 0.
  /// If not 0, an average is of the readings in so many earlier periods, and not from the notes.
  std::int64_t repeats = 0;
  std::int64_t period = 0;
  // Each `[rows, rules, horizon, targets]`. The mask is as in `Batch::rules`.
  std::byte* values = nullptr;
  std::byte* mask = nullptr;
};

/// Writes the analogues of `Channels::lags` for the windows that end at `step`.
struct Analogues {
  static constexpr const char* name = "analogues";
  WindowBatch batch;
  std::int64_t rows = 0;
  std::int64_t step = 0;
  const CellFrame* frames = nullptr;
  std::byte* ahead = nullptr;  ///< As in `FrameWindows`, which writes the other channels.
};

/// The quantiles of a prediction, whose rows are `[1 + count, outputs]`.
struct Quantiles {
  std::int64_t count = 0;
  std::int64_t below = 0;  ///< How many are below the median,
  std::int64_t above = 0;  ///< and how many above.

  /// What they are stretched from: the median, or else the forecast, which as a mean may lie
  /// outside the innermost quantiles. `at(0)` is the forecast, and `at(1)` the lowest quantile.
  [[nodiscard]] constexpr double centre(const auto& at, double low, double high) const {
    double value = at(0);
    for (std::int64_t k = 0; k < count; ++k) {
      if (k < count - above) value = std::max(value, at(k + 1));
      if (k >= below) value = std::min(value, at(k + 1));
    }
    return std::min(std::max(value, low), high);
  }
  /// Of quantile `k`, by the `factors` below and above.
  [[nodiscard]] constexpr double stretched(std::int64_t k, double value, double middle,
                                           const float* factors) const {
    if (k < below && value < middle) return middle + factors[0] * (value - middle);
    if (k >= count - above && value > middle) return middle + factors[1] * (value - middle);
    return value;
  }
};

/// How one of a batch's samples is treated.
struct SampleUse {
  bool scored = true;
  std::int64_t factors = -1;  ///< Where its `[nodes, targets, 2]` start, if it has any.
};

/// Puts a prediction from the windows that end at `step` into the data's units.
struct InDataUnits {
  static constexpr const char* name = "in data units";
  WindowBatch batch;
  SeriesNotes notes;
  std::int64_t step = 0;
  const CellFrame* frames = nullptr;
  const std::byte* prediction = nullptr;
  Quantiles quantiles{};
  const double* deviations = nullptr;  ///< `deviations_at` each of their levels.
  // It takes `rows` of them, which lie `row_stride` apart.
  std::int64_t rows = 0;
  std::int64_t first_row = 0;
  std::int64_t row_stride = 1;
  bool bounded = false;
  const SampleUse* uses = nullptr;  ///< Optional.
  const float* factors = nullptr;
  /// Optional: each row's node. The result is then `[horizon, nodes, 1 + quantiles, targets]`.
  const std::int32_t* nodes = nullptr;
  double* values = nullptr;  ///< Otherwise it is laid out as the prediction.
  double* truth = nullptr;   ///< Optional: `[rows, outputs]`, with NaN where nothing is scored.
};

/// `Sums` has the fields of `ErrorSums`.
template <class Sums>
constexpr void add_error(Sums& sums, double prediction, double target) {
  const double error = prediction < target ? target - prediction : prediction - target;
  ++sums.count;
  sums.absolute += error;
  sums.squared += error * error;
  if (target == 0) return;
  ++sums.nonzero;
  sums.relative += error / (target < 0 ? -target : target);
}

/// `Sums` has the fields of `QuantileSums`.
template <class Sums>
constexpr void add_quantile_error(Sums& sums, double prediction, double target) {
  ++sums.count;
  if (target <= prediction) ++sums.below;
  if (target == prediction) ++sums.level_with;
  sums.pinball += ((target <= prediction ? 1 : 0) - sums.level) * (prediction - target);
}

struct ErrorSums {
  std::int64_t count = 0;
  std::int64_t nonzero = 0;
  double absolute = 0;
  double squared = 0;
  double relative = 0;
  std::int64_t covered = 0;
};

struct QuantileSums {
  double level = 0;
  std::int64_t count = 0;
  std::int64_t below = 0;
  double pinball = 0;
  std::int64_t level_with = 0;
};

/// Adds up the errors of what `InDataUnits` gives. Row r counts in group r modulo `groups`, and
/// output i in column i modulo `columns`. Each sum has a fixed order.
struct SumErrors {
  static constexpr const char* name = "sum errors";
  const double* values = nullptr;
  const double* truth = nullptr;
  std::int64_t rows = 0;
  std::int64_t outputs = 0;
  std::int64_t levels = 0;
  std::int64_t groups = 0;
  std::int64_t columns = 0;
  bool accumulate = false;
  ErrorSums* errors = nullptr;        ///< `[groups, columns]`
  QuantileSums* quantiles = nullptr;  ///< Optional: `[groups, columns, levels]`. It accumulates.
};

/// One of those four as an op. `doubles` says whether the rank's reals are.
template <class Op>
[[nodiscard]] UserKernel as_kernel(const Op& op, bool doubles, int threads);

}  // namespace halograph::kernels
