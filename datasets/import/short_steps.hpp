#pragma once

#include "import/signals.hpp"

namespace halograph {

/// One node's rows in one step, ordered by time.
using StepRows = std::span<const SignalRows::Record>;

/// Where a node's rows come at an even pace, marks the steps that have fewer than its fullest,
/// and room for more at times of the week when it ever has one. Rows at odd times, such as single
/// sales, show no such thing.
std::vector<bool> short_steps(const std::vector<StepRows>& steps, const TimeGrid& grid,
                              std::size_t sequence);

}  // namespace halograph
