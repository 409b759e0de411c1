#pragma once

#include <halograph/tasks/forecast/train.hpp>

namespace halograph {

/// How a model is trained where the options leave that open.
struct Recipe {
  double learning_rate = 0;
  double weight_decay = 0;
  int epochs = 0;
  double warm_up = 0;  ///< In epochs.
  double average_decay = 0;
};

/// The options' settings, with those that they leave open chosen to suit the data.
[[nodiscard]] ModelSettings settings_for(const Dataset& dataset, const TrainOptions& options);

/// An epoch has `updates` batches.
[[nodiscard]] Recipe recipe_for(const TrainOptions& options, std::int64_t updates);

}  // namespace halograph
