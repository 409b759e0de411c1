#include "import/graphs.hpp"
#include "store/civil.hpp"

namespace halograph {
namespace {

/// The code for the end of a trip that has none.
constexpr std::int32_t no_time = INT32_MAX;

/// Reads the times of arrival with those of departure, so that they have one order of day and
/// month.
Times read_event_times(EdgeList& list, const Schema& schema, const TimeHints& hints) {
  TextColumn& starts = list[Role::time];
  TextColumn& ends = list[Role::end_time];
  CodeMap joined;
  for (const std::string& cell : ends.texts())
    joined.texts.push_back(
        trimmed(cell).empty() ? no_time : starts.add(cell, ends.lines[joined.texts.size()]));
  starts.add_all(ends, joined, 0);
  for (std::int32_t& code : ends.codes) code = joined[code];
  Times times = read_row_times(list.path, starts, hints, {&starts.codes, &ends.codes});
  if (schema.to_minutes && times.clock != Clock::index) {
    for (std::vector<std::int64_t>* own : {&times.values, &times.written}) {
      for (std::int64_t& time : *own) time = floor_div(time, minute_length) * minute_length;
    }
  }
  const bool shared_date =
      ends.names.size() > 1 && schema[Role::end_time][0] == schema[Role::time][0];
  // With one date for both, a trip that ends at an earlier time of day has run past midnight.
  for (std::size_t row = 0; shared_date && row < ends.codes.size(); ++row) {
    std::int32_t& end = ends.codes[row];
    if (end == no_time || times.values[end] >= times.values[starts.codes[row]]) continue;
    for (std::vector<std::int64_t>* own : {&times.values, &times.written}) {
      if (!own->empty()) own->push_back((*own)[end] + microseconds_a_day);
    }
    times.lines.push_back(times.lines[std::exchange(end, std::ssize(times.lines))]);
  }
  apply_zone(times, hints, {starts.codes});
  // A trip ends in the second pass through an hour if the first lies before its start.
  for (std::size_t row = 0; !times.second_passes.empty() && row < ends.codes.size(); ++row) {
    std::int32_t& end = ends.codes[row];
    if (end != no_time && times.values[end] < times.values[starts.codes[row]] &&
        times.second_passes.contains(end))
      end = times.second_passes.at(end);
  }
  return times;
}

}  // namespace

void read_events(Draft& draft) {
  const Sources& sources = draft.sources;
  const TimeHints hints{sources.layout};
  if (!hints.step) throw Error("--events and --trips need --step, such as --step 1d");
  const bool trips = !sources.trips.empty();
  const EdgeListOptions options{.events = true};
  Table table(Input(draft, trips ? sources.trips : sources.events));
  Schema schema = find_edge_schema(table, options);
  schema.near_times = hints.allow_near_times();
  const std::int64_t length = hints.step->step;
  const auto has_seconds = [](const std::string& time) {
    return looks_numeric(time) || std::ranges::count(time, ':') > 1;
  };
  schema.to_minutes =
      schema.near_times && std::ranges::none_of(sources.time_range, has_seconds) &&
      (counts_days(*hints.step) || (length % minute_length == 0 && length >= 5 * minute_length));
  EdgeList list = read_edge_list(schema, options);
  if (list.count == 0) table.fail(0, "there are no events");
  if (list[Role::sequence]) table.fail(0, "events cannot have a sequence column");

  Times times = read_event_times(list, schema, hints);
  schema.describe("weight", times.format);
  std::vector<std::int64_t> range{INT64_MIN, INT64_MAX};
  if (!sources.time_range.empty())
    range = read_times("--time-range", sources.time_range, {sources.layout, Cadence{times.clock}})
                .values;
  const auto outside = [&](std::int64_t time) {
    return time < range.front() || time >= range.back();
  };
  // The last is for trips without an end.
  Codes step_of(times.values.size() + 1);
  for (const std::int32_t time : list[Role::time].codes) step_of[time] = 1;
  Codes departures;
  for (std::int32_t time = 0; time < std::ssize(times.values); ++time) {
    if (step_of[time] == 1 && !outside(times.values[time])) departures.push_back(time);
  }
  if (departures.empty()) table.fail(0, "no row lies within the --time-range");
  TimeGrid grid(std::move(times), {departures}, hints);
  grid.drop_partial_ends(draft, /*events=*/true);
  const std::int64_t steps = grid.steps(0);
  check_memory(list.path, static_cast<double>(steps), 256, "steps", "give a longer --step");
  for (std::int32_t time = 0; time < std::ssize(step_of); ++time)
    step_of[time] =
        time + 1 == std::ssize(step_of) || outside(grid.time(time)) ? steps : grid.step_of(0, time);

  // An arrival in a step before its departure would show the future.
  for (std::int64_t row = 0; list[Role::end_time] && row < list.count; ++row) {
    std::int32_t& end = list[Role::end_time].codes[row];
    const std::int32_t start = list[Role::time].codes[row];
    if (end == no_time || (step_of[end] < step_of[start] && grid.time(end) < grid.time(start)))
      end = static_cast<std::int32_t>(step_of.size() - 1);
  }

  // Each event has two ends, 2i and 2i + 1, which count for the first and the second feature.
  const unsigned arrival = trips ? 1 : 0;
  std::array<const std::int32_t*, 2> when{list[Role::time].codes.data(),
                                          list[Role::time].codes.data()};
  std::array<const std::int32_t*, 2> where{list[Role::source].codes.data(),
                                           list[Role::source].codes.data()};
  if (list[Role::end_time]) when[arrival] = list[Role::end_time].codes.data();
  where[arrival] = list[Role::target].codes.data();
  RowList ends = all_rows(2 * list.count);
  const std::int64_t nodes = std::ssize(list.ids);
  Cells cells(
      ends, steps, nodes, [&](std::uint32_t end) { return step_of[when[end % 2][end / 2]]; },
      [where](std::uint32_t end) { return where[end % 2][end / 2]; });
  std::array<std::int64_t, 2> lost{};
  for (const std::uint32_t end : cells.by_step[steps]) ++lost[end % 2];
  draft.note_count(lost[1 - arrival], "{} row(s) lie outside the steps.");
  if (list[Role::end_time])
    draft.note_count(lost[arrival],
                     "{} trip(s) have no time of arrival within the steps and after their start, "
                     "and so no arrival and no edge.");
  const auto add = [&](Rows end, std::span<double> sums, bool /*again*/) {
    sums[end[0] % 2] += list.values.empty() ? 1 : list.values[end[0] / 2];
  };
  Readings readings = cells.readings(2, 2, 0, add, /*singly=*/true);

  // An edge lies in the step of its arrival, since its target is not known before.
  std::vector<Snapshot> graphs(steps);
  HostArena arena;
  for_each_task(steps, list.count, [&](std::int64_t step) {
    std::vector<Edge> edges(cells.by_step[step].size());
    auto next = edges.begin();
    for (const std::uint32_t end : cells.by_step[step]) {
      if (end % 2 == arrival) *next++ = list.edge(end / 2);
    }
    edges.erase(next, edges.end());
    graphs[step] =
        list.snapshot({.nodes = nodes, .keep_order = false, .arena = &arena}, std::move(edges));
  });
  Dataset& dataset = draft.dataset;
  dataset.sequences.push_back(
      {"", list.ids, grid.start(0), std::move(readings), std::move(graphs)});
  dataset.features = trips ? Texts{"departures", "arrivals"} : Texts{"in_degree", "out_degree"};
  dataset.cadence = grid.cadence;
  dataset.layout.respell(sources.layout);
}

}  // namespace halograph
