#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "import/dates.hpp"
#include "import/limits.hpp"
#include "import/numbers.hpp"
#include "import/records.hpp"
#include "import/signals.hpp"

namespace halograph {
namespace {

using Record = SignalRows::Record;

/// Such as "12 km/h", "$5" or "(3)": a reading that is badly written, and no remark.
bool starts_like_number(std::string_view cell) {
  const std::size_t digit = cell.find_first_of("0123456789");
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return digit <= 4 && std::ranges::none_of(cell.substr(0, digit), is_letter) &&
         !looks_like_date(cell) && !looks_like_time_of_day(cell);
}

struct SignalTable {
  Schema& schema;
  const TimeHints& hints;
  SignalRows rows{.path = schema.table.path(), .layout = find_signal_roles(schema, hints)};
  std::size_t width = schema.values.size();
  std::vector<std::int32_t> blanks{};  ///< For each row of empty cells, the row below it.
  std::int32_t count = 0;

  SignalRows read() {
    rows.is_long = schema.key(Role::node) || rows.layout.times_across;
    rows.named = schema.has_header || rows.is_long;
    // Growing would copy them several times over. Room that stays unused costs no memory.
    rows.values.reserve(schema.table.expected_rows() * width);
    rows.records.resize(1);
    if (!schema.key(Role::sequence)) rows.records[0].reserve(schema.table.expected_rows());
    const Records records =
        read_records(schema, [this](RecordBlock& block, const Records&) { add(block); });
    if (count == 0) schema.fail("there are no rows below the header");
    records.require_filled(Role::sequence, "sequence");
    records.require_filled(Role::node, "node id");
    if (schema.key(Role::sequence)) rows.sequences = records.texts_of(Role::sequence);
    rows.node_ids = records.texts_of(Role::node);
    if (rows.layout.times_across) {
      melt(records);
    } else {
      // A row that holds no readings, such as one of units or totals, shows it first in its time.
      if (schema.key(Role::time)) rows.times = records.times().resolve(hints);
      if (!rows.times) count_steps();
      name_columns(records);
    }
    rows.schema = schema.describe(rows.layout.times_across ? "times"
                                  : rows.is_long           ? "readings"
                                                           : "nodes",
                                  rows.times ? rows.times->format : "");
    return std::move(rows);
  }

  void add(RecordBlock& block) {
    blank_missing(block.values, rows.layout);
    const auto huge = std::ranges::find_if(block.values, [](double value) {
      return std::abs(value) > std::numeric_limits<float>::max();
    });
    if (const std::size_t at = huge - block.values.begin(); at < block.values.size()) {
      refuse_cell(schema.table, block.lines[at / width], fmt::to_string(*huge),
                  schema.header[schema.values[at % width]],
                  "is infinite or too large. Correct it, or give it as --missing-value");
    }
    rows.values.append(block.values, rows.is_long ? 0 : width);
    for (const std::size_t row : block.blanks)
      blanks.push_back(count + static_cast<std::int32_t>(row));
    const Codes sequences = block.codes_of(schema, Role::sequence);
    const Codes nodes = block.codes_of(schema, Role::node);
    const Codes times = block.codes_of(schema, Role::time);
    for (std::size_t row = 0; row < block.lines.size(); ++row) {
      if (sequences[row] == std::ssize(rows.records)) rows.records.emplace_back();
      rows.records[sequences[row]].push_back({nodes[row], times[row], count++, block.lines[row]});
    }
  }

  [[noreturn]] static void refuse_text(const Records& records, std::size_t value) {
    records.refuse_text(
        value,
        "Correct it, give it as --missing-value, leave the column out with --ignore-columns");
  }

