#include "import/dates.hpp"

#include <fmt/format.h>

#include "import/numbers.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

struct DayForm {
  const char* day_first;
  const char* month_first = nullptr;  ///< If the order matters.
  bool short_year = false;
  bool day_first_unless_told = false;
};

constexpr auto day_forms = std::to_array<DayForm>({{"%E4Y-%m-%d"},
                                                   {"%E4Y/%m/%d"},
                                                   {"%E4Y.%m.%d"},
                                                   {"%d.%m.%E4Y", "%m.%d.%E4Y", false, true},
                                                   {"%d/%m/%E4Y", "%m/%d/%E4Y"},
                                                   {"%d-%m-%E4Y", "%m-%d-%E4Y"},
                                                   {"%d/%m/%y", "%m/%d/%y", true},
                                                   {"%d-%m-%y", "%m-%d-%y", true},
                                                   {"%d.%m.%y", "%m.%d.%y", true},
                                                   {"%d %b %E4Y"},
                                                   {"%d-%b-%E4Y"},
                                                   {"%d-%b-%y"},
                                                   {"%b %E4Y"},
                                                   {"%b %d, %E4Y"},
                                                   {"%b %d %E4Y"},
                                                   {"%a, %d %b %E4Y"},
                                                   {"%a, %b %d, %E4Y"},
                                                   {"%E4Y-%m"},
                                                   {"%E4Y/%m"},
                                                   {"%E4YM%m"},
                                                   {"%m/%E4Y"},
                                                   {"%E4Y%m%dT%H%M%S"},
                                                   {"%E4Y%m%dT%H%M%S%Ez"},
                                                   {"%E4Y-%m-%dT%H"}});

constexpr std::array time_forms = {"%H:%M:%E*S", "%H:%M", "%I:%M:%E*S %p", "%I:%M %p"};
constexpr std::array zone_forms = {"", " %Ez", " UTC", " GMT"};

std::optional<std::int64_t> parse_as(const std::string& form, const std::string& text) {
  TimePoint point;
  if (!cctz::parse(form, text, cctz::utc_time_zone(), &point)) return std::nullopt;
  return point.time_since_epoch().count();
}

/// 2024Q1 or 2024-Q1 as its first month, and 20240131 with dashes.
std::string respelled(std::string_view cell) {
  if ((cell.size() == 6 || cell.size() == 7) && cell[cell.size() - 2] == 'Q' &&
      cell.back() >= '1' && cell.back() <= '4') {
    return fmt::format("{}-{}", cell.substr(0, 4), 3 * (cell.back() - '1') + 1);
  }
  if (cell.size() == 8 && cell.find_first_not_of("0123456789") == std::string_view::npos) {
    return fmt::format("{}-{}-{}", cell.substr(0, 4), cell.substr(4, 2), cell.substr(6));
  }
  return std::string(cell);
}

}  // namespace

std::int64_t DateParser::offset_ending(std::string_view cell) {
  const std::size_t sign = cell.find_last_of("+-");
  if (sign == std::string_view::npos) return 0;
  if (cell.substr(sign) != offset_text_) {
    offset_text_ = cell.substr(sign);
    offset_ = -parse_as("%Ez", offset_text_).value_or(0);
  }
  return offset_;
}

std::optional<Moment> DateParser::parse_day(std::string_view cell) {
  const std::string text = respelled(cell);
  for (std::size_t tried = 0; tried < day_forms.size(); ++tried) {
    const DayForm& form = day_forms[day_form_];
    const bool ordered = form.month_first != nullptr && (dots_too_ || !form.day_first_unless_told);
    const std::string pattern = ordered && month_first_ ? form.month_first : form.day_first;
    const auto time = form.short_year && !order_given_ ? std::nullopt : parse_as(pattern, text);
    if (time) {
      used_order_ = used_order_ || ordered;
      return pattern.ends_with('z') ? Moment{*time, true, offset_ending(cell)} : Moment{*time};
    }
    day_form_ = (day_form_ + 1) % day_forms.size();
  }
  return std::nullopt;
}

std::optional<Moment> DateParser::parse_time_of_day(std::string_view cell) {
  if (cell == "24:00" || cell == "24:00:00") return Moment{microseconds_a_day};
  const std::string text(cell);
  constexpr std::size_t forms = time_forms.size() * zone_forms.size();
  for (std::size_t tried = 0; tried < forms; ++tried) {
    const std::size_t zone = time_form_ / time_forms.size();
    const auto time =
        parse_as(std::string(time_forms[time_form_ % time_forms.size()]) + zone_forms[zone], text);
    if (time) return Moment{*time, zone > 0, zone > 0 ? offset_ending(cell) : 0};
    time_form_ = (time_form_ + 1) % forms;
  }
  return std::nullopt;
}

std::optional<Moment> DateParser::parse(std::string_view cell) {
  if (cell.size() < 6 || cell.size() > 64 || !has_digit(cell)) return std::nullopt;
  const std::size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return parse_day(cell);
  const std::size_t gap = cell.find_last_of(" T_", colon);
  if (gap == std::string_view::npos) return std::nullopt;
  const auto day = parse_day(cell.substr(0, cell.find_last_not_of(" ,", gap - 1) + 1));
  const auto time = day ? parse_time_of_day(cell.substr(gap + 1)) : std::nullopt;
  if (!time) return std::nullopt;
  return Moment{day->time + time->time, time->has_offset, time->offset};
}

bool looks_like_date(std::string_view cell) {
  return !looks_numeric(cell) && (DateParser(DateOrder::day_first, true).parse(cell) ||
                                  DateParser(DateOrder::month_first, true).parse(cell));
}

bool looks_like_time_of_day(std::string_view cell) {
  return cell.find(':') <= 2 && DateParser(DateOrder::automatic, false).parse_time_of_day(cell);
}

std::optional<std::int64_t> compact_date(std::int64_t digits) {
  std::string text = std::to_string(digits);
  if (!text.starts_with("19") && !text.starts_with("20")) return std::nullopt;
  if (text.size() == 7) {
    const cctz::civil_day day = cctz::civil_day(digits / 1000) + (digits % 1000 - 1);
    if (day.year() != digits / 1000) return std::nullopt;
    return (day - cctz::civil_day()) * microseconds_a_day;
  }
  if (text.size() < 6 || text.size() > 14 || text.size() % 2 != 0) return std::nullopt;
  if (text.size() == 6) text += "01";
  text.resize(14, '0');
  for (const std::size_t at : {12, 10, 8, 6, 4}) text.insert(at, " ");
  return parse_as("%E4Y %m %d %H %M %S", text);
}

}  // namespace halograph
