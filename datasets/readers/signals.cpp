#include "readers/signals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>
#include <utility>

#include <halograph/kernels/error.hpp>

#include "civil.hpp"
#include "readers/limits.hpp"
#include "readers/time_grid.hpp"
#include "readers/zones.hpp"

namespace halograph {
namespace {

using Record = SignalRows::Record;

/// Indexed by `Combine`.
constexpr std::array combined_as = {"their mean", "their sum", "the least", "the greatest",
                                    "the last"};

double combined(Combine rule, double so_far, double value) {
  if (rule == Combine::min) return std::min(so_far, value);
  if (rule == Combine::max) return std::max(so_far, value);
  return rule == Combine::last ? value : so_far + value;
}

/// Puts the rows of one sequence after another on the grid.
class Assembler {
 public:
  Assembler(SignalRows& rows, const TimeGrid& grid)
      : rows_(rows), grid_(grid), width_(rows.width()) {}

  void assemble(Signals& signals, Notes& notes) {
    if (rows_.is_long) order_nodes();
    double cells = 0;
    std::vector<std::vector<std::int32_t>> nodes;
    for (std::size_t index = 0; index < rows_.records.size(); ++index) {
      nodes.push_back(sort_records(index));
      cells += static_cast<double>(grid_.steps(index)) *
               static_cast<double>(std::ssize(nodes.back()) * width_);
    }
    check_grid(rows_.path, cells, static_cast<double>(rows_.values.size()));
    for (std::size_t index = 0; index < nodes.size(); ++index) fill(index, nodes[index], signals);
    note_count(notes, repeated_, "{} row(s) repeated an earlier one, and were used once.");
    if (shared_ > 0) {
      notes.push_back(fmt::format(
          "{} row(s) fell in the same step as an earlier one. Of such readings, {} was taken.",
          shared_, combined_as.at(static_cast<int>(rows_.layout.combine))));
    }
    note_count(notes, gaps_, "{} step(s) have no row, and count as missing.");
  }

 private:
  void order_nodes() {
    OrderedIds ordered(rows_.node_ids);
    rows_.node_ids = std::move(ordered.ids);
    for (std::vector<Record>& records : rows_.records) {
      for (Record& record : records) record.node = ordered.positions[record.node];
    }
  }

  /// Returns the nodes that have any.
  std::vector<std::int32_t> sort_records(std::size_t index) {
    std::vector<Record>& records = rows_.records[index];
    const auto key = [&](const Record& record) {
      return std::tuple(grid_.step_of(index, record.time), grid_.instant(record.time), record.row);
    };
    const auto before = [&](const Record& a, const Record& b) {
      return a.node != b.node ? a.node < b.node : key(a) < key(b);
    };
    if (!std::is_sorted(records.begin(), records.end(), before))
      std::sort(records.begin(), records.end(), before);
    std::vector<std::int32_t> nodes;
    for (const Record& record : records) {
      if (nodes.empty() || nodes.back() != record.node) nodes.push_back(record.node);
    }
    return nodes;
  }

  [[nodiscard]] float value_of(const Record& record, std::int64_t column) const {
    return rows_.values[record.row * width_ + column];
  }

  [[noreturn]] void refuse_conflict(const Record& first, const Record& second,
                                    std::int64_t column) const {
    const Cadence& cadence = grid_.cadence();
    std::string ways = "Remove one, or give --combine sum if they add up";
    if (cadence.clock == Clock::local && rows_.layout.time_zone.empty())
      ways += "; if the hour came twice as the clocks went back, give --time-zone";
    if (!rows_.is_long && first.line > 0) ways += "; if each row is one node's, give --node-column";
    const std::string& id =
        rows_.node_ids[rows_.is_long ? first.node : column / std::ssize(rows_.features)];
    fail_at(
        rows_.path, second.line,
        fmt::format("node {} reads {} at {}, but {} {}. {}", shown(id), value_of(second, column),
                    cadence.format(grid_.time(second.time)), value_of(first, column),
                    first.line > 0 ? fmt::format("on line {}", first.line) : "in an earlier row",
                    ways));
  }

