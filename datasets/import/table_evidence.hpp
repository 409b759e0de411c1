#pragma once

#include "import/csv_table.hpp"

/// What the first rows of a table of signals show of its header and its times.
namespace halograph {

using Rows = std::deque<Row>;

/// As `--time-column`, it says that the table has no times.
inline constexpr std::string_view no_time_column = "none";

enum class Verdict { no, doubtful, yes };

bool has_date(const Row& row);
/// The columns that the layout names.
std::vector<std::string> given_columns(const TableLayout& layout);

/// Throws if the first row could as well be readings, and notes where its numbers are taken for
/// ids.
bool starts_with_header(const CsvTable& table, const TableLayout& layout, Notes& notes);

/// Whether a column of an unknown name holds Unix times or dates such as 20240131, rather than
/// large readings.
Verdict holds_numeric_times(const Rows& rows, std::size_t column);

/// Whether these names of columns are years, or dates such as 202401, that run one way.
bool are_periods(const std::vector<std::string>& names);
/// Whether four of these names in a row are English months, one after another.
bool are_months(const std::vector<std::string>& names);

}  // namespace halograph
