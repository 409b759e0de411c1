#include "cells/plain_gru.hpp"

#include <halograph/core/op.hpp>

#include "layers/filter_terms.hpp"

namespace halograph {
namespace {

using kernels::Destination;
using kernels::Formula;
using kernels::Gemm;
using kernels::Transposed;
using kernels::View;

/// The step is two stages, the gates and the candidate. Each fills one operand with
/// [its state's terms | the input's terms], hop by hop in place, and takes one dense product.
class GruStep {
 public:
  GruStep(DeviceGraph graph, Filter filter, const Tensor& inputs, const Tensor& state,
          const Tensor& weight)
      : graph_(std::move(graph)),
        ctx_(graph_.context()),
        filter_(filter),
        batch_(state.dim(1)),
        hidden_(state.dim(2)),
        weight_(weight),
        d_inputs_(inputs),
        d_state_(state),
        d_weight_(weight),
        inputs_(inputs),
        state_(state) {}

  void forward(View next, bool keep) {
    find_products();
    ctx_.run(kernels::Map{Formula::gru_blend, blend_operands(), {next}});
    if (!keep) gates_.operand = gates_.product = candidate_.operand = candidate_.product = {};
    // The first operand starts with the state.
    if (keep) inputs_ = state_ = {};
  }

  void backward(View upstream) {
    if (!gates_.product.defined()) find_products();
    const Tensor d_gates = features(2 * hidden_);
    const Tensor d_candidate = features(hidden_);
    const Tensor d_operand = features(weight_.dim(0));
    ctx_.run(kernels::MapGradient{
        Formula::gru_blend,
        blend_operands(),
        upstream,
        {Destination{head(d_gates)}, Destination{d_candidate.view()}, d_state_.destination()}});

    multiply_back(candidate_, d_candidate, d_operand, true);
    ctx_.run(kernels::MapGradient{
        Formula::gated,
        reset_operands(),
        head(d_operand),
        {Destination{d_gates.view().columns(hidden_, hidden_)}, d_state_.destination()}});

    multiply_back(gates_, d_gates, d_operand, d_state_.wanted());
    if (d_state_.wanted()) ctx_.run(kernels::copy(head(d_operand), d_state_.destination()));
  }

 private:
  struct Stage {
    std::int64_t first_column = 0;  ///< In the weight.
    Tensor operand{};
    Tensor product{};  ///< Before its activation.
  };

  void find_products() {
    gates_ = {0, features(weight_.dim(0)), features(2 * hidden_)};
    candidate_ = {2 * hidden_, features(weight_.dim(0)), features(hidden_)};
    ctx_.run(kernels::copy(state_.view(), {head(gates_.operand)}));
    multiply(gates_, inputs_.view());
    ctx_.run(kernels::Map{Formula::gated, reset_operands(), {head(candidate_.operand)}});
    multiply(candidate_, inputs_.view());
  }

  [[nodiscard]] Tensor features(std::int64_t channels) const {
    return Tensor::empty(ctx_, {graph_.placement().rows(), batch_, channels});
  }
  [[nodiscard]] View head(const Tensor& x) const { return x.view().columns(0, hidden_); }
  [[nodiscard]] View state_terms(const Tensor& operand) const {
    return operand.view().columns(0, filter_.terms() * hidden_);
  }
  [[nodiscard]] View input_terms(const Tensor& operand) const {
    const std::int64_t first = filter_.terms() * hidden_;
    return operand.view().columns(first, operand.dim(2) - first);
  }
  [[nodiscard]] static View columns_of(const Stage& stage, View weight) {
    return weight.columns(stage.first_column, stage.product.dim(2));
  }
  [[nodiscard]] std::array<View, 3> reset_operands() const {
    return {gates_.product.view().columns(hidden_, hidden_), head(gates_.operand)};
  }
  [[nodiscard]] std::array<View, 3> blend_operands() const {
    return {head(gates_.product), candidate_.product.view(), head(gates_.operand)};
  }

  void multiply(const Stage& stage, View inputs) const {
    ctx_.run(kernels::copy(inputs, {input_terms(stage.operand)}));
    expand_in_place(graph_, filter_, state_terms(stage.operand), batch_);
    ctx_.run(Gemm{stage.operand.view(), columns_of(stage, weight_.view()), {stage.product.view()}});
  }

  /// With `to_state`, leaves the gradient of the stage's state at the head of `d_operand`.
  void multiply_back(const Stage& stage, const Tensor& d_product, const Tensor& d_operand,
                     bool to_state) const {
    if (d_weight_.wanted()) {
      const Destination d_weight{columns_of(stage, d_weight_.accumulator()), true};
      ctx_.run(Gemm{stage.operand.view(), d_product.view(), d_weight, Transposed::a});
    }
    if (!to_state && !d_inputs_.wanted()) return;
    ctx_.run(Gemm{
        d_product.view(), columns_of(stage, weight_.view()), {d_operand.view()}, Transposed::b});
    if (d_inputs_.wanted())
      ctx_.run(kernels::copy(input_terms(d_operand), d_inputs_.destination()));
    if (to_state) contract_in_place(graph_, filter_, state_terms(d_operand), batch_);
  }

  DeviceGraph graph_;
  Context& ctx_;
  Filter filter_;
  std::int64_t batch_;
  std::int64_t hidden_;
  Tensor weight_;
  Gradient d_inputs_;
  Gradient d_state_;
  Gradient d_weight_;
  Tensor inputs_;
  Tensor state_;
  Stage gates_;
  Stage candidate_;
};

}  // namespace

Tensor plain_gru_step(const DeviceGraph& graph, Filter filter, const Tensor& inputs,
                      const Tensor& state, const Tensor& weight, bool recompute) {
  Result result("GraphGru", {inputs, state, weight}, state.shape());
  GruStep step(graph, filter, inputs, state, weight);
  step.forward(result.view(), !recompute);
  return result.with_backward(
      [step = std::move(step)](View upstream) mutable { step.backward(upstream); });
}

}  // namespace halograph
