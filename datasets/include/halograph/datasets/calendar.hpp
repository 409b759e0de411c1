#pragma once

#include <array>
#include <cstdint>
#include <string>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What a time is.
enum class Clock {
  index,  ///< A step number.
  local,  ///< Microseconds since 1970 on a wall clock, with no time zone.
  utc,    ///< Microseconds since 1970 in UTC.
};

/// What the distance between two steps is counted in.
enum class Spacing { fixed, months, month_ends };

inline constexpr std::int64_t microseconds_a_second = 1'000'000;
inline constexpr std::int64_t microseconds_a_day = 86'400 * microseconds_a_second;

/// How far apart the steps of a dataset are.
struct Cadence {
  Clock clock = Clock::index;
  Spacing spacing = Spacing::fixed;
  std::int64_t step = 1;
  /// Of the UTC clock, optionally: the time zone in which times are shown and days begin.
  std::string zone{};

  /// The time `steps` steps after `start`.
  [[nodiscard]] std::int64_t advance(std::int64_t start, std::int64_t steps) const;
  /// What the clocks of `zone` show at `time`, counted as `Clock::local` is.
  [[nodiscard]] std::int64_t on_the_wall(std::int64_t time) const;
  /// ISO 8601, or a step number.
  [[nodiscard]] std::string format(std::int64_t time) const;
  /// Such as "5min".
  [[nodiscard]] std::string describe() const;

  /// Sine and cosine of the time of day, then of the weekday. Zeros for step numbers.
  [[nodiscard]] std::array<float, 4> calendar(std::int64_t time) const;

  bool operator==(const Cadence&) const = default;
};

}  // namespace halograph
