#include "import/signals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>
#include <utility>

#include <halograph/kernels/error.hpp>

#include "import/limits.hpp"
#include "import/wild_readings.hpp"
#include "import/zones.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

using Record = SignalRows::Record;

/// Step numbers, or from `layout.start` on, times that are `step` apart. A start at a month's
/// end makes a step of months one of month ends.
Times count_steps(const SignalRows& rows, std::optional<Cadence>& step,
                  const std::optional<Cadence>& expected) {
  std::int64_t count = 0;
  for (const std::vector<Record>& records : rows.records) {
    for (const Record& record : records) count = std::max<std::int64_t>(count, record.time + 1);
  }
  Times times{.values = std::vector<std::int64_t>(count),
              .lines = std::vector<std::int64_t>(count)};
  std::iota(times.values.begin(), times.values.end(), 0);
  const TableLayout& layout = rows.layout;
  if (layout.start.empty()) return times;
  if (!step || step->clock == Clock::index) throw Error("--start needs a --step such as 5min");
  if (static_cast<double>(count) * static_cast<double>(step->step) >
      (step->spacing == Spacing::fixed ? 1e18 : 1e5)) {
    throw Error("the rows would span too many years: give a shorter --step");
  }
  TimeColumn column{"--start", {"date"}};
  column.cells.add(layout.start, 0);
  Times start = column.resolve({layout, true});
  apply_zone("--start", start, {layout.time_zone, step, expected});
  times.clock = start.clock;
  if (const cctz::civil_day day = day_of(start.values[0]);
      step->spacing == Spacing::months && day.day() > 28) {
    if ((day + 1).day() != 1)
      throw Error(
          "not every month has the day of --start: give one up to the 28th, or a month's last");
    step->spacing = Spacing::month_ends;
  }
  for (std::int64_t& time : times.values) time = step->advance(start.values[0], time);
  return times;
}

std::vector<std::vector<std::int32_t*>> series_of(SignalRows& rows) {
  std::vector<std::vector<std::int32_t*>> series;
  for (std::vector<Record>& records : rows.records) {
    std::unordered_map<std::int32_t, std::size_t> places;
    for (Record& record : records) {
      const auto [place, added] = places.try_emplace(record.node, series.size());
      if (added) series.emplace_back();
      series[place->second].push_back(&record.time);
    }
  }
  return series;
}

TimeGrid make_grid(SignalRows& rows, std::optional<Cadence> step, std::optional<Cadence> expected) {
  const bool started = !rows.layout.start.empty();
  if (rows.times && started)
    fail_at(rows.path, 0, "the rows have times of their own: leave out --start");
  const bool counted = !rows.times;
  Times times = rows.times ? std::move(*rows.times) : count_steps(rows, step, expected);
  apply_zone(rows.path, times,
             {.name = rows.layout.time_zone.empty() ? times.zone : rows.layout.time_zone,
              .step = step,
              .expected = expected,
              .series = [&] { return series_of(rows); }});
  rows.layout.date_order =
      times.order == DateOrder::automatic ? rows.layout.date_order : times.order;
  rows.layout.start.clear();
  if (started) expected = std::exchange(step, std::nullopt);

  std::vector<std::vector<std::int32_t>> groups(rows.records.size());
  std::vector<std::size_t> last_group(times.values.size(), SIZE_MAX);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    for (const Record& record : rows.records[group]) {
      // A row of empty cells has no record, but is a step all the same.
      while (counted && std::ssize(groups[group]) < record.time)
        groups[group].push_back(static_cast<std::int32_t>(groups[group].size()));
      if (std::exchange(last_group[record.time], group) != group)
        groups[group].push_back(record.time);
    }
  }
  return {rows.path, std::move(times), std::move(groups), step, expected};
}

void order_nodes(SignalRows& rows) {
  OrderedIds ordered(rows.node_ids);
  rows.node_ids = std::move(ordered.ids);
  for (std::vector<Record>& records : rows.records) {
    for (Record& record : records) record.node = ordered.positions[record.node];
  }
}

