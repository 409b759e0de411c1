#pragma once

#include <halograph/models/settings.hpp>
#include <halograph/train/job.hpp>

namespace HALOGRAPH_PUBLIC halograph {

enum class Purpose { training, evaluation, forecast };

/// The plan of `train`, `evaluate` or `forecast`, from a measurement of what the model needs.
/// Every process calls it, and it throws if their data differs in size.
[[nodiscard]] JobPlan plan_job(const Dataset& dataset, const ModelSettings& settings,
                               Purpose purpose, const JobOptions& options,
                               const Resources& resources);

}  // namespace halograph
