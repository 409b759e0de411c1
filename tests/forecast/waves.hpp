#pragma once

#include <cmath>
#include <numbers>

#include "forecast/series.hpp"

namespace halograph::test {

/// Gives the reading of a step and a node from the one that it would have had.
using Edit = std::function<double(int step, int node, double value)>;

inline double unchanged(int /*step*/, int /*node*/, double value) { return value; }

/// Four nodes on a ring. Each reads 20, plus a wave of height 3 and period 10, plus a little noise.
/// Each edit makes one feature, named `a`, `b` and so on.
inline Dataset waves(const std::vector<Edit>& edits, int steps = 300) {
  constexpr int nodes = 4;
  const Values noise = random_values(std::int64_t{steps} * nodes, 7);
  Values values;
  for (int i = 0; i < steps * nodes; ++i) {
    const int step = i / nodes;
    const double wave = std::sin(2 * std::numbers::pi * (step + i % nodes) / 10);
    for (const Edit& edit : edits)
      values.push_back(edit(step, i % nodes, 20 + 3 * wave + noise[i] / 4));
  }
  Dataset dataset = series_of(std::vector<float>(nodes),
                              {graph_of(nodes, {{0, 1, 1}, {1, 2, 1}, {2, 3, 1}, {3, 0, 1}})});
  dataset.features.clear();
  for (char name = 'a'; dataset.features.size() < edits.size(); ++name)
    dataset.features.emplace_back(1, name);
  dataset.sequences[0].readings = {steps, nodes, std::ssize(edits), values};
  return dataset;
}

/// The default model and `dcrnn`, small enough to learn the waves in a moment.
inline TrainOptions brief(const std::string& name, const LaunchOptions& launch, int epochs = 6) {
  return {.model = {.name = name, .hidden = 8, .hops = 1, .size = {6, 3}, .members = 1},
          .epochs = epochs,
          .learning_rate = 0.01,
          .job = {.launch = launch, .batch_size = 8}};
}

inline Values values_of(const Dataset& dataset, std::size_t sequence = 0) {
  return dataset.sequences.at(sequence).readings.read_all<double>();
}

/// Pushes all of one series.
inline void push_all(Forecaster& stream, const Dataset& dataset) {
  const Sequence& series = dataset.sequences.at(0);
  const Values all = values_of(dataset);
  const std::int64_t cells = std::ssize(all) / series.steps();
  for (std::int64_t step = 0; step < series.steps(); ++step) {
    stream.push(dataset.cadence.advance(series.start, step),
                Values(all.begin() + step * cells, all.begin() + (step + 1) * cells),
                series.graphs[0]);
  }
}

}  // namespace halograph::test