/// Makes a long table wide in one pass, if that needs no rows to be combined or filled in: each
/// step has one time, and each node at most one row for it. Sorting takes several times as long.
void pivot(SignalRows& rows, const TimeGrid& grid, Signals& signals) {
  const std::int64_t steps = grid.steps(0);
  const std::int64_t nodes = std::ssize(rows.node_ids);
  const std::int64_t width = rows.width();
  if (rows.records.size() > 1 || rows.layout.combine == Combine::sum ||
      rows.layout.absent == Absent::zero ||
      worth_listing(std::ssize(rows.records[0]), steps, nodes))
    return;
  std::vector<Record> wide(steps, {.time = -1});
  std::vector<std::uint8_t> filled(steps * nodes);
  for (const Record& record : rows.records[0]) {
    const std::int64_t step = grid.step_of(0, record.time);
    const std::int32_t before = std::exchange(wide[step].time, record.time);
    if ((before >= 0 && before != record.time) || filled[step * nodes + record.node]++ > 0) return;
  }
  check_grid(rows.path, static_cast<double>(filled.size() * width),
             static_cast<double>(rows.values.size()));
  ListedReadings& listed = signals.listed.emplace_back();
  listed.nodes.reserve(rows.records[0].size());
  std::int32_t count = 0;
  for (std::int64_t step = 0; step < steps; ++step) {
    for (std::int32_t node = 0; node < nodes; ++node) {
      if (filled[step * nodes + node] > 0) listed.nodes.push_back(NodeId{node});
    }
    listed.offsets.push_back(std::ssize(listed.nodes));
    if (wide[step].time >= 0) wide[step].row = count++;
  }
  SplitDoubles values(count * nodes * width);
  for (const Record& record : rows.records[0])
    values.write((wide[grid.step_of(0, record.time)].row * nodes + record.node) * width,
                 rows.values, record.row * width, width);
  std::erase_if(wide, [](const Record& record) { return record.time < 0; });
  rows.unpivoted = std::exchange(rows.records[0], std::move(wide));
  rows.values = std::move(values);
  rows.is_long = false;
}

/// Puts each sequence's rows in the order of their nodes, and then of time.
void sort_rows(SignalRows& rows, const TimeGrid& grid) {
  for (std::size_t index = 0; index < rows.records.size(); ++index) {
    std::vector<Record>& records = rows.records[index];
    if (rows.records.size() == 1 && !std::ranges::is_sorted(records, {}, &Record::node)) {
      std::vector<std::size_t> next(rows.node_ids.size() + 1);
      for (const Record& record : records) ++next[record.node + 1];
      std::partial_sum(next.begin(), next.end(), next.begin());
      for (const Record& record : std::exchange(records, std::vector<Record>(records.size())))
        records[next[record.node]++] = record;
    }
    const auto key = [&](const Record& record) {
      return std::tuple(record.node, grid.step_of(index, record.time), grid.instant(record.time),
                        record.row);
    };
    if (!std::ranges::is_sorted(records, {}, key)) std::ranges::sort(records, {}, key);
  }
}

SignalRows read_rows(const Sources& sources, const TimeHints& hints, Notes& notes) {
  Input input(sources.signals, sources, ".dyna");
  if (input.content() == Content::text) return read_signal_table(std::move(input), hints, notes);
  if (input.content() == Content::matrix_market || input.content() == Content::scipy_sparse)
    fail_at(input.path(), 0, "this is a graph: give it as --adjacency");
  if (!sources.layout.node_column.empty() || !sources.layout.sequence_column.empty() ||
      sources.layout.times_across) {
    fail_at(input.path(), 0,
            "--node-column, --sequence-column and --times-across are for text tables: save this as "
            "CSV");
  }
  // A model's layout may name the time column of the table that it was trained on.
  if (!sources.layout.time_column.empty() && !hints.clock)
    fail_at(
        input.path(), 0,
        "--time-column is for text tables: save this as CSV, or make the times a frame's index");
  if (input.content() == Content::hdf5) return read_pandas_frame(input.path(), hints, notes);
  return read_signal_array(std::move(input), hints, notes);
}

