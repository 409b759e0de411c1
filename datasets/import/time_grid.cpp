#include "import/time_grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <halograph/kernels/error.hpp>

#include "import/ids.hpp"
#include "import/messages.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

/// Beyond this, a grid that is nearly all gaps is taken for a mistyped time.
constexpr std::int64_t steps_always_allowed = 100'000;
constexpr std::int64_t most_steps_a_time = 100;
/// So is one time, or 1% of them, beyond a gap that is longer than this and than all the rest.
constexpr std::int64_t gap_always_allowed = 1000;

std::int64_t month_of(std::int64_t time) {
  return cctz::civil_month(day_of(time)) - cctz::civil_month();
}

/// What nine in ten of the values do not exceed.
std::int64_t usual(std::vector<std::int64_t> values) {
  const auto place = values.begin() + std::ssize(values) * 9 / 10;
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// Whether two in three of the gaps are the same.
bool keep_a_pace(std::vector<std::int64_t> gaps) {
  const auto middle = gaps.begin() + std::ssize(gaps) / 2;
  std::nth_element(gaps.begin(), middle, gaps.end());
  return 3 * std::ranges::count(gaps, *middle) >= 2 * std::ssize(gaps);
}

Spacing spacing_of(const Times& times) {
  if (times.clock == Clock::index || times.values.size() < 2) return Spacing::fixed;
  const std::int64_t first = times.values[0];
  const auto all = [&](const auto& holds) {
    return std::all_of(times.values.begin(), times.values.end(), [&](std::int64_t time) {
      return (time - first) % microseconds_a_day == 0 && holds(day_of(time));
    });
  };
  const int day = day_of(first).day();
  if (all([](cctz::civil_day other) { return (other + 1).day() == 1; })) return Spacing::month_ends;
  if (day <= 28 && all([&](cctz::civil_day other) { return other.day() == day; })) {
    return Spacing::months;
  }
  return Spacing::fixed;
}

}  // namespace

std::optional<Cadence> parse_step(const std::string& text) {
  if (text.empty()) return std::nullopt;
  static const std::map<std::string, std::string> longer = {
      {"sec", "s"}, {"second", "s"}, {"minute", "min"}, {"hr", "h"},  {"hour", "h"},
      {"day", "d"}, {"week", "w"},   {"month", "mo"},   {"year", "y"}};
  const std::string lower = lower_case(trimmed(text));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789"), lower.size());
  const std::int64_t count = digits == 0   ? 1
                             : digits <= 6 ? std::stoll(lower.substr(0, digits))
                                           : 0;
  std::string unit(trimmed(std::string_view(lower).substr(digits)));
  if (unit.size() > 2 && unit.back() == 's') unit.pop_back();
  if (longer.contains(unit)) unit = longer.at(unit);
  if (count > 0 && unit.empty()) return Cadence{.step = count};
  if (count > 0 && count <= 1200 && (unit == "mo" || unit == "y"))
    return Cadence{Clock::local, Spacing::months, unit == "y" ? 12 * count : count};
  for (const auto& [name, length] : time_units) {
    if (count > 0 && name == unit) return Cadence{.clock = Clock::local, .step = count * length};
  }
  throw Error(
      fmt::format("the step {} is not understood: give a whole number and one of ms, s, min, h, d, "
                  "w, mo or y, as in 5min",
                  shown(text)));
}

bool counts_days(const Cadence& step) {
  return step.spacing != Spacing::fixed || step.step % microseconds_a_day == 0;
}

std::int64_t step_at(const Cadence& cadence, std::int64_t start, std::int64_t time) {
  if (cadence.spacing == Spacing::fixed) return floor_div(time - start, cadence.step);
  const std::int64_t step = floor_div(month_of(time) - month_of(start), cadence.step);
  return cadence.advance(start, step) > time ? step - 1 : step;
}

