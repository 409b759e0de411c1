#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>
#include <halograph/tasks/forecast/windows.hpp>

/// Keeps a model from being tested on what it has trained or validated on.
namespace halograph {

/// Notes the times and the readings of the training and validation parts. Collective.
void record_seen(const Dataset& dataset, const Windows& windows, RunRecord& run);

/// Adds what a model that the run starts from has seen.
void inherit_seen(const TrainedModel& start, TrainedModel& model);

/// Throws if the dates show that the model has seen the test part.
void require_unseen_times(const TrainedModel& model, const Dataset& dataset);
/// Throws if the readings show it. Collective.
void require_unseen_readings(const TrainedModel& model, const Dataset& dataset,
                             const Windows& windows);

}  // namespace halograph
