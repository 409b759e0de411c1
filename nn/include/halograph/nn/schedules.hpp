#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include <halograph/kernels/public.hpp>

namespace HALOGRAPH_PUBLIC halograph {

// Factors for a learning rate, which may be multiplied together. They all take time in one unit of
// your choice, such as epochs or updates.

/// From 1 at the start to 0 at `end`, along half a cosine.
[[nodiscard]] inline double cosine_decay(double time, double end) {
  return (1 + std::cos(std::numbers::pi * std::min(time / end, 1.0))) / 2;
}

/// `factor` once for each milestone that has been reached.
[[nodiscard]] inline double step_decay(double time, const std::vector<double>& milestones,
                                       double factor) {
  return std::pow(factor, std::count_if(milestones.begin(), milestones.end(),
                                        [&](double at) { return at <= time; }));
}

/// From 0 at the start to 1 at `end`, along a line.
[[nodiscard]] inline double warm_up(double time, double end) { return time < end ? time / end : 1; }

}  // namespace halograph
