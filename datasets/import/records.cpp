#include <condition_variable>

#include <halograph/graph/host_threads.hpp>

#include "import/memory_file.hpp"
#include "import/near_times.hpp"
#include "import/schema.hpp"

namespace halograph {
namespace {

/// Whether a row's only text could be a remark below a table, since it starts like no number.
bool is_remark(std::string_view cell) {
  return !has_digit(cell.substr(0, 1)) && !looks_like_date(cell) && !looks_numeric(cell);
}

/// Parses a block of text before it is known what those above it hold. So it has codes of its own,
/// and counts lines from the block's start.
struct Parser {
  const Schema& schema;
  NumberReader numbers;
  std::string text{};
  TextPlace start{};
  TextPlace stop{};
  bool last = false;
  /// A table in memory has some of its rows in place of text.
  std::optional<FrameCutter> frame{};
  Range frame_rows{};
  Records own{.keys = std::vector<TextColumn>(schema.keys.size())};
  /// For each key, what its own codes are among those of all blocks.
  std::vector<CodeMap> shared{schema.keys.size()};
  Columns used_keys{};
  Row footer{};
  std::vector<NearTimeCoder> coders{schema.keys.size()};
  QuickNumbers quick{};
  /// Whether it could pass for a row, as it stands again where files were joined.
  bool header_passes = !schema.has(Role::time) && schema.header.count(looks_numeric) == 0;

  void parse() {
    own = {.keys = std::move(own.keys), .values = std::move(own.values)};
    own.values.clear();
    used_keys.clear();
    for (std::size_t key = 0; key < own.keys.size(); ++key) {
      own.keys[key].codes.clear();
      if (!schema.keys[key].empty()) used_keys.push_back(key);
    }
    footer = {};
    schema.table.input.memory != nullptr ? parse_frame() : parse_text();
  }

  void parse_frame() {
    if (!frame) frame.emplace(schema);
    for (Range rows{0, frame_rows.begin}; rows.end < frame_rows.end;) {
      rows = frame->cut({rows.end, frame_rows.end});
      if (rows.size() == 0) {
        own.blanks.push_back(own.count);
        ++rows.end;
        continue;
      }
      quick.start(frame->written);
      add_rows(frame->cells, line_in_frame(rows.begin));
      frame->copy_numbers(rows, std::span(own.values).last(rows.size() * schema.values.size()));
    }
  }

  void parse_text() {
    quick.start(text);
    Cutter cutter{schema.table, schema.table.separator, text, start};
    while (true) {
      std::span<const std::string_view> cells = cutter.next_plain(schema.width());
      if (cells.empty() && !cutter.next()) break;
      if (cells.empty() && !is_row(cutter)) continue;
      if (cells.empty()) cells = cutter.cells;
      if (footer.line > 0) refuse_width(footer.line, 1);
      if (header_passes) require_no_header(cells, cutter.line);
      add_rows(cells, cutter.line);
    }
    if (last) cutter.require_closed();
    stop = cutter.place;
  }

  /// Whether it is one of the table's rows. If so, it gets the table's width.
  bool is_row(Cutter& row) {
    if (row.filled == 0) own.blanks.push_back(own.count);
    if (row.filled == 0) return false;
    const std::size_t width = schema.width();
    const bool keyed =
        std::ranges::equal(schema[Role::time], std::array{0U}) || schema.has(Role::source);
    if (last && (row.cells.size() < width || keyed) && width > 1 && row.filled == 1 &&
        is_remark(row.cells[0])) {
      if (footer.line == 0) footer = row.row();
      return false;
    }
    if (row.filled > width || (row.cells.size() < width && !schema.short_rows))
      refuse_width(row.line, row.cells.size());
    row.cells.resize(width);
    return true;
  }

