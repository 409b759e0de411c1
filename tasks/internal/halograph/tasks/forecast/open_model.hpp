#pragma once

#include <halograph/tasks/forecast/trained_model.hpp>

namespace halograph {

/// As `load_model`, but the parameters and profiles of nodes stay in the file, from which each rank
/// takes its own. It serves `evaluate`, `forecast` and `TrainOptions::from`, and cannot be saved.
[[nodiscard]] TrainedModel open_model(const std::filesystem::path& path);
/// Makes such a model one like any other.
void read_whole(TrainedModel& model);

}  // namespace halograph
