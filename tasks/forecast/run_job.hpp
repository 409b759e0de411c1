#pragma once

#include <halograph/models/registry.hpp>
#include <halograph/tasks/forecast/job.hpp>
#include <halograph/tasks/forecast/windows.hpp>

/// What `train`, `evaluate` and `forecast` share.
namespace halograph {

inline void tell(const JobOptions& options, const std::string& sentence) {
  if (options.tell && is_main_process()) options.tell(sentence);
}

/// One rank's loader for a model with these settings. Without a scaler it fits one.
[[nodiscard]] inline Windows windows_for(Context& ctx, const Dataset& dataset,
                                         const ModelSettings& settings, const JobOptions& options,
                                         const JobPlan& plan, const std::optional<Scaler>& scaler) {
  return {ctx,
          dataset,
          {settings.size.window, settings.size.horizon, plan.batch_size, settings.carry_state,
           options.by, scaler, settings.targets, settings.known, traits_of(settings).looks_ahead,
           settings.quantiles, settings.bounds, settings.idle, plan.residence, plan.buffer_bytes}};
}

}  // namespace halograph
