#pragma once

#include <vector>

#include <halograph/datasets/dataset.hpp>

namespace halograph {

/// For each feature, whether it only repeats the calendar, as a year, month, hour or weekday does.
/// Its name must say so, and its readings must follow the dataset's times in some time zone.
/// It reads a few nodes at most, and none if no feature has such a name.
[[nodiscard]] std::vector<bool> calendar_features(const Dataset& dataset);

}  // namespace halograph
