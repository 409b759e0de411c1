#include "import/signals.hpp"
#include "store/calendar_fields.hpp"

namespace halograph {
namespace {

constexpr std::string_view cure_for_text =
    "Correct it, give it as --missing-value, leave the column out with --ignore-columns";

/// Such as "12 km/h", "$5" or "(3)": a reading that is badly written, and no remark.
bool starts_like_number(std::string_view cell) {
  const std::size_t digit = cell.find_first_of("0123456789");
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return digit <= 4 && std::ranges::none_of(cell.substr(0, digit), is_letter) &&
         !looks_like_date(cell) && !looks_like_time_of_day(cell);
}

/// A long table's features are its columns. Without a header, those have only numbers.
void name_features(const SignalRows& rows, bool has_header, Draft& draft) {
  if (!rows.is_long) return;
  draft.dataset.features = rows.columns;
  for (std::string& name : draft.dataset.features) {
    if (!has_header) name = rows.width == 1 ? "value" : std::string("column").append(name);
  }
}

/// Leaves out those that hold nothing but text.
void leave_out_text_columns(Schema& schema, SignalRows& rows) {
  Draft& draft = schema.table.input.draft;
  Columns kept;
  Columns text;
  for (std::size_t value = 0; value < schema.values.size(); ++value) {
    const bool leave = rows.words.contains(value) && draft.dataset.layout.value_columns.empty() &&
                       !starts_like_number(rows.words[value].cell) && !rows.has_any(value);
    (leave ? text : kept).push_back(value);
  }
  for (std::size_t i = 0; i < text.size() && !kept.empty(); ++i) rows.words.erase(text[i]);
  rows.require_numbers(cure_for_text);
  rows.keep_columns(kept);
  if (schema.assign(Role::unused, picked(schema.values, text)))
    draft.note("Left out the text column(s) {}.", shown(schema.names(picked(schema.values, text))));
  schema.values = picked(schema.values, kept);
  name_features(rows, schema.has_header, draft);
}

/// With times across, a row may be a remark such as `Source: Bureau`.
void leave_out_remarks(SignalRows& rows, Draft& draft) {
  const auto is_node = [&](std::int64_t row) {
    const std::span own(&rows.values[row * rows.width], rows.width);
    return rows[Role::node].text(row).find(": ") == std::string::npos ||
           !std::ranges::all_of(own, [](double value) { return std::isnan(value); });
  };
  draft.note_count(rows.keep_rows(is_node), "Left out {} remark(s) without readings.");
}

/// The time of each cell in a row, for each distinct time of the rows: its column's, after that.
TextColumn times_of_cells(const Schema& schema, const std::string& pattern, SignalRows& rows) {
  // Half hours that are labelled by their end close the day with its next midnight.
  if (std::string& last = rows.columns.back();
      rows.width > 1 && (last == "0:00" || last == "00:00") && rows.columns[0] < rows.columns[1])
    last = "24:00";
  const TextColumn& starts = rows[Role::time];
  TextColumn times{.names = starts.names};
  times.names.emplace_back("period");
  const auto start_of = [&](std::size_t code) { return starts ? starts.texts()[code] + " " : ""; };
  if (pattern.empty() || !parse_time(start_of(0) + rows.columns[0], pattern)) {
    for (std::string& name : rows.columns) name = std::string(time_in(name));
  }
  for (std::size_t code = 0; code < std::max<std::size_t>(starts.lines.size(), 1); ++code) {
    for (const std::string& name : rows.columns)
      times.codes.push_back(
          times.add(start_of(code) + name, starts ? starts.lines[code] : schema.header.line));
  }
  return times;
}

/// Columns such as `Oct` to `Sep`, or `W52` and `W1`, run on into another year.
void require_no_wrap(const Schema& schema, const SignalRows& rows, const Codes& times) {
  if (rows.width < 3 || (!schema.has(Role::time) && rows.times->clock != Clock::index)) return;
  const std::vector<std::int64_t> own =
      picked(rows.times->values, std::span(times).first(rows.width));
  const auto turn = std::ranges::is_sorted_until(own);
  if (turn == own.end() || !std::is_sorted(turn, own.end()) || own.back() >= own.front()) return;
  schema.fail(
      "the times start again at column {}, as if in another year or day: write each column's whole "
      "time, or if all belong to the same one, name them in --value-columns",
      shown(schema.header[schema.values[turn - own.begin()]]));
}

/// Makes each cell a row, except for those that only fill up a short month.
void melt(const Schema& schema, TimeHints hints, SignalRows& rows) {
  rows.require_numbers(cure_for_text);
  if (rows.count * rows.width > most_rows)
    schema.fail("with times across, the limit is 2 billion cells");
  if (rows[Role::node]) leave_out_remarks(rows, schema.table.input.draft);
  if (rows.count == 0) schema.fail("there are no rows below the header");
  rows.node_ids = rows[Role::node] ? rows[Role::node].texts() : Texts{"value"};
  const TextColumn times = times_of_cells(schema, hints.layout.time_pattern, rows);
  hints.padded = schema.has(Role::time);
  rows.times = read_times(rows.path, times, hints);
  if (hints.layout.value_columns.empty()) require_no_wrap(schema, rows, times.codes);
  const Records lines = rows;
  rows.leaps.clear();
  rows.values.clear();
  for (TextColumn& key : rows.keys) key.codes.clear();
  for (std::int64_t row = 0; row < lines.count; ++row) {
    rows.leaps.push_back({std::ssize(rows.values), lines.line(row)});
    for (std::int64_t column = 0; column < rows.width; ++column) {
      const std::int32_t time = times.codes[lines[Role::time][row] * rows.width + column];
      const double value = lines.values[row * rows.width + column];
      if (!std::ranges::binary_search(rows.times->unreal, time)) {
        rows.values.push_back(value);
        rows[Role::time].codes.push_back(time);
      } else if (!std::isnan(value)) {
        schema.table.fail(
            lines.line(row),
            "{0} is no time of the form {1}, but reads {2}: give --missing-value {2}, or "
            "the right --time-format",
            shown(times.texts()[time]), shown(rows.times->format), value);
      }
    }
    for (const Role role : {Role::node, Role::sequence}) {
      if (lines[role]) rows[role].codes.resize(rows.values.size(), lines[role][row]);
    }
  }
  rows.melted = true;
  rows.width = 1;
  rows.count = std::ssize(rows.values);
  rows.columns.clear();
}

/// With no time to show the gap, a row of empty cells is a step at which nothing was read. In a
/// table of one column, that is an empty line between readings.
void number_rows(const Schema& schema, SignalRows& rows) {
  const auto above = [&](std::int64_t row) {
    return std::ranges::upper_bound(rows.blanks, row) - rows.blanks.begin();
  };
  if (above(0) > 0 && !schema.has_header && !schema.table.input.layout.start.empty())
    schema.table.fail(rows.line(0),
                      "the empty row(s) above could be steps, so the time of this one is open: "
                      "remove them, or write NA in their cells");
  std::map<std::array<std::int32_t, 2>, std::int32_t> lengths;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    std::int64_t step = lengths[{rows[Role::sequence][row], rows[Role::node][row]}]++;
    if (!rows.is_long && !rows[Role::sequence]) {
      step = schema.width() == 1 ? rows.line(row) - rows.line(0) + above(0) : step + above(row);
      if (!schema.has_header) step -= above(0);
    }
    rows[Role::time].codes.push_back(static_cast<std::int32_t>(step));
  }
  const auto odd = std::ranges::adjacent_find(
      lengths, [](auto& a, auto& b) { return a.first[0] == b.first[0] && a.second != b.second; });
  if (odd == lengths.end()) return;
  fail_at(rows.path, 0,
          "node {} has {} rows and node {} has {}, so they cannot be aligned without times: add a "
          "time column",
          shown(rows.node_ids[odd->first[1]]), odd->second,
          shown(rows.node_ids[std::next(odd)->first[1]]), std::next(odd)->second);
}

bool is_calendar(const SignalRows& rows, std::size_t column) {
  if (!has_calendar_name(rows.columns[column])) return false;
  const bool dated = rows.times && rows.times->clock != Clock::index;
  std::vector<TimedValue> cells;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::int32_t time = rows[Role::time][row];
    // Another sequence's count may start anywhere.
    if (!std::isnan(rows.value(row, column)) && (dated || rows[Role::sequence][row] == 0))
      cells.push_back({rows.times ? rows.times->values[time] : time, rows.value(row, column)});
  }
  std::ranges::stable_sort(cells, {}, &TimedValue::time);
  return holds_calendar(rows.columns[column], cells, dated);
}

