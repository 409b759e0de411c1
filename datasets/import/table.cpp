#include "import/table.hpp"

#include <csv.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <bit>
#include <map>

#include <halograph/core/host_limits.hpp>

#include "import/memory_file.hpp"
#include "import/times.hpp"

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
  // A spreadsheet's errors, such as #DIV/0!, are cells.
  const std::string_view word = line.substr(0, line.find_first_of("\",;\t| "));
  const bool error = word == "#N/A" || word.ends_with('!') || word.ends_with('?');
  return (line.starts_with('#') && !error) || line.starts_with('%') || line.starts_with("```") ||
         line.starts_with("sep=");
}

/// A bit for each of the 64 bytes from `at` on that is the separator or a line feed. Searching for
/// one cell's end after another would make each search wait for the last.
std::uint64_t cell_ends(const char* at, char separator) {
  std::uint64_t bits = 0;
#ifdef __SSE2__
  for (int i = 0; i < 64; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at + i));
    const __m128i ends = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator)) |
                         _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n'));
    bits |= static_cast<std::uint64_t>(_mm_movemask_epi8(ends)) << i;
  }
#else
  std::array<char, 64> bytes;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    bytes[i] = static_cast<char>((at[i] == separator) | (at[i] == '\n'));
  // The product gathers the lowest bits of eight bytes in the highest byte.
  for (const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 8> >(bytes))
    bits = bits >> 8U | (word * 0x0102040810204080 & 0xff00000000000000);
#endif
  return bits;
}

/// Whether it has no space, quote or mark of a comment at an end. All sort up to the apostrophe.
bool is_bare(std::string_view cell) {
  return !cell.empty() && static_cast<signed char>(cell.front()) > '\'' &&
         static_cast<signed char>(cell.back()) > '\'';
}

/// Takes the spaces and quotes off a cell, unless it needs more than that.
std::optional<std::string_view> plain_text(std::string_view cell) {
  if (cell.ends_with('\r')) cell.remove_suffix(1);
  if (cell.size() > 1 && cell[0] == '"' && cell.find('"', 1) == cell.size() - 1)
    cell = cell.substr(1, cell.size() - 2);
  if (is_bare(cell)) return cell;
  cell = trimmed(cell);
  if (cell.starts_with('"') || cell.starts_with('\'') || cell == "#") return std::nullopt;
  return cell;
}

}  // namespace

std::span<const std::string_view> Cutter::next_plain(std::size_t width) {
  constexpr std::size_t batch = 1000;
  plain.resize(batch + width + 1);
  std::string_view* row = plain.data();
  std::string_view* next = row;
  const char* start = text.data() + place.offset;
  const char* row_start = start;
  const char* const stop = text.data() + text.size();
  const auto cut = [&, spaces = separator == ' ', full = row + batch](const char* end) {
    std::string_view cell(std::exchange(start, end + 1), end);
    if (is_bare(cell)) [[likely]] {
      *next++ = cell;
    } else {
      // This separator lies within quotes.
      if (*end != '\n' && cell.size() < 1000 && cell.starts_with('"') && cell.rfind('"') == 0) {
        start = cell.data();
        return true;
      }
      const auto inner = cell.empty() ? cell : plain_text(cell);
      if (!inner) return false;
      if (!inner->empty() || (!spaces && next < row + width)) *next++ = *inner;
      // A row of one cell may be a comment or a remark.
      if (*end == '\n' && (inner->empty() || next == row + 1) &&
          (next == row || std::all_of(row + 1, next, std::mem_fn(&std::string_view::empty))))
        return false;
    }
    if (*end != '\n') return next <= row + width;
    if (next != row + width) return false;
    row_start = start;
    row = next;
    return row < full;
  };
  std::array<char, 64> tail{};
  bool goes_on = width > 1;
  for (const char* at = start; goes_on && at < stop;
       at += std::min<std::ptrdiff_t>(64, stop - at)) {
    if (stop - at < 64) std::copy(at, stop, tail.begin());
    for (std::uint64_t ends = cell_ends(stop - at < 64 ? tail.data() : at, separator);
         goes_on && ends != 0; ends &= ends - 1)
      goes_on = cut(at + std::countr_zero(ends));
  }
  line = place.lines_before + 1;
  place = {static_cast<std::size_t>(row_start - text.data()),
           place.lines_before + (row - plain.data()) / static_cast<std::int64_t>(width)};
  return {plain.data(), row};
}

