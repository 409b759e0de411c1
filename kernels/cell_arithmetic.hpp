#pragma once

#include <type_traits>

#include <halograph/kernels/cell_ops.hpp>

#include "anywhere.hpp"

/// The formulas of a GRU and an LSTM, for every path on both back ends.
///
/// `At` stands for some channels of one row. It loads and stores them as an `At::Value`, and knows
/// whether their node is present. `in_rows(stride, column)` gives the same channels of a wider
/// array, and `in_gate(stride)` those of a gate.
namespace halograph::kernels {

template <class At>
HALOGRAPH_ANYWHERE typename At::Value load_gate(const CellArrays& a, const At& at, int gate) {
  return at.in_gate(a.gate_strides[gate]).load(a.gates[gate]);
}

template <class At>
HALOGRAPH_ANYWHERE void store_gate(const CellArrays& a, const At& at, int gate,
                                   const typename At::Value& value) {
  if (a.gates[gate] != nullptr) at.in_gate(a.gate_strides[gate]).store(a.gates[gate], value);
}

/// The memory's weight in a gate.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE Value peephole(const CellArrays& a, const At& at, int index) {
  if (a.memory.peepholes == nullptr) return Value(0);
  return at.in_rows(0, index * at.hidden).load(a.memory.peepholes);
}

template <class At>
HALOGRAPH_ANYWHERE void store_after(const CellArrays& a, const At& at,
                                    const typename At::Value& after) {
  if (a.after != nullptr) at.store(a.after, after);
  if (a.stored_after != nullptr) at.store(a.stored_after, after);
}

/// A shut update gate keeps an absent node's state, and passes its gradient straight through.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE Value update_gate(const CellArrays& a, const At& at,
                                     const typename At::Value& product) {
  return at.present(a.presence) ? At::logistic(product) : Value(1);
}

template <class At, class Value>
HALOGRAPH_ANYWHERE void lstm_forward(const CellArrays& a, const At& at,
                                     const std::array<Value, 4>& products) {
  const Value before = at.load(a.memory.before);
  const Value input = at.present(a.presence)
                          ? At::logistic(products[lstm::input] + peephole(a, at, 0) * before)
                          : Value(0);
  const Value candidate = At::tanh(products[lstm::candidate]);
  const Value forget = update_gate(a, at, products[lstm::forget] + peephole(a, at, 1) * before);
  const Value memory = forget * before + input * candidate;
  const Value output = At::logistic(products[lstm::output] + peephole(a, at, 2) * memory);
  store_gate(a, at, lstm::input, input);
  store_gate(a, at, lstm::candidate, candidate);
  store_gate(a, at, lstm::forget, forget);
  store_gate(a, at, lstm::output, output);
  if (a.after != nullptr) at.store(a.memory.after, memory);
  store_after(a, at, at.present(a.presence) ? output * At::tanh(memory) : at.load(a.before));
}

/// `product(i)` is that of the stage's gate i. All loads come before the first store, so that a GPU
/// can issue them together.
template <class At, class Product, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void finish_forward(Stage stage, const CellArrays& a, const At& at,
                                       const Product& product) {
  const Value first = product(0);
  if (stage == Stage::gru_blend) {
    const Value update = load_gate(a, at, gru::update);
    const Value before = at.load(a.before);
    const Value candidate = At::tanh(first);
    store_gate(a, at, gru::candidate, candidate);
    return store_after(a, at, update * before + (Value(1) - update) * candidate);
  }
  const Value second = product(1);
  if (stage == Stage::gru_gates) {
    const Value before = at.load(a.stored_before);
    store_gate(a, at, gru::update, update_gate(a, at, first));
    const Value reset = At::logistic(second);
    store_gate(a, at, gru::reset, reset);
    at.store(a.carried, reset * before);
  } else if (stage == Stage::gru_start) {
    const Value update = update_gate(a, at, first);
    const Value candidate = At::tanh(second);
    store_gate(a, at, gru::update, update);
    store_gate(a, at, gru::candidate, candidate);
    store_after(a, at, (Value(1) - update) * candidate);
  } else {
    lstm_forward(a, at, std::array{first, second, product(2), product(3)});
  }
}

/// From a GRU state's gradient to those of the products that were blended into it.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void blend_backward(const At& at, const typename At::Value& gradient,
                                       const std::byte* before_array, std::byte* update_array,
                                       std::byte* candidate_array,
                                       std::array<std::int32_t, 2> strides, std::byte* carried) {
  const At in_update = at.in_gate(strides[0]);
  const At in_candidate = at.in_gate(strides[1]);
  const Value update = in_update.load(update_array);
  const Value candidate = in_candidate.load(candidate_array);
  const bool zeros = before_array == nullptr;
  // Zeros by a factor, since a branch would keep the loads from overlapping.
  const At in_before = at.in_gate(zeros ? strides[0] : at.hidden);
  const Value before = Value(zeros ? 0 : 1) * in_before.load(zeros ? update_array : before_array);
  const Value opened = gradient * (Value(1) - update);
  if (!zeros) at.store(carried, gradient * update);
  in_update.store(update_array, opened * update * (before - candidate));
  in_candidate.store(candidate_array, opened * (Value(1) - candidate) * (Value(1) + candidate));
}

