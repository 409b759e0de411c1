#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>

namespace halograph {

/// `dataset` with its features and edge types in the model's order. Throws, naming the difference,
/// unless the model can read it.
[[nodiscard]] Dataset conform(const TrainedModel& model, Dataset dataset);

/// The model's weights, with those that it has for each node in the dataset's order of nodes.
[[nodiscard]] std::vector<Weight> weights_for(const TrainedModel& model, const Dataset& dataset);

}  // namespace halograph
