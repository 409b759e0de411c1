#pragma once

#include "import/table.hpp"

namespace halograph {

/// A whole cell as C writes a number, or nothing.
std::optional<double> plain_number(std::string_view cell);
/// Also takes `12.0` and `1e3`.
std::optional<std::int64_t> whole_number(std::string_view cell);
/// Whether a cell has the look of a number, with either decimal mark.
bool looks_numeric(std::string_view cell);
bool means_missing(std::string_view cell);
bool has_digit(std::string_view cell);

/// Turns the values that `layout` declares missing into NaN. Those that a file stored as `floats`
/// match the float that is nearest to a declared one.
void blank_missing(std::span<double> values, const TableLayout& layout, bool floats = false);

/// Reads the numbers of one table, which has one decimal mark throughout.
class NumberReader {
 public:
  /// An automatic mark is settled by the first cell of `columns` that shows it.
  NumberReader(const Table& table, const std::vector<std::size_t>& columns);

  /// NaN for a missing value, and nothing for text.
  [[nodiscard]] std::optional<double> parse(std::string_view cell, std::int64_t line,
                                            std::string_view name);
  /// Moves `at` past a cell that is a plainly written, finite number, if there is one.
  bool read_plain(const char*& at, const char* end, double& value) const;
  /// Whether another reader of this table has settled on no other mark. If so, takes its mark.
  bool agree(const NumberReader& other);

 private:
  const Table& table_;
  DecimalMark mark_;
  bool points_may_group_ = false;  ///< Whether 1.201 could be 1201 while the mark is open.
};

/// Throws "CELL in column NAME why".
[[noreturn]] void refuse_cell(const Table& table, std::int64_t line, std::string_view cell,
                              std::string_view name, std::string_view why);

}  // namespace halograph
