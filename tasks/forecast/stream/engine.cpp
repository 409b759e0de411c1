#include "forecast/stream/engine.hpp"

#include <algorithm>
#include <cmath>

#include <halograph/core/op.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/parallel/user_order.hpp>

#include "forecast/windows/device_series.hpp"

namespace halograph {

// Nothing is captured: a capture can be spoilt by what other threads ask of the same GPU.
StreamEngine::StreamEngine(const TrainedModel& trained, const ForecasterOptions& options,
                           const Snapshot& graph)
    : settings_(trained.settings),
      channels_(settings_.channels(std::ssize(trained.data.features))),
      looks_ahead_(traits_of(settings_).looks_ahead),
      shares_signs_(trained.scaler.fixed()),
      timetable_(trained.timetable),
      cadence_(trained.data.cadence),
      ctx_(make_lone_rank(kernels::make_backend({first_device(options.device), options.precision,
                                                 Kernels::automatic, std::max(options.threads, 1)}),
                          {.capture = false})),
      placement_(*ctx_, {graph}),
      model_(make_model(placement_, settings_, channels_.features)) {
  write_weights(*model_, trained.weights);
}

template <class T>
std::vector<T> StreamEngine::by_row(const std::vector<T>& values, std::int64_t width) const {
  std::vector<T> rows;
  rows.reserve(values.size());
  while (rows.size() < values.size()) {
    const auto first = values.begin() + std::ssize(rows);
    for (const NodeId node : placement_.nodes())
      rows.insert(rows.end(), first + number(node) * width, first + (number(node) + 1) * width);
  }
  return rows;
}

LocalSeries StreamEngine::series_of(const Recent& recent) const {
  const std::int64_t features = channels_.features;
  const Cells& before = recent.before;
  LocalSeries series(
      channels_, cadence_, cadence_.advance(recent.start, recent.pushed - recent.kept() - 1),
      {by_row(before.scales, features), by_row(before.tracks, features), before.plausible});
  series.start_with_past();
  for (const std::vector<double>& step : recent.readings) series.append(by_row(step, features), 1);
  series.set_bounds(settings_.bounds);
  if (shares_signs_) series.allow_signs(series.signed_features());
  return series;
}

/// The last `count`.
std::vector<DeviceGraph> StreamEngine::on_device(const std::deque<Snapshot>& graphs,
                                                 std::int64_t count) {
  std::vector<DeviceGraph> wanted;
  for (auto graph = graphs.end() - count; graph != graphs.end(); ++graph) {
    const auto found = std::find_if(built_.begin(), built_.end(), [&](const DeviceGraph& known) {
      return known.snapshot() == *graph;
    });
    wanted.push_back(found != built_.end() ? *found : built_.emplace_back(placement_, *graph));
  }
  return built_ = wanted;
}

std::vector<double> StreamEngine::run(const LocalSeries& series, Range steps,
                                      const std::vector<DeviceGraph>& graphs,
                                      std::int64_t known_until, State& state) const {
  std::vector<DeviceGraph> each;
  for (std::int64_t step = steps.begin; step < steps.end; ++step)
    each.push_back(graphs[std::ssize(graphs) - std::max<std::int64_t>(known_until - step, 1)]);
  const auto count = static_cast<std::int32_t>(steps.size());
  // An offset makes the batch go on from the state.
  const std::int32_t offset = state.empty() ? 0 : 1;
  const BatchPlan plan{{{0, static_cast<std::int32_t>(steps.begin) - offset, count + offset}},
                       count,
                       settings_.carry_state,
                       offset};
  const DeviceSeries stored(*ctx_, {&series, 1}, settings_.size.window, looks_ahead_);
  const Batch batch = stored.gather(each, {plan, {{}}, std::vector(count, placement_.rows())});
  return unscaled(batch, std::ssize(batch.targets) - 1, model_->predict(batch, state).back(),
                  channels_);
}

State StreamEngine::advance(const Recent& recent, State state) {
  const LocalSeries series = series_of(recent);
  std::ignore = run(series, {series.steps() - 1, series.steps()}, on_device(recent.graphs, 1),
                    series.steps(), state);
  return state;
}

Forecast StreamEngine::forecast(const Recent& recent, State state, int steps,
                                const std::vector<double>& known) {
  const bool carries = settings_.carry_state;
  const std::int64_t window = settings_.size.window;
  const std::vector<DeviceGraph> graphs = on_device(recent.graphs, carries ? 1 : recent.kept());
  const LocalSeries past = series_of(recent);
  Rollout rollout(past, by_row(known, channels_.known),
                  {steps, static_cast<int>(std::min(window, recent.pushed)), settings_.size.window,
                   carries, std::ssize(settings_.quantiles), timetable_, recent.timetable});
  for (std::int64_t unread = past.steps() - 1; !rollout.done();) {
    const Range read{carries ? unread : std::max<std::int64_t>(rollout.end() - window, 1),
                     rollout.end()};
    unread = read.end;
    rollout.add(run(rollout.inputs(), read, graphs, past.steps(), state));
  }

  const std::span<const NodeId> nodes = placement_.nodes();
  const std::int64_t columns = (1 + std::ssize(settings_.quantiles)) * channels_.targets;
  Forecast forecast{.nodes = std::ssize(nodes)};
  RowCollector<double> rows(columns);
  for (std::int64_t step = 0; step < rollout.steps(); ++step) {
    forecast.times.push_back(past.time_of(past.steps() + step));
    for (std::int64_t row = 0; row < forecast.nodes; ++row)
      rows.add(step * forecast.nodes + number(nodes[row]),
               &rollout.values()[(step * forecast.nodes + row) * columns]);
  }
  forecast.values = rows.collect(*ctx_, rollout.steps() * forecast.nodes);
  for (const auto& [row, lack] : rollout.lacks()) forecast.remarks.add(nodes[row], lack);
  forecast.remarks.sort();
  return forecast;
}

// A tensor has a row for each node, or one for the whole graph.

std::vector<Weight> StreamEngine::read_state(const State& state) const {
  std::vector<Weight> arrays;
  for (const Tensor& part : state) {
    arrays.push_back({std::to_string(arrays.size()), part.shape(),
                      part.dim(0) == 1 ? part.rows_to_vector() : placement_.gather(part)});
  }
  return arrays;
}

State StreamEngine::make_state(const std::vector<Weight>& arrays) const {
  State state;
  for (const auto& [name, shape, values] : arrays) {
    state.push_back(shape.at(0) == 1 ? Tensor::from_rows(*ctx_, shape, values)
                                     : placement_.scatter(values, shape));
  }
  return state;
}

}  // namespace halograph
