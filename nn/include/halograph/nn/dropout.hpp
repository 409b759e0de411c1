#pragma once

#include <halograph/parallel/placement.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// In training mode, zeroes elements of `[..., nodes, batch, ...]` at `rate` and scales up
/// the rest; otherwise returns `x`. The draw depends on seed, step, sample and original node id,
/// so it is the same on any grid.
[[nodiscard]] Tensor dropout(const Placement& placement, const Tensor& x, double rate);
/// `dropout(placement, relu(x), rate)`, plus any `residual`, in one pass over memory.
[[nodiscard]] Tensor relu_and_dropout(const Placement& placement, const Tensor& x, double rate,
                                      const Tensor& residual = {});

/// Features in the shape of `x` that are uniform in [0, 1) or standard normal, drawn in that way.
[[nodiscard]] Tensor rand_like(const Placement& placement, const Tensor& x);
[[nodiscard]] Tensor randn_like(const Placement& placement, const Tensor& x);

}  // namespace halograph
