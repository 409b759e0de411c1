#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include <halograph/core/ops.hpp>
#include <halograph/forecast/train.hpp>
#include <halograph/nn/optimisers.hpp>
#include <halograph/nn/schedules.hpp>

#include "intervals.hpp"
#include "recipe.hpp"
#include "run_job.hpp"

namespace halograph {
namespace {

using Stopwatch = std::chrono::steady_clock;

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

/// One rank's share of the training loop.
class Trainer {
 public:
  Trainer(Context& ctx, Windows& windows, const Model& model, const TrainOptions& options)
      : ctx_(ctx),
        windows_(windows),
        model_(model),
        options_(options),
        recipe_(recipe_for(options, windows.training_batches())),
        adam_({model}, {.weight_decay = recipe_.weight_decay,
                        .clip_norm = 5,
                        .average_decay = recipe_.average_decay}) {}

  Training run() {
    TrainedModel& kept = result_.model;
    kept.scaler = windows_.scaler();
    for (epoch_ = 1; epoch_ <= recipe_.epochs; ++epoch_) {
      const Tensor training = run_epoch();
      adam_.with_averages([&] { validate(training); });
      report(1, kept.history.back());
      if (epoch_ - kept.best_epoch >= std::max(5, recipe_.epochs / 4)) break;
    }
    if (!options_.model.quantiles.empty()) {
      write_weights(model_, kept.weights);
      calibrate_intervals(model_, windows_);
      kept.weights = read_weights(model_);
    }
    result_.seconds = seconds();
    const RankReport mine{ctx_.device(), ctx_.shard(), ctx_.replica(), windows_.nodes(),
                          ctx_.memory().peak};
    for (const auto& theirs : ctx_.all_gather(std::vector{mine}))
      result_.ranks.push_back(theirs[0]);
    return std::move(result_);
  }

 private:
  /// Returns the mean of its batches' losses. Nothing in it waits for the device.
  Tensor run_epoch() {
    Batches batches = windows_.train();
    const auto count = static_cast<double>(batches.size());
    const Tensor total = Tensor::zeros(ctx_, {});
    State state;
    double done = 0;
    for (const Batch& batch : batches) {
      const double time = epoch_ - 1 + done / count;
      adam_.set_learning_rate(recipe_.learning_rate * warm_up(time + 1 / count, recipe_.warm_up) *
                              cosine_decay(time, recipe_.epochs));
      const Tensor loss = adam_.step([&] { return model_.loss(batch, state); });
      ctx_.run(kernels::copy(loss.view(), {total.view(), true}));
      ++result_.steps;
      report(++done / count, std::nullopt);
    }
    return total / count;
  }

  /// Adds the epoch to the history, and keeps the weights if they are the best so far.
  void validate(const Tensor& training_loss) {
    TrainedModel& kept = result_.model;
    const std::optional<double> validation = windows_.loss(Part::validation, predictor_of(model_));
    const double training = training_loss.item();
    if (!std::isfinite(training) || !std::isfinite(validation.value_or(0))) {
      throw Error(fmt::format("the loss became NaN or infinite in epoch {}: lower --learning-rate",
                              epoch_));
    }
    kept.history.push_back({training, validation.value_or(std::nan(""))});
    if (validation && *validation >= lowest_) return;
    lowest_ = validation.value_or(lowest_);
    kept.best_epoch = epoch_;
    kept.weights = read_weights(model_);
  }

  [[nodiscard]] double completed(double fraction) const {
    return (epoch_ - 1 + fraction) / recipe_.epochs;
  }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Stopwatch::now() - start_).count();
  }

  void report(double fraction, std::optional<EpochLoss> loss) const {
    if (!ctx_.is_main() || !options_.progress) return;
    const std::vector<double>& scale = windows_.scaler().scale;
    if (loss && windows_.channels().targets == 1)
      loss = {loss->training * scale[0], loss->validation * scale[0]};
    options_.progress({epoch_, recipe_.epochs, fraction, seconds() * (1 / completed(fraction) - 1),
                       loss, result_.model.best_epoch == epoch_});
  }

  Context& ctx_;
  Windows& windows_;
  const Model& model_;
  const TrainOptions& options_;
  Recipe recipe_;
  Adam adam_;
  double lowest_ = std::numeric_limits<double>::infinity();
  int epoch_ = 0;
  Stopwatch::time_point start_ = Stopwatch::now();
  Training result_;
};

}  // namespace

Training train(const Dataset& given, const TrainOptions& options) {
  given.validate();
  require_signals(given);
  if (options.epochs < 0) throw Error("the number of epochs must be positive");
  if (!(options.learning_rate >= 0)) throw Error("the learning rate must be positive");
  const Dataset dataset = with_roles(given, options);
  const ModelSettings settings = settings_for(dataset, options);
  const Resources resources = survey(options.job.launch);
  const JobPlan plan = plan_job(dataset, settings, Purpose::training, options.job, resources);
  tell(options.job,
       fmt::format(
           "Training {} on {} shard(s) x {} replica(s), in batches of {}. A rank needs about "
           "{} of {}.",
           settings.name, plan.grid.shards, plan.grid.replicas, plan.batch_size,
           format_bytes(plan.bytes), format_bytes(resources.memory)));
  if (plan.recompute == Recompute::always)
    tell(options.job, "It recomputes its gates, to fit in memory.");

  Training training = run_job(dataset, settings, options.job, plan, std::nullopt,
                              [&](Context& ctx, Windows& windows, const Model& model) {
                                return Trainer(ctx, windows, model, options).run();
                              });
  training.model.settings = settings;
  training.model.data = without_readings(dataset);
  training.batch_size = plan.batch_size;
  training.estimated_bytes = plan.bytes;
  return training;
}

}  // namespace halograph
