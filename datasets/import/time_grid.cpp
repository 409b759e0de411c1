#include <utility>

#include <halograph/graph/radix_sort.hpp>

#include "import/times.hpp"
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
  if (day <= 28 && all([&](cctz::civil_day other) { return other.day() == day; }))
    return Spacing::months;
  return Spacing::fixed;
}

}  // namespace

std::optional<Cadence> parse_step(const std::string& text) {
  if (text.empty()) return std::nullopt;
  static const std::map<std::string, std::string> longer = {
      {"sec", "s"}, {"second", "s"}, {"minute", "min"}, {"hr", "h"},  {"hour", "h"},
      {"day", "d"}, {"week", "w"},   {"month", "mo"},   {"year", "y"}};
  if (text.ends_with("MS"))
    throw Error("the step MS could be pandas' months or milliseconds: give 1mo or 1ms");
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

TimeGrid::TimeGrid(Times times, const std::vector<Codes>& groups, const TimeHints& hints)
    : times_(std::move(times)) {
  for (const Codes& indices : groups) {
    Ascending& group = groups_.emplace_back(picked(times_.values, indices));
    radix_sort(group, std::identity());
    group.erase(std::unique(group.begin(), group.end()), group.end());
  }
  cadence = hints.step ? *hints.step : hints.expected ? *hints.expected : infer();
  if (cadence.clock != Clock::index && times_.clock == Clock::index)
    fail_at(times_.path, times_.lines[0],
            "a step of {} needs a column of dates or times, or else the --start of the first row",
            cadence.describe());
  if (cadence.clock == Clock::index && times_.clock != Clock::index)
    fail_at(times_.path, times_.lines[0], "these are dates, but the step {} has no unit",
            cadence.describe());
  cadence.clock = times_.clock;
  cadence.zone = times_.zone;
  if (hints.expected && !hints.step) {
    // Hourly rows would fit a grid of minutes too, as one that is nearly all gaps.
    const auto gaps = gaps_in(cadence.spacing);
    if (!gaps.empty() && gaps.begin()->first > cadence.step && gaps.begin()->second > 1)
      fail_at(times_.path, 0, "the data's step is {}, but the model's is {}",
              Cadence{cadence.clock, cadence.spacing, gaps.begin()->first}.describe(),
              cadence.describe());
  }
  for (const Ascending& group : groups_) spans_.push_back(span_of(group, hints.step.has_value()));
}

std::map<std::int64_t, std::int64_t> TimeGrid::gaps_in(Spacing spacing) const {
  const auto position = [&](std::int64_t time) {
    return spacing == Spacing::fixed ? time : month_of(time);
  };
  std::map<std::int64_t, std::int64_t> gaps;
  for (const auto& group : groups_) {
    for (std::size_t i = 1; i < group.size(); ++i)
      ++gaps[position(group[i]) - position(group[i - 1])];
  }
  return gaps;
}

/// The step is the commonest gap between neighbouring times, and the smallest of equals.
Cadence TimeGrid::infer() const {
  Cadence found{times_.clock, spacing_of(times_)};
  const auto gaps = gaps_in(found.spacing);
  if (gaps.empty() && times_.clock != Clock::index) {
    fail_at(times_.path, times_.lines[0],
            "one time alone does not show the spacing: give --step, or all of its parts as "
            "--time-column A,B");
  }
  const auto rarer = [](const auto& a, const auto& b) { return a.second < b.second; };
  if (!gaps.empty()) found.step = std::max_element(gaps.begin(), gaps.end(), rarer)->first;
  return found;
}

std::int64_t TimeGrid::line_of(std::int64_t time) const {
  return times_.lines[std::ranges::find(times_.values, time) - times_.values.begin()];
}

void TimeGrid::require_no_stray(const Ascending& group, const Span& span) const {
  std::size_t after = 0;
  std::int64_t widest = 0;
  for (std::size_t i = 1; i < group.size(); ++i) {
    // Most gaps of a log are too short to repay counting their steps.
    if (group[i] - group[i - 1] <= widest * cadence.step) continue;
    const std::int64_t gap =
        step_at(cadence, span.start, group[i]) - step_at(cadence, span.start, group[i - 1]);
    if (gap > widest) std::tie(widest, after) = std::pair(gap, i);
  }
  const std::size_t apart = std::min(after, group.size() - after);
  const bool alone = widest > std::max(gap_always_allowed, span.steps - widest) &&
                     apart <= std::max<std::size_t>(1, group.size() / 100);
  if (!alone && span.steps <= std::max(steps_always_allowed, most_steps_a_time * std::ssize(group)))
    return;
  const std::int64_t stray = group[after - (2 * after < group.size() ? 1 : 0)];
  fail_at(times_.path, line_of(stray),
          "{} stretches {} times over {} steps of {}: correct it, or give a longer "
          "--step. Events and trips take a --time-range",
          cadence.format(stray), group.size(), span.steps, cadence.describe());
}

TimeGrid::Span TimeGrid::span_of(const Ascending& group, bool floored) const {
  Span span{group.front()};
  // The grid does not depend on the file: months count from a January, and durations from the
  // midnight that starts a Monday.
  const bool duration = cadence.spacing == Spacing::fixed && cadence.clock != Clock::index;
  const std::int64_t anchor =
      duration ? span.start - cadence.on_the_wall(span.start) + 4 * microseconds_a_day : 0;
  if (floored) span.start = cadence.advance(anchor, step_at(cadence, anchor, span.start));
  span.steps = step_at(cadence, span.start, group.back()) + 1;
  require_no_stray(group, span);
  if (floored) return span;
  for (const std::int64_t time : group) {
    if (cadence.advance(span.start, step_at(cadence, span.start, time)) == time) continue;
    const bool local_days = cadence.clock == Clock::utc && cadence.step >= microseconds_a_day / 2;
    fail_at(times_.path, line_of(time),
            "{} is off the grid of {} steps from {}: give --step to floor the times{}",
            cadence.format(time), cadence.describe(), cadence.format(span.start),
            local_days ? ", or the --time-zone whose days they follow" : "");
  }
  return span;
}

}  // namespace halograph
