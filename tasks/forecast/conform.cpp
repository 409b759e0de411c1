#include "forecast/conform.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/edge_order.hpp>
#include <halograph/datasets/fresh_table.hpp>
#include <halograph/datasets/names.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/nn/own_weights.hpp>
#include <halograph/tasks/forecast/predict.hpp>

#include "forecast/run_job.hpp"
#include "forecast/series/scaling.hpp"

namespace halograph {
namespace {

/// Where each of the model's names is among the data's. Throws unless they are the same set.
std::vector<std::int32_t> match(const std::vector<std::string>& models,
                                const std::vector<std::string>& given, std::string_view kind) {
  std::vector<std::int32_t> positions = match_names(models, given, false);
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

/// The first of the nodes that `places` has not matched.
std::string unmatched(const std::vector<std::string>& ids,
                      const std::vector<std::int32_t>& places) {
  constexpr std::size_t most_shown = 20;
  std::vector<std::string_view> names;
  for (std::size_t i = 0; i < ids.size() && names.size() <= most_shown; ++i) {
    if (places[i] < 0)
      names.emplace_back(names.size() < most_shown ? ids[i] : std::string_view("and more"));
  }
  return fmt::to_string(fmt::join(names, ", "));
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

Dataset read_signals_for(const Dataset& trained, const Sources& table, Notes& notes,
                         Digits digits) try {
  return read_fresh_table(table, trained.cadence, notes, digits);
} catch (const Error& fault) {
  if (std::ranges::count(trained.features, "in_degree") == 0) throw;
  throw Error(
      fmt::format("{}\nIf it is a log of events, first make a dataset of it with prepare --events, "
                  "and give that",
                  fault.what()));
}

/// Whether both are one series, and the model's graph or weights belong to its nodes.
bool follows_nodes(const Dataset& trained, bool knows_nodes, const Dataset& dataset) {
  return !trained.independent && !dataset.independent &&
         (!trained.sequences[0].graphs.empty() || knows_nodes);
}

/// For each node, the model's nodes that it is like, and how much. None means all alike.
using Likeness = std::vector<std::vector<std::pair<std::int32_t, double>>>;

Likeness likeness_of(const std::vector<std::int32_t>& places, const Snapshot& graph) {
  Likeness like(places.size());
  for (std::size_t node = 0; node < places.size(); ++node) {
    if (places[node] >= 0) like[node].emplace_back(places[node], 1);
  }
  for (const Edge& edge : graph.edges()) {
    const std::int32_t source = number(edge.source);
    const std::int32_t target = number(edge.target);
    if (edge.weight == 0 || (places[source] < 0) == (places[target] < 0)) continue;
    like[places[source] < 0 ? source : target].emplace_back(
        std::max(places[source], places[target]), edge.weight);
  }
  return like;
}

std::vector<float> mean_of_rows(const Weight& weight, const Likeness::value_type& rows) {
  const std::int64_t channels = weight.shape[2];
  std::vector<double> sums(channels);
  double total = 0;
  for (const auto& [row, share] : rows) {
    total += share;
    for (std::int64_t k = 0; k < channels; ++k)
      sums[k] += share * weight.values[row * channels + k];
  }
  std::vector<float> mean(channels);
  std::ranges::transform(sums, mean.begin(),
                         [&](double sum) { return static_cast<float>(sum / total); });
  return mean;
}

}  // namespace

void tell_of_nodes(const TrainedModel& model, const Dataset& dataset, const JobOptions& options) {
  tell_of_nodes(model.data, dataset, options, traits_of(model.settings).knows_nodes);
}

void tell_of_nodes(const Dataset& trained, const Dataset& dataset, const JobOptions& options,
                   bool knows_nodes) {
  if (!follows_nodes(trained, knows_nodes, dataset)) return;
  const auto name = [&](const Sequence& some, const Sequence& others, std::string_view what) {
    if (some.node_ids == others.node_ids) return;
    const std::vector<std::int32_t> places = match_names(some.node_ids, others.node_ids, false);
    if (const auto count = std::ranges::count(places, -1); count > 0)
      tell(options,
           fmt::format("{} node(s) {}: {}.", count, what, unmatched(some.node_ids, places)));
  };
  name(dataset.sequences[0], trained.sequences[0],
       "are new to the model, which goes by their readings and any neighbours");
  name(trained.sequences[0], dataset.sequences[0], "of the model are not in the data");
}

std::vector<double> node_features_of(const Sequence& trained, const std::vector<std::string>& ids) {
  if (trained.node_features.empty()) return {};
  const std::int64_t width = std::ssize(trained.node_features) / trained.nodes();
  std::vector<double> values(ids.size() * width, NAN);
  const std::vector<std::int32_t> places = match_names(ids, trained.node_ids, false);
  for (std::int64_t node = 0; node < std::ssize(ids); ++node) {
    if (places[node] >= 0)
      std::copy_n(&trained.node_features[places[node] * width], width, &values[node * width]);
  }
  return values;
}

std::vector<Weight> weights_for(const TrainedModel& model, const std::vector<std::string>& ids,
                                const Snapshot& graph) {
  std::vector<Weight> weights = model.weights;
  const Sequence& trained = model.data.sequences.at(0);
  if (!traits_of(model.settings).knows_nodes || ids == trained.node_ids) return weights;
  read_whole(weights);
  const Likeness like = likeness_of(match_names(ids, trained.node_ids, false), graph);
  Likeness::value_type everyone(trained.nodes());
  for (std::int32_t node = 0; node < trained.nodes(); ++node) everyone[node] = {node, 1};
  for (Weight& weight : weights) {
    if (weight.shape.size() != 3 || weight.shape[0] != trained.nodes() || weight.shape[1] != 1)
      continue;
    const std::vector<float> usual = mean_of_rows(weight, everyone);
    std::vector<float> values;
    for (const Likeness::value_type& rows : like) {
      const std::vector<float> row = rows.empty() ? usual : mean_of_rows(weight, rows);
      values.insert(values.end(), row.begin(), row.end());
    }
    weight.values = std::move(values);
    weight.shape[0] = std::ssize(ids);
  }
  return weights;
}

std::vector<Weight> weights_for(const TrainedModel& model, const Dataset& dataset) {
  if (!traits_of(model.settings).knows_nodes) return model.weights;
  if (dataset.independent)
    throw Error(
        "the model learned about the nodes of one series, but the data has independent sequences");
  const Sequence& series = dataset.sequences[0];
  // The graph may be too large to read without need.
  if (series.node_ids == model.data.sequences[0].node_ids) return model.weights;
  return weights_for(model, series.node_ids, series.graphs.read(0));
}

Dataset conform(const TrainedModel& model, Dataset dataset) {
  return conform(model.data, std::move(dataset), traits_of(model.settings).knows_nodes);
}

Dataset conform(const Dataset& trained, Dataset dataset, bool knows_nodes) {
  dataset.validate();
  require_signals(dataset);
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
  dataset.split = trained.split.times && dataset.independent ? Split() : trained.split;
  if (follows_nodes(trained, knows_nodes, dataset)) {
    const std::vector<std::string>& known = trained.sequences[0].node_ids;
    const std::vector<std::string>& given = dataset.sequences[0].node_ids;
    if (given != known && std::ranges::max(match_names(known, given, false)) < 0) {
      throw Error(
          fmt::format("the data has none of the model's nodes: its ids look like '{}', and the "
                      "model's like '{}'",
                      given.at(0), known.at(0)));
    }
  }
  match(trained.features, dataset.features, "feature");
  return with_features(std::move(dataset), trained.features);
}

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
