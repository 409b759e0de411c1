#include <fmt/format.h>

#include <cmath>

#include <halograph/datasets/prepare.hpp>
#include <halograph/kernels/error.hpp>

#include "import/graphs.hpp"

namespace halograph {
namespace {

namespace fs = std::filesystem;

/// The file beside LibCity's NAME.dyna that has another ending in its place, if there is one.
fs::path beside_dyna(const fs::path& signals, std::string_view ending) {
  std::string name = signals.filename();
  const std::size_t at = name.rfind(".dyna");
  if (at == std::string::npos) return {};
  const fs::path other = signals.parent_path() / name.replace(at, 5, ending);
  return fs::exists(other) ? other : fs::path();
}

/// The sources of edges, other than coordinates.
int count_graphs(const Sources& sources) {
  int count = sources.correlation > 0 ? 1 : 0;
  for (const auto* path :
       {&sources.edges, &sources.adjacency, &sources.distances, &sources.events, &sources.pgt})
    count += path->empty() ? 0 : 1;
  return count;
}

Sources with_libcity_files(Sources sources, Notes& notes) {
  if (count_graphs(sources) > 0 || !sources.coordinates.empty()) return sources;
  sources.coordinates = beside_dyna(sources.signals, ".geo");
  const fs::path relations = beside_dyna(sources.signals, ".rel");
  if (!relations.empty() && sources.neighbours == 0 && sources.radius == 0) {
    const bool distances = heads_distances(CsvTable(Input(relations, sources)).preview()[0]);
    (distances ? sources.distances : sources.edges) = relations;
  }
  for (const auto& [flag, path] : {std::pair("edges", sources.edges),
                                   {"distances", sources.distances},
                                   {"coordinates", sources.coordinates}}) {
    if (!path.empty())
      notes.push_back(fmt::format("Took {} as --{}.", path.filename().string(), flag));
  }
  return sources;
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(otherwise);
}

void check_combination(const Sources& sources) {
  const int graphs = count_graphs(sources);
  const bool located = !sources.coordinates.empty();
  const bool signals = !sources.signals.empty();
  const TableLayout& layout = sources.layout;
  require(graphs == 1 || (graphs == 0 && located),
          "give exactly one of --edges, --adjacency, --distances, --coordinates, --events and "
          "--pgt, or with no graph, --correlation 8");
  require((sources.events.empty() && sources.pgt.empty()) || !signals,
          "--events and --pgt bring their own signals: leave out --signals");
  require(signals || (layout.node_column.empty() && layout.value_columns.empty() &&
                      layout.sequence_column.empty() && layout.missing_values.empty() &&
                      layout.missing_words.empty() && layout.ignored_columns.empty() &&
                      sources.correlation == 0),
          "--node-column, --value-columns, --ignore-columns, --sequence-column, --missing-value "
          "and --correlation need --signals");
  require(signals || layout.combine == Combine::mean ||
              (layout.combine == Combine::sum && !sources.events.empty()),
          "--combine needs --signals: events are always summed");
  require(layout.combine == Combine::mean || layout.combine == Combine::sum || !layout.step.empty(),
          "--combine min, max and last need --step");
  require(signals || !sources.events.empty() || layout.step.empty(),
          "--step needs --signals or --events");
  require(signals || layout.start.empty(), "--start needs --signals");
  require(signals || layout.absent == Absent::automatic, "--absent needs --signals");
  require(graphs == 0 || (sources.neighbours == 0 && sources.radius == 0),
          "--neighbours and --radius need --coordinates, and no other graph");
  require(sources.sigma == 0 || graphs == 0 || !sources.distances.empty(),
          "--sigma needs --distances or --coordinates");
  require(!sources.cutoff || !sources.distances.empty(), "--cutoff needs --distances");
  require(sources.axes == Axes::automatic || located, "--axes needs --coordinates");
  require(!sources.affinities || !sources.edges.empty() || !sources.adjacency.empty(),
          "--affinities needs --edges or --adjacency");
  require(
      (sources.weight_column + sources.source_column + sources.target_column).empty() ||
          !sources.edges.empty() || !sources.distances.empty() || !sources.events.empty(),
      "--source-column, --target-column and --weight-column need --edges, --distances or --events");
  require(sources.neighbours >= 0 && sources.correlation >= 0 && sources.radius >= 0 &&
              sources.sigma >= 0 && std::isfinite(sources.sigma),
          "--neighbours, --correlation, --radius and --sigma must be positive");
  require(!sources.cutoff || (*sources.cutoff >= 0 && *sources.cutoff <= 1),
          "--cutoff must be from 0 to 1");
}

Dataset read(const Sources& sources, Notes& notes) {
  Signals signals;
  if (sources.events.empty() && sources.pgt.empty()) {
    if (!sources.signals.empty()) signals = read_signal_file(sources, std::nullopt, notes);
    attach_graph(signals, sources, notes);
  } else {
    signals.dataset = sources.pgt.empty() ? read_events(sources, notes) : read_pgt(sources, notes);
    if (!sources.coordinates.empty()) locate_nodes(signals, sources, false, notes);
  }
  check_similar_ids(signals, sources, notes);
  return std::move(signals.dataset);
}

}  // namespace

std::vector<fs::path> Sources::files() const {
  return {signals,
          edges,
          adjacency,
          distances,
          coordinates,
          events,
          pgt,
          beside_dyna(signals, ".rel"),
          beside_dyna(signals, ".geo")};
}

Dataset prepare(const Sources& sources, Notes& notes) {
  Notes own;
  const Sources all = with_libcity_files(sources, own);
  check_combination(all);
  Dataset dataset = read(all, own);
  dataset.validate();
  std::int64_t merged = 0;
  for (const Sequence& sequence : dataset.sequences) {
    for (const Snapshot& graph : sequence.graphs) merged += graph.merged_edges();
  }
  note_count(own, merged, "Merged {} repeated edge(s), adding up their weights.");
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
