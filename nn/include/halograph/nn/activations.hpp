#pragma once

#include <halograph/core/ops.hpp>

namespace HALOGRAPH_PUBLIC halograph {

[[nodiscard]] Tensor relu(const Tensor& x);
[[nodiscard]] Tensor leaky_relu(const Tensor& x, double slope);
[[nodiscard]] Tensor softplus(const Tensor& x);
[[nodiscard]] Tensor sigmoid(const Tensor& x);
[[nodiscard]] Tensor tanh(const Tensor& x);
/// The exact one: x times the normal distribution's share below x.
[[nodiscard]] Tensor gelu(const Tensor& x);
[[nodiscard]] Tensor silu(const Tensor& x);

}  // namespace halograph
