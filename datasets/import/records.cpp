#include "import/records.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>

#include <halograph/graph/host_threads.hpp>
#include <halograph/kernels/error.hpp>

#include "import/dates.hpp"
#include "import/limits.hpp"
#include "import/numbers.hpp"

namespace halograph {
namespace {

/// Whether a cell is what `Cutter` would make of it.
bool is_plain(std::string_view cell) {
  const auto plain = [](char letter) { return static_cast<signed char>(letter) > '\''; };
  return !cell.empty() && plain(cell.front()) && plain(cell.back());
}

/// Parses one block after another, under codes of its own.
struct Parser {
  Parser(const Schema& given, const NumberReader& reader)
      : schema(given),
        cutter(given.table.input(), given.table.separator()),
        numbers(reader),
        keys(given.keys.size()),
        shared_codes(keys.size()),
        cells(given.width()),
        value_at(given.width(), -1) {
    block.codes.resize(keys.size());
    for (std::size_t i = 0; i < schema.values.size(); ++i)
      overlap =
          std::exchange(value_at[schema.values[i]], static_cast<std::int32_t>(i)) >= 0 || overlap;
    for (const Schema::Key& key : schema.keys) {
      for (const std::size_t column : key.columns) overlap = overlap || value_at[column] >= 0;
    }
  }

  void parse(std::string_view text, TextPlace place, bool last) {
    block.lines.clear();
    block.values.clear();
    block.blanks.clear();
    for (std::vector<std::int32_t>& codes : block.codes) codes.clear();
    texts.clear();
    first_line = place.lines_before;
    cutter.start(text, place);
    for (std::string_view line; cutter.next(line);) {
      if (!cutter.inside_quotes() && !overlap && !footer && read_plain(line)) continue;
      if (cutter.split(line)) read_row(cutter.row(), last);
    }
    if (last) cutter.require_closed();
  }

  /// The quick way through a line without quotes, padding or unusual numbers.
  bool read_plain(std::string_view line) {
    const std::size_t first = block.values.size();
    block.values.resize(first + schema.values.size());
    const char separator = schema.table.separator();
    const char* at = line.begin();
    bool fits = true;
    bool filled = false;
    for (std::size_t column = 0; fits && column < cells.size(); ++column) {
      if (column > 0 && (at == line.end() || *at++ != separator)) fits = false;
      double* value = value_at[column] < 0 ? nullptr : &block.values[first + value_at[column]];
      if (value != nullptr && numbers.read_plain(at, line.end(), *value)) {
        filled = true;
        continue;
      }
      const std::string_view rest(at, line.end());
      const std::string_view cell = cells[column] = rest.substr(0, rest.find(separator));
      at = cell.end();
      filled = filled || (column > 0 && !cell.empty());
      fits = fits && (cell.empty() ? separator != ' ' : is_plain(cell));
      if (value == nullptr) continue;
      *value = std::nan("");
      fits = fits && (means_missing(cell) || (!has_digit(cell) && !plain_number(cell) &&
                                              texts.contains(value_at[column])));
    }
    if (fits && filled && at == line.end()) return add_keys(cutter.place().lines_before);
    block.values.resize(first);
    return false;
  }

  void read_row(const Row& row, bool last) {
    if (row.cells.empty()) return block.blanks.push_back(block.lines.size());
    const bool timed = schema.columns_of(Role::time) == Columns{0} || schema.key(Role::source);
    if (last && (row.width < cells.size() || timed) && cells.size() > 1 && is_remark(row)) {
      if (!footer) footer = row;
      return;
    }
    if (footer) schema.table.fail_width({footer->line, {}, 1}, cells.size());
    if (row.cells.size() > cells.size() || (row.width < cells.size() && !schema.short_rows))
      schema.table.fail_width(row, cells.size());
    const std::vector<std::string>& words = schema.table.input().layout().missing_words;
    for (std::size_t i = 0; i < schema.values.size(); ++i) {
      const std::string_view cell = row[schema.values[i]];
      const auto value = std::ranges::count(words, cell) > 0
                             ? std::nan("")
                             : numbers.parse(cell, row.line, schema.header[schema.values[i]]);
      if (!value) texts.try_emplace(i, row.line, cell);
      block.values.push_back(value.value_or(std::nan("")));
    }
    for (std::size_t column = 0; column < cells.size(); ++column) cells[column] = row[column];
    add_keys(row.line);
  }

  bool add_keys(std::int64_t line) {
    block.lines.push_back(static_cast<std::int32_t>(line));
    for (std::size_t key = 0; key < keys.size(); ++key) {
      const auto& [role, columns] = schema.keys[key];
      const bool time = role == Role::time || role == Role::end_time;
      std::string_view text = cells[columns[0]];
      if (columns.size() > 1 || (time && schema.to_minutes)) {
        joined = text;
        for (const std::size_t column : std::span(columns).subspan(1)) {
          if (time || (!joined.empty() && !cells[column].empty())) joined += time ? ' ' : '/';
          joined += cells[column];
        }
        if (time && schema.to_minutes) drop_seconds(joined);
        text = joined;
      }
      block.codes[key].push_back(keys[key].add(text, line));
    }
    return true;
  }

