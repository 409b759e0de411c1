#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include <halograph/graph/host_threads.hpp>
#include <halograph/train/options.hpp>
#include <halograph/train/plans.hpp>
#include "forecast/run_facts.hpp"
#include "forecast/windows/windows_data.hpp"

namespace halograph {
namespace {

const Dataset& checked(Context& ctx, const Dataset& dataset, const Windows::Options& options) {
  dataset.validate();
  require_signals(dataset);
  if (options.window < 1 || options.horizon < 1 || options.batch_size < 1) {
    throw Error(
        fmt::format("the window, horizon and batch size must be positive, not {}, {} and {}",
                    options.window, options.horizon, options.batch_size));
  }
  require_levels(options.quantiles);
  require_seasons(options.season);
  if (options.bounds && !(options.bounds->low <= options.bounds->high))
    throw OptionError("bounds",
                      "are out of order: the lower bound must not be above the upper one");
  if (options.idle && *options.idle != 0 && !std::isnan(*options.idle))
    throw OptionError("idle", "must be 0 or NaN");
  if (options.idle && options.carry_state)
    throw OptionError("carry_state", "needs every node in every window, so `idle` must be unset");
  if (options.calibrate_from &&
      (options.quantiles.empty() || options.idle || options.carry_state || dataset.independent)) {
    throw OptionError("calibrate_from",
                      "needs quantiles and one series, without `idle` or `carry_state`");
  }
  require_same_data(ctx, dataset);
  return dataset;
}

SeriesReader::Options reader_options(const Dataset& dataset, const Windows::Options& options) {
  return {channels_of(std::ssize(dataset.features), options.targets, options.known, options.horizon,
                      !options.scaler || !options.scaler->fixed(), options.extra),
          {options.window, options.horizon},
          options.bounds,
          options.idle,
          options.buffer_bytes,
          options.season,
          options.extra,
          options.profiles_on_main_rank,
          options.rules};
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

Windows::Data::Data(Context& context, std::shared_ptr<const Dataset> given, Options asked)
    : ctx(context),
      held(std::move(given)),
      dataset(checked(ctx, *held, asked)),
      options(std::move(asked)),
      graphs(ctx, dataset, options),
      reader(ctx, dataset, graphs.rows_of(0).get(), options.scaler,
             reader_options(dataset, options)) {
  options.scaler.reset();
}

Windows::Windows(Context& ctx, const Dataset& dataset, const Options& options)
    : Windows(ctx, std::make_shared<const Dataset>(dataset), options) {}

Windows::Windows(Context& ctx, std::shared_ptr<const Dataset> dataset, const Options& options)
    : data_(std::make_shared<Data>(ctx, std::move(dataset), options)) {
  for (std::int64_t k = 0; options.bounds && !scaler().fixed() && k < channels().targets; ++k) {
    const auto [low, high] = scaler().features[k].range;
    if (low <= options.bounds->high && high >= options.bounds->low) continue;
    throw Error(fmt::format("'{}' lies from {} to {}, wholly outside the bounds of {} to {}",
                            data_->dataset.features[k], low, high, options.bounds->low,
                            options.bounds->high));
  }
}

Timetable Windows::Data::timetable(const std::function<Range(std::size_t)>& steps_of,
                                   bool until_last) const {
  Timetable table;
  if (dataset.cadence.clock == Clock::index) return table;
  std::vector<std::int64_t> starts = {0};
  starts.reserve(dataset.sequences.size() + 1);
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i)
    starts.push_back(starts.back() + steps_of(i).size());
  // Where idle steps are readings, a step has one unless each of the columns lacks it.
  const bool counts_gaps = options.idle == 0.0;
  std::vector<std::int32_t> counts(starts.back());
  std::vector<std::int32_t> columns(dataset.sequences.size());
  using Pass = SeriesReader::Pass;
  const auto pass_of = [&](std::size_t i) -> Pass {
    const Range steps = steps_of(i);
    return {steps.size() > 0 ? steps.end : 0, [&, i, steps](Column raw) -> Pass::Merge {
              return [&, i, steps, column = reader.judge(i, std::move(raw))] {
                ++columns[i];
                for (auto at = column.entries_before(steps.begin); at < column.entries(); ++at) {
                  if (is_observed(column.belief(at)) != counts_gaps)
                    ++counts[starts[i] + column.step_of(at) - steps.begin];
                }
              };
            }};
  };
  const auto all_seen = [&] {
    return !counts_gaps && std::ranges::find(counts, 0) == counts.end();
  };
  reader.each_column(channels().targets, pass_of,
                     dataset.independent ? std::function<bool()>() : all_seen);
  std::vector<std::uint8_t> read(counts.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    for (std::int64_t at = starts[i]; at < starts[i + 1]; ++at)
      read[at] = (counts_gaps ? columns[i] - counts[at] : counts[at]) > 0 ? 1 : 0;
  }
  read = on_any_rank(ctx, std::move(read));
  for (std::size_t i = 0; i < columns.size(); ++i) {
    std::int64_t end = starts[i + 1];
    while (until_last && end > starts[i] && read[end - 1] == 0) --end;
    const std::int64_t first = steps_of(i).begin - starts[i];
    for (std::int64_t at = starts[i]; at < end; ++at) {
      table.add(dataset.cadence, dataset.cadence.advance(dataset.sequences[i].start, first + at),
                read[at] != 0);
    }
  }
  return table;
}

Timetable Windows::timetable(Part part) const {
  return data_->timetable([&](std::size_t i) { return steps_in(data_->dataset, i, part); }, false);
}

const Channels& Windows::channels() const { return data_->channels(); }
const Placement& Windows::placement(std::size_t sequence) const {
  return data_->graphs.placement(sequence);
}
const Scaler& Windows::scaler() const { return data_->reader.scaler(); }
Scaler Windows::release_scaler() {
  const NodeList own = data_->graphs.rows_of(0);
  return data_->dataset.independent || !own ? scaler() : data_->reader.release_scaler(*own);
}
std::int64_t Windows::nodes() const { return data_->graphs.own_nodes(); }

std::vector<BatchPlan> Windows::Data::plan(const std::vector<Window>& windows) const {
  return options.carry_state ? plan_runs(windows, options.batch_size, options.window)
                             : plan_windows(windows, options.batch_size);
}

std::vector<Window> Windows::Data::windows(Part part) const {
  std::vector<Window> all = (options.carry_state ? runs_in : windows_in)(dataset, part, size());
  std::erase_if(all, [&](const Window& window) {
    return options.idle &&
           reader.active(window.sequence)->count_in({window.first, window.origin()}) == 0;
  });
  return all;
}

Range Windows::Data::steps_read(const BatchPlan& plan, const Window& window, bool training) const {
  const std::int64_t first = std::min(plan.first_step_of(window), window.origin());
  // With a target at every step, each step's units are measured over the window that ends there.
  const std::int64_t before = (plan.every_step ? options.window : 0) + reach(training);
  return {std::max<std::int64_t>(first - before, 0),
          std::min<std::int64_t>(first + plan.steps, window.origin()) + options.horizon};
}

std::optional<Calibration> Windows::Data::calibration() const {
  if (!options.calibrate_from) return std::nullopt;
  return Calibration(channels(), options.quantiles, dataset.cadence, *options.calibrate_from);
}

std::vector<Window> Windows::Data::checked_before(const Calibration& rule,
                                                  std::int64_t origin) const {
  std::vector<Window> found;
  const std::int64_t first = origin - Calibration::memory(channels());
  for (std::int64_t at = std::max<std::int64_t>(first, options.window); at < origin; ++at) {
    if (rule.checks(time_of(0, at)))
      found.push_back({0, static_cast<std::int32_t>(at - options.window), options.window});
  }
  return found;
}

void Windows::Data::prepare_slices() {
  if (slicer) return;
  graphs.keep_snapshots();
  Slicer made(reader);
  for (std::size_t i = 0; !options.idle && i < dataset.sequences.size(); ++i) {
    if (const NodeList rows = graphs.rows_of(i)) made.keep(i, *rows, options.residence);
  }
  slicer.emplace(std::move(made));
}

std::shared_ptr<const DeviceSeries> Windows::Data::resident_from(std::int64_t first_step) {
  if (options.residence != Residence::device || !graphs.side_by_side()) return nullptr;
  if (resident && resident->slices()[0].steps.begin <= first_step) return resident;
  resident.reset();
  const Range steps{first_step, dataset.sequences[0].steps() + options.horizon};
  return resident = std::make_shared<const DeviceSeries>(
             ctx, PackedSlices({slicer->slice(0, *graphs.rows_of(0), steps)}, true),
             device_options());
}

WindowGraphs::Layout Windows::Data::lay_out(const BatchPlan& plan) const {
  if (graphs.side_by_side()) return graphs.lay_side_by_side(plan);
  if (!options.idle) return graphs.lay_out(plan);
  return graphs.lay_out(plan, [&](const Window& window) {
    return reader.active(window.sequence)->nodes_in({window.first, window.origin()});
  });
}

StagedWindows Windows::Data::stage(const BatchPlan& plan, bool training) const {
  WindowGraphs::Layout layout = lay_out(plan);
  // Windows in time order share most of the steps that they read, and so they share a slice.
  struct Run {
    std::int32_t sequence;
    Range steps;
    Range samples;
  };
  std::vector<Run> runs;
  std::int64_t work = 0;
  for (std::int64_t i = 0; i < std::ssize(layout.samples); ++i) {
    const Window& window = plan.windows[layout.samples[i].position];
    const Range steps = steps_read(plan, window, training);
    if (training || i == 0 || runs.back().sequence != window.sequence ||
        steps.begin < runs.back().steps.begin || steps.begin > runs.back().steps.end ||
        (layout.nodes[i] != layout.nodes[i - 1] && *layout.nodes[i] != *layout.nodes[i - 1]))
      runs.push_back({window.sequence, steps, {i, i}});
    runs.back().steps.end = std::max(runs.back().steps.end, steps.end);
    ++runs.back().samples.end;
    if (!slicer->holds(window.sequence)) work += std::ssize(*layout.nodes[i]) * plan.steps;
  }
  std::vector<Slice> slices(layout.samples.size());
  for_each_task(std::ssize(runs), work, [&](std::int64_t i) {
    const auto [sequence, steps, samples] = runs[i];
    std::fill_n(slices.begin() + samples.begin, samples.size(),
                slicer->slice(sequence, *layout.nodes[samples.begin], steps));
  });
  return {std::move(layout), PackedSlices(std::move(slices), !training)};
}

Batches Windows::batches(const std::vector<Window>& windows, bool training,
                         const OnBatch& on_batch) const {
  data_->prepare_slices();
  std::vector<BatchPlan> plans = data_->plan(windows);
  // Any but training windows are in time order.
  const std::int64_t first_step =
      training || plans.empty() ? 0 : data_->steps_read(plans[0], windows[0]).begin;
  const std::shared_ptr<const DeviceSeries> resident = data_->resident_from(first_step);
  // So that it is read here, by all of the rank's threads.
  if (!data_->dataset.independent && data_->slicer->holds(0))
    std::ignore = data_->slicer->slice(0, *data_->graphs.rows_of(0), {first_step, first_step});
  const auto stage = [data = data_, resident, training,
                      on_batch](const BatchPlan& plan) -> Batches::Finish {
    const auto staged = std::make_shared<StagedWindows>(data->stage(plan, training));
    if (!resident) staged->slices.stage(*data->spare);
    return [data, resident, training, on_batch, staged] {
      const std::shared_ptr<const DeviceSeries> series =
          resident
              ? resident
              : std::make_shared<DeviceSeries>(data->ctx, staged->slices, data->device_options());
      if (on_batch) on_batch(staged, series);
      const WindowGraphs::Layout& layout = staged->layout;
      Batch batch = layout.side_by_side
                        ? series->gather(layout.parts[0]->graph(0), layout.plan, layout.samples)
                        : series->gather(data->graphs.join(layout), layout.plan, layout.samples);
      if (!training) series->add_rules(batch);
      return batch;
    };
  };
  // A CPU rank's threads wait for each other, so one more beside them would hold up all. They make
  // the batch together instead.
  return {std::move(plans), stage, !resident && data_->ctx.device().is_gpu()};
}

std::vector<NodeId> Windows::nodes_in(const Batch& batch, std::size_t sample) const {
  if (sample >= batch.samples.size())
    throw Error(fmt::format("nodes_in: this rank's batch has no sample {}", sample));
  return *data_->lay_out(batch.plan).nodes.at(sample);
}

std::vector<Window> Windows::Data::training_windows() const {
  const std::vector<Window> all = windows(Part::train);
  return in_lanes() && !all.empty() ? lanes_of(all[0], options.batch_size) : all;
}

Batches Windows::train(std::int64_t epoch) const {
  std::vector<Window> windows = data_->training_windows();
  if (!data_->in_lanes()) shuffle_windows(windows, data_->ctx.seed(), epoch);
  return batches(windows, true);
}

std::int64_t Windows::training_batches() const {
  return std::ssize(data_->plan(data_->training_windows()));
}

std::int64_t Windows::origins(Part part) const {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < data_->dataset.sequences.size(); ++i)
    count += origins_in(data_->dataset, i, part, data_->size()).size();
  return count;
}

Batches Windows::in_order(Part part) const { return batches(data_->windows(part), false); }

}  // namespace halograph
