#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include <halograph/parallel/user_order.hpp>
#include <halograph/train/plans.hpp>
#include "forecast/windows/rollout.hpp"
#include "forecast/windows/windows_data.hpp"

namespace halograph {
namespace {

/// The step after the last with an observed target on any shard.
std::int64_t after_last_target(Context& ctx, const LocalSeries& series) {
  std::int64_t end = series.steps();
  while (end > 0 && !series.has_target(end - 1)) --end;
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
  given = on_any_rank(ctx, std::move(given));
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

/// `[steps, nodes, known features]` from `origin` on.
std::vector<double> known_from(const LocalSeries& series, std::int64_t origin, int steps) {
  const Channels& channels = series.channels();
  std::vector<double> known;
  for (std::int64_t step = origin;
       channels.known > 0 && step < origin + whole_horizons(steps, channels); ++step) {
    for (std::int64_t cell = 0; cell < series.cells(); ++cell) {
      if (channels.is_known(cell % channels.features))
        known.push_back(series.observed(step, cell) ? series.latest(step, cell) : NAN);
    }
  }
  return known;
}

/// Gives each rollout of this shard the predictions of the windows that end in the batch, whichever
/// replica made them.
void add_predictions(const Batch& batch, const Predictions& predictions,
                     const std::vector<LocalSeries>& series, std::vector<Rollout>& rollouts) {
  Context& ctx = predictions[0].context();
  const std::int64_t width = predictions[0].dim(2);
  std::vector<std::int32_t> sequences;
  std::vector<double> mine;
  for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
    std::vector<double> values;
    for (const Batch::Sample& sample : batch.samples) {
      const Window& window = batch.plan.windows[sample.position];
      if (batch.plan.step_of(window, batch.step_of_target(i)) + 1 != window.origin()) continue;
      if (values.empty()) values = unscaled(batch, i, predictions[i], series[0].channels());
      const auto first = values.begin() + sample.first_row * width;
      mine.insert(mine.end(), first, first + series[window.sequence].nodes() * width);
      sequences.push_back(window.sequence);
    }
  }
  const auto all_sequences = ctx.all_gather(sequences);
  const auto all_values = ctx.all_gather(mine);
  for (int rank = ctx.shard(); rank < ctx.grid().ranks(); rank += ctx.grid().shards) {
    std::span<const double> left = all_values[rank];
    for (const std::int32_t sequence : all_sequences[rank]) {
      rollouts[sequence].add(left.first(series[sequence].nodes() * width));
      left = left.subspan(series[sequence].nodes() * width);
    }
  }
}

/// Puts all shards' values in the user's order of nodes.
void gather_values(const Unions& unions, const std::vector<Rollout>& rollouts, std::int64_t columns,
                   std::vector<Windows::Forecast>& forecasts) {
  Context& ctx = unions.placement(0).context();
  RowCollector<double> rows(columns);
  std::vector<std::int64_t> starts = {0};
  for (std::size_t i = 0; i < rollouts.size(); ++i) {
    const Placement& placement = unions.placement(i);
    const std::int64_t nodes = placement.partition().nodes();
    for (std::int64_t row = 0; ctx.replica() == 0 && row < forecasts[i].steps * placement.rows();
         ++row) {
      const std::int64_t node = number(placement.nodes()[row % placement.rows()]);
      rows.add(starts.back() + row / placement.rows() * nodes + node,
               &rollouts[i].values()[row * columns]);
    }
    starts.push_back(starts.back() + forecasts[i].steps * nodes);
  }
  const std::vector<double> all = rows.collect(ctx, starts.back());
  for (std::size_t i = 0; i < forecasts.size(); ++i)
    forecasts[i].values.assign(all.begin() + starts[i] * columns,
                               all.begin() + starts[i + 1] * columns);
}

void gather_lacks(const Unions& unions, const std::vector<Rollout>& rollouts,
                  std::vector<Windows::Forecast>& forecasts) {
  Context& ctx = unions.placement(0).context();
  using Entry = std::array<std::int32_t, 3>;
  std::vector<Entry> mine;
  for (std::int32_t i = 0; ctx.replica() == 0 && i < std::ssize(rollouts); ++i) {
    for (const auto& [row, lack] : rollouts[i].lacks())
      mine.push_back(
          {i, number(unions.placement(i).nodes()[row]), static_cast<std::int32_t>(lack)});
  }
  for (const auto& theirs : ctx.all_gather(mine)) {
    for (const auto& [sequence, node, lack] : theirs)
      forecasts[sequence].remarks.add(NodeId{node}, static_cast<Lack>(lack));
  }
  for (Windows::Forecast& forecast : forecasts) forecast.remarks.sort();
}

void require_steps(const Dataset& dataset, const std::vector<int>& steps) {
  if ((!steps.empty() && steps.size() != dataset.sequences.size()) ||
      std::any_of(steps.begin(), steps.end(), [](int count) { return count < 0; })) {
    throw Error(fmt::format("forecast: needs a number of steps for each of the {} sequence(s)",
                            dataset.sequences.size()));
  }
}

}  // namespace

std::vector<Windows::Forecast> Windows::forecast(const Predictor& model,
                                                 const std::vector<int>& steps,
                                                 const Timetable& trained) const {
  const Options& options = data_->options;
  const Dataset& dataset = data_->dataset;
  require_steps(dataset, steps);
  const auto steps_of = [&](std::size_t i) { return steps.empty() ? options.horizon : steps[i]; };
  std::vector<Range> pasts;
  for (std::size_t i = 0; i < data_->series.size(); ++i)
    pasts.push_back(
        {0, origin_of(data_->ctx, dataset, data_->series[i], options.window, steps_of(i))});
  const Timetable given = data_->timetable(pasts);

  std::vector<Rollout> rollouts;
  std::vector<Forecast> forecasts;
  for (std::size_t i = 0; i < pasts.size(); ++i) {
    const LocalSeries& series = data_->series[i];
    const std::int64_t origin = pasts[i].end;
    // What a series has shown must not include the steps from the origin on.
    std::optional<LocalSeries> shorter;
    if (origin < series.steps()) {
      Reals readings = dataset.sequences[i].readings.read_stored(placement(i).nodes());
      std::visit([&](auto& values) { values.resize(origin * series.cells()); }, readings);
      shorter = data_->empty_series(i);
      shorter->append(std::move(readings), origin);
      shorter->allow_signs(series.allowed_signs());
    }
    const Rollout& rollout = rollouts.emplace_back(
        shorter ? *shorter : series, known_from(series, origin, steps_of(i)),
        Rollout::Options{steps.empty() ? -1 : steps[i],
                         static_cast<int>(std::min<std::int64_t>(options.window, origin)),
                         options.window, options.carry_state, std::ssize(options.quantiles),
                         trained, given});
    forecasts.push_back({origin, {}, rollout.steps(), rollout.closed_steps()});
  }

  while (!std::ranges::all_of(rollouts, &Rollout::done)) {
    std::vector<LocalSeries> inputs;
    std::vector<Window> windows;
    for (std::int32_t i = 0; i < std::ssize(rollouts); ++i) {
      inputs.push_back(rollouts[i].inputs());
      const auto end = static_cast<std::int32_t>(rollouts[i].end());
      const std::int32_t length = options.carry_state ? end : std::min(end, options.window);
      if (!rollouts[i].done()) windows.push_back({i, end - length, length});
    }
    const DeviceSeries on_device(data_->ctx, inputs, options.window, options.ahead);
    for (const BatchPlan& plan : data_->plan(windows)) {
      const Unions::Layout layout = data_->unions.lay_out(plan);
      const Batch batch = on_device.gather(data_->unions.join_graphs(layout), layout);
      const Predictions predictions = model(batch);
      require_fit(predictions, batch, data_->predicted());
      add_predictions(batch, predictions, inputs, rollouts);
    }
  }
  gather_values(data_->unions, rollouts, data_->predicted() / options.horizon, forecasts);
  gather_lacks(data_->unions, rollouts, forecasts);
  return forecasts;
}

}  // namespace halograph
