#include <regex>

#include "import/numbers.hpp"
#include "import/times.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

struct DayForm {
  std::string_view day_first;
  std::string_view month_first{};  ///< If the order matters.
};

// clang-format off
constexpr auto day_forms = std::to_array<DayForm>({
    {"%Y-%m-%d"}, {"%Y/%m/%d"}, {"%Y.%m.%d"}, {"%Y%m%d"},
    {"%d.%m.%Y", "%m.%d.%Y"}, {"%d/%m/%Y", "%m/%d/%Y"}, {"%d-%m-%Y", "%m-%d-%Y"},
    {"%d.%m.%y", "%m.%d.%y"}, {"%d/%m/%y", "%m/%d/%y"}, {"%d-%m-%y", "%m-%d-%y"},
    {"%d %b %Y"}, {"%d-%b-%Y"}, {"%d-%b-%y"}, {"%b %d, %Y"}, {"%b %d %Y"},
    {"%a, %d %b %Y"}, {"%a, %b %d, %Y"},
    {"%Y-%m"}, {"%Y/%m"}, {"%YM%m"}, {"%m/%Y"}, {"%b %Y"}, {"%b-%Y"}, {"%Y %b"},
    {"%Y Q%q"}, {"%Y-Q%q"}, {"Q%q %Y"}, {"%G-W%V-%u"}, {"%G-W%V"}, {"%G W%V"}});
// clang-format on
constexpr auto clock_forms = std::to_array<std::string_view>(
    {"%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H%M%S", "%H", "%H %M", "%I %p"});
constexpr auto months =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});

struct Parts {
  int year = 1970;
  int month = 1;
  int day = 1;
  int quarter = 0;
  int yearday = 0;
  int week = -1;
  int weekday = -1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int micros = 0;
  bool sundays = false;  ///< Whether weeks start on them.
  /// Whether a week belongs to the year that has most of its days, as ISO's and the CDC's do.
  bool week_years = false;
  std::optional<int> offset{};  ///< In minutes.
};

struct Number {
  int Parts::*part = nullptr;
  std::size_t digits = 0;
  int least = 0;
  int most = 0;
};

Number number_of(char letter) {
  // clang-format off
  switch (letter) {
    case 'Y': case 'G': return {&Parts::year, 4, 0, 9999};
    case 'y': return {&Parts::year, 2, 0, 99};
    case 'q': return {&Parts::quarter, 1, 1, 4};
    case 'm': return {&Parts::month, 2, 1, 12};
    case 'V': case 'U': case 'W': return {&Parts::week, 2, letter == 'V' ? 1 : 0, 53};
    case 'j': return {&Parts::yearday, 3, 1, 366};
    case 'd': case 'e': return {&Parts::day, 2, 1, 31};
    case 'u': case 'w': return {&Parts::weekday, 1, 0, 7};
    case 'H': return {&Parts::hour, 2, 0, 24};
    case 'I': return {&Parts::hour, 2, 1, 12};
    case 'M': return {&Parts::minute, 2, 0, 59};
    case 'S': return {&Parts::second, 2, 0, 60};
    default: return {};
  }
  // clang-format on
}

std::size_t count_digits(std::string_view text) {
  std::size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  return count;
}

int take_digits(std::string_view& text, std::size_t count) {
  int value = 0;
  for (const char digit : text.substr(0, count)) value = 10 * value + (digit - '0');
  text.remove_prefix(count);
  return value;
}

/// In any letter case.
bool take(std::string_view& text, std::string_view word) {
  const auto lower = [](char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter + ('a' - 'A') : letter;
  };
  if (!std::ranges::equal(text.substr(0, word.size()), word, {}, lower, lower)) return false;
  text.remove_prefix(word.size());
  return true;
}

bool take_fraction(std::string_view& text, Parts& parts) {
  const std::size_t digits = count_digits(text);
  for (std::size_t i = 0; i < 6; ++i)
    parts.micros = 10 * parts.micros + (i < digits ? text[i] - '0' : 0);
  text.remove_prefix(digits);
  return digits > 0;
}

bool take_offset(std::string_view& text, Parts& parts) {
  if (take(text, "Z") || take(text, "UTC") || take(text, "GMT")) parts.offset = 0;
  const int sign = take(text, "+") ? 1 : take(text, "-") ? -1 : 0;
  if (sign == 0 || count_digits(text) < 2) return sign == 0 && parts.offset;
  const int hours = take_digits(text, 2);
  const bool colon = take(text, ":");
  if (colon && count_digits(text) < 2) return false;
  const int minutes = count_digits(text) < 2 ? 0 : take_digits(text, 2);
  parts.offset = sign * (60 * hours + minutes);
  return hours < 24 && minutes < 60;
}

