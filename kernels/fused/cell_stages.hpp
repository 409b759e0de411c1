#pragma once

#include <halograph/kernels/tile_ops.hpp>

#include "anywhere.hpp"

/// All that the fused stages know of a GRU and an LSTM, for both back ends. `At` stands for some
/// channels of one row: it loads and stores them as an `At::Value`, and knows whether their node is
/// present.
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

/// The same channels of block `index` in `[rows, count, hidden]`. `hidden` is a power of two.
template <class At>
HALOGRAPH_ANYWHERE At in_block(At at, int hidden, int count, int index) {
  const std::int64_t channel = at.first & (hidden - 1);
  at.first = (at.first - channel) * count + index * hidden + channel;
  return at;
}

/// The memory's weight in a gate.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE Value peephole(const CellArrays& a, At at, int hidden, int index) {
  at.first = index * hidden + (at.first & (hidden - 1));
  return a.memory.peepholes == nullptr ? Value(0) : at.load(a.memory.peepholes);
}

template <class At, class Value>
HALOGRAPH_ANYWHERE Value tanh_of(const Value& x) {
  return Value(2) * At::logistic(Value(2) * x) - Value(1);
}

template <class At, class Value>
HALOGRAPH_ANYWHERE void store_after(const CellArrays& a, const At& at, const Value& after) {
  if (a.after != nullptr) at.store(a.after, after);
  if (a.stored_after != nullptr) at.store(a.stored_after, after);
}

/// A shut update gate keeps an absent node's state, and passes its gradient straight through.
template <class At, class Value>
HALOGRAPH_ANYWHERE Value update_gate(const CellArrays& a, const At& at, const Value& product) {
  return at.present(a.presence) ? At::logistic(product) : Value(1);
}

/// `first` and `second` are the products of the stage's gates.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void finish_forward(Stage stage, const CellArrays& a, int hidden, const At& at,
                                       const Value& first, const Value& second) {
  if (stage == Stage::gru_gates) {
    const Value before = at.load(a.stored_before);
    at.store(a.gates[gru::update], update_gate(a, at, first));
    const Value reset = At::logistic(second);
    at.store(a.gates[gru::reset], reset);
    at.store(a.carried, reset * before);
  } else if (stage == Stage::gru_blend) {
    const Value update = at.load(a.gates[gru::update]);
    const Value before = at.load(a.before);
    const Value candidate = tanh_of<At>(first);
    if (a.gates[gru::candidate] != nullptr) at.store(a.gates[gru::candidate], candidate);
    store_after(a, at, update * before + (Value(1) - update) * candidate);
  } else if (stage == Stage::gru_start) {
    const Value update = update_gate(a, at, first);
    const Value candidate = tanh_of<At>(second);
    if (a.gates[gru::candidate] != nullptr) {
      at.store(a.gates[gru::update], update);
      at.store(a.gates[gru::candidate], candidate);
    }
    store_after(a, at, (Value(1) - update) * candidate);
  } else if (stage == Stage::lstm_input) {
    const Value seen = peephole(a, at, hidden, 0) * at.load(a.memory.before);
    at.store(a.gates[lstm::input], at.present(a.presence) ? At::logistic(first + seen) : Value(0));
    at.store(a.gates[lstm::candidate], tanh_of<At>(second));
  } else {
    const Value before = at.load(a.memory.before);
    const Value added = at.load(a.gates[lstm::input]) * at.load(a.gates[lstm::candidate]);
    const Value forget = update_gate(a, at, first + peephole(a, at, hidden, 1) * before);
    const Value memory = forget * before + added;
    const Value output = At::logistic(second + peephole(a, at, hidden, 2) * memory);
    at.store(a.gates[lstm::forget], forget);
    at.store(a.gates[lstm::output], output);
    if (a.after != nullptr) at.store(a.memory.after, memory);
    store_after(a, at, at.present(a.presence) ? output * tanh_of<At>(memory) : at.load(a.before));
  }
}

