#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <halograph/forecast/job.hpp>
#include <halograph/forecast/trained_model.hpp>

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
  /// Called on the main rank after each update and each epoch.
  std::function<void(const Progress&)> progress{};
  /// The features to forecast. None means all that are not known in advance.
  std::vector<std::string> targets{};
  /// Features whose values over the horizon are known in advance, such as a price or a holiday.
  std::vector<std::string> known{};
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
  std::int64_t steps = 0;  ///< Updates in all.
  int batch_size = 0;
  std::size_t estimated_bytes = 0;
  double seconds = 0;  ///< In the epochs, validation included.
};

/// Minimises the masked MAE with AdamW. It stops once a quarter of the epochs, and at least 5, have
/// passed without a lower validation error, and keeps the weights that had the lowest.
[[nodiscard]] Training train(const Dataset& given, const TrainOptions& options);

}  // namespace halograph
