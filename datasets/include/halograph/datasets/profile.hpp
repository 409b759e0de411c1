#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include <halograph/datasets/usual_range.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What is usual for one feature of one node, or of all nodes. A few wild readings do not move it.
struct Profile {
  double count = 0;  ///< The readings that it was measured on.
  double centre = 0;
  double spread = 0;  ///< Like a standard deviation.
  Extent range{};
  double change = 0;  ///< The mean size of a change from one reading to the next.
  double stride = 0;  ///< The same over the steps of a forecast's horizon.
  /// 1 or 100 if the readings keep reaching that and never pass it, as shares do. 0 if they are
  /// negative and never positive.
  double ceiling = HUGE_VAL;
  /// The most steps in a row without a reading that it has come back from. 0 once it has ended.
  double longest_gap = 0;
  /// The share of the series that start with a still window and move later.
  double waking = 0;
  double mean = 0;
  /// How often its mean over a window has gone from well below the centre to well above, or back.
  double swings = 0;
  double moving = 0;  ///< The share of its readings that differ from the one before.
  /// The value of most readings, if that is a better guess than the last one, as 0 is for rain.
  double rest = HUGE_VAL;
};

/// How far outside `range` a reading may lie without being wild.
[[nodiscard]] double reach_of(const Extent& range);

/// Of one series, with NaN where a reading is missing.
[[nodiscard]] Profile profile_of(std::span<const double> series, int window, int horizon);

/// What is usual among several series. Their order does not matter.
[[nodiscard]] Profile pooled(std::vector<Profile> profiles);

}  // namespace halograph
