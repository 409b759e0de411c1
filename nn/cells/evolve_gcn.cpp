#include <halograph/nn/activations.hpp>
#include <halograph/nn/evolve_gcn.hpp>
#include <halograph/nn/gates.hpp>
#include <halograph/parallel/pooling.hpp>

namespace halograph {

EvolveGcn::EvolveGcn(Context& ctx, const Options& options, bool summarises)
    : Cell(name_or(ctx, options.name, "evolve_gcn"),
           {options.inputs, options.hidden, {options.hidden * options.inputs}}),
      gates_(ctx, 2 * inputs(), 2 * inputs(), name() + ".gates"),
      candidate_(ctx, 2 * inputs(), inputs(), name() + ".candidate") {
  include(gates_);
  include(candidate_);
  start_ =
      add_parameter(ctx, name() + ".start", {outputs(), inputs()}, glorot(inputs(), outputs()));
  if (summarises)
    direction_ = add_parameter(ctx, name() + ".direction", {inputs(), 1}, glorot(inputs(), 1));
}

/// Sequences that have ended are dropped, and those that begin get the start.
Tensor EvolveGcn::weights_before(const DeviceGraph& graph, const Tensor& known,
                                 std::int64_t batch) const {
  const std::int64_t graphs = graph.placement().pooled().rows();
  const std::int64_t kept = known.defined() ? std::min(graphs, known.dim(0)) : 0;
  const Tensor fresh =
      broadcast(start_.reshape({start_.size()}), {graphs - kept, batch, start_.size()});
  return known.defined() ? concat({slice(known, 0, kept), fresh}) : fresh;
}

Tensor EvolveGcn::summary(const DeviceGraph& graph, const Tensor& x) const {
  const Tensor shrink = inverse_root(sum(direction_ * direction_), 0);
  const Tensor scores = matmul(x, direction_ * broadcast(shrink, direction_.shape()));
  return pool_top(graph, x * broadcast(tanh(scores), x.shape()), scores, outputs());
}

std::vector<Tensor> EvolveGcn::run(const Steps& steps, State& state) const {
  const std::int64_t batch = steps.batch();
  std::vector<Tensor> shown;
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    const Tensor x = steps.x(step);
    const Tensor before = weights_before(graph, state[0], batch);
    const Shape by_row = {before.dim(0), batch * outputs(), inputs()};
    const Tensor input = direction_.defined() ? summary(graph, x) : before;
    state[0] = gru_step(input.reshape(by_row), before.reshape(by_row), std::cref(gates_),
                        std::cref(candidate_))
                   .reshape(before.shape());

    const std::int64_t rows = x.dim(0) * batch;
    const Tensor weights = unpool(graph, state[0]).reshape({rows, outputs(), inputs()});
    const Tensor heard = propagate(graph, Normalisation::gcn, x).reshape({rows, inputs(), 1});
    shown.push_back(relu(matmul_each(weights, heard)).reshape({x.dim(0), batch, outputs()}));
  }
  return shown;
}

}  // namespace halograph
