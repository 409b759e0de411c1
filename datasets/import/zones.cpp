#include <set>
#include <unordered_map>
#include <utility>

#include "import/cells.hpp"
#include "import/times.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

bool share_time_of_day(const std::vector<std::int64_t>& times) {
  return times.size() > 1 && std::all_of(times.begin(), times.end(), [&](std::int64_t time) {
           return (time - times[0]) % microseconds_a_day == 0;
         });
}

void to_utc(Times& times, const cctz::time_zone& zone, bool hour_ending) {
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
    // The hour that ends as they go back may be labelled by what they show afterwards, too.
    constexpr auto repeated = cctz::time_zone::civil_lookup::REPEATED;
    const auto twice =
        found.kind == repeated || times.moved == 0
            ? found
            : zone.lookup(cctz::civil_second() + (seconds + times.moved / microseconds_a_second));
    if (twice.kind != repeated) continue;
    times.second_passes[i] = static_cast<std::int32_t>(times.values.size());
    times.values.push_back(times.values[i] +
                           (twice.post - twice.pre).count() * microseconds_a_second);
    times.lines.push_back(times.lines[i]);
  }
  times.clock = Clock::utc;
}

/// Finds the rows that lie in the second pass through a repeated hour.
struct PassFinder {
  const Times& times;
  const RowTimes& all;
  const std::map<std::int32_t, std::int32_t>& second = times.second_passes;
  std::vector<std::int64_t> later{};

  [[nodiscard]] std::int64_t time(std::int64_t row) const { return times.values[all.times[row]]; }

  /// Of the whole file or of `one_series`. Returns a row that their order does not settle, or -1.
  std::int64_t find(const RowList& rows, bool one_series) {
    const bool falls = time(rows.front()) > time(rows.back());
    std::vector<std::vector<std::int64_t>> hours;
    bool sorted = true;
    for (std::int64_t before = INT64_MIN, i = 0; i < std::ssize(rows); ++i) {
      const std::int64_t row = rows[falls ? std::ssize(rows) - 1 - i : i];
      if (!second.contains(all.times[row])) {
        sorted = sorted && std::exchange(before, time(row)) <= time(row);
        continue;
      }
      if (hours.empty() || std::abs(time(row) - time(hours.back()[0])) > microseconds_a_day)
        hours.emplace_back();
      hours.back().push_back(row);
    }
    const auto time_of = std::bind_front(&PassFinder::time, this);
    for (const std::vector<std::int64_t>& hour : hours) {
      auto turn = std::ranges::is_sorted_until(hour, {}, time_of);
      if (!sorted || !std::ranges::is_sorted(turn, hour.end(), {}, time_of)) return hour[0];
      if (turn == hour.end() && one_series) split_ties(hour);
      // Where the clock never goes back, as in hourly rows, the second pass starts at a repeat.
      if (turn == hour.end() && !one_series &&
          (!all.series_of || times.moved > 0 ||
           first_repeat(turn = first_repeat(hour.begin(), turn), hour.end()) != hour.end()))
        return hour[0];
      later.insert(later.end(), turn, hour.end());
    }
    return -1;
  }

  template <class Iterator>
  [[nodiscard]] Iterator first_repeat(Iterator first, Iterator end) const {
    std::set<std::pair<std::int64_t, std::int64_t>> seen;
    return std::find_if(first, end, [&](std::int64_t row) {
      return !seen.emplace(all.series_of(row), time(row)).second;
    });
  }

  /// The later half of a time's rows are its second pass. A single row follows the one before.
  void split_ties(std::span<const std::int64_t> hour) {
    const auto time_of = std::bind_front(&PassFinder::time, this);
    const std::int64_t last = time(hour.back());
    for (std::int64_t before = INT64_MIN; !hour.empty();) {
      const std::int64_t now = time(hour[0]);
      const std::size_t count = std::ranges::upper_bound(hour, now, {}, time_of) - hour.begin();
      const std::int64_t again = times.values[second.at(all.times[hour[0]])];
      // Of two hours that may each be the one that is labelled twice, it is the one with more rows.
      const bool single = count == 1 || (again == last && 2 * count <= hour.size());
      const std::size_t first = now == before || (single && now < before) ? 0
                                : single                                  ? count
                                                                          : (count + 1) / 2;
      later.insert(later.end(), hour.begin() + first, hour.begin() + count);
      before = first < count ? again : now;
      hour = hour.subspan(count);
    }
  }
};

void place_in_zone(Times& times, const cctz::time_zone& zone, bool hour_ending,
                   const RowTimes& rows) {
  to_utc(times, zone, hour_ending);
  const auto& second = times.second_passes;
  if (second.empty()) return;
  const auto refuse = [&](std::int32_t index) {
    fail_at(times.path, times.lines[index],
            "{} came twice in {}, and the order of the rows does not show which is "
            "meant: {}write the times with a UTC offset",
            Cadence{Clock::local}.format(wall_time(times.values[index], zone)), zone.name(),
            rows.series_of ? "sort them by time, or "
                           : "leave out --time-zone to take both hours as one, or ");
  };
  if (rows.times.empty()) refuse(second.begin()->first);
  PassFinder finder{times, rows};
  const RowList all = all_rows(std::ssize(rows.times));
  if (const std::int64_t open = finder.find(all, false); open >= 0) {
    if (!rows.series_of) refuse(rows.times[open]);
    finder.later.clear();
    std::unordered_map<std::int64_t, RowList> series;
    for (const std::uint32_t row : all) series[rows.series_of(row)].push_back(row);
    for (const auto& [key, own] : series) {
      if (const std::int64_t row = finder.find(own, true); row >= 0) refuse(rows.times[row]);
    }
  }
  for (const std::int64_t row : finder.later) rows.times[row] = second.at(rows.times[row]);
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

void apply_zone(Times& times, const TimeHints& hints, const RowTimes& rows) {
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
    const bool settled = share_time_of_day(times.values) || (wall_clock && !rows.series_of);
    if (settled && wall_clock.value_or(true)) return;
    place_in_zone(times, zone, hints.layout.hour_ending, rows);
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
