#include "cells/products.hpp"
#include "layers/fused_filter.hpp"

namespace halograph {
namespace {

using kernels::CellArrays;

/// It keeps each stage's terms, for the weights' gradient.
class FusedProducts : public Products {
 public:
  FusedProducts(const Stages& stages, const CellPath& path)
      : filter_(FusedFilter::of(
            {stages.filter, path.shape, stores_bf16(stages.bias.context()), path.resident},
            {stages.state, stages.input, stages.bias})),
        most_gates_(definition_of(stages.gating).stages[0].gates.count) {}

  [[nodiscard]] const Tensor& weight() const override { return filter_->weights().state; }
  [[nodiscard]] bool works_in_gates() const override { return false; }
  [[nodiscard]] std::int64_t kept() const override { return filter_->kept(most_gates_); }

  void forward(const StepInputs& in, StageWork& work, const std::byte* x,
               const CellArrays& arrays) override {
    work.operand =
        filter_->forward({in.graph, in.batch()}, x, work.from_zeros, work.keeps && kept() > 0,
                         {.stage = work.definition->forward,
                          .gates = work.definition->gates,
                          .inputs = in.terms.view().row<float>(0),
                          .addend = in.addend.view(),
                          .arrays = arrays});
  }

  void backward(const StepInputs& in, const StageWork& work, bool to_x,
                const CellArrays& arrays) override {
    const StageDefinition& stage = *work.definition;
    filter_->backward({in.graph, in.batch()}, work.operand, work.from_zeros, work.gates.view,
                      {.stage = to_x ? stage.backward : kernels::Stage::inputs_back,
                       .gates = stage.gates,
                       .arrays = arrays});
  }

 protected:
  [[nodiscard]] const FusedFilter& filter() const { return *filter_; }

 private:
  std::shared_ptr<FusedFilter> filter_;
  int most_gates_;
};

/// It keeps no terms: one kernel for each stage finds the gradients of both the state and the
/// weights.
class NarrowProducts final : public FusedProducts {
 public:
  NarrowProducts(const Stages& stages, const CellPath& path, std::int64_t tasks)
      : FusedProducts(stages, path),
        ctx_(stages.bias.context()),
        part_count_(
            static_cast<int>(std::min<std::int64_t>(ctx_.fused_parts(path.shape), 1 + tasks / 4))) {
  }

  [[nodiscard]] std::int64_t kept() const override { return 0; }

  void backward(const StepInputs& in, const StageWork& work, bool /*to_x*/,
                const CellArrays& arrays) override {
    const StageDefinition& stage = *work.definition;
    const kernels::GateShape& shape = filter().shape();
    if (!parts_.defined()) parts_ = Tensor::zeros(ctx_, {part_count_ * shape.part_size()});
    const kernels::View& upstream = work.gates.view;
    const auto consume = [&](kernels::Terms terms) {
      if (work.from_zeros) terms.add({upstream.data});
      ctx_.run(kernels::GateBackward{stage.backward, shape, stage.gates, terms,
                                     in.terms.view().row<float>(0), filter().packed(), arrays,
                                     parts_.view().row<float>(0), part_count_});
    };
    filter().with_terms({in.graph, in.batch()}, upstream, work.from_zeros, true, consume);
  }

  /// After the last backward stage.
  void add_up_parts(const Gradient& input, const Gradient& state, const Gradient& bias) {
    if (!parts_.defined()) return;
    // The kernel writes all three, also for a weight that is a constant.
    std::vector<Tensor> unwanted;
    const auto place = [&](const Gradient& gradient, const Tensor& weight) -> kernels::Destination {
      if (gradient.wanted() || !weight.defined()) return gradient.destination();
      return {unwanted.emplace_back(Tensor::empty(ctx_, weight.shape())).view()};
    };
    const auto& weights = filter().weights();
    ctx_.run(kernels::SumGateParts{filter().shape(), stores_bf16(ctx_), parts_.view().row<float>(0),
                                   part_count_, place(input, weights.input),
                                   place(state, weights.state), place(bias, weights.bias)});
    parts_ = {};
  }

 private:
  Context& ctx_;
  std::int32_t part_count_;
  Tensor parts_;  ///< Of the weights' gradient, from the first backward stage until their sum.
};

}  // namespace

std::shared_ptr<Products> fused_products(const Stages& stages, const CellPath& path,
                                         std::int64_t tasks) {
  if (!path.narrow) return std::make_shared<FusedProducts>(stages, path);
  auto products = std::make_shared<NarrowProducts>(stages, path, tasks);
  Tape& tape = stages.bias.context().tape();
  // Recorded before the steps, so it runs after all of theirs.
  if (tape.recording) {
    tape.entries.emplace_back(
        [products, input = Gradient(stages.input), state = Gradient(stages.state),
         bias = Gradient(stages.bias)] { products->add_up_parts(input, state, bias); });
  }
  return products;
}

}  // namespace halograph
