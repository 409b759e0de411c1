#pragma once

#include <halograph/parallel/propagator.hpp>

namespace halograph {

/// Sends all the rows of the `given` `[rows, batch, channels]` along the routes, or against them,
/// and returns those that arrive. Differentiable, and collective over the shards of a replica.
[[nodiscard]] Tensor exchange_rows(const std::shared_ptr<const Routes>& routes, bool reversed,
                                   const Tensor& given);

/// `x`, followed by the halo's rows.
[[nodiscard]] Tensor with_halo(const DeviceHalo& halo, const Tensor& x);

}  // namespace halograph
