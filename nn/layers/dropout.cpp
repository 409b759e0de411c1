#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/kernels/random.hpp>
#include <halograph/nn/dropout.hpp>

namespace halograph {

Tensor dropout(const Placement& placement, const Tensor& x, double rate) {
  placement.require_features("dropout", x);
  if (!(rate >= 0 && rate < 1)) {
    throw Error(fmt::format("dropout: the rate is {}, but must be at least 0 and below 1", rate));
  }
  Context& ctx = x.context();
  Tape& tape = ctx.tape();
  if (!tape.recording || rate == 0) return x;

  // A parameter of the nodes has no samples, so replicas must draw alike.
  const bool dealt = !placement.joined() && x.spread() == Spread::by_rank;
  Result result("dropout", {x}, x.shape());
  const kernels::Dropout forward{.in = x.view(),
                                 .out = {result.view()},
                                 .rate = rate,
                                 .seed = kernels::mix(ctx.seed(), tape.random_draws++),
                                 .step = tape.passes_done.as<std::int64_t>(),
                                 .node_keys = placement.row_keys().as<std::int64_t>(),
                                 .nodes = x.dim(-3),
                                 .batch = x.dim(-2),
                                 .first_sample = dealt ? ctx.replica() : 0,
                                 .sample_stride = dealt ? ctx.grid().replicas : 1};
  ctx.run(forward);
  return result.with_backward([placement, forward, d_x = Gradient(x)](kernels::View upstream) {
    kernels::Dropout back = forward;
    back.in = upstream;
    back.out = d_x.destination();
    placement.context().run(back);
  });
}

}  // namespace halograph
