#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/prepare.hpp>
#include <halograph/kernels/error.hpp>

#include "import/attributes.hpp"
#include "import/libcity.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;

/// The sources of edges, other than coordinates.
int count_graphs(const Sources& sources) {
  int count = sources.correlation > 0 ? 1 : 0;
  for (const auto* path : {&sources.edges, &sources.adjacency, &sources.distances, &sources.events,
                           &sources.trips, &sources.pgt})
    count += path->empty() ? 0 : 1;
  return count;
}

/// One id to a line, all in one line, or a table with a column of them.
std::vector<std::string> read_node_ids(const Sources& sources, Notes& notes) {
  Table table(Input(sources.node_ids, sources), notes);
  Row row = table.preview()[0];
  if (table.preview().size() == 1) return row.cells;
  const auto named = std::ranges::max_element(row.cells, {}, id_rank);
  const std::size_t column = named - row.cells.begin();
  if (id_rank(*named) > 0) {
    table.next(row);
  } else if (row.cells.size() > 1 && table.separator() != ' ') {
    table.fail(row.line, "give one id to a line, or name their column id");
  }
  std::vector<std::string> ids;
  while (table.next(row))
    ids.emplace_back(table.separator() == ' ' && column == 0
                         ? fmt::to_string(fmt::join(row.cells, " "))
                         : row[column]);
  return ids;
}

Sources with_files_beside(const Sources& sources, Notes& notes) {
  return with_libcity_files(sources, count_graphs(sources) > 0 || !sources.coordinates.empty(),
                            notes);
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
        {"--sequence-column", !layout.sequence_column.empty()},
        {"--missing-value", !layout.missing_values.empty()},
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
  require(!sources.cutoff || (*sources.cutoff >= 0 && *sources.cutoff <= 1),
          "--cutoff must be from 0 to 1");
}

Dataset read(Sources sources, Notes& notes) {
  const bool node_features =
      !sources.node_features.empty() || !sources.node_feature_columns.empty();
  const bool covariates = !sources.covariates.empty() || !sources.covariate_columns.empty();
  if (!sources.node_ids.empty()) sources.layout.node_ids = read_node_ids(sources, notes);
  const auto ignored = std::back_inserter(sources.layout.ignored_columns);
  if (sources.node_features.empty()) std::ranges::copy(sources.node_feature_columns, ignored);
  if (sources.covariates.empty()) std::ranges::copy(sources.covariate_columns, ignored);
  Signals signals;
  const bool own_signals =
      !sources.events.empty() || !sources.trips.empty() || !sources.pgt.empty();
  if (own_signals) {
    signals.dataset = sources.pgt.empty() ? read_events(sources, notes) : read_pgt(sources, notes);
    if (!sources.coordinates.empty()) locate_nodes(signals, sources, false, notes);
  } else {
    if (!sources.signals.empty()) signals = read_signal_file(sources, std::nullopt, notes);
    attach_graph(signals, sources, notes);
  }
  check_similar_ids(signals, sources, notes);
  if (!sources.signals.empty()) trim_to_graph(signals.dataset, sources, notes);
  if (node_features) add_node_features(signals, sources, notes);
  if (covariates) add_covariates(signals.dataset, sources, notes);
  return std::move(signals.dataset);
}

}  // namespace

std::vector<fs::path> Sources::files() const {
  Notes notes;
  const Sources all = with_files_beside(*this, notes);
  return {signals, all.edges, adjacency, all.distances, all.coordinates, events,
          pgt,     trips,     node_ids,  node_features, all.covariates};
}

Dataset prepare(const Sources& sources, Notes& notes) {
  Notes own;
  const Sources all = with_files_beside(sources, own);
  check_combination(all);
  Dataset dataset = read(all, own);
  dataset.validate();
  std::int64_t merged = 0;
  for (const Sequence& sequence : dataset.sequences) {
    for (const Snapshot& graph : sequence.graphs) merged += graph.merged_edges();
  }
  note_count(own, merged, "Merged {} repeated edge(s), adding up their weights.");
  // A table may have been read twice.
  for (auto note = own.begin(); note != own.end(); ++note)
    own.erase(std::remove(note + 1, own.end(), *note), own.end());
  notes.insert(notes.end(), own.begin(), own.end());
  dataset.notes = std::move(own);
  return dataset;
}

Dataset read_signals(const fs::path& path, const TableLayout& layout,
                     const std::optional<Cadence>& cadence, Notes& notes) {
  Sources sources;
  sources.signals = path;
  sources.layout = layout;
  return read_signal_file(sources, cadence, notes).dataset;
}

}  // namespace halograph
