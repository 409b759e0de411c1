#include <halograph/core/ops.hpp>
#include <halograph/nn/gates.hpp>
#include <halograph/nn/graph_lstm.hpp>

#include "cells/fused_steps.hpp"

namespace halograph {

GraphLstm::GraphLstm(Context& ctx, const Kind& kind, const Options& options, bool peepholes)
    : FilterCell(ctx, kind, options) {
  if (peepholes)
    peepholes_ = add_parameter(ctx, name() + ".peepholes", {3, outputs()}, glorot(1, outputs()));
}

std::vector<Tensor> GraphLstm::run(const Steps& steps, State& state) const {
  const Prepared in = prepare(steps, 0);
  if (in.fused) return run_fused(steps, state, in);
  auto terms = in.terms.begin();
  return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& /*x*/, State& now) {
    const Tensor operand = concat_channels({expand(graph, filter(), now[0]), *terms++});
    now = lstm_step(matmul(operand, in.weight), now[1], peepholes_);
    return Tensor();
  });
}

std::vector<Tensor> GraphLstm::run_fused(const Steps& steps, State& state,
                                         const Prepared& in) const {
  FusedLstm fused(peepholes_, steps.widest().placement().rows() * steps.batch());
  std::vector<Tensor> shown;
  Tensor both;
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    const bool fits = both.defined()
                          ? both.dim(1) == graph.placement().rows() && !graph.remembered().defined()
                          : !state[0].defined() && !state[1].defined();
    if (!fits) {
      for (Tensor& part : state) part = state_before(name(), graph, part, steps.batch(), outputs());
      both = stack(state);
    }
    both = fused.step({in.fused, graph, in.terms[step], in.addends[step], in.recompute}, both,
                      outputs());
    state = {select(both, 0), select(both, 1)};
    shown.push_back(state[0]);
  }
  return shown;
}

}  // namespace halograph
