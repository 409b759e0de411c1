#include "loop/loop.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include <halograph/core/op.hpp>
#include <halograph/nn/own_weights.hpp>
#include <halograph/nn/schedules.hpp>

// Updates are queued without waiting for the device. A few times a second the loop takes a *look*:
// it reads the losses since the last one, and the ranks agree whether to save or to stop.
namespace halograph {
namespace {

constexpr double seconds_between_looks = 0.25;
constexpr std::int64_t most_between_looks = 1024;

struct Halt {
  Ending ending;
  std::string cause;
};

/// The main rank's clock decides, but any rank may ask to stop.
struct Decision {
  std::int64_t next_look = 1;
  bool save = false;
  bool stop = false;
};

class Loop {
 public:
  Loop(Context& ctx, Task& task, const LoopJob& job, SavedRun start)
      : ctx_(ctx),
        task_(task),
        model_(task.model()),
        job_(job),
        recipe_(job.info.recipe),
        run_(std::move(start)),
        adam_({model_}, {.weight_decay = recipe_.weight_decay,
                         .clip_norm = recipe_.clip_norm,
                         .average_decay = recipe_.average_decay}),
        losses_(Tensor::empty(ctx_, {most_between_looks})) {
    if (run_.state) {
      write_weights(model_, std::exchange(run_.best.weights, {}));
      own_best_ = read_own_weights(model_.parameters());
      run_.state->restore(model_, adam_);
    }
    run_.state.reset();
    require_same_start(ctx_, adam_.updates());
    saved_updates_ = adam_.updates();
  }

  LoopResult run() {
    try {
      while (!finished()) run_epoch();
    } catch (const Halt& halt) {
      gather_best(job_.gets_result);
      return {std::move(run_), halt.ending, halt.cause};
    }
    write_own_weights(model_.parameters(), own_best_.value());
    task_.finish();
    own_best_ = read_own_weights(model_.parameters());
    gather_best(job_.gets_result);
    run_.seconds = seconds();
    return {std::move(run_)};
  }

 private:
  [[nodiscard]] int epochs_done() const { return static_cast<int>(run_.best.history.size()); }

  [[nodiscard]] bool finished() const {
    const int epochs = recipe_.epochs;
    return epochs_done() >= epochs ||
           epochs_done() - run_.best.best_epoch >= std::max(5, epochs / 4);
  }

  void run_epoch() {
    Batches batches = task_.training_batches(epochs_done());
    if (batches.size() == 0) throw Error("the task has no batch to train on");
    const auto count = static_cast<double>(batches.size());
    const auto time = [&] { return epochs_done() + static_cast<double>(run_.batches) / count; };
    if (!first_time_) first_time_ = time();
    batches.skip(run_.batches);
    State state;
    for (const Batch& batch : batches) {
      adam_.set_learning_rate(recipe_.learning_rate * warm_up(time() + 1 / count, recipe_.warm_up) *
                              cosine_decay(time(), recipe_.epochs));
      if (!batch.continues()) state.clear();
      const Tensor loss = adam_.step([&] { return task_.loss(batch, state); });
      if (!std::exchange(told_paths_, true)) tell_paths();
      copy_into(loss.reshape({1}), slice(losses_, unread_++, 1));
      if (++run_.batches == batches.size() || unread_ < next_look_) continue;
      read_losses();
      report(time(), std::nullopt);
      // A carried state is laid out for one grid, so it cannot be saved.
      decide(state.empty() || batches.plan(run_.batches).offset == 0);
    }
    adam_.with_averages([&] { validate(); });
    run_.batches = 0;
    run_.loss_sum = 0;
    report(time(), run_.best.history.back());
    if (!finished()) decide(true);
  }

  void tell_paths() const {
    if (!ctx_.is_main() || !job_.options.tell) return;
    std::map<std::string, std::vector<std::string>> cells;
    for (const auto& [cell, path] : ctx_.tape().cell_paths) cells[path].push_back(cell);
    for (const auto& [path, names] : cells) {
      job_.options.tell(names.size() == 1
                            ? fmt::format("The cell '{}' runs {}.", names[0], path)
                            : fmt::format("The cells {} run {}.", fmt::join(names, ", "), path));
    }
  }

  [[noreturn]] void diverge(std::string_view what, std::int64_t update) const {
    throw Halt{
        Ending::diverged,
        fmt::format("{} became NaN or infinite at step {}, in epoch {}: lower `learning_rate`",
                    what, update, epochs_done() + 1)};
  }

  void read_losses() {
    std::int64_t update = adam_.updates() - unread_;
    for (const double loss : slice(losses_, 0, unread_).to_vector<double>()) {
      ++update;
      if (!std::isfinite(loss) && update == 1)
        throw Halt{Ending::diverged,
                   "the loss is NaN or infinite before any update: check the data and the model"};
      if (!std::isfinite(loss)) diverge("the loss", update);
      run_.loss_sum += loss;
    }
    seconds_an_update_ = (seconds() - looked_at_) / static_cast<double>(std::exchange(unread_, 0));
    run_.best.updates = update;
  }

