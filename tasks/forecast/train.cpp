#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include <halograph/models/blend.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/tasks/forecast/open_model.hpp>
#include <halograph/tasks/forecast/train.hpp>

#include "forecast/conform.hpp"
#include "forecast/model_file.hpp"
#include "forecast/run_facts.hpp"
#include "forecast/run_job.hpp"
#include "forecast/scores/rules.hpp"
#include "forecast/scores/seen.hpp"
#include "forecast/series/node_profiles.hpp"
#include "forecast/series/scaling.hpp"
#include "forecast/settings.hpp"
#include "forecast/task.hpp"

namespace halograph {
namespace {

/// None for independent sequences.
std::optional<std::int64_t> time_after(const Dataset& dataset, Part part) {
  if (dataset.independent) return std::nullopt;
  return dataset.cadence.advance(dataset.sequences[0].start, steps_in(dataset, 0, part).end);
}

/// A split without a test part is kept as times, so that whatever comes later can be tested.
Split split_to_keep(const Dataset& dataset) {
  if (steps_in(dataset, dataset.sequences.size() - 1, Part::test).size() > 0) return dataset.split;
  if (dataset.independent) return {};
  return {.times = {
              {time_after(dataset, Part::train).value(), time_after(dataset, Part::test).value()}}};
}

Dataset without_readings(Dataset dataset) {
  dataset.split = split_to_keep(dataset);
  for (Sequence& sequence : dataset.sequences) {
    sequence = {.name = sequence.name,
                .node_ids = sequence.node_ids,
                .graphs = sequence.graphs.fixed() ? sequence.graphs : Snapshots(),
                .locations = sequence.locations,
                .node_features = sequence.node_features};
  }
  return dataset;
}

/// For a rank that neither writes the model nor returns it.
void drop_nodes(TrainedModel& model) {
  model.data.sequences.clear();
  model.scaler = {model.scaler.mean, model.scaler.scale, model.scaler.features};
}

/// The resumed run's model, without its weights.
std::optional<TrainedModel> saved_model(const Trainer& trainer) {
  const std::optional<std::filesystem::path> file = trainer.resumed_file();
  if (!file) return std::nullopt;
  try {
    return with_weights(open_model(*file), {});
  } catch (const FileUnavailable&) {
    throw;
  } catch (const Error& fault) {
    throw Error(fmt::format("{}. Move it away to start again", fault.what()));
  }
}

JobPlan plan_training(const Dataset& dataset, const ModelSettings& settings,
                      const JobOptions& job) {
  const Resources resources = survey(job.launch);
  JobPlan plan = plan_job(dataset, settings, Purpose::training, job, resources);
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

void require_counts(const TrainedModel& model) {
  for (std::size_t k = 0; k < model.targets().size(); ++k) {
    const double lowest = model.scaler.features.at(k).range.low;
    if (lowest >= 0) continue;
    throw OptionError("loss",
                      fmt::format("is poisson, which is for counts, but '{}' goes down to {}",
                                  model.data.features[k], lowest));
  }
}

void tell_shares(const TrainedModel& model, const JobOptions& job) {
  const auto shares = std::ranges::find(model.weights, Blend::shares_name, &Weight::name);
  if (!traits_of(model.settings).blends || shares == model.weights.end()) return;
  const std::vector<std::string> names = Blend::names(model.settings);
  const std::vector<std::string> targets = model.targets();
  for (std::size_t target = 0; target < targets.size(); ++target) {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < names.size(); ++i) {
      double sum = 0;
      for (std::size_t at = target * names.size() + i; at < shares->values.size();
           at += targets.size() * names.size())
        sum += shares->values[at];
      const double percent = std::round(100 * sum / model.settings.size.horizon);
      if (percent > 0) parts.push_back(fmt::format("{} {}%", names[i], percent));
    }
    tell(job,
         fmt::format("The forecast{} is a blend of {}.",
                     targets.size() > 1 ? " of " + targets[target] : "", fmt::join(parts, ", ")));
  }
}

/// The run before a refit, with its losses in the units of the new scaler.
TrainedWeights run_before_refit(const TrainedModel& first, const TrainedModel& second) {
  TrainedWeights run{
      .history = first.history, .best_epoch = first.best_epoch, .updates = first.run.updates};
  const double factor = first.loss_unit() / second.loss_unit();
  for (EpochLoss& epoch : run.history)
    epoch = {epoch.training * factor, epoch.validation * factor, epoch.weighted * factor};
  return run;
}

/// A refit keeps the shares of the run before it, and so must keep the drift up to which they hold.
void keep_leeways(const Scaler& first, Scaler& second) {
  if (!first.rules || !second.rules || second.rules->leeways.empty()) return;
  Rules rules = *second.rules;
  rules.leeways = first.rules->of_places(places_in(first, ids_of(second))).leeways;
  second.rules = std::make_shared<const Rules>(std::move(rules));
}

/// One run of a trainer.
class Run {
 public:
  /// The run of a `refit` takes its epochs and its learning rate from the one before it.
  explicit Run(TrainOptions options)
      : options_(std::move(options)),
        trainer_({options_.refit ? 0 : options_.epochs, options_.refit ? 0 : options_.learning_rate,
                  options_.output, options_.resume, options_.checkpoint_every, options_.progress,
                  options_.stop, options_.job.tell, options_.result_in_all_processes}),
        saved_(saved_model(trainer_)) {
    if (options_.from) facts_.emplace_back("the checksum of `from`", checksum_of(*options_.from));
    if (options_.refit)
      facts_.emplace_back(
          "`refit`", options_.epochs > 0 ? fmt::format("after {} epochs", options_.epochs) : "on");
    // A run with a fixed scaler goes on with that, and with all of its targets.
    options_.model.own_units = !saved_ || saved_->settings.own_units;
    options_.model.sized_for_cpu =
        saved_ ? saved_->settings.sized_for_cpu : !survey(options_.job.launch).device.is_gpu();
  }

