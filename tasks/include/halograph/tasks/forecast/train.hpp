#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include <halograph/tasks/forecast/job.hpp>
#include <halograph/tasks/forecast/trained_model.hpp>

namespace halograph {

struct Progress {
  int epoch = 0;  ///< Counted from 1.
  int epochs = 0;
  double fraction = 0;      ///< Of this epoch's updates.
  double seconds_left = 0;  ///< If training does not stop early.
  /// Set once the epoch is over. For one target it is in the data's units.
  std::optional<EpochLoss> loss{};
  bool best = false;
};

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
  /// Features whose values over the horizon are known in advance, such as a price or a holiday.
  std::vector<std::string> known{};

  /// If set, the model is saved here when training finishes. Until then the run is kept in a
  /// checkpoint, with `.checkpoint` after this name, which opens as the best model so far.
  std::filesystem::path output{};
  /// Goes on from that checkpoint, if there is one. Other data or settings are refused.
  bool resume = false;
  /// The longest time between checkpoints. A short run has them more often.
  std::chrono::duration<double> checkpoint_every = std::chrono::minutes(5);
  /// Asked on each rank's thread a few times a second. After a true, the run is saved and stops.
  std::function<bool()> stop{};
};

struct RankReport {
  Device device;
  int shard = 0;
  int replica = 0;
  std::int64_t nodes = 0;
  std::size_t peak_bytes = 0;
};

struct Training {
  TrainedModel model;
  std::vector<RankReport> ranks;
  std::int64_t resumed_from = 0;  ///< The updates that earlier calls had made.
  std::size_t estimated_bytes = 0;
  double seconds = 0;  ///< In the epochs, validation included.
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

/// Minimises the masked MAE with AdamW. It stops once a quarter of the epochs, and at least 5, have
/// passed without a lower validation error, and keeps the weights that had the lowest.
[[nodiscard]] Training train(const Dataset& given, const TrainOptions& asked);

}  // namespace halograph
