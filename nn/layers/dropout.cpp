#include <fmt/format.h>

#include <halograph/core/op.hpp>
#include <halograph/nn/activations.hpp>
#include <halograph/nn/dropout.hpp>

#include "layers/draws.hpp"

namespace halograph {

RandomDraw draw_for(const Placement& placement, const Tensor& x) {
  Context& ctx = x.context();
  // Replicas draw alike where there are no samples, and a union's keys already tell its samples.
  const bool dealt = !placement.joined() && x.sharding().replica_axes != 0;
  RandomDraw draw = next_draw(ctx);
  draw.keys.node_keys = placement.row_keys().as<std::int64_t>();
  draw.keys.nodes = x.dim(-3);
  draw.keys.batch = x.dim(-2);
  draw.keys.first_sample = dealt ? ctx.replica() : 0;
  draw.keys.sample_stride = dealt ? ctx.grid().replicas : 1;
  return draw;
}

namespace {

Tensor random_like(std::string_view op, const Placement& placement, const Tensor& x, bool normal) {
  placement.require_features(op, x);
  Tensor values = Tensor::empty(x.context(), x.shape(), x.sharding());
  const RandomDraw draw = draw_for(placement, x);
  x.context().run(kernels::Random{values.view(), normal, draw.keys});
  return values;
}

/// Whether axes after the samples count as further channels.
bool has_more_channels(const Tensor& x) {
  return x.ndim() > 3 && x.sharding().shard_axes >= 8 && x.sharding().replica_axes % 4 == 0;
}

void require_dropout_rate(double rate) {
  if (rate >= 0 && rate < 1) return;
  throw Error(fmt::format("dropout: the rate is {}, but must be at least 0 and below 1", rate));
}

/// Checks the arguments, and says whether anything is dropped.
bool drops(const Placement& placement, const Tensor& x, double rate) {
  placement.require_features("dropout", x);
  require_dropout_rate(rate);
  return is_training(x.context()) && rate > 0;
}

/// Of contiguous reals. `gate` is undefined or `x`, and `residual` is undefined or in its shape.
Tensor drop(const Placement& placement, const Tensor& x, double rate, const Tensor& gate,
            const Tensor& residual) {
  const RandomDraw draw = draw_for(placement, x);
  Result result("dropout", {x, residual}, x.shape());
  x.context().run(
      kernels::Dropout{x.view(), {result.view()}, rate, draw.keys, gate.view(), residual.view()});
  return result.with_backward([placement, draw, rate, gate = gate.detach(), d_x = Gradient(x),
                               d_residual = Gradient(residual)](const Tensor& upstream) {
    if (d_x.wanted()) {
      placement.context().run(
          kernels::Dropout{upstream.view(), d_x.destination(), rate, draw.keys, gate.view()});
    }
    d_residual.give(upstream);
  });
}

}  // namespace

Tensor dropout(const Placement& placement, const Tensor& x, double rate) {
  if (has_more_channels(x))
    return unflatten(dropout(placement, flatten(x, -2), rate), -1, {x.dim(-2), x.dim(-1)});
  return drops(placement, x, rate) ? drop(placement, dense(x), rate, {}, {}) : x;
}

Tensor relu_and_dropout(const Placement& placement, const Tensor& x, double rate,
                        const Tensor& residual) {
  const bool fits = !residual.defined() || residual.shape() == x.shape();
  if (fits && !has_more_channels(x) && drops(placement, x, rate)) {
    const Tensor in = dense(x);
    return drop(placement, in, rate, in, dense(residual))
        .with_sharding(joint_sharding("relu_and_dropout", {x, residual}));
  }
  require_dropout_rate(rate);
  const auto added = [&](const Tensor& y) { return residual.defined() ? residual + y : y; };
  if (is_training(context_of("relu_and_dropout", x)))
    return added(dropout(placement, relu(x), rate));
  return fuse(x.context(), [&] { return added(relu(x)); });
}

Tensor rand_like(const Placement& placement, const Tensor& x) {
  return random_like("rand_like", placement, x, false);
}

Tensor randn_like(const Placement& placement, const Tensor& x) {
  return random_like("randn_like", placement, x, true);
}

}  // namespace halograph
