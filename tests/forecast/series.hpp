#pragma once

#include <cmath>

#include "support/scenarios.hpp"

namespace halograph::test {

/// One feature. `values` is `[steps, nodes]`, and there is one graph or one for each step.
inline Sequence sequence_of(const std::vector<float>& values, std::vector<Snapshot> graphs,
                            const std::string& name = "") {
  const int nodes = graphs[0].nodes();
  Sequence sequence{.name = name,
                    .readings = {std::ssize(values) / nodes, nodes, 1, values},
                    .graphs = std::move(graphs)};
  for (int node = 0; node < nodes; ++node) sequence.node_ids.push_back("n" + std::to_string(node));
  return sequence;
}

inline Dataset series_of(const std::vector<float>& values, std::vector<Snapshot> graphs) {
  return {.features = {"value"}, .sequences = {sequence_of(values, std::move(graphs))}};
}

inline Dataset changing_series(int steps, int nodes) {
  std::vector<Snapshot> graphs(steps);
  for (int step = 0; step < steps; ++step)
    graphs[step] = random_graph(nodes, step % 4 * nodes, step);
  return series_of(random_floats(std::int64_t{steps} * nodes, 1), graphs);
}

inline Dataset independent_series(int count) {
  Dataset dataset{.features = {"value"}, .independent = true};
  for (int i = 0; i < count; ++i) {
    const int nodes = 2 + i * 5 % 7;
    dataset.sequences.push_back(
        sequence_of(random_floats(std::int64_t{nodes} * (2 + i * 3 % 10), i),
                    {random_graph(nodes, 2 * nodes, i)}, "run" + std::to_string(i)));
  }
  return dataset;
}

/// With a number for each blank, so that `agree` compares the blanks too. At least
/// `least_share` of the values must not be blank.
inline Values shown(Values values, double least_share) {
  const auto blank = [](double value) { return std::isnan(value); };
  EXPECT_LE(std::ranges::count_if(values, blank), (1 - least_share) * values.size());
  std::ranges::replace_if(values, blank, -7);
  return values;
}

inline Values scores_of(const Scores& scores) {
  Values values;
  for (const Errors& errors : scores.by_horizon) {
    values.insert(values.end(), {errors.mae().value_or(NAN), errors.rmse().value_or(NAN)});
  }
  return values;
}

}  // namespace halograph::test
