#include "import/times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "import/column_names.hpp"
#include "import/dates.hpp"
#include "import/numbers.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

/// From 1973 on as seconds. No series has that many steps.
constexpr double least_unix_time = 1e8;
/// The years 1954 to 2119, as spreadsheets count days.
constexpr double least_serial = 20'000;
constexpr double most_serial = 80'000;
constexpr double serial_of_1970 = 25'569;

/// Spreadsheets save as few as five decimals of a day, so a time near a whole minute is that.
std::vector<std::int64_t> from_serials(const std::vector<double>& days) {
  const auto seconds = [](double day) { return (day - serial_of_1970) * 86'400; };
  const bool minutes = std::all_of(days.begin(), days.end(), [&](double day) {
    return std::abs(std::remainder(seconds(day), 60)) < 0.9;
  });
  const double grain = minutes ? 60 : 1;
  std::vector<std::int64_t> times;
  times.reserve(days.size());
  for (const double day : days)
    times.push_back(std::llround(std::round(seconds(day) / grain) * grain) * microseconds_a_second);
  return times;
}

/// Of sorted whole numbers: the first after a leap, if they are evenly spaced only as a larger and
/// a smaller unit run together, such as 955 and 1000, or 20224 and 20231.
std::optional<double> first_carry(const std::vector<double>& sorted) {
  for (const auto& [base, units] : {std::pair(100.0, 60.0), {100.0, 24.0}, {10.0, 4.0}}) {
    const auto count = [base = base, units = units](double number) {
      const double part = std::fmod(number, base);
      return part > units ? std::nan("") : std::floor(number / base) * units + part;
    };
    const double pace = count(sorted[1]) - count(sorted[0]);
    std::optional<double> leap;
    std::size_t plain = 0;
    std::size_t i = 1;
    for (; i < sorted.size() && count(sorted[i]) - count(sorted[i - 1]) == pace; ++i) {
      if (sorted[i] - sorted[i - 1] == pace) {
        ++plain;
      } else if (!leap) {
        leap = sorted[i];
      }
    }
    // Steps 1, 2, 3, 4, 11 have a gap, and no year.
    if (i == sorted.size() && plain >= 2 && leap && *leap >= (base == 10 ? 19'000 : base))
      return leap;
  }
  return std::nullopt;
}

/// The same of numbers such as 231231 and 240101, which count up in small steps, and leap only to
/// just past a round number.
std::optional<double> first_round_leap(const std::vector<double>& sorted) {
  if (sorted[0] < 100) return std::nullopt;
  std::size_t small_steps = 0;
  std::optional<double> leap;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    const double gap = sorted[i] - sorted[i - 1];
    small_steps += gap <= 7 ? 1 : 0;
    if (gap < 40) continue;
    if (std::fmod(sorted[i], 100) > 7) return std::nullopt;
    if (!leap) leap = sorted[i];
  }
  return 2 * small_steps < sorted.size() - 1 ? std::nullopt : leap;
}

std::vector<Moment> parse_while_possible(const std::vector<std::string>& cells,
                                         DateParser& parser) {
  std::vector<Moment> moments;
  for (const std::string& cell : cells) {
    const auto moment = parser.parse(cell);
    if (!moment) break;
    moments.push_back(*moment);
  }
  return moments;
}

}  // namespace

std::int32_t TimeColumn::add(std::string_view cell, std::int64_t line) {
  if (cell.empty()) fail_at(path_, line, "the row has no time: fill it in, or remove the row");
  const std::int32_t index = cells_.intern(cell);
  if (index == std::ssize(lines_)) lines_.push_back(line);
  return index;
}

void TimeColumn::refuse(std::size_t index, std::string_view why) const {
  fail_at(path_, lines_[index], fmt::format("{} {}", shown(cells_.texts()[index]), why));
}

Times TimeColumn::resolve(const TimeHints& hints) const {
  if (lines_.empty()) return {};
  return looks_numeric(cells_.texts()[0]) ? resolve_numbers(hints)
                                          : resolve_dates(hints.layout.date_order);
}

std::optional<Times> TimeColumn::resolve_compact_dates() const {
  const std::vector<std::string>& cells = cells_.texts();
  Times times{Clock::local, {}, lines_};
  for (const std::string& cell : cells) {
    const auto date = compact_date(whole_number(cell).value_or(0));
    if (!date) break;
    times.values.push_back(*date);
  }
  if (times.values.size() == cells.size()) return times;
  const auto is_week = [&](const std::string& cell) {
    const std::int64_t digits = whole_number(cell).value_or(0);
    return digits > 190'000 && digits < 210'000 && digits % 100 >= 1 && digits % 100 <= 53;
  };
  const auto in_first_year = [&](const std::string& cell) {
    return cell.starts_with(cells[0].substr(0, 4));
  };
  if (std::all_of(cells.begin(), cells.end(), is_week) &&
      !std::all_of(cells.begin(), cells.end(), in_first_year)) {
    refuse(
        times.values.size(),
        "looks like a year and a week. Write each week's first day, or give --time-format steps");
  }
  return std::nullopt;
}

/// As step numbers, times whose parts are run together would have gaps that are none.
void TimeColumn::require_no_carry(const std::vector<double>& numbers) const {
  const auto whole = [](double number) { return number >= 0 && number == std::floor(number); };
  if (numbers.size() < 3 || !std::ranges::all_of(numbers, whole)) return;
  std::vector<double> sorted = numbers;
  std::sort(sorted.begin(), sorted.end());
  std::optional<double> leap = first_round_leap(sorted);
  if (!leap) leap = first_carry(sorted);
  if (!leap) return;
  refuse(std::ranges::find(numbers, *leap) - numbers.begin(),
         "follows a leap, as if it were a time with its parts run together. Write the times as "
         "dates, or give --time-format steps or unix");
}

TimeFormat TimeColumn::find_format(const std::vector<double>& numbers,
                                   const TimeHints& hints) const {
  const auto [least, most] = std::minmax_element(numbers.begin(), numbers.end());
  if (std::max(-*least, *most) >= least_unix_time) return TimeFormat::unix_time;
  // One mistyped day must not turn the others into steps.
  const auto serials = std::count_if(numbers.begin(), numbers.end(), [](double day) {
    return day >= least_serial && day <= most_serial;
  });
  if (20 * serials < 19 * std::ssize(numbers)) {
    if (!hints.durations) return TimeFormat::steps;
    if (!is_one_of(name_, {"year", "month", "week", "day", "hour", "period", "step", "timestep",
                           "timeidx", "timeindex", "snapshot"}))
      return TimeFormat::unix_time;
    refuse(0,
           "is no date, so --step cannot be a duration: leave that out, or write the times as "
           "dates. If they are seconds, give --time-format unix");
  }
  const bool whole = std::all_of(numbers.begin(), numbers.end(),
                                 [](double day) { return day == std::floor(day); });
  if (hints.clock == Clock::local || is_one_of(name_, {"date", "datetime", "ds"}) ||
      (!whole && !hints.durations))
    return TimeFormat::spreadsheet;
  refuse(0,
         "could be a spreadsheet's date, a step number or seconds: give --time-format spreadsheet, "
         "steps or unix");
}

Times TimeColumn::resolve_numbers(const TimeHints& hints) const {
  const std::vector<std::string>& cells = cells_.texts();
  std::vector<double> numbers;
  double largest = 0;
  for (std::string cell : cells) {
    std::replace(cell.begin(), cell.end(), ',', '.');
    const auto value = plain_number(cell);
    if (!value || !(std::abs(*value) < 0x1p62)) refuse(numbers.size(), "is not a time");
    numbers.push_back(*value);
    largest = std::max(largest, std::abs(*value));
  }
  TimeFormat format = hints.layout.time_format;
  const bool counted =
      hints.clock == Clock::index ||
      (!hints.durations && is_one_of(name_, {"step", "timestep", "timeidx", "snapshot"}));
  if (format == TimeFormat::automatic && counted && largest < least_unix_time)
    format = TimeFormat::steps;
  if (format == TimeFormat::automatic) {
    if (auto dates = resolve_compact_dates()) return std::move(*dates);
    require_no_carry(numbers);
    format = find_format(numbers, hints);
  }
  const auto too_large = std::find_if(numbers.begin(), numbers.end(), [&](double number) {
    return format != TimeFormat::unix_time &&
           std::abs(number) > (format == TimeFormat::steps ? 1e17 : 1e6);
  });
  if (too_large != numbers.end()) refuse(too_large - numbers.begin(), "is too large for a time");
  if (format == TimeFormat::spreadsheet) return {Clock::local, from_serials(numbers), lines_};

  Times times{format == TimeFormat::steps ? Clock::index : Clock::utc, {}, lines_};
  // Nanoseconds, microseconds, milliseconds or seconds.
  const std::int64_t unit = largest >= 1e14 ? 1 : largest >= 1e11 ? 1000 : microseconds_a_second;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const auto whole = whole_number(cells[i]);
    if (format == TimeFormat::steps) {
      if (!whole)
        refuse(i, "is not a step number. If the times are seconds, give --time-format unix");
      times.values.push_back(*whole);
    } else if (largest >= 1e17) {
      times.values.push_back(floor_div(whole.value_or(std::llround(numbers[i])), 1000));
    } else {
      times.values.push_back(whole ? *whole * unit
                                   : std::llround(numbers[i] * static_cast<double>(unit)));
    }
  }
  return times;
}

