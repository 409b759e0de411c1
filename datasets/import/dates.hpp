#pragma once

#include <halograph/datasets/dataset.hpp>

namespace halograph {

struct Moment {
  std::int64_t time = 0;  ///< In UTC if it has an offset.
  bool has_offset = false;
  std::int64_t offset = 0;  ///< How far its clock is ahead of UTC.

  bool operator==(const Moment&) const = default;
};

/// Reads a whole cell by a pattern of strftime's. Throws if the pattern is none.
std::optional<Moment> parse_time(std::string_view cell, std::string_view pattern);

/// Reads the usual forms of dates, with or without a time of day.
class DateParser {
 public:
  /// 01/02/24 could also start with the year, so it is read only if the order was given.
  /// 01.02.2024 has the day first unless the order given is `month_first`.
  DateParser(DateOrder order, bool order_given) : order_(order), order_given_(order_given) {}

  std::optional<Moment> parse(std::string_view cell);
  /// Whether any date so far was in a form that depends on the order.
  [[nodiscard]] bool used_order() const { return used_order_; }
  /// Of the last date that was read.
  [[nodiscard]] std::string pattern() const;

 private:
  DateOrder order_;
  bool order_given_;
  bool used_order_ = false;
  std::size_t form_ = 0;  ///< Each try starts with the one that worked last.
  std::string_view day_pattern_;
  std::string_view clock_pattern_;
};

bool looks_like_date(std::string_view cell);
bool looks_like_time_of_day(std::string_view cell);

/// 202401, 2024031 (a day of the year), or 20240131 with or without hours, minutes and seconds.
std::optional<std::int64_t> compact_date(std::int64_t digits);

/// Sets the seconds of a clock time or a Unix time to 0, so that a long log has few distinct times.
void drop_seconds(std::string& cell);

}  // namespace halograph