/// Those that are no plain number.
bool take_field(std::string_view& text, char letter, Parts& parts) {
  if (letter == 'z') return take_offset(text, parts);
  if (letter == 'f') return take_fraction(text, parts);
  if (letter == 'p') {
    const bool late = take(text, "PM");
    parts.hour = parts.hour % 12 + (late ? 12 : 0);
    return late || take(text, "AM");
  }
  if (letter == 'b' || letter == 'B' || letter == 'h') {
    parts.month = 1;
    for (const std::string_view name : months) {
      if (take(text, name) || take(text, name.substr(0, 4)) || take(text, name.substr(0, 3)))
        return true;
      ++parts.month;
    }
    return false;
  }
  if (letter != 'a' && letter != 'A') {
    throw Error(
        fmt::format("--time-format has %{}, but takes only %Y %y %m %b %B %d %e %j %G %V %U "
                    "%W %u %w %a %A %q %H %I %p %M %S %f %z %F %D %T %R",
                    letter));
  }
  const std::size_t before = text.size();
  while (!text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0)
    text.remove_prefix(1);
  return text.size() < before;
}

/// Takes the pattern off the start of `text`. Neither strptime nor cctz reads weeks and quarters.
bool match(std::string_view& text, std::string_view pattern, Parts& parts) {
  for (bool run_together = false; !pattern.empty();) {
    char letter = pattern[0];
    pattern.remove_prefix(1);
    if (letter == ' ') {
      const std::size_t spaces = std::min(text.find_first_not_of(' '), text.size());
      // Two numbers must be apart.
      if (spaces == 0 && count_digits(text) > 0 && count_digits({text.data() - 1, 1}) > 0)
        return false;
      text.remove_prefix(spaces);
    } else if (letter != '%' || pattern.empty() || take(pattern, "%")) {
      if (!text.starts_with(letter)) return false;
      text.remove_prefix(1);
    } else {
      if (pattern.size() > 1) take(pattern, "-");
      letter = pattern[0];
      pattern.remove_prefix(1);
      // A clock that was a number has lost its leading zeros, as in 30 and 930.
      if (const std::size_t digits = count_digits(text);
          letter == 'H' && pattern == "%M" && digits > 0 && digits < 4) {
        const int clock = take_digits(text, digits);
        parts.hour = clock / 100;
        parts.minute = clock % 100;
        return parts.minute < 60 && !run_together;
      }
      const auto [part, width, least, most] = number_of(letter);
      if (part == nullptr && !take_field(text, letter, parts)) return false;
      if (part == nullptr) continue;
      const bool goes_on = pattern.size() > 1 && pattern[0] == '%' && number_of(pattern[1]).part;
      const std::size_t digits = std::min(count_digits(text), width);
      const bool padded = std::exchange(run_together, goes_on) || goes_on || part == &Parts::year;
      if (digits < (padded ? width : 1)) return false;
      parts.*part = take_digits(text, digits);
      if (parts.*part < least || parts.*part > most) return false;
      if (letter == 'y') parts.year += parts.year < 69 ? 2000 : 1900;
      parts.sundays |= letter == 'U';
      parts.week_years |= letter == 'V' || letter == 'G';
      if (letter == 'S' && !pattern.starts_with('.') && !pattern.starts_with(',') &&
          (take(text, ".") || take(text, ",")) && !take_fraction(text, parts))
        return false;
    }
  }
  return true;
}

std::optional<Moment> moment_of(const Parts& parts) {
  cctz::civil_day day(parts.year, parts.quarter > 0 ? 3 * parts.quarter - 2 : parts.month,
                      parts.day);
  if (day.day() != parts.day || (parts.hour == 24 && parts.minute + parts.second > 0)) return {};
  if (parts.yearday > 0) day = cctz::civil_day(parts.year) + (parts.yearday - 1);
  if (day.year() != parts.year) return {};
  if (parts.week >= 0) {
    day = cctz::next_weekday(cctz::civil_day(parts.year) - (parts.week_years ? 4 : 1),
                             parts.sundays ? cctz::weekday::sunday : cctz::weekday::monday) +
          std::int64_t{7} * (parts.week - 1);
    if (parts.week_years ? (day + 3).year() != parts.year : day.year() > parts.year) return {};
    if (parts.weekday >= 0) day += (parts.weekday + (parts.sundays ? 0 : 6)) % 7;
  }
  const std::int64_t minutes = parts.hour * 60 + parts.minute - parts.offset.value_or(0);
  return Moment{(day - cctz::civil_day()) * microseconds_a_day +
                    (60 * minutes + parts.second) * microseconds_a_second + parts.micros,
                parts.offset};
}

