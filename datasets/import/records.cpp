#include <condition_variable>
#include <future>
#include <thread>

#include <halograph/graph/host_threads.hpp>

#include "import/memory_file.hpp"
#include "import/schema.hpp"

namespace halograph {
namespace {

/// Whether a row's only text could be a remark below a table, since it starts like no number.
bool is_remark(std::string_view cell) {
  return !has_digit(cell.substr(0, 1)) && !looks_like_date(cell) && !looks_numeric(cell);
}

/// Threads that last for a whole file. One for each block would end before the system has moved it
/// to an idle core.
class Workers {
 public:
  std::future<void> run(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (std::ssize(threads_) < std::min(host_threads(), 8))
      threads_.emplace_back(std::bind_front(&Workers::work, this));
    waiting_.notify_one();
    return jobs_.emplace_back(std::move(job)).get_future();
  }

 private:
  void work(const std::stop_token& stop) {
    for (std::unique_lock lock(mutex_); waiting_.wait(lock, stop, [&] { return !jobs_.empty(); });
         lock.lock()) {
      std::packaged_task<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any waiting_;
  std::deque<std::packaged_task<void()>> jobs_;
  std::vector<std::jthread> threads_;  ///< Last, so that they end first.
};

/// Parses a block of text before it is known what those above it hold. So it has codes of its own,
/// and counts lines from the block's start.
struct Parser {
  const Schema& schema;
  NumberReader numbers;
  std::string text{};
  TextPlace start{};
  TextPlace stop{};
  bool last = false;
  Records own{.keys = std::vector<TextColumn>(schema.keys.size())};
  /// For each key, what its own codes are among those of all blocks.
  std::vector<Codes> shared{schema.keys.size()};
  Columns used_keys{};
  Row footer{};
  ToMinutes to_minutes{};
  std::future<void> parsed{};

  void parse() {
    own = {.keys = std::move(own.keys), .values = std::move(own.values)};
    own.values.clear();
    used_keys.clear();
    for (std::size_t key = 0; key < own.keys.size(); ++key) {
      own.keys[key].codes.clear();
      if (!schema.keys[key].empty()) used_keys.push_back(key);
    }
    footer = {};

    Cutter cutter{schema.table, schema.table.separator, text, start};
    while (true) {
      std::span<const std::string_view> cells = cutter.next_plain(schema.width());
      if (cells.empty() && !cutter.next()) break;
      if (cells.empty() && !is_row(cutter)) continue;
      if (cells.empty()) cells = cutter.cells;
      if (footer.line > 0) refuse_width(footer.line, 1);
      own.add_row(cutter.line);
      own.count += static_cast<std::int64_t>(cells.size() / schema.width()) - 1;
      add_values(cells, cutter.line);
      for (const std::size_t key : used_keys)
        add_key(cells, cutter.line, schema.keys[key], own.keys[key]);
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
    schema.table.fail(line, "the row has {} cells, but the table has {} columns. Correct it, or {}",
                      cells, schema.width(), way_to_skip(line));
  }

  /// These take whole rows, each on the line after the last.
  void add_values(std::span<const std::string_view> cells, std::int64_t line) {
    const std::size_t known = own.values.size();
    own.values.resize(own.count * schema.values.size(), schema.blank);
    double* value = own.values.data() + known;
    for (const std::size_t width = schema.width(); !cells.empty();
         cells = cells.subspan(width), ++line) {
      for (const std::size_t& column : schema.values) {
        if (!cells[column].empty() && !numbers.parse_plain(cells[column], *value))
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

  void add_key(std::span<const std::string_view> cells, std::int64_t line, const Columns& columns,
               TextColumn& key) {
    const std::size_t known = key.codes.size();
    key.codes.resize(own.count);
    const auto add_each = [&, width = schema.width()](const auto& text_of) {
      const std::string_view* row = cells.data();
      for (std::int32_t& code : std::span(key.codes).subspan(known))
        code = key.add(text_of(std::exchange(row, row + width)), line++);
    };
    const bool time = &columns == &schema[Role::time] || &columns == &schema[Role::end_time];
    const bool floors = time && schema.to_minutes;
    if (columns.size() == 1 && !floors)
      return add_each([column = columns[0]](const std::string_view* row) { return row[column]; });
    if (columns.size() == 1) {
      // A log has many rows in each minute, and these need no search.
      for (std::size_t at = known, cell = columns[0]; at < key.codes.size();
           ++at, ++line, cell += schema.width()) {
        const std::string_view minute = to_minutes(cells[cell]);
        key.codes[at] =
            at > known && to_minutes.repeated ? key.codes[at - 1] : key.add(minute, line);
      }
      return;
    }
    std::string joined;
    add_each([&](const std::string_view* row) {
      std::string_view cell = row[columns[0]];
      for (const std::size_t column : std::span(columns).subspan(1)) {
        if (cell.data() != joined.data()) joined = cell;
        if (time || (!joined.empty() && !row[column].empty())) joined += time ? ' ' : '/';
        cell = joined += row[column];
      }
      return floors ? to_minutes(cell) : cell;
    });
  }

  /// Whether it parsed without an error.
  bool wait() {
    try {
      parsed.get();
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  void forget(std::size_t key) {
    own.keys[key] = {};
    shared[key].clear();
  }

  /// Appends all but the values, with their true lines and the codes of all blocks.
  void share(Records& all, std::int64_t shift, std::string& latest) {
    for (const auto& [row, line] : own.leaps) all.leaps.push_back({all.count + row, line + shift});
    for (const std::int64_t row : own.blanks) all.blanks.push_back(all.count + row);
    for (auto& [value, word] : own.words) word.line += shift;
    all.words.merge(own.words);
    all.count += own.count;
    for (const std::size_t key : used_keys) {
      TextColumn& column = own.keys[key];
      const auto known = static_cast<std::int32_t>(shared[key].size());
      for (std::size_t i = known; i < column.lines.size(); ++i) {
        const std::int64_t line = column.lines[i] + shift;
        const std::string text = schema.table.text.composed(column.texts()[i], line);
        // A log's latest time is new, and a search among all would miss the cache. If it comes
        // again it gets a second code, which does a time no harm.
        const bool is_new = schema.to_minutes && &column == &own[Role::time] && text > latest;
        if (is_new) latest = text;
        if (is_new) all.keys[key].lines.push_back(line);
        shared[key].push_back(is_new ? all.keys[key].push_back(text)
                                     : all.keys[key].add(text, line));
      }
      const auto is_known = [known](std::int32_t code) { return code < known; };
      const bool returns = known == 0 || std::ranges::any_of(column.codes, is_known);
      const std::int32_t* shared_code = shared[key].data();
      for (std::int32_t& code : column.codes) code = shared_code[code];
      append(all.keys[key].codes, column.codes);
      // A sorted log never comes back to a time, and a small table of them stays in the cache.
      if (!returns && schema.to_minutes) forget(key);
    }
    if (footer.line > 0)
      schema.table.input.draft.note("Left out the remark {} below the table, on line {}.",
                                    shown(footer[0]), footer.line + shift);
  }
};

}  // namespace

std::int32_t TextColumn::add_other(std::string_view text, std::int64_t line) {
  if (++last >= std::ssize(lines) || texts()[last] != text) last = intern(text);
  if (last == std::ssize(lines)) lines.push_back(line);
  return last;
}

void Records::read(const Schema& schema, const std::function<void(std::span<double>)>& take) {
  Table& table = schema.table;
  path = table.input.path;
  keys.resize(schema.keys.size());
  for (std::size_t key = 0; key < keys.size(); ++key) {
    keys[key].names = schema.names(schema.keys[key]);
    if (keys[key]) keys[key].codes.reserve(table.expected_rows());
  }
  if (!take) values.reserve(table.expected_rows() * schema.values.size());
  if (table.input.memory != nullptr) return read_memory_table(schema, *this, take);

  NumberReader numbers(table, schema.values);
  const TextPlace first = table.preview.empty() ? table.preview_end : table.preview[0].place;
  std::deque<Parser> parsers;
  while (std::ssize(parsers) < std::min(host_threads() + 2, 10))
    parsers.push_back({schema, numbers});
  Workers workers;
  const auto launch = [&](Parser& parser, std::size_t offset) {
    parser.start = {offset, 0};
    parser.last = table.text.ended();
    const auto parse = [&parser] { parser.parse(); };
    parser.parsed = parser.last ? std::async(std::launch::deferred, parse) : workers.run(parse);
  };
  const auto launch_next = [&](Parser& parser) {
    parser.text.clear();
    if (table.text.append_to(parser.text)) launch(parser, 0);
  };
  parsers[0].text = std::move(table.block);
  launch(parsers[0], first.offset);
  std::for_each(parsers.begin() + 1, parsers.end(), launch_next);

  std::int64_t lines = first.lines_before;
  std::string inside_quotes;
  std::string latest_time;
  for (std::size_t turn = 0; parsers[turn].parsed.valid(); turn = (turn + 1) % parsers.size()) {
    Parser& parser = parsers[turn];
    // The blocks above decide an error's line, the decimal mark and whether a quote is open.
    if (!parser.wait() || !inside_quotes.empty() || !numbers.agree(parser.numbers)) {
      for (const std::size_t key : parser.used_keys) parser.forget(key);
      parser.text.insert(0, inside_quotes);
      parser.start.lines_before = lines;
      parser.numbers = numbers;
      parser.parse();
      numbers.agree(parser.numbers);
    }
    inside_quotes = parser.text.substr(parser.stop.offset);
    const std::int64_t shift = lines - parser.start.lines_before;
    lines = parser.stop.lines_before + shift;
    if (lines > most_rows) table.fail(0, "the limit is 2 billion lines");
    parser.share(*this, shift, latest_time);
    if (take) take(parser.own.values);
    if (!take) append(values, parser.own.values);
    launch_next(parser);
  }
}

std::int64_t Records::line(std::int64_t row) const {
  const auto after = std::ranges::upper_bound(leaps, std::array{row, INT64_MAX});
  return after == leaps.begin() ? 0 : after[-1][1] + (melted ? 0 : row - after[-1][0]);
}

std::int64_t Records::keep_rows(const std::function<bool(std::int64_t)>& holds) {
  Records kept{.path = path, .keys = std::vector<TextColumn>(keys.size())};
  for (std::size_t key = 0; key < keys.size(); ++key) kept.keys[key].names = keys[key].names;
  const std::size_t width = values.size() / std::max<std::int64_t>(count, 1);
  for (std::int64_t row = 0; row < count; ++row) {
    if (!holds(row)) continue;
    const std::int64_t own = line(row);
    kept.add_row(own);
    std::copy_n(values.data() + row * width, width, std::back_inserter(kept.values));
    for (std::size_t key = 0; key < keys.size(); ++key) {
      if (keys[key]) kept.keys[key].codes.push_back(kept.keys[key].add(keys[key].text(row), own));
    }
  }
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
