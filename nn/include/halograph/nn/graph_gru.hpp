#pragma once

#include <halograph/nn/filter_cell.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A GRU whose products are graph filters. With E for `expand`:
///
///     u  = sigmoid(E(x) Wu + E(h) Uu + bu)
///     r  = sigmoid(E(x) Wr + E(h) Ur + br)
///     h' = u h + (1 - u) tanh(E(x) Wc + E(r h) Uc + bc)
///
/// The parameters' columns are in the order u, r, c. Its state is its output, so it also takes that
/// as one tensor, which is undefined at the start.
class GraphGru : public FilterCell {
 public:
  GraphGru(Context& ctx, Basis basis, const Options& options);

  using Cell::unroll;
  [[nodiscard]] std::vector<Tensor> unroll(const Steps& steps, const Tensor& state) const;
  /// One step.
  [[nodiscard]] Tensor operator()(const DeviceGraph& graph, const Tensor& x,
                                  const Tensor& state = {}) const;
};

/// Seo et al.'s cell, on Chebyshev filters.
class GConvGru : public GraphGru {
 public:
  GConvGru(Context& ctx, const Options& options, Basis basis = Basis::chebyshev)
      : GraphGru(ctx, basis, options) {}
};

/// Li et al.'s cell, on random walks in both directions.
class DcrnnCell : public GraphGru {
 public:
  DcrnnCell(Context& ctx, const Options& options) : GraphGru(ctx, Basis::diffusion, options) {}
};

}  // namespace halograph
