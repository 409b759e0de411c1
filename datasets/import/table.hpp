#pragma once

#include <deque>

#include "import/input.hpp"
#include "import/numbers.hpp"

namespace halograph {

/// Where something starts in a block of text.
struct TextPlace {
  std::size_t offset = 0;
  std::int64_t lines_before = 0;
};

/// One of a table's first rows.
struct Row {
  std::int64_t line = 0;
  Texts cells;            ///< Trimmed, and without empty cells at the end.
  std::size_t width = 0;  ///< With those empty cells.
  TextPlace place{};      ///< Just after the row before.

  /// Empty past the end.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
  [[nodiscard]] std::int64_t count(const auto& holds) const {
    return std::ranges::count_if(cells, holds);
  }
};

/// Cuts a block of text into rows. Comments and empty lines are none.
struct Cutter {
  const Table& table;
  char separator;
  const std::string& text;
  TextPlace place;
  std::int64_t line = 0;  ///< Where the last row starts.
  std::vector<std::string_view> cells{};
  std::size_t filled = 0;  ///< The cells up to the last that is not empty.
  std::deque<std::string> unquoted{};
  std::vector<std::string_view> plain{};

  /// Sets `cells` to the next row. False at the block's end, or at a row whose quote is still open
  /// there. `place` is then the start of that row.
  bool next();
  /// The cells of some of the next rows, for as long as each is a line of `width` cells in which
  /// quotes at most enclose plain text. libcsv takes longer than all the rest of reading.
  std::span<const std::string_view> next_plain(std::size_t width);
  [[nodiscard]] Row row(TextPlace before = {}) const;
  /// At the file's end.
  void require_closed() const;
};

/// A table in a text file. A preview of its first rows shows its separator, and where it starts
/// below any comments and title.
class Table {
 public:
  /// The separator is one of `separators`, of which a space must come last.
  explicit Table(Input file, std::string_view separators = "\t;|, ");

  Input input;
  Text text{input};
  std::string block;  ///< The text that has been read so far.
  char separator = ',';
  std::deque<Row> preview;  ///< The first rows that are still to be read.
  TextPlace preview_end;

  /// Drops a title or export details above the table, which starts at the row that `is_header`,
  /// or failing that at the first of several cells. A header that is the last comment at the top,
  /// as SNAP and NumPy write it, becomes the first row.
  void find_start(const std::function<bool(const Row&)>& is_header);
  /// What `--header` says, or else the guess.
  [[nodiscard]] bool has_header(bool guess) const {
    return input.layout.header == Header::automatic ? guess
                                                    : input.layout.header == Header::present;
  }
  /// Takes the first row off the preview.
  Row take_row();
  /// Of those at the top, as cells.
  [[nodiscard]] Row last_comment(char between, bool with_mark) const;
  /// Somewhat more than the file is likely to have, going by the preview.
  [[nodiscard]] std::size_t expected_rows() const;

  template <class... Args>
  [[noreturn]] void fail(std::int64_t line, fmt::format_string<Args...> what,
                         Args&&... args) const {
    fail_at(input.path, line, what, std::forward<Args>(args)...);
  }

 private:
  void find_separator(std::string_view separators, TextPlace top);

  std::pair<std::int64_t, std::string> comment_;
};

}  // namespace halograph
