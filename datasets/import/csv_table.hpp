#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "import/lines.hpp"

namespace halograph {

struct Row {
  std::int64_t line = 0;
  std::vector<std::string> cells;  ///< Trimmed, and without empty cells at the end.
  std::size_t width = 0;           ///< With those empty cells.
  std::int64_t blanks_above = 0;   ///< Rows of empty cells between the row before and this.

  /// Empty past the end.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

using RowTest = std::function<bool(const Row&)>;

/// The rows of a table in a text file. It finds the separator (comma, semicolon, tab, bar or
/// spaces), and passes over empty rows and comment lines at the top.
class CsvTable {
 public:
  explicit CsvTable(Input input);
  ~CsvTable();

  /// The first rows that `next` will give.
  [[nodiscard]] const std::deque<Row>& preview() const { return preview_; }
  /// Drops a title or export details above the table, which starts at the row that `is_header`,
  /// or failing that at the first of several cells. A header that is the last comment at the top,
  /// as SNAP and NumPy write it, becomes the first row.
  void find_start(const RowTest& is_header, Notes& notes);
  bool next(Row& row);
  /// The quick way through a long row. Splits off only its first `leading` cells, and offers the
  /// rest of the line to `take`. If that declines, or the row is unusual, it is left for `next`.
  bool next_if(Row& row, std::size_t leading, const std::function<bool(std::string_view)>& take);
  /// Of those at the top, as cells, with its mark.
  [[nodiscard]] Row last_comment() const;
  [[nodiscard]] char separator() const { return separator_; }

  [[nodiscard]] const std::filesystem::path& path() const { return lines_.path(); }
  [[nodiscard]] Input& input() { return lines_.input(); }
  /// Throws if the row has cells past `columns`.
  void require_within(const Row& row, std::size_t columns) const;
  [[noreturn]] void fail_width(const Row& row, std::size_t columns) const;
  [[noreturn]] void fail(std::int64_t line, std::string_view what) const {
    fail_at(path(), line, what);
  }

 private:
  class Splitter;
  using Numbered = std::pair<std::int64_t, std::string>;

  static char find_separator(const std::deque<Numbered>& lines);
  bool read_row(Row& row);
  [[nodiscard]] Row split_comment(char separator) const;

  Lines lines_;
  Numbered comment_;
  char separator_ = ',';
  std::deque<Numbered> unread_;
  std::unique_ptr<Splitter> splitter_;
  std::deque<Row> preview_;
};

}  // namespace halograph
