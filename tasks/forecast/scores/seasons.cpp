#include "forecast/scores/seasons.hpp"

#include <cmath>

#include <halograph/models/seasons.hpp>

namespace halograph {

std::int64_t steps_between(const Cadence& cadence, std::int64_t from, std::int64_t to) {
  if (to < from) return -steps_between(cadence, to, from);
  constexpr double mean_month = 30.436875 * microseconds_a_day;
  const auto since = static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  const std::uint64_t units = cadence.spacing == Spacing::fixed
                                  ? since
                                  : std::llround(static_cast<double>(since) / mean_month);
  return static_cast<std::int64_t>(units / cadence.step);
}

double clocks_ahead(const Cadence& cadence, std::int64_t time) {
  if (cadence.spacing != Spacing::fixed || cadence.zone.empty()) return 0;
  return static_cast<double>(cadence.on_the_wall(time) - time) / static_cast<double>(cadence.step);
}

std::int64_t Seasons::length(const Cadence& cadence, const std::vector<int>& given) {
  if (!given.empty()) return given[0];
  const std::vector<std::int64_t> seasons = calendar_seasons(cadence);
  return seasons.empty() ? 0 : seasons[0];
}

std::int64_t Seasons::period(const Cadence& cadence, std::int64_t training_steps,
                             const std::vector<int>& given) {
  const std::int64_t season = length(cadence, given);
  std::int64_t period = season > 0 && season <= training_steps ? season : 1;
  if (given.size() > 1 && training_steps >= 3 * std::int64_t{given[1]}) period = given[1];
  // Given three weeks, weekdays are kept apart.
  const bool a_day =
      cadence.spacing == Spacing::fixed && period * cadence.step == microseconds_a_day;
  return a_day && training_steps >= 21 * period ? 7 * period : period;
}

Seasons::Seasons(const Cadence& cadence, std::int64_t start, std::int64_t steps,
                 std::int64_t season, std::int64_t period, std::int64_t first_slot)
    : season_(season), period_(period), shifts_(steps), slots_(steps) {
  const double first = clocks_ahead(cadence, first_slot);
  const std::int64_t before = steps_between(cadence, first_slot, start);
  for (std::int64_t step = 0; step < steps; ++step) {
    if (!cadence.zone.empty())
      shifts_[step] =
          static_cast<std::int32_t>(clocks_ahead(cadence, cadence.advance(start, step)) - first);
    slots_[step] = ((before + step + shifts_[step]) % period + period) % period;
  }
}

}  // namespace halograph
