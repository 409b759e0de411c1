#include <halograph/core/op.hpp>
#include <halograph/nn/activations.hpp>

namespace halograph {

using kernels::Formula;

Tensor relu(const Tensor& x) { return elementwise("relu", Formula::relu, {x}); }
Tensor softplus(const Tensor& x) { return elementwise("softplus", Formula::softplus, {x}); }
Tensor sigmoid(const Tensor& x) { return elementwise("sigmoid", Formula::sigmoid, {x}); }
Tensor tanh(const Tensor& x) { return elementwise("tanh", Formula::tanh, {x}); }
Tensor gelu(const Tensor& x) { return elementwise("gelu", Formula::gelu, {x}); }
Tensor silu(const Tensor& x) { return elementwise("silu", Formula::silu, {x}); }

Tensor leaky_relu(const Tensor& x, double slope) {
  return elementwise("leaky_relu", Formula::leaky_relu, {x}, slope);
}

}  // namespace halograph
