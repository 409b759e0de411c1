#pragma once

#include <halograph/nn/cell.hpp>
#include <halograph/nn/filter.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// What the GRU and the LSTM on graph filters share. With E for `expand` and s for the statics,
/// each gate's product is `E(x) W + s V + E(h) U + b`.
///
/// Parameters, with a gate after a gate along their columns: `input_weight`, `state_weight`, `bias`
/// and, with statics, `static_weight`. A filter's weight has `terms * channels` rows.
class FilterCell : public Cell {
 public:
  struct Options {
    std::int64_t inputs = 0;
    std::int64_t hidden = 64;
    int hops = 2;
    std::string name{};
    std::int64_t statics = 0;  ///< The channels of `Steps::statics`, or 0 to ignore those.
  };

  [[nodiscard]] Filter filter() const { return filter_; }
  /// Why it would take the slower, plain path on these steps. Empty if it would be fused.
  [[nodiscard]] std::string_view why_not_fused(const Steps& steps) const;

 protected:
  struct Kind {
    std::string name;
    int gates = 0;
    std::size_t state_size = 1;
    Basis basis = Basis::chebyshev;
    bool filters_inputs = true;
  };

  /// A sequence's inputs, made ready for the gates.
  struct Prepared {
    std::shared_ptr<FusedCell> fused{};  ///< None on the plain path.
    bool recompute = false;
    std::vector<Tensor> terms{};    ///< For each step. On the plain path they include the statics.
    std::vector<Tensor> addends{};  ///< For each fused step: products found beforehand, if any.
    Tensor weight{};                ///< On the plain path, for `[E(h) | terms]`.
  };

  FilterCell(Context& ctx, const Kind& kind, const Options& options);

  /// `plain_keeps` is what a plain step keeps of a row for the backward pass, besides its inputs'
  /// terms, if it can find that again.
  [[nodiscard]] Prepared prepare(const Steps& steps, std::int64_t plain_keeps) const;

 private:
  [[nodiscard]] bool projects(const Steps& steps) const;
  [[nodiscard]] kernels::GateShape gate_shape(const Steps& steps) const;
  [[nodiscard]] Prepared prepare_fused(const Steps& steps, const kernels::GateShape& shape,
                                       bool projected) const;
  [[nodiscard]] Prepared prepare_plain(const Steps& steps, std::int64_t keeps) const;
  /// `inputs` numbers and `kept_bytes` are for each row and step.
  [[nodiscard]] bool recomputes(const Steps& steps, std::int64_t inputs,
                                std::int64_t kept_bytes) const;

  int gates_;
  Filter filter_;
  Filter input_filter_;
  Tensor input_weight_;
  Tensor state_weight_;
  Tensor bias_;
  Tensor static_weight_;
};

}  // namespace halograph
