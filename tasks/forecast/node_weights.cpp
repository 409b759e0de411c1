// A model's weights for other nodes than it was trained on.
#include <algorithm>

#include <halograph/datasets/names.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/nn/own_weights.hpp>

#include "forecast/conform.hpp"

namespace halograph {
namespace {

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

}  // namespace halograph
