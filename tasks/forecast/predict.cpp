#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/tasks/forecast/predict.hpp>

#include "forecast/conform.hpp"
#include "forecast/export.hpp"
#include "forecast/placed_model.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "forecast/scores/seen.hpp"
#include "forecast/windows/rollout.hpp"
#include "saved_model.hpp"

namespace halograph {
namespace {

/// Runs `use(windows, predictor)` with the trained weights on every rank, where it gives the same.
template <class Use>
auto run_trained(const TrainedModel& trained, const Dataset& dataset, Purpose purpose,
                 const JobOptions& options, const Use& use) {
  tell_of_nodes(trained, dataset, options);
  const std::optional<std::int64_t> calibrate_from =
      calibrates_online(trained.settings, dataset) ? trained.run.trained_until : std::nullopt;
  const std::vector<Weight> weights = weights_for(trained, dataset);
  const JobPlan plan =
      plan_job(dataset, trained.settings, purpose, options, survey(options.launch));
  return result_of_ranks(plan.applied_to(options.launch), [&](Context& ctx) {
    const Windows windows =
        windows_for(ctx, dataset, trained.settings, options, plan, trained.scaler, calibrate_from);
    require_same_model(ctx, trained);
    const std::unique_ptr<Model> model = placed_model(
        trained, weights, windows.placement(), dataset.sequences[0].node_ids, dataset.regular());
    return use(windows, predictor_of(*model));
  });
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

void require_reached(const Dataset& data, std::int64_t origin) {
  const Sequence& series = data.sequences[0];
  const std::int64_t next = data.cadence.advance(series.start, series.steps());
  if (data.independent || origin <= next) return;
  throw OptionError("origin", fmt::format("is {}, but the data allows none later than {}",
                                          data.cadence.format(origin), data.cadence.format(next)));
}

/// A table may end with rows that give only the covariates that are known in advance. The forecast
/// then starts at the first of those.
std::optional<std::int64_t> first_blank_row(const TrainedModel& model, const Dataset& data) {
  const Sequence& series = data.sequences[0];
  if (data.independent || model.settings.known > 0 ||
      std::ranges::none_of(model.settings.extra.covariates, &Encoding::known) ||
      std::ssize(series.covariates) > series.steps() * std::ssize(data.covariates))
    return std::nullopt;
  const auto is_blank = [&](std::int64_t step) {
    return std::ranges::all_of(reals_as<double>(series.readings.read_steps({step, step + 1})),
                               [](double value) { return std::isnan(value); });
  };
  std::int64_t end = series.steps();
  while (end > 1 && is_blank(end - 1)) --end;
  return data.cadence.advance(series.start, end);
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
                    Detail detail, Exporting& exporting) {
  const Dataset data = conform(model, dataset);
  if (data.split.times && steps_in(data, 0, Part::test).size() == 0) {
    throw Error(fmt::format(
        "the model has trained or validated on all before {}, and the data has nothing later to "
        "test it on: give newer data, or run a backtest",
        data.cadence.format((*data.split.times)[1])));
  }
  const TakePrediction take = exporting.taker(model, data);
  require_windows(data, Part::test, model.settings.size);
  require_unseen_times(model, data);
  require_graph_before(data, Part::test);
  return run_trained(model, data, Purpose::evaluation, options,
                     [&](const Windows& windows, const Predictor& predictor) {
                       require_unseen_readings(model, data, windows);
                       Evaluation found = windows.evaluate(
                           Part::test, exporting.stoppable(predictor), detail, take);
                       found.of_means = model.settings.loss != LossKind::mae;
                       return found;
                     });
}

Evaluation evaluate(const TrainedModel& model, const Dataset& dataset, const JobOptions& options,
                    Detail detail, const Export& predictions) {
  Evaluation evaluation;
  Exporting::run(predictions, [&](Exporting& exporting) {
    evaluation = evaluate(model, dataset, options, detail, exporting);
  });
  return evaluation;
}

Dataset forecast(const TrainedModel& model, const Dataset& dataset, const std::vector<int>& steps,
                 const JobOptions& options, std::optional<std::int64_t> origin) {
  Dataset data = conform(model, dataset);
  if (!origin) origin = first_blank_row(model, data);
  if (origin) {
    require_reached(data, *origin);
    data = data_before(std::move(data), *origin, model.settings.known);
  }
  std::vector<int> each = steps;
  if (each.size() == 1) each.resize(data.sequences.size(), int{each[0]});
  auto forecasts = run_trained(model, data, Purpose::forecast, options,
                               [&](const Windows& windows, const Predictor& predictor) {
                                 return windows.forecast(predictor, each, model.timetable, origin);
                               });
  report_lacks(data, forecasts, model.settings.size.window, options);
  if (origin && !data.independent && data.cadence.clock != Clock::index &&
      origin < model.run.seen.end)
    tell(options, "The model has trained or validated on later times, so this is no test of it.");
  const std::vector<int>& lags = model.settings.extra.lags;
  if (!lags.empty() && !data.independent && forecasts[0].origin < lags.back()) {
    tell(options,
         fmt::format("The model looks back over seasons of {} steps, but the data has only "
                     "{}: give more for a better forecast.",
                     lags.back(), forecasts[0].origin));
  }
  data.features = forecast_columns(model);
  data.node_features.clear();
  data.covariates.clear();
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    Sequence& past = data.sequences[i];
    past = {past.name, past.node_ids, data.cadence.advance(past.start, forecasts[i].origin),
            Readings(forecasts[i].steps, past.nodes(), std::ssize(data.features),
                     stored_like(past.readings, std::move(forecasts[i].values)))};
  }
  return data;
}

}  // namespace halograph
