#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include <halograph/core/op.hpp>
#include <halograph/nn/own_weights.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/train/options.hpp>
#include <halograph/train/trainer.hpp>

#include "loop/facts.hpp"
#include "loop/loop.hpp"

namespace halograph {
namespace {

void require_sound(const TrainerOptions& options) {
  if (options.epochs < 0) throw OptionError("epochs", "must be positive");
  if (!(options.learning_rate >= 0)) throw OptionError("learning_rate", "must be positive");
  if (!(options.checkpoint_every.count() >= 0))
    throw OptionError("checkpoint_every", "must not be negative");
  if (options.resume && options.output.empty()) throw OptionError("resume", "needs an `output`");
}

/// The task's info, with what the options and the launch add to it.
TaskInfo completed(TaskInfo info, const TrainerOptions& options, const LaunchOptions& launch) {
  if (info.name.empty()) throw Error("a task needs a name");
  Recipe& recipe = info.recipe;
  if (options.learning_rate > 0) recipe.learning_rate = options.learning_rate;
  if (options.epochs > 0) recipe.epochs = options.epochs;
  if (recipe.epochs < 1) throw OptionError("epochs", "must be positive");
  for (auto& fact : facts_of_run(recipe, launch)) info.facts.push_back(std::move(fact));
  std::set<std::string> names;
  for (const auto& [name, value] : info.facts) {
    if (!names.insert(name).second)
      throw Error(fmt::format("two of the run's settings are named {}: rename your own", name));
  }
  return info;
}

std::vector<RankReport> report_ranks(Context& ctx, std::int64_t nodes) {
  const RankReport mine{ctx.device(), ctx.shard(), ctx.replica(), nodes, ctx.memory().peak};
  std::vector<RankReport> ranks;
  for (const auto& theirs : ctx.all_gather(std::vector{mine})) ranks.push_back(theirs[0]);
  return ranks;
}

std::string path_of_cells(Context& ctx) {
  std::set<std::string> paths;
  for (const auto& [cell, path] : ctx.tape().cell_paths) paths.insert(path);
  return fmt::to_string(fmt::join(paths, "; "));
}

[[noreturn]] void end_early(LoopResult result, const std::optional<RunFiles>& files,
                            const TaskInfo& info) {
  const TrainedWeights& best = result.run.best;
  if (result.ending == Ending::diverged && files && is_main_process()) {
    if (std::filesystem::exists(files->checkpoint()))
      result.cause +=
          fmt::format(", and move {} away to start again", files->checkpoint().string());
    if (best.best_epoch > 0) {
      result.cause += fmt::format(". The last good model, of epoch {}, is in {}", best.best_epoch,
                                  files->rescue(best, info.write).string());
    }
  }
  throw FitStopped(result.cause,
                   best.best_epoch > 0 ? std::make_shared<TrainedWeights>(best) : nullptr);
}

}  // namespace

struct Trainer::Data {
  TrainerOptions options;
  std::optional<RunFiles> files{};
  std::optional<SavedRun> saved{};
  std::filesystem::path saved_in{};
  bool used = false;

  [[nodiscard]] bool trains() const { return !saved || saved->state; }

  LoopResult run_rank(Context& ctx, Task& task, const TaskInfo& info) const {
    require_same_on_all_ranks(ctx, info.facts);
    const LoopJob job{options, info, files,
                      ctx.is_main() || (options.result_in_all_processes && process_count() > 1)};
    if (!saved) return run_loop(ctx, task, job, {{info.name, {}, {}, 0, info.facts}});
    require_same_run(saved_in, *saved, info, ctx.device());
    if (ctx.is_main() && options.tell) {
      options.tell(fmt::format("{} after step {}.",
                               trains() ? "Resuming" : "This run has already finished,",
                               saved->best.updates));
    }
    SavedRun start = *saved;
    start.best.facts = info.facts;
    if (trains()) return run_loop(ctx, task, job, std::move(start));
    if (job.gets_result) read_whole(start.best.weights);
    return {std::move(start)};
  }
};

Trainer::Trainer(TrainerOptions options) : data_(std::make_unique<Data>(Data{std::move(options)})) {
  require_sound(data_->options);
  if (data_->options.output.empty()) return;
  RunFiles& files = data_->files.emplace(data_->options.output);
  if (is_main_process()) files.prepare(data_->options.resume);
  if (data_->options.resume) data_->saved = files.load();
  data_->saved_in = files.latest();
}

Trainer::~Trainer() = default;

std::optional<std::filesystem::path> Trainer::resumed_file() const {
  return data_->saved ? std::optional(data_->saved_in) : std::nullopt;
}

FitResult Trainer::fit(const LaunchOptions& launch_options, const MakeTask& make_task) {
  if (std::exchange(data_->used, true)) throw Error("a Trainer fits once: make one for each run");
  LoopResult result;
  TaskInfo info;
  std::vector<RankReport> ranks;
  std::string path;
  launch(launch_options, [&](Context& ctx) {
    const std::unique_ptr<Task> task = make_task(ctx);
    if (!task) throw Error("the function that makes a task returned none");
    TaskInfo own_info = completed(task->info(), data_->options, launch_options);
    LoopResult own_result = data_->run_rank(ctx, *task, own_info);
    std::vector<RankReport> reports = report_ranks(ctx, own_info.nodes);
    if (!ctx.is_main() && process_count() == 1) return;
    result = std::move(own_result);
    info = std::move(own_info);
    ranks = std::move(reports);
    path = path_of_cells(ctx);
  });
  const std::optional<RunFiles>& files = data_->files;
  if (result.ending != Ending::finished) end_early(std::move(result), files, info);
  if (data_->trains() && files && is_main_process()) files->finish(result.run.best, info.write);
  const std::optional<SavedRun>& saved = data_->saved;
  return {std::move(result.run.best), std::move(ranks), saved ? saved->best.updates : 0,
          result.run.seconds, std::move(path)};
}

}  // namespace halograph
