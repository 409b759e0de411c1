#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>

#include <halograph/core/ops.hpp>
#include <halograph/forecast/train.hpp>
#include <halograph/nn/adam.hpp>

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
        adam_({model},
              {.learning_rate = options.learning_rate, .weight_decay = 0.01, .clip_norm = 5}),
        epochs_(options.epochs) {}

  Training run() {
    TrainedModel& kept = result_.model;
    kept.scaler = windows_.scaler();
    double lowest = std::numeric_limits<double>::infinity();
    for (epoch_ = 1; epoch_ == 1 || epoch_ <= epochs_; ++epoch_) {
      const double training = run_epoch();
      const std::optional<double> validation =
          windows_.loss(Part::validation, predictor_of(model_));
      if (!std::isfinite(training) || !std::isfinite(validation.value_or(0))) {
        throw Error(fmt::format(
            "the loss became NaN or infinite in epoch {}: lower --learning-rate", epoch_));
      }
      kept.history.push_back({training, validation.value_or(std::nan(""))});
      if (!validation || *validation < lowest) {
        lowest = validation.value_or(lowest);
        kept.best_epoch = epoch_;
        kept.weights = read_weights(model_);
      }
      report(1, kept.history.back());
      if (epoch_ - kept.best_epoch >= std::max(5, epochs_ / 4)) break;
    }
    result_.seconds = seconds();
    const RankReport mine{ctx_.device(), ctx_.shard(), ctx_.replica(), windows_.nodes(),
                          ctx_.memory().peak};
    for (const auto& theirs : ctx_.all_gather(std::vector{mine}))
      result_.ranks.push_back(theirs[0]);
    return std::move(result_);
  }

 private:
  /// Returns the mean of its batches' losses. Nothing waits for the device before the last batch.
  double run_epoch() {
    Batches batches = windows_.train();
    const auto count = static_cast<double>(batches.size());
    if (epochs_ == 0) epochs_ = static_cast<int>(std::clamp(1500 / count, 30.0, 200.0));
    const Tensor total = Tensor::zeros(ctx_, {});
    Tensor state;
    double done = 0;
    for (const Batch& batch : batches) {
      const double turn = std::numbers::pi * completed(done / count);
      adam_.set_learning_rate(options_.learning_rate * (1 + std::cos(turn)) / 2);
      const Tensor loss =
          adam_.step([&] { return masked_mae(model_.predict(batch, state), batch.targets); });
      ctx_.run(kernels::copy(loss.view(), {total.view(), true}));
      ++result_.steps;
      report(++done / count, std::nullopt);
    }
    return total.item() / count;
  }

  [[nodiscard]] double completed(double fraction) const {
    return (epoch_ - 1 + fraction) / epochs_;
  }
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Stopwatch::now() - start_).count();
  }

  void report(double fraction, std::optional<EpochLoss> loss) const {
    if (!ctx_.is_main() || !options_.progress) return;
    const std::vector<double>& scale = windows_.scaler().scale;
    if (loss && scale.size() == 1) loss = {loss->training * scale[0], loss->validation * scale[0]};
    options_.progress({epoch_, epochs_, fraction, seconds() * (1 / completed(fraction) - 1), loss,
                       result_.model.best_epoch == epoch_});
  }

  Context& ctx_;
  Windows& windows_;
  const Model& model_;
  const TrainOptions& options_;
  Adam adam_;
  int epochs_;
  int epoch_ = 0;
  Stopwatch::time_point start_ = Stopwatch::now();
  Training result_;
};

ModelSettings fitted(const Dataset& dataset, const TrainOptions& options) {
  ModelSettings settings = options.model;
  const WindowSize asked = settings.size;
  settings.size = fit_window_size(dataset, asked);
  const WindowSize usual;
  if ((asked.window == 0 && settings.size.window != usual.window) ||
      (asked.horizon == 0 && settings.size.horizon != usual.horizon)) {
    tell(options.job, fmt::format("The data is short, so the window is {} and the horizon is {}.",
                                  settings.size.window, settings.size.horizon));
  }
  return settings;
}

}  // namespace

Training train(const Dataset& dataset, const TrainOptions& options) {
  dataset.validate();
  if (options.epochs < 0) throw Error("the number of epochs must be positive");
  const ModelSettings settings = fitted(dataset, options);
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
