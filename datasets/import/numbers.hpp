#pragma once

#include <fast_float/fast_float.h>

#include "import/draft.hpp"

namespace halograph {

class Table;
using Columns = std::vector<std::size_t>;

/// A whole cell as C writes a number, or nothing.
std::optional<double> plain_number(std::string_view cell);
/// Also takes `12.0` and `1e3`.
std::optional<std::int64_t> whole_number(std::string_view cell);
/// Whether a cell has the look of a number, with either decimal mark.
bool looks_numeric(std::string_view cell);
bool means_missing(std::string_view cell);
bool has_digit(std::string_view cell);
bool all_digits(std::string_view cell);

/// Turns the values that `layout` declares missing into NaN. Those that a file stored as `floats`
/// match the float that is nearest to a declared one.
void blank_missing(std::span<double> values, const TableLayout& layout, bool floats = false);

/// Reads the numbers of one table, which has one decimal mark throughout.
class NumberReader {
 public:
  /// An automatic mark is settled by the first cell of `columns` that shows it.
  NumberReader(const Table& table, const Columns& columns);

  /// Until the mark is settled it is 0, which no text has.
  [[nodiscard]] char mark() const {
    return mark_ == DecimalMark::point ? '.' : mark_ == DecimalMark::comma ? ',' : '\0';
  }
  /// The quick way for a cell that is a plainly written, finite number. Returns whether it is.
  bool parse_plain(std::string_view cell, double& value) const {
    const fast_float::parse_options options(fast_float::chars_format::general, mark());
    const auto [end, status] =
        fast_float::from_chars_advanced(cell.begin(), cell.end(), value, options);
    return status == std::errc() && end == cell.end() && std::isfinite(value);
  }
  /// NaN for a missing value, and nothing for text. `name` is that of the cell's column.
  [[nodiscard]] std::optional<double> parse(std::string_view cell, std::int64_t line,
                                            std::string_view name);
  /// Whether another reader of this table has settled on no other mark. If so, takes its mark.
  bool agree(const NumberReader& other);

 private:
  const Table* table_;
  DecimalMark mark_;
  bool points_may_group_ = false;  ///< Whether 1.201 could be 1201 while the mark is open.
};

}  // namespace halograph