/// From a GRU state's gradient to those of the products that were blended into it.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void blend_backward(const At& at, const Value& gradient,
                                       const std::byte* before_array, std::byte* update_array,
                                       std::byte* candidate_array, std::byte* carried) {
  const Value update = at.load(update_array);
  const Value candidate = at.load(candidate_array);
  const bool zeros = before_array == nullptr;
  // Zeros by a factor, since a branch would keep the loads from overlapping.
  const Value before = Value(zeros ? 0 : 1) * at.load(zeros ? update_array : before_array);
  const Value opened = gradient * (Value(1) - update);
  if (!zeros) at.store(carried, gradient * update);
  at.store(update_array, opened * update * (before - candidate));
  at.store(candidate_array, opened * (Value(1) - candidate) * (Value(1) + candidate));
}

template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void lstm_backward(const CellArrays& a, int hidden, const At& at) {
  const Value one(1);
  const Value input = at.load(a.gates[lstm::input]);
  const Value candidate = at.load(a.gates[lstm::candidate]);
  const Value forget = at.load(a.gates[lstm::forget]);
  const Value output = at.load(a.gates[lstm::output]);
  const Value before = at.load(a.memory.before);
  const Value memory = forget * before + input * candidate;
  const Value shown = tanh_of<At>(memory);
  const Value d_after = at.load(a.d_after);
  const Value d_state = at.present(a.presence) ? d_after : Value(0);

  const Value d_output = d_state * shown * output * (one - output);
  const Value d_memory = at.load(a.memory.d_after) + d_output * peephole(a, at, hidden, 2) +
                         d_state * output * (one - shown * shown);
  const Value d_input = d_memory * candidate * input * (one - input);
  const Value d_forget = d_memory * before * forget * (one - forget);
  at.store(a.gates[lstm::input], d_input);
  at.store(a.gates[lstm::candidate], d_memory * input * (one - candidate * candidate));
  at.store(a.gates[lstm::forget], d_forget);
  at.store(a.gates[lstm::output], d_output);
  at.store(a.carried, d_after - d_state);
  if (a.memory.d_before != nullptr) {
    at.store(a.memory.d_before, d_memory * forget + d_input * peephole(a, at, hidden, 0) +
                                    d_forget * peephole(a, at, hidden, 1) +
                                    (a.accumulate ? at.load(a.memory.d_before) : Value(0)));
  }
  if (a.memory.d_peepholes == nullptr) return;
  const std::array<Value, 3> seen = {d_input * before, d_forget * before, d_output * memory};
  for (int i = 0; i < 3; ++i) {
    const At place = in_block(at, hidden, 3, i);
    place.store(a.memory.d_peepholes, place.load(a.memory.d_peepholes) + seen[i]);
  }
}

/// `product` is the gradient of what the stage's weights multiplied. Each branch has all of its own
/// loads, so that a GPU can issue them together.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void finish_backward(Stage stage, const CellArrays& a, const At& at,
                                        Value product) {
  if (stage == Stage::gru_candidate_back) {
    const Value carried = at.load(a.carried);
    const Value reset = at.load(a.gates[gru::reset]);
    const Value before = at.load(a.stored_before);
    at.store(a.carried, carried + product * reset);
    return at.store(a.gates[gru::reset], product * before * reset * (Value(1) - reset));
  }
  if (a.d_before == nullptr) return;
  if (stage == Stage::gate_back) return at.store(a.carried, at.load(a.carried) + product);
  if (a.accumulate) product = product + at.load(a.d_before);
  if (a.earlier_update == nullptr) return at.store(a.d_before, at.load(a.carried) + product);
  blend_backward(at, at.load(a.carried) + product, a.earlier_before, a.earlier_update,
                 a.earlier_candidate, a.carried);
}

template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void apply_edge(CellEdge edge, const CellMap& op, const At& at) {
  const CellArrays& a = op.arrays;
  if (edge == CellEdge::store_state) return at.store(a.stored_before, at.load(a.before));
  if (edge == CellEdge::lstm_back) return lstm_backward(a, op.shape.hidden, at);
  if (edge == CellEdge::gru_back) {
    return blend_backward(at, at.load(a.d_after), a.stored_before, a.gates[gru::update],
                          a.gates[gru::candidate], a.carried);
  }
  float* out = op.d_addend.view.row<float>(0);
  for (int gate = 0; gate < op.shape.gates; ++gate) {
    const At place = in_block(at, op.shape.hidden, op.shape.gates, gate);
    const Value own = a.gates[gate] == nullptr ? Value(0) : at.load(a.gates[gate]);
    place.store(out, op.d_addend.accumulate ? place.load(out) + own : own);
  }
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
