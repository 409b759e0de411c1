#pragma once

#include <halograph/models/models.hpp>
#include <halograph/tasks/forecast/windows.hpp>

namespace halograph {

/// Stretches a model's intervals until its outermost quantiles have their share of the `judged`
/// part's targets below them. Training alone fits them to errors that the model has seen.
/// Collective.
void calibrate_intervals(const Model& model, const Windows& windows, Part judged);

}  // namespace halograph
