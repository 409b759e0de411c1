#include "import/time_reader.hpp"

// Times that are written as numbers: steps, Unix times, spreadsheets' days, and dates in digits.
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

/// The first number after a leap that would be none if the numbers were a larger and a smaller
/// unit run together, as in 955 and 1000, 231231 and 240101, or 20224 and 20231.
std::optional<double> first_carry(std::vector<double> sorted) {
  if (!std::ranges::is_sorted(sorted)) std::ranges::sort(sorted);
  const bool quarters = sorted[0] > 19'000 && sorted.back() < 21'000 &&
                        std::ranges::all_of(sorted, [](double x) { return std::fmod(x, 10) <= 4; });
  const double base = quarters ? 10 : 100;
  // A Unix time's last two digits may be anything, unlike minutes or seconds.
  if (sorted[0] >= 1e9 &&
      std::ranges::any_of(sorted, [](double x) { return std::fmod(x, 100) >= 60; }))
    return std::nullopt;
  double pace = 40;
  for (std::size_t i = 1; i < sorted.size(); ++i) pace = std::min(pace, sorted[i] - sorted[i - 1]);
  std::size_t even = 0;
  std::optional<double> leap;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    const double gap = sorted[i] - sorted[i - 1];

    even += gap == pace ? 1 : 0;
    if (gap < 0.4 * base + pace) continue;
    const double part = std::fmod(sorted[i], base);
    if (part > std::max(pace, 7.0) || part != std::floor(part)) return std::nullopt;
    if (!leap) leap = sorted[i];
  }
  return 2 * even + 1 < sorted.size() ? std::nullopt : leap;
}

}  // namespace

TimeFormat TimeReader::find_format(const std::vector<double>& values, double largest) const {
  // Below the first near time, some of the times have no text.
  const auto whole_run =
      std::ranges::lower_bound(lines, column.near.empty() ? INT64_MAX : column.near[0].line) -
      lines.begin();
  if (const auto leap = first_carry({values.begin(), values.begin() + whole_run})) {
    refuse(std::ranges::find(values, *leap) - values.begin(),
           "follows a leap, as if it were a time with its parts run together. Give their form, as "
           "in --time-format %y%m%d, or give --time-format steps or unix");
  }
  if (largest >= least_unix_time) return TimeFormat::unix_time;
  // One mistyped day must not turn the others into steps.
  const auto serials = std::ranges::count_if(
      values, [](double day) { return day >= least_serial && day <= most_serial; });
  if (20 * serials < 19 * std::ssize(values)) {
    if (!hints.durations()) return TimeFormat::steps;
    if (!is_one_of(column.names[0], {"year", "month", "week", "day", "hour", "period", "step",
                                     "timestep", "timeidx", "timeindex", "snapshot"}))
      return TimeFormat::unix_time;
    refuse(0,
           "is no date, so --step cannot be a duration: leave that out, or give the times' form, "
           "as in --time-format %Y. If they are seconds, give --time-format unix");
  }
  const bool whole = std::ranges::all_of(values, [](double day) { return day == std::floor(day); });
  if (hints.expects(Clock::local) || is_one_of(column.names[0], {"date", "datetime", "ds"}) ||
      (!whole && !hints.durations()))
    return TimeFormat::spreadsheet;
  refuse(0,
         "could be a spreadsheet's date, a step number or seconds: give --time-format "
         "spreadsheet, steps or unix");
}

std::optional<Times> TimeReader::compact_dates(const std::vector<double>& values) const {
  const std::vector<Moment> moments = parse_while_possible(cells, &compact_date);
  if (moments.size() == cells.size()) return times_of(moments, "dates in digits");
  const auto [least, most] = std::ranges::minmax(values);
  const auto is_week = [](double value) { return std::abs(std::fmod(value, 100) - 27) <= 26; };
  if (least < 190'000 || most > 210'000 || most - least < 48 ||
      !std::ranges::all_of(values, is_week))
    return std::nullopt;
  refuse(moments.size(),
         "looks like a year and a week: give --time-format %G%V, or --time-format steps");
}

Times TimeReader::numbers() const {
  std::vector<double> values;
  double largest = 0;
  for (std::string cell : cells) {
    std::ranges::replace(cell, ',', '.');
    const auto value = plain_number(cell);
    if (!value || !(std::abs(*value) < 0x1p62)) refuse_form(values.size());
    values.push_back(*value);
    largest = std::max(largest, std::abs(*value));
  }
  TimeFormat format = hints.layout.time_format;
  const bool counted = hints.expects(Clock::index) ||
                       (!hints.durations() &&
                        is_one_of(column.names[0], {"step", "timestep", "timeidx", "snapshot"}));
  if (format == TimeFormat::automatic && counted && largest < least_unix_time)
    format = TimeFormat::steps;
  if (format == TimeFormat::automatic) {
    if (auto found = compact_dates(values)) return std::move(*found);
    format = find_format(values, largest);
  }
  if (format != TimeFormat::unix_time && largest > (format == TimeFormat::steps ? 1e17 : 1e6)) {
    refuse(
        std::ranges::max_element(values, {}, [](double x) { return std::abs(x); }) - values.begin(),
        "is too large for a time");
  }
  if (format == TimeFormat::spreadsheet)
    return {path, Clock::local, from_serials(values), lines, "a spreadsheet's days"};
  const bool steps = format == TimeFormat::steps;
  Times times{
      path, steps ? Clock::index : Clock::utc, {}, lines, steps ? "step numbers" : "Unix times"};
  // Nanoseconds, microseconds, milliseconds or seconds.
  const std::int64_t unit = steps || largest >= 1e14 ? 1
                            : largest >= 1e11        ? 1000
                                                     : microseconds_a_second;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool exact = largest < 0x1p53 && values[i] == std::floor(values[i]);
    const auto whole = exact ? static_cast<std::int64_t>(values[i]) : whole_number(cells[i]);
    if (steps && !whole)
      refuse(i,
             "is not a step number. Give --time-format unix for seconds, or a pattern such as "
             "%Y.%q");
    const std::int64_t time =
        whole ? *whole * unit : std::llround(values[i] * static_cast<double>(unit));
    times.values.push_back(!steps && largest >= 1e17 ? floor_div(time, 1000) : time);
  }
  return times;
}

}  // namespace halograph
