#include "cells/layer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <halograph/nn/cell.hpp>
#include <halograph/parallel/rows.hpp>

namespace halograph::python {
namespace {

/// Places among a call's inputs.
constexpr std::size_t weights_at = 0;
constexpr std::size_t x_at = 1;

std::size_t state_size(Gating gating) { return gating == Gating::gru ? 1 : 2; }

class StagedCell final : public Cell {
 public:
  StagedCell(const LayerForm& form, Stages stages)
      : Cell("the layer",
             {form.inputs, form.hidden, Shape(python::state_size(form.gating), form.hidden)}),
        stages_(std::move(stages)) {}

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override {
    return run_stages(stages_, steps, state);
  }

  Stages stages_;
};

/// As `[steps, nodes, batch, channels]`, or without the steps.
Tensor features_of(const Tensor& x, bool has_steps) {
  if (x.ndim() == (has_steps ? 3 : 2)) return unsqueeze(x, -2);
  return has_steps ? permute(x, {1, 2, 0, 3}) : transpose(x, 0, 1);
}

/// The same for x or a part of the state. A single step's x gains an axis of steps.
Tensor input_of(const Call& call, const std::vector<Tensor>& inputs, std::size_t at) {
  const Tensor features = features_of(inputs[at], at == x_at && call.is_sequence);
  return at == x_at && !call.is_sequence ? unsqueeze(features, 0) : features;
}

/// The rows of one step's sequences, which in a ragged batch may be fewer than all.
Tensor step_of(const Tensor& steps, std::size_t step, std::int64_t rows) {
  return first_rows(select(steps, static_cast<std::int64_t>(step)), rows);
}

void send(const NodeOrder& order, const Tensor& own, const Tensor& users) {
  require_same_shape("the layer", own, users);
  order.send(own, users);
}

/// Calls `visit` with the index of each of `unroll`'s results that has a part of `outputs`, and
/// that.
void each_output(const std::vector<Tensor>& outputs, const std::vector<Tensor>& results,
                 const std::function<void(std::size_t, const Tensor&)>& visit) {
  if (outputs.empty()) return;
  const std::size_t steps = results.size() + 1 - outputs.size();
  const Tensor all = outputs[0].defined() ? features_of(outputs[0], true) : Tensor();
  for (std::size_t step = 0; all.defined() && step < steps; ++step)
    visit(step, step_of(all, step, results.at(step).dim(0)));
  for (std::size_t part = 1; part < outputs.size(); ++part) {
    if (outputs[part].defined()) visit(steps + part - 1, features_of(outputs[part], false));
  }
}

/// Each step's output, and then the state in which each sequence ends.
std::vector<Tensor> unroll(const Cell& cell, const std::vector<DeviceGraph>& graphs,
                           const Tensor& x, State state) {
  const Sharding sharding = graphs[0].placement().sharding();
  for (Tensor& part : state) part = part.with_sharding(sharding);
  const auto rows = [&](std::size_t step) {
    return step < graphs.size() ? graphs[step].placement().rows() : 0;
  };
  std::vector<Tensor> results;
  std::vector<std::vector<Tensor>> ended(state.size());
  // A stretch lasts until some sequences end.
  for (std::size_t first = 0, next = 0; first < graphs.size(); first = next) {
    std::vector<DeviceGraph> stretch;
    std::vector<Tensor> each;
    for (; next < graphs.size() && rows(next) == rows(first); ++next) {
      stretch.push_back(graphs[next]);
      if (graphs.size() > 1) each.push_back(step_of(x, next, rows(next)).with_sharding(sharding));
    }
    const Steps steps = each.empty() ? Steps(graphs[0], x.with_sharding(sharding))
                                     : Steps(std::move(stretch), std::move(each));
    for (const Tensor& output : cell.unroll(steps, state)) results.push_back(local(output));
    for (std::size_t i = 0; i < state.size(); ++i) {
      const Tensor all = local(state[i]);
      const std::int64_t going_on = rows(next);
      ended[i].insert(ended[i].begin(),
                      going_on == 0 ? all : slice(all, going_on, rows(first) - going_on));
    }
  }
  for (const auto& parts : ended) results.push_back(parts.size() == 1 ? parts[0] : concat(parts));
  return results;
}

}  // namespace

Layer::Layer(std::shared_ptr<Engine> engine, LayerForm form)
    : engine_(std::move(engine)), form_(std::move(form)) {}

std::vector<Tensor> Layer::parts_of(const Tensor& flat) const {
  const std::int64_t inputs = form_.inputs;
  const std::int64_t hidden = form_.hidden;
  const std::int64_t terms =
      form_.mixture.empty() ? form_.filter.terms() : std::ssize(form_.mixture[0]);
  const std::int64_t peepholes = form_.gating == Gating::lstm ? 3 : 0;
  const std::int64_t size =
      (gates() * (terms * (inputs + hidden) + form_.biases) + peepholes) * hidden;
  if (flat.shape() != Shape{size}) {
    throw std::invalid_argument(fmt::format(
        "the layer's parameters should have {} elements in all, but have {}", size, flat.size()));
  }
  std::int64_t used = 0;
  const auto next = [&](const Shape& shape) {
    const std::int64_t count = element_count(shape);
    return slice(flat, std::exchange(used, used + count), count).reshape(shape);
  };
  std::vector<Tensor> parts;
  if (form_.layout == WeightLayout::linears) {
    for (const std::int64_t channels : {inputs, hidden})
      parts.push_back(permute(next({gates(), terms, hidden, channels}), {1, 3, 0, 2}));
  } else {
    const Tensor both = permute(next({gates(), terms, inputs + hidden, hidden}), {1, 2, 0, 3});
    parts = {slice(both, 1, 0, inputs), slice(both, 1, inputs, hidden)};
  }
  parts.push_back(next({form_.biases, gates() * hidden}));
  if (peepholes > 0) parts.push_back(next({peepholes, hidden}));
  return parts;
}

Stages Layer::stages_of(const std::vector<Tensor>& parts) const {
  const std::int64_t columns = gates() * form_.hidden;
  const auto matrix = [&](const Tensor& given) {
    const Tensor mixed = mixture_.defined() ? matmul(mixture_, flatten(given, 1)) : given;
    return mixed.reshape({-1, columns});
  };
  Stages stages{form_.gating, form_.filter, form_.filter, matrix(parts[0]), matrix(parts[1])};
  if (form_.biases == 0) {
    stages.bias = Tensor::zeros(parts[0].context(), {columns});
  } else {
    stages.bias = form_.biases == 1 ? parts[2].reshape({columns}) : sum(parts[2], 0);
  }
  if (parts.size() > 3) stages.peepholes = parts[3];
  return stages;
}

Layer::Pass Layer::run(const Call& call, const PlacedGraphs& placed,
                       const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  Context& ctx = inputs.at(x_at).context();
  if (!form_.mixture.empty() && !mixture_.defined()) {
    std::vector<double> all;
    for (const auto& row : form_.mixture) all.insert(all.end(), row.begin(), row.end());
    mixture_ = Tensor::from(ctx, {form_.filter.terms(), std::ssize(form_.mixture[0])}, all);
  }
  const auto leaf = [&](const Tensor& own, std::size_t at) {
    return call.wanted.at(at) ? own.with_gradient() : own;
  };
  Pass pass{engine_, placed.order};
  for (const Tensor& part : parts_of(inputs[weights_at]))
    pass.weights.push_back(leaf(NodeOrder().bring(part), weights_at));
  pass.inputs.resize(inputs.size());
  for (std::size_t at = x_at; at < inputs.size(); ++at) {
    if (inputs[at].defined())
      pass.inputs[at] = leaf(pass.order.bring(input_of(call, inputs, at)), at);
  }

  const State state(pass.inputs.begin() + x_at + 1, pass.inputs.end());
  const auto compute = [&] {
    const StagedCell cell(form_, stages_of(pass.weights));
    return unroll(cell, placed.steps, pass.inputs[x_at], state);
  };
  const bool records = std::ranges::count(call.wanted, true) > 0;
  std::vector<Tensor> results;
  ctx.step([&] { results = records ? pass.recorded.emplace(ctx, compute).outputs() : compute(); });
  if (!call.wanted[x_at]) pass.inputs[x_at] = {};
  each_output(outputs, results, [&](std::size_t index, const Tensor& users) {
    send(pass.order, results[index], users);
  });
  return pass;
}

void Layer::differentiate(const Call& call, Pass pass, const std::vector<Tensor>& upstream,
                          const std::vector<Tensor>& found) const {
  ForwardPass& recorded = pass.recorded.value();
  std::vector<Tensor> seeds(recorded.outputs().size());
  each_output(upstream, recorded.outputs(), [&](std::size_t index, const Tensor& users) {
    seeds[index] = pass.order.bring(users);
  });

  // The weights come first, and have no nodes to put in order.
  std::vector<Tensor> leaves;
  std::vector<Tensor> places;
  if (found.at(weights_at).defined()) {
    leaves = pass.weights;
    places = parts_of(found[weights_at]);
  }
  const std::size_t weights = leaves.size();
  for (std::size_t at = x_at; at < found.size(); ++at) {
    if (!found[at].defined()) continue;
    leaves.push_back(pass.inputs.at(at));
    places.push_back(input_of(call, found, at));
  }
  std::vector<Tensor> gradients;
  pass.weights[0].context().step([&] { gradients = recorded.gradients(seeds, leaves); });
  for (std::size_t i = 0; i < places.size(); ++i)
    send(i < weights ? NodeOrder() : pass.order, gradients[i], places[i]);
}

std::unique_ptr<Layer::Pass> Layer::forward(const Call& call, const Foreign& inputs,
                                            const Foreign& outputs, void* stream) {
  std::unique_ptr<Pass> pass;
  engine_->run(stream, [&](Context& ctx) {
    const PlacedGraphs placed = place(ctx, call.graphs);
    std::vector<Tensor> in = borrow_all(ctx, inputs);
    std::vector<Tensor> out = borrow_all(ctx, outputs);
    const bool small = is_small(out.at(call.is_sequence ? 0 : 1));
    const auto work = [&] { pass = std::make_unique<Pass>(run(call, placed, in, out)); };
    // A sequence has a copy for each step. Those replay too, once PyTorch's addresses repeat.
    cross(ctx, small, {&in}, out, [&] { call.is_sequence ? ctx.step(work) : work(); });
    // Passes that wait give each step of a loop other addresses, so that none of them replays. For
    // a small step on a fixed graph, that costs more than running it twice.
    const std::shared_ptr<Graph>& graph = call.graphs[0].at(0);
    const bool repeats = std::exchange(last_graph_, graph).lock() == graph;
    if (!pass->recorded || (small && repeats && !call.is_sequence)) pass.reset();
  });
  return pass;
}

void Layer::backward(const Call& call, Pass* pass, const Foreign& inputs, const Foreign& upstream,
                     const Foreign& found, void* stream) {
  engine_->run(stream, [&](Context& ctx) {
    if (pass != nullptr && (pass->engine != engine_ || !pass->recorded))
      throw Error("the pass is not this layer's, or was used before");
    std::vector<Tensor> in = pass != nullptr ? std::vector<Tensor>() : borrow_all(ctx, inputs);
    std::vector<Tensor> from = borrow_all(ctx, upstream);
    std::vector<Tensor> to = borrow_all(ctx, found);
    const PlacedGraphs placed = pass != nullptr ? PlacedGraphs() : place(ctx, call.graphs);
    const bool small = std::ranges::all_of(
        from, [](const Tensor& tensor) { return !tensor.defined() || is_small(tensor); });
    cross(ctx, small, {&in, &from}, to, [&] {
      differentiate(call, pass != nullptr ? std::exchange(*pass, {}) : run(call, placed, in, {}),
                    from, to);
    });
  });
}

}  // namespace halograph::python
