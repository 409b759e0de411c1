#include <fmt/format.h>

#include <halograph/core/autograd.hpp>
#include <halograph/core/ops.hpp>
#include <halograph/nn/filter_cell.hpp>
#include <halograph/parallel/rows.hpp>

#include "cells/fused_cell.hpp"
#include "cells/input_terms.hpp"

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

bool inputs_want_gradient(const Steps& steps) {
  if (steps.stacked().defined()) return Gradient(steps.stacked()).wanted();
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    if (Gradient(steps.x(step)).wanted()) return true;
  }
  return false;
}

}  // namespace

FilterCell::FilterCell(Context& ctx, const Kind& kind, const Options& options)
    : Cell(name_or(ctx, options.name, kind.name),
           {options.inputs, options.hidden, std::vector(kind.state_size, options.hidden)}),
      gates_(kind.gates),
      filter_{kind.basis, options.hops},
      input_filter_{kind.basis, kind.filters_inputs ? options.hops : 0} {
  require_size(name(), "hops", options.hops, 0);
  require_size(name(), "statics", options.statics, 0);
  const std::int64_t input_rows = input_filter_.terms() * inputs();
  const std::int64_t state_rows = filter_.terms() * outputs();
  const std::int64_t columns = gates_ * outputs();
  const double bound = glorot(input_rows + state_rows, outputs());
  input_weight_ = add_parameter(ctx, name() + ".input_weight", {input_rows, columns}, bound);
  state_weight_ = add_parameter(ctx, name() + ".state_weight", {state_rows, columns}, bound);
  bias_ = add_parameter(ctx, name() + ".bias", {columns}, 0);
  if (options.statics > 0)
    static_weight_ =
        add_parameter(ctx, name() + ".static_weight", {options.statics, columns}, bound);
}

FilterCell::Prepared FilterCell::prepare(const Steps& steps, std::int64_t plain_keeps) const {
  if (static_weight_.defined() &&
      (!steps.statics().defined() || steps.statics().dim(2) != static_weight_.dim(0))) {
    throw Error(fmt::format("{}: needs {} channels from Steps::with_statics", name(),
                            static_weight_.dim(0)));
  }
  if (!why_not_fused(steps).empty()) return prepare_plain(steps, plain_keeps);
  return prepare_fused(steps, gate_shape(steps), projects(steps));
}

/// The stages multiply narrow inputs themselves. Others come as products, beside a column of ones.
bool FilterCell::projects(const Steps& steps) const {
  return padded_width(input_weight_.dim(0)) > outputs() || inputs_want_gradient(steps);
}

kernels::GateShape FilterCell::gate_shape(const Steps& steps) const {
  return {gates_, static_cast<int>(outputs()), static_cast<int>(filter_.terms()),
          static_cast<int>(padded_width(projects(steps) ? 0 : input_weight_.dim(0)))};
}

/// Each reason is the same on all shards, which must take the same path.
std::string_view FilterCell::why_not_fused(const Steps& steps) const {
  if (filter_.basis == Basis::pgt_chebyshev)
    return "PGT's Laplacian has no bound on a directed graph, so a tile might not hold it";
  const kernels::GateShape shape = gate_shape(steps);
  if (!shape.fits_tiles()) return "it needs 32 or 64 hidden channels, and a filter of 2 to 5 terms";
  if (bias_.context().fused_parts(shape) == 0)
    return "it needs tf32 or bf16, on a GPU of compute capability 8.0 or more with enough shared "
           "memory";
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    if (!steps.graph(step).has_tiles()) return "the batch is a union of several sharded graphs";
  }
  return "";
}

bool FilterCell::recomputes(const Steps& steps, std::int64_t inputs,
                            std::int64_t kept_bytes) const {
  Context& ctx = bias_.context();
  const auto state = static_cast<std::int64_t>(state_size()) * outputs();
  const std::int64_t rows = steps.graph(0).placement().mean_rows() * steps.batch();
  const std::int64_t needed = steps.size() * (state + inputs) * ctx.element_bytes();
  // About three steps' worth is at work at any time.
  const std::int64_t working = 3 * (kept_bytes + state * ctx.element_bytes());
  return should_recompute(ctx, rows * (needed + working), rows * steps.size() * kept_bytes);
}

FilterCell::Prepared FilterCell::prepare_fused(const Steps& steps, const kernels::GateShape& shape,
                                               bool projected) const {
  Context& ctx = bias_.context();
  const kernels::TileRows rows = steps.widest().tiled(filter_, false).all_rows(steps.batch());
  const std::int64_t kept_inputs =
      projected ? input_weight_.dim(0) + input_weight_.dim(1) : shape.inputs;
  Prepared prepared{
      FusedCell::of(shape, filter_, {projected ? Tensor() : input_weight_, state_weight_, bias_},
                    std::int64_t{rows.count} * rows.batch),
      recomputes(steps, kept_inputs, gates_ * outputs() * ctx.stored_bytes())};
  const Tensor ones =
      projected ? Tensor::full(ctx, {rows.owned, rows.batch, shape.inputs}, 1) : Tensor();
  if (!projected) prepared.terms = terms_of(steps, input_filter_);
  const Tensor constant =
      static_weight_.defined() ? matmul(steps.statics(), static_weight_) : Tensor();
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    const DeviceGraph& graph = steps.graph(step);
    Tensor& addend =
        prepared.addends.emplace_back(constant.defined() ? rows_for(graph, constant) : constant);
    if (!projected) continue;
    prepared.terms.push_back(rows_for(graph, ones));
    const Tensor own = matmul(expand(graph, input_filter_, steps.x(step)), input_weight_);
    addend = addend.defined() ? addend + own : own;
  }
  return prepared;
}

FilterCell::Prepared FilterCell::prepare_plain(const Steps& steps, std::int64_t keeps) const {
  Context& ctx = bias_.context();
  const std::int64_t width = padded_width(input_weight_.dim(0));
  std::vector<Tensor> weights = {
      state_weight_, input_weight_, bias_.reshape({1, bias_.size()}),
      Tensor::zeros(ctx, {width - input_weight_.dim(0) - 1, bias_.size()})};
  if (static_weight_.defined()) weights.push_back(static_weight_);
  Prepared prepared{
      .recompute = keeps > 0 && recomputes(steps, width, (keeps + 2 * width) * ctx.element_bytes()),
      .terms = terms_of(steps, input_filter_),
      .weight = concat(weights)};
  for (std::int64_t step = 0; static_weight_.defined() && step < steps.size(); ++step) {
    prepared.terms[step] =
        concat_channels({prepared.terms[step], rows_for(steps.graph(step), steps.statics())});
  }
  return prepared;
}

}  // namespace halograph
