#include "import/table.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <map>

#include "import/dates.hpp"
#include "import/ids.hpp"
#include "import/limits.hpp"
#include "import/numbers.hpp"
#include "store/memory_limit.hpp"

namespace halograph {
namespace {

constexpr std::size_t preview_rows = 64;
constexpr std::size_t preview_bytes = std::size_t{8} << 20U;

/// The most frequent value, the larger on a tie, and how often it occurs.
std::pair<std::size_t, std::size_t> commonest(const std::map<std::size_t, std::size_t>& counts) {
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

/// Whether the text has only bytes from 1 to 127.
bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= static_cast<unsigned char>(byte | (byte - 1));
  return bits < 0x80;
}

bool has_number(const Row& row) { return std::ranges::any_of(row.cells, looks_numeric); }

}  // namespace

bool is_remark(const Row& row) {
  return row.cells.size() == 1 && !has_digit(row[0].substr(0, 1)) && !looks_like_date(row[0]) &&
         !looks_numeric(row[0]);
}

Cutter::Cutter(const Input& input, char separator)
    : input_(&input), separator_(separator), parser_(new csv_parser, [](csv_parser* parser) {
        csv_free(parser);
        delete parser;
      }) {
  csv_init(parser_.get(), 0);
  csv_set_delim(parser_.get(), separator);
  csv_set_blk_size(parser_.get(), 1 << 16);
}

void Cutter::start(std::string_view block, TextPlace place) {
  row_.line += place.lines_before - place_.lines_before;
  block_ = block;
  place_ = place;
  ascii_ = is_ascii(block.substr(place.offset));
}

bool Cutter::next(std::string_view& line) {
  if (place_.offset == block_.size()) return false;
  line = block_.substr(place_.offset, block_.find('\n', place_.offset) - place_.offset);
  place_.offset += line.size() + 1;
  if (++place_.lines_before > most_rows) fail_at(input_->path(), 0, "the limit is 2 billion lines");
  if (ascii_ || is_ascii(line)) return true;
  // macOS writes an accent apart from its letter, which would make two ids of one.
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(line.data()),
                                 std::ssize(line), &bytes, UTF8PROC_COMPOSE);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size == UTF8PROC_ERROR_NOMEM) throw std::bad_alloc();
  if (size < 0 || line.find('\0') != std::string_view::npos)
    refuse_encoding(*input_, place_.lines_before);
  line = composed_.assign(bytes, bytes + size);
  return true;
}

void Cutter::add(std::string_view cell) {
  cell = trimmed(cell);
  if ((separator_ == ' ' && cell.empty()) || row_.width > most_columns) return;
  // The apostrophe that keeps a spreadsheet from running a formula is no part of the text.
  if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) cell.remove_prefix(1);
  if (row_.width == row_.cells.size()) row_.cells.emplace_back();
  row_.cells[row_.width++] = cell;
}

/// libcsv takes longer than all the rest of reading, so a line with no quote is simply cut.
bool Cutter::split(std::string_view line) {
  if (!inside_quotes()) {
    if (trimmed(line).empty() || line == "```") return false;
    row_.line = place_.lines_before;
    row_.width = 0;
  }
  if (!inside_quotes() && line.find('"') == std::string_view::npos) {
    for (std::size_t end = 0; (end = line.find(separator_)) != std::string_view::npos;
         line.remove_prefix(end + 1))
      add(line.substr(0, end));
    add(line);
  } else {
    open_bytes_ += std::ssize(line) + 1;
    const auto on_cell = [](void* text, std::size_t size, void* self) {
      static_cast<Cutter*>(self)->add({static_cast<const char*>(text), size});
    };
    const auto on_row = [](int, void* self) { static_cast<Cutter*>(self)->open_bytes_ = 0; };
    for (const std::string_view part : {line, std::string_view("\n")}) {
      if (csv_parse(parser_.get(), part.data(), part.size(), on_cell, on_row, this) != part.size())
        throw std::bad_alloc();
    }
  }
  if (open_bytes_ > longest_line)
    fail_at(input_->path(), row_.line,
            "a quote opens in this row and does not close within 64 MiB");
  if (row_.width > most_columns)
    fail_at(input_->path(), row_.line, "the row has more than the limit of 4 million cells");
  if (inside_quotes()) return false;
  row_.cells.resize(row_.width);
  while (!row_.cells.empty() && row_.cells.back().empty()) row_.cells.pop_back();
  return separator_ == ' ' ? row_[0] != "#" : row_.cells.size() > 1 || !row_[0].starts_with("# ");
}

void Cutter::require_closed() const {
  if (inside_quotes())
    fail_at(input_->path(), row_.line, "a quote opens in this row and never closes");
}

