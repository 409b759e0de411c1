#include "forecast/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "forecast/run_job.hpp"

namespace halograph {
namespace {

WindowSize size_for(const Dataset& dataset, const TrainOptions& options) {
  const WindowSize asked = options.model.size;
  const WindowSize size = fit_window_size(dataset, asked);
  const WindowSize usual;
  if ((asked.window == 0 && size.window != usual.window) ||
      (asked.horizon == 0 && size.horizon != usual.horizon)) {
    tell(options.job, fmt::format("The data is short, so the window is {} and the horizon is {}.",
                                  size.window, size.horizon));
  }
  return size;
}

void size_default_model(const Dataset& dataset, ModelSettings& settings) {
  std::int64_t cases = 0;
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    cases +=
        origins_in(dataset, i, Part::train, settings.size).size() * dataset.sequences[i].nodes();
  }
  settings.width = cases >= 500'000 ? 256 : (cases >= 50'000 ? 128 : 64);
  settings.embedding = dataset.regular() ? settings.width / 4 : 0;
  settings.links = dataset.nodes() <= 2000 ? settings.embedding / 2 : 0;
  if (settings.members == 0) settings.members = cases <= 20'000'000 ? 3 : 1;
}

}  // namespace

ModelSettings settings_for(const Dataset& dataset, const TrainOptions& options) {
  ModelSettings settings = options.model;
  settings.size = size_for(dataset, options);
  std::sort(settings.quantiles.begin(), settings.quantiles.end());
  settings.targets = static_cast<int>(options.targets.size());
  settings.known = static_cast<int>(options.known.size());
  if (settings.targets + settings.known == std::ssize(dataset.features)) settings.targets = 0;
  for (const Sequence& sequence : dataset.sequences) {
    for (const Snapshot& graph : sequence.graphs)
      settings.edge_types = std::max(settings.edge_types, graph.types());
  }
  if (settings.name == "default") {
    size_default_model(dataset, settings);
  } else if (settings.members > 1) {
    throw Error("only the default model has several members");
  }
  if (settings.knows_nodes() && dataset.independent) {
    throw Error(settings.name +
                " learns about each node of one series, but the data has independent sequences");
  }
  return settings;
}

Recipe recipe_for(const TrainOptions& options, std::int64_t updates) {
  const auto count = static_cast<double>(updates);
  Recipe recipe{5e-3, 0.01, static_cast<int>(std::clamp(1500 / count, 30.0, 200.0))};
  if (options.model.name == "default") {
    // The moving average spans about two epochs.
    recipe = {3e-3, 0.05, static_cast<int>(std::clamp(1500 / count, 10.0, 200.0)), 0.25,
              1 - 1 / std::max(2 * count, 20.0)};
  }
  if (options.learning_rate > 0) recipe.learning_rate = options.learning_rate;
  if (options.epochs > 0) recipe.epochs = options.epochs;
  return recipe;
}

}  // namespace halograph
