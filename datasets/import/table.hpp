#pragma once

#include <deque>

#include "import/text.hpp"

struct csv_parser;

namespace halograph {

/// Where something starts in a block of text.
struct TextPlace {
  std::size_t offset = 0;
  std::int64_t lines_before = 0;
};

struct Row {
  std::int64_t line = 0;
  std::vector<std::string> cells;  ///< Trimmed, and without empty cells at the end.
  std::size_t width = 0;           ///< With those empty cells.
  TextPlace place{};               ///< Just after the row before.

  /// Empty past the end.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

/// Cuts blocks of text into lines with their accents composed, and lines into rows.
class Cutter {
 public:
  Cutter(const Input& input, char separator);

  /// Goes on in another block, which must outlive its use.
  void start(std::string_view block, TextPlace place);
  [[nodiscard]] TextPlace place() const { return place_; }
  /// False at the block's end. The line stays valid until the next call.
  bool next(std::string_view& line);
  /// Whether the line ends a row, which may be empty. Comments and empty lines end none.
  bool split(std::string_view line);
  [[nodiscard]] const Row& row() const { return row_; }
  [[nodiscard]] bool inside_quotes() const { return open_bytes_ > 0; }
  /// At the file's end.
  void require_closed() const;

 private:
  void add(std::string_view cell);

  const Input* input_;
  char separator_;
  std::shared_ptr<csv_parser> parser_;
  std::string_view block_;
  TextPlace place_;
  bool ascii_ = true;
  std::string composed_;
  std::int64_t open_bytes_ = 0;
  Row row_;
};

/// A table in a text file. A preview of its first rows shows its separator (comma, semicolon, tab,
/// bar or spaces), and where it starts below any comments and title.
class Table {
 public:
  using RowTest = std::function<bool(const Row&)>;

  Table(Input input, Notes& notes);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() = default;

  /// The first rows that are still to be read.
  [[nodiscard]] const std::deque<Row>& preview() const { return preview_; }
  /// Drops a title or export details above the table, which starts at the row that `is_header`,
  /// or failing that at the first of several cells. A header that is the last comment at the top,
  /// as SNAP and NumPy write it, becomes the first row.
  void find_start(const RowTest& is_header);
  /// Passes over empty rows.
  bool next(Row& row);
  /// Instead of `next`, right after the header: the text read so far, and where its rows start.
  [[nodiscard]] std::pair<std::string, TextPlace> take_text();
  /// Of those at the top, as cells.
  [[nodiscard]] Row last_comment(char separator, bool with_mark) const;
  /// Of a table without a header: a separator at the end of each row makes no column.
  [[nodiscard]] std::size_t unnamed_width() const;

  /// Somewhat more than the file is likely to have, going by the preview.
  [[nodiscard]] std::size_t expected_rows() const;

  [[nodiscard]] char separator() const { return separator_; }
  [[nodiscard]] Text& text() { return text_; }
  [[nodiscard]] Input& input() const { return input_; }
  [[nodiscard]] Notes& notes() const { return notes_; }
  [[nodiscard]] const std::filesystem::path& path() const { return input_.path(); }
  [[noreturn]] void fail_width(const Row& row, std::size_t columns) const;
  [[noreturn]] void fail(std::int64_t line, std::string_view what) const {
    fail_at(path(), line, what);
  }

 private:
  [[nodiscard]] char find_separator(TextPlace top) const;
  bool read_row(Row& row, bool extend);

  Text text_;
  Input& input_ = text_.input();
  Notes& notes_;
  std::string block_;
  char separator_ = ',';
  Cutter cutter_{input_, ','};
  std::pair<std::int64_t, std::string> comment_;
  std::deque<Row> preview_;
};

/// Whether a row could be a remark below a table: one text that does not start like a number.
bool is_remark(const Row& row);

}  // namespace halograph
