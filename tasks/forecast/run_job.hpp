#pragma once

#include <mutex>

#include <halograph/tasks/forecast/job.hpp>
#include <halograph/tasks/forecast/windows.hpp>

namespace halograph {

inline void tell(const JobOptions& options, const std::string& sentence) {
  if (options.tell && is_main_process()) options.tell(sentence);
}

/// Launches `body(ctx, windows, model)` with a new model, and returns what it returns, which is the
/// same on every rank.
template <class Body>
auto run_job(const Dataset& dataset, const ModelSettings& settings, const JobOptions& options,
             const JobPlan& plan, const std::optional<Scaler>& scaler, const Body& body) {
  LaunchOptions placed = options.launch;
  placed.shards = plan.grid.shards;
  placed.recompute = plan.recompute;
  std::invoke_result_t<Body, Context&, Windows&, const Model&> result;
  std::once_flag first;
  launch(placed, [&](Context& ctx) {
    Windows windows(ctx, dataset,
                    {settings.size.window, settings.size.horizon, plan.batch_size,
                     settings.carry_state, options.by, scaler, settings.targets, settings.known,
                     settings.looks_ahead(), settings.quantiles, settings.bounds});
    const std::unique_ptr<Model> model =
        make_model(windows.placement(), settings, std::ssize(dataset.features));
    auto mine = body(ctx, windows, *model);
    std::call_once(first, [&] { result = std::move(mine); });
  });
  return result;
}

}  // namespace halograph
