#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include <halograph/tasks/forecast/predict.hpp>

#include "forecast/conform.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "forecast/scores/seen.hpp"
#include "forecast/windows/rollout.hpp"

namespace halograph {
namespace {

/// Runs `use(windows, predictor)` with the trained weights on every rank, where it gives the same.
template <class Use>
auto run_trained(const TrainedModel& trained, const Dataset& dataset, Purpose purpose,
                 const JobOptions& options, const Use& use) {
  const std::vector<Weight> weights = weights_for(trained, dataset);
  const JobPlan plan =
      plan_job(dataset, trained.settings, purpose, options, survey(options.launch));
  std::invoke_result_t<Use, const Windows&, const Predictor&> result;
  std::once_flag first;
  launch(plan.applied_to(options.launch), [&](Context& ctx) {
    const Windows windows =
        windows_for(ctx, dataset, trained.settings, options, plan, trained.scaler);
    const std::unique_ptr<Model> model =
        make_model(windows.placement(), trained.settings, std::ssize(dataset.features));
    require_same_model(ctx, trained);
    write_weights(*model, weights);
    auto mine = use(windows, predictor_of(*model));
    std::call_once(first, [&] { result = std::move(mine); });
  });
  return result;
}

/// Tells what the forecasts lack, and why. Throws if they have no number at all.
void report_lacks(const Dataset& data, const std::vector<Windows::Forecast>& forecasts, int window,
                  const JobOptions& options) {
  std::int64_t steps = 0;
  std::int64_t closed = 0;
  bool any = false;
  for (const Windows::Forecast& forecast : forecasts) {
    steps += forecast.steps;
    closed += forecast.closed_steps;
    any = any ||
          std::ranges::any_of(forecast.values, [](double value) { return !std::isnan(value); });
  }
  if (!any && closed < steps)
    throw Error(
        fmt::format("the data has no reading to forecast from in its last {} step(s)", window));
  const auto report = [&](Lack lack, const std::string& what) {
    constexpr std::size_t most_shown = 20;
    std::size_t count = 0;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < forecasts.size(); ++i) {
      const Sequence& sequence = data.sequences[i];
      for (const NodeId node : forecasts[i].remarks.nodes(lack)) {
        if (++count > most_shown) continue;
        names.push_back(sequence.node_ids[number(node)] +
                        (data.independent ? " in " + sequence.name : ""));
      }
    }
    if (count == 0) return;
    tell(options, fmt::format("{} node(s) {}: {}{}", count, what, fmt::join(names, ", "),
                              count > most_shown ? " and more." : "."));
  };
  const std::string silent = fmt::format("have no usable reading in the last {} step(s)", window);
  report(Lack::ended,
         silent + " and have never come back from so long a gap, so their forecasts are blank");
  report(Lack::silent, silent + ", so their forecasts rest on older ones");
  report(Lack::wild, "end with a reading far outside their usual range, which was left out");
  report(
      Lack::flat,
      "first moved after the training part, so their last reading stands in until you train again");
  report(Lack::known, "lack a value that is known in advance, so the last one given stands in");
  if (closed > 0) {
    tell(options, fmt::format("{} step(s) have no forecast, since no node has ever had a reading "
                              "at such a time of the day, the week or the year.",
                              closed));
  }
}

/// Floats are printed with fewer idle digits, so they serve wherever they did for the data.
Reals stored_like(const Readings& given, std::vector<double> values) {
  const bool large =
      std::ranges::any_of(values, [](double value) { return std::abs(value) > 0x1p24; });
  if (large || given.holds_doubles()) return values;
  return reals_as<float>(std::move(values));
}

}  // namespace

Evaluation evaluate(const TrainedModel& model, const Dataset& dataset, const JobOptions& options,
                    Detail detail) {
  const Dataset data = conform(model, dataset);
  require_windows(data, Part::test, model.settings.size);
  require_unseen_times(model, data);
  return run_trained(model, data, Purpose::evaluation, options,
                     [&](const Windows& windows, const Predictor& predictor) {
                       require_unseen_readings(model, data, windows);
                       return windows.evaluate(Part::test, predictor, detail);
                     });
}

Dataset forecast(const TrainedModel& model, const Dataset& dataset, const std::vector<int>& steps,
                 const JobOptions& options) {
  Dataset data = conform(model, dataset);
  std::vector<int> each = steps;
  if (each.size() == 1) each.resize(data.sequences.size(), int{each[0]});
  auto forecasts = run_trained(model, data, Purpose::forecast, options,
                               [&](const Windows& windows, const Predictor& predictor) {
                                 return windows.forecast(predictor, each, model.timetable);
                               });
  report_lacks(data, forecasts, model.settings.size.window, options);
  data.features = forecast_columns(model);
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    Sequence& past = data.sequences[i];
    past = {past.name, past.node_ids, data.cadence.advance(past.start, forecasts[i].origin),
            Readings(forecasts[i].steps, past.nodes(), std::ssize(data.features),
                     stored_like(past.readings, std::move(forecasts[i].values)))};
  }
  return data;
}

}  // namespace halograph
