#pragma once

#include <halograph/kernels/tile_ops.hpp>

#include "anywhere.hpp"

/// Which gates a fused stage takes, and where their weights lie, for both back ends.
namespace halograph::kernels {

constexpr int gate_count(Stage stage) {
  return stage == Stage::gru_blend || runs_backward(stage) ? 1 : 2;
}
/// The stage's first gate, or its second.
constexpr int gate_of(const GateStage& op, int index) {
  return op.gate + index * (op.stage == Stage::gru_start ? 2 : 1);
}

/// On the way forward a backward stage's weights multiplied the state, times this gate if it is
/// set.
constexpr const std::byte* state_gate(Stage stage, const CellArrays& a) {
  return stage == Stage::gru_candidate_back ? a.gates[gru::reset] : nullptr;
}

/// The weight that multiplies channel `in` of a gate's inputs, or 0 in the padding.
HALOGRAPH_ANYWHERE float input_weight_of(const PackGates& op, int gate, int in, int out) {
  const int col = gate * op.shape.hidden + out;
  if (in < op.input_weight.rows) return op.input_weight.row<float>(in)[col];
  return in == op.input_weight.rows ? op.bias.row<float>(0)[col] : 0;
}

HALOGRAPH_ANYWHERE float state_weight_of(const PackGates& op, int gate, int term, int in, int out) {
  return op.state_weight.row<float>(term * op.shape.hidden + in)[gate * op.shape.hidden + out];
}

/// `slot` 0 is the inputs, and slot k + 1 is term k.
HALOGRAPH_ANYWHERE void put_gradient(const SumGateParts& op, int gate, int slot, int in, int out,
                                     float value) {
  const std::int64_t inputs = op.input_weight.view.rows;
  if (slot == 0 && in > inputs) return;
  const Destination& to = slot > 0 ? op.state_weight : (in < inputs ? op.input_weight : op.bias);
  const int row = slot > 0 ? (slot - 1) * op.shape.hidden + in : (in < inputs ? in : 0);
  float& sum = to.view.row<float>(row)[gate * op.shape.hidden + out];
  sum = to.accumulate ? sum + value : value;
}

}  // namespace halograph::kernels
