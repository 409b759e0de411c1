#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <halograph/datasets/own_graphs.hpp>
#include <halograph/models/registry.hpp>

#include "output.hpp"
#include "terminal.hpp"

namespace halograph::cli {
namespace {

void print_field(std::string_view name, const std::string& value) {
  say("{:<10} {}\n", name, value);
}

std::string describe(const Attribute& column) {
  if (column.categories.empty()) return column.name;
  return fmt::format("{}, {} categories", column.name, column.categories.size());
}

std::string cell(std::optional<double> value, std::string_view unit = "") {
  if (unit.empty() || !value || std::isnan(*value)) return format_figure(value);
  return fmt::format("{:.2f}{}", *value, unit);
}

void print_errors(const std::string& step, const Evaluation& evaluation,
                  const std::function<Errors(const Scores&)>& pick) {
  const Errors errors = pick(evaluation.model);
  say("{:>5}{:>10}{:>10}{:>10}  ", step, cell(errors.mae()), cell(errors.rmse()),
      cell(errors.mape(), "%"));
  for (const Baseline& baseline : evaluation.baselines)
    say("{:>{}}", cell(pick(baseline.scores).mae()), baseline.name.size() + 2);
  say("\n");
}

void print_quantiles(const Evaluation& evaluation) {
  const auto per_cent = [](std::optional<double> share) {
    return cell(100 * share.value_or(NAN), "%");
  };
  for (const QuantileScore& score : evaluation.quantiles) {
    say("Quantile {}: {} of the targets are at or below it, and its pinball loss is {}.\n",
        score.level, per_cent(score.share_below()), cell(score.loss()));
  }
  if (evaluation.quantiles.size() > 1)
    say("The widest interval covers {} of the targets.\n", per_cent(evaluation.coverage()));
}

void print_kept(int epoch, std::size_t epochs, std::int64_t updates, double seconds) {
  say("Kept epoch {} of {}, after {} updates in {:.1f} s.\n", epoch, epochs, updates, seconds);
}

/// The largest shard's share against an even one.
double imbalance(const std::vector<ShardSize>& shards, std::int64_t ShardSize::*field) {
  std::int64_t total = 0;
  std::int64_t largest = 0;
  for (const ShardSize& shard : shards) {
    total += shard.*field;
    largest = std::max(largest, shard.*field);
  }
  return total == 0
             ? 1
             : static_cast<double>(largest * std::ssize(shards)) / static_cast<double>(total);
}

}  // namespace

void print_text(const Dataset& dataset) { print_text(dataset, summarise(dataset)); }

void print_text(const Dataset& dataset, const DatasetSummary& summary) {
  const Sequence& first = dataset.sequences[0];
  const char* in_all = dataset.independent ? " in all" : "";
  for (const std::string& schema : dataset.schemas) print_field("schema", schema);
  if (dataset.independent) print_field("sequences", fmt::to_string(summary.sequences));
  print_field("nodes", fmt::format("{}{}, {} isolated", summary.nodes, in_all, summary.isolated));
  print_field(
      "edges",
      fmt::format("{}{}", summary.edges,
                  summary.changing_graph || dataset.independent ? " in the largest snapshot" : ""));
  print_field("in-degree", fmt::format("{} to {}, mean {:.2f}", summary.least_degree,
                                       summary.most_degree, summary.mean_degree));
  if (!dataset.edge_types.empty())
    print_field("types", fmt::to_string(fmt::join(dataset.edge_types, ", ")));
  if (!dataset.edge_features.empty())
    print_field("on edges", fmt::to_string(fmt::join(dataset.edge_features, ", ")));
  for (const Attribute& column : dataset.node_features) print_field("on nodes", describe(column));
  for (const Attribute& column : dataset.covariates) print_field("covariate", describe(column));
  if (!first.locations.points.empty()) {
    print_field("locations", first.locations.geographic ? "longitude and latitude" : "x and y");
  }
  if (first.partition) {
    print_field("partition",
                fmt::format("{} shards by {}, {} their own graphs", first.partition->shards(),
                            first.partition->by() == PartitionBy::edges ? "edges" : "nodes",
                            stored_split(first) != nullptr ? "with" : "without"));
  }
  if (summary.cells == 0) return;

  const Cadence& cadence = dataset.cadence;
  const std::string span =
      fmt::format(", from {} to {}", cadence.format(first.start),
                  cadence.format(cadence.advance(first.start, first.steps() - 1)));
  print_field("steps", fmt::format("{} of {}{}", summary.steps, cadence.describe(),
                                   dataset.independent ? in_all : span));
  const double observed =
      static_cast<double>(summary.observed) / static_cast<double>(summary.cells);
  print_field("readings",
              fmt::format("{} observed, {:.3g}% missing", summary.observed, 100 * (1 - observed)));
  for (std::size_t i = 0; i < dataset.features.size(); ++i) {
    print_field("feature", fmt::format("{}, mean {}", dataset.features[i], cell(summary.mean[i])));
  }
}

void print_text(const TrainedModel& model) {
  const ModelSettings& settings = model.settings;
  print_field("model",
              fmt::format("{}, {} parameters{}", settings.name, model.parameter_count(),
                          is_registered(settings.name) ? "" : ", not registered in this program"));
  for (const auto& [name, value] : settings.all_options()) print_field(name, format_value(value));
  if (settings.members > 1) print_field("members", fmt::to_string(settings.members));
  if (!settings.quantiles.empty())
    print_field("quantiles", fmt::to_string(fmt::join(settings.quantiles, ", ")));
  print_field("reads", settings.carry_state ? "the whole series"
                                            : fmt::format("{} steps", settings.size.window));
  print_field("predicts",
              fmt::format("{} steps of {}", settings.size.horizon, model.data.cadence.describe()));
  print_field("features", fmt::to_string(fmt::join(model.data.features, ", ")));
  if (model.targets() != model.data.features)
    print_field("targets", fmt::to_string(fmt::join(model.targets(), ", ")));
  if (settings.known > 0) print_field("known", fmt::to_string(fmt::join(model.known(), ", ")));
  for (const std::string& schema : model.data.schemas) print_field("schema", schema);
  print_field("nodes", fmt::to_string(model.data.nodes()));
  for (const Encoding& column : settings.extra.node_features) print_field("on nodes", column.name);
  for (const Encoding& column : settings.extra.covariates)
    print_field("covariate", column.name + (column.known ? ", known in advance" : ""));
  if (!settings.season.empty())
    print_field("season", fmt::to_string(fmt::join(settings.season, ", ")));
  print_field("loss", name_of(settings.loss));
  print_field("split", format_split(model.data.cadence, model.data.split));
  print_field("epoch", fmt::format("{} of {}{}", model.kept_epoch(), model.epochs(),
                                   model.refitted() ? ", refitted on all of the data" : ""));
}

void print_text(const TrainedWeights& trained) {
  print_field("task",
              fmt::format("{}, {} parameters", trained.task, count_values(trained.weights)));
  for (const auto& [name, value] : trained.facts)
    print_field(respell_options(name, std::identity()), value);
  print_field("epoch", fmt::format("{} of {}", trained.best_epoch, trained.history.size()));
}

void print_text(const std::vector<ShardSize>& shards) {
  constexpr auto row = "{:>5} {:>10} {:>11} {:>10} {:>10}\n";
  say(row, "shard", "nodes", "edges", "cut edges", "halo rows");
  ShardSize all;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    say(row, i, shards[i].nodes, shards[i].edges, shards[i].cut, shards[i].halo);
    all += shards[i];
  }
  say(row, "all", all.nodes, all.edges, all.cut, all.halo);
  say("The largest shard has {:.3f} x the mean nodes, and {:.3f} x the mean edges.\n",
      imbalance(shards, &ShardSize::nodes), imbalance(shards, &ShardSize::edges));
}

