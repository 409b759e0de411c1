#pragma once

#include <halograph/tasks/forecast/job.hpp>

namespace halograph {

/// What `plan_job` expects a training step of `plan` to take, with its exchanges.
[[nodiscard]] double expected_step_seconds(const Dataset& dataset, const ModelSettings& settings,
                                           const JobPlan& plan, const JobOptions& options,
                                           const Resources& resources);

}  // namespace halograph
