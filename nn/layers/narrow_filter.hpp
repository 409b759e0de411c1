#pragma once

#include <halograph/nn/filter.hpp>

namespace halograph {

/// `expand(graph, filter, x) W + b + addend`, or nothing unless a `NarrowProduct` can take its
/// gradient and that pays. All shards choose alike. The addend is optional.
///
/// The backward pass filters the result's gradient over the transposed graph, and one kernel finds
/// both gradients from those terms. So only x is saved. A layer that at least halves the channels
/// multiplies first going forward too, and takes its hops on the narrow side.
[[nodiscard]] Tensor narrow_filter(const DeviceGraph& graph, Filter filter, const Tensor& x,
                                   const Tensor& weight, const Tensor& bias, const Tensor& addend);

}  // namespace halograph
