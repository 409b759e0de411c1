#include "cells/fused_cell.hpp"

#include <utility>

#include <halograph/core/op.hpp>

namespace halograph {

FusedCell::FusedCell(const kernels::GateShape& shape, Filter filter, const Weights& weights,
                     std::int64_t tasks)
    : shape_(shape),
      filter_(filter),
      weights_(weights),
      part_count_(static_cast<int>(
          std::min<std::int64_t>(weights.bias.context().fused_parts(shape), 1 + tasks / 4))),
      packed_(Tensor::empty(weights.bias.context(), {shape.packed_size()})) {
  packed_.context().run(kernels::PackGates{shape, weights.input.view(), weights.state.view(),
                                           weights.bias.view(), packed_.view().data});
}

std::shared_ptr<FusedCell> FusedCell::of(const kernels::GateShape& shape, Filter filter,
                                         const Weights& weights, std::int64_t tasks) {
  Tape& tape = weights.bias.context().tape();
  if (!tape.recording) return std::make_shared<FusedCell>(shape, filter, weights, tasks);
  std::shared_ptr<void>& known =
      tape.shared[{weights.state.view().data, weights.input.view().data}];
  if (known) return std::static_pointer_cast<FusedCell>(known);
  auto cell = std::make_shared<FusedCell>(shape, filter, weights, tasks);
  known = cell;
  // Recorded before the steps, so it runs after all of theirs.
  tape.entries.emplace_back([cell, input = Gradient(weights.input), state = Gradient(weights.state),
                             bias = Gradient(weights.bias)] {
    if (!cell->parts_.defined()) return;
    cell->parts_.context().run(kernels::SumGateParts{cell->shape_, cell->started_parts(),
                                                     cell->part_count_, input.destination(),
                                                     state.destination(), bias.destination()});
    cell->parts_ = {};
  });
  return cell;
}

float* FusedCell::started_parts() {
  if (!parts_.defined())
    parts_ = Tensor::zeros(packed_.context(), {part_count_ * shape_.part_size()});
  return parts_.view().row<float>(0);
}

FusedStep::FusedStep(Inputs inputs, const Tensor& state, bool from_zeros, FusedStep* earlier)
    : from_zeros_(from_zeros),
      keeps_(inputs.graph.context().tape().recording && !inputs.recompute),
      state_(state.detach()),
      d_state_(state),
      in_(std::move(inputs)),
      d_addend_(in_.addend) {
  if (earlier != nullptr) stored_state_ = std::exchange(earlier->stored_after_, {});
  if (!narrows() || stored_state_.defined() || !state.defined()) return;
  stored_state_ = stored();
  run(kernels::CellEdge::store_state, arrays());
}

Buffer FusedStep::stored() const {
  return {context(), static_cast<std::size_t>(size() * context().stored_bytes())};
}

kernels::CellArrays FusedStep::arrays() const {
  return {.before = state_.view().row<float>(0),
          .presence = in_.graph.presence().view().row<float>(0),
          .stored_before = narrows() ? stored_state_.data() : state_.view().data,
          .gates = {gates_[0].data(), gates_[1].data(), gates_[2].data(), gates_[3].data()}};
}

kernels::CellArrays FusedStep::arrays_up_to(float* after) {
  kernels::CellArrays all = arrays();
  all.after = after;
  if (after != nullptr && narrows()) {
    stored_after_ = stored();
    all.stored_after = stored_after_.data();
  }
  return all;
}

void FusedStep::run(kernels::Stage stage, int gate, const std::byte* x,
                    const kernels::CellArrays& all) const {
  FusedCell& cell = *in_.cell;
  const bool backward = runs_backward(stage);
  const std::int64_t batch = in_.terms.dim(1);
  kernels::GateStage op{.stage = stage,
                        .gate = gate,
                        .shape = cell.shape_,
                        .term_count = from_zeros_ ? (x == nullptr ? 0 : 1) : cell.shape_.terms,
                        .inputs = in_.terms.view().row<float>(0),
                        .addend = backward ? nullptr : in_.addend.view().row<float>(0),
                        .packed = cell.packed_.view().data,
                        .arrays = all,
                        .parts = backward ? cell.started_parts() : nullptr,
                        .part_count = cell.part_count_};
  const auto consume = [&](const kernels::TileRows& rows, const decltype(op.terms)& terms) {
    op.rows = rows;
    op.terms = terms;
    context().run(op);
  };
  // A state of zeros has only zeros for terms, so no hop is taken in either direction.
  if (from_zeros_) return consume(in_.graph.tiled(cell.filter_, false).all_rows(batch), {{{x}}});
  in_.graph.tiled(cell.filter_, backward).apply(x, batch, cell.shape_.hidden, consume);
}

void FusedStep::run(kernels::CellEdge edge, const kernels::CellArrays& all) const {
  context().run(kernels::CellMap{
      edge, in_.cell->shape_, in_.terms.dim(0), in_.terms.dim(1), all,
      edge == kernels::CellEdge::addend_back ? d_addend_.destination() : kernels::Destination{}});
}

void FusedStep::finish_backward() const {
  if (d_addend_.wanted()) run(kernels::CellEdge::addend_back, arrays());
}

}  // namespace halograph
