#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include <halograph/tasks/forecast/job.hpp>
#include <halograph/tasks/forecast/trained_model.hpp>
#include <halograph/train/trainer.hpp>

namespace HALOGRAPH_PUBLIC halograph {

struct TrainOptions {
  ModelSettings model{};
  /// The most epochs. 0 means as many as suit the model, and more where an epoch has few updates.
  int epochs = 0;
  /// Where the cosine schedule starts. 0 means as suits the model.
  double learning_rate = 0;
  JobOptions job{};
  /// Called on the main rank a few times a second, and after each epoch.
  std::function<void(const Progress&)> progress{};
  /// The features to forecast. None means all but those that are known in advance, that repeat the
  /// calendar, or that never change within a node in the training part.
  std::vector<std::string> targets{};
  /// Features and covariates whose values over the horizon are known in advance, such as a price or
  /// a holiday.
  std::vector<std::string> known{};

  // These four are as in `TrainerOptions`. A resume with other data or settings is refused.

  std::filesystem::path output{};
  bool resume = false;
  std::chrono::duration<double> checkpoint_every = TrainerOptions().checkpoint_every;
  std::function<bool()> stop{};

  /// Starts from this model's weights, and takes its settings. The data may have other nodes. The
  /// default epochs and learning rate are then a third of the usual ones.
  std::shared_ptr<const TrainedModel> from{};
  /// Goes on to train on all of the data, for a third of the epochs that led to the best one.
  bool refit = false;
  /// Without it, only the main process gets a model that it can use, and the others hold less.
  bool result_in_all_processes = true;
};

struct Training {
  TrainedModel model;
  std::vector<RankReport> ranks;
  std::int64_t resumed_from = 0;  ///< The updates that earlier calls had made.
  std::size_t estimated_bytes = 0;
  double seconds = 0;  ///< In the epochs, validation included.
  std::string path{};  ///< As in `FitResult`.
};

/// What `train` throws when it is asked to stop, or when the loss becomes NaN.
class Stopped : public Error {
 public:
  Stopped(const std::string& cause, std::shared_ptr<const TrainedModel> best)
      : Error(cause), best_(std::move(best)) {}

  /// The best model so far. Null if no epoch was over.
  [[nodiscard]] const TrainedModel* best() const { return best_.get(); }

 private:
  std::shared_ptr<const TrainedModel> best_;
};

/// Trains a registered model to forecast, on the parts that the dataset's `split` gives.
[[nodiscard]] Training train(const Dataset& given, const TrainOptions& asked);

}  // namespace halograph
