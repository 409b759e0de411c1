#include "import/table_evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "import/dates.hpp"
#include "import/ids.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

bool all_whole(const Row& row) {
  return std::all_of(row.cells.begin(), row.cells.end(), [](const std::string& cell) {
    return cell.find_first_not_of("0123456789") == std::string::npos;
  });
}

bool run_one_way(const std::vector<std::int64_t>& values) {
  return std::ranges::is_sorted(values) || std::ranges::is_sorted(values, std::greater());
}

/// With either decimal mark. 0 for text.
double size_of(std::string cell) {
  std::replace(cell.begin(), cell.end(), ',', '.');
  return std::abs(plain_number(cell).value_or(0));
}

/// A first row of distinct whole numbers is ids if it is unlike the readings below it.
bool unlike_readings(const Rows& rows) {
  if (std::all_of(rows.begin(), rows.end(), all_whole)) return false;
  const Row& first = rows[0];
  if (are_numbered(first.cells)) return true;
  double largest = 0;
  for (auto row = rows.begin() + 1; row != rows.end(); ++row) {
    for (const std::string& cell : row->cells) largest = std::max(largest, size_of(cell));
  }
  return std::all_of(first.cells.begin(), first.cells.end(), [&](const std::string& cell) {
    return plain_number(cell).value_or(0) > 4 * largest;
  });
}

/// The first number in a name that is a year or a date, as in `Y2011` or `Q1 2011`.
std::optional<std::int64_t> period_in(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  while (has_digit(name)) {
    name.remove_prefix(name.find_first_of(digits));
    const std::string_view run = name.substr(0, name.find_first_not_of(digits));
    const std::int64_t number = whole_number(run).value_or(0);
    if ((number >= 1700 && number <= 2100) || compact_date(number)) return number;
    name.remove_prefix(run.size());
  }
  return std::nullopt;
}

}  // namespace

bool has_date(const Row& row) {
  return std::any_of(row.cells.begin(), row.cells.end(), looks_like_date);
}

std::vector<std::string> given_columns(const TableLayout& layout) {
  std::vector<std::string> names = layout.value_columns;
  names.insert(names.end(), {layout.time_column, layout.node_column, layout.sequence_column});
  std::erase(names, "");
  std::erase(names, no_time_column);
  return names;
}

/// Sensor ids are often numbers, so a first row of numbers can be either.
bool starts_with_header(const CsvTable& table, const TableLayout& layout, Notes& notes) {
  if (layout.header != Header::automatic) return layout.header == Header::present;
  const std::vector<std::string> given = given_columns(layout);
  if (!std::all_of(given.begin(), given.end(), looks_numeric)) return true;
  const Rows& rows = table.preview();
  const Row& first = rows[0];
  const auto is_value = [&](const std::string& cell) {
    return looks_numeric(cell) || means_missing(cell) ||
           std::ranges::count(layout.missing_words, cell) > 0;
  };
  if (has_date(first))
    return std::count_if(first.cells.begin(), first.cells.end(), looks_like_date) > 1 &&
           rows.size() > 1 && !has_date(rows[1]);
  if (rows.size() > 1 && has_date(rows[1])) return true;
  if (!layout.node_column.empty())
    return std::none_of(first.cells.begin(), first.cells.end(), looks_numeric);
  for (std::size_t column = 0; column < first.cells.size(); ++column) {
    if (!is_value(first.cells[column]) && whole_number(layout.sequence_column) != column + 1)
      return true;
  }
  const std::set<std::string> distinct(first.cells.begin(), first.cells.end());
  if (!all_whole(first) || distinct.size() < first.cells.size() ||
      holds_numeric_times(rows, 0) != Verdict::no)
    return false;
  if (!unlike_readings(rows) && !are_periods(first.cells)) {
    table.fail(first.line,
               "this row could be node ids or readings: give --header yes or --header no");
  }
  notes.push_back(
      fmt::format("Took the numbers on line {} for node ids. If they are readings, give "
                  "--header no.",
                  first.line));
  return true;
}

Verdict holds_numeric_times(const Rows& rows, std::size_t column) {
  std::vector<std::int64_t> values;
  std::int64_t spacing = 0;
  bool dates = true;
  for (const Row& row : rows) {
    const std::int64_t value = values.emplace_back(whole_number(row[column]).value_or(0));
    dates = dates && value > 1'900'000 && compact_date(value);
    const auto within = [value](std::int64_t unit) {
      return value >= 600'000'000 * unit && value < 4'000'000'000 * unit;
    };
    if (!dates && !within(1) && !within(1000)) return Verdict::no;
    spacing = std::gcd(spacing, value - values[0]);
  }
  if (spacing == 0) return Verdict::no;
  // Seven digits are a year and a day, but also a common size of reading.
  if (dates && values[0] < 19'000'000) return run_one_way(values) ? Verdict::doubtful : Verdict::no;
  if (dates || spacing % 60 == 0) return Verdict::yes;
  // A counter may rise as steadily as a clock.
  const bool steady =
      run_one_way(values) && spacing * std::ssize(values) > std::abs(values.back() - values[0]);
  return steady || spacing % 10 == 0 ? Verdict::doubtful : Verdict::no;
}

bool are_periods(const std::vector<std::string>& names) {
  std::vector<std::int64_t> periods;
  std::size_t others = 0;
  for (const std::string& name : names) {
    if (!has_digit(name)) continue;
    if (const auto period = period_in(name)) {
      periods.push_back(*period);
    } else {
      ++others;
    }
  }
  return periods.size() > others + 1 && periods.front() != periods.back() && run_one_way(periods);
}

bool are_months(const std::vector<std::string>& names) {
  constexpr auto months = std::to_array<std::string_view>(
      {"january", "february", "march", "april", "may", "june", "july", "august", "september",
       "october", "november", "december"});
  const auto is_month = [&](std::size_t column, std::size_t month) {
    return names[column].size() >= 3 &&
           months.at(month % 12).starts_with(lower_case(names[column]));
  };
  for (std::size_t first = 0; first + 4 <= names.size(); ++first) {
    for (std::size_t month = 0; month < months.size(); ++month) {
      std::size_t run = 0;
      while (run < 4 && is_month(first + run, month + run)) ++run;
      if (run == 4) return true;
    }
  }
  return false;
}

}  // namespace halograph
