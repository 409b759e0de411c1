#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include <halograph/datasets/calendar.hpp>
#include <halograph/kernels/error.hpp>

#include "store/bundled.hpp"
#include "store/civil.hpp"

namespace halograph {

cctz::time_zone load_zone(const std::string& name) {
  // Midnight with that offset lies the offset before midnight in UTC.
  if (TimePoint midnight; name.size() == 6 && name[3] == ':' &&
                          cctz::parse("%Ez", name, cctz::utc_time_zone(), &midnight)) {
    return cctz::fixed_time_zone(
        -std::chrono::duration_cast<std::chrono::seconds>(midnight.time_since_epoch()));
  }
  // The library would also take a path, or "localtime", which means another zone on each machine.
  const bool plain = !name.empty() && name[0] != '/' && name != "localtime" &&
                     name.find_first_of(".:") == std::string::npos;
  cctz::time_zone zone;
  if (plain && cctz::load_time_zone(name, &zone)) return zone;
  if (const std::string file = plain ? bundled_file("zoneinfo/" + name) : "";
      !file.empty() && cctz::load_time_zone(file, &zone))
    return zone;
  throw Error(
      fmt::format("there is no time zone '{}': give a name from /usr/share/zoneinfo, such as UTC, "
                  "Europe/Berlin or America/Los_Angeles",
                  name));
}

std::int64_t Cadence::advance(std::int64_t start, std::int64_t steps) const {
  if (spacing == Spacing::fixed) return start + steps * step;
  const cctz::civil_day day = day_of(start);
  const cctz::civil_month month = cctz::civil_month(day) + steps * step;
  const cctz::civil_day reached = spacing == Spacing::month_ends
                                      ? cctz::civil_day(month + 1) - 1
                                      : cctz::civil_day(month) + (day.day() - 1);
  return start + (reached - day) * microseconds_a_day;
}

std::int64_t Cadence::on_the_wall(std::int64_t time) const {
  return zone.empty() ? time : wall_time(time, load_zone(zone));
}

std::string Cadence::format(std::int64_t time) const {
  if (clock == Clock::index) return std::to_string(time);
  if (!zone.empty()) {
    return cctz::format("%E4Y-%m-%dT%H:%M:%E*S%Ez", TimePoint(std::chrono::microseconds(time)),
                        load_zone(zone));
  }
  return cctz::format(clock == Clock::utc ? "%E4Y-%m-%dT%H:%M:%E*SZ" : "%E4Y-%m-%dT%H:%M:%E*S",
                      TimePoint(std::chrono::microseconds(time)), cctz::utc_time_zone());
}

std::string Cadence::describe() const {
  if (clock == Clock::index) return std::to_string(step);
  if (spacing != Spacing::fixed) return fmt::format("{} month{}", step, step == 1 ? "" : "s");
  for (const auto& [name, length] : time_units) {
    if (step % length == 0) return fmt::format("{}{}", step / length, name);
  }
  return {};
}

std::array<float, 4> Cadence::calendar(std::int64_t time) const {
  if (clock == Clock::index) return {};
  time = on_the_wall(time);
  const std::int64_t day = floor_div(time, microseconds_a_day);
  constexpr double turn = 2 * std::numbers::pi;
  const double hour =
      turn * static_cast<double>(time - day * microseconds_a_day) / microseconds_a_day;
  const double weekday = turn * static_cast<int>(cctz::get_weekday(day_of(time))) / 7;
  return {static_cast<float>(std::sin(hour)), static_cast<float>(std::cos(hour)),
          static_cast<float>(std::sin(weekday)), static_cast<float>(std::cos(weekday))};
}

}  // namespace halograph
