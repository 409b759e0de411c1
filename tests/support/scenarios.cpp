#include "support/scenarios.hpp"

#include <fmt/format.h>

namespace halograph::test {

Placement place(Context& ctx, const Layers& layers) {
  if (!layers.owner) return {ctx, layers.graphs, layers.by};
  std::vector<std::int32_t> owners(layers.graphs[0].nodes());
  for (int node = 0; node < std::ssize(owners); ++node) {
    owners[node] = layers.owner(node, ctx.grid().shards);
  }
  return {ctx, Partition(layers.graphs, ctx.grid().shards, owners, layers.by)};
}

void add_gradients(Outcome& outcome, const Module& module, const std::string& suffix) {
  for (const Parameter& parameter : module.parameters()) {
    if (parameter.trained)
      outcome[parameter.name + suffix] = whole_values(parameter, parameter.value.grad());
  }
}

Values whole_values(const Parameter& parameter, const Tensor& own) {
  if (!parameter.rows) return own.to_vector<double>();
  const std::int64_t channels = own.dim(2);
  const auto rows = own.context().all_gather(parameter.rows->numbers);
  const auto parts = own.context().all_gather(own.rows_to_vector<double>());
  Values values(parameter.rows->total * channels);
  for (std::size_t rank = 0; rank < rows.size(); ++rank) {
    for (std::int64_t i = 0; i < std::ssize(parts[rank]); ++i)
      values[rows[rank][i / channels] * channels + i % channels] = parts[rank][i];
  }
  return values;
}

void assign_whole(const Parameter& parameter, const Values& values) {
  if (!parameter.rows) return parameter.value.assign(values);
  const std::int64_t channels = parameter.value.dim(2);
  Values own;
  for (std::int64_t i = 0; i < parameter.value.size(); ++i)
    own.push_back(values.at(parameter.rows->numbers[i / channels] * channels + i % channels));
  parameter.value.assign_rows(own);
}

Scenario through_every_layer(const Layers& layers) {
  return [layers](Context& ctx) {
    const std::int64_t steps = std::ssize(layers.graphs);
    const std::int64_t nodes = layers.graphs[0].nodes();
    const std::int64_t hidden = layers.hidden;
    const Placement placement = place(ctx, layers);
    const auto features = [&](const Shape& shape, int seed) {
      return placement.scatter(random_values(element_count(shape), seed), shape);
    };
    const Tensor x = features({steps, nodes, layers.batch, 2}, 1).with_gradient();
    const Target target{features({nodes, layers.batch, 3}, 2),
                        relu(features({nodes, layers.batch, 3}, 3) + 0.5)};
    std::vector<DeviceGraph> graphs;
    graphs.reserve(layers.graphs.size());
    for (const Snapshot& graph : layers.graphs) graphs.emplace_back(placement, graph);

    const DcrnnCell lower(ctx, {2, hidden});
    const GConvGru upper(ctx, {hidden, hidden, 3});
    const GcnConv gcn(ctx, {hidden, 5});
    const ChebConv cheb(ctx, {5, 4});
    const DiffusionConv diffusion(ctx, {4, 4});
    const Linear head(ctx, 4, 3);
    const Modules all = {lower, upper, gcn, cheb, diffusion, head};
    Gradients gradients(all.weights());
    Tensor y;
    const Tensor loss = gradients.compute([&] {
      std::vector<Tensor> each;
      each.reserve(steps);
      for (std::int64_t step = 0; step < steps; ++step) each.push_back(select(x, step));
      const Steps inputs(graphs, each);
      const DeviceGraph& last = graphs.back();
      y = upper.unroll(inputs.with(lower.unroll(inputs))).back();
      y = diffusion(last, sigmoid(cheb(last, dropout(placement, gcn(last, y), 0.25))));
      y = head(y + 0.25 * sum_at_targets(last, tanh(at_sources(last, y))));
      return masked_mse(y, target) + masked_mae(y, target);
    });
    Outcome outcome = {{"loss", {loss.item()}},
                       {"y", placement.gather<double>(y)},
                       {"x", placement.gather<double>(x.grad())}};
    add_gradients(outcome, all);
    return outcome;
  };
}

Scenario through_one_cell(const Layers& layers, Filter filter, std::int64_t inputs) {
  return [=](Context& ctx) {
    const std::int64_t nodes = layers.graphs[0].nodes();
    const Placement placement = place(ctx, layers);
    int seed = 0;
    const auto features = [&](std::int64_t channels) {
      const Shape shape = {nodes, layers.batch, channels};
      return placement.scatter(random_values(element_count(shape), ++seed), shape);
    };
    std::vector<DeviceGraph> graphs;
    std::vector<Tensor> x;
    for (const Snapshot& graph : layers.graphs) {
      graphs.emplace_back(placement, graph);
      x.push_back(features(inputs));
    }
    const Tensor start = features(layers.hidden).with_gradient();
    const Target target{features(layers.hidden)};
    const GraphGru cell(ctx, filter.basis, {inputs, layers.hidden, filter.hops, "cell"});
    cell.parameter("cell.bias").assign(random_values(3 * layers.hidden, 0));

    Gradients gradients(Modules{cell}.weights());
    std::vector<Tensor> states;
    // The last of these is replayed, where the ranks can capture.
    for (int pass = 0; pass < 4; ++pass) {
      states.clear();
      gradients.compute([&] {
        states = cell.unroll({graphs, x}, start);
        states.push_back(cell.unroll({graphs[0], stack(x)}).back() + start);
        return masked_mse(states, std::vector(states.size(), target));
      });
      if (!ctx.device().is_gpu()) break;
    }
    Outcome outcome = {{"states", placement.gather<double>(stack(states))},
                       {"start", placement.gather<double>(start.grad())}};
    add_gradients(outcome, cell);
    return outcome;
  };
}

Scenario over_sequences(const std::vector<std::vector<Frame>>& sequences,
                        const SequenceLoader::Options& options, double dropout_rate,
                        std::int64_t hidden) {
  return [=](Context& ctx) {
    const SequenceLoader loader(ctx, sequences, options);
    const DcrnnCell cell(ctx, {options.inputs, hidden});
    const Linear head(ctx, hidden, options.outputs);
    const Modules all = {cell, head};
    Tensor state;
    const auto model = [&](const Batch& batch) {
      std::vector<Tensor> y = cell.unroll(batch.inputs, batch.continues() ? state : Tensor());
      state = y.back();
      for (std::int64_t step = 0; step < std::ssize(y); ++step) {
        y[step] = head(dropout(batch.inputs.graph(step).placement(), y[step], dropout_rate));
      }
      return y;
    };

    Outcome outcome;
    Gradients gradients(all.weights());
    for (const Batch& batch : loader.in_order()) {
      Values& losses = outcome["losses"];
      const std::string suffix = fmt::format(" in batch {}", losses.size());
      losses.push_back(
          gradients.compute([&] { return masked_mse(model(batch), batch.targets); }).item());
      add_gradients(outcome, all, suffix);
    }
    const SequenceLoader::Outputs outputs = loader.predict(model);
    for (std::size_t sequence = 0; sequence < outputs.size(); ++sequence) {
      Values& y = outcome[fmt::format("y{}", sequence)];
      for (const auto& frame : outputs[sequence]) y.insert(y.end(), frame.begin(), frame.end());
    }
    return outcome;
  };
}

}  // namespace halograph::test
