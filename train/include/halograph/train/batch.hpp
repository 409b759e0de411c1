#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <optional>
#include <vector>

#include <halograph/datasets/split.hpp>
#include <halograph/nn/losses.hpp>
#include <halograph/nn/steps.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What one global batch holds. It is the same on every rank.
struct BatchPlan {
  std::vector<Window> windows;
  std::int32_t steps = 0;
  /// The windows start together and each step has a target. Otherwise they end together, and only
  /// the last step has one.
  bool every_step = false;
  /// How many steps of these windows the batches before this one covered.
  std::int32_t offset = 0;

  /// The step of its sequence that the batch's first step stands for. The window may begin later.
  [[nodiscard]] std::int32_t first_step_of(const Window& window) const {
    return every_step ? window.first + offset : window.origin() - steps;
  }
  /// The step of its sequence that `window` is at in the batch's `step`, or -1 if it is at none.
  [[nodiscard]] std::int32_t step_of(const Window& window, std::int64_t step) const;
};

/// This rank's part of a batch. Windows on one graph lie side by side along the batch axis. Any
/// others form a disjoint union along the node axis, which has rows only for those under way.
struct Batch {
  struct Sample {
    std::int64_t position = 0;   ///< In `plan.windows`.
    std::int64_t first_row = 0;  ///< Its node i is feature row `first_row + i * row_stride`.
  };

  Steps inputs;
  std::vector<Target> targets;  ///< For the last steps of `inputs`: all of them, or one.
  BatchPlan plan;
  std::vector<Sample> samples;  ///< This replica's.
  std::int64_t row_stride = 1;
  /// For each target, if the loader was asked: what is known in advance of the steps that it
  /// covers.
  std::vector<Tensor> ahead{};
  /// From `Windows`, for each target and in its shape: how much an error counts in the ready
  /// models' loss, and the factor that turns it into units of `Scaler::scale`.
  std::vector<Tensor> weights{};
  std::vector<Tensor> sizes{};
  std::vector<Buffer> frames{};  ///< For each target: the units that `Windows` undoes.
  /// In the targets' shapes: the reading that a value of 0 stands for, in the same units.
  std::vector<Tensor> anchors{};
  /// Where the scaler has rules, but not in training: each baseline's forecast of the last target,
  /// one after another along the channels. The mask is its trust, from 0 for none to 1.
  /// Last come the forecast at a new level and its deviation, with a trust of 0 if there is none.
  Target rules{};

  /// The last step's.
  [[nodiscard]] const Target& target() const { return targets.back(); }
  /// The step of `inputs` that `targets[index]` belongs to.
  [[nodiscard]] std::int64_t step_of_target(std::int64_t index) const {
    return inputs.size() - std::ssize(targets) + index;
  }
  /// Whether it goes on where the batch before it stopped, and so starts from that one's state.
  [[nodiscard]] bool continues() const { return plan.offset > 0; }
};

/// Gives one tensor for each of a batch's targets.
using Predictor = std::function<Predictions(const Batch&)>;

/// One pass over some batches, for a range-based loop on every rank.
class Batches {
 public:
  /// Queues the device work that makes a batch.
  using Finish = std::function<Batch()>;
  /// Does the host's share of making a batch.
  using Stage = std::function<Finish(const BatchPlan&)>;

  /// With `prefetch`, the next batch is staged on another thread while this one runs.
  Batches(std::vector<BatchPlan> plans, Stage stage, bool prefetch)
      : plans_(std::move(plans)), stage_(std::move(stage)), prefetch_(prefetch) {}

  class Iterator {
   public:
    explicit Iterator(Batches& batches) : batches_(&batches) {}
    const Batch& operator*() const { return batches_->current_.value(); }
    void operator++() { batches_->advance(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return !batches_->current_; }

   private:
    Batches* batches_;
  };

  [[nodiscard]] std::int64_t size() const { return std::ssize(plans_); }
  [[nodiscard]] const BatchPlan& plan(std::int64_t index) const { return plans_.at(index); }
  /// Leaves out the first batches, to go on within an epoch.
  void skip(std::int64_t count) { first_ = std::min<std::size_t>(count, plans_.size()); }
  [[nodiscard]] Iterator begin();
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

 private:
  void stage_next();
  void advance();

  std::vector<BatchPlan> plans_;
  Stage stage_;
  bool prefetch_;
  std::size_t first_ = 0;
  std::size_t staged_ = 0;
  std::future<Finish> next_;
  std::optional<Batch> current_;
};

}  // namespace halograph