template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void lstm_backward(const CellArrays& a, const At& at) {
  const MemoryArrays& m = a.memory;
  const auto or_zeros = [&](const Real* array) {
    return array == nullptr ? Value(0) : at.load(array);
  };
  const Value one(1);
  const Value input = load_gate(a, at, lstm::input);
  const Value candidate = load_gate(a, at, lstm::candidate);
  const Value forget = load_gate(a, at, lstm::forget);
  const Value output = load_gate(a, at, lstm::output);
  const Value before = at.load(m.before);
  const Value d_after = or_zeros(a.d_after);
  const Value d_later = or_zeros(m.d_after);
  const Value d_so_far = or_zeros(m.accumulate ? m.d_before : nullptr);
  const std::array<Value, 3> seen = {peephole(a, at, 0), peephole(a, at, 1), peephole(a, at, 2)};

  const Value memory = forget * before + input * candidate;
  const Value shown = At::tanh(memory);
  const Value d_state = at.present(a.presence) ? d_after : Value(0);
  const Value d_output = d_state * shown * output * (one - output);
  const Value d_memory = d_later + d_output * seen[2] + d_state * output * (one - shown * shown);
  const Value d_input = d_memory * candidate * input * (one - input);
  const Value d_forget = d_memory * before * forget * (one - forget);
  store_gate(a, at, lstm::input, d_input);
  store_gate(a, at, lstm::candidate, d_memory * input * (one - candidate * candidate));
  store_gate(a, at, lstm::forget, d_forget);
  store_gate(a, at, lstm::output, d_output);
  if (a.carried != nullptr) at.store(a.carried, d_after - d_state);
  if (m.d_before != nullptr)
    at.store(m.d_before, d_memory * forget + d_input * seen[0] + d_forget * seen[1] + d_so_far);
  if (m.d_peepholes != nullptr)
    at.add_over_rows(m.d_peepholes, {d_input * before, d_forget * before, d_output * memory});
}

/// What a backward stage's weights multiplied on the way forward.
template <class At>
HALOGRAPH_ANYWHERE typename At::Value multiplied(Stage stage, const CellArrays& a, const At& at) {
  if (stage != Stage::gru_candidate_back) return at.load(a.stored_before);
  return at.load(a.stored_before) * load_gate(a, at, gru::reset);
}

/// `product` is the gradient of what the stage's weights multiplied. Each branch has all of its own
/// loads, so that a GPU can issue them together.
template <class At, class Value = typename At::Value>
HALOGRAPH_ANYWHERE void finish_backward(Stage stage, const CellArrays& a, const At& at,
                                        typename At::Value product) {
  if (stage == Stage::gru_candidate_back) {
    const Value carried = at.load(a.carried);
    const Value reset = load_gate(a, at, gru::reset);
    const Value before = at.load(a.stored_before);
    at.store(a.carried, carried + product * reset);
    return store_gate(a, at, gru::reset, product * before * reset * (Value(1) - reset));
  }
  if (a.d_before == nullptr) return;
  if (a.accumulate) product = product + at.load(a.d_before);
  if (stage == Stage::plain) return at.store(a.d_before, product);
  if (a.earlier_update == nullptr) return at.store(a.d_before, at.load(a.carried) + product);
  blend_backward(at, at.load(a.carried) + product, a.earlier_before, a.earlier_update,
                 a.earlier_candidate, a.earlier_strides, a.carried);
}

template <Stage Kind, class At>
HALOGRAPH_ANYWHERE void apply_stage(const CellMap& op, const At& at) {
  const CellArrays& a = op.arrays;
  const auto product = [&](int index) {
    return at.in_rows(op.products.stride, index * op.hidden).load(op.products.data);
  };
  if constexpr (Kind == Stage::lstm_back) {
    lstm_backward(a, at);
  } else if constexpr (Kind == Stage::gru_back) {
    blend_backward(at, at.load(a.d_after), a.stored_before, a.gates[gru::update],
                   a.gates[gru::candidate],
                   {a.gate_strides[gru::update], a.gate_strides[gru::candidate]}, a.carried);
  } else if constexpr (runs_backward(Kind)) {
    finish_backward(Kind, a, at, product(0));
  } else {
    finish_forward(Kind, a, at, product);
  }
}

/// How many gates' products a stage finishes.
constexpr int gate_count(Stage stage) {
  if (stage == Stage::lstm) return 4;
  return stage == Stage::gru_start || stage == Stage::gru_gates ? 2 : 1;
}

/// Calls `visit` with the stage of a CellMap as a constant.
template <class Visit>
void select_stage(Stage stage, const Visit& visit) {
  const auto among = [&]<Stage... Kinds>() {
    ((stage == Kinds ? visit(std::integral_constant<Stage, Kinds>()) : void()), ...);
  };
  using S = Stage;
  among.template operator()<S::gru_start, S::gru_gates, S::gru_blend, S::lstm,
                            S::gru_candidate_back, S::last_back, S::gru_back, S::lstm_back>();
}

}  // namespace halograph::kernels
