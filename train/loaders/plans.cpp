#include <halograph/train/plans.hpp>

#include <fmt/format.h>

#include <algorithm>

#include <halograph/kernels/random.hpp>

namespace halograph {

void shuffle_windows(std::vector<Window>& windows, std::uint64_t seed, std::int64_t epoch) {
  const std::uint64_t stream = kernels::mix(~seed, epoch);
  for (std::size_t left = windows.size(); left > 1; --left) {
    std::swap(windows[left - 1], windows[kernels::mix(stream, left) % left]);
  }
}

std::vector<BatchPlan> plan_windows(const std::vector<Window>& windows, int batch_size) {
  if (batch_size < 1) {
    throw Error(fmt::format("the batch size is {}, but must be at least 1", batch_size));
  }
  std::vector<BatchPlan> plans;
  for (const Window& window : windows) {
    if (plans.empty() || std::ssize(plans.back().windows) == batch_size) plans.emplace_back();
    plans.back().windows.push_back(window);
    plans.back().steps = std::max(plans.back().steps, window.steps);
  }
  return plans;
}

std::vector<BatchPlan> plan_runs(const std::vector<Window>& windows, int batch_size, int truncate) {
  if (truncate < 0) throw Error(fmt::format("cannot truncate at {} steps", truncate));
  std::vector<BatchPlan> plans;
  for (const BatchPlan& group : plan_windows(windows, batch_size)) {
    const std::int32_t most = truncate > 0 ? truncate : group.steps;
    for (std::int32_t offset = 0; offset < group.steps; offset += most) {
      plans.push_back({group.windows, std::min(most, group.steps - offset), true, offset});
    }
  }
  return plans;
}

void require_fit(const Tensor& prediction, const Target& target, std::int64_t channels) {
  const Shape wanted = {target.values.dim(0), target.values.dim(1), channels};
  if (prediction.shape() == wanted) return;
  throw Error(fmt::format("a prediction has shape {}, but its target needs {}",
                          to_string(prediction.shape()), to_string(wanted)));
}

void require_fit(const Predictions& predictions, const Batch& batch, std::int64_t channels) {
  if (predictions.size() != batch.targets.size()) {
    throw Error(fmt::format("the model made {} prediction(s) for a batch with {} target(s)",
                            predictions.size(), batch.targets.size()));
  }
  for (std::size_t i = 0; i < predictions.size(); ++i)
    require_fit(predictions[i], batch.targets[i], channels);
}

}  // namespace halograph