Table::Table(Input input, Notes& notes) : text_(std::move(input), notes), notes_(notes) {
  const auto enough = [&] {
    const std::size_t lines = std::ranges::count(block_, '\n');
    return lines > (block_.size() < preview_bytes ? preview_rows : 2);
  };
  while (!enough() && text_.append_to(block_)) {
  }
  cutter_.start(block_, {});
  TextPlace top;
  for (std::string_view line; cutter_.next(line) && (is_comment(line) || trimmed(line).empty());) {
    top = cutter_.place();
    if (is_comment(line)) comment_ = {top.lines_before, std::string(line)};
  }
  separator_ = find_separator(top);
  cutter_ = Cutter(input_, separator_);
  cutter_.start(block_, top);
  for (Row row; preview_.size() < (cutter_.place().offset < preview_bytes ? preview_rows : 2) &&
                read_row(row, true);)
    preview_.push_back(row);
  if (preview_.empty()) fail(0, "the file has no rows");
}

/// The separator that gives most lines one width. Of equals the first wins, because decimal commas
/// can look like separators, and spaces are used only where nothing else splits most lines.
char Table::find_separator(TextPlace top) const {
  char best = ',';
  std::size_t best_count = 0;
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    Cutter cutter(input_, separator);
    cutter.start(block_, top);
    std::map<std::size_t, std::size_t> widths;
    std::size_t rows = 0;
    for (std::string_view line; rows < preview_rows && cutter.next(line);) {
      if (line.starts_with("# ") || !cutter.split(line)) continue;
      ++rows;
      if (cutter.row().width > 1) ++widths[cutter.row().width];
    }
    const std::size_t count = commonest(widths).second;
    if (separator == ' ' && (2 * best_count >= rows || 2 * count <= rows)) break;
    if (count > best_count) std::tie(best, best_count) = std::pair(separator, count);
  }
  return best;
}

/// With `extend`, the text that was read stays in the block.
bool Table::read_row(Row& row, bool extend) {
  const TextPlace before = cutter_.place();
  while (true) {
    for (std::string_view line; cutter_.next(line);) {
      if (!cutter_.split(line) || cutter_.row().cells.empty()) continue;
      row = cutter_.row();
      row.place = before;
      return true;
    }
    if (text_.ended()) break;
    if (!extend) block_.clear();
    const TextPlace place{block_.size(), cutter_.place().lines_before};
    text_.append_to(block_);
    cutter_.start(block_, place);
  }
  cutter_.require_closed();
  return false;
}

bool Table::next(Row& row) {
  if (preview_.empty()) return read_row(row, false);
  row = std::move(preview_.front());
  preview_.pop_front();
  return true;
}

std::pair<std::string, TextPlace> Table::take_text() {
  return {std::move(block_), preview_.empty() ? cutter_.place() : preview_[0].place};
}

Row Table::last_comment(char separator, bool with_mark) const {
  std::string text = comment_.second;
  const auto splits = [](char c) { return c == '\t' || c == '"' || c == ',' || c == ';'; };
  if (separator == ' ') std::ranges::replace_if(text, splits, ' ');
  if (const std::size_t mark = text.find("# "); !with_mark && mark != std::string::npos)
    text.erase(mark, 2);
  Cutter cutter(input_, separator);
  cutter.start("", {0, comment_.first});
  return cutter.split(text) ? cutter.row() : Row();
}

std::size_t Table::unnamed_width() const {
  const auto trails = [](const Row& row) { return row.cells.size() < row.width; };
  return preview_[0].width - (std::ranges::all_of(preview_, trails) ? 1 : 0);
}

std::size_t Table::expected_rows() const {
  std::size_t bytes = 1;
  for (const Row& row : preview_) {
    bytes += row.width;
    for (const std::string& cell : row.cells) bytes += cell.size();
  }
  // Later rows may be far longer, and room for all that would be refused.
  const double most =
      memory_limit() / static_cast<double>(64 + 8 * (preview_.empty() ? 0 : preview_[0].width));
  return std::min(input_.file_bytes() * preview_.size() / bytes / 2 * 3,
                  static_cast<std::size_t>(std::min(most, 2e9)));
}

void Table::find_start(const RowTest& is_header) {
  std::map<std::size_t, std::size_t> widths;
  for (const Row& row : preview_) ++widths[row.cells.size()];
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
    start = std::ranges::find_if(preview_, [&](const Row& row) {
      return row.cells.size() > 1 || usual == 1 || (row.width >= usual && has_number(row)) ||
             looks_like_date(row[0]);
    });
  }
  if (start != preview_.begin()) {
    notes_.push_back(fmt::format("Skipped {} row(s) above the table in {}.",
                                 start - preview_.begin(), path().filename().string()));
  }
  preview_.erase(preview_.begin(), start);
  if (found) return;
  for (const char separator : {separator_, ' '}) {
    Row header = last_comment(separator, false);
    header.place = preview_[0].place;
    if (header.cells.size() == usual && is_header(header))
      return preview_.push_front(std::move(header));
  }
}

void Table::fail_width(const Row& row, std::size_t columns) const {
  fail(row.line,
       fmt::format("the row has {} cells, but the table has {} columns. Correct it, or {}",
                   row.width, columns, way_to_skip(row.line)));
}

}  // namespace halograph
