#include <fmt/format.h>

#include <algorithm>

#include <halograph/core/op.hpp>
#include <halograph/train/plans.hpp>
#include "forecast/scores/baselines.hpp"
#include "forecast/scores/node_tally.hpp"
#include "forecast/windows/windows_data.hpp"

namespace halograph {
namespace {

struct Scored {
  const LocalSeries& series;
  const Baselines& baselines;
  NodeTally* tally;
};

/// Adds one node's forecasts from one origin.
void score_node(const Scored& of, std::int64_t node, std::int64_t origin, const double* predicted,
                Evaluation& sums) {
  const Channels& channels = of.series.channels();
  for (std::int64_t i = 0; i < channels.outputs(); ++i) {
    const std::int64_t ahead = i / channels.targets;
    const std::int64_t feature = i % channels.targets;
    const std::int64_t cell = node * channels.features + feature;
    const double forecast = predicted[i];
    if (of.tally != nullptr) of.tally->keep(origin, ahead, cell, forecast);
    if (!of.series.observed(origin + ahead, cell)) continue;
    const double truth = of.series.latest(origin + ahead, cell);
    const auto guesses = of.baselines(origin, ahead, cell);
    sums.model.by_horizon[ahead].add(forecast, truth);
    if (of.tally != nullptr) of.tally->add(cell, forecast - truth, guesses[0] - truth);
    for (std::size_t k = 0; k < sums.baselines.size(); ++k)
      sums.baselines[k].scores.by_horizon[ahead].add(guesses.at(k), truth);
    for (std::size_t k = 0; !sums.by_target.empty() && k <= sums.baselines.size(); ++k)
      sums.by_target[feature].errors[k].add(k == 0 ? forecast : guesses.at(k - 1), truth);
    for (std::int64_t k = 0; k < std::ssize(sums.quantiles); ++k) {
      sums.quantiles[k].add(predicted[(k + 1) * channels.outputs() + i], truth);
    }
  }
}

/// Replaces this rank's sums with all ranks'.
template <class Sums>
void merge_over_ranks(Context& ctx, std::vector<Sums>& sums) {
  const std::vector<std::vector<Sums>> all = ctx.all_gather(sums);
  sums = all[0];
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i].merge(all[rank][i]);
  }
}

/// Says which steps the part's forecasts cover, and counts the absurd readings among them.
void describe_scored(Context& ctx, const Dataset& dataset, const std::vector<LocalSeries>& all,
                     Part part, WindowSize size, Evaluation& sums) {
  std::int64_t absurd = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Range origins = origins_in(dataset, i, part, size);
    if (origins.size() == 0) continue;
    const Range steps{origins.begin, std::min(origins.end - 1 + size.horizon, all[i].steps())};
    ++sums.sequences;
    if (!dataset.independent) {
      sums.from = dataset.cadence.format(all[i].time_of(steps.begin));
      sums.to = dataset.cadence.format(all[i].time_of(steps.end - 1));
    }
    for (std::int64_t step = steps.begin; ctx.replica() == 0 && step < steps.end; ++step) {
      for (std::int64_t cell = 0; cell < all[i].cells(); ++cell) {
        if (all[i].belief(step, cell) == Belief::absurd &&
            cell % all[i].features() < all[i].channels().targets)
          ++absurd;
      }
    }
  }
  for (const auto& theirs : ctx.all_gather(std::vector{absurd})) sums.left_out += theirs[0];
}

}  // namespace

std::vector<double> Windows::in_data_units(const Batch& batch, const Tensor& prediction,
                                           std::int64_t index) const {
  if (index < 0 || index >= std::ssize(batch.frames))
    throw Error(fmt::format("in_data_units: the batch has no target {} from Windows", index));
  require_fit(prediction, batch.targets[index], data_->predicted());
  std::vector<double> values = unscaled(batch, index, prediction, channels());
  const std::int64_t targets = channels().targets;
  for (const Batch::Sample& sample : batch.samples) {
    const Window& window = batch.plan.windows[sample.position];
    const LocalSeries& series = data_->series.at(window.sequence);
    const std::int64_t step = batch.plan.step_of(window, batch.step_of_target(index));
    for (std::int64_t i = 0; step >= 0 && i < series.nodes() * targets; ++i) {
      const Extent bounds = series.bounds(step, i / targets * series.features() + i % targets);
      double* row =
          &values[(sample.first_row + i / targets * batch.row_stride) * data_->predicted()];
      for (std::int64_t k = i % targets; k < data_->predicted(); k += targets)
        row[k] = std::clamp(row[k], bounds.low, bounds.high);
    }
  }
  return values;
}

