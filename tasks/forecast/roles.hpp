#pragma once

#include <halograph/tasks/forecast/train.hpp>

/// Which features are forecast, which are known in advance, and which are only read.
namespace halograph {

/// The options' targets. If they name none: all features but those that are known in advance, that
/// repeat the calendar, or that do not move in the training part. It tells of those.
[[nodiscard]] std::vector<std::string> choose_targets(const Dataset& dataset,
                                                      const TrainOptions& options);

/// The dataset with the options' targets first, and the features known in advance last.
[[nodiscard]] Dataset with_roles(const Dataset& dataset, const TrainOptions& options);

}  // namespace halograph
