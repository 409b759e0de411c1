#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>

/// A forecasting model is the trainer's `TrainedWeights`, and parts of its own.
namespace halograph {

/// All but those that `TrainedWeights` holds.
void write_forecast_parts(Hdf5File& file, const TrainedModel& model);
[[nodiscard]] TrainedModel with_weights(TrainedModel model, TrainedWeights trained);

}  // namespace halograph
