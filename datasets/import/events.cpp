#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include <halograph/kernels/error.hpp>

#include "import/graphs.hpp"
#include "import/limits.hpp"
#include "import/time_grid.hpp"
#include "import/zones.hpp"

namespace halograph {
namespace {

/// Each node's weighted in-degree and out-degree in each snapshot.
Readings degrees_in(const std::vector<Snapshot>& graphs, std::int64_t nodes) {
  ListedReadings lists;
  SplitDoubles degrees;
  std::vector<std::array<double, 2>> sums(nodes);
  std::vector<bool> listed(nodes);
  for (const Snapshot& graph : graphs) {
    for (const Edge& edge : graph.edges()) {
      sums[number(edge.target)][0] += edge.weight;
      sums[number(edge.source)][1] += edge.weight;
      for (const NodeId end : {edge.source, edge.target}) {
        if (!listed[number(end)]) lists.nodes.push_back(end);
        listed[number(end)] = true;
      }
    }
    std::sort(lists.nodes.begin() + lists.offsets.back(), lists.nodes.end());
    lists.offsets.push_back(std::ssize(lists.nodes));
    for (const NodeId node : lists.nodes_at(lists.steps() - 1)) {
      degrees.append(std::exchange(sums[number(node)], {}));
      listed[number(node)] = false;
    }
  }
  const Range steps{0, lists.steps()};
  Readings sparse = std::move(degrees).into_readings(std::move(lists), nodes, 2, 0);
  if (worth_listing(sparse.count_listed(steps), steps.size(), nodes)) return sparse;
  return {steps.size(), nodes, 2, sparse.read_steps(steps)};
}

}  // namespace

Dataset read_events(const Sources& sources, Notes& notes) {
  const std::optional<Cadence> step = parse_step(sources.layout.step);
  if (!step) throw Error("--events needs --step, such as --step 1d");
  CsvTable table(Input(sources.events, sources));
  const EdgeList list = read_edge_list(table, {.sources = sources, .events = true}, notes);
  if (list.entries.empty()) fail_at(list.path, 0, "there are no events");
  if (!list.sequences.empty()) fail_at(list.path, 0, "events cannot have a sequence column");

  Times times = list.times->resolve({sources.layout, step->clock != Clock::index});
  apply_zone(list.path, times, {sources.layout.time_zone, step});
  std::vector<std::int32_t> all(times.values.size());
  std::iota(all.begin(), all.end(), 0);
  TimeGrid grid(list.path, std::move(times), {all}, step, std::nullopt);
  grid.drop_partial_ends(notes, /*events=*/true);

  auto [ids, positions] = OrderedIds(list.ids);
  const std::int64_t nodes = std::ssize(ids);
  const std::int64_t steps = grid.steps(0);
  constexpr double bytes_of_a_step = 256;
  check_memory(list.path, bytes_of_a_step * static_cast<double>(steps),
               fmt::format("{} steps", steps), "give a longer --step");
  std::vector<std::vector<Edge>> edges(steps);
  for (const EdgeList::Entry& event : list.entries) {
    const std::int64_t at = grid.step_of(0, event.time);
    if (at < 0 || at >= steps) continue;
    edges[at].push_back({NodeId{positions[event.source]}, NodeId{positions[event.target]},
                         event.value, event.type});
  }

  Sequence sequence{.node_ids = std::move(ids), .start = grid.start(0)};
  sequence.graphs.reserve(steps);
  for (std::vector<Edge>& events : edges)
    sequence.graphs.emplace_back(nodes, std::exchange(events, {}));
  sequence.readings = degrees_in(sequence.graphs, nodes);
  Dataset dataset;
  dataset.features = {"in_degree", "out_degree"};
  dataset.cadence = grid.cadence();
  dataset.sequences.push_back(std::move(sequence));
  dataset.edge_types = list.types;
  return dataset;
}

}  // namespace halograph
