#include <fmt/format.h>

#include <cmath>
#include <mutex>

#include <halograph/tasks/forecast/train.hpp>

#include "forecast/model_file.hpp"
#include "forecast/roles.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "forecast/scores/seen.hpp"
#include "forecast/settings.hpp"
#include "forecast/task.hpp"

namespace halograph {
namespace {

Dataset without_readings(Dataset dataset) {
  for (Sequence& sequence : dataset.sequences) {
    sequence = {.name = sequence.name,
                .node_ids = sequence.node_ids,
                .graphs = sequence.graphs.fixed() ? sequence.graphs : Snapshots(),
                .locations = sequence.locations};
  }
  return dataset;
}

/// All of a new model that is known before it is trained. Collective.
TrainedModel describe(const Dataset& dataset, const ModelSettings& settings, const Windows& windows,
                      int batch_size) {
  RunRecord run{.batch_size = batch_size};
  record_seen(dataset, windows, run);
  return {.settings = settings,
          .scaler = windows.scaler(),
          .data = without_readings(dataset),
          .run = std::move(run),
          .timetable = windows.timetable(Part::train)};
}

/// The same for a run that resumes. The trainer refuses it if the settings or batch size differ.
TrainedModel describe(TrainedModel saved, const ModelSettings& settings, int batch_size) {
  saved.settings = settings;
  saved.run.batch_size = batch_size;
  return saved;
}

/// The resumed run's model, without its weights.
std::optional<TrainedModel> saved_model(const Trainer& trainer) {
  const std::optional<std::filesystem::path> file = trainer.resumed_file();
  if (!file) return std::nullopt;
  try {
    return with_weights(load_model(*file), {});
  } catch (const FileUnavailable&) {
    throw;
  } catch (const Error& fault) {
    throw Error(fmt::format("{}. Move it away to start again", fault.what()));
  }
}

JobPlan plan_training(const Dataset& dataset, const ModelSettings& settings,
                      const JobOptions& job) {
  const Resources resources = survey(job.launch);
  const JobPlan plan = plan_job(dataset, settings, Purpose::training, job, resources);
  // On the CPU, copies on the host count towards the same limit.
  const std::size_t need = plan.bytes + (resources.device.is_gpu() ? 0 : plan.host_bytes);
  tell(job, fmt::format("Training {} on {} shard(s) x {} replica(s), in batches of {}. A rank "
                        "needs about {} of {}.",
                        settings.name, plan.grid.shards, plan.grid.replicas, plan.batch_size,
                        format_bytes(need), format_bytes(resources.memory)));
  if (plan.residence != Residence::device) {
    tell(job, fmt::format("The data stays {}, and each batch is fetched from there.",
                          plan.residence == Residence::host ? "in host memory" : "in its file"));
  }
  if (plan.recompute == Recompute::always) tell(job, "It recomputes its gates, to fit in memory.");
  return plan;
}

}  // namespace

Training train(const Dataset& given, const TrainOptions& asked) {
  TrainOptions options = asked;
  given.validate();
  require_signals(given);
  Trainer trainer({options.epochs, options.learning_rate, options.output, options.resume,
                   options.checkpoint_every, options.progress, options.stop, options.job.tell});
  const std::optional<TrainedModel> saved = saved_model(trainer);
  // A run with a fixed scaler goes on with that, and with all of its targets.
  options.model.own_units = !saved || saved->settings.own_units;
  if (options.model.own_units) options.targets = choose_targets(given, options);
  const Dataset dataset = with_roles(given, options);
  const ModelSettings settings = settings_for(dataset, options);
  JobOptions job = options.job;
  if (saved && job.batch_size == 0) job.batch_size = saved->run.batch_size;
  const JobPlan plan = plan_training(dataset, settings, job);

  // Other data may not fit the saved scaler, and is refused once its facts are known.
  const bool same_features = saved && saved->data.features == dataset.features;
  const auto scaler = same_features ? std::optional(saved->scaler) : std::nullopt;
  std::shared_ptr<const TrainedModel> described;
  std::once_flag first;
  const auto make_task = [&](Context& ctx) {
    Windows windows = windows_for(ctx, dataset, settings, job, plan, scaler);
    Facts facts = facts_of_data(ctx, dataset);
    TrainedModel mine = saved ? describe(*saved, settings, plan.batch_size)
                              : describe(dataset, settings, windows, plan.batch_size);
    // It is the same on every rank.
    std::call_once(first, [&] { described = std::make_shared<TrainedModel>(std::move(mine)); });
    return std::make_unique<ForecastTask>(std::move(windows), described, std::move(facts));
  };
  try {
    FitResult fit = trainer.fit(plan.applied_to(job.launch), make_task);
    if (std::isnan(fit.best.history.back().validation))
      tell(job, "The validation part has no window with a reading, so the last epoch is kept.");
    return {with_weights(*described, std::move(fit.best)), std::move(fit.ranks), fit.resumed_from,
            plan.bytes, fit.seconds};
  } catch (const FitStopped& stopped) {
    if (stopped.best() == nullptr) throw Stopped(stopped.what(), nullptr);
    throw Stopped(stopped.what(),
                  std::make_shared<TrainedModel>(with_weights(*described, *stopped.best())));
  }
}

}  // namespace halograph