  /// Leaves out those that hold nothing but text.
  void name_columns(const Records& records) {
    Columns kept;
    Columns text;
    for (std::size_t value = 0; value < width; ++value) {
      const auto found = records.texts.find(value);
      if (found == records.texts.end()) {
        kept.push_back(value);
        rows.columns.emplace_back(schema.header[schema.values[value]]);
      } else if (!rows.layout.value_columns.empty() || starts_like_number(found->second.second) ||
                 rows.values.has_any(value, width)) {
        refuse_text(records, value);
      } else {
        text.push_back(schema.values[value]);
      }
    }
    if (kept.empty()) refuse_text(records, 0);
    rows.values.keep_columns(width, kept);
    std::erase_if(schema.values,
                  [&](std::size_t column) { return std::ranges::count(text, column) > 0; });
    if (schema.assign(Role::unused, text))
      schema.table.notes().push_back(
          fmt::format("Left out the text column(s) {}.", shown(schema.names(text))));
    (rows.is_long ? rows.features : rows.node_ids) = rows.columns;
    if (schema.has_header || !rows.is_long) return;
    for (std::string& name : rows.features)
      name = kept.size() == 1 ? "value" : fmt::format("column{}", name);
  }

  /// Gives each cell a record, whose time is its column's, after its row's if that has one.
  void melt(const Records& records) {
    if (!records.texts.empty()) refuse_text(records, records.texts.begin()->first);
    if (rows.node_ids.empty()) rows.node_ids = {"value"};
    const TimeColumn starts = records.times();
    TimeColumn times{rows.path, starts.names};
    times.names.emplace_back("period");
    std::vector<std::int32_t> codes;
    for (std::size_t start = 0; start < std::max<std::size_t>(starts.cells.lines.size(), 1);
         ++start) {
      for (const std::size_t column : schema.values) {
        const std::string_view name = schema.header[column];
        const std::string own(!rows.layout.time_pattern.empty() &&
                                      !parse_time(time_in(name), rows.layout.time_pattern)
                                  ? name
                                  : time_in(name));
        codes.push_back(starts.names.empty()
                            ? times.cells.add(own, schema.header.line)
                            : times.cells.add(starts.cells.texts()[start] + " " + own,
                                              starts.cells.lines[start]));
      }
    }
    rows.times = times.resolve(hints);
    if (rows.values.size() > most_rows)
      schema.fail("with times across, the limit is 2 billion cells");
    for (std::vector<Record>& cells : rows.records) {
      for (const Record& row : std::exchange(cells, {})) {
        for (std::size_t i = 0; i < width; ++i)
          cells.push_back({row.node, codes[row.time * width + i],
                           static_cast<std::int32_t>(row.row * width + i), row.line});
      }
    }
  }

  /// With no time to show the gap, a row of empty cells is a step at which nothing was read. In a
  /// table of one column, that is an empty line between readings.
  void count_steps() {
    const auto above = [&](const Record& record) {
      return static_cast<std::int32_t>(std::ranges::upper_bound(blanks, record.row) -
                                       blanks.begin());
    };
    const Record first = rows.records[0][0];
    if (above(first) > 0 && !schema.has_header && !rows.layout.start.empty()) {
      schema.table.fail(first.line,
                        "the empty row(s) above could be steps, so the time of this one is open: "
                        "remove them, or write NA in their cells");
    }
    for (std::vector<Record>& records : rows.records) {
      std::map<std::int32_t, std::int32_t> lengths;
      for (Record& record : records) {
        record.time = lengths[record.node]++;
        if (!schema.keys.empty()) continue;
        record.time = schema.width() == 1 ? record.line - first.line + above(first)
                                          : record.time + above(record);
        if (!schema.has_header) record.time -= above(first);
      }
      const auto odd = std::ranges::adjacent_find(
          lengths, [](auto& a, auto& b) { return a.second != b.second; });
      if (odd == lengths.end()) continue;
      fail_at(rows.path, 0,
              fmt::format("node {} has {} rows and node {} has {}, so they cannot be aligned "
                          "without times: add a time column",
                          shown(rows.node_ids[odd->first]), odd->second,
                          shown(rows.node_ids[std::next(odd)->first]), std::next(odd)->second));
    }
  }
};

}  // namespace

SignalRows read_signal_table(Input input, const TimeHints& hints, Notes& notes) {
  Table table(std::move(input), notes);
  Schema schema = start_signal_table(table, hints.layout);
  return SignalTable{schema, hints}.read();
}

}  // namespace halograph
