#pragma once

#include <halograph/nn/norms.hpp>

/// The end of a residual block: `norm(residual + dropout(x))`, for features of one shape. If they
/// have steps, the residual may have more, as before a causal convolution, and its last ones count.
///
/// On a GPU in `tf32` or `bf16` it takes a third of the passes over memory that those three ops do,
/// if the channels are a multiple of 4 up to 256.
namespace HALOGRAPH_PUBLIC halograph {

[[nodiscard]] Tensor add_and_norm(const LayerNorm& norm, const DeviceGraph& graph,
                                  const Tensor& residual, const Tensor& x, double dropout_rate);
/// Collective in training mode.
[[nodiscard]] Tensor add_and_norm(const BatchNorm& norm, const DeviceGraph& graph,
                                  const Tensor& residual, const Tensor& x, double dropout_rate);

}  // namespace halograph