  [[nodiscard]] bool resumes() const { return saved_.has_value(); }

  Training fit(const Dataset& given) {
    const Setup setup = set_up(given, options_);
    ForecastTask::Start start;
    if (options_.from) {
      start.weights = weights_for(*options_.from, setup.dataset);
      start.knows_validation =
          windows_in(setup.dataset, Part::validation, setup.settings.size).empty();
      start.adjust = [](Recipe& recipe) { shorten(recipe, recipe.epochs); };
    }
    return fit(setup, start);
  }

  /// `first` is the run on the training part, unless this one resumes.
  Training refit(Dataset all, std::optional<TrainedModel> first) {
    const int best_epoch = first ? first->best_epoch : saved_.value().run.before_refit.best_epoch;
    ForecastTask::Start start{first ? first->weights : std::vector<Weight>(), true};
    start.adjust = [&](Recipe& recipe) {
      if (options_.learning_rate > 0) recipe.learning_rate = options_.learning_rate;
      shorten(recipe, best_epoch);
    };
    if (all.split != Split())
      facts_.emplace_back("the first `split`", format_split(all.cadence, all.split));
    // The first run has already made of them what it could.
    if (first) options_.model = {};
    options_.from = std::make_shared<TrainedModel>(first ? std::move(*first) : saved_.value());
    all.split = {1, 0};
    tell(options_.job, "Going on to train on all of the data.");
    return fit(set_up(all, options_), start);
  }

 private:
  /// Weights that are nearly right need a third of the epochs and of the learning rate.
  static void shorten(Recipe& recipe, int epochs) {
    recipe.epochs = std::max((epochs + 2) / 3, 1);
    recipe.learning_rate /= 3;
  }

  /// All of the model that is known before it is trained. Collective.
  [[nodiscard]] TrainedModel describe(const Setup& setup, Windows& windows, int batch_size) const {
    // The trainer refuses to resume if the settings or the batch size differ.
    TrainedModel model = saved_ ? *saved_ : TrainedModel{};
    model.settings = setup.settings;
    model.run.batch_size = batch_size;
    Scaler scaler = windows.release_scaler();
    if (saved_) return model;
    model.scaler = std::move(scaler);
    model.data = without_readings(setup.dataset);
    model.timetable = windows.timetable(Part::train);
    if (model.settings.loss == LossKind::poisson) require_counts(model);
    record_seen(setup.dataset, windows, model.run);
    model.run.trained_until = time_after(setup.dataset, Part::train);
    if (options_.from) inherit_seen(*options_.from, model);
    if (!options_.refit) return model;
    model.run.before_refit = run_before_refit(*options_.from, model);
    keep_leeways(options_.from->scaler, model.scaler);
    return model;
  }

