#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>

/// The parts of a model file that checkpoints hold too.
namespace halograph {

void write_model(Hdf5File& file, const TrainedModel& model);
[[nodiscard]] TrainedModel read_model(const Hdf5File& file);

/// `group` is empty, or ends in a slash.
void write_stored_weights(Hdf5File& file, const std::string& group,
                          const std::vector<Weight>& weights);
[[nodiscard]] std::vector<Weight> read_stored_weights(const Hdf5File& file,
                                                      const std::string& group);

}  // namespace halograph
