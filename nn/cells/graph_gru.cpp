#include <halograph/nn/graph_gru.hpp>

#include "cells/fused_steps.hpp"
#include "cells/plain_gru.hpp"

namespace halograph {

GraphGru::GraphGru(Context& ctx, Basis basis, const Options& options)
    : FilterCell(ctx, {Filter{basis}.chains() == 2 ? "dcrnn" : "gconv_gru", 3, 1, basis}, options) {
}

std::vector<Tensor> GraphGru::unroll(const Steps& steps, const Tensor& state) const {
  State own = {state};
  return unroll(steps, own);
}

Tensor GraphGru::operator()(const DeviceGraph& graph, const Tensor& x, const Tensor& state) const {
  State own = {state};
  return step(graph, x, own);
}

std::vector<Tensor> GraphGru::run(const Steps& steps, State& state) const {
  const Prepared in = prepare(steps, plain_gru_keeps(filter().terms(), outputs()));
  FusedGru fused;
  std::vector<Tensor> states;
  Tensor& h = state[0];
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    if (h.defined() || !in.fused) h = state_before(name(), graph, h, steps.batch(), outputs());
    h = in.fused
            ? fused.step({in.fused, graph, in.terms[step], in.addends[step], in.recompute}, h,
                         outputs())
            : hold_absent(
                  graph,
                  plain_gru_step(graph, filter(), in.terms[step], h, in.weight, in.recompute), h);
    states.push_back(h);
  }
  return states;
}

}  // namespace halograph
