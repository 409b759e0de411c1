#include <cmath>
#include <cstdint>

#include <halograph/datasets/usual_range.hpp>

namespace halograph {

UsualRange usual_range(std::span<double> values) {
  const std::int64_t count = std::ssize(values);
  const std::int64_t tail = std::max(std::min<std::int64_t>(3, (count + 3) / 8), count / 100);
  const auto low = values.begin() + tail;
  const auto high = values.end() - 1 - tail;
  std::nth_element(values.begin(), high, values.end());
  std::nth_element(values.begin(), low, high);
  const Extent core{*low, *high};

  // The tails' values outside the core, side by side, from the nearest to the furthest.
  const auto moved = std::swap_ranges(high + 1, values.end(), low);
  const auto outside =
      std::partition(values.begin(), moved, [&](double value) { return core.distance(value) > 0; });
  const std::span<double> rest(values.begin(), outside);
  std::sort(rest.begin(), rest.end(),
            [&](double a, double b) { return core.distance(a) < core.distance(b); });

  // A series that is nearly always the same, such as rare events, has a flat core. Its other
  // values then give the width, if there are several.
  const bool events = core.width() == 0 && rest.size() >= 3;
  const double first_width = events ? core.distance(rest[(rest.size() - 1) / 2]) : 0;
  Extent whole = core;
  for (const double value : rest) {
    if (whole.distance(value) > wild_widths * std::max(whole.width(), first_width)) break;
    whole = {std::min(whole.low, value), std::max(whole.high, value)};
  }
  return {core, whole};
}

}  // namespace halograph
