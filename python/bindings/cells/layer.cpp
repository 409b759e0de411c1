#include "cells/layer.hpp"

#include <fmt/format.h>

#include <halograph/core/borrow.hpp>
#include <halograph/nn/cell.hpp>
#include <halograph/parallel/rows.hpp>

namespace halograph::python {
namespace {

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
Tensor features_of(Context& ctx, Foreign tensor, bool has_steps) {
  if (tensor == nullptr) throw Error("a tensor is missing");
  const Tensor x = borrow(ctx, *tensor);
  if (x.ndim() == (has_steps ? 3 : 2)) return unsqueeze(x, -2);
  return has_steps ? permute(x, {1, 2, 0, 3}) : transpose(x, 0, 1);
}

Tensor steps_of(Context& ctx, Foreign tensor, bool is_sequence) {
  const Tensor x = features_of(ctx, tensor, is_sequence);
  return is_sequence ? x : unsqueeze(x, 0);
}

/// The rows of one step's sequences, which in a ragged batch may be fewer than all.
Tensor step_of(const Tensor& steps, std::size_t step, std::int64_t rows) {
  return first_rows(select(steps, static_cast<std::int64_t>(step)), rows);
}

void send(const NodeOrder& order, const Tensor& own, const Tensor& users) {
  require_same_shape("the layer", own, users);
  order.send(own, users);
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

std::unique_ptr<Pass> Layer::forward(const GraphsByStep& graphs, const Inputs<Foreign>& inputs,
                                     const Inputs<bool>& wanted, const Outputs& outputs,
                                     void* stream) const {
  std::unique_ptr<Pass> waiting;
  engine_->run(stream, [&](Context& ctx) {
    if (!form_.mixture.empty() && !mixture_.defined()) {
      std::vector<double> all;
      for (const auto& row : form_.mixture) all.insert(all.end(), row.begin(), row.end());
      mixture_ = Tensor::from(ctx, {form_.filter.terms(), std::ssize(form_.mixture[0])}, all);
    }
    const PlacedGraphs placed = place(ctx, graphs);
    const bool is_sequence = outputs.steps != nullptr;
    bool records = false;
    const auto bring = [&](const NodeOrder& order, const Tensor& users, bool with_gradient) {
      records = records || with_gradient;
      return with_gradient ? order.bring(users).with_gradient() : order.bring(users);
    };
    std::vector<Tensor> weights;
    for (const Tensor& part : parts_of(borrow(ctx, *inputs.weights)))
      weights.push_back(bring({}, part, wanted.weights));
    const Tensor x = bring(placed.order, steps_of(ctx, inputs.x, is_sequence), wanted.x);
    State state(state_size(form_.gating));
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (inputs.state.at(i) != nullptr)
        state[i] =
            bring(placed.order, features_of(ctx, inputs.state[i], false), wanted.state.at(i));
    }

    std::vector<Tensor> results;
    std::optional<ForwardPass> pass;
    const auto compute = [&] {
      return unroll(StagedCell(form_, stages_of(weights)), placed.steps, x, state);
    };
    ctx.step([&] { results = records ? pass.emplace(ctx, compute).outputs() : compute(); });

    const std::size_t steps = results.size() - state.size();
    const Tensor all = is_sequence ? features_of(ctx, outputs.steps, true) : Tensor();
    for (std::size_t step = 0; is_sequence && step < steps; ++step)
      send(placed.order, results[step], step_of(all, step, results[step].dim(0)));
    for (std::size_t i = 0; i < state.size(); ++i)
      send(placed.order, results[steps + i], features_of(ctx, outputs.state.at(i), false));
    if (!pass) return;
    waiting = std::make_unique<Pass>();
    waiting->layer_ = shared_from_this();
    waiting->kept_ = Pass::Kept{std::move(*pass),        placed.order,     std::move(weights),
                                wanted.x ? x : Tensor(), std::move(state), is_sequence};
  });
  return waiting;
}

void Pass::backward(const Outputs& upstream, const Inputs<Foreign>& found, void* stream) {
  layer_->engine_->run(stream, [&](Context& ctx) {
    if (!kept_) throw Error("a pass can be differentiated only once");
    Kept kept = *std::exchange(kept_, std::nullopt);
    const std::vector<Tensor>& results = kept.pass.outputs();
    const std::size_t steps = results.size() - kept.state.size();
    std::vector<Tensor> seeds(results.size());
    const Tensor all =
        upstream.steps != nullptr ? features_of(ctx, upstream.steps, true) : Tensor();
    for (std::size_t step = 0; all.defined() && step < steps; ++step)
      seeds[step] = kept.order.bring(step_of(all, step, results[step].dim(0)));
    for (std::size_t i = 0; steps + i < results.size(); ++i) {
      if (upstream.state.at(i) != nullptr)
        seeds[steps + i] = kept.order.bring(features_of(ctx, upstream.state[i], false));
    }

    // The weights come first, and have no nodes to put in order.
    std::vector<Tensor> leaves;
    std::vector<Tensor> places;
    if (found.weights != nullptr) {
      leaves = kept.weights;
      places = layer_->parts_of(borrow(ctx, *found.weights));
    }
    const std::size_t weights = leaves.size();
    if (found.x != nullptr) {
      leaves.push_back(kept.x);
      places.push_back(steps_of(ctx, found.x, kept.is_sequence));
    }
    for (std::size_t i = 0; i < kept.state.size(); ++i) {
      if (found.state.at(i) == nullptr) continue;
      leaves.push_back(kept.state[i]);
      places.push_back(features_of(ctx, found.state[i], false));
    }
    std::vector<Tensor> gradients;
    ctx.step([&] { gradients = kept.pass.gradients(seeds, leaves); });
    for (std::size_t i = 0; i < places.size(); ++i)
      send(i < weights ? NodeOrder() : kept.order, gradients[i], places[i]);
  });
}

}  // namespace halograph::python
