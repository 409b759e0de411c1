#pragma once

#include <cstdint>
#include <span>
#include <string_view>

/// Tells a column that repeats the calendar from a column of readings.
namespace halograph {

struct TimedValue {
  std::int64_t time = 0;
  double value = 0;  ///< Not NaN.
};

/// Whether a column of this name could be the calendar.
bool has_calendar_name(std::string_view name);

/// Whether it has such a name, and its values are one field of their times, in any time zone.
/// Unless the times are `dated`, the name must be a field's own, and the values, in the order of
/// their steps, must count through its range.
bool holds_calendar(std::string_view name, std::span<const TimedValue> column, bool dated);

}  // namespace halograph
