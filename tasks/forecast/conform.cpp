#include "forecast/conform.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/names.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/tasks/forecast/predict.hpp>

namespace halograph {
namespace {

/// Where each of the model's names is among the data's. Throws unless they are the same set.
std::vector<std::int32_t> match(const std::vector<std::string>& models,
                                const std::vector<std::string>& given, std::string_view kind,
                                bool any_case = false) {
  std::vector<std::int32_t> positions = match_names(models, given, any_case);
  std::vector<bool> matched(given.size());
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (positions[i] < 0)
      throw Error(fmt::format("the data lacks the model's {} '{}'", kind, models[i]));
    matched[positions[i]] = true;
  }
  const auto extra = std::find(matched.begin(), matched.end(), false);
  if (extra == matched.end()) return positions;
  throw Error(fmt::format("the data has a {} '{}' that the model was not trained on", kind,
                          given[extra - matched.begin()]));
}

bool share_one_graph(const std::vector<Sequence>& sequences) {
  return std::ranges::all_of(sequences, [&first = sequences[0]](const Sequence& other) {
    return !other.graphs.empty() && other.node_ids == first.node_ids &&
           other.graphs[0].edges() == first.graphs[0].edges();
  });
}

/// Gives a table's sequence the nodes, in their order, and the graph that the model was trained on.
/// If its sequences all `shared` one, that serves a new name too.
void adopt_graph(const TrainedModel& model, bool shared, Sequence& sequence) {
  const std::vector<Sequence>& trained = model.data.sequences;
  auto own = std::find_if(trained.begin(), trained.end(),
                          [&](const Sequence& known) { return known.name == sequence.name; });
  if (own == trained.end() && shared) own = trained.begin();
  if (own == trained.end() || own->graphs.empty()) {
    throw Error(fmt::format(
        "a table has no edges, and {}: make a dataset with `halograph prepare`, and give that",
        own == trained.end() ? "the model has none for sequence '" + sequence.name + "'"
                             : "the model's graph changes over time"));
  }
  const bool wide = model.data.layout.node_column.empty();
  const Readings given = sequence.readings;
  const auto read = [given, position = match(own->node_ids, sequence.node_ids, "node", wide)](
                        std::span<const NodeId> nodes) {
    std::vector<NodeId> columns;
    for (const NodeId node : nodes) columns.push_back(NodeId{position[number(node)]});
    return given.read_stored(columns);
  };
  sequence.readings = {given.steps(), given.nodes(), given.features(), read};
  sequence.node_ids = own->node_ids;
  sequence.graphs = own->graphs;
  sequence.locations = own->locations;
}

/// Numbers the edge types as the model does. To a model without types they are one relation.
void match_edge_types(const Dataset& trained, Dataset& dataset) {
  const std::vector<std::string>& known = trained.edge_types;
  if (dataset.edge_types == known) return;
  if (dataset.edge_types.empty()) {
    throw Error(fmt::format("the data's edges have no types, but the model's are {}",
                            fmt::join(known, ", ")));
  }
  std::vector<std::int32_t> renumbered;
  for (const std::string& name : dataset.edge_types) {
    const auto found = std::find(known.begin(), known.end(), name);
    if (found == known.end() && !known.empty()) {
      throw Error(fmt::format("the data has an edge type '{}', but the model's are {}", name,
                              fmt::join(known, ", ")));
    }
    renumbered.push_back(static_cast<std::int32_t>(found - known.begin()));
  }
  for (Sequence& sequence : dataset.sequences) {
    if (known.empty()) sequence.partition.reset();
    for (Snapshot& graph : sequence.graphs) {
      std::vector<Edge> edges = graph.given_edges();
      for (Edge& edge : edges) edge.type = renumbered[edge.type];
      const Snapshot whole(graph.nodes(), edges, graph.given_features());
      graph = graph.all_present() ? whole : whole.with_present_nodes(graph.present_nodes());
    }
  }
  dataset.edge_types = known;
}

}  // namespace

std::vector<Weight> weights_for(const TrainedModel& model, const Dataset& dataset) {
  std::vector<Weight> weights = model.weights;
  if (!traits_of(model.settings).knows_nodes) return weights;
  if (dataset.independent)
    throw Error(
        "the model learned about the nodes of one series, but the data has independent sequences");
  const std::vector<std::int32_t> position =
      match(model.data.sequences[0].node_ids, dataset.sequences[0].node_ids, "node");
  for (Weight& weight : weights) {
    if (weight.shape.size() != 3 || weight.shape[0] != std::ssize(position) || weight.shape[1] != 1)
      continue;
    const std::vector<float> trained = weight.values;
    const std::int64_t channels = weight.shape[2];
    for (std::int64_t node = 0; node < std::ssize(position); ++node) {
      std::copy_n(trained.begin() + node * channels, channels,
                  weight.values.begin() + position[node] * channels);
    }
  }
  return weights;
}

Dataset conform(const TrainedModel& model, Dataset dataset) {
  dataset.validate();
  require_signals(dataset);
  const Dataset& trained = model.data;
  if (dataset.cadence.describe() != trained.cadence.describe()) {
    throw Error(fmt::format("the data's step is {}, but the model's is {}",
                            dataset.cadence.describe(), trained.cadence.describe()));
  }
  if (dataset.cadence.clock != trained.cadence.clock) {
    throw Error(
        "the data's times and the model's differ in whether they have a UTC offset, so the time of "
        "day would be misread: write them as in the training data");
  }
  dataset.cadence.zone = trained.cadence.zone;
  match_edge_types(trained, dataset);
  if (!trained.independent && !dataset.independent && !trained.sequences[0].graphs.empty()) {
    match(trained.sequences[0].node_ids, dataset.sequences[0].node_ids, "node");
  }
  match(trained.features, dataset.features, "feature");
  return with_features(std::move(dataset), trained.features);
}

Dataset load_data_for(const TrainedModel& model, const std::filesystem::path& path, Notes& notes,
                      const TableLayout& spelling) {
  // Looking into a pipe would use up its first bytes.
  if (std::filesystem::is_regular_file(path) &&
      Hdf5File::format_of(path).starts_with("halograph")) {
    if (spelling == TableLayout()) return load_dataset(path);
    throw Error(fmt::format(
        "{} is a dataset, so options for reading a table, such as `start` or `step`, do "
        "not apply: give them to prepare",
        path.string()));
  }
  TableLayout layout = model.data.layout;
  layout.respell(spelling);
  Dataset dataset = read_signals(path, layout, model.data.cadence, notes);
  dataset.edge_types = model.data.edge_types;
  const std::vector<std::int32_t> known = match_names(dataset.features, model.data.features, true);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i] >= 0) dataset.features[i] = model.data.features[known[i]];
  }
  const bool shared = share_one_graph(model.data.sequences);
  try {
    for (Sequence& sequence : dataset.sequences) adopt_graph(model, shared, sequence);
  } catch (const Error& fault) {
    throw Error(fmt::format("{}: {}", path.string(), fault.what()));
  }
  return dataset;
}

}  // namespace halograph