  [[noreturn]] void refuse_width(std::int64_t line, std::size_t cells) const {
    const std::deque<Row>& first = schema.table.preview;
    if (first.size() > 1 && std::ranges::all_of(first, [&](const Row& row) {
          return row.cells.size() > schema.width();
        }))
      schema.table.fail(line,
                        "the rows have {} cells, but the header has {}. Give --skip-lines {} "
                        "--header no, and name columns by their numbers",
                        cells, schema.width(), schema.header.line);
    schema.table.fail(line, "the row has {} cells, but the table has {} columns. Correct it, or {}",
                      cells, schema.width(), way_to_skip(line));
  }

  // These take whole rows, each on the line after the last.
  void require_no_header(std::span<const std::string_view> cells, std::int64_t line) const {
    for (; !cells.empty(); cells = cells.subspan(schema.width()), ++line) {
      if (std::ranges::equal(cells.first(schema.width()), schema.header.cells))
        schema.table.fail(line, "this repeats the header: remove it, or {}", way_to_skip(line));
    }
  }

  void add_rows(std::span<const std::string_view> cells, std::int64_t line) {
    own.add_row(line);
    own.count += static_cast<std::int64_t>(cells.size() / schema.width()) - 1;
    add_values(cells, line);
    for (const std::size_t key : used_keys) add_key(cells, line, key);
  }

  [[gnu::flatten]] void add_values(std::span<const std::string_view> cells, std::int64_t line) {
    const std::size_t known = own.values.size();
    own.values.resize(own.count * schema.values.size(), schema.blank);
    double* value = own.values.data() + known;
    for (const std::size_t width = schema.width(); !cells.empty();
         cells = cells.subspan(width), ++line) {
      for (const std::size_t& column : schema.values) {
        if (!cells[column].empty() && !quick.parse(cells[column], *value, numbers))
          *value = parse_other(cells[column], line, &column - schema.values.data());
        ++value;
      }
    }
  }

  [[gnu::noinline]] double parse_other(std::string_view cell, std::int64_t line,
                                       std::size_t place) {
    const std::size_t column = schema.values[place];
    const auto found = numbers.parse(cell, line, schema.header[column]);
    if (!found && !own.words.contains(place))
      own.words[place] = {line, schema.table.text.composed(cell, line), schema.names({column})[0]};
    return found.value_or(std::nan(""));
  }

  void add_key(std::span<const std::string_view> cells, std::int64_t line, std::size_t place) {
    const Columns& columns = schema.keys[place];
    TextColumn& key = own.keys[place];
    const std::size_t known = key.codes.size();
    key.codes.resize(own.count);
    const bool time = &columns == &schema[Role::time] || &columns == &schema[Role::end_time];
    const bool numbers = schema.numbered_ends && key.is_large() &&
                         (&key == &own[Role::source] || &key == &own[Role::target]);
    const auto add_each = [&, width = schema.width()](const auto& text_of) {
      const auto code_by = [&](const auto& code_of) {
        const std::string_view* row = cells.data();
        for (std::int32_t& code : std::span(key.codes).subspan(known))
          code = code_of(text_of(std::exchange(row, row + width)), line++);
      };
      if (time && schema.near_times) {
        code_by([&](std::string_view cell, std::int64_t at) {
          return coders[place].add(key, cell, at, schema.to_minutes);
        });
      } else if (numbers) {
        code_by([&](std::string_view cell, std::int64_t at) {
          const std::optional<std::uint32_t> number = quick.counted(cell);
          return number ? ~static_cast<std::int32_t>(*number) : key.add(cell, at);
        });
      } else {
        code_by([&](std::string_view cell, std::int64_t at) { return key.add(cell, at); });
      }
    };
    for (std::size_t cell = columns[0]; !numbers && key.is_large() && cell < cells.size();
         cell += schema.width())
      key.prefetch(cells[cell]);
    if (columns.size() == 1)
      return add_each([column = columns[0]](const std::string_view* row) { return row[column]; });
    std::string joined;
    add_each([&](const std::string_view* row) {
      joined = row[columns[0]];
      for (const std::size_t column : std::span(columns).subspan(1)) {
        if (time || (!joined.empty() && !row[column].empty())) joined += time ? ' ' : '/';
        joined += row[column];
      }
      return std::string_view(joined);
    });
  }

