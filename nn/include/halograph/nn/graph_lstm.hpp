#pragma once

#include <halograph/nn/filter_cell.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// An LSTM whose products are graph filters: `lstm_step` on `E(x) W + E(h) U + b`.
/// The parameters' columns are in the order i, g, f, o, and the state is {h, c}.
class GraphLstm : public FilterCell {
 protected:
  using FilterCell::FilterCell;
};

/// Seo et al.'s cell, on Chebyshev filters, with the parameter `peepholes` `[3, hidden]`.
class GConvLstm : public GraphLstm {
 public:
  GConvLstm(Context& ctx, const Options& options, Basis basis = Basis::chebyshev)
      : GraphLstm(ctx,
                  {.name = "gconv_lstm", .basis = basis, .gating = Gating::lstm, .peepholes = true},
                  options) {}
};

/// Chen et al.'s cell, which filters its state but not its inputs. With no hops it is a plain LSTM.
class GcLstm : public GraphLstm {
 public:
  GcLstm(Context& ctx, const Options& options, Basis basis = Basis::chebyshev)
      : GraphLstm(
            ctx,
            {.name = "gc_lstm", .basis = basis, .gating = Gating::lstm, .filters_inputs = false},
            options) {}
};

}  // namespace halograph