bool Cutter::next() {
  const auto on_cell = [](void* bytes, std::size_t size, void* data) {
    Cutter& self = *static_cast<Cutter*>(data);
    std::string_view cell = trimmed({static_cast<const char*>(bytes), size});
    // The apostrophe that keeps a spreadsheet from running a formula is no part of the text.
    if (cell.starts_with('\'') && cell.find_first_of("=+-@") == 1) cell.remove_prefix(1);
    if (self.cells.size() <= most_columns && (self.separator != ' ' || !cell.empty()))
      self.cells.emplace_back(self.unquoted.emplace_back(cell));
  };
  // Until the row ends, `filled` is past all cells.
  const auto on_row = [](int, void* self) { static_cast<Cutter*>(self)->filled = 0; };
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, void (*)(csv_parser*)> owner(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, block_bytes);
  for (TextPlace end = place; end.offset < text.size();) {
    const std::string_view own(&text[end.offset], text.find('\n', end.offset) + 1 - end.offset);
    const bool starts = end.offset == place.offset;
    end = {end.offset + own.size(), end.lines_before + 1};
    if (starts) {
      const std::string_view whole =
          trimmed(own.substr(0, own.size() - (own.ends_with("\r\n") ? 2 : 1)));
      if (whole.empty() || whole == "```") {
        place = end;
        continue;
      }
      line = end.lines_before;
      filled = SIZE_MAX;
      cells.clear();
      unquoted.clear();
    }
    if (csv_parse(&parser, own.data(), own.size(), on_cell, on_row, this) != own.size())
      throw std::bad_alloc();
    if (cells.size() > most_columns)
      table.fail(line, "the row has more than the limit of 4 million cells");
    if (filled > 0 && end.offset - place.offset > longest_line)
      table.fail(line, "a quote opens in this row and does not close within 64 MiB");
    if (filled > 0) continue;
    place = end;
    for (filled = cells.size(); filled > 0 && cells[filled - 1].empty();) --filled;
    const bool comment =
        filled > 0 &&
        (separator == ' ' ? cells[0] == "#" : filled == 1 && cells[0].starts_with("# "));
    if (!comment) return true;
  }
  return false;
}

Row Cutter::row(TextPlace before) const {
  Row own{line, Texts(filled), cells.size(), before};
  for (std::size_t i = 0; i < filled; ++i) own.cells[i] = table.text.composed(cells[i], line);
  return own;
}

void Cutter::require_closed() const {
  if (place.offset < text.size()) table.fail(line, "a quote opens in this row and never closes");
}

Table::Table(Input file, std::string_view separators) : input(std::move(file)) {
  if (input.memory != nullptr) {
    preview = preview_of(*this, preview_rows);
    return;
  }
  const auto wanted = [](std::size_t bytes) { return bytes < preview_bytes ? preview_rows : 2; };
  while (std::cmp_less_equal(std::ranges::count(block, '\n'), wanted(block.size())) &&
         text.append_to(block)) {
  }
  TextPlace top;
  for (; top.offset < block.size();
       top = {block.find('\n', top.offset) + 1, top.lines_before + 1}) {
    const std::string line = text.composed(
        std::string_view(&block[top.offset], &block[block.find_first_of("\r\n", top.offset)]),
        top.lines_before + 1);
    if (!is_comment(line) && !trimmed(line).empty()) break;
    if (is_comment(line) && trimmed(line) != "#") comment_ = {top.lines_before + 1, line};
  }
  find_separator(separators, top);
  if (input.layout.file.empty()) input.draft.separator = separator;
  Cutter cutter{*this, separator, block, preview_end = top};
  while (preview.size() < wanted(preview_end.offset)) {
    if (!cutter.next()) {
      if (text.append_to(block)) continue;
      cutter.require_closed();
      break;
    }
    if (cutter.filled > 0) preview.push_back(cutter.row(std::exchange(preview_end, cutter.place)));
  }
  if (preview.empty()) fail(0, "the file has no rows");
}