  void forget(std::size_t key) {
    own.keys[key] = {};
    shared[key] = {};
    coders[key] = {};
  }

  /// Appends all but the values, with their true lines and the codes of all blocks.
  void share(Records& all, std::int64_t shift) {
    for (const auto& [row, line] : own.leaps) all.leaps.push_back({all.count + row, line + shift});
    for (const std::int64_t row : own.blanks) all.blanks.push_back(all.count + row);
    for (auto& [value, word] : own.words) word.line += shift;
    all.words.merge(own.words);
    all.count += own.count;
    for (const std::size_t key : used_keys) {
      TextColumn& column = own.keys[key];
      all.keys[key].add_all(column, shared[key], shift,
                            std::bind_front(&Text::composed, &schema.table.text));
      for (std::int32_t& code : column.codes)
        code = column.is_number(code) ? code : shared[key][code];
      append(all.keys[key].codes, column.codes);
      if (coders[key].halves() > 1 << 14 || column.near.size() > 1 << 20) forget(key);
    }
    if (footer.line > 0)
      schema.table.input.draft.note("Left out the remark {} below the table, on line {}.",
                                    shown(footer[0]), footer.line + shift);
  }
};

/// Runs parsers on all threads. They take turns to add their block to the records and read the
/// next.
struct BlockReader {
  const Schema& schema;
  Records& records;
  const std::function<void(std::span<double>)>& take;
  Table& table = schema.table;
  NumberReader numbers{table, schema.values};
  /// Where the next block starts, after those that have been added.
  TextPlace next = table.preview.empty() ? table.preview_end : table.preview[0].place;
  std::string inside_quotes{};
  const MemoryTable* frame = table.input.memory;
  std::int64_t frame_block = 16 + (1 << 17) / schema.width();

  std::mutex mutex{};
  std::condition_variable added_one{};
  std::int64_t started = 0;
  std::int64_t added = 0;
  bool failed = false;

  void read() {
    const bool small = frame != nullptr ? frame->rows <= frame_block : table.text.ended();
    for_each_task(std::min(host_threads(), 8), small ? 0 : INT64_MAX, [&](auto) {
      std::unique_lock lock(mutex);
      try {
        for (Parser parser{schema, numbers}; !failed && read_block(parser);) parse(parser, lock);
      } catch (...) {
        failed = true;
        added_one.notify_all();
        throw;
      }
    });
  }

  bool read_block(Parser& parser) {
    if (frame != nullptr) {
      const std::int64_t first = started * frame_block;
      if (first >= frame->rows) return false;
      parser.frame_rows = {first, std::min(first + frame_block, frame->rows)};
      table.input.report(static_cast<double>(first) / static_cast<double>(frame->rows));
      return true;
    }
    parser.text.clear();
    parser.start = {started == 0 ? next.offset : 0, 0};
    if (started == 0) parser.text = std::move(table.block);
    const bool found = started == 0 || table.text.append_to(parser.text);
    parser.last = table.text.ended();
    return found;
  }

