#include "cells/path.hpp"

#include "cells/input_terms.hpp"
#include "layers/filter_terms.hpp"

namespace halograph {
namespace {

bool inputs_want_gradient(const Steps& steps) {
  if (steps.stacked().defined()) return Gradient(steps.stacked()).wanted();
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    if (Gradient(steps.x(step)).wanted()) return true;
  }
  return false;
}

/// A resident operand's rows share a scale, so one node's huge hop would take the others' digits.
bool has_bounded_hops(const Steps& steps, Filter filter) {
  if (filter.basis != Basis::pgt_chebyshev || filter.hops == 0) return true;
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    if (!hops_in_tiles(steps.graph(step), filter)) return false;
  }
  return true;
}

/// Rows that are so few that launching kernels takes longer than their work.
constexpr std::int64_t few_rows = 1 << 15;

/// A fused kernel repeats the hops for every 256 columns of its product.
constexpr std::int64_t most_columns = 512;

std::int64_t width_for(const Context& ctx, std::int64_t hidden, std::int64_t rows) {
  if (!ctx.uses_tiles()) return hidden;
  if (hidden > 64 || (hidden < 16 && rows > few_rows)) return 8 * kernels::groups_for(hidden, 8);
  return hidden <= 32 ? 32 : 64;
}

}  // namespace

CellPath choose_path(const Stages& stages, const Steps& steps) {
  const Context& ctx = stages.bias.context();
  const int gates = definition_of(stages.gating).gates;
  CellPath path{stages.bias.size() / gates};
  const std::int64_t width =
      width_for(ctx, path.hidden, steps.graph(0).placement().mean_rows() * steps.batch());
  if (!ctx.uses_tiles()) {
    path.why_not_fused = "fusing needs tf32 or bf16, on a GPU of compute capability 8.0 or more";
  } else if (stages.filter.terms() > kernels::most_terms) {
    path.why_not_fused = "fusing needs a filter of at most 7 terms";
  } else if (definition_of(stages.gating).stages[0].gates.count * width > most_columns) {
    path.why_not_fused = "fusing pays up to 256 hidden channels in a GRU, and 128 in an LSTM";
  }
  path.hops = stages.filter.hops > 0;
  path.tiles = path.fused() && hops_in_tiles(steps.graph(0), stages.filter);
  path.resident =
      path.fused() && ctx.settings().grid.shards == 1 &&
      std::max<std::int64_t>(steps.widest().placement().rows(), 1) <= ctx.resident_nodes() &&
      has_bounded_hops(steps, stages.filter);
  // On a small graph, the launches of each step's product would cost more than wide inputs do.
  const std::int64_t most_inputs = std::max<std::int64_t>(width, path.resident ? 64 : 32);
  const bool projects =
      padded_width(stages.input.dim(0)) > most_inputs || inputs_want_gradient(steps);
  path.projects = projects && path.fused();
  // Where the inputs come as products, the stages multiply only a column of ones.
  path.shape = {gates, static_cast<int>(width), static_cast<int>(stages.filter.terms()),
                static_cast<int>(padded_width(projects ? 0 : stages.input.dim(0)))};
  path.narrow = path.fused() && !path.resident && ctx.fused_parts(path.shape) > 0;
  if (path.fused() && !path.narrow && !stages.has_own) --path.shape.terms;
  return path;
}

std::string CellPath::describe() const {
  std::string text = fused() ? "fused" : "with library products";
  if (resident) text += " and resident";
  if (hops) text += tiles ? ", on tiles of the graph" : ", on sparse products";
  return fused() ? text : text + ", since " + std::string(why_not_fused);
}

std::string_view why_not_fused(const Stages& stages, const Steps& steps) {
  return choose_path(stages, steps).why_not_fused;
}

}  // namespace halograph
