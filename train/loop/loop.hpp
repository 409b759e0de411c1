#pragma once

#include <halograph/train/trainer.hpp>

#include "files/run_files.hpp"

namespace halograph {

struct LoopJob {
  const TrainerOptions& options;
  const TaskInfo& info;  ///< The options have been applied to its recipe.
  const std::optional<RunFiles>& files;
  bool gets_result = true;  ///< Whether this rank gets the other shards' rows of the best weights.
};

enum class Ending { finished, asked_to_stop, diverged };

struct LoopResult {
  SavedRun run;
  Ending ending = Ending::finished;
  std::string cause{};  ///< Of an early end.
};

/// One rank's share of the training loop. It goes on from `start`, which has no state for a fresh
/// run. All ranks end alike.
[[nodiscard]] LoopResult run_loop(Context& ctx, Task& task, const LoopJob& job, SavedRun start);

}  // namespace halograph
