#include "forecast/settings.hpp"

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
  if (const auto& fit = find_model(settings.name).fit_to_data) fit(settings, dataset);
  settings = with_defaults(settings);
  if (traits_of(settings).knows_nodes && dataset.independent) {
    throw Error(settings.name +
                " learns about each node of one series, but the data has independent sequences");
  }
  return settings;
}

}  // namespace halograph