/// Reads all of `text` as a time of day. Returns its pattern, or an empty one.
std::string_view match_clock(std::string_view text, Parts& parts) {
  for (const std::string_view form : clock_forms) {
    std::string_view rest = text;
    Parts own = parts;
    if (!match(rest, form, own)) continue;
    if (!rest.empty() && (form.size() < 5 || !match(rest, " %z", own) || !rest.empty())) continue;
    parts = own;
    return form;
  }
  return {};
}

}  // namespace

TimePattern::TimePattern(std::string_view pattern) : whole_(trimmed(pattern)) {
  for (const auto& [brief, full] :
       {std::pair("%F", "%Y-%m-%d"), {"%D", "%m/%d/%y"}, {"%T", "%H:%M:%S"}, {"%R", "%H:%M"}}) {
    if (const std::size_t at = whole_.find(brief); at != std::string::npos)
      whole_.replace(at, 2, full);
  }
  // A field that comes again starts the end of a span, of which the start counts.
  start_ = whole_.find('%');
  while (start_ < whole_.size() && (whole_[start_ + 1] == '%' || whole_[start_ + 1] == '-' ||
                                    whole_.find(whole_.substr(start_, 2)) == start_))
    start_ = whole_.find('%', start_ + 2);
  start_ = std::min(start_, whole_.size());
}

std::optional<Moment> TimePattern::operator()(std::string_view cell) const {
  const std::string_view whole = whole_;
  Parts parts;
  Parts unused;
  return match(cell, whole.substr(0, start_), parts) && match(cell, whole.substr(start_), unused) &&
                 cell.empty()
             ? moment_of(parts)
             : std::nullopt;
}

bool TimePattern::ends_in_usual_clock() const {
  static const std::regex usual(R"([^:]{1,40}[ T]%-?[HI]:%M(:%S(\.%f)?)?( ?%[pz]|Z)?)");
  return start_ == whole_.size() && whole_.size() < 100 && std::regex_match(whole_, usual);
}

std::optional<Moment> DateParser::operator()(std::string_view cell) {
  if (cell.size() < 6 || cell.size() > 64 || !has_digit(cell)) return std::nullopt;
  const bool dots_too = order == DateOrder::month_first;
  const bool month_first = dots_too || order == DateOrder::month_first_except_dots;
  for (std::size_t tried = 0; tried < day_forms.size();
       ++tried, form = (form + 1) % day_forms.size()) {
    const auto [usual, other] = day_forms[form];
    if (other.ends_with('y') && !order_given) continue;
    const bool ordered = !other.empty() && (dots_too || usual != "%d.%m.%Y");
    day_pattern = ordered && month_first ? other : usual;
    std::string_view rest = cell;
    Parts parts;
    if (!match(rest, day_pattern, parts)) continue;
    const std::size_t gap = rest.find_first_not_of(" ,T_");
    const bool clocked = gap > 0 && gap < rest.size() && day_pattern.find("%d") < cell.size();
    clock_pattern = clocked ? match_clock(rest.substr(gap), parts) : "";
    const auto moment = rest.empty() || !clock_pattern.empty() ? moment_of(parts) : std::nullopt;
    if (moment) return Moment{moment->time, moment->offset, ordered};
  }
  return std::nullopt;
}

bool looks_like_date(std::string_view cell) {
  return !looks_numeric(cell) &&
         (DateParser{DateOrder::day_first}(cell) || DateParser{DateOrder::month_first}(cell));
}

bool looks_like_time_of_day(std::string_view cell) {
  Parts parts;
  return cell.find(':') <= 2 && !match_clock(cell, parts).empty();
}

std::optional<Moment> compact_date(std::string_view cell) {
  const std::string text = std::to_string(whole_number(cell).value_or(0));
  if (text.size() < 6 || (!text.starts_with("19") && !text.starts_with("20"))) return std::nullopt;
  const std::string_view longest = "%Y%m%d%H%M%S";
  return parse_time(text, text.size() == 7 ? "%Y%j" : longest.substr(0, text.size() / 2 * 2 - 2));
}

bool run_one_way(const std::vector<std::int64_t>& values) {
  return std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater());
}

}  // namespace halograph
