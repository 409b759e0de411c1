#include <numeric>

#include <halograph/kernels/error.hpp>

#include "import/graphs.hpp"
#include "import/limits.hpp"
#include "import/time_grid.hpp"
#include "import/zones.hpp"

namespace halograph {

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
  check_grid(list.path, 2 * static_cast<double>(steps) * static_cast<double>(nodes),
             2 * static_cast<double>(list.entries.size()));
  std::vector<std::vector<Edge>> edges(steps);
  for (const EdgeList::Entry& event : list.entries) {
    const std::int64_t at = grid.step_of(0, event.time);
    if (at < 0 || at >= steps) continue;
    edges[at].push_back({NodeId{positions[event.source]}, NodeId{positions[event.target]},
                         event.value, event.type});
  }

  Sequence sequence{.node_ids = std::move(ids), .start = grid.start(0)};
  SplitDoubles degrees;
  degrees.reserve(steps * nodes * 2);
  for (std::vector<Edge>& events : edges) {
    std::vector<double> sums(nodes * 2);
    for (const Edge& edge : sequence.graphs.emplace_back(nodes, events).edges()) {
      sums[2L * number(edge.target)] += edge.weight;
      sums[2L * number(edge.source) + 1] += edge.weight;
    }
    degrees.append(sums);
  }
  sequence.readings = std::move(degrees).into_readings(steps, nodes, 2);
  Dataset dataset;
  dataset.features = {"in_degree", "out_degree"};
  dataset.cadence = grid.cadence();
  dataset.sequences.push_back(std::move(sequence));
  dataset.edge_types = list.types;
  return dataset;
}

}  // namespace halograph
