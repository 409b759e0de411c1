#include <halograph/nn/filter_cell.hpp>

#include "cells/definitions.hpp"

namespace halograph {

FilterCell::FilterCell(Context& ctx, const Kind& kind, const Options& options)
    : Cell(name_or(ctx, options.name, kind.name),
           {options.inputs, options.hidden,
            std::vector(definition_of(kind.gating).has_memory ? 2 : 1, options.hidden)}),
      stages_{kind.gating,
              {kind.basis, options.hops},
              {kind.basis, kind.filters_inputs ? options.hops : 0}} {
  require_size(name(), "hops", options.hops, 0);
  require_size(name(), "statics", options.statics, 0);
  const std::int64_t input_rows = stages_.input_filter.terms() * inputs();
  const std::int64_t state_rows = filter().terms() * outputs();
  const std::int64_t columns = definition_of(kind.gating).gates * outputs();
  const double bound = glorot(input_rows + state_rows, outputs());
  stages_.input = add_parameter(ctx, name() + ".input_weight", {input_rows, columns}, bound);
  stages_.state = add_parameter(ctx, name() + ".state_weight", {state_rows, columns}, bound);
  stages_.bias = add_parameter(ctx, name() + ".bias", {columns}, 0);
  if (options.statics > 0)
    stages_.statics =
        add_parameter(ctx, name() + ".static_weight", {options.statics, columns}, bound);
  if (kind.peepholes)
    stages_.peepholes =
        add_parameter(ctx, name() + ".peepholes", {3, outputs()}, glorot(1, outputs()));
}

std::vector<Tensor> FilterCell::run(const Steps& steps, State& state) const {
  return run_stages(stages_, steps, state);
}

}  // namespace halograph
