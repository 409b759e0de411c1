#pragma once

#include <halograph/datasets/dataset.hpp>

namespace halograph {

/// What the channels of a batch of `Windows` hold. All values are standardised.
struct Channels {
  std::int64_t features = 1;
  std::int64_t targets = 1;  ///< The first features, which are forecast.
  std::int64_t known = 0;    ///< The last features, which are known in advance.
  std::int64_t horizon = 1;

  /// Of `Cadence::calendar`.
  static constexpr std::int64_t calendar = 4;
  /// Sines and cosines of some multiples of its two angles.
  static constexpr std::int64_t harmonics = 16;

  /// Each feature's last observed value; for each, 1 if it was observed in that step; the calendar.
  [[nodiscard]] constexpr std::int64_t inputs() const { return 2 * features + calendar; }
  /// The targets at each step of the horizon, step after step.
  [[nodiscard]] constexpr std::int64_t outputs() const { return horizon * targets; }
  /// The harmonics of the horizon's first step. Then, for each of its steps, the calendar, the
  /// known features and their flags.
  [[nodiscard]] constexpr std::int64_t ahead() const {
    return harmonics + horizon * ahead_each_step();
  }
  [[nodiscard]] constexpr std::int64_t ahead_each_step() const { return calendar + 2 * known; }
};

/// `targets` of 0 means all features that are not known in advance. Throws if they do not fit.
[[nodiscard]] Channels channels_of(std::int64_t features, std::int64_t targets, std::int64_t known,
                                   std::int64_t horizon);

/// Throws unless the quantiles' levels ascend, between 0 and 1.
void require_levels(const std::vector<double>& levels);

}  // namespace halograph
