#include "stream/engine.hpp"

#include <algorithm>
#include <cmath>

#include <halograph/parallel/lone_rank.hpp>

#include "rollout.hpp"

namespace halograph {

// Nothing is captured: a capture can be spoilt by what other threads ask of the same GPU.
StreamEngine::StreamEngine(const TrainedModel& trained, const ForecasterOptions& options,
                           const Snapshot& graph)
    : settings_(trained.settings),
      channels_(settings_.channels(std::ssize(trained.data.features))),
      scaler_(trained.scaler),
      cadence_(trained.data.cadence),
      ctx_(make_lone_rank(kernels::make_backend({first_device(options.device), options.precision,
                                                 Kernels::automatic, std::max(options.threads, 1)}),
                          {.capture = false})),
      placement_(*ctx_, {graph}),
      model_(make_model(placement_, settings_, channels_.features)) {
  write_weights(*model_, trained.weights);
}

void StreamEngine::append(LocalSeries& series, std::span<const float> readings) const {
  std::vector<float> rows;
  for (const NodeId node : placement_.nodes()) {
    const auto own = readings.subspan(number(node) * channels_.features, channels_.features);
    rows.insert(rows.end(), own.begin(), own.end());
  }
  series.append(std::move(rows), 1);
}

/// Its step 0 stands for all that came before the kept ones.
LocalSeries StreamEngine::series_of(const Recent& recent) const {
  LocalSeries series(placement_.rows(), channels_, scaler_, cadence_,
                     cadence_.advance(recent.start, recent.pushed - recent.kept() - 1));
  append(series, recent.before);
  for (const std::vector<float>& step : recent.readings) append(series, step);
  return series;
}

std::vector<DeviceGraph> StreamEngine::on_device(const std::deque<Snapshot>& graphs) {
  std::vector<DeviceGraph> wanted;
  for (const Snapshot& graph : graphs) {
    const auto found = std::find_if(built_.begin(), built_.end(), [&](const DeviceGraph& known) {
      return known.snapshot() == graph;
    });
    wanted.push_back(found != built_.end() ? *found : built_.emplace_back(placement_, graph));
  }
  return built_ = wanted;
}

Tensor StreamEngine::run(const LocalSeries& series, std::int64_t count,
                         const std::vector<DeviceGraph>& graphs, const LocalSeries& given,
                         State& state) const {
  const auto upload = [&](std::int64_t channels, const auto& write) {
    std::vector<float> values(placement_.rows() * channels);
    write(values.data());
    return Tensor::from_rows(*ctx_, {placement_.rows(), 1, channels}, values);
  };
  std::vector<DeviceGraph> each;
  std::vector<Tensor> inputs;
  for (std::int64_t step = series.steps() - count; step < series.steps(); ++step) {
    each.push_back(graphs[std::min(step, std::ssize(graphs)) - 1]);
    inputs.push_back(
        upload(channels_.inputs(), [&](float* out) { series.write_inputs(step, out); }));
  }
  Batch batch{{each, inputs}, std::vector<Target>(1), {.offset = state.empty() ? 0 : 1}};
  if (settings_.looks_ahead())
    batch.ahead = {
        upload(channels_.ahead(), [&](float* out) { given.write_ahead(series.steps() - 1, out); })};
  return model_->predict(batch, state)[0];
}

State StreamEngine::advance(const Recent& recent, State state) {
  const LocalSeries series = series_of(recent);
  std::ignore = run(series, recent.kept(), on_device(recent.graphs), series, state);
  return state;
}

std::vector<double> StreamEngine::forecast(const Recent& recent, State state, std::int64_t steps,
                                           const std::vector<float>& known) {
  const std::vector<DeviceGraph> graphs = on_device(recent.graphs);
  LocalSeries series = series_of(recent);
  LocalSeries given = series;
  for (auto next = known.begin(); next != known.end();) {
    std::vector<float> row(recent.before.size(), std::nanf(""));
    for (std::int64_t node = 1; node <= placement_.rows(); ++node, next += channels_.known)
      std::copy_n(next, channels_.known, row.begin() + node * channels_.features - channels_.known);
    append(given, row);
  }
  std::vector<double> values;
  for (std::int64_t done = 0; done < steps; done += channels_.horizon) {
    const std::int64_t unseen = done == 0 ? recent.kept() : channels_.horizon;
    const std::int64_t count =
        settings_.carry_state ? unseen
                              : std::min<std::int64_t>(settings_.size.window, series.steps() - 1);
    const std::vector<double> next = in_data_units(
        placement_.gather(run(series, count, graphs, given, state)), scaler_, channels_);
    values.insert(values.end(), next.begin(), next.end());
    series.append(next_readings(next, placement_, given, series.steps()), channels_.horizon);
  }
  return values;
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
