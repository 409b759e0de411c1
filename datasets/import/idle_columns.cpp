#include <fmt/format.h>

#include <algorithm>

#include "import/signals.hpp"
#include "store/calendar_fields.hpp"

// Columns of numbers, or of nothing, that hold no readings.
namespace halograph {
namespace {

bool is_calendar(const SignalRows& rows, std::size_t column) {
  if (!rows.layout.value_columns.empty() || !has_calendar_name(rows.columns[column])) return false;
  const bool dated = rows.times && rows.times->clock != Clock::index;
  std::vector<TimedValue> cells;
  for (const std::vector<SignalRows::Record>& records : rows.records) {
    const auto before = std::ssize(cells);
    for (const SignalRows::Record& record : records) {
      const double value = rows.values[record.row * rows.columns.size() + column];
      if (!std::isnan(value))
        cells.push_back({rows.times ? rows.times->values[record.time] : record.time, value});
    }
    std::ranges::stable_sort(cells.begin() + before, cells.end(), {}, &TimedValue::time);
    // Another sequence's count may start anywhere.
    if (!dated && !cells.empty()) break;
  }
  return holds_calendar(rows.columns[column], cells, dated);
}

/// A model then passes over these columns in a fresh table, whatever they hold there.
void ignore_from_now_on(TableLayout& layout, const std::vector<std::string>& columns) {
  layout.ignored_columns.insert(layout.ignored_columns.end(), columns.begin(), columns.end());
  std::erase_if(layout.value_columns, [&](const std::string& name) {
    return match_names({name}, columns, true)[0] >= 0;
  });
}

template <class T>
void keep(std::vector<T>& all, const std::vector<std::size_t>& places) {
  std::vector<T> kept;
  kept.reserve(places.size());
  for (const std::size_t place : places) kept.push_back(std::move(all[place]));
  all = std::move(kept);
}

std::string note_on_empty(const std::vector<std::string>& columns) {
  return fmt::format("Left out the empty column(s) {}.", shown(columns));
}

}  // namespace

std::vector<std::string> leave_out_idle_columns(SignalRows& rows, Notes& notes) {
  std::vector<std::size_t> kept;
  std::vector<std::string> idle;
  std::vector<std::string> empty_nodes;
  for (std::size_t column = 0; column < rows.columns.size(); ++column) {
    const bool empty = !rows.values.has_any(column, rows.columns.size());
    if (rows.is_long ? empty : is_calendar(rows, column)) {
      idle.push_back(rows.columns[column]);
      continue;
    }
    kept.push_back(column);
    if (!rows.is_long && empty) empty_nodes.push_back(rows.columns[column]);
  }
  if (kept.size() == empty_nodes.size()) return {};
  if (idle.empty()) return empty_nodes;
  notes.push_back(rows.is_long ? note_on_empty(idle)
                               : fmt::format("Left out the column(s) {}, which hold the calendar.",
                                             shown(idle)));
  ignore_from_now_on(rows.layout, idle);
  rows.values.keep_columns(rows.columns.size(), kept);
  keep(rows.columns, kept);
  keep(rows.is_long ? rows.features : rows.node_ids, kept);
  // As the only feature of a table without a header is called.
  if (rows.features.size() == 1 && rows.features != rows.columns) rows.features = {"value"};
  return empty_nodes;
}

void leave_out_empty_nodes(Signals& signals, const std::vector<std::string>& graph_ids,
                           Notes& notes) {
  if (signals.empty_nodes.empty()) return;
  const std::vector<std::string> ids = signals.dataset.sequences[0].node_ids;
  std::vector<bool> idle(ids.size());
  for (const std::int32_t node : match_names(signals.empty_nodes, ids, false)) idle[node] = true;
  for (const std::int32_t node : match_names(graph_ids, ids, true)) {
    if (node >= 0) idle[node] = false;
  }
  signals.empty_nodes.clear();
  std::vector<std::string> left_out;
  std::vector<std::size_t> kept;
  std::vector<NodeId> nodes;
  const std::vector<std::array<double, 2>>& points = signals.dataset.sequences[0].locations.points;
  for (std::size_t node = 0; node < ids.size(); ++node) {
    if (idle[node] && (points.empty() || std::isnan(points[node][0]))) {
      left_out.push_back(ids[node]);
    } else {
      kept.push_back(node);
      nodes.push_back(NodeId{static_cast<std::int32_t>(node)});
    }
  }
  if (left_out.empty()) return;
  notes.push_back(note_on_empty(left_out));
  ignore_from_now_on(signals.dataset.layout, left_out);
  for (Sequence& sequence : signals.dataset.sequences) {
    keep(sequence.node_ids, kept);
    if (!sequence.locations.points.empty()) keep(sequence.locations.points, kept);
    sequence.readings =
        Readings(sequence.steps(), sequence.nodes(), 1, sequence.readings.read_stored(nodes));
  }
}

}  // namespace halograph