/// The separator that gives most lines one width. Of equals the first wins, because decimal commas
/// can look like separators, and spaces are used only where nothing else splits most lines.
void Table::find_separator(std::string_view separators, TextPlace top) {
  if (separators.size() == 1) separator = separators[0];
  std::size_t best = 0;
  for (const char candidate : separators) {
    if (block.find(candidate, top.offset) == std::string::npos) continue;
    Cutter cutter{*this, candidate, block, top};
    std::map<std::size_t, std::size_t> widths;
    std::size_t rows = 0;
    while (rows < preview_rows && cutter.next()) {
      if (cutter.filled > 0 && cutter.cells[0].starts_with("# ")) continue;
      ++rows;
      if (cutter.cells.size() > 1) ++widths[cutter.cells.size()];
    }
    const std::size_t count = commonest(widths).second;
    if (candidate == ' ' && (2 * best >= rows || 2 * count <= rows)) break;
    if (count > best) std::tie(separator, best) = std::pair(candidate, count);
  }
}

Row Table::take_row() {
  Row row = std::move(preview.front());
  preview.pop_front();
  return row;
}

Row Table::last_comment(char between, bool with_mark) const {
  std::string line = comment_.second + '\n';
  const auto splits = [](char c) { return c == '\t' || c == '"' || c == ',' || c == ';'; };
  if (between == ' ') std::ranges::replace_if(line, splits, ' ');
  if (const std::size_t mark = line.find("# "); !with_mark && mark != std::string::npos)
    line.erase(mark, 2);
  Cutter cutter{*this, between, line, {0, comment_.first - 1}};
  return cutter.next() ? cutter.row(preview.empty() ? TextPlace() : preview[0].place) : Row();
}

std::size_t Table::expected_rows() const {
  if (input.memory != nullptr) return input.memory->rows;
  if (preview.empty()) return 0;
  const std::size_t bytes = preview_end.offset - preview[0].place.offset + 1;
  // Later rows may be far longer, and room for all that would be refused.
  const double most = most_host_memory() / static_cast<double>(64 + 16 * preview[0].width);
  return std::min(input.file_bytes * preview.size() / bytes / 2 * 3,
                  static_cast<std::size_t>(std::min(most, 2e9)));
}

void Table::find_start(const std::function<bool(const Row&)>& is_header) {
  if (input.memory != nullptr) return;
  std::map<std::size_t, std::size_t> widths;
  for (const Row& row : preview) ++widths[row.cells.size()];
  const std::size_t usual = commonest(widths).first;

  // Past two rows that look like data, a header's name is just some cell's text.
  auto start = preview.begin();
  const auto heads = [&](const Row& row) {
    return row.cells.size() + 1 >= usual && (row.cells.size() > 1 || usual == 1) && is_header(row);
  };
  for (int data_rows = 0; start != preview.end() && !heads(*start); ++start) {
    if (start->cells.size() >= usual && start->count(looks_numeric) > 0 && ++data_rows == 2)
      start = preview.end() - 1;
  }
  const bool found = start != preview.end();
  // Without a known header, only a row of one text is surely no part of a wider table.
  if (!found) {
    start = std::ranges::find_if(preview, [&](const Row& row) {
      return row.cells.size() > 1 || usual == 1 || (row.width >= usual && looks_numeric(row[0])) ||
             looks_like_date(row[0]);
    });
    // So are short rows of text above a full one, as in a pivot table.
    const auto is_text = [](const Row& row) { return row.count(has_digit) == 0; };
    const auto full = std::ranges::find_if(
        preview, [&](const Row& row) { return row.cells.size() + 1 >= usual || !is_text(row); });
    if (full != preview.end() && full->cells.size() == usual && full->count(looks_numeric) == 0)
      start = std::max(start, full);
  }
  if (start != preview.begin())
    input.draft.note("Skipped {} row(s) above the table in {}.", start - preview.begin(),
                     input.path.filename().string());
  preview.erase(preview.begin(), start);
  if (found || input.layout.header == Header::absent) return;
  for (const char between : {separator, ' '}) {
    Row header = last_comment(between, false);
    if (header.cells.size() != usual || !is_header(header)) continue;
    if (header[0].starts_with('#')) header.cells[0].erase(0, 1);
    return preview.push_front(header);
  }
}

}  // namespace halograph