void print_text(const Training& training) {
  if (const TrainedModel& model = training.model; model.refitted()) {
    const TrainedWeights& first = model.run.before_refit;
    say("Kept epoch {} of {}, and went on for {} on all of the data, after {} updates in {:.1f} "
        "s.\n",
        first.best_epoch, first.history.size(), model.history.size(),
        first.updates + model.run.updates, training.seconds);
    return;
  }
  print_kept(training.model.best_epoch, training.model.history.size(), training.model.run.updates,
             training.seconds);
}

void print_text(const ImputerTraining& training) {
  const TrainedWeights& trained = training.model.trained;
  print_kept(trained.best_epoch, trained.history.size(), trained.updates, training.fit.seconds);
}

void print_text(const std::vector<GapScores>& scores) {
  constexpr auto row = "{:<7}{:>10}{:>10}{:>10}{:>10}{:>10}  {}\n";
  say("{:>37}{:>20}\n", "model", "interpolation");
  say(row, "gaps", "cells", "MAE", "RMSE", "MAE", "RMSE", "feature");
  for (const GapScores& each : scores) {
    for (const auto& [name, model, line] : each.features) {
      say(row, each.gaps, model.count, cell(model.mae()), cell(model.rmse()), cell(line.mae()),
          cell(line.rmse()), name);
    }
  }
}

void print_text(const Evaluation& evaluation) {
  say("{:>35}    {}\n", "model", "MAE of the baselines");
  say("{:>5}{:>10}{:>10}{:>10}  ", "step", "MAE", "RMSE", "MAPE");
  for (const Baseline& baseline : evaluation.baselines) say("  {}", baseline.label());
  say("\n");
  for (std::size_t i = 0; i < evaluation.model.by_horizon.size(); ++i) {
    print_errors(fmt::to_string(i + 1), evaluation,
                 [i](const Scores& scores) { return scores.by_horizon[i]; });
  }
  print_errors("all", evaluation, &Scores::overall);
  for (std::size_t i = 0; i < evaluation.folds.size(); ++i) {
    const auto& [from, to, errors] = evaluation.folds[i];
    const auto best = std::ranges::min_element(errors.begin() + 1, errors.end(), {}, &Errors::mae);
    say("Fold {}, from {} to {}: MAE {}, against {} for the {}.\n", i + 1, from, to,
        cell(errors[0].mae()), cell(best->mae()),
        evaluation.baselines[best - errors.begin() - 1].label());
  }
  say("{}\n", evaluation.scope());
  if (!evaluation.by_target.empty())
    say("The table pools {} targets, whatever their units.\n", evaluation.by_target.size());
  print_quantiles(evaluation);
  say("{}\n", evaluation.verdict());
}

}  // namespace halograph::cli
