#pragma once

#include <optional>

#include <halograph/datasets/dataset.hpp>

#include "import/csv_table.hpp"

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
  NumberReader(const CsvTable& table, const std::vector<std::size_t>& columns, DecimalMark mark);

  /// NaN for a missing value, and nothing for text.
  [[nodiscard]] std::optional<double> parse(const Row& row, std::size_t column,
                                            std::string_view name);
  /// Fills `out` from part of a line, if that has as many cells, each missing or a plainly written
  /// number that is finite as a float, and not all are missing.
  bool parse_plain(std::string_view text, std::span<double> out) const;
  /// Like `parse`, but it throws for text.
  [[nodiscard]] double read(const Row& row, std::size_t column, std::string_view name,
                            std::string_view way_out = "Correct it");

 private:
  const CsvTable& table_;
  DecimalMark mark_;
  bool points_may_group_ = false;  ///< Whether 1.201 could be 1201 while the mark is open.
};

/// Throws "CELL in column NAME why".
[[noreturn]] void refuse_cell(const CsvTable& table, std::int64_t line, std::string_view cell,
                              std::string_view name, std::string_view why);

}  // namespace halograph
