#pragma once

#include <halograph/kernels/tile_ops.hpp>

#include "anywhere.hpp"

/// Where a fused product's weights and their gradients lie, for both back ends.
namespace halograph::kernels {

/// The weight from channel `in` of a term, or of the inputs if that is -1, to a gate's channel
/// `out`. The bias follows the inputs' rows. It is 0 past their ends.
HALOGRAPH_ANYWHERE float weight_of(const PackGates& op, int term, int in, int gate, int out) {
  const GateShape& shape = op.shape;
  if (out >= shape.hidden || in >= (term < 0 ? op.input_weight.rows + 1 : shape.channels)) return 0;
  const int column = gate * shape.hidden + out;
  if (term >= 0) return op.state_weight.row<float>(term * shape.channels + in)[column];
  if (in < op.input_weight.rows) return op.input_weight.row<float>(in)[column];
  return op.bias.data == nullptr ? 0 : op.bias.row<float>(0)[column];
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
