#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <halograph/parallel/launch.hpp>
#include <halograph/train/task.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct Progress {
  int epoch = 0;  ///< Counted from 1.
  int epochs = 0;
  double fraction = 0;      ///< Of this epoch's updates.
  double seconds_left = 0;  ///< If training does not stop early.
  /// Set once the epoch is over. In forecasting one target, it is in the data's units.
  std::optional<EpochLoss> loss{};
  bool best = false;
};

struct TrainerOptions {
  int epochs = 0;            ///< The most. 0 means as in the task's recipe.
  double learning_rate = 0;  ///< Where the cosine schedule starts. 0 means as in the recipe.
  /// If set, the model is saved here when training finishes. Until then the run is kept in a
  /// checkpoint, with `.checkpoint` after this name, which opens as the best model so far.
  std::filesystem::path output{};
  /// Goes on from that checkpoint, if there is one. A run with other facts is refused.
  bool resume = false;
  /// The longest time between checkpoints. A short run has them more often.
  std::chrono::duration<double> checkpoint_every = std::chrono::minutes(5);
  /// Called on the main rank a few times a second, and after each epoch.
  std::function<void(const Progress&)> progress{};
  /// Asked on each rank's thread a few times a second. After a true, the run stops. It is saved
  /// first, unless a state is being carried to the next batch.
  std::function<bool()> stop{};
  /// Takes sentences about the run, in the main process only.
  std::function<void(const std::string&)> tell{};
  /// Without it, only the main process gets the parameters of nodes and edges in its result.
  bool result_in_all_processes = true;
};

struct RankReport {
  Device device;
  int shard = 0;
  int replica = 0;
  std::int64_t nodes = 0;
  std::size_t peak_bytes = 0;
};

struct FitResult {
  TrainedWeights best;
  std::vector<RankReport> ranks;
  std::int64_t resumed_from = 0;  ///< The updates that earlier runs had made.
  double seconds = 0;             ///< In the epochs, validation included.
  /// How its cells ran, such as `fused`, and if they were not fused, why. Empty if none ran.
  std::string path{};
};

/// What `Trainer::fit` throws when it is asked to stop, or when the loss becomes NaN.
class FitStopped : public Error {
 public:
  FitStopped(const std::string& cause, std::shared_ptr<const TrainedWeights> best)
      : Error(cause), best_(std::move(best)) {}

  /// The best weights so far. Null if no epoch was over.
  [[nodiscard]] const TrainedWeights* best() const { return best_.get(); }

 private:
  std::shared_ptr<const TrainedWeights> best_;
};

/// One run of the training loop, for any task. All processes of a job call it alike, outside
/// `launch`.
class Trainer {
 public:
  using MakeTask = std::function<std::unique_ptr<Task>(Context&)>;

  /// Reserves the output, and reads the run to resume. Throws if the output cannot be written, if
  /// another run has it, or if a fresh run would replace over a minute of unfinished work.
  explicit Trainer(TrainerOptions options);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  /// The model file or checkpoint that the run goes on from, where a task finds what it wrote.
  [[nodiscard]] std::optional<std::filesystem::path> resumed_file() const;

  /// Launches the ranks, makes a task on each and trains it. It stops once a quarter of the epochs,
  /// and at least 5, have passed without a lower validation loss, and keeps the weights that had
  /// the lowest. Resuming a finished run trains no more. A trainer fits once.
  FitResult fit(const LaunchOptions& launch_options, const MakeTask& make_task);

 private:
  struct Data;
  std::unique_ptr<Data> data_;
};

}  // namespace halograph
