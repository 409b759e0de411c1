#include "forecast/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "forecast/run_job.hpp"
#include "forecast/series/active_series.hpp"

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

/// Whether the training windows of one sparse series would hold at most half of its nodes.
bool few_are_active(const Dataset& dataset, WindowSize size) {
  const Readings& readings = dataset.sequences[0].readings;
  if (dataset.independent || !readings.sparse()) return false;
  const std::vector<std::int32_t> counts = count_active(readings, readings.unlisted(), size.window);
  const Range origins = origins_in(dataset, 0, Part::train, size);
  const std::int64_t held = std::accumulate(counts.begin() + origins.begin - 1,
                                            counts.begin() + origins.end - 1, std::int64_t{0});
  return held > 0 && 2 * held <= origins.size() * readings.nodes();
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
    for (std::size_t i = 0; i < sequence.graphs.size(); ++i)
      settings.edge_types = std::max(settings.edge_types, sequence.graphs.size_of(i).types);
  }
  const auto fitted = [&](ModelSettings some) {
    if (const auto& fit = find_model(some.name).fit_to_data) fit(some, dataset);
    return with_defaults(some);
  };
  if (!settings.idle && few_are_active(dataset, settings.size)) {
    ModelSettings sparing = settings;
    sparing.idle = dataset.sequences[0].readings.unlisted();
    if (!settings.carry_state && !traits_of(fitted(sparing)).knows_nodes) settings = sparing;
    tell(options.job,
         settings.idle
             ? fmt::format("Nodes come and go, so a window holds only those that are active in it. "
                           "The others are forecast as {}.",
                           *settings.idle == 0 ? "0" : "their last reading")
             : "Nodes come and go, but a model that carries state or learns about each node needs "
               "all of them in every window, which takes longer. A node that first moves after "
               "the training part is then forecast only as its last reading.");
  }
  settings = fitted(settings);
  if (traits_of(settings).knows_nodes && settings.idle)
    throw OptionError("idle", "must be unset, since " + settings.name + " learns about each node");
  if (traits_of(settings).knows_nodes && dataset.independent) {
    throw Error(settings.name +
                " learns about each node of one series, but the data has independent sequences");
  }
  return settings;
}

}  // namespace halograph
