#include <halograph/nn/activations.hpp>
#include <halograph/nn/evolve_gcn.hpp>
#include <halograph/nn/gates.hpp>
#include <halograph/parallel/pooling.hpp>
#include <halograph/parallel/rows.hpp>

namespace halograph {
namespace {

/// `unpool`, except that the nodes of one graph share a single row, on every shard.
Tensor for_nodes(const DeviceGraph& graph, const Tensor& pooled) {
  if (graph.placement().joined()) return unpool(graph, pooled);
  if (graph.context().grid().shards > 1) return sum(pooled, 0, true);
  return pooled.with_sharding({0, pooled.sharding().replica_axes});
}

Tensor for_samples(const Tensor& weights, std::int64_t graphs, std::int64_t batch) {
  return broadcast(flatten(weights), {graphs, batch, weights.size()}, Sharding::whole());
}

}  // namespace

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
  if (known.defined() && known.shape() == Shape{graphs, batch, start_.size()})
    return known.with_sharding(graph.placement().sharding());
  const Tensor fresh = for_samples(start_, graphs - kept, batch);
  const Tensor all = known.defined() ? concat({local(first_rows(known, kept)), fresh}) : fresh;
  return all.with_sharding(graph.placement().sharding());
}

Tensor EvolveGcn::summary(const DeviceGraph& graph, const Tensor& x) const {
  const Tensor scores = matmul(x, direction_ * rsqrt(sum(direction_ * direction_)));
  return pool_top(graph, x * tanh(scores), scores, outputs());
}

std::vector<Tensor> EvolveGcn::run(const Steps& steps, State& state) const {
  const std::int64_t batch = steps.batch();
  const Steps heard = steps.map([](const DeviceGraph& graph, const Tensor& x) {
    return propagate(graph, Normalisation::gcn, x).contiguous();
  });
  const std::vector<Parameter> gates = gates_.parameters();
  const std::vector<Parameter> candidate = candidate_.parameters();
  const auto evolved = [&](const Tensor& before, const Tensor& input) {
    const auto with_input = [&](const std::vector<Parameter>& layer) {
      return [&](const Tensor& own) {
        return concat_matmul({input, own}, layer[0].value, layer[1].value);
      };
    };
    return gru_step(before, with_input(gates), with_input(candidate));
  };
  std::vector<Tensor> shown;
  shown.reserve(steps.size());

  // Samples that begin together and never look at their inputs all have the same weights.
  const Placement& nodes = steps.widest().placement();
  if (!direction_.defined() && !state[0].defined() && !nodes.joined()) {
    Tensor weights = start_;
    for (std::int64_t step = 0; step < steps.size(); ++step) {
      weights = evolved(weights, weights);
      shown.push_back(relu(matmul(heard.x(step), transpose(weights))));
    }
    state[0] = for_samples(weights, nodes.pooled().rows(), batch).with_sharding(nodes.sharding());
    return shown;
  }

  const auto by_row = [&](const Tensor& all) { return unflatten(all, -1, start_.shape()); };
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    const Tensor before = by_row(dense(weights_before(graph, state[0], batch)));
    const Tensor after =
        evolved(before, direction_.defined() ? by_row(summary(graph, steps.x(step))) : before);
    state[0] = flatten(after, -2);
    const Tensor own = for_nodes(graph, flatten(transpose(after), -2));
    const Tensor y =
        matmul(unsqueeze(heard.x(step), -2), unflatten(own, -1, {inputs(), outputs()}));
    shown.push_back(relu(squeeze(y, -2)));
  }
  return shown;
}

}  // namespace halograph