  /// Of rows for one node and step, ordered by time: each column's readings at the distinct times.
  void combine(std::span<const Record> rows, float* out) {
    if (rows.size() == 1) {
      std::copy_n(&rows_.values[rows[0].row * width_], width_, out);
      return;
    }
    const Combine rule = rows_.layout.combine;
    // Two sales of one day are two, even if they are alike.
    const auto same_time = [&](const Record& a, const Record& b) {
      return rule != Combine::sum && grid_.instant(a.time) == grid_.instant(b.time);
    };
    for (std::size_t i = 1; i < rows.size(); ++i)
      ++(same_time(rows[i], rows[i - 1]) ? repeated_ : shared_);
    for (std::int64_t column = 0; column < width_; ++column) {
      const Record* last = nullptr;
      double result = 0;
      double count = 0;
      for (const Record& row : rows) {
        const float value = value_of(row, column);
        if (std::isnan(value)) continue;
        if (last != nullptr && same_time(*last, row)) {
          if (value != value_of(*last, column)) refuse_conflict(*last, row, column);
          continue;
        }
        result = ++count == 1 ? value : combined(rule, result, value);
        last = &row;
      }
      if (count > 0)
        out[column] = static_cast<float>(rule == Combine::mean ? result / count : result);
    }
  }

  /// `[steps, nodes.size(), width]`. Sets `listed` where a node has a row.
  std::vector<float> lay_out(std::size_t index, const std::vector<std::int32_t>& nodes,
                             std::vector<std::uint8_t>& listed) {
    const std::vector<Record>& records = rows_.records[index];
    const std::int64_t steps = grid_.steps(index);
    const std::int64_t groups = std::ssize(nodes);
    std::vector<float> values(steps * groups * width_, std::nanf(""));
    listed.resize(steps * groups);
    std::vector<bool> step_has_rows(steps);
    std::int64_t group = 0;
    for (auto first = records.begin(); first != records.end();) {
      if (first->node != nodes[group]) ++group;
      const std::int64_t step = grid_.step_of(index, first->time);
      const auto last = std::find_if(first + 1, records.end(), [&](const Record& other) {
        return other.node != first->node || grid_.step_of(index, other.time) != step;
      });
      if (step >= 0 && step < steps) {
        combine({first, last}, &values[(step * groups + group) * width_]);
        listed[step * groups + group] = 1;
        step_has_rows[step] = true;
      }
      first = last;
    }
    gaps_ += std::count(step_has_rows.begin(), step_has_rows.end(), false);
    return values;
  }

  /// Whether the file's rows are the steps of one wide sequence, as they usually are.
  [[nodiscard]] bool already_laid_out() const {
    const std::vector<Record>& records = rows_.records[0];
    return !rows_.is_long && rows_.records.size() == 1 &&
           std::all_of(records.begin(), records.end(), [&](const Record& record) {
             return record.row == grid_.step_of(0, record.time);
           });
  }

  void fill(std::size_t index, const std::vector<std::int32_t>& nodes, Signals& signals) {
    std::vector<std::uint8_t> listed;
    std::vector<float> values =
        already_laid_out() ? std::move(rows_.values) : lay_out(index, nodes, listed);
    Sequence& sequence = signals.dataset.sequences.emplace_back();
    sequence.name = rows_.sequences[index];
    sequence.start = grid_.start(index);
    if (rows_.is_long) {
      for (const std::int32_t node : nodes) sequence.node_ids.push_back(rows_.node_ids[node]);
      signals.listed.push_back(std::move(listed));
    } else {
      sequence.node_ids = rows_.node_ids;
    }
    sequence.readings = Readings(grid_.steps(index), sequence.nodes(), std::ssize(rows_.features),
                                 std::move(values));
  }

