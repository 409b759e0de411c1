#include <fmt/format.h>

#include <algorithm>

#include <halograph/core/ops.hpp>
#include <halograph/parallel/rows.hpp>

#include "cells/input_terms.hpp"
#include "cells/path.hpp"
#include "cells/staged_step.hpp"

namespace halograph {
namespace {

/// Each step's `input_terms`.
std::vector<Tensor> terms_of(const Steps& steps, Filter filter) {
  std::vector<Tensor> each;
  const Tensor all =
      steps.stacked().defined() ? input_terms(steps.graph(0), filter, steps.stacked()) : Tensor();
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    if (all.defined()) {
      each.push_back(select(all, step));
      continue;
    }
    each.push_back(squeeze(input_terms(steps.graph(step), filter, unsqueeze(steps.x(step), 0)), 0));
  }
  return each;
}

/// The first rows of `all`, as many as the graph has.
Tensor rows_for(const DeviceGraph& graph, const Tensor& all) {
  return first_rows(all, graph.placement().rows());
}

std::array<Tensor*, 5> weights_of(Stages& stages) {
  return {&stages.state, &stages.input, &stages.bias, &stages.statics, &stages.peepholes};
}

/// With contiguous weights. Throws unless they fit the cell and the steps.
Stages checked(Stages stages, const Cell& cell, const Steps& steps) {
  const CellDefinition& definition = definition_of(stages.gating);
  const auto refuse = [&](const std::string& why) { throw Error(cell.name() + ": " + why); };
  if (cell.state_size() != (definition.has_memory ? 2 : 1))
    refuse("a GRU's state is one tensor, and an LSTM's is two");
  if (stages.filter.hops < (stages.has_own ? 0 : 1) || stages.input_filter.hops < 0)
    refuse("a filter has too few hops");
  if (stages.peepholes.defined() && !definition.has_memory) refuse("only an LSTM has peepholes");
  const bool statics = stages.statics.defined();
  if (statics && (!steps.statics().defined() || steps.statics().dim(2) != stages.statics.dim(0)))
    refuse(fmt::format("needs {} channels from Steps::with_statics", stages.statics.dim(0)));

  const std::int64_t columns = definition.gates * cell.outputs();
  const auto require = [&](const char* name, Tensor& weight, const Shape& shape) {
    if (!weight.defined() || weight.shape() != shape || weight.is_split())
      refuse(fmt::format("Stages::{} must be a whole tensor of shape {}", name, to_string(shape)));
    require_context(cell.name(), steps.graph(0).context(), weight);
    weight = dense(weight);
  };
  require("input", stages.input, {stages.input_filter.terms() * cell.inputs(), columns});
  require("state", stages.state,
          {(stages.filter.terms() - (stages.has_own ? 0 : 1)) * cell.outputs(), columns});
  require("bias", stages.bias, {columns});
  if (statics) require("statics", stages.statics, {stages.statics.dim(0), columns});
  if (stages.peepholes.defined()) require("peepholes", stages.peepholes, {3, cell.outputs()});
  return stages;
}

/// Zero weights keep the padding's state at 0.
Stages padded(Stages stages, const CellPath& path) {
  if (path.narrow && !std::exchange(stages.has_own, true))
    stages.state = pad(stages.state, 0, path.hidden, 0);
  stages.state = with_terms_padded(stages.state, stages.state.dim(0) / path.hidden, path.width());
  for (Tensor* part : weights_of(stages)) {
    if (!part->defined() || path.width() == path.hidden) continue;
    const Tensor by_gate = unflatten(*part, -1, {part->dim(-1) / path.hidden, path.hidden});
    *part = flatten(pad(by_gate, -1, 0, path.width() - path.hidden), -2);
  }
  return stages;
}

/// What the calls of a cell on one path share in a training pass.
struct Prepared {
  Stages stages;  ///< Padded.
  std::shared_ptr<Products> products;
};

Prepared prepare(Stages given, const CellPath& path, const Steps& steps) {
  const auto make = [&]() -> Prepared {
    const Stages stages = padded(given, path);
    if (!path.fused()) return {stages, library_products(stages, path.width())};
    Stages in_kernels = stages;
    if (path.projects) in_kernels.input = {};
    const std::int64_t tiles = (steps.widest().placement().rows() - 1) / kernels::tile_rows + 1;
    return {stages, fused_products(in_kernels, path, tiles * steps.batch())};
  };
  std::vector<Tensor> weights;
  for (const Tensor* weight : weights_of(given)) weights.push_back(*weight);
  return once_a_pass(
      weights,
      {path.width(), path.fused() ? 1 : 0, path.projects ? 1 : 0, path.resident ? 1 : 0,
       static_cast<int>(given.gating), static_cast<int>(given.filter.basis), given.filter.hops,
       static_cast<int>(given.input_filter.basis)},
      make);
}

std::vector<StepInputs> inputs_of(const Stages& stages, const CellPath& path, const Steps& steps) {
  const std::vector<Tensor> terms =
      path.projects ? std::vector<Tensor>() : terms_of(steps, stages.input_filter);
  const Shape one_column = {steps.widest().placement().rows(), steps.batch(), padded_width(0)};
  const Tensor ones = path.projects ? Tensor::full(stages.bias.context(), one_column, 1) : Tensor();
  Tensor statics;
  if (stages.statics.defined()) {
    statics = path.fused() ? matmul(steps.statics(), stages.statics)
                           : with_whole_runs(steps.statics(), -1);
  }

  std::vector<StepInputs> each;
  each.reserve(steps.size());
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    Tensor own = path.projects ? rows_for(graph, ones) : terms[step];
    Tensor addend = statics.defined() ? rows_for(graph, statics) : statics;
    if (!path.fused() && addend.defined()) own = concat_channels({own, std::exchange(addend, {})});
    if (path.projects) {
      const Tensor products =
          stages.input_filter.hops == 0
              ? matmul(steps.x(step), stages.input)
              : filter_product(graph, stages.input_filter, steps.x(step), stages.input, [&] {
                  return std::array{stages.input, Tensor()};
                });
      addend = addend.defined() ? addend + products : products;
    }
    each.push_back({graph, own, addend});
  }
  return each;
}

