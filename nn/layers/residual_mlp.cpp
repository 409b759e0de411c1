#include <fmt/format.h>

#include <halograph/nn/activations.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/residual_mlp.hpp>

#include "layers/dropping_kernels.hpp"

namespace halograph {
namespace {

/// W, V, a and b.
using Weights = std::array<Tensor, 4>;

/// Of contiguous reals.
Tensor fused_mlp(const Placement& rows, const Tensor& x, const Weights& weights, double rate) {
  const DroppingKernels launcher(rows, x, rate);
  const std::int64_t count = x.view().rows;
  std::vector<Gradient> gradients(weights.begin(), weights.end());
  const bool trains = gradients[0].wanted();
  const Tensor found = launcher.run(kernels::mlp_kernel(false), trains ? 1 : 0,
                                    {x, weights[0], weights[1], weights[2], weights[3]},
                                    x.size() + (trains ? count * weights[2].size() : 0));
  return Result::of("ResidualMlp", {x, weights[0]}, slice(found, 0, x.size()).reshape(x.shape()))
      .with_backward([=, d_x = Gradient(x)](const Tensor& upstream) {
        const std::int64_t parts = kernels::mlp_parts(count);
        const std::int64_t share = 2 * weights[0].size() + weights[2].size() + weights[3].size();
        const Tensor all =
            launcher.run(kernels::mlp_kernel(true), 1, {x, weights[0], weights[1], found, upstream},
                         x.size() + parts * share);
        hand_out(sum_of_shares(all, x.size(), parts), gradients);
        d_x.give(slice(all, 0, x.size()));
      })
      .with_sharding(x.sharding());
}

}  // namespace

ResidualMlp::ResidualMlp(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "mlp")),
      inner_(ctx, options.channels, options.hidden, name_ + ".inner"),
      outer_(ctx, options.hidden, options.channels, name_ + ".outer"),
      dropout_(options.dropout),
      fits_(ctx.device().is_gpu() &&
            kernels::mlp_fits(ctx.device().gpu, options.channels, options.hidden)) {
  require_rate(name_, dropout_);
  include(Modules{inner_, outer_});
}

Tensor ResidualMlp::operator()(const Placement& rows, const Tensor& x) const {
  rows.require_features(name_, x);
  const std::vector<Parameter>& own = parameters();
  if (x.dim(-1) != own[0].value.dim(0)) {
    throw Error(fmt::format("{}: takes {} channels, but got shape {}", name_, own[0].value.dim(0),
                            to_string(x.shape())));
  }
  const Tensor in = dense(x);
  if (!fits_ || !DroppingKernels::can_take({in}))
    return in + outer_(dropout(rows, relu(inner_(in)), dropout_));
  return fused_mlp(rows, in, {own[0].value, own[2].value, own[1].value, own[3].value}, dropout_);
}

}  // namespace halograph
