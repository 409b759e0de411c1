#pragma once

#include <halograph/kernels/channels.hpp>
#include <halograph/train/batch.hpp>

/// Views of a batch of `Windows` that has one target, for layers that do not go step by step.
namespace halograph {

/// `[nodes, batch, window, channels]`, with zeros for the steps before a short sequence begins.
[[nodiscard]] Tensor whole_window(const Batch& batch, std::int64_t window);

/// In units: the most that a linear rule may pull a forecast back by. A reading further than that
/// from the ones before it, or from earlier seasons, may be at a new level.
inline constexpr double longest_pull = 4;

/// The lags among `ahead` in plain units, each as `[nodes, batch, 2 * seasons, steps, targets]`. A
/// season has its latest reading and then its median.
struct Lags {
  Tensor before;  ///< How far they were from the window's last readings, up to `longest_pull`.
  Tensor coming;  ///< Over the horizon, less what the last of those had beyond that.
  Tensor given;   ///< Over the horizon: 1 where there is a lag. It has one block for each season.

  Lags(const Tensor& ahead, const Channels& channels);
};

/// As `Windows` squashes values: asinh.
[[nodiscard]] Tensor squashed_values(const Tensor& plain);
/// These undo the squashing of inputs. Lags are squashed as levels are.
[[nodiscard]] Tensor plain_values(const Tensor& squashed);
[[nodiscard]] Tensor plain_levels(const Tensor& squashed);

}  // namespace halograph
