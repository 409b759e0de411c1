#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include <halograph/graph/host_threads.hpp>
#include <halograph/kernels/error.hpp>

#include "import/graphs.hpp"
#include "import/limits.hpp"
#include "import/zones.hpp"

namespace halograph {
namespace {

using Entry = EdgeList::Entry;

/// The entries that fall into each step.
struct StepEntries {
  std::vector<std::int64_t> offsets;
  std::vector<std::int32_t> order;

  /// `step_of(i)` is -1 for an entry that lies outside.
  StepEntries(std::int64_t steps, std::int32_t count, const auto& step_of) : offsets(steps + 2) {
    for (std::int32_t i = 0; i < count; ++i) {
      if (const std::int64_t step = step_of(i); step >= 0) ++offsets[step + 2];
    }
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    order.reserve(offsets.back());
    order.resize(offsets.back());
    for (std::int32_t i = 0; i < count; ++i) {
      if (const std::int64_t step = step_of(i); step >= 0) order[offsets[step + 1]++] = i;
    }
  }

  [[nodiscard]] std::span<const std::int32_t> at(std::int64_t step) const {
    return std::span(order).subspan(offsets[step], offsets[step + 1] - offsets[step]);
  }
};

/// For each step and node, the weight that arrives there, and the weight that leaves.
Readings flows(const std::vector<Entry>& entries, const StepEntries& arrivals,
               const StepEntries& departures, std::int64_t steps, std::int64_t nodes) {
  ListedReadings lists;
  SplitDoubles values;
  std::vector<std::array<double, 2>> sums(nodes);
  std::vector<std::uint8_t> listed(nodes);
  const auto add = [&](std::int32_t node, int feature, double weight) {
    sums[node][feature] += weight;
    if (std::exchange(listed[node], 1) == 0) lists.nodes.push_back(NodeId{node});
  };
  std::vector<double> row;
  const std::size_t most = std::min<std::size_t>(steps * nodes, 2 * entries.size());
  lists.nodes.reserve(most);
  values.reserve(2 * most);
  for (std::int64_t step = 0; step < steps; ++step, row.clear()) {
    for (const std::int32_t i : arrivals.at(step)) add(entries[i].target, 0, entries[i].value);
    for (const std::int32_t i : departures.at(step)) add(entries[i].source, 1, entries[i].value);
    auto next = lists.nodes.begin() + lists.offsets.back();
    const bool few = 16 * (lists.nodes.end() - next) < nodes;
    if (few) std::sort(next, lists.nodes.end());
    for (std::int32_t node = 0; !few && next != lists.nodes.end(); next += listed[node++])
      *next = NodeId{node};
    lists.offsets.push_back(std::ssize(lists.nodes));
    for (const NodeId node : lists.nodes_at(step)) {
      std::ranges::copy(std::exchange(sums[number(node)], {}), std::back_inserter(row));
      listed[number(node)] = 0;
    }
    values.append(row);
  }
  Readings sparse = std::move(values).into_readings(std::move(lists), nodes, 2, 0);
  if (worth_listing(sparse.count_listed({0, steps}), steps, nodes)) return sparse;
  return {steps, nodes, 2, sparse.read_steps({0, steps})};
}

/// On the clock of the events' times.
Range time_range(const Sources& sources, const Cadence& step, Clock clock) {
  if (sources.time_range.empty()) return {INT64_MIN, INT64_MAX};
  TimeColumn column{"--time-range", {"time"}};
  for (const std::string& time : sources.time_range) column.cells.add(time, 0);
  Times ends = column.resolve({sources.layout, clock != Clock::index, clock});
  apply_zone(column.path, ends, {sources.layout.time_zone, step});
  return {ends.values.front(), ends.values.back()};
}

}  // namespace

Dataset read_events(const Sources& sources, Notes& notes) {
  const std::optional<Cadence> step = parse_step(sources.layout.step);
  if (!step) throw Error("--events and --trips need --step, such as --step 1d");
  const bool trips = !sources.trips.empty();
  constexpr std::int64_t minute = 60 * microseconds_a_second;
  const bool coarse =
      step->clock != Clock::index && sources.layout.time_pattern.empty() &&
      (counts_days(*step) || (step->step % minute == 0 && step->step >= 15 * minute));
  Table table(Input(trips ? sources.trips : sources.events, sources), notes);
  EdgeList list = read_edge_list(table, {.sources = sources, .events = true, .to_minutes = coarse});
  std::vector<Entry>& entries = list.entries;
  if (entries.empty()) fail_at(list.path, 0, "there are no events");
  if (!list.sequences.empty()) fail_at(list.path, 0, "events cannot have a sequence column");

  // Read as one column, the two times of a trip have one order of day and month.
  std::vector<std::int32_t> departure_times(list.times->cells.lines.size());
  std::iota(departure_times.begin(), departure_times.end(), 0);
  std::vector<std::int32_t> arrival_times;
  for (const std::string& cell : list.end_times.cells.texts()) {
    const std::int64_t line = list.end_times.cells.lines[arrival_times.size()];
    arrival_times.push_back(trimmed(cell).empty() ? -1 : list.times->cells.add(cell, line));
  }
  Times times = list.times->resolve({sources.layout, step->clock != Clock::index});
  apply_zone(list.path, times, {sources.layout.time_zone, step});
  const Range range = time_range(sources, *step, times.clock);
  const auto outside = [&](std::int64_t time) { return time < range.begin || time >= range.end; };
  std::erase_if(departure_times, [&](std::int32_t time) { return outside(times.values[time]); });
  if (departure_times.empty()) fail_at(list.path, 0, "no row lies within the --time-range");
  std::vector<std::int64_t> step_of(times.values.size());
  Dataset dataset;
  dataset.schemas = {fmt::format("{}; times as {}", list.schema, times.format)};
  TimeGrid grid(list.path, std::move(times), {departure_times}, step, std::nullopt);
  grid.drop_partial_ends(notes, /*events=*/true);
  const std::int64_t steps = grid.steps(0);
  constexpr double bytes_of_a_step = 256;
  check_memory(list.path, bytes_of_a_step * static_cast<double>(steps),
               fmt::format("{} steps", steps), "give a longer --step");
  for (std::int32_t time = 0; time < std::ssize(step_of); ++time)
    step_of[time] =
        grid.step_of(0, time) < steps && !outside(grid.time(time)) ? grid.step_of(0, time) : -1;

  const auto count = static_cast<std::int32_t>(entries.size());
  const StepEntries departures(steps, count,
                               [&](std::int32_t i) { return step_of[entries[i].time]; });
  note_count(notes, count - std::ssize(departures.order), "{} row(s) lie outside the steps.");
  std::optional<StepEntries> later;
  if (!list.arrivals.empty()) {
    later.emplace(steps, count, [&](std::int32_t i) {
      const std::int32_t time = arrival_times[list.arrivals[i]];
      return time < 0 ? -1 : step_of[time];
    });
    note_count(
        notes, count - std::ssize(later->order),
        "{} trip(s) have no time of arrival within the steps, and so no arrival and no edge.");
  }
  const StepEntries& arrivals = later ? *later : departures;

  OrderedIds ordered(list.ids);
  for (Entry& entry : entries)
    std::tie(entry.source, entry.target) =
        std::pair(ordered.positions[entry.source], ordered.positions[entry.target]);
  Sequence& sequence = dataset.sequences.emplace_back(
      Sequence{.node_ids = std::move(ordered.ids), .start = grid.start(0)});
  std::vector<Snapshot> graphs(steps);
  // An edge lies in the step of its arrival, since its target is not known before.
  for_each_task(steps + 1, count, [&](std::int64_t task) {
    if (task == 0)
      sequence.readings = flows(entries, arrivals, departures, steps, sequence.nodes());
    if (task == 0) return;
    std::vector<Edge> edges;
    edges.reserve(arrivals.at(task - 1).size());
    for (const std::int32_t i : arrivals.at(task - 1))
      edges.push_back({NodeId{entries[i].source}, NodeId{entries[i].target}, entries[i].value,
                       entries[i].type});
    graphs[task - 1] = list.snapshot(sequence.nodes(), std::move(edges));
  });
  sequence.graphs = std::move(graphs);
  dataset.features = {trips ? "arrivals" : "in_degree", trips ? "departures" : "out_degree"};
  dataset.cadence = grid.cadence();
  dataset.layout.respell(sources.layout);
  dataset.edge_types = list.types;
  dataset.edge_features = list.feature_names;
  return trips ? with_features(std::move(dataset), {"departures", "arrivals"}) : std::move(dataset);
}

}  // namespace halograph
