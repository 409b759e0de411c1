#pragma once

#include <halograph/datasets/readings.hpp>
#include <halograph/datasets/scaler.hpp>

namespace halograph {

/// Adds every cell of some steps to one Moments for each feature, at the cost of those listed.
void add_readings(std::vector<Moments>& features, const Readings& readings, Range steps);

}  // namespace halograph
