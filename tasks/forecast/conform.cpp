#include "forecast/conform.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/edge_order.hpp>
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
           other.graphs == first.graphs;
  });
}

/// Gives a table's sequence the nodes, in their order, and the graph of the model's `own`.
void adopt_graph(const Sequence* own, bool wide, Sequence& sequence) {
  if (own == nullptr || own->graphs.empty()) {
    throw Error(fmt::format(
        "a table has no edges, and {}: make a dataset with `halograph prepare`, and give that",
        own == nullptr ? "the model has none for sequence '" + sequence.name + "'"
                       : "the model's graph changes over time"));
  }
  std::vector<NodeId> order;
  order.reserve(own->nodes());
  for (const std::int32_t node : match(own->node_ids, sequence.node_ids, "node", wide))
    order.push_back(NodeId{node});
  sequence.readings = sequence.readings.with_node_order(std::move(order));
  sequence.node_ids = own->node_ids;
  sequence.graphs = own->graphs;
  sequence.locations = own->locations;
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

/// To a model without types they are one relation.
std::vector<std::int32_t> match_edge_types(const std::vector<std::string>& known,
                                           const std::vector<std::string>& given) {
  if (given == known) return {};
  if (given.empty()) {
    throw Error(fmt::format("the data's edges have no types, but the model's are {}",
                            fmt::join(known, ", ")));
  }
  std::vector<std::int32_t> renumbered;
  for (const std::string& name : given) {
    const auto found = std::find(known.begin(), known.end(), name);
    if (found == known.end() && !known.empty()) {
      throw Error(fmt::format("the data has an edge type '{}', but the model's are {}", name,
                              fmt::join(known, ", ")));
    }
    renumbered.push_back(static_cast<std::int32_t>(found - known.begin()));
  }
  return renumbered;
}

/// Numbers the edges' types, and orders their named features, as the model does.
void match_edges(const Dataset& trained, Dataset& dataset) {
  EdgeOrder order{.types = match_edge_types(trained.edge_types, dataset.edge_types)};
  dataset.edge_types = trained.edge_types;
  if (!trained.edge_features.empty() && dataset.edge_features != trained.edge_features) {
    order.features = match(trained.edge_features, dataset.edge_features, "edge feature");
    dataset.edge_features = trained.edge_features;
  }
  for (Sequence& sequence : dataset.sequences) {
    if (trained.edge_types.empty() && !order.types.empty()) sequence.partition.reset();
    sequence.graphs = with_edge_order(sequence.graphs, order);
  }
}

Dataset read_signals_for(const TrainedModel& model, const std::filesystem::path& path,
                         const TableLayout& layout, Notes& notes) try {
  return read_signals(path, layout, model.data.cadence, notes);
} catch (const Error& fault) {
  if (std::ranges::count(model.data.features, "in_degree") == 0) throw;
  throw Error(
      fmt::format("{}\nIf it is a log of events, first make a dataset of it with prepare --events, "
                  "and give that",
                  fault.what()));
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
  match_edges(trained, dataset);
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
  Dataset dataset = read_signals_for(model, path, layout, notes);
  dataset.edge_types = model.data.edge_types;
  dataset.edge_features = model.data.edge_features;
  const std::vector<std::int32_t> known = match_names(dataset.features, model.data.features, true);
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i] >= 0) dataset.features[i] = model.data.features[known[i]];
  }
  try {
    adopt_graphs(model.data, dataset);
  } catch (const Error& fault) {
    throw Error(fmt::format("{}: {}", path.string(), fault.what()));
  }
  return dataset;
}

}  // namespace halograph
