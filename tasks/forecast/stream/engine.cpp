#include "forecast/stream/engine.hpp"

#include <algorithm>
#include <cmath>

#include <halograph/core/op.hpp>
#include <halograph/models/registry.hpp>
#include <halograph/parallel/lone_rank.hpp>

#include "forecast/conform.hpp"
#include "forecast/placed_model.hpp"
#include "forecast/series/active_series.hpp"

namespace halograph {
namespace {

/// How many steps may be added to that many, before the oldest are dropped all at once.
std::int64_t room_for(std::int64_t kept) { return std::max<std::int64_t>(kept / 4, 32); }

/// Those that are active in any of the last `steps`.
std::vector<NodeId> active_nodes(const Recent& recent, std::int64_t steps, double idle) {
  const std::int64_t features = recent.channels.features;
  std::vector<NodeId> active;
  for (std::int32_t node = 0; node * features < std::ssize(recent.before.tracks); ++node) {
    const auto is_there = [&](const std::vector<double>& step) {
      return is_active(std::span(step).subspan(node * features, features), idle);
    };
    if (std::any_of(recent.readings.end() - steps, recent.readings.end(), is_there))
      active.push_back(NodeId{node});
  }
  return active;
}

}  // namespace

// Nothing is captured: a capture can be spoilt by what other threads ask of the same GPU.
StreamEngine::StreamEngine(const TrainedModel& trained, const ForecasterOptions& options,
                           const Snapshot& graph, const std::vector<std::string>& ids)
    : settings_(trained.settings),
      channels_(settings_.channels(std::ssize(trained.data.features))),
      reach_(look_back(channels_, trained.scaler.rules.get())),
      looks_ahead_(traits_of(settings_).looks_ahead),
      shares_signs_(trained.scaler.fixed()),
      timetable_(trained.timetable),
      cadence_(trained.data.cadence),
      covariates_(trained.data.covariates),
      ctx_(make_lone_rank(kernels::make_backend({first_device(options.device), options.precision,
                                                 Kernels::automatic, std::max(options.threads, 1)}),
                          {.capture = false})),
      placement_(*ctx_, {graph}),
      model_(placed_model(trained, weights_for(trained, ids, graph), placement_, ids, true)),
      nodes_(all_nodes(graph.nodes())),
      rows_(nodes_) {
  if (settings_.idle) return;
  std::ranges::copy(placement_.nodes(), nodes_.begin());
  for (std::int32_t row = 0; row < graph.nodes(); ++row) rows_[number(nodes_[row])] = NodeId{row};
  device_nodes_ = ctx_->upload(nodes_);
}

void StreamEngine::forget() {
  series_.reset();
  resident_.reset();
  built_.clear();
}

std::int64_t StreamEngine::near_steps(const Recent& recent) const {
  return std::min(recent.kept(),
                  settings_.size.window + (recent.calibration ? channels_.horizon : 0));
}

void StreamEngine::catch_up(const Recent& recent, std::int64_t ahead) {
  const std::int64_t oldest = recent.pushed - recent.kept();
  // Steps of a batch have 32 bits.
  if (!series_ || base_ + series_->steps() < oldest || series_->steps() > INT32_MAX / 2) {
    resident_.reset();
    base_ = oldest - 1;
    series_ = std::make_shared<LocalSeries>(
        channels_, cadence_, cadence_.advance(recent.start, base_), recent.before.of_rows(nodes_));
    series_->start_with_past();
    series_->set_bounds(settings_.bounds);
    series_->show_weekday(settings_.extra.weekday);
  }
  while (base_ + series_->steps() < recent.pushed) {
    const std::vector<double>& step = recent.readings[base_ + series_->steps() - oldest];
    series_->append(pick_rows(step, std::ssize(nodes_), channels_.features, nodes_), 1);
  }
  if (series_->steps() - series_->first_step() > recent.kept() + room_for(recent.kept()))
    series_->keep_last(recent.kept() + 1);
  if (shares_signs_ && series_->signs() != series_->signed_features()) {
    series_->allow_signs(series_->signed_features());
    resident_.reset();
  }
  if (settings_.extra.covariates.empty()) return;
  const std::int64_t first = series_->steps() - near_steps(recent);
  const std::vector<double> missing(covariates_.size(), NAN);
  std::vector<double> values;
  for (std::int64_t step = first; step < series_->steps() + ahead; ++step) {
    const auto given = recent.covariates.find(series_->time_of(step));
    const std::vector<double>& own = given == recent.covariates.end() ? missing : given->second;
    values.insert(values.end(), own.begin(), own.end());
  }
  series_->set_covariates(
      std::make_shared<Covariates>(settings_.extra.covariates, covariates_, values, first));
}

std::vector<DeviceGraph> StreamEngine::on_device(const Recent& recent, std::int64_t count) {
  std::vector<DeviceGraph> wanted;
  wanted.reserve(count);
  for (std::int64_t push = recent.pushed - count; push < recent.pushed; ++push) {
    if (!built_.contains(push)) {
      const Snapshot& graph = recent.graphs.end()[push - recent.pushed];
      const bool repeats = !built_.empty() && built_.rbegin()->second.snapshot() == graph;
      built_.emplace(push, repeats ? built_.rbegin()->second : DeviceGraph(placement_, graph));
    }
    wanted.push_back(built_.at(push));
  }
  built_.erase(built_.begin(), built_.find(recent.pushed - count));
  return wanted;
}

std::vector<DeviceGraph> StreamEngine::on_device(const Recent& recent,
                                                 std::span<const NodeId> nodes) const {
  std::vector<Snapshot> cut;
  cut.reserve(near_steps(recent));
  for (std::int64_t i = recent.kept() - near_steps(recent); i < recent.kept(); ++i) {
    const bool repeats = !cut.empty() && recent.graphs[i] == recent.graphs[i - 1];
    cut.push_back(repeats ? cut.back() : recent.graphs[i].cut_to(nodes));
  }
  const Placement placement(*ctx_, Partition::quick(cut, 1));
  std::vector<DeviceGraph> graphs;
  graphs.reserve(cut.size());
  for (const Snapshot& graph : cut) {
    const bool repeats = !graphs.empty() && graphs.back().snapshot() == graph;
    graphs.push_back(repeats ? graphs.back() : DeviceGraph(placement, graph));
  }
  return graphs;
}

std::shared_ptr<const DeviceSeries> StreamEngine::upload_new_steps() {
  const std::int64_t end = series_->steps();
  const std::int64_t near = settings_.size.window + channels_.horizon;
  // Covariates may have been given since, also for earlier steps.
  if (resident_ && resident_->extend(settings_.extra.covariates.empty() ? INT64_MAX : end - near))
    return resident_;
  resident_.reset();
  const Range steps{std::max(series_->first_step(), end - near - reach_ - 1),
                    end + channels_.horizon};
  return resident_ = std::make_shared<DeviceSeries>(
             *ctx_, PackedSlices({{series_, steps}}, true, room_for(steps.size())),
             device_options());
}

StreamEngine::Run StreamEngine::run(std::shared_ptr<const LocalSeries> series, Range steps,
                                    const std::vector<DeviceGraph>& graphs, State& state) {
  std::vector<DeviceGraph> each;
  each.reserve(steps.size());
  for (std::int64_t step = steps.begin; step < steps.end; ++step)
    each.push_back(graphs.end()[std::min<std::int64_t>(step - series_->steps(), -1)]);
  const auto count = static_cast<std::int32_t>(steps.size());
  // An offset makes the batch go on from the state.
  const std::int32_t offset = state.empty() ? 0 : 1;
  const BatchPlan plan{{{0, static_cast<std::int32_t>(steps.begin) - offset, count + offset}},
                       count,
                       settings_.carry_state,
                       offset};
  const Range read{std::max(series->first_step(), steps.begin - settings_.size.window - reach_),
                   steps.end + channels_.horizon};
  std::shared_ptr<const DeviceSeries> stored =
      series == series_
          ? upload_new_steps()
          : std::make_shared<DeviceSeries>(*ctx_, PackedSlices({{std::move(series), read}}, true),
                                           device_options());
  // On one graph, layers take all steps' inputs at once.
  Batch batch = std::ranges::count(each, each[0]) == count
                    ? stored->gather(each[0], plan, {{}})
                    : stored->gather(std::move(each), plan, {{}});
  stored->add_rules(batch);
  Tensor prediction = model_->predict(batch, state).back();
  return {std::move(stored), std::move(batch), std::move(prediction)};
}

std::vector<double> StreamEngine::values_of(const Run& ran, const Rollout& rollout,
                                            Calibration::Factors factors,
                                            const Rollout::Lacks& lacks) const {
  DeviceSeries::Finish finish{.nodes = &device_nodes_};
  if (factors) finish = {{true}, {std::move(factors)}, &device_nodes_};
  const Buffer finished = ran.series->finished(ran.batch, ran.index(), ran.prediction, finish);
  std::vector<double> values = download<double>(*ctx_, finished, ran.prediction.size());
  rollout.blank(values, nodes_, lacks);
  return values;
}

State StreamEngine::advance(const Recent& recent, State state) {
  catch_up(recent);
  std::ignore = run(series_, {series_->steps() - 1, series_->steps()}, on_device(recent, 1), state);
  return state;
}

std::vector<float> StreamEngine::check(const Recent& recent) {
  const Calibration& calibration = recent.calibration.value();
  catch_up(recent);
  const std::int64_t origin = series_->steps() - channels_.horizon;
  const std::int64_t nodes = std::ssize(nodes_);
  bool any = false;
  for (std::int64_t step = origin; step < series_->steps(); ++step)
    any = any || series_->has_target(step);
  // So that a long gap costs no runs of the model.
  if (!any) return std::vector<float>(nodes * calibration.width());
  State state;
  const std::vector<double> predicted = run(series_, {origin - settings_.size.window, origin},
                                            on_device(recent, near_steps(recent)), state)
                                            .plain();
  return pick_rows(calibration.tally_all(*series_, origin, predicted), nodes, calibration.width(),
                   rows_);
}

Forecast StreamEngine::forecast(const Recent& recent, State state, int steps,
                                const std::vector<double>& known) {
  // A forecast that passes over closed times goes further than was asked.
  std::int64_t ahead = 0;
  while (!recent.covariates.empty() && ahead < longest_gap &&
         cadence_.advance(recent.start, recent.pushed + ahead) <= recent.covariates.rbegin()->first)
    ++ahead;
  catch_up(recent, ahead);
  const bool carries = settings_.carry_state;
  const std::int64_t window = settings_.size.window;
  const std::int64_t nodes = std::ssize(nodes_);
  const std::optional<double>& idle = settings_.idle;
  // The rows of the series that the model reads.
  std::vector<NodeId> read =
      idle ? active_nodes(recent, near_steps(recent), *idle) : all_nodes(nodes);
  std::vector<DeviceGraph> graphs;
  if (!idle) {
    graphs = on_device(recent, carries ? 1 : near_steps(recent));
  } else if (!read.empty()) {
    graphs = on_device(recent, read);
    read = pick_rows(read, std::ssize(read), 1, graphs[0].placement().nodes());
  }
  const auto closed = [&](std::int64_t time) {
    return timetable_.closed(cadence_, time, recent.timetable);
  };
  const Calibration* calibration = recent.calibration ? &*recent.calibration : nullptr;
  Calibration::Factors factors;
  if (calibration != nullptr && calibration->factors()) {
    factors = std::make_shared<const std::vector<float>>(
        pick_rows(*calibration->factors(), nodes, 2 * channels_.targets, nodes_));
  }
  Rollout rollout(series_, pick_rows(known, nodes, channels_.known, nodes_),
                  {steps, static_cast<int>(std::min(window, recent.pushed)),
                   carries ? INT32_MAX : window + reach_, std::ssize(settings_.quantiles), closed,
                   calibration, factors});
  std::int64_t unread = series_->steps() - 1;
  const auto run_next = [&] {
    const Range inputs{carries ? unread : std::max<std::int64_t>(rollout.end() - window, 1),
                       rollout.end()};
    unread = inputs.end;
    std::shared_ptr<const LocalSeries> series = rollout.inputs();
    if (idle) series = std::make_shared<LocalSeries>(series->of_rows(read));
    return run(std::move(series), inputs, graphs, state);
  };
  const std::optional<Run> only =
      rollout.takes_one_run() && !idle ? std::optional(run_next()) : std::nullopt;
  const Rollout::Lacks lacks = rollout.lacks();
  const std::int64_t columns = (1 + std::ssize(settings_.quantiles)) * channels_.targets;
  const std::int64_t width = columns * channels_.horizon;
  while (!only && !rollout.done()) {
    std::vector<double> predicted = rollout.at_rest(idle.value_or(0));
    const std::vector<double> values = read.empty() ? std::vector<double>() : run_next().plain();
    for (std::int64_t row = 0; row < std::ssize(read); ++row)
      std::copy_n(&values[row * width], width, &predicted[number(read[row]) * width]);
    rollout.add(std::move(predicted));
  }

  Forecast forecast{.nodes = nodes,
                    .values = only ? values_of(*only, rollout, factors, lacks)
                                   : pick_rows(rollout.values(), nodes, columns, rows_)};
  for (std::int64_t step = 0; step < rollout.steps(); ++step)
    forecast.times.push_back(series_->time_of(series_->steps() + step));
  for (const auto& [row, target, lack] : lacks) forecast.remarks.add(nodes_[row], lack);
  forecast.remarks.sort();
  return forecast;
}

// A tensor has a row for each node, or else is kept as it is.

std::vector<Weight> StreamEngine::read_state(const State& state) const {
  std::vector<Weight> arrays;
  for (const Tensor& part : state) {
    arrays.push_back(
        {std::to_string(arrays.size()), part.shape(),
         part.dim(0) == placement_.rows() ? placement_.gather(part) : part.rows_to_vector()});
  }
  return arrays;
}

State StreamEngine::make_state(const std::vector<Weight>& arrays) const {
  State state;
  for (const auto& [name, shape, values, stored] : arrays) {
    state.push_back(shape.at(0) == placement_.rows() ? placement_.scatter(values, shape)
                                                     : Tensor::from_rows(*ctx_, shape, values));
  }
  return state;
}

}  // namespace halograph
