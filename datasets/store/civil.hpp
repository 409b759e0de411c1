#pragma once

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

#include <array>
#include <chrono>
#include <string_view>

#include <halograph/datasets/calendar.hpp>

/// Between our microsecond counts and the calendar library's types.
namespace halograph {

using TimePoint = cctz::time_point<std::chrono::microseconds>;

/// Longest first.
inline constexpr std::array<std::pair<std::string_view, std::int64_t>, 7> time_units = {{
    {"w", 7 * microseconds_a_day},
    {"d", microseconds_a_day},
    {"h", 3600 * microseconds_a_second},
    {"min", 60 * microseconds_a_second},
    {"s", microseconds_a_second},
    {"ms", 1000},
    {"us", 1},
}};

constexpr std::int64_t floor_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

inline cctz::civil_day day_of(std::int64_t time) {
  return cctz::civil_day() + floor_div(time, microseconds_a_day);
}

/// Takes a name, or an offset such as +09:00. Throws, with examples, if it is neither.
cctz::time_zone load_zone(const std::string& name);

/// What a clock in `zone` shows at the UTC time.
inline std::int64_t wall_time(std::int64_t utc, const cctz::time_zone& zone) {
  const std::chrono::seconds since(floor_div(utc, microseconds_a_second));
  return utc +
         zone.lookup(cctz::time_point<std::chrono::seconds>(since)).offset * microseconds_a_second;
}

}  // namespace halograph
