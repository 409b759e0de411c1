#pragma once

#include <halograph/core/layer_ops.hpp>

#include "layers/draws.hpp"

namespace halograph {

/// One use of dropout within a larger op, on the features `x`. It keeps alive what the keys point
/// to. Outside training it drops nothing.
struct FusedDropout {
  FusedDropout(const Placement& placement, const Tensor& x, double given_rate);

  Placement rows;
  std::uint32_t rate;  ///< The bits of a float.
  RandomDraw draw;
};

/// Throws unless the rate is at least 0 and below 1.
void require_rate(std::string_view layer, double rate);

/// Adds one run of `sums` after another to the gradients, which must all be wanted.
void hand_out(const Tensor& sums, const std::vector<Gradient>& gradients);

}  // namespace halograph
