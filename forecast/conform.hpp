#pragma once

#include <halograph/forecast/trained_model.hpp>

namespace halograph {

/// `dataset` with its features and edge types in the model's order. Throws, naming the difference,
/// unless the model can read it.
[[nodiscard]] Dataset conform(const TrainedModel& model, Dataset dataset);

}  // namespace halograph
