#pragma once

#include <halograph/models/blend.hpp>

#include "forecast/waves.hpp"

namespace halograph::test {

/// Data and options for tests of the default model's blend.
class Blends : public OnDevices {
 protected:
  static TrainOptions all_kinds(Grid grid = {}, int epochs = 1) {
    TrainOptions options = brief("default", on(grid), epochs);
    options.model.members = 3;
    options.job.batch_size = 32;
    return options;
  }

  /// One network that learns nothing, so that all is up to the rules.
  static TrainOptions untaught(Grid grid = {}) {
    TrainOptions options = all_kinds(grid);
    options.model.members = 1;
    options.learning_rate = 1e-9;
    return options;
  }

  static double coverage_of(const TrainedModel& model, const Dataset& dataset) {
    const Errors errors = evaluate(model, dataset, {on()}).model.overall();
    return static_cast<double>(errors.covered) / static_cast<double>(errors.count);
  }

  /// Of one step of one target.
  static std::map<std::string, double> shares_of(const TrainedModel& model, int output = 0) {
    const Weight& weight = *std::ranges::find(model.weights, Blend::shares_name, &Weight::name);
    const std::vector<std::string> names = Blend::names(model.settings);
    std::map<std::string, double> shares;
    for (const std::string& name : names)
      shares.emplace(name, weight.values.at(output * names.size() + shares.size()));
    return shares;
  }

  static double over_best_baseline(const TrainedModel& model, const Dataset& dataset) {
    const Evaluation scores = evaluate(model, dataset, {on()});
    double best = HUGE_VAL;
    for (const auto& baseline : scores.baselines)
      best = std::min(best, baseline.scores.overall().mae().value());
    return scores.model.overall().mae().value() / best;
  }

  static Dataset weekly(Dataset dataset) {
    dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
    return dataset;
  }

  const Values draws = random_values(4 * 1500, 11);
  /// Noise round a mean that repeats every 7 steps.
  const Edit pattern = [this](int step, int node, double /*value*/) {
    return 10 + 3 * (step * (node + 1) % 7) + 2 * draws[step * 4 + node];
  };
  const Edit rare = [this](int step, int node, double /*value*/) {
    return draws[step * 4 + node] > 0.6 ? 1 : 0;
  };
};

}  // namespace halograph::test
