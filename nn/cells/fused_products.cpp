#include <halograph/parallel/tiled_filter.hpp>

#include "cells/products.hpp"
#include "layers/filter_terms.hpp"

namespace halograph {
namespace {

using kernels::CellArrays;
using kernels::Stage;

class FusedProducts final : public Products {
 public:
  FusedProducts(const kernels::GateShape& shape, const Stages& weights, std::int64_t tasks)
      : ctx_(weights.bias.context()),
        shape_(shape),
        filter_(weights.filter),
        weight_(weights.state),
        part_count_(
            static_cast<int>(std::min<std::int64_t>(ctx_.fused_parts(shape), 1 + tasks / 4))),
        packed_(Tensor::empty(ctx_, {shape.packed_size()})) {
    ctx_.run(kernels::PackGates{shape, weights.input.view(), weights.state.view(),
                                weights.bias.view(), packed_.view().data});
  }

  [[nodiscard]] const Tensor& weight() const override { return weight_; }
  [[nodiscard]] bool gates_side_by_side() const override { return false; }
  [[nodiscard]] std::int64_t kept() const override { return 0; }

  /// A kernel has the registers for two gates.
  void forward(const StepInputs& in, StageWork& work, const std::byte* x,
               const CellArrays& arrays) override {
    const StageDefinition& stage = *work.definition;
    if (stage.forward != Stage::lstm)
      return run(in, work, stage.forward, stage.first_gate, x, arrays);
    run(in, work, Stage::lstm_input, kernels::lstm::input, x, arrays);
    run(in, work, Stage::lstm_output, kernels::lstm::forget, x, arrays);
  }

  /// A kernel takes one gate, and filters its gradient over the transposed graph.
  void backward(const StepInputs& in, const StageWork& work, bool /*to_x*/,
                const CellArrays& arrays) override {
    const StageDefinition& stage = *work.definition;
    if (!parts_.defined()) parts_ = Tensor::zeros(ctx_, {part_count_ * shape_.part_size()});
    for (int i = 0; i < stage.gates; ++i) {
      const bool early = stage.backward == Stage::last_back && i + 1 < stage.gates;
      run(in, work, early ? Stage::gate_back : stage.backward, stage.gate(i),
          arrays.gates.at(stage.gate(i)), arrays);
    }
  }

  /// After the last backward stage.
  void add_up_parts(const Gradient& input, const Gradient& state, const Gradient& bias) {
    if (!parts_.defined()) return;
    ctx_.run(kernels::SumGateParts{shape_, parts_.view().row<float>(0), part_count_,
                                   input.destination(), state.destination(), bias.destination()});
    parts_ = {};
  }

 private:
  void run(const StepInputs& in, const StageWork& work, Stage stage, int gate, const std::byte* x,
           const CellArrays& arrays) const {
    const bool backward = runs_backward(stage);
    const auto nodes = static_cast<std::int32_t>(in.terms.dim(0));
    kernels::GateStage op{
        .stage = stage,
        .gate = gate,
        .shape = shape_,
        .rows = {.count = (nodes + kernels::tile_rows - 1) / kernels::tile_rows,
                 .owned = nodes,
                 .batch = static_cast<std::int32_t>(in.batch())},
        .term_count = work.from_zeros ? (stage == Stage::gru_start ? 0 : 1) : shape_.terms,
        .terms = {{{x}}},
        .inputs = in.terms.view().row<float>(0),
        .addend = backward ? nullptr : in.addend.view().row<float>(0),
        .packed = packed_.view().data,
        .arrays = arrays,
        .parts = backward ? parts_.view().row<float>(0) : nullptr,
        .part_count = part_count_};
    // A state of zeros has only zeros for terms, so no hop is taken in either direction.
    if (work.from_zeros) return ctx_.run(op);
    if (hops_in_tiles(in.graph, filter_)) {
      return in.graph.tiled(filter_, backward)
          .apply(x, in.batch(), shape_.hidden, [&](const auto& rows, const auto& terms) {
            op.rows = rows;
            op.terms = terms;
            ctx_.run(op);
          });
    }
    const std::int64_t rows = in.terms.view().rows;
    const StoredMatrix hops(ctx_, (shape_.terms - 1) * rows, shape_.hidden, stores_bf16(ctx_));
    for (int k = 1; k < shape_.terms; ++k)
      op.terms.at(k) = {hops.view.some_rows((k - 1) * rows, 0).data};
    const auto term = [&](int k) {
      kernels::View view = hops.view.some_rows(0, rows);
      view.data = const_cast<std::byte*>(op.terms.at(k).source);
      return view;
    };
    expand_in_place(in.graph, filter_, term, in.batch(), backward);
    ctx_.run(op);
  }

  Context& ctx_;
  kernels::GateShape shape_;
  Filter filter_;
  Tensor weight_;
  std::int32_t part_count_;
  Tensor packed_;
  Tensor parts_;  ///< Of the weights' gradient, from the first backward stage until their sum.
};

}  // namespace

std::shared_ptr<Products> fused_products(const kernels::GateShape& shape, const Stages& weights,
                                         std::int64_t tasks) {
  auto products = std::make_shared<FusedProducts>(shape, weights, tasks);
  Tape& tape = weights.bias.context().tape();
  // Recorded before the steps, so it runs after all of theirs.
  if (tape.recording) {
    tape.entries.emplace_back(
        [products, input = Gradient(weights.input), state = Gradient(weights.state),
         bias = Gradient(weights.bias)] { products->add_up_parts(input, state, bias); });
  }
  return products;
}

}  // namespace halograph
