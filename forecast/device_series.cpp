#include "device_series.hpp"

#include <algorithm>
#include <limits>

#include <halograph/core/ops.hpp>

namespace halograph {

bool DeviceSeries::serves_unions(const std::vector<LocalSeries>& all) {
  std::int64_t cells = 0;
  for (const LocalSeries& series : all)
    cells += (series.nodes() + 1) * (series.steps() + series.channels().horizon);
  return cells <= std::numeric_limits<std::int32_t>::max();
}

DeviceSeries::DeviceSeries(Context& ctx, const std::vector<LocalSeries>& all, bool ahead)
    : channels_(all[0].channels()), ahead_(ahead) {
  const std::int64_t width = 2 * channels_.features;
  constexpr std::int64_t time_width = Channels::calendar + Channels::harmonics;
  std::vector<float> signals;
  std::vector<float> calendar;
  for (const LocalSeries& series : all) {
    const Place& place =
        places_.emplace_back(Place{series.nodes(), series.steps() + channels_.horizon,
                                   std::ssize(signals) / width, std::ssize(calendar) / time_width});
    signals.resize(signals.size() + place.nodes * place.steps * width);
    for (std::int64_t step = 0; step < place.steps; ++step) {
      if (place.nodes > 0 && step < series.steps())
        series.write_signals(step, &signals[(place.first_cell + step) * width],
                             place.steps * width);
      for (const float value : series.calendar(step)) calendar.push_back(value);
      for (const float value : series.harmonics(step)) calendar.push_back(value);
    }
  }
  signals_ = Tensor::from(ctx, {std::ssize(signals) / width, width}, signals);
  calendar_ = Tensor::from(ctx, {std::ssize(calendar) / time_width, time_width}, calendar);
}

DeviceSeries::Source DeviceSeries::signals(const Origins& origins, std::int64_t first,
                                           std::int64_t count) const {
  return {signals_, origins.cells, places_[0].steps * signals_.dim(1), first, count};
}

DeviceSeries::Source DeviceSeries::calendar(const Origins& origins, std::int64_t first,
                                            std::int64_t count) const {
  return {calendar_, origins.times, 0, first, count};
}

void DeviceSeries::copy(const Source& source, std::int64_t first_step, std::int64_t steps,
                        const Tensor& out, std::int64_t channel, std::int64_t stride) {
  if (source.count == 0) return;
  out.context().run(
      kernels::GatherWindows{.series = source.table.view().columns(source.first, 1).data,
                             .from = {source.table.dim(1), source.node_stride},
                             .out = out.view().columns(channel, 1).data,
                             .to = {stride, out.dim(-2) * out.dim(-1), out.dim(-1)},
                             .origins = source.origins.as<std::int32_t>(),
                             .shift = first_step,
                             .steps = steps,
                             .nodes = out.dim(-3),
                             .batch = out.dim(-2),
                             .channels = source.count});
}

Tensor DeviceSeries::inputs(const Origins& origins, std::int64_t first, const Shape& shape) const {
  const std::int64_t width = 2 * channels_.features;
  Tensor x = Tensor::empty(signals_.context(), {shape[0], shape[1], shape[2], channels_.inputs()});
  const std::int64_t stride = shape[1] * shape[2] * channels_.inputs();
  copy(signals(origins, 0, width), first, shape[0], x, 0, stride);
  copy(calendar(origins, 0, Channels::calendar), first, shape[0], x, width, stride);
  return x;
}

void DeviceSeries::add_target(Batch& batch, const Origins& origins, std::int64_t step,
                              const Shape& shape) const {
  const auto [features, targets, known, horizon] = channels_;
  const auto blank = [&](std::int64_t channels) {
    return Tensor::empty(signals_.context(), {shape[0], shape[1], channels});
  };
  const auto by_node = [&](const Tensor& y) {
    return y.reshape({batch.inputs.graph(step).placement().rows(), batch.inputs.batch(), y.dim(2)});
  };
  const Target target{blank(channels_.outputs()), blank(channels_.outputs())};
  copy(signals(origins, 0, targets), step + 1, horizon, target.values, 0, targets);
  copy(signals(origins, features, targets), step + 1, horizon, target.mask, 0, targets);
  batch.targets.push_back({by_node(target.values), by_node(target.mask)});
  if (!ahead_) return;

  const Tensor ahead = blank(channels_.ahead());
  const std::int64_t stride = channels_.ahead_each_step();
  constexpr std::int64_t first_known = Channels::harmonics + Channels::calendar;
  copy(calendar(origins, Channels::calendar, Channels::harmonics), step + 1, 1, ahead, 0, 0);
  copy(calendar(origins, 0, Channels::calendar), step + 1, horizon, ahead, Channels::harmonics,
       stride);
  copy(signals(origins, features - known, known), step + 1, horizon, ahead, first_known, stride);
  copy(signals(origins, 2 * features - known, known), step + 1, horizon, ahead, first_known + known,
       stride);
  batch.ahead.push_back(by_node(ahead));
}

Batch DeviceSeries::gather(const DeviceGraph& graph, const BatchPlan& plan) const {
  Context& ctx = graph.context();
  std::vector<Batch::Sample> samples;
  std::vector<std::int32_t> firsts;
  for (std::int64_t at = ctx.replica(); at < std::ssize(plan.windows); at += ctx.grid().replicas) {
    samples.push_back({at, std::ssize(firsts)});
    firsts.push_back(plan.first_step_of(plan.windows[at]));
  }
  const Buffer steps = ctx.upload(firsts);
  const Origins origins{steps, steps};
  const std::int64_t nodes = places_[0].nodes;
  const std::int64_t count = std::ssize(samples);
  Batch batch{
      {graph, inputs(origins, 0, {plan.steps, nodes, count})}, {}, plan, std::move(samples), count};
  for (std::int64_t step = plan.every_step ? 0 : plan.steps - 1; step < plan.steps; ++step)
    add_target(batch, origins, step, {nodes, count});
  return batch;
}

/// Each row of the union is gathered as a sample of its own.
Batch DeviceSeries::gather(std::vector<DeviceGraph> graphs, const Unions::Layout& layout) const {
  const BatchPlan& plan = layout.plan;
  std::vector<std::int32_t> cells;
  std::vector<std::int32_t> times;
  for (const Batch::Sample& sample : layout.samples) {
    const Window& window = plan.windows[sample.position];
    const Place& place = places_[window.sequence];
    const std::int32_t first = plan.first_step_of(window);
    for (std::int64_t node = 0; node < place.nodes; ++node) {
      cells.push_back(static_cast<std::int32_t>(place.first_cell + node * place.steps + first));
    }
    times.resize(cells.size(), static_cast<std::int32_t>(place.first_time + first));
  }
  const Origins origins{signals_.context().upload(cells), signals_.context().upload(times)};

  // A run of steps with the same rows is gathered at once.
  std::vector<Tensor> x;
  while (std::ssize(x) < plan.steps) {
    const auto first = layout.rows.begin() + std::ssize(x);
    const std::int64_t steps =
        std::find_if(first, layout.rows.end(), [&](auto rows) { return rows != *first; }) - first;
    const Tensor run = inputs(origins, std::ssize(x), {steps, 1, *first});
    for (std::int64_t step = 0; step < steps; ++step)
      x.push_back(select(run, step).reshape({*first, 1, run.dim(3)}));
  }
  Batch batch{{std::move(graphs), std::move(x)}, {}, plan, layout.samples};
  for (std::int64_t step = plan.every_step ? 0 : plan.steps - 1; step < plan.steps; ++step)
    add_target(batch, origins, step, {1, layout.rows[step]});
  return batch;
}

}  // namespace halograph