/// Where a long table's rows are added up, its other columns of text may mark some as totals.
Schema with_groups(Schema schema) {
  const TableLayout& layout = schema.table.input.layout;
  const bool adds = layout.combine == Combine::sum || layout.combine == Combine::mean;
  if (!schema.has(Role::node) || !adds || layout.keep_totals) return schema;
  for (std::size_t column = 0; column < schema.width(); ++column) {
    const auto is_key = [&](const Columns& key) { return std::ranges::count(key, column) > 0; };
    const std::string_view cell = schema.sample(column);
    if (!looks_numeric(cell) && !means_missing(cell) && std::ranges::none_of(schema.keys, is_key))
      schema.keys.push_back({column});
  }
  return schema;
}

}  // namespace

void read_signal_table(Input input, const TimeHints& hints, SignalRows& rows) {
  Draft& draft = input.draft;
  Table table(std::move(input));
  Schema schema = find_signal_schema(table, hints, draft.dataset.layout);
  const bool across = draft.dataset.layout.times_across;
  rows.is_long = schema.has(Role::node) || across;
  schema.near_times = !across && hints.allow_near_times();
  draft.named = schema.has_header || rows.is_long;
  rows.columns = schema.names(schema.values);
  rows.width = std::ssize(rows.columns);
  // Growing would copy them several times over. Room that stays unused costs no memory.
  rows.values.reserve(table.expected_rows() * rows.width);
  rows.read(with_groups(schema),
            [&](std::span<double> values) { rows.add(values, hints.layout, draft.digits); });
  if (rows.count == 0) schema.fail("there are no rows below the header");
  leave_out_group_totals(rows, draft);
  rows.require_filled(Role::sequence, "sequence");
  rows.require_filled(Role::node, "node id");
  rows.node_ids = rows[Role::node].texts();
  if (across) melt(schema, hints, rows);
  // A row that holds no readings, such as one of units or totals, shows it first in its time.
  if (!across && rows[Role::time])
    rows.times = read_row_times(rows.path, rows[Role::time], hints, {&rows[Role::time].codes});
  if (!rows.times && !rows.is_long && !rows[Role::sequence]) leave_out_total_row(rows, draft);
  if (!rows.times) number_rows(schema, rows);
  if (!across) leave_out_text_columns(schema, rows);
  schema.describe(across         ? "times"
                  : rows.is_long ? "readings"
                                 : "nodes",
                  rows.times ? rows.times->format : "");
}

void leave_out_idle_columns(SignalRows& rows, Draft& draft) {
  Columns kept;
  Texts idle;
  Texts empty_nodes;
  for (std::size_t column = 0; column < rows.columns.size(); ++column) {
    const bool empty = !rows.has_any(column);
    if (rows.is_long ? empty
                     : draft.dataset.layout.value_columns.empty() && is_calendar(rows, column)) {
      idle.push_back(rows.columns[column]);
      continue;
    }
    kept.push_back(column);
    if (!rows.is_long && empty) empty_nodes.push_back(rows.columns[column]);
  }
  if (kept.size() == empty_nodes.size()) return;
  draft.empty_nodes = empty_nodes;
  if (idle.empty()) return;
  draft.leave_out(idle, rows.is_long ? "Left out the empty column(s) {}."
                                     : "Left out the column(s) {}, which hold the calendar.");
  const bool has_header = draft.dataset.features == rows.columns;
  rows.keep_columns(kept);
  name_features(rows, has_header, draft);
}

}  // namespace halograph
