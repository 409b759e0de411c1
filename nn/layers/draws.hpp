#pragma once

#include <halograph/core/op.hpp>
#include <halograph/parallel/placement.hpp>

namespace halograph {

/// Keys for random numbers with the rows of the features `x`, which are the same on any grid.
[[nodiscard]] RandomDraw draw_for(const Placement& placement, const Tensor& x);

}  // namespace halograph
