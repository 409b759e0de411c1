#include "import/csv_table.hpp"

#include <csv.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "import/dates.hpp"
#include "import/ids.hpp"
#include "import/limits.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

constexpr std::size_t preview_rows = 64;
constexpr std::size_t preview_bytes = std::size_t{8} << 20U;

bool is_visible(char letter) { return static_cast<signed char>(letter) > ' '; }

/// The most frequent value, the larger on a tie, and how often it occurs.
std::pair<std::size_t, std::size_t> commonest(const std::vector<std::size_t>& values) {
  std::map<std::size_t, std::size_t> counts;
  for (const std::size_t value : values) ++counts[value];
  std::pair<std::size_t, std::size_t> best;
  for (const auto& entry : counts) {
    if (entry.second >= best.second) best = entry;
  }
  return best;
}

/// A remark such as SNAP's and NumPy's, or a fence around text copied from Markdown. A spreadsheet
/// may have quoted it, or moved it to another column.
bool is_comment(std::string_view line) {
  const std::size_t indent = std::min(line.find_first_not_of("\",;\t "), line.size());
  if (line.substr(indent).starts_with("# ")) return true;
  if (line.starts_with('"')) line.remove_prefix(1);
  return (line.starts_with('#') && !line.starts_with("#N/A")) || line.starts_with('%') ||
         line.starts_with("```") || line.starts_with("sep=");
}

bool has_number(const Row& row) {
  return std::any_of(row.cells.begin(), row.cells.end(), looks_numeric);
}

}  // namespace

/// libcsv, fed a line at a time so that rows keep their line numbers. It takes longer than all the
/// rest of reading, so a line with no quote is simply cut at its separators.
class CsvTable::Splitter {
 public:
  explicit Splitter(char separator) : separator_(separator) {
    csv_init(&parser_, 0);
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, 1 << 16);
  }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  /// Whether the row is whole. If not, a quoted cell goes on in the next line.
  bool feed(std::string_view line, Row& row) {
    if (whole_) row.width = 0;
    row_ = &row;
    if (whole_ && line.find('"') == std::string_view::npos) {
      for (std::size_t end = 0; (end = line.find(separator_)) != std::string_view::npos;
           line.remove_prefix(end + 1))
        add(line.substr(0, end));
      add(line);
      on_row(0, this);
      return true;
    }
    whole_ = false;
    for (const std::string_view part : {line, std::string_view("\n")}) {
      if (csv_parse(&parser_, part.data(), part.size(), on_cell, on_row, this) != part.size()) {
        throw std::bad_alloc();
      }
    }
    return whole_;
  }

 private:
  static void on_cell(void* text, std::size_t size, void* state) {
    static_cast<Splitter*>(state)->add({static_cast<const char*>(text), size});
  }
  void add(std::string_view cell) {
    if (cell.empty() || !is_visible(cell.front()) || !is_visible(cell.back())) cell = trimmed(cell);
    Row& row = *row_;
    if ((separator_ == ' ' && cell.empty()) || row.width > most_columns) return;
    // The apostrophe that keeps a spreadsheet from running a formula is no part of the text.
    if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) cell.remove_prefix(1);
    if (row.width == row.cells.size()) row.cells.emplace_back();
    std::string& kept = row.cells[row.width++];
    kept.clear();
    kept.append(cell);
  }
  static void on_row(int, void* state) {
    auto& self = *static_cast<Splitter*>(state);
    std::vector<std::string>& cells = self.row_->cells;
    cells.resize(self.row_->width);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    self.whole_ = true;
  }

  csv_parser parser_{};
  char separator_;
  bool whole_ = true;
  Row* row_ = nullptr;
};

CsvTable::CsvTable(Input input) : lines_(std::move(input)) {
  std::size_t bytes = 0;
  std::string_view line;
  while (unread_.size() < preview_rows && (bytes < preview_bytes || unread_.size() < 2) &&
         lines_.next(line)) {
    if (unread_.empty() && is_comment(line)) {
      comment_ = {lines_.number(), std::string(line)};
      continue;
    }
    if (trimmed(line).empty()) continue;
    unread_.emplace_back(lines_.number(), line);
    bytes += line.size();
  }
  separator_ = find_separator(unread_);
  splitter_ = std::make_unique<Splitter>(separator_);
  for (Row row; (!unread_.empty() || preview_.size() < 2) && read_row(row);)
    preview_.push_back(row);
  if (preview_.empty()) fail(0, "the file has no rows");
}

CsvTable::~CsvTable() = default;

/// The separator that gives most lines one width. Of equals the first wins, because decimal commas
/// can look like separators, and spaces are used only where nothing else splits most lines.
char CsvTable::find_separator(const std::deque<Numbered>& lines) {
  char best = ',';
  std::size_t best_count = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    Splitter splitter(separator);
    std::vector<std::size_t> widths;
    std::size_t rows = 0;
    Row row;
    for (const auto& [number, line] : lines) {
      if (line.starts_with("# ") || !splitter.feed(line, row)) continue;
      ++rows;
      if (row.width > 1) widths.push_back(row.width);
    }
    const std::size_t count = commonest(widths).second;
    if (separator == ' ' && (2 * best_count >= rows || 2 * count <= rows)) break;
    if (count > best_count) std::tie(best, best_count) = std::pair(separator, count);
  }
  return best;
}

