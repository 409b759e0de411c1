#pragma once

#include <halograph/models/registry.hpp>
#include <halograph/tasks/forecast/job.hpp>
#include <halograph/tasks/forecast/windows.hpp>

/// What `train`, `evaluate` and `forecast` share.
namespace halograph {

inline void tell(const JobOptions& options, const std::string& sentence) {
  if (options.tell && is_main_process()) options.tell(sentence);
}

/// Whether such a model's intervals are kept calibrated on such data as its readings come.
[[nodiscard]] inline bool calibrates_online(const ModelSettings& settings, const Dataset& dataset) {
  return !settings.quantiles.empty() && settings.own_units && !settings.carry_state &&
         !settings.idle && !dataset.independent;
}

/// One rank's loader for a model with these settings. Without a scaler it fits one. The dataset
/// must outlive it.
[[nodiscard]] inline Windows windows_for(Context& ctx, const Dataset& dataset,
                                         const ModelSettings& settings, const JobOptions& options,
                                         const JobPlan& plan, const std::optional<Scaler>& scaler,
                                         std::optional<std::int64_t> calibrate_from = {},
                                         bool profiles_on_main_rank = false) {
  return {ctx,
          std::shared_ptr<const Dataset>(std::shared_ptr<void>(), &dataset),
          {settings.size.window, settings.size.horizon, plan.batch_size, settings.carry_state,
           options.by, scaler, settings.targets, settings.known, traits_of(settings).looks_ahead,
           settings.quantiles, settings.bounds, settings.idle, plan.residence, plan.buffer_bytes,
           settings.season, settings.extra, calibrate_from, profiles_on_main_rank,
           traits_of(settings).blends}};
}

}  // namespace halograph
