#include <numeric>
#include <regex>

#include <halograph/graph/host_threads.hpp>

#include "import/schema.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

constexpr std::int64_t hour = microseconds_a_day / 24;
/// Of five minutes, in a day on which the clocks go back.
constexpr std::int64_t most_periods = 300;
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

/// The letter of strftime for a column that holds one part of a time, or 0.
char part_named(std::string_view name) {
  static const std::map<std::string, char> letters = {
      {"year", 'Y'}, {"yr", 'Y'},    {"quarter", 'q'},   {"month", 'm'},      {"mo", 'm'},
      {"week", 'V'}, {"doy", 'j'},   {"dayofyear", 'j'}, {"day", 'd'},        {"dy", 'd'},
      {"hour", 'H'}, {"hr", 'H'},    {"he", 'H'},        {"hourending", 'H'}, {"minute", 'M'},
      {"min", 'M'},  {"second", 'S'}};
  const auto found = letters.find(simplified(name));
  return found == letters.end() ? '\0' : found->second;
}

/// Of the cells up to the first that is no time.
std::vector<Moment> parse_while_possible(const Texts& cells, const auto& parser) {
  constexpr std::int64_t none = INT64_MIN;
  std::vector<Moment> moments(cells.size(), {none});
  for_each_range(std::ssize(cells), 16 * std::ssize(cells), [&](std::int64_t at, std::int64_t end) {
    for (auto parse = parser; at < end; ++at) {
      moments[at] = parse(cells[at]).value_or(Moment{none});
      if (moments[at].time == none) break;
    }
  });
  moments.erase(std::ranges::find(moments, none, &Moment::time), moments.end());
  return moments;
}

/// Applies `--hour-ending`. Periods are counted from their start already.
void move_to_starts(Times& times, const TimeHints& hints) {
  if (!hints.layout.hour_ending || times.clock == Clock::index || times.period > 0) return;
  std::int64_t length = microseconds_a_day;
  for (const std::int64_t time : times.values) length = std::gcd(length, time - times.values[0]);
  // A table of days beside the hours.
  if (length == microseconds_a_day && times.values.size() > 1) return;
  length = std::gcd(length, hour);
  times.moved = length;
  for (std::int64_t& time : times.values) time -= length;
  for (std::int64_t& time : times.written) time -= length;
  times.format += fmt::format(", each moved back to the start of its {}",
                              Cadence{.clock = Clock::local, .step = length}.describe());
}

/// A day's periods run on evenly through a change of the clocks. On a short day they may instead
/// leave out those that the clocks skip, and then the later ones are counted anew.
void start_days_in_zone(Times& days, const Codes& day_of_cell, std::vector<std::int64_t>& counts,
                        std::int64_t first, const cctz::time_zone& zone) {
  const auto in_utc = [&](cctz::civil_second wall) {
    return cctz::convert(wall, zone).time_since_epoch().count() * microseconds_a_second;
  };
  std::vector<std::int64_t> most(days.values.size());
  for (std::size_t i = 0; i < counts.size(); ++i)
    most[day_of_cell[i]] = std::max(most[day_of_cell[i]], counts[i] - first + 1);
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const cctz::civil_day day = day_of(days.values[day_of_cell[i]]);
    const std::int64_t length = in_utc(day + 1) - in_utc(day);
    if (length >= microseconds_a_day || most[day_of_cell[i]] * days.period <= length) continue;
    const auto found = zone.lookup(cctz::civil_second(day) +
                                   (counts[i] - first) * days.period / microseconds_a_second);
    counts[i] =
        first +
        (found.post.time_since_epoch().count() * microseconds_a_second - in_utc(day)) / days.period;
  }
  for (std::int64_t& time : days.values) time = in_utc(day_of(time));
  days.clock = Clock::utc;
}

struct TimeReader {
  const std::filesystem::path& path;
  const TextColumn& column;
  const TimeHints& hints;
  const Texts& cells = column.texts();
  const std::vector<std::int64_t>& lines = column.lines;

  [[nodiscard]] Times read() const {
    if (const std::int32_t blank = column.find(""); blank >= 0)
      fail_at(path, lines[blank], "the row has no time: fill it in, or {}",
              way_to_skip(lines[blank]));
    // The first may be a unit.
    const std::string& sample = cells[cells.size() > 2 ? 1 : 0];
    const std::string& pattern = hints.layout.time_pattern;
    const std::string start = sample.substr(0, sample.rfind(' '));
    // A day on which the clocks go back may count its hours on to 25.
    const auto runs_on = [](auto& a, auto& b) { return a.ends_with(" 24") && b.ends_with(" 25"); };
    const char last = part_named(column.names.back());
    const bool counted =
        column.names.size() > 1 && start != sample &&
        whole_number(sample.substr(start.size() + 1)).value_or(INT64_MAX) <= most_periods &&
        (last == 0 || (last == 'H' && std::ranges::adjacent_find(cells, runs_on) != cells.end()));
    // Other tables need not write their times as the signals did.
    if (!pattern.empty() && parse_time(sample, pattern)) return by(pattern);
    if (!pattern.empty() && !hints.expected)
      return counted && parse_time(start, pattern) ? periods() : by(pattern);
    if (counted) return periods();
    require_true_months();
    if (column.names.size() < 2) return looks_numeric(sample) ? numbers() : dates();
    return looks_like_date(sample) || !std::ranges::all_of(column.names, part_named)
               ? dates()
               : by(pattern_of_parts());
  }

