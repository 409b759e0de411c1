#pragma once

#include <halograph/nn/filter.hpp>
#include <halograph/nn/steps.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// The arithmetic between a cell's products: that of `gru_step`, or of `lstm_step`.
enum class Gating { gru, lstm };

/// A GRU or LSTM whose products are graph filters. With E for `expand` and s for the statics, each
/// gate's product is
///
///     E(x) input + s statics + E(h) state + bias
///
/// `Cell::run_stages` runs it on the library's fastest kernels. The weights have a gate after a
/// gate along their columns. They may be parameters, or be computed from those.
struct Stages {
  Gating gating = Gating::gru;
  Filter filter{};        ///< Of the state.
  Filter input_filter{};  ///< With no hops, the inputs are not filtered.
  Tensor input{};         ///< `[terms * inputs, gates * hidden]`
  Tensor state{};         ///< `[terms * hidden, gates * hidden]`
  Tensor bias{};          ///< `[gates * hidden]`
  Tensor statics{};       ///< Optional `[channels of Steps::statics, gates * hidden]`.
  Tensor peepholes{};     ///< Optional, for an LSTM: `[3, hidden]`.
  /// If false, `state` has no rows for the filter's first term, which is the state itself.
  bool has_own = true;
};

/// Why each stage would take several kernels on these steps. Empty if it would take one.
[[nodiscard]] std::string_view why_not_fused(const Stages& stages, const Steps& steps);

}  // namespace halograph
