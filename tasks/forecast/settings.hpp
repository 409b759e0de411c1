#pragma once

#include <halograph/tasks/forecast/train.hpp>

namespace halograph {

/// The options' settings, with those that they leave open chosen to suit the data.
[[nodiscard]] ModelSettings settings_for(const Dataset& dataset, const TrainOptions& options);

}  // namespace halograph