  void parse(Parser& parser, std::unique_lock<std::mutex>& lock) {
    const std::int64_t turn = started++;
    bool parsed = true;
    lock.unlock();
    try {
      parser.parse();
    } catch (...) {
      parsed = false;
    }
    lock.lock();
    added_one.wait(lock, [&] { return failed || added == turn; });
    if (failed) return;
    // The blocks above decide an error's line, the decimal mark and whether a quote is open.
    if (!parsed || !inside_quotes.empty() || !numbers.agree(parser.numbers)) {
      for (const std::size_t key : parser.used_keys) parser.forget(key);
      parser.text.insert(0, inside_quotes);
      parser.start.lines_before = next.lines_before;
      parser.numbers = numbers;
      parser.quick = {};
      parser.parse();
      numbers.agree(parser.numbers);
    }
    inside_quotes = parser.text.substr(parser.stop.offset);
    const std::int64_t shift = next.lines_before - parser.start.lines_before;
    next.lines_before = parser.stop.lines_before + shift;
    parser.share(records, shift);
    if (std::max(next.lines_before, records.count) > most_rows)
      table.fail(0, "the limit is 2 billion lines");
    take ? take(parser.own.values) : append(records.values, parser.own.values);
    ++added;
    added_one.notify_all();
  }
};

}  // namespace

void Records::read(const Schema& schema, const std::function<void(std::span<double>)>& take) {
  Table& table = schema.table;
  path = table.input.path;
  keys.resize(schema.keys.size());
  const std::size_t expected = table.expected_rows();
  for (std::size_t key = 0; key < keys.size(); ++key) {
    keys[key].names = schema.names(schema.keys[key]);
    if (keys[key]) keys[key].codes.reserve(expected);
    if (keys[key] && schema.near_times) keys[key].near.reserve(expected);
  }
  if (!take) values.reserve(expected * schema.values.size());
  BlockReader{schema, *this, take}.read();
}

std::int64_t Records::line(std::int64_t row) const {
  const auto after = std::ranges::upper_bound(leaps, std::array{row, INT64_MAX});
  return after == leaps.begin() ? 0 : after[-1][1] + (melted ? 0 : row - after[-1][0]);
}

std::int64_t Records::keep_rows(const std::function<bool(std::int64_t)>& holds) {
  Records kept{.path = path, .keys = std::vector<TextColumn>(keys.size())};
  const std::size_t width = values.size() / std::max<std::int64_t>(count, 1);
  std::vector<std::uint32_t> rows;
  rows.reserve(count);
  kept.values.reserve(values.size());
  for (std::int64_t row = 0; row < count; ++row) {
    if (!holds(row)) continue;
    rows.push_back(row);
    kept.add_row(line(row));
    std::copy_n(values.data() + row * width, width, std::back_inserter(kept.values));
  }
  for_each_task(std::ssize(keys), count, [&](std::int64_t key) {
    if (keys[key]) kept.keys[key] = keys[key].only(rows, std::bind_front(&Records::line, &kept));
  });
  kept.words = std::move(words);
  std::swap(*this, kept);
  return kept.count - count;
}

void Records::require_filled(Role role, std::string_view what) const {
  const std::int32_t blank = (*this)[role].find("");
  if (blank < 0) return;
  const std::int64_t own = (*this)[role].lines[blank];
  fail_at(path, own, "the row has no {}: fill it in, or {}", what, way_to_skip(own));
}

void Records::require_numbers(std::string_view way_out) const {
  if (words.empty()) return;
  const auto line_of = [](auto& entry) { return entry.second.line; };
  const Word& word = std::ranges::min_element(words, {}, line_of)->second;
  const std::string_view cell = word.cell;
  const std::size_t first = std::min(cell.find_first_of("+-.0123456789"), cell.size());
  const std::size_t end = std::max(cell.find_last_of("0123456789") + 1, first);
  const std::string_view mark = trimmed(first > 0 ? cell.substr(0, first) : cell.substr(end));
  // Some marks are part of the number: accounts put a loss in brackets, or its sign last, and
  // south and west are negative.
  const bool marked = looks_numeric(cell.substr(first, end - first)) && !cell.starts_with('#') &&
                      cell.find_first_of("-(", end) == std::string::npos && !mark.ends_with('(') &&
                      !is_one_of(mark, {"k", "m", "bn", "cr", "s", "w", "\u2212", "\u2013"});
  fail_at(path, word.line, "{} in column {} is not a number. {}, or {}{}", shown(cell),
          shown(word.column), way_out, way_to_skip(word.line),
          marked ? ". To read the number alone, give --ignore-marks " + shown(mark) : "");
}

}  // namespace halograph
