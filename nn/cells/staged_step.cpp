#include "cells/staged_step.hpp"

namespace halograph {

using kernels::as_reals;
using kernels::CellArrays;
using kernels::View;

std::shared_ptr<Peepholes> Peepholes::of(const Tensor& weights, std::int64_t rows) {
  auto own = std::make_shared<Peepholes>();
  own->weights_ = weights;
  own->d_weights_ = Gradient(weights);
  own->groups_ = (rows + kernels::CellMap::rows_together - 1) / kernels::CellMap::rows_together;
  if (!own->d_weights_.wanted()) return own;
  // Recorded before the steps, so it runs after all of theirs.
  weights.context().tape().entries.emplace_back([own] {
    if (!own->sums_.defined()) return;
    own->sums_.context().run(
        kernels::ColumnSum{own->sums_.view(), own->d_weights_.destination().flat()});
  });
  return own;
}

kernels::Real* Peepholes::sums() {
  if (d_weights_.wanted() && !sums_.defined())
    sums_ = Tensor::zeros(weights_.context(), {groups_, weights_.size()});
  return as_reals(sums_.view());
}

std::shared_ptr<StagedStep> StagedStep::run(const Plan& plan, StepInputs inputs, State& state,
                                            StagedStep* earlier) {
  const std::vector<Tensor> sources = {
      inputs.terms,  state.front(),           state.back(),
      inputs.addend, plan.products->weight(), plan.peepholes->weights()};
  const Shape shape = {inputs.terms.dim(0), inputs.batch(), plan.width};
  Result after("cell", sources, shape);
  const View values = after.view();
  auto step = std::make_shared<StagedStep>(plan, std::move(inputs), state, earlier);
  step->result_ = values.data;
  if (!plan.definition.has_memory) {
    step->forward(&values, {});
    state[0] = after.with_backward([step](View upstream) { step->backward(upstream, {}); });
    return step;
  }
  Result memory("cell", sources, shape);
  step->forward(&values, memory.view());
  state = with_joint_backward({after, memory}, [step](const State& upstream) {
    step->backward(upstream[0].view(), upstream[1].view());
  });
  return step;
}

StagedStep::StagedStep(const Plan& plan, StepInputs inputs, const State& state, StagedStep* earlier)
    : plan_(plan),
      in_(std::move(inputs)),
      d_addend_(in_.addend),
      from_zeros_(!state[0].defined()),
      keeps_(context().tape().recording && !plan.recompute) {
  const CellDefinition& cell = plan.definition;
  for (const StageDefinition& stage : from_zeros_ ? std::span(&cell.from_zeros, 1) : cell.stages)
    work_.at(stage_count_++) = {&stage, from_zeros_};
  for (std::size_t i = 0; i < state.size(); ++i) {
    state_.at(i) = state[i].detach();
    d_state_.at(i) = Gradient(state[i]);
  }
  if (from_zeros_ && cell.has_memory)
    state_.fill(Tensor::zeros(context(), {in_.terms.view().rows, plan.width}));
  if (!state_[0].defined()) return;

  stored_state_.view = state_[0].view();
  // The state may have gained or lost rows since that step.
  const bool follows = earlier != nullptr && earlier->result_ == stored_state_.view.data &&
                       earlier->in_.terms.dim(0) == in_.terms.dim(0);
  if (follows && d_state_[0].wanted() && !cell.has_memory) earlier_ = earlier;
  if (!stores_bf16(context())) return;
  stored_state_ = follows ? std::exchange(earlier->stored_after_, {}) : stored();
  if (!follows) context().run(kernels::Copies().add(state_[0].view(), {stored_state_.view}));
}

StoredMatrix StagedStep::stored(int arrays) const {
  return {context(), in_.terms.view().rows, arrays * plan_.width, stores_bf16(context())};
}

CellArrays StagedStep::arrays() const {
  CellArrays all{.before = as_reals(state_[0].view()),
                 .presence = as_reals(in_.graph.presence().view()),
                 .stored_before = stored_state_.view.data,
                 .memory = {.before = as_reals(state_[1].view()),
                            .peepholes = as_reals(plan_.peepholes->weights().view())}};
  for (const StageWork& work : std::span(work_).first(stage_count_)) {
    const View& gates = work.gates.view;
    const std::int64_t apart = plan_.width * gates.element_bytes;
    for (int i = 0; gates.data != nullptr && i < work.definition->gates.count; ++i) {
      all.gates.at(work.definition->gates.at(i)) = gates.data + i * apart;
      all.gate_strides.at(work.definition->gates.at(i)) = static_cast<std::int32_t>(gates.stride);
    }
  }
  return all;
}

void StagedStep::forward(const View* after, const View& memory_after) {
  has_gates_ = keeps_ || after == nullptr;
  const StoredMatrix carried = stage_count_ > 1 ? stored() : StoredMatrix();
  if (after != nullptr && stores_bf16(context())) stored_after_ = stored();
  for (StageWork& work : stages()) {
    // The last stage stores its gates for the backward pass alone.
    const bool spared = !has_gates_ && &work == &stages().back();
    if (!spared || plan_.products->works_in_gates())
      work.gates = stored(work.definition->gates.count);
    CellArrays all = arrays();
    for (int i = 0; spared && i < work.definition->gates.count; ++i)
      all.gates.at(work.definition->gates.at(i)) = nullptr;
    all.carried = carried.view.data;
    work.keeps = has_gates_;
    if (after != nullptr) {
      all.after = as_reals(*after);
      all.stored_after = stored_after_.view.data;
      all.memory.after = as_reals(memory_after);
    }
    plan_.products->forward(in_, work, &work == work_.data() ? all.stored_before : all.carried,
                            all);
    if (!has_gates_) work.operand = {};
  }
  for (StageWork& work : stages()) {
    if (!has_gates_) work.gates = {};
  }
}

void StagedStep::backward(const View& d_after, const View& d_memory_after) {
  if (!has_gates_) forward(nullptr, {});
  const bool begun = carried_.memory.defined();
  if (!begun && !from_zeros_) carried_ = stored();
  CellArrays all = arrays();
  all.carried = carried_.view.data;
  all.d_after = as_reals(d_after);
  const kernels::Destination d_memory = d_state_[1].destination();
  all.memory.d_after = as_reals(d_memory_after);
  all.memory.d_before = as_reals(d_memory.view);
  all.memory.accumulate = d_memory.accumulate;
  all.memory.d_peepholes = plan_.peepholes->sums();
  if (!begun) {
    context().run(kernels::CellMap{plan_.definition.first_backward, stores_bf16(context()),
                                   static_cast<int>(plan_.width), in_.terms.dim(0), in_.batch(),
                                   all});
  }

  const kernels::Destination d_state = d_state_[0].destination();
  all.d_before = as_reals(d_state.view);
  all.accumulate = d_state.accumulate;
  // No other use of that state is left on the tape, so this step completes its gradient.
  if (earlier_ != nullptr && earlier_->has_gates_) {
    namespace gru = kernels::gru;
    earlier_->carried_ = carried_;
    const CellArrays theirs = earlier_->arrays();
    all.earlier_before = theirs.stored_before;
    all.earlier_update = theirs.gates[gru::update];
    all.earlier_candidate = theirs.gates[gru::candidate];
    all.earlier_strides = {theirs.gate_strides[gru::update], theirs.gate_strides[gru::candidate]};
  }
  for (std::size_t i = stage_count_; i-- > 0;) {
    plan_.products->backward(in_, work_.at(i), i > 0 || d_state_[0].wanted(), all);
    work_.at(i).operand = {};
  }
  if (d_addend_.wanted()) pass_to_addend(all);
}

/// A gate that the step left out has no gradient.
void StagedStep::pass_to_addend(const CellArrays& all) const {
  const auto [sums, accumulate] = d_addend_.destination();
  const std::int64_t bytes = work_[0].gates.view.element_bytes;
  kernels::Copies copies;
  for (int gate = 0; gate < plan_.definition.gates; ++gate) {
    copies.add({all.gates.at(gate), sums.rows, plan_.width, all.gate_strides.at(gate), bytes},
               {sums.columns(gate * plan_.width, plan_.width), accumulate});
  }
  context().run(copies);
}

}  // namespace halograph