  SignalRows& rows_;
  const TimeGrid& grid_;
  std::int64_t width_;
  std::int64_t repeated_ = 0;
  std::int64_t shared_ = 0;
  std::int64_t gaps_ = 0;
};

/// Step numbers, or from `layout.start` on, times that are `step` apart. A start at a month's
/// end makes a step of months one of month ends.
Times count_steps(const SignalRows& rows, std::optional<Cadence>& step) {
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
  TimeColumn column("--start", "date");
  column.add(layout.start, 0);
  Times start = column.resolve({layout, true});
  apply_zone("--start", start, {layout.time_zone, counts_days(*step)});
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
  Times times = rows.times ? std::move(*rows.times) : count_steps(rows, step);
  ZoneOptions zone{.name = rows.layout.time_zone.empty() ? times.zone : rows.layout.time_zone,
                   .series = [&] { return series_of(rows); }};
  if (step) zone.wall_clock = counts_days(*step);
  if (expected) zone.wall_clock = expected->clock == Clock::local;
  apply_zone(rows.path, times, zone);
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

SignalRows read_rows(const Sources& sources, const TimeHints& hints, Notes& notes) {
  Input input(sources.signals, sources, ".dyna");
  if (input.path().extension() == ".json")
    fail_at(input.path(), 0,
            "JSON is read only as a dataset of PyTorch Geometric Temporal: give it as --pgt");
  if (input.content() == Content::text) return read_signal_table(std::move(input), hints, notes);
  if (input.content() == Content::matrix_market)
    fail_at(input.path(), 0, "this is a graph: give it as --adjacency");
  if (!sources.layout.node_column.empty() || !sources.layout.sequence_column.empty()) {
    fail_at(input.path(), 0,
            "--node-column and --sequence-column are for text tables: save this as CSV");
  }
  // A model's layout may name the time column of the table that it was trained on.
  if (!sources.layout.time_column.empty() && !hints.clock)
    fail_at(
        input.path(), 0,
        "--time-column is for text tables: save this as CSV, or make the times a frame's index");
  if (input.content() == Content::hdf5) return read_pandas_frame(input.path(), hints, notes);
  return read_signal_array(std::move(input), hints, notes);
}

}  // namespace

void SignalRows::number_rows(std::int64_t count) {
  records.resize(1);
  for (std::int32_t row = 0; row < count; ++row) records[0].push_back({.time = row, .row = row});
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
  for (const double missing : layout.missing_values) {
    std::replace(rows.values.begin(), rows.values.end(), static_cast<float>(missing),
                 std::nanf(""));
  }
  const auto infinite = std::find_if(rows.values.begin(), rows.values.end(),
                                     [](float value) { return std::isinf(value); });
  if (infinite != rows.values.end()) {
    fail_at(
        rows.path, 0,
        fmt::format(
            "row {} has a reading that is infinite or too large: use NaN for one that is missing",
            (infinite - rows.values.begin()) / rows.width()));
  }
  if (!rows.times && layout.start.empty())
    notes.emplace_back("The signals have no times, so each row is a step.");
  TimeGrid grid = make_grid(rows, step, expected);
  if (layout.combine == Combine::sum) {
    std::vector<std::string> starts;
    for (const std::int64_t start : grid.drop_partial_ends())
      starts.push_back(grid.cadence().format(start));
    if (!starts.empty()) {
      notes.push_back(fmt::format(
          "Left out the step(s) at {}: the rows cover only a part, so a sum would be too low.",
          shown(starts)));
    }
  }

  Signals signals;
  signals.named = rows.named;
  signals.dataset.features = rows.features;
  signals.dataset.cadence = grid.cadence();
  signals.dataset.independent = !layout.sequence_column.empty();
  signals.dataset.layout = rows.layout;
  Assembler(rows, grid).assemble(signals, notes);
  return signals;
}

}  // namespace halograph
