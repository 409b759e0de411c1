#pragma once

#include <halograph/tasks/impute/impute.hpp>

namespace halograph {

/// The grid and the batch size with which an imputer fits in memory.
[[nodiscard]] JobPlan plan_imputer(const Imputer& model, const Dataset& dataset,
                                   std::int64_t windows, const JobOptions& job);

}  // namespace halograph