Times TimeColumn::resolve_dates(DateOrder order) const {
  const std::vector<std::string>& cells = cells_.texts();
  const bool given = order != DateOrder::automatic;
  DateParser parser(order, given);
  std::vector<Moment> moments = parse_while_possible(cells, parser);
  if (!given && (parser.used_order() || moments.size() < cells.size())) {
    DateParser month_first(DateOrder::month_first, false);
    std::vector<Moment> other = parse_while_possible(cells, month_first);
    if (other.size() == cells.size() && moments.size() == cells.size() && other != moments) {
      refuse(std::mismatch(moments.begin(), moments.end(), other.begin()).first - moments.begin(),
             "can be read day first or month first: give --date-order day-first or --date-order "
             "month-first");
    }
    if (other.size() != moments.size())
      order = other.size() > moments.size() ? DateOrder::month_first : DateOrder::day_first;
    if (order == DateOrder::month_first) moments = std::move(other);
  }
  if (const std::size_t at = moments.size(); at < cells.size()) {
    if (!looks_like_date(cells[at]))
      refuse(at, "is not a time. Times look like 2024-01-31 14:05:00 or 2024-01-31T14:05+01:00");
    if (order == DateOrder::automatic)
      refuse(at,
             "has a year of two digits, or the month first: give --date-order day-first or "
             "--date-order month-first");
    refuse(
        at,
        fmt::format(
            "does not have the {} first, as the other dates do: correct it, or give --date-order",
            order == DateOrder::day_first ? "day" : "month"));
  }

  if (!given && order == DateOrder::month_first) order = DateOrder::month_first_except_dots;
  Times times{moments[0].has_offset ? Clock::utc : Clock::local, {}, lines_, order};
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (moments[i].has_offset != moments[0].has_offset) {
      refuse(i, fmt::format("and {} on line {} differ in whether they have a UTC offset",
                            shown(cells[0]), lines_[0]));
    }
    times.values.push_back(moments[i].time);
    if (moments[i].has_offset) times.written.push_back(moments[i].time + moments[i].offset);
  }
  return times;
}

}  // namespace halograph