TimeGrid::TimeGrid(std::filesystem::path path, Times times,
                   std::vector<std::vector<std::int32_t>> groups,
                   const std::optional<Cadence>& step, const std::optional<Cadence>& expected)
    : path_(std::move(path)), times_(std::move(times)), groups_(std::move(groups)) {
  for (std::vector<std::int32_t>& group : groups_) {
    std::sort(group.begin(), group.end(), [&](auto a, auto b) { return time(a) < time(b); });
    const auto same = [&](auto a, auto b) { return time(a) == time(b); };
    group.erase(std::unique(group.begin(), group.end(), same), group.end());
  }
  cadence_ = step ? *step : expected ? *expected : infer();
  if ((cadence_.clock == Clock::index) != (times_.clock == Clock::index)) {
    fail_at(path_, times_.lines[0],
            times_.clock == Clock::index
                ? fmt::format("a step of {} needs a column of dates or times, or else the --start "
                              "of the first row",
                              cadence_.describe())
                : fmt::format("these are dates, but the step {} has no unit", cadence_.describe()));
  }
  cadence_.clock = times_.clock;
  cadence_.zone = times_.zone;
  if (expected && !step) require_spacing();
  for (const auto& group : groups_) spans_.push_back(span_of(group, step.has_value()));
  if (spans_.size() > 1) return;
  for (const std::int64_t time : times_.values) steps_.push_back(step_at(cadence_, start(0), time));
}

std::map<std::int64_t, std::int64_t> TimeGrid::gaps_in(Spacing spacing) const {
  const auto position = [&](std::int32_t index) {
    return spacing == Spacing::fixed ? time(index) : month_of(time(index));
  };
  std::map<std::int64_t, std::int64_t> gaps;
  for (const auto& group : groups_) {
    for (std::size_t i = 1; i < group.size(); ++i)
      ++gaps[position(group[i]) - position(group[i - 1])];
  }
  return gaps;
}

/// Hourly rows would fit a grid of minutes too, as one that is nearly all gaps.
void TimeGrid::require_spacing() const {
  const auto gaps = gaps_in(cadence_.spacing);
  if (gaps.empty() || gaps.begin()->first <= cadence_.step || gaps.begin()->second < 2) return;
  const Cadence found{cadence_.clock, cadence_.spacing, gaps.begin()->first};
  fail_at(path_, 0,
          fmt::format("the data's step is {}, but the model's is {}", found.describe(),
                      cadence_.describe()));
}

/// The step is the commonest gap between neighbouring times, and the smallest of equals.
Cadence TimeGrid::infer() const {
  Cadence cadence{times_.clock, spacing_of(times_)};
  const auto gaps = gaps_in(cadence.spacing);
  if (gaps.empty() && times_.clock != Clock::index) {
    fail_at(path_, times_.lines[0],
            "one time alone does not show the spacing: give --step, or all of its parts as "
            "--time-column A,B");
  }
  const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
  if (!gaps.empty()) cadence.step = std::max_element(gaps.begin(), gaps.end(), rarer)->first;
  return cadence;
}

/// The grid does not depend on the file: months count from a January, and durations from the
/// midnight that starts a Monday.
std::int64_t TimeGrid::floor_to_grid(std::int64_t time) const {
  constexpr std::int64_t first_monday = 4 * microseconds_a_day;
  std::int64_t anchor = 0;
  if (cadence_.spacing == Spacing::fixed && cadence_.clock != Clock::index)
    anchor = time - cadence_.on_the_wall(time) + first_monday;
  return cadence_.advance(anchor, step_at(cadence_, anchor, time));
}

void TimeGrid::require_no_stray(const std::vector<std::int32_t>& group, const Span& span) const {
  std::size_t after = 0;
  std::int64_t widest = 0;
  for (std::size_t i = 1; i < group.size(); ++i) {
    const std::int64_t gap = step_at(cadence_, span.start, time(group[i])) -
                             step_at(cadence_, span.start, time(group[i - 1]));
    if (gap > widest) std::tie(widest, after) = std::pair(gap, i);
  }
  const std::size_t apart = std::min(after, group.size() - after);
  const bool alone = widest > std::max(gap_always_allowed, span.steps - widest) &&
                     apart <= std::max<std::size_t>(1, group.size() / 100);
  if (!alone && span.steps <= std::max(steps_always_allowed, most_steps_a_time * std::ssize(group)))
    return;
  const std::int32_t stray = group[after - (2 * after < group.size() ? 1 : 0)];
  fail_at(path_, times_.lines[stray],
          fmt::format("{} stretches {} times over {} steps of {}: correct it, or give a longer "
                      "--step. Events and trips take a --time-range",
                      cadence_.format(time(stray)), group.size(), span.steps, cadence_.describe()));
}