bool CsvTable::read_row(Row& row) {
  bool inside_quotes = false;
  std::int64_t bytes = 0;
  row.blanks_above = 0;
  while (true) {
    Numbered kept;
    std::string_view line;
    if (!unread_.empty()) {
      kept = std::move(unread_.front());
      unread_.pop_front();
      line = kept.second;
    } else if (lines_.next(line)) {
      kept.first = lines_.number();
    } else if (inside_quotes) {
      fail(row.line, "a quote opens in this row and never closes");
    } else {
      return false;
    }
    if (!inside_quotes) {
      if (trimmed(line).empty() || line == "```") continue;
      row.line = kept.first;
      bytes = 0;
    }
    bytes += std::ssize(line) + 1;
    if (inside_quotes && bytes > longest_line)
      fail(row.line, "a quote opens in this row and does not close within 64 MiB");
    inside_quotes = !splitter_->feed(line, row);
    if (row.width > most_columns)
      fail(row.line, "the row has more than the limit of 4 million cells");
    if (inside_quotes) continue;
    if (row.cells.empty()) {
      ++row.blanks_above;
    } else if (separator_ == ' ' ? row[0] != "#"
                                 : row.cells.size() > 1 || !row[0].starts_with("# ")) {
      return true;
    }
  }
}

bool CsvTable::next(Row& row) {
  if (preview_.empty()) return read_row(row);
  row = std::move(preview_.front());
  preview_.pop_front();
  return true;
}

bool CsvTable::next_if(Row& row, std::size_t leading,
                       const std::function<bool(std::string_view)>& take) {
  std::string_view line;
  if (!preview_.empty() || !unread_.empty() || !lines_.next(line)) return false;
  std::size_t rest = 0;
  for (std::size_t i = 0; i < leading && rest <= line.size(); ++i)
    rest = std::min(line.find(separator_, rest), line.size()) + 1;
  const std::string_view start = line.substr(0, rest == 0 ? 0 : rest - 1);
  if (rest <= line.size() && start.find_first_of("\"#") == std::string_view::npos &&
      splitter_->feed(start, row) && row.cells.size() == leading && take(line.substr(rest))) {
    row.line = lines_.number();
    row.blanks_above = 0;
    return true;
  }
  unread_.emplace_back(lines_.number(), line);
  return false;
}

Row CsvTable::last_comment() const {
  Row row{.line = comment_.first};
  return Splitter(separator_).feed(comment_.second, row) ? row : Row();
}

Row CsvTable::split_comment(char separator) const {
  std::string text = comment_.second;
  if (separator == ' ') {
    std::replace_if(
        text.begin(), text.end(),
        [](char c) { return c == '\t' || c == '"' || c == ',' || c == ';'; }, ' ');
  }
  if (const std::size_t mark = text.find("# "); mark != std::string::npos) text.erase(mark, 2);
  Row row{.line = comment_.first};
  return Splitter(separator).feed(text, row) ? row : Row();
}

void CsvTable::find_start(const RowTest& is_header, Notes& notes) {
  std::vector<std::size_t> widths;
  widths.reserve(preview_.size());
  for (const Row& row : preview_) widths.push_back(row.cells.size());
  const std::size_t usual = commonest(widths).first;

  // Past two rows that look like data, a header's name is just some cell's text.
  auto start = preview_.begin();
  const auto heads = [&](const Row& row) {
    return row.cells.size() + 1 >= usual && (row.cells.size() > 1 || usual == 1) && is_header(row);
  };
  for (int data_rows = 0; start != preview_.end() && !heads(*start); ++start) {
    if (start->cells.size() >= usual && has_number(*start) && ++data_rows == 2)
      start = preview_.end() - 1;
  }
  const bool found = start != preview_.end();
  // Without a known header, only a row of one text is surely no part of a wider table.
  if (!found) {
    start = std::find_if(preview_.begin(), preview_.end(), [&](const Row& row) {
      return row.cells.size() > 1 || usual == 1 || (row.width >= usual && has_number(row)) ||
             looks_like_date(row[0]);
    });
  }
  if (start != preview_.begin()) {
    notes.push_back(fmt::format("Skipped {} row(s) above the table in {}.",
                                start - preview_.begin(), path().filename().string()));
  }
  preview_.erase(preview_.begin(), start);
  if (found || comment_.second.empty()) return;
  for (const char separator : {separator_, ' '}) {
    Row header = split_comment(separator);
    if (header.cells.size() == usual && is_header(header))
      return preview_.push_front(std::move(header));
  }
}

void CsvTable::require_within(const Row& row, std::size_t columns) const {
  if (row.cells.size() > columns) fail_width(row, columns);
}

void CsvTable::fail_width(const Row& row, std::size_t columns) const {
  fail(row.line,
       fmt::format("the row has {} cells, but the table has {} columns", row.width, columns));
}

}  // namespace halograph
