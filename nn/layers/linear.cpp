#include <cmath>

#include <halograph/core/ops.hpp>
#include <halograph/nn/linear.hpp>

namespace halograph {

Linear::Linear(Context& ctx, std::int64_t inputs, std::int64_t outputs, const std::string& name) {
  const std::string own = name_or(ctx, name, "linear");
  require_size(own, "inputs", inputs);
  require_size(own, "outputs", outputs);
  weight_ = add_parameter(ctx, own + ".weight", {inputs, outputs}, 1 / std::sqrt(inputs));
  bias_ = add_parameter(ctx, own + ".bias", {outputs}, 0);
}

Tensor Linear::operator()(const Tensor& x) const { return matmul(x, weight_, bias_); }

}  // namespace halograph