void name_nodes(SignalRows& rows, bool fresh, Notes& notes) {
  const std::vector<std::string>& ids = rows.layout.node_ids;
  if (ids.empty() && !rows.named)
    notes.emplace_back("The signals have no ids, so the nodes are named 0, 1 and so on.");
  if (ids.empty() || (rows.named && fresh)) return;
  if (rows.named)
    fail_at(rows.path, 0, "the file names its nodes: leave out --node-ids, or give --header no");
  if (ids.size() != rows.node_ids.size())
    fail_at(
        rows.path, 0,
        fmt::format("it has {} nodes, but --node-ids lists {}", rows.node_ids.size(), ids.size()));
  rows.node_ids = ids;
  rows.columns.clear();
  rows.named = true;
}

}  // namespace

void SignalRows::number_rows(std::int64_t count) {
  records.resize(1);
  for (std::int32_t row = 0; row < count; ++row) records[0].push_back({.time = row, .row = row});
}

void SignalRows::require_finite() const {
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!(std::abs(values[at]) > std::numeric_limits<float>::max())) continue;
    fail_at(path, 0,
            fmt::format("row {} has a reading that is infinite or too large: use NaN for one that "
                        "is missing",
                        at / width()));
  }
}

std::vector<std::size_t> select_columns(const std::filesystem::path& path,
                                        const std::vector<std::string>& names,
                                        const TimeHints& hints) {
  const TableLayout& layout = hints.layout;
  const auto find = [&](const std::vector<std::string>& wanted) {
    std::vector<std::size_t> columns;
    for (const std::int32_t column : match_names(wanted, names, true)) {
      if (column < 0)
        fail_at(path, 0,
                fmt::format("there is no column {}. The columns are {}",
                            shown(wanted[columns.size()]), shown(names)));
      columns.push_back(column);
    }
    return columns;
  };
  std::vector<std::size_t> columns =
      find(layout.value_columns.empty() ? names : layout.value_columns);
  if (!hints.clock) find(layout.ignored_columns);
  for (const std::int32_t column : match_names(layout.ignored_columns, names, true))
    std::erase(columns, static_cast<std::size_t>(column));
  if (columns.empty()) fail_at(path, 0, "there is no column of readings");
  return columns;
}

Signals read_signal_file(const Sources& sources, const std::optional<Cadence>& expected,
                         Notes& notes) {
  const TableLayout& layout = sources.layout;
  const std::optional<Cadence> step = parse_step(layout.step);
  TimeHints hints{layout, step && step->clock != Clock::index};
  if (expected) hints.clock = expected->clock;
  SignalRows rows = read_rows(sources, hints, notes);
  name_nodes(rows, expected.has_value(), notes);
  Signals signals;
  if (!rows.schema.empty()) signals.dataset.schemas = {rows.schema};
  // A table for a trained model has that model's columns, whatever they hold today.
  if (!expected) signals.empty_nodes = leave_out_idle_columns(rows, notes);
  const bool timed = rows.times.has_value();
  if (!timed && layout.start.empty())
    notes.emplace_back("The signals have no times, so each row is a step.");
  if (!timed && !expected && layout.absent != Absent::automatic)
    fail_at(rows.path, 0, "without times no row can be absent: leave out --absent");
  TimeGrid grid = make_grid(rows, step, expected);
  if (layout.combine == Combine::sum) grid.drop_partial_ends(notes);
  if (rows.is_long) {
    order_nodes(rows);
    pivot(rows, grid, signals);
  }
  sort_rows(rows, grid);
  if (!expected) note_wild_readings(rows, notes);

  signals.named = rows.named;
  signals.dataset.features = rows.features;
  signals.dataset.cadence = grid.cadence();
  signals.dataset.independent = !layout.sequence_column.empty();
  signals.dataset.layout = rows.layout;
  assemble(rows, grid, signals, notes);
  return signals;
}

}  // namespace halograph
