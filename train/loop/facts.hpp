#pragma once

#include <halograph/parallel/launch.hpp>
#include <halograph/train/task.hpp>

#include "files/run_files.hpp"

namespace halograph {

/// Those that a run of any task has.
[[nodiscard]] Facts facts_of_run(const Recipe& recipe, const LaunchOptions& launch);

/// Throws, naming the first differences, unless the run in `file` had the task and the facts of
/// this one. The default precision is the same as the one that it stands for on `device`.
void require_same_run(const std::filesystem::path& file, const SavedRun& then, const TaskInfo& now,
                      Device device);

}  // namespace halograph
