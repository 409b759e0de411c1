#include <fmt/format.h>

#include <cmath>

#include <halograph/parallel/agreement.hpp>
#include <halograph/tasks/forecast/train.hpp>

#include "forecast/roles.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "forecast/scores/seen.hpp"
#include "forecast/trainer.hpp"

namespace halograph {
namespace {

Dataset without_readings(Dataset dataset) {
  for (Sequence& sequence : dataset.sequences) {
    const bool fixed = sequence.graphs.size() == 1 && sequence.graphs[0].present().empty();
    sequence = {.name = sequence.name,
                .node_ids = sequence.node_ids,
                .graphs = fixed ? sequence.graphs : std::vector<Snapshot>(),
                .locations = sequence.locations};
  }
  return dataset;
}

SavedRun new_run(const Dataset& dataset, const ModelSettings& settings, const Windows& windows,
                 RunRecord record) {
  record_seen(dataset, windows, record);
  return {{settings,
           windows.scaler(),
           without_readings(dataset),
           {},
           {},
           0,
           std::move(record),
           windows.timetable(Part::train)}};
}

void require_sound(const TrainOptions& options) {
  if (options.epochs < 0) throw Error("the number of epochs must be positive");
  if (!(options.learning_rate >= 0)) throw Error("the learning rate must be positive");
  if (!(options.checkpoint_every.count() >= 0))
    throw Error("the time between checkpoints must not be negative");
  if (options.resume && options.output.empty())
    throw Error("a run can resume only if it has an output");
}

JobPlan plan_training(const Dataset& dataset, const ModelSettings& settings,
                      const JobOptions& job) {
  const Resources resources = survey(job.launch);
  const JobPlan plan = plan_job(dataset, settings, Purpose::training, job, resources);
  tell(job, fmt::format("Training {} on {} shard(s) x {} replica(s), in batches of {}. A rank "
                        "needs about {} of {}.",
                        settings.name, plan.grid.shards, plan.grid.replicas, plan.batch_size,
                        format_bytes(plan.bytes), format_bytes(resources.memory)));
  if (plan.recompute == Recompute::always) tell(job, "It recomputes its gates, to fit in memory.");
  return plan;
}

std::vector<RankReport> report_ranks(Context& ctx, const Windows& windows) {
  const RankReport mine{ctx.device(), ctx.shard(), ctx.replica(), windows.nodes(),
                        ctx.memory().peak};
  std::vector<RankReport> ranks;
  for (const auto& theirs : ctx.all_gather(std::vector{mine})) ranks.push_back(theirs[0]);
  return ranks;
}

[[noreturn]] void end_early(TrainerResult result, const std::optional<RunFiles>& files) {
  const TrainedModel& best = result.run.model;
  if (result.ending == Ending::diverged && files && is_main_process()) {
    if (std::filesystem::exists(files->checkpoint()))
      result.cause +=
          fmt::format(", and move {} away to start again", files->checkpoint().string());
    if (best.best_epoch > 0) {
      result.cause += fmt::format(". The last good model, of epoch {}, is in {}", best.best_epoch,
                                  files->rescue(best).string());
    }
  }
  throw Stopped(result.cause, best.best_epoch > 0 ? std::make_shared<TrainedModel>(best) : nullptr);
}

}  // namespace

Training train(const Dataset& given, const TrainOptions& asked) {
  TrainOptions options = asked;
  given.validate();
  require_signals(given);
  require_sound(options);
  std::optional<RunFiles> files;
  if (!options.output.empty()) files.emplace(options.output);
  if (files && is_main_process()) files->prepare(options.resume);
  const std::optional<SavedRun> saved = files && options.resume ? files->load() : std::nullopt;
  // A run with a fixed scaler goes on with that, and with all of its targets.
  options.model.own_units = !saved || saved->model.settings.own_units;
  if (options.model.own_units) options.targets = choose_targets(given, options);
  const Dataset dataset = with_roles(given, options);
  const ModelSettings settings = settings_for(dataset, options);
  const bool trains = !saved || saved->state;
  JobOptions job = options.job;
  if (saved && job.batch_size == 0) job.batch_size = saved->model.run.batch_size;
  const JobPlan plan = plan_training(dataset, settings, job);

  const auto on_each_rank = [&](Context& ctx, const Windows& windows, const Model& model) {
    const Recipe recipe = recipe_for(options, windows.training_batches());
    Facts facts = facts_of_data(ctx, dataset, windows);
    for (auto& fact : facts_of_settings(settings, recipe, plan.batch_size, job.launch))
      facts.push_back(std::move(fact));
    require_same_on_all_ranks(ctx, facts);
    if (saved) require_same_run(files->latest(), saved->model.run.facts, facts, ctx.device());
    if (saved && ctx.is_main()) {
      tell(job,
           fmt::format("{} after step {}.", trains ? "Resuming" : "This run has already finished,",
                       saved->model.run.updates));
    }
    TrainerResult result{saved ? *saved
                               : new_run(dataset, settings, windows, {facts, plan.batch_size})};
    if (trains) result = run_trainer(windows, model, {options, recipe, files}, result.run);
    return std::pair(result, report_ranks(ctx, windows));
  };
  // Other data may not fit the saved scaler, and is refused once its facts are known.
  const bool same_features = saved && saved->model.data.features == dataset.features;
  auto [result, ranks] =
      run_job(dataset, settings, job, plan,
              same_features ? std::optional(saved->model.scaler) : std::nullopt, on_each_rank);
  if (result.ending != Ending::finished) end_early(std::move(result), files);
  if (std::isnan(result.run.model.history.back().validation))
    tell(job, "The validation part has no window with a reading, so the last epoch is kept.");
  if (trains && files && is_main_process()) files->finish(result.run.model);
  return {std::move(result.run.model), std::move(ranks), saved ? saved->model.run.updates : 0,
          plan.bytes, result.run.seconds};
}

}  // namespace halograph
