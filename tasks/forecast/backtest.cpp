#include <fmt/format.h>

#include <algorithm>

#include <halograph/tasks/forecast/backtest.hpp>

#include "forecast/export.hpp"
#include "forecast/run_job.hpp"
#include "forecast/scores/node_tally.hpp"
#include "forecast/scores/seen.hpp"

namespace halograph {
namespace {

/// Leaves out the baselines that any of the folds lacks, so that all have the same.
void keep_common_baselines(std::vector<Evaluation>& folds) {
  for (const std::string name : baseline_names) {
    const auto place = [&](const Evaluation& fold) {
      return std::ranges::find(fold.baselines, name, &Baseline::name) - fold.baselines.begin();
    };
    const auto has = [&](const Evaluation& fold) {
      return place(fold) < std::ssize(fold.baselines);
    };
    if (std::ranges::all_of(folds, has)) continue;
    for (Evaluation& fold : folds) {
      if (!has(fold)) continue;
      for (TargetScore& target : fold.by_target)
        target.errors.erase(target.errors.begin() + 1 + place(fold));
      fold.baselines.erase(fold.baselines.begin() + place(fold));
    }
  }
}

template <class Sums>
void merge_each(std::vector<Sums>& all, const std::vector<Sums>& more) {
  for (std::size_t i = 0; i < all.size(); ++i) all[i].merge(more[i]);
}

void add_later(Evaluation& all, const Evaluation& fold) {
  merge_each(all.model.by_horizon, fold.model.by_horizon);
  merge_each(all.quantiles, fold.quantiles);
  for (std::size_t i = 0; i < all.baselines.size(); ++i)
    merge_each(all.baselines[i].scores.by_horizon, fold.baselines[i].scores.by_horizon);
  for (std::size_t i = 0; i < all.by_target.size(); ++i)
    merge_each(all.by_target[i].errors, fold.by_target[i].errors);
  for (std::size_t i = 0; i < all.features.size(); ++i) {
    std::vector<NodeScore> nodes = std::move(all.features[i].nodes);
    nodes.insert(nodes.end(), fold.features[i].nodes.begin(), fold.features[i].nodes.end());
    all.features[i] = {join_scores(nodes), fold.features[i].traces};
  }
  all.to = fold.to;
  all.left_out += fold.left_out;
  all.unlearned = std::max(all.unlearned, fold.unlearned);
}

Evaluation joined(std::vector<Evaluation> folds) {
  keep_common_baselines(folds);
  Evaluation all = folds[0];
  for (const Evaluation& fold : folds) {
    if (!all.folds.empty()) add_later(all, fold);
    Fold& own = all.folds.emplace_back(Fold{fold.from, fold.to, {fold.model.overall()}});
    for (const Baseline& baseline : fold.baselines) own.errors.push_back(baseline.scores.overall());
  }
  return all;
}

}  // namespace

Backtest backtest(const Dataset& dataset, const BacktestOptions& options) {
  dataset.validate();
  if (dataset.independent)
    throw Error("a backtest moves along one series, but the data has independent sequences");
  require_graph_before(dataset, Part::validation);
  TrainOptions training = options.training;
  if (!training.output.empty()) throw OptionError("output", "must be empty in a backtest");
  const WindowSize size =
      fit_window_size(dataset, training.from ? training.from->settings.size : training.model.size);
  if (!training.from) training.model.size = size;
  require_windows(dataset, Part::test, size);
  if (training.from) require_unseen_times(*training.from, dataset);
  const Range origins = origins_in(dataset, 0, Part::test, size);
  if (options.folds < 1 || options.folds > origins.size()) {
    throw OptionError(
        "folds", fmt::format("must be from 1 to {}, the origins in the test part", origins.size()));
  }
  const std::int64_t validation = steps_in(dataset, 0, Part::validation).size();
  const auto time = [&](std::int64_t step) {
    return dataset.cadence.advance(dataset.sequences[0].start, step);
  };
  const auto first_of = [&](int fold) {
    return origins.begin + origins.size() * fold / options.folds;
  };

  Backtest result;
  std::vector<Evaluation> folds;
  Exporting::run(options.predictions, [&](Exporting& exporting) {
    for (int fold = 0; fold < options.folds; ++fold) {
      const std::int64_t first = first_of(fold);
      tell(training.job, fmt::format("Fold {} of {}: training on all before {}.", fold + 1,
                                     options.folds, dataset.cadence.format(time(first))));
      // Training is not even given what follows. Its model's test part is all of that.
      Dataset past = data_before(dataset, time(first));
      past.split = {.times = {{time(first - validation), time(first)}}};
      result.last = train(past, training).model;
      training.targets = result.last.targets();
      const Dataset tested = data_before(dataset, time(first_of(fold + 1) - 1 + size.horizon));
      folds.push_back(evaluate(result.last, tested, training.job, options.detail, exporting));
    }
  });
  result.evaluation = joined(std::move(folds));
  return result;
}

}  // namespace halograph
