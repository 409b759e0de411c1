#pragma once

#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {

class Deployed : public OnDevices {
 protected:
  static double mae(const TrainedModel& model, const Dataset& dataset) {
    return evaluate(model, dataset, {on()}).model.overall().mae().value();
  }

  static std::map<std::string, double> maes(const TrainedModel& model, const Dataset& dataset) {
    std::map<std::string, double> found;
    const Evaluation scores = evaluate(model, dataset, {on({2, 1})}, Detail::by_node);
    for (const NodeScore& node : scores.features[0].nodes)
      found[dataset.sequences[0].node_ids[node.node]] = node.mae;
    return found;
  }

  static Values ahead(const TrainedModel& model, const Dataset& dataset, int steps = 3,
                      Grid grid = {}) {
    return values_of(forecast(model, dataset, {steps}, {on(grid)}));
  }

  static ForecasterOptions device() { return {on().devices, Precision::fp32}; }

  /// The listed nodes of a ring of twelve, whose waves are nearly in step.
  static Dataset ring(const std::vector<int>& nodes) {
    const Values noise = random_values(12 * 300, 3);
    std::vector<float> values;
    for (int step = 0; step < 300; ++step) {
      for (const int node : nodes)
        values.push_back(static_cast<float>(20 +
                                            3 * std::sin(0.6 * step + 0.2 * std::sin(node / 2.0)) +
                                            noise[step * 12 + node] / 2));
    }
    std::vector<std::tuple<int, int, double>> edges;
    edges.reserve(nodes.size());
    for (int i = 0; i < std::ssize(nodes); ++i) edges.emplace_back(i, (i + 1) % nodes.size(), 1);
    Dataset dataset = series_of(values, {graph_of(static_cast<int>(nodes.size()), edges)});
    for (std::size_t i = 0; i < nodes.size(); ++i)
      dataset.sequences[0].node_ids[i] = "s" + std::to_string(nodes[i]);
    return dataset;
  }

  /// On holidays, which come at random, the even nodes rise and the odd ones fall.
  static Dataset with_holidays(int steps = 400) {
    const Values draws = random_values(steps + 6, 5);
    const auto holiday = [&](int step) { return draws[step] > 0.5; };
    Dataset dataset = waves({[&](int step, int node, double value) {
                              return value + (holiday(step) ? (node % 2 == 0 ? 8 : -8) : 0);
                            }},
                            steps);
    dataset.covariates = {{"holiday"}, {"sky", {"clear", "dull"}}};
    for (int step = 0; step < steps + 6; ++step)
      dataset.sequences[0].covariates.insert(dataset.sequences[0].covariates.end(),
                                             {holiday(step) ? 1.0 : 0.0, step / 3 % 2 * 1.0});
    dataset.node_features = {{"kind", {"shop", "office"}}, {"floors"}};
    dataset.sequences[0].node_features = {0, 2, 1, 5, 0, NAN, 1, 3};
    return dataset;
  }

  const Folder folder;
};

}  // namespace halograph::test
