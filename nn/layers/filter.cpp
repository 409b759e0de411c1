#include <fmt/format.h>

#include <halograph/parallel/propagator.hpp>
#include <halograph/parallel/rows.hpp>
#include <halograph/parallel/tiled_filter.hpp>

#include "layers/filter_terms.hpp"

namespace halograph {

using kernels::View;

TermAt side_by_side(View terms, Filter filter) {
  return [terms, channels = terms.cols / filter.terms()](int term) {
    return terms.columns(term * channels, channels);
  };
}

void expand_in_place(const DeviceGraph& graph, Filter filter, const TermAt& at, std::int64_t batch,
                     bool transposed) {
  // Without tiles, a pass that records will want the transposes too.
  graph.prepare(filter, graph.context().tape().recording && !hops_in_tiles(graph, filter));
  for (int chain = 0; chain < filter.chains(); ++chain) {
    const auto term = [&](int hop) { return at(filter.term(chain, hop)); };
    for (int hop = 1; hop <= filter.hops; ++hop) {
      graph.propagator(filter.matrix(chain), transposed)
          .multiply({.batch = batch,
                     .in = term(hop - 1),
                     .out = {term(hop)},
                     .alpha = filter.recurs(hop) ? 2.0 : 1.0,
                     .addend = filter.recurs(hop) ? term(hop - 2) : View{},
                     .beta = -1});
    }
  }
}

void contract_in_place(const DeviceGraph& graph, Filter filter, const TermAt& at,
                       std::int64_t batch, bool has_own, bool transposed) {
  for (int chain = 0; chain < filter.chains(); ++chain) {
    const auto term = [&](int hop) { return at(filter.term(chain, hop)); };
    for (int hop = filter.hops; hop >= 1; --hop) {
      graph.propagator(filter.matrix(chain), transposed)
          .multiply({.batch = batch,
                     .in = term(hop),
                     .out = {term(hop - 1), has_own || hop > 1 || chain > 0},
                     .alpha = filter.recurs(hop) ? 2.0 : 1.0,
                     .addend = filter.recurs(hop + 1) ? term(hop + 1) : View{},
                     .beta = -1});
    }
  }
}

/// PGT's Laplacian has no bound on a directed graph, so a tile might not hold it.
bool hops_in_tiles(const DeviceGraph& graph, Filter filter) {
  return filter.hops > 0 && graph.context().uses_tiles() && graph.has_tiles() &&
         (filter.basis != Basis::pgt_chebyshev || graph.tiled(filter, false).defined());
}

Tensor expand(const DeviceGraph& graph, Filter filter, const Tensor& x) {
  graph.placement().require_features("expand", x);
  if (filter.hops < 0) throw Error(fmt::format("expand: cannot take {} hops", filter.hops));
  return on_rows(x, [&](const Tensor& own) {
    const std::int64_t batch = own.dim(1);
    const std::int64_t channels = own.dim(2);
    Result result("expand", {own}, {own.dim(0), batch, filter.terms() * channels});
    graph.context().run(kernels::copy(own.view(), {result.view().columns(0, channels)}));
    expand_in_place(graph, filter, side_by_side(result.view(), filter), batch);
    return result.with_backward(
        [graph, filter, batch, channels, d_x = Gradient(own)](View upstream) {
          contract_in_place(graph, filter, side_by_side(upstream, filter), batch);
          graph.context().run(kernels::copy(upstream.columns(0, channels), d_x.destination()));
        });
  });
}

}  // namespace halograph