std::optional<double> Windows::loss(Part part, const Predictor& model) const {
  const std::optional<Loss> both = losses(part, model);
  return both ? std::optional(both->weighted) : std::nullopt;
}

std::optional<Windows::Loss> Windows::losses(Part part, const Predictor& model) const {
  Context& ctx = data_->ctx;
  // With state carried, one series is run from its start, but scored only within the part.
  const std::int64_t first_origin =
      data_->dataset.independent ? 0 : origins_in(data_->dataset, 0, part, data_->size()).begin;
  const Tensor totals = Tensor::zeros(ctx, {2, 2});
  const Tensor latest = Tensor::empty(ctx, {2});
  for (const Batch& batch : in_order(part)) {
    const Predictions predictions = model(batch);
    require_fit(predictions, batch, data_->predicted());
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      const std::int32_t step = batch.plan.step_of(batch.plan.windows[0], batch.step_of_target(i));
      if (step + 1 < first_origin) continue;
      const Target& target = batch.targets[i];
      const Tensor errors = slice_channels(predictions[i], 0, outputs()) - target.values;
      for (const int kind : {0, 1}) {
        const Tensor scaled = errors * (kind == 0 ? batch.weights : batch.sizes)[i];
        ctx.run(kernels::MaskedLoss{
            {kernels::Penalty::absolute, scaled.view(), {}, dense(target.mask).view()},
            latest.view()});
        ctx.run(kernels::copy(latest.view(), {select(totals, kind).view(), true}));
      }
    }
  }
  Loss sums;
  double count = 0;
  for (const std::vector<double>& theirs : ctx.all_gather(totals.to_vector<double>())) {
    sums = {sums.weighted + theirs[0], sums.plain + theirs[2]};
    count += theirs[1];
  }
  return count > 0 ? std::optional(Loss{sums.weighted / count, sums.plain / count}) : std::nullopt;
}

Evaluation Windows::evaluate(Part part, const Predictor& model, Detail detail) const {
  const std::vector<Errors> none(data_->options.horizon);
  Evaluation sums{{none}, {}};
  for (const std::string& name : Baselines::names(data_->dataset, part, data_->size()))
    sums.baselines.push_back({name, {none}});
  for (const double level : data_->options.quantiles) sums.quantiles.push_back({level});
  for (std::int64_t i = 0; channels().targets > 1 && i < channels().targets; ++i)
    sums.by_target.push_back(
        {data_->dataset.features[i], std::vector<Errors>(1 + sums.baselines.size())});
  std::vector<Baselines> baselines;
  for (std::size_t i = 0; i < data_->series.size(); ++i) {
    baselines.emplace_back(data_->series[i], scaler(),
                           steps_in(data_->dataset, i, Part::train).size());
  }
  std::vector<NodeTally> tallies;
  for (std::size_t i = 0; detail == Detail::by_node && i < data_->series.size(); ++i) {
    tallies.emplace_back(data_->unions.placement(i).nodes(), data_->series[i],
                         origins_in(data_->dataset, i, part, data_->size()),
                         data_->options.horizon);
  }
  for (const Batch& batch : in_order(part)) {
    const Predictions predictions = model(batch);
    require_fit(predictions, batch, data_->predicted());
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      std::vector<double> values;
      for (const Batch::Sample& sample : batch.samples) {
        const Window& window = batch.plan.windows[sample.position];
        const LocalSeries& series = data_->series[window.sequence];
        const std::int64_t origin = batch.plan.step_of(window, batch.step_of_target(i)) + 1;
        const Range scored = origins_in(data_->dataset, window.sequence, part, data_->size());
        if (origin < scored.begin || series.nodes() == 0) continue;
        if (values.empty()) values = in_data_units(batch, predictions[i], i);
        const Scored of{series, baselines[window.sequence],
                        tallies.empty() ? nullptr : &tallies[window.sequence]};
        for (std::int64_t node = 0; node < series.nodes(); ++node) {
          score_node(of, node, origin,
                     &values[(sample.first_row + node * batch.row_stride) * data_->predicted()],
                     sums);
        }
      }
    }
  }
  merge_over_ranks(data_->ctx, sums.model.by_horizon);
  for (Baseline& baseline : sums.baselines)
    merge_over_ranks(data_->ctx, baseline.scores.by_horizon);
  merge_over_ranks(data_->ctx, sums.quantiles);
  for (TargetScore& target : sums.by_target) merge_over_ranks(data_->ctx, target.errors);
  describe_scored(data_->ctx, data_->dataset, data_->series, part, data_->size(), sums);
  if (detail == Detail::by_node) sums.features = NodeTally::gather(data_->ctx, tallies);
  return sums;
}

}  // namespace halograph
