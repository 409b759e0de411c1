#include <fmt/format.h>

#include <halograph/core/op.hpp>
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

}  // namespace

Tensor dropout(const Placement& placement, const Tensor& x, double rate) {
  // Axes after the samples count as further channels.
  if (x.ndim() > 3 && x.sharding().shard_axes >= 8 && x.sharding().replica_axes % 4 == 0)
    return unflatten(dropout(placement, flatten(x, -2), rate), -1, {x.dim(-2), x.dim(-1)});
  placement.require_features("dropout", x);
  if (!(rate >= 0 && rate < 1)) {
    throw Error(fmt::format("dropout: the rate is {}, but must be at least 0 and below 1", rate));
  }
  if (!is_training(x.context()) || rate == 0) return x;
  const Tensor in = dense(x);
  const RandomDraw draw = draw_for(placement, x);
  Result result("dropout", {in}, x.shape());
  x.context().run(kernels::Dropout{in.view(), {result.view()}, rate, draw.keys});
  return result.with_backward([placement, draw, rate, d_x = Gradient(in)](kernels::View upstream) {
    placement.context().run(kernels::Dropout{upstream, d_x.destination(), rate, draw.keys});
  });
}

Tensor rand_like(const Placement& placement, const Tensor& x) {
  return random_like("rand_like", placement, x, false);
}

Tensor randn_like(const Placement& placement, const Tensor& x) {
  return random_like("randn_like", placement, x, true);
}

}  // namespace halograph
