#include <halograph/core/ops.hpp>

#include "node_tally.hpp"
#include "plans.hpp"
#include "windows_data.hpp"

namespace halograph {
namespace {

/// A forecast of step `origin + ahead` from the steps before `origin`.
struct BaselineRule {
  const char* name;
  double (*predict)(const LocalSeries& series, std::int64_t origin, std::int64_t ahead,
                    std::int64_t cell);
};

double last_value(const LocalSeries& series, std::int64_t origin, std::int64_t /*ahead*/,
                  std::int64_t cell) {
  return series.latest(origin - 1, cell);
}

constexpr std::array baseline_rules = {BaselineRule{"last_value", last_value}};

/// Adds one window's forecasts. `predicted` is its first node's, and nodes lie `stride` apart.
void score_window(const LocalSeries& series, const Scaler& scaler, std::int64_t origin,
                  const float* predicted, std::int64_t stride, Evaluation& sums, NodeTally* tally) {
  const std::int64_t features = series.features();
  for (std::int64_t ahead = 0; ahead < std::ssize(sums.model.by_horizon); ++ahead) {
    for (std::int64_t node = 0; node < series.nodes(); ++node) {
      for (std::int64_t feature = 0; feature < features; ++feature) {
        const std::int64_t cell = node * features + feature;
        const double forecast =
            scaler.undo(predicted[node * stride + ahead * features + feature], feature);
        if (tally != nullptr) tally->keep(origin, ahead, cell, forecast);
        if (!series.observed(origin + ahead, cell)) continue;
        const double truth = series.latest(origin + ahead, cell);
        sums.model.by_horizon[ahead].add(forecast, truth);
        for (std::size_t i = 0; i < baseline_rules.size(); ++i) {
          const double guess = baseline_rules[i].predict(series, origin, ahead, cell);
          sums.baselines[i].scores.by_horizon[ahead].add(guess, truth);
          if (tally != nullptr && i == 0) tally->add(cell, forecast - truth, guess - truth);
        }
      }
    }
  }
}

Scores sum_scores(Context& ctx, const Scores& mine) {
  Scores all{std::vector<Errors>(mine.by_horizon.size())};
  for (const std::vector<Errors>& theirs : ctx.all_gather(mine.by_horizon)) {
    for (std::size_t i = 0; i < theirs.size(); ++i) all.by_horizon[i].merge(theirs[i]);
  }
  return all;
}

}  // namespace

std::optional<double> Windows::loss(Part part, const Predictor& model) const {
  Context& ctx = data_->ctx;
  // With state carried, one series is run from its start, but scored only within the part.
  const std::int64_t first_origin =
      data_->dataset.independent ? 0 : origins_in(data_->dataset, 0, part, data_->size()).begin;
  const Tensor totals = Tensor::zeros(ctx, {2});
  const Tensor latest = Tensor::empty(ctx, {2});
  for (const Batch& batch : in_order(part)) {
    const Predictions predictions = model(batch);
    require_fit(predictions, batch);
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      const std::int32_t step = batch.plan.step_of(batch.plan.windows[0], batch.step_of_target(i));
      if (step + 1 < first_origin) continue;
      const Target& target = batch.targets[i];
      ctx.run(kernels::MaskedLoss{{kernels::Penalty::absolute, predictions[i].view(),
                                   target.values.view(), target.mask.view()},
                                  latest.view()});
      ctx.run(kernels::copy(latest.view(), {totals.view(), true}));
    }
  }
  double sum = 0;
  double count = 0;
  for (const std::vector<double>& theirs : ctx.all_gather(totals.to_vector<double>())) {
    sum += theirs[0];
    count += theirs[1];
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

Evaluation Windows::evaluate(Part part, const Predictor& model, Detail detail) const {
  const std::vector<Errors> none(data_->options.horizon);
  Evaluation sums{{none}, {}};
  for (const BaselineRule& rule : baseline_rules) sums.baselines.push_back({rule.name, {none}});
  std::vector<NodeTally> tallies;
  for (std::size_t i = 0; detail == Detail::by_node && i < data_->series.size(); ++i) {
    tallies.emplace_back(data_->unions.placement(i).nodes(), data_->features(),
                         origins_in(data_->dataset, i, part, data_->size()),
                         data_->options.horizon);
  }
  for (const Batch& batch : in_order(part)) {
    const Predictions predictions = model(batch);
    require_fit(predictions, batch);
    for (std::int64_t i = 0; i < std::ssize(predictions); ++i) {
      std::vector<float> values;
      for (const Batch::Sample& sample : batch.samples) {
        const Window& window = batch.plan.windows[sample.position];
        const LocalSeries& series = data_->series[window.sequence];
        const std::int64_t origin = batch.plan.step_of(window, batch.step_of_target(i)) + 1;
        const Range scored = origins_in(data_->dataset, window.sequence, part, data_->size());
        if (origin < scored.begin || series.nodes() == 0) continue;
        if (values.empty()) values = predictions[i].rows_to_vector();
        score_window(series, scaler(), origin, &values[sample.first_row * outputs()],
                     batch.row_stride * outputs(), sums,
                     tallies.empty() ? nullptr : &tallies[window.sequence]);
      }
    }
  }
  sums.model = sum_scores(data_->ctx, sums.model);
  for (Baseline& baseline : sums.baselines)
    baseline.scores = sum_scores(data_->ctx, baseline.scores);
  if (detail == Detail::by_node)
    sums.features = NodeTally::gather(data_->ctx, data_->dataset, tallies);
  return sums;
}

}  // namespace halograph
