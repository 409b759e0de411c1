#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <halograph/datasets/names.hpp>
#include <halograph/forecast/predict.hpp>

#include "conform.hpp"
#include "rollout.hpp"
#include "run_job.hpp"

namespace halograph {
namespace {

/// Runs `use(windows, predictor)` with the trained weights on every rank.
template <class Use>
auto run_trained(const TrainedModel& trained, const Dataset& dataset, Purpose purpose,
                 const JobOptions& options, const Use& use) {
  const std::vector<Weight> weights = weights_for(trained, dataset);
  const JobPlan plan =
      plan_job(dataset, trained.settings, purpose, options, survey(options.launch));
  return run_job(dataset, trained.settings, options, plan, trained.scaler,
                 [&](Context& /*ctx*/, const Windows& windows, const Model& model) {
                   write_weights(model, weights);
                   return use(windows, predictor_of(model));
                 });
}

/// Tells which nodes lacked an input. Throws if none had a reading.
void report_lacks(const Dataset& data, const std::vector<Windows::Forecast>& forecasts,
                  const JobOptions& options) {
  constexpr std::size_t most_shown = 5;
  const auto ids = [&](std::vector<NodeId> Windows::Forecast::*lacking) {
    std::vector<std::string> found;
    for (std::size_t i = 0; i < forecasts.size(); ++i) {
      for (const NodeId node : forecasts[i].*lacking)
        found.push_back(data.sequences[i].node_ids[number(node)]);
    }
    return found;
  };
  const auto report = [&](std::span<const std::string> found, std::string_view what) {
    if (found.empty()) return;
    tell(options, fmt::format("{} node(s) {}: {}{}", found.size(), what,
                              fmt::join(found.first(std::min(found.size(), most_shown)), ", "),
                              found.size() > most_shown ? " and more." : "."));
  };
  const std::vector<std::string> unread = ids(&Windows::Forecast::without_readings);
  if (std::ssize(unread) == data.nodes()) throw Error("the data has no reading to forecast from");
  report(unread, "have no reading at all, so their forecasts are guesses from the other nodes");
  report(ids(&Windows::Forecast::without_known),
         "lack a value that is known in advance, so the last one given stands in");
}

/// Other nodes over the same days are a fair test.
void require_unseen(const TrainedModel& model, const Dataset& data) {
  const Range seen = model.run.seen;
  const Range test = times_in(data, Part::test);
  if (std::max(seen.begin, test.begin) >= std::min(seen.end, test.end)) return;
  const std::vector<std::int32_t> known =
      match_names(data.sequences[0].node_ids, model.data.sequences[0].node_ids, false);
  if (std::ranges::all_of(known, [](std::int32_t place) { return place < 0; })) return;
  throw Error(fmt::format(
      "the test part, which is the data's last fifth, starts at {}, but the model has trained or "
      "validated on all from {} until {}: give data whose last fifth is later",
      data.cadence.format(test.begin), data.cadence.format(seen.begin),
      data.cadence.format(seen.end)));
}

}  // namespace

Evaluation evaluate(const TrainedModel& model, const Dataset& dataset, const JobOptions& options,
                    Detail detail) {
  const Dataset data = conform(model, dataset);
  require_windows(data, Part::test, model.settings.size);
  require_unseen(model, data);
  return run_trained(model, data, Purpose::evaluation, options,
                     [detail](const Windows& windows, const Predictor& predictor) {
                       return windows.evaluate(Part::test, predictor, detail);
                     });
}

Dataset forecast(const TrainedModel& model, const Dataset& dataset, const std::vector<int>& steps,
                 const JobOptions& options) {
  Dataset data = conform(model, dataset);
  std::vector<int> each = steps.empty() ? std::vector{model.settings.size.horizon} : steps;
  if (each.size() == 1) each.resize(data.sequences.size(), int{each[0]});
  const auto forecasts = run_trained(model, data, Purpose::forecast, options,
                                     [&](const Windows& windows, const Predictor& predictor) {
                                       return windows.forecast(predictor, each);
                                     });
  report_lacks(data, forecasts, options);
  data.features = forecast_columns(model);
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    Sequence& past = data.sequences[i];
    const std::vector<double>& values = forecasts[i].values;
    past = {past.name, past.node_ids, data.cadence.advance(past.start, forecasts[i].origin),
            Readings(each[i], past.nodes(), std::ssize(data.features),
                     std::vector<float>(values.begin(), values.end()))};
  }
  return data;
}

}  // namespace halograph
