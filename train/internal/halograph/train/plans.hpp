#pragma once

#include <halograph/train/batch.hpp>

/// How a list of windows becomes a list of batches.
namespace halograph {

/// The same order for the same seed and epoch, on every rank and every machine.
void shuffle_windows(std::vector<Window>& windows, std::uint64_t seed, std::int64_t epoch);

/// Each batch has a target after its last step.
[[nodiscard]] std::vector<BatchPlan> plan_windows(const std::vector<Window>& windows,
                                                  int batch_size);

/// Each batch has a target at every step. A group of windows is cut into consecutive batches of at
/// most `truncate` steps, unless that is 0.
[[nodiscard]] std::vector<BatchPlan> plan_runs(const std::vector<Window>& windows, int batch_size,
                                               int truncate);

/// Throws unless there is a prediction with the rows of each of the batch's targets, and
/// `channels`.
void require_fit(const Predictions& predictions, const Batch& batch, std::int64_t channels);
void require_fit(const Tensor& prediction, const Target& target, std::int64_t channels);

}  // namespace halograph
