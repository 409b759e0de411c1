#include "import/graphs.hpp"
#include "import/signals.hpp"

namespace halograph {
namespace {

/// The sources of edges, other than coordinates.
int count_graphs(const Sources& sources) {
  int count = sources.correlation > 0 ? 1 : 0;
  for (const auto* path : {&sources.edges, &sources.adjacency, &sources.distances, &sources.events,
                           &sources.trips, &sources.pgt})
    count += path->empty() ? 0 : 1;
  return count;
}

Draft with_files_beside(const Sources& sources) {
  Draft draft{sources};
  add_libcity_files(draft, count_graphs(sources) > 0 || !sources.coordinates.empty());
  return draft;
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(otherwise);
}

void check_combination(const Sources& sources) {
  const int graphs = count_graphs(sources);
  const bool located = !sources.coordinates.empty();
  const bool signals = !sources.signals.empty();
  const bool events = !sources.events.empty() || !sources.trips.empty();
  const bool listed = events || !sources.edges.empty() || !sources.distances.empty();
  const TableLayout& layout = sources.layout;
  require(
      graphs == 1 || (graphs == 0 && located),
      "give exactly one of --edges, --adjacency, --distances, --coordinates, --events, --trips and "
      "--pgt, or with no graph, --correlation 8");
  require((!events && sources.pgt.empty()) || !signals,
          "--events, --trips and --pgt bring their own signals: leave out --signals");
  for (const auto& [flag, given] :
       {std::pair("--node-column", !layout.node_column.empty()),
        {"--value-columns", !layout.value_columns.empty()},
        {"--ignore-columns", !layout.ignored_columns.empty()},
        {"--ignore-nodes", !layout.ignored_nodes.empty()},
        {"--keep-totals", layout.keep_totals},
        {"--sequence-column", !layout.sequence_column.empty()},
        {"--missing-value", !layout.missing_values.empty() && !events},
        {"--correlation", sources.correlation != 0},
        {"--combine", layout.combine != Combine::automatic && layout.combine != Combine::mean &&
                          (layout.combine != Combine::sum || !events)},
        {"--step", !layout.step.empty() && !events},
        {"--start", !layout.start.empty()},
        {"--absent", layout.absent != Absent::automatic},
        {"--times-across", layout.times_across},
        {"--node-ids", !sources.node_ids.empty()},
        {"--trim-to-graph", sources.trim_to_graph},
        {"--covariates", !sources.covariates.empty() && !events && sources.pgt.empty()},
        {"--covariate-columns", !sources.covariate_columns.empty() && sources.covariates.empty()},
        {"--node-feature-columns",
         !sources.node_feature_columns.empty() && sources.node_features.empty()}}) {
    if (given && !signals) throw Error(fmt::format("{} needs --signals", flag));
  }
  require(sources.time_range.empty() || (events && sources.time_range.size() == 2),
          "--time-range needs --events or --trips, and is FROM,UNTIL");
  require(sources.end_time_column.empty() || !sources.trips.empty(),
          "--end-time-column needs --trips");
  require(!sources.undirected || (listed && !events) || !sources.adjacency.empty(),
          "--undirected needs --edges, --distances or --adjacency");
  require(!sources.bipartite || events || !sources.edges.empty(),
          "--bipartite needs --edges, --events or --trips");
  require(sources.place_columns.empty() || (located && sources.place_columns.size() / 2 == 1),
          "--place-columns needs --coordinates, and is ID,LAT,LON");
  require(graphs == 0 || (sources.neighbours == 0 && sources.radius == 0),
          "--neighbours and --radius need --coordinates, and no other graph");
  require(sources.sigma == 0 || graphs == 0 || !sources.distances.empty(),
          "--sigma needs --distances or --coordinates");
  require(!sources.cutoff || !sources.distances.empty(), "--cutoff needs --distances");
  require(sources.axes == Axes::automatic || located, "--axes needs --coordinates");
  require(!sources.affinities || !sources.edges.empty() || !sources.adjacency.empty(),
          "--affinities needs --edges or --adjacency");
  require(
      listed || ((sources.weight_column + sources.source_column + sources.target_column).empty() &&
                 sources.edge_features.empty() && !sources.drop_blank_ends),
      "--source-column, --target-column, --weight-column, --edge-features and --drop-blank-ends "
      "need --edges, --distances, --events or --trips");
  require(sources.neighbours >= 0 && sources.correlation >= 0 && sources.radius >= 0 &&
              sources.sigma >= 0 && std::isfinite(sources.sigma),
          "--neighbours, --correlation, --radius and --sigma must be positive");
  require(sources.correlation_share > 0 && sources.correlation_share <= 1,
          "--correlation-share must be above 0, and at most 1");
  require(!sources.cutoff || (*sources.cutoff >= 0 && *sources.cutoff <= 1),
          "--cutoff must be from 0 to 1");
}

void read(Draft& draft) try {
  Sources& sources = draft.sources;
  if (!sources.node_ids.empty()) sources.layout.node_ids = read_node_ids(draft);
  const auto ignored = std::back_inserter(sources.layout.ignored_columns);
  if (sources.node_features.empty()) std::ranges::copy(sources.node_feature_columns, ignored);
  if (sources.covariates.empty()) std::ranges::copy(sources.covariate_columns, ignored);
  if (!sources.events.empty() || !sources.trips.empty() || !sources.pgt.empty()) {
    sources.pgt.empty() ? read_events(draft) : read_pgt(draft);
    if (!sources.coordinates.empty()) locate_nodes(draft, false);
  } else {
    if (!sources.signals.empty()) read_signal_file(draft);
    if (!sources.signals.empty() && !sources.layout.keep_totals) find_totals(draft);
    attach_graph(draft);
  }
  check_similar_ids(draft);
  if (!sources.signals.empty()) trim_to_graph(draft);
  if (!sources.node_features.empty() || !sources.node_feature_columns.empty())
    add_node_features(draft);
  if (!sources.covariates.empty() || !sources.covariate_columns.empty()) add_covariates(draft);
} catch (const Error& fault) {
  throw Error(with_way_to_respell(fault.what(), draft));
}

}  // namespace

std::vector<std::filesystem::path> Sources::files() const {
  const Sources all = with_files_beside(*this).sources;
  return {signals, all.edges, adjacency, all.distances, all.coordinates, events,
          pgt,     trips,     node_ids,  node_features, all.covariates};
}

Dataset prepare(const Sources& sources, Notes& notes) {
  Draft draft = with_files_beside(sources);
  check_combination(draft.sources);
  check_spellings(draft.sources);
  read(draft);
  draft.dataset.validate();
  std::int64_t merged = 0;
  for (const Sequence& sequence : draft.dataset.sequences) {
    for (const Snapshot& graph : sequence.graphs) merged += graph.merged_edges();
  }
  draft.note_count(merged, "Merged {} repeated edge(s), adding up their weights.");
  std::ranges::copy(draft.dataset.notes, std::back_inserter(notes));
  return std::move(draft.dataset);
}

Dataset read_signals(const std::filesystem::path& path, const TableLayout& layout,
                     const std::optional<Cadence>& cadence, Notes& notes) {
  return read_fresh_table({.signals = path, .layout = layout}, cadence, notes);
}

Dataset read_fresh_table(const Sources& sources, const std::optional<Cadence>& cadence,
                         Notes& notes, Digits digits) {
  Draft draft{sources, cadence, digits};
  read_signal_file(draft);
  if (!sources.covariate_columns.empty()) add_covariates(draft);
  std::ranges::copy(std::exchange(draft.dataset.notes, {}), std::back_inserter(notes));
  return std::move(draft.dataset);
}

}  // namespace halograph
