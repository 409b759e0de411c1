#include <halograph/core/op.hpp>

#include "cells/fused_steps.hpp"

namespace halograph {

using kernels::Stage;
namespace gru = kernels::gru;

class FusedGru::Step : public FusedStep {
 public:
  /// `earlier` is the step whose result `state` is, if that is in this sequence.
  Step(const Inputs& inputs, const Tensor& state, Step* earlier)
      : FusedStep(inputs, state, !state.defined(), earlier),
        earlier_(d_state_.wanted() ? earlier : nullptr) {}

  void forward(float* after) {
    const bool keep = keeps_ || after == nullptr;
    if (keep) gates_[gru::candidate] = stored();
    if (keep || !from_zeros_) gates_[gru::update] = stored();
    if (from_zeros_) return run(Stage::gru_start, gru::update, nullptr, arrays_up_to(after));
    gates_[gru::reset] = stored();
    const Buffer gated = stored();
    kernels::CellArrays all = arrays_up_to(after);
    all.carried = gated.data();
    run(Stage::gru_gates, gru::update, all.stored_before, all);
    run(Stage::gru_blend, gru::candidate, all.carried, all);
    if (!keep) gates_ = {};
  }

  void backward(kernels::View upstream) {
    if (!gates_[gru::candidate].defined()) forward(nullptr);
    const bool blended = carried_.defined();
    if (!blended && !from_zeros_) carried_ = stored();
    kernels::CellArrays all = arrays();
    all.carried = carried_.data();
    all.d_after = upstream.row<float>(0);
    if (!blended) run(kernels::CellEdge::gru_back, all);
    if (from_zeros_) {
      // The reset gate multiplies the state, so at zeros it has no gradient.
      for (const int gate : {gru::candidate, gru::update})
        run(Stage::inputs_back, gate, all.gates[gate], all);
    } else {
      through_the_state(all);
    }
    finish_backward();
  }

 private:
  void through_the_state(kernels::CellArrays all) {
    const kernels::Destination d_state = d_state_.destination();
    all.d_before = d_state.view.row<float>(0);
    all.accumulate = d_state.accumulate;
    run(Stage::gru_candidate_back, gru::candidate, all.gates[gru::candidate], all);
    run(Stage::gate_back, gru::update, all.gates[gru::update], all);
    // No other use of that state is left on the tape, so its gradient is now complete.
    if (earlier_ != nullptr && earlier_->gates_[gru::candidate].defined()) {
      earlier_->carried_ = carried_;
      const kernels::CellArrays theirs = earlier_->arrays();
      all.earlier_before = theirs.stored_before;
      all.earlier_update = theirs.gates[gru::update];
      all.earlier_candidate = theirs.gates[gru::candidate];
    }
    run(Stage::last_back, gru::reset, all.gates[gru::reset], all);
  }

  Buffer carried_;
  Step* earlier_;  ///< The tape keeps it for longer than this one.
};

Tensor FusedGru::step(const FusedStep::Inputs& inputs, const Tensor& state, std::int64_t hidden) {
  Result result("GraphGru", {inputs.terms, state, inputs.addend, inputs.cell->weight()},
                {inputs.terms.dim(0), inputs.terms.dim(1), hidden});
  const bool follows = state.defined() && state.view() == latest_.view();
  const auto step = std::make_shared<Step>(inputs, state, follows ? latest_step_.get() : nullptr);
  latest_step_ = step;
  step->forward(result.view().row<float>(0));
  latest_ = result.with_backward([step](kernels::View upstream) { step->backward(upstream); });
  return latest_;
}

}  // namespace halograph
