#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <halograph/train/options.hpp>
#include <halograph/train/plans.hpp>
#include "forecast/run_facts.hpp"
#include "forecast/windows/windows_data.hpp"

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

/// A fixed scaler does not say which nodes have been below 0, so there one speaks for all.
void share_signs(Context& ctx, std::vector<LocalSeries>& all) {
  std::vector<std::uint8_t> signs(all[0].features());
  for (const LocalSeries& series : all)
    std::ranges::transform(signs, series.signed_features(), signs.begin(), std::bit_or());
  signs = on_any_rank(ctx, signs);
  for (LocalSeries& series : all) series.allow_signs(signs);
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

std::vector<std::uint8_t> on_any_rank(Context& ctx, std::vector<std::uint8_t> flags) {
  for (const auto& theirs : ctx.all_gather(flags))
    std::transform(flags.begin(), flags.end(), theirs.begin(), flags.begin(), std::bit_or());
  return flags;
}

Windows::Windows(Context& ctx, const Dataset& dataset, const Options& options)
    : data_(std::make_shared<Data>(Data{ctx, dataset, options, Unions(ctx)})) {
  dataset.validate();
  require_signals(dataset);
  if (options.window < 1 || options.horizon < 1 || options.batch_size < 1) {
    throw Error(
        fmt::format("the window, horizon and batch size must be positive, not {}, {} and {}",
                    options.window, options.horizon, options.batch_size));
  }
  data_->channels = channels_of(std::ssize(dataset.features), options.targets, options.known,
                                options.horizon, !options.scaler || !options.scaler->fixed());
  require_levels(options.quantiles);
  if (options.bounds && !(options.bounds->low <= options.bounds->high))
    throw OptionError("bounds",
                      "are out of order: the lower bound must not be above the upper one");
  require_same_data(ctx, dataset);
  std::vector<Placement> placements;
  std::vector<Reals> readings;
  for (const Sequence& sequence : dataset.sequences) {
    placements.push_back(place(ctx, sequence, options.by));
    data_->unions.add(placements.back(), sequence.graphs);
    readings.push_back(sequence.readings.read_stored(placements.back().nodes()));
  }
  data_->scaler = options.scaler ? *std::exchange(data_->options.scaler, {})
                                 : fit_scaler(dataset, placements, readings, data_->size());
  require_scaler(scaler(), dataset.features.size());
  for (std::int64_t k = 0; options.bounds && !scaler().fixed() && k < channels().targets; ++k) {
    const auto [low, high] = scaler().features[k].range;
    if (low <= options.bounds->high && high >= options.bounds->low) continue;
    throw Error(fmt::format("'{}' lies from {} to {}, wholly outside the bounds of {} to {}",
                            dataset.features[k], low, high, options.bounds->low,
                            options.bounds->high));
  }
  for (std::size_t i = 0; i < readings.size(); ++i) {
    data_->series.push_back(data_->empty_series(i));
    data_->series.back().append(std::move(readings[i]), dataset.sequences[i].steps());
  }
  if (scaler().fixed()) share_signs(ctx, data_->series);
}

LocalSeries Windows::Data::empty_series(std::size_t sequence) const {
  const Sequence& own = dataset.sequences[sequence];
  LocalSeries empty(channels, dataset.cadence, own.start,
                    cells_of(scaler, own.node_ids, unions.placement(sequence).nodes()));
  empty.set_bounds(options.bounds);
  return empty;
}

Timetable Windows::Data::timetable(const std::vector<Range>& steps) const {
  Timetable table;
  if (dataset.cadence.clock == Clock::index) return table;
  std::vector<std::uint8_t> read;
  for (std::size_t i = 0; i < series.size(); ++i) {
    for (std::int64_t step = steps[i].begin; step < steps[i].end; ++step)
      read.push_back(series[i].has_target(step) ? 1 : 0);
  }
  read = on_any_rank(ctx, read);
  auto next = read.begin();
  for (std::size_t i = 0; i < series.size(); ++i) {
    for (std::int64_t step = steps[i].begin; step < steps[i].end; ++step)
      table.add(dataset.cadence, series[i].time_of(step), *next++ != 0);
  }
  return table;
}

Timetable Windows::timetable(Part part) const {
  std::vector<Range> steps;
  for (std::size_t i = 0; i < data_->series.size(); ++i)
    steps.push_back(steps_in(data_->dataset, i, part));
  return data_->timetable(steps);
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

std::vector<Window> Windows::Data::windows(Part part) const {
  return (options.carry_state ? runs_in : windows_in)(dataset, part, size());
}

Batches Windows::batches(const std::vector<Window>& windows) const {
  const bool regular = data_->dataset.regular();
  if (!data_->on_device)
    data_->on_device.emplace(data_->ctx, data_->series, data_->options.window,
                             data_->options.ahead);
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

std::int64_t Windows::origins(Part part) const {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < data_->series.size(); ++i)
    count += origins_in(data_->dataset, i, part, data_->size()).size();
  return count;
}

Batches Windows::in_order(Part part) const { return batches(data_->windows(part)); }

}  // namespace halograph
