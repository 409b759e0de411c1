#include <numeric>
#include <regex>

#include <halograph/graph/host_threads.hpp>

#include "import/time_reader.hpp"

namespace halograph {
namespace {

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

/// For a time that ends in a word such as DST.
std::string way_past_mark(std::string_view cell) {
  const std::string_view mark = trimmed(cell.substr(cell.find_last_of("0123456789") + 1));
  const bool word = has_digit(cell) && !mark.empty() && mark.size() <= 4 &&
                    !is_one_of(mark, {"am", "pm", "z"}) &&
                    std::ranges::all_of(mark, [](char c) { return c >= 'A' && c <= 'Z'; });
  return word ? ". To read it without its last word, give --ignore-marks " + shown(mark) : "";
}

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

void move_to_starts(Times& times, const TimeHints& hints) {
  if (!hints.layout.hour_ending || times.clock == Clock::index || times.period > 0) return;
  std::int64_t length = microseconds_a_day;
  for (const std::int64_t time : times.values) length = std::gcd(length, time - times.values[0]);
  // A table of days beside the hours.
  if (length == microseconds_a_day && times.values.size() > 1) return;
  length = std::gcd(length, hour_length);
  times.moved = length;
  for (std::int64_t& time : times.values) time -= length;
  for (std::int64_t& time : times.written) time -= length;
  times.format += fmt::format(", each moved back to the start of its {}",
                              Cadence{.clock = Clock::local, .step = length}.describe());
}

Times TimeReader::read() const {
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

void TimeReader::refuse_form(std::size_t index) const {
  refuse(index,
         "is not a time. Give the times' form, as in --time-format '%d/%m/%Y %H:%M', or {}{}",
         way_to_skip(lines[index]), way_past_mark(cells[index]));
}

/// 2021-08 may be a week, and 2009-10 a financial year.
void TimeReader::require_true_months() const {
  const auto first = parse_time(cells[0], cells[0].size() == 6 ? "%Y%m" : "%Y-%m");
  if (!first || hints.layout.time_format != TimeFormat::automatic) return;
  if (simplified(column.names[0]).find("week") != std::string::npos)
    refuse(0, "could be a week or a month: give --time-format %G{0}%V or %Y{0}%m",
           cells[0].size() == 6 ? "" : "-");
  const auto spans_years = [](const std::string& cell) {
    return cell.size() == 7 &&
           (whole_number(cell.substr(0, 4)).value_or(0) + 1) % 100 == whole_number(cell.substr(5));
  };
  if (cells.size() > 1 && std::ranges::all_of(cells, spans_years))
    refuse(0,
           "could be a financial year or a month: give --time-format %Y-%y for the year in which "
           "it ends, or %Y-%m");
}

Times TimeReader::times_of(const std::vector<Moment>& moments, std::string format) const {
  const bool offsets = moments[0].offset.has_value();
  Times times{path, offsets ? Clock::utc : Clock::local, {}, lines, std::move(format)};
  if (offsets && !times.format.ends_with('z')) times.format += "%z";
  for (const auto& [time, offset, ordered, real] : moments) {
    if (!real) times.unreal.push_back(static_cast<std::int32_t>(times.values.size()));
    if (offset.has_value() != offsets)
      refuse(times.values.size(), "and {} on line {} differ in whether they have a UTC offset",
             shown(cells[0]), lines[0]);
    times.values.push_back(time);
    if (offset) times.written.push_back(time + *offset * (hour_length / 60));
  }
  const auto [least, most] = std::ranges::minmax_element(times.values);
  if (times.format.find("%y") != std::string::npos && day_of(*least).year() == 1969 &&
      day_of(*most).year() == 2068)
    refuse(most - times.values.begin(), "would lie in 2068, and 69 in 1969: write whole years");
  return times;
}

Times TimeReader::by(const std::string& pattern) const {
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

std::string TimeReader::pattern_of_parts() const {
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

Times TimeReader::dates() const {
  DateOrder order = hints.layout.date_order;
  const bool given = order != DateOrder::automatic;
  std::vector<Moment> moments = parse_while_possible(cells, DateParser{order, given});
  if (!given && (moments.size() < cells.size() || std::ranges::any_of(moments, &Moment::ordered))) {
    std::vector<Moment> other =
        parse_while_possible(cells, DateParser{DateOrder::month_first_except_dots, false});
    const auto [differs, in_other] =
        std::ranges::mismatch(moments, other, {}, &Moment::time, &Moment::time);
    if (other.size() == cells.size() && moments.size() == cells.size() && differs != moments.end())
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
      moments, std::string(trimmed(fmt::format("{} {}", first.day_pattern, first.clock_pattern))));
  times.order = order;
  return times;
}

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
