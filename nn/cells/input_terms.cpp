#include "cells/input_terms.hpp"

#include <halograph/core/op.hpp>

namespace halograph {

Tensor input_terms(const DeviceGraph& graph, Filter filter, const Tensor& x) {
  const std::int64_t steps = x.dim(0);
  const std::int64_t nodes = x.dim(1);
  const std::int64_t batch = x.dim(2);
  const std::int64_t channels = x.dim(3);
  const Tensor by_node = transpose(local(x), 0, 1).reshape({nodes, 1, steps * batch * channels});
  const Tensor terms = expand(graph, filter, by_node.with_sharding(x.sharding()));

  Result result("input_terms", {terms},
                {steps, nodes, batch, padded_width(filter.terms() * channels)});
  const kernels::StackTerms op{{terms.view()},
                               result.view(),
                               static_cast<std::int32_t>(steps),
                               static_cast<std::int32_t>(batch),
                               static_cast<std::int32_t>(filter.terms()),
                               static_cast<std::int32_t>(channels)};
  Context& ctx = result.context();
  ctx.run(op);
  return result.with_backward([&ctx, op, d_terms = Gradient(terms)](kernels::View upstream) {
    ctx.run(kernels::StackTerms{d_terms.destination(), upstream, op.steps, op.batch, op.count,
                                op.channels, true});
  });
}

}  // namespace halograph
