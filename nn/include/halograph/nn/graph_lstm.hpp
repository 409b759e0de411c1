#pragma once

#include <halograph/nn/filter_cell.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// An LSTM whose products are graph filters: `lstm_step` on `E(x) W + E(h) U + b`.
/// The parameters' columns are in the order i, g, f, o, and the state is {h, c}.
class GraphLstm : public FilterCell {
 protected:
  GraphLstm(Context& ctx, const Kind& kind, const Options& options, bool peepholes);

 private:
  [[nodiscard]] std::vector<Tensor> run(const Steps& steps, State& state) const override;
  [[nodiscard]] std::vector<Tensor> run_fused(const Steps& steps, State& state,
                                              const Prepared& in) const;

  Tensor peepholes_;
};

/// Seo et al.'s cell, on Chebyshev filters, with the parameter `peepholes` `[3, hidden]`.
class GConvLstm : public GraphLstm {
 public:
  GConvLstm(Context& ctx, const Options& options, Basis basis = Basis::chebyshev)
      : GraphLstm(ctx, {"gconv_lstm", 4, 2, basis}, options, true) {}
};

/// Chen et al.'s cell, which filters its state but not its inputs. With no hops it is a plain LSTM.
class GcLstm : public GraphLstm {
 public:
  GcLstm(Context& ctx, const Options& options, Basis basis = Basis::chebyshev)
      : GraphLstm(ctx, {"gc_lstm", 4, 2, basis, false}, options, false) {}
};

}  // namespace halograph
