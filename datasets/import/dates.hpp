#pragma once

#include <optional>
#include <string_view>

#include <halograph/datasets/dataset.hpp>

namespace halograph {

struct Moment {
  std::int64_t time = 0;  ///< In UTC if it has an offset.
  bool has_offset = false;
  std::int64_t offset = 0;  ///< How far its clock is ahead of UTC.

  bool operator==(const Moment&) const = default;
};

/// Reads dates, with or without a time of day. Each try starts with the form that worked last.
class DateParser {
 public:
  /// 01/02/24 could also start with the year, so it is read only if the order was given.
  /// 01.02.2024 has the day first unless the order given is `month_first`.
  DateParser(DateOrder order, bool order_given)
      : month_first_(order == DateOrder::month_first ||
                     order == DateOrder::month_first_except_dots),
        dots_too_(order_given && order == DateOrder::month_first),
        order_given_(order_given) {}

  std::optional<Moment> parse(std::string_view cell);
  /// Since midnight.
  std::optional<Moment> parse_time_of_day(std::string_view cell);
  /// Whether any date so far was in a form that depends on the order.
  [[nodiscard]] bool used_order() const { return used_order_; }

 private:
  std::optional<Moment> parse_day(std::string_view cell);
  std::int64_t offset_ending(std::string_view cell);

  bool month_first_;
  bool dots_too_;
  bool order_given_;
  bool used_order_ = false;
  std::size_t day_form_ = 0;
  std::size_t time_form_ = 0;
  std::string offset_text_;  ///< The last one seen.
  std::int64_t offset_ = 0;
};

bool looks_like_date(std::string_view cell);
bool looks_like_time_of_day(std::string_view cell);

/// 202401, 2024031 (a day of the year), or 20240131 with or without hours, minutes and seconds.
std::optional<std::int64_t> compact_date(std::int64_t digits);

}  // namespace halograph
