#pragma once

#include <halograph/datasets/usual_range.hpp>

#include "import/signals.hpp"

namespace halograph {

/// What a series' readings can be without looking like faults. It is wider than their usual range,
/// so that rare events and bursts are inside. Of at least one number and no NaN; it reorders them.
Extent plausible_range(std::span<double> values);

/// Names the first readings outside their series' plausible range, and counts the rest. Each
/// node's records must lie side by side.
void note_wild_readings(const SignalRows& rows, Notes& notes);

}  // namespace halograph
