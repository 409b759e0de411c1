#include "forecast/windows/device_series.hpp"

#include <algorithm>
#include <complex>

#include <halograph/core/op.hpp>

namespace halograph {
namespace {

/// One array of each series, one after another.
template <class T, class Get>
Buffer upload_joined(Context& ctx, std::span<const LocalSeries> all, const Get& get) {
  std::vector<T> joined;
  for (const LocalSeries& series : all) {
    const std::vector<T>& own = get(series);
    if (all.size() == 1) return ctx.upload(own);
    joined.insert(joined.end(), own.begin(), own.end());
  }
  return ctx.upload(joined);
}

template <class T>
Buffer upload_values(Context& ctx, std::span<const LocalSeries> all) {
  std::vector<T> converted;
  return upload_joined<T>(ctx, all, [&](const LocalSeries& series) -> const std::vector<T>& {
    const auto* same = std::get_if<std::vector<T>>(&series.values());
    return same != nullptr ? *same : converted = reals_as<T>(series.values());
  });
}

Buffer upload_changes(Context& ctx, std::span<const LocalSeries> all) {
  if (std::ranges::all_of(all, [](const LocalSeries& series) { return series.changes().empty(); }))
    return {};
  std::vector<float> zeros;
  return upload_joined<float>(
      ctx, all, [&](const LocalSeries& series) -> const std::vector<float>& {
        return series.changes().empty() ? zeros = std::vector<float>(series.marks().size())
                                        : series.changes();
      });
}

/// The calendar, and then the harmonics of its angles.
void add_time(std::vector<float>& times, const std::array<float, Channels::calendar>& calendar) {
  // Which of the calendar's angles, and its multiple.
  constexpr std::array<std::pair<std::size_t, int>, Channels::harmonics / 2> multiples = {
      {{0, 2}, {0, 3}, {0, 4}, {0, 6}, {0, 8}, {0, 12}, {1, 2}, {1, 3}}};
  times.insert(times.end(), calendar.begin(), calendar.end());
  for (const auto& [angle, multiple] : multiples) {
    const std::complex<double> turned =
        std::pow(std::complex<double>(calendar[2 * angle + 1], calendar[2 * angle]), multiple);
    times.insert(times.end(),
                 {static_cast<float>(turned.imag()), static_cast<float>(turned.real())});
  }
}

}  // namespace

DeviceSeries::DeviceSeries(Context& ctx, std::span<const LocalSeries> all, int window, bool ahead)
    : ctx_(ctx),
      channels_(all[0].channels()),
      window_(window),
      ahead_(ahead),
      doubles_(std::ranges::any_of(all,
                                   [](const LocalSeries& series) {
                                     return std::holds_alternative<std::vector<double>>(
                                         series.values());
                                   })),
      values_(doubles_ ? upload_values<double>(ctx, all) : upload_values<float>(ctx, all)),
      marks_(upload_joined<std::uint8_t>(ctx, all, std::mem_fn(&LocalSeries::marks))),
      changes_(upload_changes(ctx, all)),
      scales_(upload_joined<kernels::CellScale>(ctx, all, std::mem_fn(&LocalSeries::scales))) {
  std::vector<float> times;
  kernels::WindowPlace next;
  for (const LocalSeries& series : all) {
    next.cells = series.cells();
    next.steps = series.steps() - series.first_step();
    next.first_step = -series.first_step();
    places_.push_back(next);
    for (std::int64_t step = series.first_step(); step < series.steps() + channels_.horizon; ++step)
      add_time(times, series.cadence().calendar(series.time_of(step)));
    next.first_value += next.steps * next.cells;
    next.first_cell += next.cells;
    next.first_time += next.steps + channels_.horizon;
  }
  times_ = ctx.upload(times);
}

Buffer DeviceSeries::upload_places(const BatchPlan& plan,
                                   const std::vector<Batch::Sample>& samples) const {
  std::vector<kernels::WindowPlace> places;
  for (const Batch::Sample& sample : samples) {
    const Window& window = plan.windows[sample.position];
    kernels::WindowPlace& place = places.emplace_back(places_[window.sequence]);
    place.first_step += plan.first_step_of(window);
    place.first_row = sample.first_row;
  }
  return ctx_.upload(places);
}

void DeviceSeries::add_target(Batch& batch, const kernels::WindowBatch& windows,
                              std::int64_t step) const {
  const std::int64_t nodes = batch.inputs.graph(step).placement().rows();
  const std::int64_t rows = nodes * batch.inputs.batch();
  const auto blank = [&](std::int64_t channels) {
    return Tensor::empty(ctx_, {nodes, batch.inputs.batch(), channels},
                         batch.inputs.graph(step).placement().sharding());
  };
  const auto added = [&](std::vector<Tensor>& tensors, std::int64_t channels) {
    return tensors.emplace_back(blank(channels)).view().data;
  };
  const Target& target =
      batch.targets.emplace_back(Target{blank(channels_.outputs()), blank(channels_.outputs())});
  const Buffer& frames =
      batch.frames.emplace_back(ctx_, rows * channels_.features * sizeof(kernels::CellFrame));
  ctx_.run(kernels::FrameWindows{windows, rows, step, frames.as<kernels::CellFrame>(),
                                 target.values.view().data, target.mask.view().data,
                                 added(batch.weights, channels_.outputs()),
                                 added(batch.sizes, channels_.outputs()),
                                 ahead_ ? added(batch.ahead, channels_.ahead()) : nullptr});
}

void DeviceSeries::fill(Batch& batch, const std::vector<Tensor>& runs, bool side_by_side) const {
  const BatchPlan& plan = batch.plan;
  const Buffer places = upload_places(plan, batch.samples);
  kernels::WindowBatch windows{
      .series = {values_.data(), doubles_, marks_.as<std::uint8_t>(), changes_.as<float>(),
                 scales_.as<kernels::CellScale>(), times_.as<float>()},
      .places = places.as<kernels::WindowPlace>(),
      .count = static_cast<std::int32_t>(batch.samples.size()),
      .side_by_side = side_by_side,
      .window = window_,
      .channels = channels_};
  for (std::int64_t step = plan.every_step ? 0 : plan.steps - 1; step < plan.steps; ++step)
    add_target(batch, windows, step);

  // With a target at every step, each step has units of its own.
  std::int64_t step = 0;
  for (const Tensor& run : runs) {
    const std::int64_t together = plan.every_step ? 1 : run.dim(0);
    for (std::int64_t done = 0; done < run.dim(0); done += together, step += together) {
      const Buffer& frames = batch.frames[plan.every_step ? step : 0];
      ctx_.run(kernels::GatherWindows{windows, run.dim(1) * run.dim(2), step, together,
                                      frames.as<kernels::CellFrame>(), plan.every_step,
                                      select(run, done).view().data});
    }
  }
}

Batch DeviceSeries::gather(const DeviceGraph& graph, const BatchPlan& plan) const {
  std::vector<Batch::Sample> samples;
  for (std::int64_t at = ctx_.replica(); at < std::ssize(plan.windows); at += ctx_.grid().replicas)
    samples.push_back({at, std::ssize(samples)});
  const std::int64_t count = std::ssize(samples);
  const Tensor x =
      Tensor::empty(ctx_, {plan.steps, graph.placement().rows(), count, channels_.inputs()});
  Batch batch{{graph, x}, {}, plan, std::move(samples), count};
  fill(batch, {x}, true);
  return batch;
}

Batch DeviceSeries::gather(std::vector<DeviceGraph> graphs, const Unions::Layout& layout) const {
  // A run of steps with the same rows is gathered at once.
  std::vector<Tensor> runs;
  std::vector<Tensor> x;
  while (x.size() < layout.rows.size()) {
    const auto first = layout.rows.begin() + std::ssize(x);
    const std::int64_t steps =
        std::find_if(first, layout.rows.end(), [&](auto rows) { return rows != *first; }) - first;
    runs.push_back(Tensor::empty(ctx_, {steps, *first, 1, channels_.inputs()},
                                 graphs[0].placement().sharding()));
    for (std::int64_t step = 0; step < steps; ++step) x.push_back(select(runs.back(), step));
  }
  Batch batch{{std::move(graphs), std::move(x)}, {}, layout.plan, layout.samples};
  fill(batch, runs, false);
  return batch;
}

std::vector<double> unscaled(const Batch& batch, std::int64_t index, const Tensor& prediction,
                             const Channels& channels) {
  std::vector<double> values = prediction.rows_to_vector<double>();
  if (values.empty()) return values;
  std::vector<kernels::CellFrame> frames(prediction.dim(0) * prediction.dim(1) * channels.features);
  prediction.context().download(std::as_writable_bytes(std::span(frames)),
                                batch.frames.at(index).data());
  auto value = values.begin();
  for (auto row = frames.begin(); row != frames.end(); row += channels.features) {
    for (std::int64_t i = 0; i < prediction.dim(2); i += channels.targets) {
      for (const kernels::CellFrame& frame : std::span(row, channels.targets)) {
        *value = frame.anchor + frame.unit * *value;
        ++value;
      }
    }
  }
  return values;
}

}  // namespace halograph