  template <class... Args>
  [[noreturn]] void refuse(std::size_t index, fmt::format_string<Args...> why,
                           Args&&... args) const {
    fail_at(path, lines[index], "{} {}", shown(cells[index]),
            fmt::format(why, std::forward<Args>(args)...));
  }

  [[noreturn]] void refuse_form(std::size_t index) const {
    refuse(index,
           "is not a time. Give the times' form, as in --time-format '%d/%m/%Y %H:%M', or {}{}",
           way_to_skip(lines[index]), way_past_mark(cells[index]));
  }

  /// For a time that ends in a word such as DST.
  static std::string way_past_mark(std::string_view cell) {
    const std::string_view mark = trimmed(cell.substr(cell.find_last_of("0123456789") + 1));
    const bool word = has_digit(cell) && !mark.empty() && mark.size() <= 4 &&
                      !is_one_of(mark, {"am", "pm", "z"}) &&
                      std::ranges::all_of(mark, [](char c) { return c >= 'A' && c <= 'Z'; });
    return word ? ". To read it without its last word, give --ignore-marks " + shown(mark) : "";
  }

  /// 2021-08 may be a week, and 2009-10 a financial year.
  void require_true_months() const {
    const auto first = parse_time(cells[0], cells[0].size() == 6 ? "%Y%m" : "%Y-%m");
    if (!first || hints.layout.time_format != TimeFormat::automatic) return;
    if (simplified(column.names[0]).find("week") != std::string::npos)
      refuse(0, "could be a week or a month: give --time-format %G{0}%V or %Y{0}%m",
             cells[0].size() == 6 ? "" : "-");
    const auto spans_years = [](const std::string& cell) {
      return cell.size() == 7 && (whole_number(cell.substr(0, 4)).value_or(0) + 1) % 100 ==
                                     whole_number(cell.substr(5));
    };
    if (cells.size() > 1 && std::ranges::all_of(cells, spans_years))
      refuse(0,
             "could be a financial year or a month: give --time-format %Y-%y for the year in which "
             "it ends, or %Y-%m");
  }

  [[nodiscard]] Times times_of(const std::vector<Moment>& moments, std::string format) const {
    const bool offsets = moments[0].offset.has_value();
    Times times{path, offsets ? Clock::utc : Clock::local, {}, lines, std::move(format)};
    if (offsets && !times.format.ends_with('z')) times.format += "%z";
    for (const auto& [time, offset, ordered, real] : moments) {
      if (!real) times.unreal.push_back(static_cast<std::int32_t>(times.values.size()));
      if (offset.has_value() != offsets)
        refuse(times.values.size(), "and {} on line {} differ in whether they have a UTC offset",
               shown(cells[0]), lines[0]);
      times.values.push_back(time);
      if (offset) times.written.push_back(time + *offset * (hour / 60));
    }
    const auto [least, most] = std::ranges::minmax_element(times.values);
    if (times.format.find("%y") != std::string::npos && day_of(*least).year() == 1969 &&
        day_of(*most).year() == 2068)
      refuse(most - times.values.begin(), "would lie in 2068, and 69 in 1969: write whole years");
    return times;
  }

  [[nodiscard]] Times by(const std::string& pattern) const {
    std::optional<Moment> padding = hints.padded ? parse_time(cells[0], pattern) : std::nullopt;
    if (padding) padding->real = false;
    const TimePattern parse(pattern);
    const std::vector<Moment> moments = parse_while_possible(cells, [&](const std::string& cell) {
      const auto moment = parse(cell);
      return moment ? moment : padding;
    });
    if (moments.size() == cells.size()) return times_of(moments, pattern);
    const bool weeks = pattern.find_first_of("VUW") != std::string::npos;
    refuse(moments.size(), "is no time of the form {}. Give the right --time-format{}, or {}{}",
           shown(pattern), weeks ? ", which for the CDC's weeks is '%G %U'" : "",
           way_to_skip(lines[moments.size()]), way_past_mark(cells[moments.size()]));
  }

