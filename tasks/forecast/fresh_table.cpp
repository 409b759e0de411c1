// Reads a table for a trained model, and gives it that model's graph.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/names.hpp>
#include <halograph/datasets/outputs.hpp>

#include "forecast/conform.hpp"
#include "forecast/series/scaling.hpp"

namespace halograph {
namespace {

bool share_one_graph(const std::vector<Sequence>& sequences) {
  return std::ranges::all_of(sequences, [&first = sequences[0]](const Sequence& other) {
    return !other.graphs.empty() && other.node_ids == first.node_ids &&
           other.graphs == first.graphs;
  });
}

/// The graph on the `kept` nodes, and then some without edges, up to `nodes` in all.
Snapshot regraphed(const Snapshot& graph, const std::vector<NodeId>& kept, std::int64_t nodes) {
  Snapshot cut = std::ssize(kept) == graph.nodes() ? graph : graph.cut_to(kept);
  if (cut.nodes() == nodes) return cut;
  std::vector<Edge> edges;
  edges.reserve(cut.edges().size());
  for (const Edge& edge : cut.edges()) edges.push_back(edge);
  const std::span<const float> features = cut.edge_features();
  return {nodes, edges, EdgeFeatures{cut.edge_channels(), {features.begin(), features.end()}}};
}

/// Gives a table's sequence the graph of the model's `own`, and its order of nodes. New ones
/// follow.
void adopt_graph(const Sequence* own, bool wide, Sequence& sequence) {
  if (own == nullptr || own->graphs.empty()) {
    throw Error(fmt::format(
        "a table has no edges, and {}: make a dataset with `halograph prepare`, and give that",
        own == nullptr ? "the model has none for sequence '" + sequence.name + "'"
                       : "the model's graph changes over time"));
  }
  const std::vector<std::int32_t> places = match_names(own->node_ids, sequence.node_ids, wide);
  std::vector<NodeId> kept;
  std::vector<NodeId> order;
  std::vector<std::string> ids;
  std::vector<bool> known(sequence.nodes());
  for (std::int32_t node = 0; node < own->nodes(); ++node) {
    if (places[node] < 0) continue;
    kept.push_back(NodeId{node});
    order.push_back(NodeId{places[node]});
    ids.push_back(own->node_ids[node]);
    known[places[node]] = true;
  }
  for (std::int32_t node = 0; node < sequence.nodes(); ++node) {
    if (known[node]) continue;
    // Both at once are more often a misspelt or shifted header than a sensor that was replaced.
    if (std::ssize(kept) < own->nodes()) {
      throw Error(fmt::format(
          "the data lacks the model's node '{}', and has a node '{}' that the model was not "
          "trained "
          "on: if neither is a slip, make a dataset with `halograph prepare`, and give that",
          own->node_ids[std::ranges::find(places, -1) - places.begin()], sequence.node_ids[node]));
    }
    order.push_back(NodeId{node});
    ids.push_back(sequence.node_ids[node]);
  }
  sequence.readings = sequence.readings.with_node_order(std::move(order));
  sequence.graphs = ids == own->node_ids
                        ? own->graphs
                        : Snapshots{regraphed(own->graphs.read(0), kept, sequence.nodes())};
  sequence.node_features = node_features_of(*own, ids);
  sequence.node_ids = std::move(ids);
  if (own->locations.points.empty()) return;
  sequence.locations = {pick_rows(own->locations.points, own->nodes(), 1, kept),
                        own->locations.geographic};
  sequence.locations.points.resize(sequence.nodes(), {NAN, NAN});
}

/// Sequences are matched by name. If the model's all share one graph, that serves a new name too.
void adopt_graphs(const Dataset& trained, Dataset& dataset) {
  const auto names_in = [](const Dataset& data) {
    std::vector<std::string> names(data.sequences.size());
    std::ranges::transform(data.sequences, names.begin(), &Sequence::name);
    return names;
  };
  const std::vector<std::int32_t> known = match_names(names_in(dataset), names_in(trained), false);
  const Sequence* shared =
      share_one_graph(trained.sequences) ? &trained.sequences.front() : nullptr;
  for (std::size_t i = 0; i < known.size(); ++i) {
    adopt_graph(known[i] < 0 ? shared : &trained.sequences[known[i]],
                trained.layout.node_column.empty(), dataset.sequences[i]);
  }
}

/// The covariates that the model reads. Throws unless `table` says where they are.
std::vector<std::string> covariates_for(const std::vector<Encoding>& read, const Sources& table) {
  std::vector<std::string> names;
  for (const Encoding& covariate : read) {
    // The training table's schema passes over the columns that were not signals.
    if (table.covariates.empty() &&
        std::ranges::count(table.layout.ignored_columns, covariate.name) == 0) {
      throw OptionError("covariates",
                        fmt::format("must name a table with the model's covariate '{}', which the "
                                    "table of signals did not have in training",
                                    covariate.name));
    }
    names.push_back(covariate.name);
  }
  if (names.empty() && !table.covariates.empty())
    throw OptionError("covariates", "is given, but the model reads none");
  return names;
}

/// The table with the columns that `impute` and `forecast` write, if it has those. Their times are
/// the starts of steps, so it cannot stand in for one whose times are the ends.
std::optional<Dataset> read_as_written(const Dataset& trained, Sources table, Notes& notes,
                                       Digits digits) try {
  namespace fs = std::filesystem;
  TableLayout& layout = table.layout;
  const bool is_pipe = fs::exists(table.signals) && !fs::is_regular_file(table.signals);
  if (is_pipe || layout.hour_ending ||
      (layout.time_column == "time" && layout.node_column == "node"))
    return std::nullopt;
  layout = {.time_column = "time",
            .node_column = "node",
            .sequence_column = trained.independent ? "sequence" : "",
            .missing_values = layout.missing_values,
            .date_order = layout.date_order,
            .time_zone = layout.time_zone,
            .encoding = layout.encoding,
            .others = layout.others};
  for (const std::string& feature : trained.features)
    layout.value_columns.push_back(column_beside({"time", "node"}, feature));
  Dataset dataset = read_fresh_table(table, trained.cadence, notes, digits);
  dataset.features = trained.features;
  return dataset;
} catch (const Error&) {
  return std::nullopt;
}

Dataset read_signals_for(const Dataset& trained, const Sources& table, Notes& notes,
                         Digits digits) try {
  return read_fresh_table(table, trained.cadence, notes, digits);
} catch (const Error& fault) {
  if (auto written = read_as_written(trained, table, notes, digits)) return std::move(*written);
  if (std::ranges::count(trained.features, "in_degree") == 0) throw;
  throw Error(
      fmt::format("{}\nIf it is a log of events, first make a dataset of it with prepare --events, "
                  "and give that",
                  fault.what()));
}

}  // namespace

Dataset load_data_for(const TrainedModel& model, const std::filesystem::path& path, Notes& notes,
                      const TableLayout& spelling, const std::filesystem::path& covariates) {
  return load_data_like(model.data, path, notes, spelling, covariates,
                        model.settings.extra.covariates);
}

Dataset load_data_like(const Dataset& trained, const std::filesystem::path& path, Notes& notes,
                       const TableLayout& spelling, const std::filesystem::path& covariates,
                       const std::vector<Encoding>& read, Digits digits) {
  // Looking into a pipe would use up its first bytes.
  if (std::filesystem::is_regular_file(path) &&
      Hdf5File::format_of(path).starts_with("halograph")) {
    if (spelling == TableLayout() && covariates.empty()) return load_dataset(path);
    throw Error(
        fmt::format("{} is a dataset, so options for reading a table, such as `start`, `step` or "
                    "`covariates`, do not apply: give them to prepare",
                    path.string()));
  }
  Sources table{.signals = path, .layout = trained.layout, .covariates = covariates};
  table.layout.respell(spelling);
  table.covariate_columns = covariates_for(read, table);
  Dataset dataset = read_signals_for(trained, table, notes, digits);
  dataset.edge_types = trained.edge_types;
  dataset.edge_features = trained.edge_features;
  dataset.node_features = trained.node_features;
  const std::vector<std::int32_t> known = match_names(dataset.features, trained.features, true);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i] >= 0) dataset.features[i] = trained.features[known[i]];
  }
  try {
    adopt_graphs(trained, dataset);
  } catch (const Error& fault) {
    throw Error(fmt::format("{}: {}", path.string(), fault.what()));
  }
  return dataset;
}

}  // namespace halograph
