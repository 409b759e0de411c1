#include <halograph/nn/activations.hpp>
#include <halograph/nn/evolve_gcn.hpp>
#include <halograph/nn/gates.hpp>
#include <halograph/parallel/pooling.hpp>
#include <halograph/parallel/rows.hpp>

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
      broadcast(flatten(start_), {graphs - kept, batch, start_.size()}, Sharding::whole());
  const Tensor all = known.defined() ? concat({local(first_rows(known, kept)), fresh}) : fresh;
  return all.with_sharding(graph.placement().sharding());
}

Tensor EvolveGcn::summary(const DeviceGraph& graph, const Tensor& x) const {
  const Tensor scores = matmul(x, direction_ * rsqrt(sum(direction_ * direction_)));
  return pool_top(graph, x * tanh(scores), scores, outputs());
}

std::vector<Tensor> EvolveGcn::run(const Steps& steps, State& state) const {
  const std::int64_t batch = steps.batch();
  std::vector<Tensor> shown;
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    const Tensor x = steps.x(step);
    const Tensor before = weights_before(graph, state[0], batch);
    const auto by_row = [&](const Tensor& all) { return unflatten(all, -1, start_.shape()); };
    const Tensor input = direction_.defined() ? summary(graph, x) : before;
    state[0] = flatten(
        gru_step(by_row(input), by_row(before), std::cref(gates_), std::cref(candidate_)), -2);
    const Tensor heard = unsqueeze(propagate(graph, Normalisation::gcn, x), -1);
    shown.push_back(relu(squeeze(matmul(by_row(unpool(graph, state[0])), heard), -1)));
  }
  return shown;
}

}  // namespace halograph
