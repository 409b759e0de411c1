#include <fmt/format.h>

#include <halograph/nn/activations.hpp>
#include <halograph/nn/dropout.hpp>
#include <halograph/nn/residual_mlp.hpp>

#include "layers/fused_parts.hpp"

namespace halograph {
namespace {

using kernels::ResidualBlock;

/// W, V, a and b.
using Weights = std::array<Tensor, 4>;

/// Of contiguous reals.
Tensor fused_mlp(const Placement& rows, const Tensor& x, const Weights& weights, double rate) {
  Context& ctx = x.context();
  const FusedDropout dropping(rows, x, rate);
  Result result("ResidualMlp", {x, weights[0]}, x.shape());
  const std::int64_t words = ctx.tape().recording ? ResidualBlock::words_a_row : 0;
  const Buffer active(ctx, x.view().rows * words * sizeof(std::uint32_t));
  ResidualBlock op{.rows = static_cast<std::int32_t>(x.view().rows),
                   .channels = static_cast<std::int32_t>(x.dim(-1)),
                   .hidden = static_cast<std::int32_t>(weights[2].size()),
                   .rate = dropping.rate,
                   .keys = dropping.draw.keys,
                   .x = floats_of(x),
                   .active = words > 0 ? active.as<std::uint32_t>() : nullptr,
                   .out = floats_of(result.values())};
  std::ranges::transform(weights, op.weights.begin(), floats_of);
  ctx.run(kernels::as_kernel(op));
  return result.with_backward(
      [op, x, weights, active, d_x = Gradient(x),
       gradients = std::vector<Gradient>(weights.begin(), weights.end())](const Tensor& upstream) {
        const Tensor found = Tensor::empty(x.context(), x.shape());
        ResidualBlock back = op;
        back.upstream = floats_of(upstream);
        back.out = floats_of(found);
        for (std::size_t i = 0; i < weights.size(); ++i)
          back.totals.at(i) = {gradients[i].destination(), weights.at(i).size()};
        x.context().run(kernels::as_kernel(back));
        d_x.give(found);
      });
}

}  // namespace

ResidualMlp::ResidualMlp(Context& ctx, const Options& options)
    : name_(name_or(ctx, options.name, "mlp")),
      inner_(ctx, options.channels, options.hidden, name_ + ".inner"),
      outer_(ctx, options.hidden, options.channels, name_ + ".outer"),
      dropout_(options.dropout),
      fits_(has_layer_ops(ctx) && std::max(options.channels, options.hidden) <= INT16_MAX &&
            ResidualBlock{.channels = static_cast<std::int32_t>(options.channels),
                          .hidden = static_cast<std::int32_t>(options.hidden)}
                .fits(ctx.device().gpu)) {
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
  if (!fits_ || !is_in_runs(in)) return in + outer_(relu_and_dropout(rows, inner_(in), dropout_));
  return fused_mlp(rows, in, {own[0].value, own[2].value, own[1].value, own[3].value}, dropout_);
}

}  // namespace halograph
