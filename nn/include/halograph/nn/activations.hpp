#pragma once

#include <halograph/core/ops.hpp>

namespace halograph {

[[nodiscard]] inline Tensor relu(const Tensor& x) {
  return elementwise("relu", kernels::Formula::relu, {x});
}

[[nodiscard]] inline Tensor leaky_relu(const Tensor& x, double slope) {
  return elementwise("leaky_relu", kernels::Formula::leaky_relu, {x}, slope);
}

[[nodiscard]] inline Tensor softplus(const Tensor& x) {
  return elementwise("softplus", kernels::Formula::softplus, {x});
}

[[nodiscard]] inline Tensor sigmoid(const Tensor& x) {
  return elementwise("sigmoid", kernels::Formula::sigmoid, {x});
}

[[nodiscard]] inline Tensor tanh(const Tensor& x) {
  return elementwise("tanh", kernels::Formula::tanh, {x});
}

}  // namespace halograph
