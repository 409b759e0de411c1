#include "forecast/windows/device_series.hpp"

#include <algorithm>

namespace halograph {
namespace {

Buffer upload_deviations(Context& ctx, std::vector<double> levels) {
  if (levels.empty()) return {};
  std::ranges::transform(levels, levels.begin(), kernels::deviations_at);
  return ctx.upload(levels);
}

}  // namespace

DeviceSeries::DeviceSeries(Context& ctx, PackedSlices slices, const Options& options)
    : ctx_(ctx),
      channels_(options.channels),
      window_(options.window),
      ahead_(options.ahead),
      quantiles_(quantiles_at(options.levels)),
      deviations_(upload_deviations(ctx, options.levels)),
      slices_(std::move(slices)),
      bytes_(slices_.upload(ctx)) {}

kernels::WindowBatch DeviceSeries::windows_of(const Batch& batch, const Buffer& places) const {
  return {.series = slices_.arrays_in(bytes_),
          .places = places.as<kernels::WindowPlace>(),
          .count = static_cast<std::int32_t>(batch.samples.size()),
          .side_by_side = batch.row_stride > 1,
          .window = window_,
          .channels = channels_};
}

Buffer DeviceSeries::upload_places(const Batch& batch) const {
  std::vector<kernels::WindowPlace> places;
  places.reserve(batch.samples.size());
  for (const Batch::Sample& sample : batch.samples) {
    const kernels::WindowPlace& slice = slices_.places()[slices().size() == 1 ? 0 : places.size()];
    kernels::WindowPlace& place = places.emplace_back(slice);
    place.first_step += batch.plan.first_step_of(batch.plan.windows[sample.position]);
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
  ctx_.run(kernels::FrameWindows{
      windows, rows, step, frames.as<kernels::CellFrame>(), target.values.view().data,
      target.mask.view().data, added(batch.weights, channels_.outputs()),
      added(batch.sizes, channels_.outputs()), added(batch.anchors, channels_.outputs()),
      ahead_ ? added(batch.ahead, channels_.ahead()) : nullptr});
  if (!ahead_ || channels_.season_count() < 2) return;
  run_forecast_op(ctx_, kernels::Analogues{windows, rows, step, frames.as<kernels::CellFrame>(),
                                           batch.ahead.back().view().data});
}

void DeviceSeries::fill(Batch& batch, const std::vector<Tensor>& runs) const {
  const BatchPlan& plan = batch.plan;
  const Buffer places = upload_places(batch);
  const kernels::WindowBatch windows = windows_of(batch, places);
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

Batch DeviceSeries::gather(const DeviceGraph& graph, const BatchPlan& plan,
                           std::vector<Batch::Sample> samples) const {
  const std::int64_t count = std::ssize(samples);
  const Tensor x =
      Tensor::empty(ctx_, {plan.steps, graph.placement().rows(), count, channels_.inputs()});
  Batch batch{{graph, x}, {}, plan, std::move(samples), count};
  fill(batch, {x});
  return batch;
}

Batch DeviceSeries::gather(std::vector<DeviceGraph> graphs, const BatchPlan& plan,
                           std::vector<Batch::Sample> samples) const {
  // A run of steps with the same rows is gathered at once.
  std::vector<Tensor> runs;
  std::vector<Tensor> x;
  while (x.size() < graphs.size()) {
    const auto first = graphs.begin() + std::ssize(x);
    const Placement& nodes = first->placement();
    const auto differs = [&](const DeviceGraph& next) {
      return next.placement().rows() != nodes.rows();
    };
    const std::int64_t steps = std::find_if(first, graphs.end(), differs) - first;
    runs.push_back(
        Tensor::empty(ctx_, {steps, nodes.rows(), 1, channels_.inputs()}, nodes.sharding()));
    for (std::int64_t step = 0; step < steps; ++step) x.push_back(select(runs.back(), step));
  }
  Batch batch{{std::move(graphs), std::move(x)}, {}, plan, std::move(samples)};
  fill(batch, runs);
  return batch;
}

void DeviceSeries::add_rules(Batch& batch) const {
  const Rules* rules = slices_.rules();
  if (rules == nullptr) return;
  const Tensor& like = batch.target().values;
  const Shape shape = {like.dim(0), like.dim(1), kernels::RuleForecasts::rules * like.dim(2)};
  batch.rules = {Tensor::empty(ctx_, shape, like.sharding()),
                 Tensor::empty(ctx_, shape, like.sharding())};
  const Buffer places = upload_places(batch);
  run_forecast_op(
      ctx_, kernels::RuleForecasts{windows_of(batch, places), slices_.notes_in(bytes_),
                                   like.dim(0) * like.dim(1), batch.plan.steps - 1,
                                   batch.frames.back().as<kernels::CellFrame>(), rules->season,
                                   rules->repeats, rules->period, batch.rules.values.view().data,
                                   batch.rules.mask.view().data});
}

Buffer DeviceSeries::convert(const Batch& batch, std::int64_t index, const Tensor& prediction,
                             kernels::InDataUnits op) const {
  const Tensor reals = prediction.detach().to(Dtype::real).contiguous();
  const Buffer places = upload_places(batch);
  Buffer values(ctx_, op.rows * prediction.dim(2) * sizeof(double));
  op.batch = windows_of(batch, places);
  op.notes = slices_.notes_in(bytes_);
  op.step = batch.step_of_target(index);
  op.frames = batch.frames.at(index).as<kernels::CellFrame>();
  op.prediction = reals.view().data;
  op.quantiles = quantiles_;
  op.deviations = deviations_.as<double>();
  op.values = values.as<double>();
  run_forecast_op(ctx_, op);
  return values;
}

Buffer DeviceSeries::finished(const Batch& batch, std::int64_t index, const Tensor& prediction,
                              const Finish& finish) const {
  std::vector<kernels::SampleUse> uses(finish.scored.size());
  std::vector<float> factors;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    uses[i].scored = finish.scored[i];
    const Calibration::Factors& own = finish.factors[i];
    if (!own) continue;
    if (i == 0 || own != finish.factors[i - 1])
      factors.insert(factors.end(), own->begin(), own->end());
    uses[i].factors = std::ssize(factors) - std::ssize(*own);
  }
  const Buffer uses_there = ctx_.upload(uses);
  const Buffer factors_there = ctx_.upload(factors);
  return convert(batch, index, prediction,
                 {.rows = prediction.dim(0) * prediction.dim(1),
                  .bounded = true,
                  .uses = uses_there.as<kernels::SampleUse>(),
                  .factors = factors_there.as<float>(),
                  .nodes = finish.nodes != nullptr ? finish.nodes->as<std::int32_t>() : nullptr,
                  .truth = finish.truth != nullptr ? finish.truth->as<double>() : nullptr});
}

std::vector<double> DeviceSeries::plain(const Batch& batch, std::int64_t index,
                                        const Tensor& prediction,
                                        std::optional<std::size_t> sample) const {
  kernels::InDataUnits op{.rows = prediction.dim(0) * prediction.dim(1)};
  if (sample) {
    op.rows = slices()[slices().size() == 1 ? 0 : *sample].series->nodes();
    op.first_row = batch.samples[*sample].first_row;
    op.row_stride = batch.row_stride;
  }
  return download<double>(ctx_, convert(batch, index, prediction, op), op.rows * prediction.dim(2));
}

}  // namespace halograph