bool recomputes(const Prepared& cell, const CellPath& path, const Steps& steps) {
  Context& ctx = cell.stages.bias.context();
  const CellDefinition& definition = definition_of(cell.stages.gating);
  const std::int64_t gates = definition.gates * path.width();
  const std::int64_t state = (definition.has_memory ? 2 : 1) * path.width();
  const std::int64_t terms = cell.stages.input.dim(0);
  const std::int64_t inputs = path.projects ? terms + gates : padded_width(terms);
  const std::int64_t kept = (gates + std::ssize(definition.stages) * cell.products->kept()) *
                            (stores_bf16(ctx) ? 2 : ctx.element_bytes());
  const std::int64_t needed = steps.size() * (state + inputs) * ctx.element_bytes();
  // About three steps' worth is at work at any time.
  const std::int64_t working = 3 * (kept + state * ctx.element_bytes());
  const std::int64_t rows = steps.graph(0).placement().mean_rows() * steps.batch();
  return should_recompute(ctx, rows * (needed + working), rows * steps.size() * kept);
}

}  // namespace

std::vector<Tensor> Cell::run_stages(const Stages& stages, const Steps& steps, State& state) const {
  const Stages given = checked(stages, *this, steps);
  const CellPath path = choose_path(given, steps);
  const Prepared cell = prepare(given, path, steps);
  Tape& tape = given.bias.context().tape();
  if (tape.recording) tape.cell_paths[name()] = path.describe();
  const std::int64_t most_rows = steps.widest().placement().rows() * steps.batch();
  const StagedStep::Plan plan{definition_of(stages.gating), cell.products,
                              Peepholes::of(cell.stages.peepholes, most_rows), path.width(),
                              recomputes(cell, path, steps)};

  const std::int64_t padding = path.width() - path.hidden;
  const bool started = std::ranges::any_of(state, &Tensor::defined);
  for (Tensor& part : state) {
    if (started) part = state_before(name(), steps.graph(0), part, steps.batch(), path.hidden);
    if (started && padding > 0) part = pad(part, -1, 0, padding);
  }
  std::vector<Tensor> shown;
  shown.reserve(steps.size());
  std::shared_ptr<StagedStep> latest;
  for (StepInputs& each : inputs_of(cell.stages, path, steps)) {
    for (Tensor& part : state) {
      if (latest) part = state_before(name(), each.graph, part, steps.batch(), path.width());
    }
    latest = StagedStep::run(plan, std::move(each), state, latest.get());
    shown.push_back(state[0]);
  }
  if (padding == 0) return shown;
  // Only now, since a step relies on being the first use of the state before it.
  for (Tensor& output : shown) output = slice_channels(output, 0, path.hidden);
  state[0] = shown.back();
  if (state.size() > 1) state[1] = slice_channels(state[1], 0, path.hidden);
  return shown;
}

}  // namespace halograph
