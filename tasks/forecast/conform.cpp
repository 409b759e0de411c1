#include "forecast/conform.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/edge_order.hpp>
#include <halograph/datasets/names.hpp>
#include <halograph/models/registry.hpp>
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

/// Whether both are one series, and the model's graph or weights belong to its nodes.
bool follows_nodes(const Dataset& trained, bool knows_nodes, const Dataset& dataset) {
  return !trained.independent && !dataset.independent &&
         (!trained.sequences[0].graphs.empty() || knows_nodes);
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

}  // namespace halograph
