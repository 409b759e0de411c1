#pragma once

#include <algorithm>
#include <span>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// The numbers from `low` to `high`.
struct Extent {
  double low = 0;
  double high = 0;

  [[nodiscard]] double width() const { return high - low; }
  [[nodiscard]] Extent widened(double margin) const { return {low - margin, high + margin}; }
  /// How far outside it `value` lies, or 0.
  [[nodiscard]] double distance(double value) const {
    return std::max({low - value, value - high, 0.0});
  }
};

/// A reading is *wild* if it lies more than this many widths outside its series' usual range.
inline constexpr double wild_widths = 10;

/// Whether devices often give this number for a fault: all nines, or the end of an integer's range.
[[nodiscard]] bool looks_like_a_code(double value);

struct UsualRange {
  Extent core;   ///< All but the hundredth at each end, or in a short series up to three values.
  Extent whole;  ///< The core, widened to each further value in turn until one is wild.
};

/// Of at least one number and no NaN. It reorders them. Real peaks have smaller ones below them,
/// and so are inside; a stray 999999 is not, nor is one such value that recurs.
[[nodiscard]] UsualRange usual_range(std::span<double> values);

inline constexpr double plausible_widths = 2 * wild_widths;

/// What a series' readings can be without looking like faults. It is wider than their usual range,
/// so that rare events and bursts are inside. Of at least one number and no NaN; it reorders them.
[[nodiscard]] Extent plausible_range(std::span<double> values);

}  // namespace halograph
