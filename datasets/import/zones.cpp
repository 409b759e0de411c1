#include <set>
#include <utility>

#include "import/times.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

/// For each time that came twice, the index of its second pass.
using SecondPasses = std::map<std::int32_t, std::int32_t>;

bool share_time_of_day(const std::vector<std::int64_t>& times) {
  return times.size() > 1 && std::all_of(times.begin(), times.end(), [&](std::int64_t time) {
           return (time - times[0]) % microseconds_a_day == 0;
         });
}

SecondPasses to_utc(Times& times, const cctz::time_zone& zone, bool hour_ending) {
  SecondPasses second;
  const auto count = static_cast<std::int32_t>(times.values.size());
  for (std::int32_t i = 0; i < count; ++i) {
    const std::int64_t wall = times.values[i];
    const std::int64_t seconds = floor_div(wall, microseconds_a_second);
    const auto found = zone.lookup(cctz::civil_second() + seconds);
    const bool skipped = found.kind == cctz::time_zone::civil_lookup::SKIPPED;
    if (skipped && !hour_ending) {
      fail_at(times.path, times.lines[i],
              "{} never came in {}, where the clocks went forward: check --time-zone. "
              "If each time is the end of its hour, give --hour-ending",
              Cadence{Clock::local}.format(wall), zone.name());
    }
    const auto shifted = [&](auto instant) {
      return wall + (instant.time_since_epoch().count() - seconds) * microseconds_a_second;
    };
    // The hour that ends as the clocks go forward may be labelled by what they show afterwards.
    times.values[i] = shifted(skipped ? found.post : found.pre);
    if (found.kind != cctz::time_zone::civil_lookup::REPEATED) continue;
    second[i] = static_cast<std::int32_t>(times.values.size());
    times.values.push_back(shifted(found.post));
    times.lines.push_back(times.lines[i]);
  }
  times.clock = Clock::utc;
  return second;
}

/// Returns a repeated time that the rows' order does not settle, or -1.
std::int32_t tell_passes_apart(std::vector<std::int32_t*> rows, const Times& times,
                               const SecondPasses& second) {
  if (times.values[*rows.front()] > times.values[*rows.back()])
    std::reverse(rows.begin(), rows.end());
  // One time may have several indices.
  std::map<std::int64_t, int> unseen;
  std::int32_t repeated = -1;
  std::vector<std::int64_t> others;
  for (const std::int32_t* row : rows) {
    if (second.contains(*row)) {
      ++unseen[times.values[*row]];
      if (repeated < 0) repeated = *row;
    } else {
      others.push_back(times.values[*row]);
    }
  }
  if (repeated < 0 || !std::ranges::is_sorted(others)) return repeated;
  const std::map<std::int64_t, int> counts = unseen;
  std::int64_t before = INT64_MIN;
  for (std::int32_t* row : rows) {
    if (const auto count = counts.find(times.values[*row]); count != counts.end()) {
      const bool later = count->second > 1 ? --unseen[count->first] < count->second / 2
                                           : times.values[*row] < before;
      if (later) *row = second.at(*row);
    }
    before = times.values[*row];
  }
  return -1;
}

void place_in_zone(Times& times, const cctz::time_zone& zone, bool hour_ending,
                   const TimeSeries& series) {
  const SecondPasses second = to_utc(times, zone, hour_ending);
  if (second.empty()) return;
  const auto refuse = [&](std::int32_t index) {
    fail_at(times.path, times.lines[index],
            "{} came twice in {}, and the order of the rows does not show which is "
            "meant: {}write the times with a UTC offset",
            Cadence{Clock::local}.format(wall_time(times.values[index], zone)), zone.name(),
            series ? "sort them by time, or " : "leave out --time-zone, or ");
  };
  if (!series) refuse(second.begin()->first);
  for (const std::vector<std::int32_t*>& rows : series()) {
    if (const std::int32_t open = tell_passes_apart(rows, times, second); open >= 0) refuse(open);
  }
}

/// In UTC, a local midnight may fall on the day before.
void keep_written_dates(Times& times, const TimeHints& hints) {
  if (times.written.empty()) return;
  const std::optional<Cadence>& expected = hints.expected;
  const bool days = hints.step ? counts_days(*hints.step)
                    : expected ? expected->clock == Clock::local && counts_days(*expected)
                               : share_time_of_day(times.written);
  if (!days || (!expected && times.written == times.values)) return;
  times.instants = std::exchange(times.values, std::move(times.written));
  if (!expected || expected->clock == Clock::local) times.clock = Clock::local;
}

/// East of Greenwich, a midnight that was converted to UTC lies on the day before. It shows as a
/// late hour that moves with summer time, or as the last hours of every month.
void require_no_shifted_midnights(const Times& times, const TimeHints& hints) {
  if (times.clock != Clock::utc || hints.expected || !hints.step || !counts_days(*hints.step) ||
      times.values.size() < 3)
    return;
  constexpr std::int64_t hour = microseconds_a_day / 24;
  std::set<std::int64_t> early;  // How long before a midnight in UTC.
  bool month_ends = hints.step->spacing != Spacing::fixed;
  for (const std::int64_t time : times.values) {
    early.insert(-floor_div(-time, microseconds_a_day) * microseconds_a_day - time);
    if (early.size() > 2 || time % (hour / 4) != 0) return;
    month_ends = month_ends && day_of(time + 14 * hour).day() == 1;
  }
  const std::int64_t most = *early.rbegin();
  const bool summer_time = most - *early.begin() == hour && most <= 3 * hour;
  if (!summer_time && (!month_ends || most == 0 || most > 14 * hour)) return;
  fail_at(times.path, times.lines[0],
          "the times could be local midnights in UTC, where they fall on the day before: give the "
          "--time-zone whose days they follow, which may be UTC");
}

}  // namespace

void apply_zone(Times& times, const TimeHints& hints, const TimeSeries& series) {
  const std::string name = hints.layout.time_zone.empty() ? times.zone : hints.layout.time_zone;
  times.zone.clear();
  if (name.empty()) {
    keep_written_dates(times, hints);
    return require_no_shifted_midnights(times, hints);
  }
  // Whether the steps are counted on the wall clock rather than in UTC, if the hints tell.
  std::optional<bool> wall_clock;
  if (hints.step) wall_clock = counts_days(*hints.step);
  if (hints.expected) wall_clock = hints.expects(Clock::local);
  const cctz::time_zone zone = load_zone(name);
  if (times.values.empty()) return;
  if (times.clock == Clock::index)
    fail_at(times.path, 0, "--time-zone needs dates, but the times are step numbers");
  if (times.clock == Clock::local) {
    const bool settled = share_time_of_day(times.values) || (wall_clock && !series);
    if (settled && wall_clock.value_or(true)) return;
    place_in_zone(times, zone, hints.layout.hour_ending, series);
  }
  std::vector<std::int64_t> walls;
  walls.reserve(times.values.size());
  for (const std::int64_t time : times.values) walls.push_back(wall_time(time, zone));
  if (wall_clock.value_or(share_time_of_day(walls))) {
    times.instants = std::exchange(times.values, std::move(walls));
    times.clock = Clock::local;
  } else {
    times.zone = name;
  }
}

}  // namespace halograph
