#pragma once

#include <array>
#include <cstdint>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What the channels of a batch of `Windows` hold.
///
/// A *value* is a reading's distance from the node's last one in the window, in that node's own
/// units, so a prediction of 0 means no change. A series that mostly rests at one value is measured
/// from that. In inputs it is squashed to within ±10, and with
/// carried state it is measured from the step before. A *level* says how high a reading is for its
/// node. With a fixed scaler, a value is (x - mean) / scale, and there are no levels.
struct Channels {
  std::int64_t features = 1;
  std::int64_t targets = 1;  ///< The first features, which are forecast.
  std::int64_t known = 0;    ///< The last features, which are known in advance.
  std::int64_t horizon = 1;
  bool own_units = true;              ///< False with a fixed scaler.
  std::int64_t statics = 0;           ///< The channels of a node's features.
  std::int64_t covariates = 0;        ///< The channels of what all nodes share at a step.
  std::int64_t known_covariates = 0;  ///< The last of those, which are known in advance.
  /// The seasons, in steps, over which a model looks back. Ascending, and then 0 for none.
  std::array<std::int64_t, 2> seasons{};

  /// Of `Cadence::calendar`.
  static constexpr std::int64_t calendar = 4;
  /// Sines and cosines of some multiples of its two angles.
  static constexpr std::int64_t harmonics = 16;
  /// What is stored of a time before its covariates: both of those, and then the steps by which the
  /// clocks are ahead of UTC.
  static constexpr std::int64_t of_a_time = calendar + harmonics + 1;
  /// How many seasons back the lags go, and for how many steps before the horizon they are given.
  static constexpr std::int64_t lag_seasons = 5;
  static constexpr std::int64_t lag_lead = 3;

  [[nodiscard]] constexpr bool is_known(std::int64_t feature) const {
    return feature >= features - known;
  }

  /// Each feature's value; for each, 1 if it was observed in that step; the calendar; each
  /// feature's level; the covariates; and the node's features. A step without a reading repeats the
  /// one before.
  [[nodiscard]] constexpr std::int64_t inputs() const { return first_static() + statics; }
  [[nodiscard]] constexpr std::int64_t first_flag() const { return features; }
  [[nodiscard]] constexpr std::int64_t first_calendar() const { return first_flag() + features; }
  /// With a fixed scaler, the values serve as levels.
  [[nodiscard]] constexpr std::int64_t first_level() const {
    return own_units ? first_calendar() + calendar : 0;
  }
  [[nodiscard]] constexpr std::int64_t first_covariate() const {
    return first_calendar() + calendar + (own_units ? features : 0);
  }
  [[nodiscard]] constexpr std::int64_t first_static() const {
    return first_covariate() + covariates;
  }

  /// The targets' values at each step of the horizon, step after step.
  [[nodiscard]] constexpr std::int64_t outputs() const { return horizon * targets; }
  [[nodiscard]] constexpr std::int64_t output(std::int64_t step, std::int64_t target) const {
    return step * targets + target;
  }

  /// The harmonics of the horizon's first step. Then, for each of its steps, the calendar, the
  /// known features' levels, their flags and the known covariates. Then the node's features, and
  /// last the lags.
  [[nodiscard]] constexpr std::int64_t ahead() const { return ahead_lags() + lags(); }
  [[nodiscard]] constexpr std::int64_t ahead_each_step() const {
    return calendar + 2 * known + known_covariates;
  }
  [[nodiscard]] constexpr std::int64_t ahead_calendar(std::int64_t step) const {
    return harmonics + step * ahead_each_step();
  }
  /// `feature` is one that is known in advance.
  [[nodiscard]] constexpr std::int64_t ahead_level(std::int64_t step, std::int64_t feature) const {
    return ahead_calendar(step) + calendar + feature - (features - known);
  }
  [[nodiscard]] constexpr std::int64_t ahead_flag(std::int64_t step, std::int64_t feature) const {
    return ahead_level(step, feature) + known;
  }
  [[nodiscard]] constexpr std::int64_t ahead_covariates(std::int64_t step) const {
    return ahead_calendar(step) + calendar + 2 * known;
  }
  [[nodiscard]] constexpr std::int64_t ahead_statics() const { return ahead_calendar(horizon); }
  [[nodiscard]] constexpr std::int64_t ahead_lags() const { return ahead_statics() + statics; }

  /// For each season, three blocks of `[lag_lead + horizon, targets]`: the latest reading at the
  /// same point of an earlier season, the median of the last `lag_seasons` such, and 1 if there is
  /// any. Over the horizon they are values. Before it they are measured from that step's own
  /// reading. With two seasons, three blocks of *analogues* follow: means over many of the shorter
  /// seasons, in which each counts by how like the present it was.
  [[nodiscard]] constexpr std::int64_t lags() const {
    return (season_count() + (seasons[1] > 0 ? 1 : 0)) * 3 * lag_block();
  }
  [[nodiscard]] constexpr std::int64_t ahead_analogues() const {
    return ahead_lags() + season_count() * 3 * lag_block();
  }
  [[nodiscard]] constexpr std::int64_t lag_block() const { return (lag_lead + horizon) * targets; }
  [[nodiscard]] constexpr std::int64_t season_count() const {
    return (seasons[0] > 0 ? 1 : 0) + (seasons[1] > 0 ? 1 : 0);
  }
  /// The steps before a window that its lags may read.
  [[nodiscard]] constexpr std::int64_t lag_reach() const {
    return seasons[0] > 0 ? lag_seasons * seasons[seasons[1] > 0 ? 1 : 0] + lag_lead : 0;
  }

  bool operator==(const Channels&) const = default;
};

}  // namespace halograph
