#pragma once

#include <halograph/tasks/forecast/train.hpp>
#include <halograph/tasks/forecast/windows.hpp>

#include "forecast/recipe.hpp"
#include "forecast/run_files.hpp"

namespace halograph {

struct TrainerJob {
  const TrainOptions& options;
  Recipe recipe;
  const std::optional<RunFiles>& files;
};

enum class Ending { finished, asked_to_stop, diverged };

struct TrainerResult {
  SavedRun run;
  Ending ending = Ending::finished;
  std::string cause{};  ///< Of an early end.
};

/// One rank's share of the training loop. It goes on from `start`, which has no state for a fresh
/// run. All ranks end alike.
[[nodiscard]] TrainerResult run_trainer(const Windows& windows, const Model& model,
                                        const TrainerJob& job, SavedRun start);

}  // namespace halograph
