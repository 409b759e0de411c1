#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "plans.hpp"
#include "rollout.hpp"
#include "windows_data.hpp"

namespace halograph {
namespace {

/// The step after the last with an observed target on any shard.
std::int64_t after_last_target(Context& ctx, const LocalSeries& series) {
  std::int64_t end = series.steps();
  const auto has_target = [&](std::int64_t step) {
    for (std::int64_t cell = 0; cell < series.nodes() * series.features(); ++cell) {
      if (cell % series.features() < series.channels().targets && series.observed(step, cell))
        return true;
    }
    return false;
  };
  while (end > 0 && !has_target(end - 1)) --end;
  for (const auto& theirs : ctx.all_gather(std::vector{end})) end = std::max(end, theirs[0]);
  return end;
}

/// The steps in a row, from `origin`, at which each known feature is given for some node.
std::int64_t steps_with_known(Context& ctx, const LocalSeries& series, std::int64_t origin) {
  const std::int64_t known = series.channels().known;
  std::vector<std::uint8_t> given((series.steps() - origin) * known);
  for (std::int64_t i = 0; i < std::ssize(given); ++i) {
    for (std::int64_t node = 1; node <= series.nodes(); ++node) {
      if (series.observed(origin + i / known, node * series.features() - known + i % known))
        given[i] = 1;
    }
  }
  for (const auto& theirs : ctx.all_gather(given))
    std::transform(given.begin(), given.end(), theirs.begin(), given.begin(), std::bit_or());
  return (std::find(given.begin(), given.end(), 0) - given.begin()) / known;
}

/// Where a sequence's forecast starts. Throws unless the data has all that it reads.
std::int64_t origin_of(Context& ctx, const Dataset& dataset, const LocalSeries& series, int window,
                       int steps) {
  const Channels& channels = series.channels();
  const std::int64_t origin = channels.known > 0 ? after_last_target(ctx, series) : series.steps();
  if (origin < (dataset.independent ? 1 : window)) {
    throw Error(fmt::format("the model reads {} steps to make a forecast, but the data has {}",
                            window, origin));
  }
  const std::int64_t needed = whole_horizons(steps, channels);
  const std::int64_t given = channels.known > 0 ? steps_with_known(ctx, series, origin) : needed;
  if (given < needed) {
    throw Error(fmt::format(
        "the model needs {} for the {} step(s) after the last reading, but the data has {}: add "
        "those rows, and leave blank only what is to be forecast",
        fmt::join(dataset.features.end() - channels.known, dataset.features.end(), ", "), needed,
        given));
  }
  return origin;
}

/// Names the nodes, of all shards, whose forecast has to do without an input.
void find_lacks(const Placement& placement, const LocalSeries& series, int steps,
                Windows::Forecast& forecast) {
  const Channels& channels = series.channels();
  const auto count = [&](std::int64_t node, Range rows, Range features) {
    std::int64_t seen = 0;
    for (std::int64_t step = rows.begin; step < rows.end; ++step) {
      for (std::int64_t k = features.begin; k < features.end; ++k)
        seen += series.observed(step, node * channels.features + k) ? 1 : 0;
    }
    return seen;
  };
  const Range ahead{forecast.origin, forecast.origin + whole_horizons(steps, channels)};
  const Range known{channels.features - channels.known, channels.features};
  Context& ctx = placement.context();
  for (std::int64_t node = 0; ctx.replica() == 0 && node < series.nodes(); ++node) {
    std::int64_t step = 0;
    while (step < forecast.origin && count(node, {step, step + 1}, {0, channels.targets}) == 0)
      ++step;
    if (step == forecast.origin) forecast.without_readings.push_back(placement.nodes()[node]);
    if (count(node, ahead, known) < ahead.size() * known.size())
      forecast.without_known.push_back(placement.nodes()[node]);
  }
  for (std::vector<NodeId>* nodes : {&forecast.without_readings, &forecast.without_known}) {
    for (const auto& theirs : ctx.all_gather(std::exchange(*nodes, {})))
      nodes->insert(nodes->end(), theirs.begin(), theirs.end());
    std::sort(nodes->begin(), nodes->end());
  }
}

void require_steps(const Dataset& dataset, const std::vector<int>& steps) {
  if (steps.size() != dataset.sequences.size() ||
      std::any_of(steps.begin(), steps.end(), [](int count) { return count < 0; })) {
    throw Error(fmt::format("forecast: needs a number of steps for each of the {} sequence(s)",
                            dataset.sequences.size()));
  }
}

}  // namespace

std::vector<Windows::Forecast> Windows::forecast(const Predictor& model,
                                                 const std::vector<int>& steps) const {
  const Options& options = data_->options;
  const std::vector<Sequence>& sequences = data_->dataset.sequences;
  require_steps(data_->dataset, steps);
  std::vector<LocalSeries> extended = data_->series;
  std::vector<Forecast> forecasts;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    forecasts.push_back(
        {origin_of(data_->ctx, data_->dataset, extended[i], options.window, steps[i])});
    find_lacks(placement(i), extended[i], steps[i], forecasts[i]);
    extended[i].cut(forecasts[i].origin);
  }

  const auto unfinished = [&] {
    std::vector<Window> windows;
    for (std::int32_t i = 0; i < std::ssize(steps); ++i) {
      const auto end = static_cast<std::int32_t>(extended[i].steps());
      const std::int32_t length = options.carry_state ? end : std::min(end, options.window);
      if (end < forecasts[i].origin + steps[i]) windows.push_back({i, end - length, length});
    }
    return windows;
  };
  const auto stage = [&](const BatchPlan& plan) { return data_->stage(plan, extended); };
  const auto keep_those_ending = [&](const Batch& batch, std::int64_t step, const Tensor& output) {
    const std::vector<Window>& windows = batch.plan.windows;
    const auto ends = [&](const Window& w) {
      return batch.plan.step_of(w, step) + 1 == w.origin();
    };
    if (std::none_of(windows.begin(), windows.end(), ends)) return;
    const auto gathered = data_->unions.gather(batch, step, output);
    for (std::size_t position = 0; position < windows.size(); ++position) {
      if (!ends(windows[position])) continue;
      const std::int32_t i = windows[position].sequence;
      const std::vector<double> next = in_data_units(gathered[position], scaler(), channels());
      forecasts[i].values.insert(forecasts[i].values.end(), next.begin(), next.end());
      extended[i].append(next_readings(next, placement(i), data_->series[i], extended[i].steps()),
                         options.horizon);
    }
  };

  for (std::vector<Window> windows = unfinished(); !windows.empty(); windows = unfinished()) {
    // No prefetch: the series grow as their forecasts arrive.
    for (const Batch& batch : Batches(data_->plan(windows), stage, false)) {
      const Predictions predictions = model(batch);
      require_fit(predictions, batch, data_->predicted());
      for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
        keep_those_ending(batch, batch.step_of_target(i), predictions[i]);
      }
    }
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    forecasts[i].values.resize(steps[i] * sequences[i].nodes() * data_->predicted() /
                               options.horizon);
  }
  return forecasts;
}

}  // namespace halograph
