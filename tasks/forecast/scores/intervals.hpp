#pragma once

#include <halograph/models/models.hpp>
#include <halograph/tasks/forecast/windows.hpp>

namespace halograph {

/// Stretches a model's intervals until its outermost quantiles have their share of the validation
/// targets below them. Training alone fits them to errors that the model has seen. Collective.
void calibrate_intervals(const Model& model, const Windows& windows);

}  // namespace halograph
