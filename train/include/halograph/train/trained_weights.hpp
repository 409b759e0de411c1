#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/nn/weights.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Names and values of all that decides a run's result, such as its settings and a checksum of its
/// data. All ranks must have the same, and so must a run that resumes it.
using Facts = std::vector<std::pair<std::string, std::string>>;

/// NaN stands for an epoch with nothing to validate on.
struct EpochLoss {
  double training = 0;    ///< The mean of the batches' losses.
  double validation = 0;  ///< The figure to show. In forecasting, the masked MAE.
  /// The figure that decides which epoch is best. In forecasting, the MAE with `Batch::weights`.
  double weighted = 0;
};

/// What a model file holds for any task. It belongs to no device or grid.
struct TrainedWeights {
  std::string task;
  std::vector<Weight> weights{};  ///< `write_weights` puts them into a model.
  std::vector<EpochLoss> history{};
  int best_epoch = 0;  ///< The one, counted from 1, that the weights are from.
  Facts facts{};
  std::int64_t updates = 0;
};

[[nodiscard]] inline std::size_t count_values(const std::vector<Weight>& weights) {
  std::size_t count = 0;
  for (const Weight& weight : weights)
    count += weight.stored ? element_count(weight.shape) : weight.values.size();
  return count;
}

inline constexpr FileFormat model_format{"halograph model", 2};

/// From a model file, or from a checkpoint of `Trainer`, which gives the best epoch so far.
[[nodiscard]] TrainedWeights load_trained_weights(const std::filesystem::path& path);

}  // namespace halograph
