#include "import/signals.hpp"

#include "store/civil.hpp"

namespace halograph {
namespace {

/// Until it has more readings than this, a table keeps all their digits.
constexpr std::size_t always_exact = std::size_t{1} << 24U;

void read_array(Input input, SignalRows& rows) {
  Draft& draft = input.draft;
  NpyArray array(input);
  std::vector<std::int64_t> shape = array.shape;
  if (shape.empty() || shape.size() > 3 || std::ranges::count(shape, 0) > 0 || shape[0] > most_rows)
    fail_at(
        input.path, 0,
        "signals have the shape (steps, nodes) or (steps, nodes, features), but this array has {}",
        array.shape_text);
  shape.resize(3, 1);
  const std::int64_t width = shape[1] * shape[2];
  if (std::cmp_greater(width, most_columns))
    fail_at(input.path, 0, "a step has more than the limit of 4 million readings");
  const Columns features = select_columns(draft, numbered_ids(shape[2]));
  if (features.size() > 1) draft.dataset.features.clear();
  for (std::size_t i = 0; features.size() > 1 && i < features.size(); ++i)
    draft.dataset.features.push_back(fmt::format("feature{}", features[i]));
  draft.named = false;
  rows.node_ids = numbered_ids(shape[1]);
  rows.count = shape[0];
  rows.width = shape[1] * std::ssize(features);
  rows.values.reserve(input.file_bytes / array.element_bytes);
  for (std::vector<double> block;
       !(block = array.by_columns ? array.read_rest() : array.next(width)).empty();) {
    const std::vector<double> given = array.by_columns ? block : std::vector<double>();
    for (std::size_t i = 0; i < given.size(); ++i)
      block[i] = given[(i % shape[2] * shape[1] + i % width / shape[2]) * shape[0] + i / width];
    keep_columns(block, shape[2], features);
    rows.add(block, input.layout, draft.digits, array.floats);
  }
  draft.note("Took the shape {} for steps, nodes and features.", array.shape_text);
}

void read_rows(Draft& draft, const TimeHints& hints, SignalRows& rows) {
  const TableLayout& layout = hints.layout;
  Input input(draft, rows.path, ".dyna");
  if (input.content == Content::text) return read_signal_table(std::move(input), hints, rows);
  if (input.content == Content::matrix_market || input.content == Content::scipy_sparse)
    fail_at(rows.path, 0, "this is a graph: give it as --adjacency");
  if (!layout.node_column.empty() || !layout.sequence_column.empty() || layout.times_across)
    fail_at(rows.path, 0,
            "--node-column, --sequence-column and --times-across are for text tables: save this as "
            "CSV");
  // A model's layout may name the time column of the table that it was trained on.
  if (!layout.time_column.empty() && !hints.expected)
    fail_at(
        rows.path, 0,
        "--time-column is for text tables: save this as CSV, or make the times a frame's index");
  input.content == Content::hdf5 ? read_pandas_frame(draft, hints, rows)
                                 : read_array(std::move(input), rows);
  Codes& times = rows[Role::time].codes;
  while (std::ssize(times) < rows.count) times.push_back(static_cast<std::int32_t>(times.size()));
}

void name_nodes(SignalRows& rows, Draft& draft) {
  const Texts& ids = draft.sources.layout.node_ids;
  if (ids.empty() && !draft.named)
    draft.note("The signals have no ids, so the nodes are named 0, 1 and so on.");
  if (ids.empty() || (draft.named && draft.expected)) return;
  if (draft.named)
    fail_at(rows.path, 0, "the file names its nodes: leave out --node-ids, or give --header no");
  if (ids.size() != rows.node_ids.size())
    fail_at(rows.path, 0, "it has {} nodes, but --node-ids lists {}", rows.node_ids.size(),
            ids.size());
  rows.node_ids = ids;
  rows.columns.clear();
  draft.named = true;
}

Times count_rows(const SignalRows& rows) {
  const std::size_t count = std::ranges::max(rows[Role::time].codes) + 1;
  Times times{rows.path, Clock::index, std::vector<std::int64_t>(count),
              std::vector<std::int64_t>(count)};
  std::iota(times.values.begin(), times.values.end(), 0);
  return times;
}

/// Turns step numbers into times from `layout.start` on. A start at a month's end makes a step of
/// months one of month ends.
void date_steps(Times& times, TimeHints& hints) {
  if (times.clock != Clock::index)
    fail_at(times.path, 0, "the rows have times of their own: leave out --start");
  const auto [first, last] = std::ranges::minmax(times.values);
  if (!hints.step || !hints.durations()) throw Error("--start needs a --step such as 5min");
  Cadence& step = *hints.step;
  if (static_cast<double>(last - first) * static_cast<double>(step.step) >
      (step.spacing == Spacing::fixed ? 1e18 : 1e5))
    throw Error("the rows would span too many years: give a shorter --step");
  Times start = read_times("--start", {hints.layout.start}, hints);
  // The rows are evenly spaced, whatever the clocks do meanwhile.
  apply_zone(start, hints, {});
  times.clock = start.clock;
  times.zone = start.zone;
  if (const cctz::civil_day day = day_of(start.values[0]);
      step.spacing == Spacing::months && day.day() > 28) {
    if ((day + 1).day() != 1)
      throw Error(
          "not every month has the day of --start: give one up to the 28th, or a month's last");
    step.spacing = Spacing::month_ends;
  }
  for (std::int64_t& time : times.values) time = step.advance(start.values[0], time - first);
}

}  // namespace

void SignalRows::add(std::span<double> more, const TableLayout& layout, Digits digits,
                     bool as_floats) {
  blank_missing(more, layout, as_floats);
  const auto too_large = [](double reading) {
    return std::abs(reading) > std::numeric_limits<float>::max();
  };
  if (const auto huge = std::ranges::find_if(more, too_large); huge != more.end()) {
    const std::size_t at = values.size() + floats.size() + (huge - more.begin());
    fail_at(
        path, line(at / width),
        "the reading {}{}{} is infinite or too large. Correct it, or give it as --missing-value",
        *huge, leaps.empty() ? " " + place(at / width) : "",
        columns.empty() ? "" : " in column " + shown(columns[at % width]));
  }
  const auto count_in = [&](std::span<const double> some) {
    for (std::size_t at = 0; at < some.size(); at += width) tally->add(some.subspan(at, width));
    return !tally->needs_doubles();
  };
  const auto convert = [](auto& from, auto& to) {
    to.reserve(from.capacity());
    to.assign(from.begin(), from.end());
    from = std::remove_reference_t<decltype(from)>();
  };
  if (!is_long && digits == Digits::needed && !tally && values.size() > always_exact) {
    tally.emplace(width);
    if (count_in(values)) convert(values, floats);
  }
  if (!floats.empty() && !count_in(more)) convert(floats, values);
  floats.empty() ? append(values, more) : append(floats, more);
}

bool SignalRows::has_any(std::size_t column) const {
  for (std::int64_t row = 0; row < count; ++row) {
    if (!std::isnan(value(row, column))) return true;
  }
  return false;
}

void SignalRows::keep_columns(const Columns& kept) {
  halograph::keep_columns(values, width, kept);
  halograph::keep_columns(floats, width, kept);
  columns = picked(columns, kept);
  width = std::ssize(kept);
  if (!is_long) node_ids = columns;
}

std::string SignalRows::place(std::int64_t row) const {
  return leaps.empty() ? fmt::format("in row {} (counted from 0)", row)
                       : fmt::format("on line {}", line(row));
}

Columns select_columns(const Draft& draft, const Texts& names) {
  const TableLayout& layout = draft.sources.layout;
  const auto find = [&](const Texts& wanted, bool required) {
    const Codes found = match_names(wanted, names, true);
    if (const auto lost = std::ranges::find(found, -1); required && lost != found.end())
      fail_at(draft.sources.signals, 0, "there is no column {}. The columns are {}",
              shown(wanted[lost - found.begin()]), shown(names));
    return Columns(found.begin(), found.end());
  };
  Columns columns = find(layout.value_columns.empty() ? names : layout.value_columns, true);
  for (const std::size_t column : find(layout.ignored_columns, !draft.expected))
    std::erase(columns, column);
  if (columns.empty()) fail_at(draft.sources.signals, 0, "there is no column of readings");
  return columns;
}

void read_signal_file(Draft& draft) {
  const TableLayout& given = draft.sources.layout;
  Dataset& dataset = draft.dataset;
  dataset.layout = given;
  dataset.features = {"value"};
  dataset.independent = !given.sequence_column.empty();
  TimeHints hints{given, draft.expected};
  SignalRows rows{{draft.sources.signals}};
  // Beside a start, the step says how far apart the rows are, and not that they have dates.
  read_rows(draft, {given, draft.expected, given.start.empty() ? hints.step : std::nullopt}, rows);
  name_nodes(rows, draft);
  // A table for a trained model has that model's columns, whatever they hold today.
  if (!draft.expected) leave_out_idle_columns(rows, draft);
  if (!rows.times && given.start.empty())
    draft.note("The signals have no times, so each row is a step.");
  if (!rows.times && !draft.expected && given.absent != Absent::automatic)
    fail_at(rows.path, 0, "without times no row can be absent: leave out --absent");

  Times times = rows.times ? std::move(*rows.times) : count_rows(rows);
  if (!given.start.empty()) date_steps(times, hints);
  const std::size_t given_times = times.values.size();
  const auto series_of = [&](std::int64_t row) {
    return std::int64_t{rows[Role::sequence][row]} << 32 | rows[Role::node][row];
  };
  if (given.start.empty()) apply_zone(times, hints, {rows[Role::time].codes, series_of});
  if (times.order != DateOrder::automatic) dataset.layout.date_order = times.order;
  dataset.layout.start.clear();
  // Rows that were given their times are not floored.
  if (!given.start.empty()) hints.expected = std::exchange(hints.step, std::nullopt);

  RowList order = all_rows(rows.count);
  std::vector<Codes> groups(std::max<std::size_t>(rows[Role::sequence].lines.size(), 1));
  const Groups sequences(order, std::ssize(groups),
                         [&](std::uint32_t row) { return rows[Role::sequence][row]; });
  Codes last_group(times.values.size(), -1);
  for (std::int32_t group = 0; group < std::ssize(groups); ++group) {
    Codes& own = groups[group];
    // One sequence has all times, unless the zone has added the second passes through an hour.
    if (groups.size() == 1 && times.values.size() == given_times) own.resize(given_times);
    std::iota(own.begin(), own.end(), 0);
    for (const std::uint32_t row : own.empty() ? sequences[group] : Rows()) {
      const std::int32_t time = rows[Role::time].codes[row];
      // A row of empty cells was not kept, but is a step all the same.
      while (!rows.times && std::ssize(own) < time)
        own.push_back(static_cast<std::int32_t>(own.size()));
      if (std::exchange(last_group[time], group) != group) own.push_back(time);
    }
  }
  TimeGrid grid(std::move(times), groups, hints);
  if (given.combine == Combine::sum) grid.drop_partial_ends(draft);
  dataset.cadence = grid.cadence;
  assemble(rows, sequences, grid, groups, draft);
  const Codes known = match_names(given.ignored_nodes, rows.node_ids, draft.wide());
  if (const auto lost = std::ranges::find(known, -1); lost != known.end() && !draft.expected)
    fail_at(rows.path, 0, "there is no node {} to ignore. The nodes are {}",
            shown(given.ignored_nodes[lost - known.begin()]), shown(rows.node_ids));
  leave_out_nodes(draft, given.ignored_nodes);
}

}  // namespace halograph
