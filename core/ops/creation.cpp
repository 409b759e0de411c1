#include <halograph/kernels/random.hpp>

#include "layout.hpp"

namespace halograph {
namespace {

Tensor random_tensor(Context& ctx, const Shape& shape, bool normal) {
  Tensor values = Tensor::empty(ctx, shape, Sharding::whole());
  const RandomDraw draw = next_draw(ctx);
  ctx.run(kernels::Random{values.view(), normal, draw.keys});
  return values;
}

}  // namespace

/// Outside a pass, each draw counts as one, so that a replay gives new numbers there too.
RandomDraw next_draw(Context& ctx) {
  Tape& tape = ctx.tape();
  const Buffer step = tape.recording ? tape.pass_number : Buffer(ctx, sizeof(std::int64_t));
  if (!tape.recording)
    ctx.run(kernels::Increment{tape.passes_done.as<std::int64_t>(), step.as<std::int64_t>()});
  return {
      {kernels::mix(ctx.seed(), tape.recording ? tape.random_draws++ : 0), step.as<std::int64_t>()},
      step};
}

Tensor full_like(const Tensor& x, double value) {
  return Tensor::full(context_of("full_like", x), x.shape(), value, x.sharding());
}

Tensor arange(Context& ctx, std::int64_t count) {
  Tensor values = Tensor::empty(ctx, {count}, {}, Dtype::int64);
  ctx.run(kernels::Arange{reinterpret_cast<std::int64_t*>(RawTensor::data(values)), count});
  return values;
}

Tensor rand(Context& ctx, const Shape& shape) { return random_tensor(ctx, shape, false); }
Tensor randn(Context& ctx, const Shape& shape) { return random_tensor(ctx, shape, true); }

}  // namespace halograph
