#pragma once

#include <halograph/tasks/forecast/train.hpp>
#include <halograph/tasks/forecast/windows.hpp>

#include "forecast/recipe.hpp"

namespace halograph {

using Facts = decltype(RunRecord::facts);

/// The same on every grid. Collective.
[[nodiscard]] Facts facts_of_data(Context& ctx, const Dataset& dataset, const Windows& windows);
[[nodiscard]] Facts facts_of_settings(const ModelSettings& settings, const Recipe& recipe,
                                      int batch_size, const LaunchOptions& launch);

/// These two throw unless all processes hold the same. For that, each reads all of the readings
/// once. Collective.
void require_same_data(Context& ctx, const Dataset& dataset);
void require_same_model(Context& ctx, const TrainedModel& model);

/// Throws, naming the first differences, unless the run in `file` had the facts of this one.
/// The default precision is the same as the one that it stands for on `device`.
void require_same_run(const std::filesystem::path& file, const Facts& then, const Facts& now,
                      Device device);

}  // namespace halograph