  void require_finite(const std::vector<Weight>& weights) const {
    const std::ptrdiff_t first =
        std::ranges::find_if_not(weights, &Weight::finite) - weights.begin();
    // Ranks hold different rows.
    for (const auto& theirs : ctx_.all_gather(std::vector{first})) {
      if (theirs[0] < std::ssize(weights)) diverge(weights[theirs[0]].name, adam_.updates());
    }
  }

  /// Puts the best weights into `run_`. Collective.
  void gather_best(bool wanted) {
    if (own_best_) run_.best.weights = gather_weights(model_.parameters(), *own_best_, wanted);
  }

  /// Adds the epoch to the history, and keeps the weights if they are the best so far.
  void validate() {
    TrainedWeights& kept = run_.best;
    const std::optional<Validation> validation = task_.validate();
    read_losses();
    const auto [loss, metric, leeway] = validation.value_or(Validation{NAN});
    if (validation && !std::isfinite(loss)) diverge("the validation loss", adam_.updates());
    double lowest = HUGE_VAL;
    for (const EpochLoss& epoch : kept.history) lowest = std::min(lowest, epoch.weighted);
    // Batches without targets have a loss of 0, which must not keep the first epoch.
    if (!validation || kept.best_epoch == 0 || loss == 0 ||
        loss - leeway * std::abs(loss) < lowest) {
      std::vector<Weight> weights = read_own_weights(model_.parameters());
      require_finite(weights);
      own_best_ = std::move(weights);
      kept.best_epoch = epochs_done() + 1;
    }
    kept.history.push_back(
        {run_.loss_sum / static_cast<double>(run_.batches), metric.value_or(loss), loss});
  }

  /// Checkpoints take at most 2% of the time, and at most a fifth of the work is unsaved, unless
  /// the options ask for more of them.
  [[nodiscard]] Decision own_decision() const {
    const double longest = job_.options.checkpoint_every.count();
    const double period = std::min(longest, std::max(50 * seconds_to_save_, saved_at_ / 4));
    const double updates = std::min(seconds_between_looks, longest) / (seconds_an_update_ + 1e-9);
    return {static_cast<std::int64_t>(std::clamp<double>(updates, 1, most_between_looks)),
            seconds() - saved_at_ >= period, job_.options.stop && job_.options.stop()};
  }

  void decide(bool can_save) {
    const auto all = ctx_.all_gather(std::vector{own_decision()});
    const bool stop =
        std::any_of(all.begin(), all.end(), [](const auto& one) { return one[0].stop; });
    next_look_ = all[0][0].next_look;
    if (job_.files && can_save && (stop || all[0][0].save)) save(*job_.files);
    looked_at_ = seconds();
    if (!stop) return;
    std::string cause = fmt::format("training was stopped after step {}", adam_.updates());
    if (job_.files && saved_updates_ == 0)
      cause += ", before its first checkpoint, so `resume` starts again";
    if (job_.files && saved_updates_ > 0)
      cause += fmt::format(". `resume` goes on from step {}", saved_updates_);
    throw Halt{Ending::asked_to_stop, cause};
  }

  void save(const RunFiles& files) {
    run_.seconds = seconds();
    run_.state = TrainingState::of(model_, adam_);
    require_finite(run_.state->weights);
    if (run_.best.best_epoch == 0) own_best_ = read_own_weights(model_.parameters());
    gather_best(ctx_.is_main());
    if (ctx_.is_main()) files.save_checkpoint(run_, job_.info.write);
    run_.state.reset();
    run_.best.weights.clear();
    saved_updates_ = adam_.updates();
    saved_at_ = seconds();
    seconds_to_save_ = saved_at_ - run_.seconds;
  }

  /// Over the whole run, before a resume too.
  [[nodiscard]] double seconds() const {
    return seconds_before_ +
           std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  /// `time` is in epochs.
  void report(double time, std::optional<EpochLoss> loss) const {
    if (!ctx_.is_main() || !job_.options.progress) return;
    const double scale = job_.info.loss_unit;
    if (loss) loss = {loss->training * scale, loss->validation * scale, loss->weighted * scale};
    const int epoch = static_cast<int>(std::ceil(time));
    const double pace = (seconds() - seconds_before_) / (time - first_time_.value_or(0));
    job_.options.progress({epoch, recipe_.epochs, time - epoch + 1, pace * (recipe_.epochs - time),
                           loss, run_.best.best_epoch == epoch});
  }

  Context& ctx_;
  Task& task_;
  const Module& model_;
  const LoopJob& job_;
  const Recipe& recipe_;
  SavedRun run_;
  /// This shard's part of the best weights.
  std::optional<std::vector<Weight>> own_best_;
  Adam adam_;
  Tensor losses_;
  std::int64_t unread_ = 0;
  std::int64_t next_look_ = 1;
  std::int64_t saved_updates_ = 0;
  std::optional<double> first_time_;
  bool told_paths_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double seconds_before_ = run_.seconds;
  double looked_at_ = run_.seconds;
  double saved_at_ = 0;
  double seconds_to_save_ = 0;
  double seconds_an_update_ = 0;
};

}  // namespace

LoopResult run_loop(Context& ctx, Task& task, const LoopJob& job, SavedRun start) {
  return Loop(ctx, task, job, std::move(start)).run();
}

}  // namespace halograph
