#pragma once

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
  bool own_units = true;  ///< False with a fixed scaler.

  /// Of `Cadence::calendar`.
  static constexpr std::int64_t calendar = 4;
  /// Sines and cosines of some multiples of its two angles.
  static constexpr std::int64_t harmonics = 16;

  [[nodiscard]] constexpr bool is_known(std::int64_t feature) const {
    return feature >= features - known;
  }

  /// Each feature's value; for each, 1 if it was observed in that step; the calendar; and each
  /// feature's level. A step without a reading repeats the one before.
  [[nodiscard]] constexpr std::int64_t inputs() const {
    return first_calendar() + calendar + (own_units ? features : 0);
  }
  [[nodiscard]] constexpr std::int64_t first_flag() const { return features; }
  [[nodiscard]] constexpr std::int64_t first_calendar() const { return first_flag() + features; }
  /// With a fixed scaler, the values serve as levels.
  [[nodiscard]] constexpr std::int64_t first_level() const {
    return own_units ? first_calendar() + calendar : 0;
  }

  /// The targets' values at each step of the horizon, step after step.
  [[nodiscard]] constexpr std::int64_t outputs() const { return horizon * targets; }
  [[nodiscard]] constexpr std::int64_t output(std::int64_t step, std::int64_t target) const {
    return step * targets + target;
  }

  /// The harmonics of the horizon's first step. Then, for each of its steps, the calendar, the
  /// known features' levels and their flags.
  [[nodiscard]] constexpr std::int64_t ahead() const { return ahead_calendar(horizon); }
  [[nodiscard]] constexpr std::int64_t ahead_each_step() const { return calendar + 2 * known; }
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

  bool operator==(const Channels&) const = default;
};

}  // namespace halograph
