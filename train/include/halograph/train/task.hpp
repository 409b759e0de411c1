#pragma once

#include <functional>
#include <optional>
#include <string>

#include <halograph/nn/cell.hpp>
#include <halograph/train/batch.hpp>
#include <halograph/train/trained_weights.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// How AdamW trains a model. The learning rate rises during the warm-up, and falls to 0 along a
/// cosine.
struct Recipe {
  double learning_rate = 5e-3;
  double weight_decay = 0.01;
  int epochs = 30;     ///< The most.
  double warm_up = 0;  ///< In epochs.
  /// If positive, a moving average of the weights is validated and kept. See `AdamOptions`.
  double average_decay = 0;
  double clip_norm = 5;
};

/// What the trainer asks of a task once, before the first epoch.
struct TaskInfo {
  std::string name;  ///< Stored in the model file.
  Recipe recipe{};
  /// Of the data and the model. The trainer adds the epochs, learning rate, seed and precision.
  Facts facts{};
  /// Adds the task's own parts to the model file and to each checkpoint. It is also called after
  /// the task has been destroyed, so it must own what it writes.
  std::function<void(Hdf5File&)> write{};
  double loss_unit = 1;    ///< Progress shows the losses times this.
  std::int64_t nodes = 0;  ///< That this rank holds, for its `RankReport`.
};

struct Validation {
  double loss = 0;                 ///< The epoch where this is lowest is kept.
  std::optional<double> metric{};  ///< Shown and stored beside it, such as an accuracy.
  /// For a loss that says little: a later epoch is kept unless its loss is this share above the
  /// lowest.
  double leeway = 0;
};

/// What is to be learned: a model, a loader's batches, and a loss. Each rank has a task of its own,
/// and `Trainer` makes each call on all ranks together.
class Task {
 public:
  virtual ~Task() = default;

  [[nodiscard]] virtual TaskInfo info() const = 0;
  /// All that is trained and saved.
  [[nodiscard]] virtual const Module& model() const = 0;
  /// An epoch must get the same batches in the same order each time, so that a run can resume.
  [[nodiscard]] virtual Batches training_batches(int epoch) const = 0;
  /// `state` is what the last call left there if the batch `continues()`, and is empty otherwise.
  /// While it holds anything, a checkpoint waits for a batch that does not continue.
  [[nodiscard]] virtual Tensor loss(const Batch& batch, State& state) const = 0;
  /// Called after each epoch. With none, training does not stop early and keeps the last epoch.
  [[nodiscard]] virtual std::optional<Validation> validate() const = 0;
  /// Called once training is over, with the best weights in the model. What it changes in them is
  /// saved.
  virtual void finish() {}

 protected:
  /// The mean of `loss` without training, in which a batch counts for as many windows or sequences
  /// as it has. None if there is no batch.
  [[nodiscard]] std::optional<Validation> mean_loss(Batches batches) const;
};

}  // namespace halograph