  [[nodiscard]] std::string pattern_of_parts() const {
    Texts parts;
    for (const std::string& name : column.names) parts.push_back({'%', part_named(name)});
    if (std::ranges::count(parts, "%Y") == 0) refuse_form(0);
    if (cells.back().find_first_not_of("0123456789. ") != std::string::npos &&
        cells[0].find_first_not_of("0123456789. ") != std::string::npos)
      std::ranges::replace(parts, std::string("%m"), "%b");
    // pandas writes whole numbers so once a column has a gap.
    const char* fraction = cells[0].ends_with(".0") ? ".0" : "";
    return fmt::format("{}{}", fmt::join(parts, fmt::format("{} ", fraction)), fraction);
  }

  /// The last column counts the parts of the month, day or hour that the others give, from 1 or 0.
  /// The highest count shows how long they are.
  [[nodiscard]] Times periods() const {
    TextColumn wholes{.names = {column.names.begin(), column.names.end() - 1}};
    std::vector<std::int64_t> counts;
    for (const std::string& cell : cells) {
      wholes.codes.push_back(wholes.add(cell.substr(0, cell.rfind(' ')), lines[counts.size()]));
      counts.push_back(whole_number(cell.substr(cell.rfind(' ') + 1)).value_or(-1));
      if (counts.back() < 0 || counts.back() > most_periods) refuse_form(counts.size() - 1);
    }
    const std::int64_t first = std::min<std::int64_t>(std::ranges::min(counts), 1);
    const std::int64_t most = std::ranges::max(counts);
    const TimeHints exact{hints.layout, hints.expected};
    const TimeReader reader{path, wholes, exact};
    // Before a period, 20240131 is a date and no other kind of number.
    Times times =
        DateParser{DateOrder::day_first}(wholes.texts()[0]) && all_digits(wholes.texts()[0])
            ? reader.dates()
            : reader.read();
    const auto has = [&](std::string_view letters) {
      const auto is_one = [&](char a, char b) {
        return a == '%' && letters.find(b) < letters.size();
      };
      return std::ranges::adjacent_find(times.format, is_one) != times.format.end();
    };
    const bool hours = times.period == hour || has("HIRT");
    const bool days = !hours && times.period == 0 && has("dejFD");
    if (!hours && !has("dej") && has("mbB") && most >= 28) return by(times.format + " %d");
    const std::int64_t parts = hours ? most + 1 - first : 0;
    const auto off_the_hour = [](std::int64_t time) { return time % hour != 0; };
    if (((hours || most > 25) && std::ranges::count(counts, most - 1) == 0) ||
        (!days && (parts < 2 || 60 % parts != 0 || wholes.lines.size() < 2 ||
                   std::ranges::any_of(times.values, off_the_hour))))
      refuse(std::ranges::find(counts, most) - counts.begin(),
             "ends in {}, which counts no known parts of a month, a day or an hour: give the "
             "form of all parts as --time-format, or leave that one out and give --combine",
             shown(column.names.back()));
    if (hours) move_to_starts(times, hints);
    times.period = hour / (hours ? parts : most <= 25 ? 1 : most <= 50 ? 2 : most <= 100 ? 4 : 12);
    times.format +=
        fmt::format(" and a period of {}, counted from {}",
                    Cadence{.clock = Clock::local, .step = times.period}.describe(), first);
    if (days && !hints.layout.time_zone.empty() && times.clock == Clock::local)
      start_days_in_zone(times, wholes.codes, counts, first, load_zone(hints.layout.time_zone));
    times.lines = lines;
    for (std::vector<std::int64_t>* own : {&times.values, &times.written}) {
      if (!own->empty()) *own = picked(*own, wholes.codes);
      for (std::size_t i = 0; i < own->size(); ++i) (*own)[i] += (counts[i] - first) * times.period;
    }
    return times;
  }

  [[nodiscard]] Times dates() const {
    DateOrder order = hints.layout.date_order;
    const bool given = order != DateOrder::automatic;
    std::vector<Moment> moments = parse_while_possible(cells, DateParser{order, given});
    if (!given &&
        (moments.size() < cells.size() || std::ranges::any_of(moments, &Moment::ordered))) {
      std::vector<Moment> other =
          parse_while_possible(cells, DateParser{DateOrder::month_first_except_dots, false});
      const auto [differs, in_other] =
          std::ranges::mismatch(moments, other, {}, &Moment::time, &Moment::time);
      if (other.size() == cells.size() && moments.size() == cells.size() &&
          differs != moments.end())
        refuse(differs - moments.begin(),
               "can be read day first or month first: give --date-order day-first or --date-order "
               "month-first");
      if (other.size() > moments.size()) order = DateOrder::month_first_except_dots;
      if (other.size() < moments.size()) order = DateOrder::day_first;
      if (other.size() > moments.size()) moments = std::move(other);
    }
    if (const std::size_t at = moments.size(); at < cells.size()) {
      if (!looks_like_date(cells[at])) refuse_form(at);
      if (order == DateOrder::automatic) {
        refuse(at,
               "has a year of two digits, or the month first: give --date-order day-first or "
               "--date-order month-first");
      }
      refuse(at,
             "does not have the {} first, as the other dates do: correct it, or "
             "give --date-order",
             order == DateOrder::day_first ? "day" : "month");
    }
    DateParser first{order, given};
    first(cells[0]);
    Times times = times_of(
        moments,
        std::string(trimmed(fmt::format("{} {}", first.day_pattern, first.clock_pattern))));
    times.order = order;
    return times;
  }