  /// Moves the block to its true lines, and to the codes of all blocks.
  void share(Records& records, std::int64_t lines_before) {
    const std::int64_t shift = lines_before - first_line;
    for (std::int32_t& line : block.lines) line += static_cast<std::int32_t>(shift);
    for (std::size_t key = 0; key < keys.size(); ++key) {
      std::vector<std::int32_t>& shared = shared_codes[key];
      const auto known = static_cast<std::int32_t>(shared.size());
      bool returns = false;
      for (std::size_t i = known; i < keys[key].lines.size(); ++i)
        shared.push_back(records.keys[key].add(keys[key].texts()[i], keys[key].lines[i] + shift));
      for (std::int32_t& code : block.codes[key]) {
        returns = returns || code < known;
        code = shared[code];
      }
      // A sorted log never comes back to a time, and a small table of them stays in the cache.
      if (returns || known == 0 || !schema.to_minutes) continue;
      keys[key] = {};
      shared.clear();
    }
    for (const auto& [value, text] : texts)
      records.texts.try_emplace(value, text.first + shift, text.second);
    if (!footer) return;
    schema.table.notes().push_back(
        fmt::format("Left out the remark {} below the table, on line {}.", shown((*footer)[0]),
                    footer->line + shift));
  }

  const Schema& schema;
  Cutter cutter;
  NumberReader numbers;
  std::vector<DistinctTexts> keys;
  std::vector<std::vector<std::int32_t>> shared_codes;
  std::vector<std::string_view> cells;
  std::vector<std::int32_t> value_at;  ///< For each column, its place among the values, or -1.
  bool overlap = false;                ///< Whether a column has two roles.
  std::string joined;
  std::int64_t first_line = 0;
  RecordBlock block;
  decltype(Records::texts) texts;
  std::optional<Row> footer;
};

/// A block that is parsed before it is known what those above it hold.
struct Job {
  std::string text;
  std::size_t offset = 0;
  bool last = false;
  std::unique_ptr<Parser> parser;
  std::future<void> parsed;

  /// Whether it parsed without an error.
  bool wait() {
    try {
      parsed.get();
      return true;
    } catch (const Error&) {
      return false;
    }
  }
};

}  // namespace

Records read_records(const Schema& schema,
                     const std::function<void(RecordBlock&, const Records&)>& visit) {
  Records records{schema, std::vector<DistinctTexts>(schema.keys.size())};
  Text& text = schema.table.text();
  NumberReader numbers(schema.table, schema.values);
  std::vector<Job> jobs(std::min(host_threads() + 2, 10));
  TextPlace place;
  std::tie(jobs[0].text, place) = schema.table.take_text();
  std::int64_t lines = place.lines_before;
  const auto launch = [&](Job& job, std::size_t offset) {
    if (!job.parser) job.parser = std::make_unique<Parser>(schema, numbers);
    job.offset = offset;
    job.last = text.ended();
    job.parsed = std::async(job.last ? std::launch::deferred : std::launch::async, [&job] {
      job.parser->parse(job.text, {job.offset, 0}, job.last);
    });
  };
  const auto launch_next = [&](Job& job) {
    job.text.clear();
    if (text.append_to(job.text)) launch(job, 0);
  };
  launch(jobs[0], place.offset);
  std::for_each(jobs.begin() + 1, jobs.end(), launch_next);

  std::unique_ptr<Parser> inside_quotes;
  for (std::size_t turn = 0; jobs[turn].parsed.valid(); turn = (turn + 1) % jobs.size()) {
    Job& job = jobs[turn];
    // The blocks above decide an error's line, the decimal mark and whether a quote is open.
    if (!job.wait() || inside_quotes || !numbers.agree(job.parser->numbers)) {
      job.parser =
          inside_quotes ? std::move(inside_quotes) : std::make_unique<Parser>(schema, numbers);
      job.parser->parse(job.text, {job.offset, lines}, job.last);
      numbers.agree(job.parser->numbers);
    }
    Parser& parser = *job.parser;
    const std::int64_t count = parser.cutter.place().lines_before - parser.first_line;
    if (lines + count > most_rows) schema.table.fail(0, "the limit is 2 billion lines");
    parser.share(records, std::exchange(lines, lines + count));
    visit(parser.block, records);
    if (parser.cutter.inside_quotes()) inside_quotes = std::move(job.parser);
    launch_next(job);
  }
  return records;
}

const std::vector<std::string>& Records::texts_of(Role role) const {
  static const std::vector<std::string> none;
  const std::optional<std::size_t> key = schema.key(role);
  return key ? keys[*key].texts() : none;
}

TimeColumn Records::times(Role role) const {
  const std::optional<std::size_t> key = schema.key(role);
  return {schema.table.path(), schema.names(schema.columns_of(role)),
          key ? keys[*key] : DistinctTexts()};
}

void Records::require_filled(Role role, std::string_view what) const {
  const std::optional<std::size_t> key = schema.key(role);
  if (!key || keys[*key].find("") < 0) return;
  const std::int64_t line = keys[*key].lines[keys[*key].find("")];
  schema.table.fail(line,
                    fmt::format("the row has no {}: fill it in, or {}", what, way_to_skip(line)));
}

void Records::refuse_text(std::size_t value, std::string_view way_out) const {
  const auto& [line, cell] = texts.at(value);
  refuse_cell(schema.table, line, cell, schema.header[schema.values[value]],
              fmt::format("is not a number. {}, or {}", way_out, way_to_skip(line)));
}

}  // namespace halograph
