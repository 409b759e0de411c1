#include <halograph/core/op.hpp>

#include "cells/fused_steps.hpp"

namespace halograph {

using kernels::Stage;
namespace lstm = kernels::lstm;

struct FusedLstm::Peepholes {
  Tensor weights;
  std::int64_t rows = 0;
  Tensor sums{};  ///< Each row's share of their gradient, over the steps so far.

  float* started_sums() {
    if (weights.defined() && !sums.defined())
      sums = Tensor::zeros(weights.context(), {rows, weights.size()});
    return sums.view().row<float>(0);
  }
};

class FusedLstm::Step : public FusedStep {
 public:
  Step(const Inputs& inputs, const Tensor& state, bool from_zeros, Step* earlier,
       std::shared_ptr<Peepholes> peepholes)
      : FusedStep(inputs, state, from_zeros, earlier), peepholes_(std::move(peepholes)) {}

  void forward(float* after) {
    for (Buffer& gate : gates_) gate = stored();
    kernels::CellArrays all = arrays_up_to(after);
    all.memory = {.before = memory_in(all.before),
                  .after = memory_in(after),
                  .peepholes = peepholes_->weights.view().row<float>(0)};
    run(Stage::lstm_input, lstm::input, all.stored_before, all);
    run(Stage::lstm_output, lstm::forget, all.stored_before, all);
    if (!keeps_ && after != nullptr) gates_ = {};
  }

  void backward(kernels::View upstream) {
    if (!gates_[0].defined()) forward(nullptr);
    const Buffer carried = stored();
    const kernels::Destination d_state = d_state_.destination();
    kernels::CellArrays all = arrays();
    all.carried = carried.data();
    all.d_after = upstream.row<float>(0);
    all.d_before = d_state.view.row<float>(0);
    all.accumulate = d_state.accumulate;
    all.memory = {.before = memory_in(all.before),
                  .d_after = memory_in(all.d_after),
                  .d_before = memory_in(all.d_before),
                  .peepholes = peepholes_->weights.view().row<float>(0),
                  .d_peepholes = peepholes_->started_sums()};
    run(kernels::CellEdge::lstm_back, all);
    for (int gate = 0; gate <= lstm::output; ++gate) {
      const Stage stage = gate == lstm::output ? Stage::last_back : Stage::gate_back;
      run(from_zeros_ ? Stage::inputs_back : stage, gate, all.gates[gate], all);
    }
    finish_backward();
  }

 private:
  template <class Element>
  Element* memory_in(Element* state) const {
    return state == nullptr ? nullptr : state + size();
  }

  std::shared_ptr<Peepholes> peepholes_;
};

FusedLstm::FusedLstm(const Tensor& peepholes, std::int64_t rows)
    : peepholes_(std::make_shared<Peepholes>(Peepholes{peepholes, rows})) {
  const Gradient gradient(peepholes);
  if (!gradient.wanted()) return;
  // Recorded before the steps, so it runs after all of theirs.
  peepholes.context().tape().entries.emplace_back([own = peepholes_, gradient] {
    if (own->sums.defined())
      own->sums.context().run(kernels::ColumnSum{own->sums.view(), gradient.destination().flat()});
  });
}

Tensor FusedLstm::step(const FusedStep::Inputs& inputs, const Tensor& state, std::int64_t hidden) {
  const Shape shape = {2, inputs.terms.dim(0), inputs.terms.dim(1), hidden};
  Result result("GraphLstm", {inputs.terms, state, inputs.addend, inputs.cell->weight()}, shape);
  const bool follows = state.defined() && state.view() == latest_.view();
  const auto step = std::make_shared<Step>(
      inputs, state.defined() ? state : Tensor::zeros(result.context(), shape), !state.defined(),
      follows ? latest_step_.get() : nullptr, peepholes_);
  latest_step_ = step;
  step->forward(result.view().row<float>(0));
  latest_ = result.with_backward([step](kernels::View upstream) { step->backward(upstream); });
  return latest_;
}

}  // namespace halograph
