#pragma once

#include <atomic>
#include <memory>

#include <halograph/train/trainer.hpp>

#include "support/devices.hpp"
#include "support/files.hpp"

namespace halograph::test {

/// `options`, but the run is saved and stops after that many updates on one rank.
inline TrainerOptions stopping_after(int updates, TrainerOptions options) {
  options.checkpoint_every = {};
  options.stop = [updates, asked = std::make_shared<std::atomic<int>>()] {
    return ++*asked >= updates;
  };
  return options;
}

inline Values values_of(const std::vector<Weight>& weights) {
  Values values;
  for (const Weight& weight : weights)
    values.insert(values.end(), weight.values.begin(), weight.values.end());
  return values;
}

/// For comparisons of whole runs, which would magnify the rounding in which grids differ.
class TaskTest : public OnDevices {
 protected:
  static LaunchOptions exactly_on(Grid grid = {}) {
    LaunchOptions options = on(grid);
    if (GetParam() == "cpu") options.precision = Precision::fp64;
    return options;
  }
  static double tolerance() { return GetParam() == "cpu" ? 1e-6 : 2e-3; }

  const Folder folder;
};

}  // namespace halograph::test