TimeGrid::Span TimeGrid::span_of(const std::vector<std::int32_t>& group, bool floored) const {
  Span span{floored ? floor_to_grid(time(group.front())) : time(group.front())};
  span.steps = step_at(cadence_, span.start, time(group.back())) + 1;
  require_no_stray(group, span);
  for (const std::int32_t index : group) {
    if (floored ||
        cadence_.advance(span.start, step_at(cadence_, span.start, time(index))) == time(index))
      continue;
    const bool local_days = cadence_.clock == Clock::utc && cadence_.step >= microseconds_a_day / 2;
    fail_at(
        path_, times_.lines[index],
        fmt::format("{} is off the grid of {} steps from {}: give --step to floor the times{}",
                    cadence_.format(time(index)), cadence_.describe(), cadence_.format(span.start),
                    local_days ? ", or the --time-zone whose days they follow" : ""));
  }
  return span;
}

bool TimeGrid::evenly_spaced(const std::vector<std::int32_t>& group) const {
  const auto differs = [&](std::int32_t a, std::int32_t b) {
    return time(b) - time(a) != time(group[1]) - time(group[0]);
  };
  return std::adjacent_find(group.begin(), group.end(), differs) == group.end();
}

void TimeGrid::drop_partial_ends(Notes& notes, bool events) {
  std::vector<std::string> dropped;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    Span& span = spans_[group];
    const auto begin = [&](std::int64_t step) { return cadence_.advance(span.start, step); };
    // For each step with rows: how long after its start they begin, and before its end they stop.
    std::vector<std::int64_t> late;
    std::vector<std::int64_t> early;
    std::vector<std::int64_t> gaps;
    std::int64_t end = span.start;
    std::int64_t previous = 0;
    for (const std::int32_t index : groups_[group]) {
      const std::int64_t now = time(index);
      if (now >= end) {
        const std::int64_t step = step_of(group, index);
        end = begin(step + 1);
        late.push_back(now - begin(step));
        early.emplace_back();
      } else {
        gaps.push_back(now - previous);
      }
      early.back() = end - now;
      previous = now;
    }
    // Among so few steps, the other end has to show what is usual, too.
    const int few = late.size() < 4 ? 1 : 0;
    const bool rough = few != 0 && !evenly_spaced(groups_[group]);
    if (late.size() < 2 || gaps.size() < (rough ? 10U : 1U)) continue;
    // A step is whole, too, if it has no room for one more row.
    const std::int64_t gap = usual(gaps);
    // Rows at odd times start a little later or stop a little earlier by chance.
    const std::int64_t length = begin(1) - begin(0);
    std::int64_t chance = events ? length / 100 : 0;
    if (rough) {
      chance = length / 4;
    } else if (!keep_a_pace(std::move(gaps))) {
      chance = std::clamp(2 * gap, length / 100, length / 10);
    }
    const bool first = late.front() >= gap &&
                       late.front() - chance > usual({late.begin() + 1, late.end() - 1 + few});
    const bool last = early.back() > gap &&
                      early.back() - chance > usual({early.begin() + 1 - few, early.end() - 1});
    if (first) dropped.push_back(cadence_.format(span.start));
    if (last) dropped.push_back(cadence_.format(begin(span.steps - 1)));
    for (std::int64_t& step : steps_) step -= first ? 1 : 0;
    span = {begin(first ? 1 : 0), span.steps - (first ? 1 : 0) - (last ? 1 : 0)};
  }
  if (dropped.empty()) return;
  notes.push_back(fmt::format(
      "Left out the step(s) at {}: the rows cover only a part, so a sum would be too low.",
      shown(dropped)));
}

}  // namespace halograph