  /// None if one is to be fitted.
  [[nodiscard]] std::optional<Scaler> scaler_for(const Dataset& dataset) const {
    // Other data may not fit the saved scaler, and is refused once its facts are known.
    if (saved_ && saved_->data.features == dataset.features) return saved_->scaler;
    if (options_.from && options_.from->scaler.fixed()) return options_.from->scaler;
    return std::nullopt;
  }

  Training fit(const Setup& setup, const ForecastTask::Start& start) {
    const Dataset& dataset = setup.dataset;
    JobOptions job = options_.job;
    if (saved_ && job.batch_size == 0) job.batch_size = saved_->run.batch_size;
    const JobPlan plan = plan_training(dataset, setup.settings, job);
    const std::optional<Scaler> scaler = scaler_for(dataset);
    std::shared_ptr<const TrainedModel> described;
    const bool main_rank_only = process_count() == 1 || !options_.result_in_all_processes;
    const auto make_task = [&](Context& ctx) {
      Windows windows =
          windows_for(ctx, dataset, setup.settings, job, plan, scaler, {}, main_rank_only);
      Facts facts = facts_of_data(ctx, dataset);
      facts.insert(facts.begin(), facts_.begin(), facts_.end());
      const auto mine = std::make_shared<TrainedModel>(describe(setup, windows, plan.batch_size));
      main_rank_only && !ctx.is_main() ? drop_nodes(*mine) : read_whole(*mine);
      if (ctx.is_main() || process_count() > 1) described = mine;
      ForecastTask::Start own = start;
      if (!start.knows_validation && mine->run.trained_until > time_after(dataset, Part::train)) {
        own.knows_validation = true;
        if (ctx.is_main())
          tell(job,
               "The model in `from` has trained on this validation part, which flatters it. A "
               "later `split` has newer data.");
      }
      return std::make_unique<ForecastTask>(std::move(windows), mine, std::move(facts), own);
    };
    try {
      FitResult fit = trainer_.fit(plan.applied_to(job.launch), make_task);
      if (std::isnan(fit.best.history.back().validation) && !options_.refit)
        tell(job, "The validation part has no window with a reading, so the last epoch is kept.");
      TrainedModel model = with_weights(*described, std::move(fit.best));
      tell_shares(model, job);
      return {std::move(model), std::move(fit.ranks), fit.resumed_from,
              plan.bytes,       fit.seconds,          std::move(fit.path)};
    } catch (const FitStopped& stopped) {
      if (stopped.best() == nullptr) throw Stopped(stopped.what(), nullptr);
      throw Stopped(stopped.what(),
                    std::make_shared<TrainedModel>(with_weights(*described, *stopped.best())));
    }
  }

  TrainOptions options_;
  Trainer trainer_;
  std::optional<TrainedModel> saved_;
  Facts facts_;  ///< Of how it starts.
};

}  // namespace

Training train(const Dataset& given, const TrainOptions& asked) {
  given.validate();
  require_signals(given);
  require_graph_before(given, Part::validation);
  if (given.split.times && !given.independent && steps_in(given, 0, Part::test).size() == 0 &&
      (*given.split.times)[1] > time_after(given, Part::test))
    tell(asked.job, "The data ends before the last time in `split`, so it has no test part.");
  if (!asked.refit) return Run(asked).fit(given);

  // The first run has a file of its own, so that the output is only ever the finished model.
  TrainOptions part = asked;
  part.refit = false;
  part.result_in_all_processes = true;
  if (!part.output.empty()) part.output += ".first";
  // While the first run's files are there, a model at the output is an earlier one.
  TrainOptions rest = asked;
  const auto has = [](const std::filesystem::path& path, const char* ending) {
    return std::filesystem::exists(path.string() + ending);
  };
  if (!asked.output.empty() && (has(part.output, "") || has(part.output, ".checkpoint")))
    rest.resume = asked.resume && has(asked.output, ".checkpoint");
  Run run(rest);
  // What an abandoned refit has left must not pass for this one's.
  if (!asked.resume && !asked.output.empty() && is_main_process()) {
    std::filesystem::remove(asked.output.string() + ".checkpoint");
    std::filesystem::remove(part.output);
  }
  std::optional<Training> first;
  if (!run.resumes()) first = Run(part).fit(given);
  Training second = run.refit(given, first ? std::optional(first->model) : std::nullopt);
  second.seconds += first ? first->seconds : 0;
  second.resumed_from += first ? first->resumed_from : second.model.run.before_refit.updates;
  if (!part.output.empty() && is_main_process()) std::filesystem::remove(part.output);
  return second;
}

}  // namespace halograph
