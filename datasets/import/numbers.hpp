#pragma once

#include <fast_float/fast_float.h>

#include <bit>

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

/// Eight bytes of text, read at once, with the value of each that is a digit.
class EightDigits {
 public:
  explicit EightDigits(const char* text) {
    std::memcpy(&bytes_, text, sizeof bytes_);
    bytes_ ^= '0' * each;
  }
  /// How many digits they start with.
  [[nodiscard]] int count() const {
    return std::countr_zero((bytes_ | (bytes_ + (0x80 - 10) * each)) & 0x80 * each) / 8;
  }
  /// Of the first digits. Neighbours are joined into pairs, then fours, and then all.
  [[nodiscard]] std::int64_t value(int digits) const {
    std::uint64_t parts = bytes_ << (32 - 4 * digits) << (32 - 4 * digits);
    parts = (parts * 10 + (parts >> 8U)) & 0x00ff00ff00ff00ff;
    parts = (parts * 100 + (parts >> 16U)) & 0x0000ffff0000ffff;
    return static_cast<std::uint32_t>(parts * 10'000 + (parts >> 32U));
  }

 private:
  static constexpr std::uint64_t each = 0x0101010101010101;
  std::uint64_t bytes_ = 0;
};

/// Turns the values that `layout` declares missing into NaN. Those that a file stored as `floats`
/// match the float that is nearest to a declared one.
void blank_missing(std::span<double> values, const TableLayout& layout, bool floats = false);

/// Reads the numbers of one table, which has one decimal mark throughout.
class NumberReader {
 public:
  /// An automatic mark is settled by the first cell of `columns` that shows it.
  NumberReader(const Table& table, const Columns& columns);

  /// How many bytes from a cell's start `parse_plain` reads, if it is told that it may.
  static constexpr std::size_t look_ahead = 17;

  /// The quick way for a cell that is a plainly written, finite number. Returns whether it is.
  bool parse_plain(std::string_view cell, double& value, bool may_look_ahead) const {
    // Until the mark is settled only whole numbers pass, since text has no zero byte.
    const char mark = mark_ == DecimalMark::point ? '.' : mark_ == DecimalMark::comma ? ',' : '\0';
    // A loop over the digits would guess each cell's length wrong. Up to 15 are exact as a double,
    // and so their quotient is the nearest.
    if (may_look_ahead) {
      static constexpr std::array<double, 9> tens = {1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8};
      const int minus = cell[0] == '-' ? 1 : 0;
      const char* start = cell.data() + minus;
      const int size = static_cast<int>(cell.size()) - minus;
      const EightDigits whole(start);
      const int before = whole.count() % 8;
      const EightDigits fraction(start + before + 1);
      const int after = std::max(size - before - 1, 0);
      if ((before > 0) & (before <= size) & ((before == size) | (start[before] == mark)) &
          (after <= fraction.count())) {
        const double digits = static_cast<double>(whole.value(before)) * tens[after] +
                              static_cast<double>(fraction.value(after));
        value = (1 - 2 * minus) * digits / tens[after];
        return true;
      }
    }
    const fast_float::parse_options options(fast_float::chars_format::general, mark);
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
