#include <fmt/format.h>

#include <algorithm>

#include "plans.hpp"
#include "windows_data.hpp"

namespace halograph {
namespace {

Placement place(Context& ctx, const Sequence& sequence, std::optional<PartitionBy> by) {
  const std::optional<Partition>& stored = sequence.partition;
  if (stored && stored->shards() == ctx.grid().shards &&
      by.value_or(stored->by()) == stored->by()) {
    return {ctx, *stored};
  }
  return {ctx, sequence.graphs, by.value_or(PartitionBy::nodes)};
}

/// `readings` are this shard's, for each sequence.
Scaler fit_scaler(Context& ctx, const Dataset& dataset,
                  const std::vector<std::vector<float>>& readings) {
  std::vector<Moments> mine(dataset.features.size());
  for (std::size_t sequence = 0; sequence < readings.size(); ++sequence) {
    const std::int64_t steps = steps_in(dataset, sequence, Part::train).size();
    if (steps == 0) continue;
    const std::size_t cells = readings[sequence].size() / dataset.sequences[sequence].steps();
    add_readings(mine, std::span(readings[sequence]).first(steps * cells));
  }
  const std::vector<std::vector<Moments>> parts = ctx.all_gather(mine);
  std::vector<Moments> all(mine.size());
  for (int shard = 0; shard < ctx.grid().shards; ++shard) {
    for (std::size_t i = 0; i < all.size(); ++i) all[i].merge(parts[shard][i]);
  }
  if (std::all_of(all.begin(), all.end(),
                  [](const Moments& feature) { return feature.count == 0; })) {
    throw Error("every reading in the training part is missing");
  }
  return Scaler::from(all);
}

/// With state carried: each sequence from its start to the part's last origin.
std::vector<Window> runs_in(const Dataset& dataset, Part part, WindowSize size) {
  std::vector<Window> runs;
  for (std::int32_t sequence = 0; sequence < std::ssize(dataset.sequences); ++sequence) {
    const Range origins = origins_in(dataset, sequence, part, size);
    if (origins.size() > 0) runs.push_back({sequence, 0, static_cast<int>(origins.end - 1)});
  }
  return runs;
}

/// Cuts one run into stretches of equal length that train side by side. They overlap slightly.
std::vector<Window> lanes_of(const Window& run, std::int64_t count) {
  count = std::min<std::int64_t>(count, run.steps);
  const std::int64_t length = (run.steps + count - 1) / count;
  std::vector<Window> lanes;
  for (std::int64_t lane = 0; lane < count; ++lane) {
    const std::int64_t first = lane == 0 ? 0 : lane * (run.steps - length) / (count - 1);
    lanes.push_back({run.sequence, static_cast<int>(first), static_cast<int>(length)});
  }
  return lanes;
}

}  // namespace

Windows::Windows(Context& ctx, const Dataset& dataset, const Options& options)
    : data_(std::make_shared<Data>(Data{ctx, dataset, options, Unions(ctx)})) {
  dataset.validate();
  require_signals(dataset);
  if (options.window < 1 || options.horizon < 1 || options.batch_size < 1) {
    throw Error(
        fmt::format("the window, horizon and batch size must be positive, not {}, {} and {}",
                    options.window, options.horizon, options.batch_size));
  }
  data_->channels =
      channels_of(std::ssize(dataset.features), options.targets, options.known, options.horizon);
  require_levels(options.quantiles);
  std::vector<std::vector<float>> readings;
  for (const Sequence& sequence : dataset.sequences) {
    const Placement placement = place(ctx, sequence, options.by);
    data_->unions.add(placement, sequence.graphs);
    readings.push_back(sequence.readings.read(placement.nodes()));
  }
  data_->scaler = options.scaler ? *options.scaler : fit_scaler(ctx, dataset, readings);
  if (scaler().mean.size() != dataset.features.size() ||
      scaler().scale.size() != dataset.features.size()) {
    throw Error(fmt::format("the scaler has {} features, but the dataset has {}",
                            scaler().mean.size(), dataset.features.size()));
  }
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const Sequence& sequence = dataset.sequences[i];
    data_->series
        .emplace_back(data_->unions.placement(i).rows(), channels(), scaler(), dataset.cadence,
                      sequence.start)
        .append(std::move(readings[i]), sequence.steps());
  }
}

const Channels& Windows::channels() const { return data_->channels; }
const Placement& Windows::placement(std::size_t sequence) const {
  return data_->unions.placement(sequence);
}
const Scaler& Windows::scaler() const { return data_->scaler; }

std::int64_t Windows::nodes() const {
  std::int64_t count = 0;
  for (const LocalSeries& series : data_->series) count += series.nodes();
  return count;
}

std::vector<BatchPlan> Windows::Data::plan(const std::vector<Window>& windows) const {
  return options.carry_state ? plan_runs(windows, options.batch_size, options.window)
                             : plan_windows(windows, options.batch_size);
}

Batches::Finish Windows::Data::stage(const BatchPlan& plan, const std::vector<LocalSeries>& from) {
  const auto inputs = [&](std::int32_t sequence, std::int32_t step, float* out) {
    from[sequence].write_inputs(step, out);
  };
  const auto targets = [&](std::int32_t sequence, std::int32_t step, float* out) {
    from[sequence].write_targets(step, out);
  };
  const auto ahead = [&](std::int32_t sequence, std::int32_t step, float* out) {
    series[sequence].write_ahead(step, out);
  };
  return unions.stage(plan, {channels.inputs(), inputs}, {channels.outputs(), targets},
                      {options.ahead ? channels.ahead() : 0, ahead});
}

std::vector<Window> Windows::Data::windows(Part part) const {
  return (options.carry_state ? runs_in : windows_in)(dataset, part, size());
}

Batches Windows::batches(const std::vector<Window>& windows) const {
  const bool regular = data_->dataset.regular();
  if (!regular && !DeviceSeries::serves_unions(data_->series)) {
    return {data_->plan(windows),
            [data = data_](const BatchPlan& plan) { return data->stage(plan, data->series); },
            true};
  }
  if (!data_->on_device)
    data_->on_device =
        std::make_shared<DeviceSeries>(data_->ctx, data_->series, data_->options.ahead);
  const auto stage = [data = data_, regular](const BatchPlan& plan) -> Batches::Finish {
    if (regular)
      return [data, plan] { return data->on_device->gather(data->unions.graph(0, 0), plan); };
    return [data, layout = data->unions.lay_out(plan)] {
      return data->on_device->gather(data->unions.join_graphs(layout), layout);
    };
  };
  return {data_->plan(windows), stage, !regular};
}

std::vector<Window> Windows::Data::training_windows() const {
  const std::vector<Window> all = windows(Part::train);
  return in_lanes() && !all.empty() ? lanes_of(all[0], options.batch_size) : all;
}

Batches Windows::train(std::int64_t epoch) const {
  std::vector<Window> windows = data_->training_windows();
  if (!data_->in_lanes()) shuffle_windows(windows, data_->ctx.seed(), epoch);
  return batches(windows);
}

std::int64_t Windows::training_batches() const {
  return std::ssize(data_->plan(data_->training_windows()));
}

Batches Windows::in_order(Part part) const { return batches(data_->windows(part)); }

}  // namespace halograph