  [[nodiscard]] TimeFormat find_format(const std::vector<double>& values, double largest) const {
    // Below the first near time, some of the times have no text.
    const auto whole_run =
        std::ranges::lower_bound(lines, column.near.empty() ? INT64_MAX : column.near[0].line) -
        lines.begin();
    if (const auto leap = first_carry({values.begin(), values.begin() + whole_run})) {
      refuse(
          std::ranges::find(values, *leap) - values.begin(),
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
    const bool whole =
        std::ranges::all_of(values, [](double day) { return day == std::floor(day); });
    if (hints.expects(Clock::local) || is_one_of(column.names[0], {"date", "datetime", "ds"}) ||
        (!whole && !hints.durations()))
      return TimeFormat::spreadsheet;
    refuse(0,
           "could be a spreadsheet's date, a step number or seconds: give --time-format "
           "spreadsheet, steps or unix");
  }

  [[nodiscard]] std::optional<Times> compact_dates(const std::vector<double>& values) const {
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

  [[nodiscard]] Times numbers() const {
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
      refuse(std::ranges::max_element(values, {}, [](double x) { return std::abs(x); }) -
                 values.begin(),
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
};

/// Marks such as `DST` are taken off only if need be, since the M that flags readings ends AM too.
Times read_despite_marks(const std::filesystem::path& path, const TextColumn& column,
                         const TimeHints& hints) try {
  return TimeReader{path, column, hints}.read();
} catch (const Error&) {
  Texts bare;
  for (const std::string& cell : column.texts())
    bare.emplace_back(trimmed(cell, hints.layout.ignored_marks));
  if (bare == column.texts()) throw;
  return TimeReader{path, column, hints, bare}.read();
}

}  // namespace

Times read_times(const char* flag, const Texts& texts, const TimeHints& hints) {
  TextColumn column{.names = {"date"}};
  for (const std::string& text : texts) column.add(text, 0);
  Times times = read_times(flag, column, hints);
  apply_zone(times, hints);
  return times;
}

Times read_row_times(const std::filesystem::path& path, TextColumn& column, const TimeHints& hints,
                     std::initializer_list<Codes*> codes) {
  Times times = read_times(path, column, hints);
  const std::vector<TextColumn::NearTime> near = std::move(column.near);
  if (near.empty()) return times;
  const auto last_text = static_cast<std::int32_t>(times.values.size() - 1);
  const std::array arrays{&times.lines, &times.values, &times.written};
  for_each_task(3, std::ssize(near), [&](std::int64_t array) {
    std::vector<std::int64_t>& own = *arrays[array];
    if (own.empty()) return;
    reserve_mapped(own, own.size() + near.size());
    for (const auto& [text, line, later] : near)
      own.push_back(array == 0 ? line : own[text] + later);
  });
  for (Codes* own : codes) {
    for_each_range(std::ssize(*own), std::ssize(*own), [&](std::int64_t first, std::int64_t last) {
      for (std::int32_t& code : std::span(*own).first(last).subspan(first))
        code = code < 0 ? last_text - code : code;
    });
  }
  return times;
}

Times read_times(const std::filesystem::path& path, const TextColumn& column,
                 const TimeHints& hints) {
  if (column.lines.empty()) return {path};
  Times times = read_despite_marks(path, column, hints);
  // Times that are named for UTC are not on the clocks of the zone that was given. GMT-5 is not
  // UTC.
  const auto says_utc = [](const std::string& name) {
    static const std::regex utc(
        "(^|[^a-z]|time|stamp|date|hour)(utc|gmt)(?! ?[+-]0?[1-9])($|[^a-z]|time|date)");
    return std::regex_search(lower_case(name.substr(0, 200)), utc);
  };
  const auto has_clock = [](std::int64_t time) { return time % microseconds_a_day != 0; };
  if (times.clock == Clock::local && !hints.layout.time_zone.empty() &&
      std::ranges::any_of(column.names, says_utc) &&
      (times.format.find(':') != std::string::npos ||
       std::ranges::any_of(times.values, has_clock))) {
    times.clock = Clock::utc;
    times.format += " in UTC";
  }
  move_to_starts(times, hints);
  return times;
}

}  // namespace halograph
