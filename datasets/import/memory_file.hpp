#pragma once

#include <unordered_map>

#include "import/schema.hpp"

/// What the readers do for a `MemoryFile`, in place of reading and cutting text.
namespace halograph {

/// Fills its buffer, sets how far it has come, and gives 0 at the end.
std::function<std::size_t(std::span<char>, std::int64_t&)> stream_of(const MemoryBytes& bytes);

/// The header and the first rows, as the text that a CSV file would have.
std::deque<Row> preview_of(const Table& table, std::size_t most);
constexpr std::int64_t line_in_frame(std::int64_t row) { return row + 2; }

/// One column's cells as text.
class FrameColumn {
 public:
  FrameColumn(const MemoryColumn& column, std::int64_t rows);

  /// Enough for any number or time.
  static constexpr std::size_t room_bytes = 48;

  /// A number or a time is written into `room`.
  std::string_view cell(std::int64_t row, char* room);
  [[nodiscard]] bool is_empty(std::int64_t row) const { return mark(row) == empty; }
  [[nodiscard]] bool repeats(std::int64_t row) const { return mark(row) == mark(row - 1); }
  [[nodiscard]] bool holds_numbers() const;
  /// Sets every `stride`th value from those of some rows that are not empty.
  void copy_numbers(Range rows, double* values, std::int64_t stride) const;

 private:
  static constexpr std::int64_t empty = WholeColumn::missing;

  /// A number that is the same wherever the text is.
  [[nodiscard]] std::int64_t mark(std::int64_t row) const;
  /// Returns the end of its text.
  char* write_time(std::int64_t time, char* room);

  const MemoryColumn& column_;
  const Cadence* times_ = nullptr;  ///< Null unless it holds times.
  bool dates_ = false;  ///< Whether all of them are midnights, which are written as dates.
  /// The text of each day's start, or in a zone of each quarter of an hour. Other times differ from
  /// it only in their clock, which is far quicker to write.
  std::unordered_map<std::int64_t, std::string> starts_;
};

/// Cuts a table in memory into the cells that a schema needs. Numbers among its values are not
/// written as text, but copied.
class FrameCutter {
 public:
  explicit FrameCutter(const Schema& schema);

  std::vector<std::string_view> cells;
  std::string written;  ///< Holds those that are numbers and times.

  /// Sets `cells` to the first few of these rows. It stops at a row of empty cells.
  Range cut(Range wanted);
  void copy_numbers(Range rows, std::span<double> values) const;

 private:
  const Schema& schema_;
  std::vector<FrameColumn> columns_;
  Columns as_text_;
  bool keyed_ = false;
};

}  // namespace halograph
