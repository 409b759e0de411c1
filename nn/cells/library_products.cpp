#include <halograph/core/ops.hpp>

#include "cells/input_terms.hpp"
#include "cells/products.hpp"

namespace halograph {
namespace {

using kernels::CellArrays;
using kernels::View;

class LibraryProducts final : public Products {
 public:
  LibraryProducts(const FilterProduct::Options& options, const Tensor& weight)
      : product_(options, weight), options_(options) {}

  [[nodiscard]] const Tensor& weight() const override { return product_.weight(); }
  [[nodiscard]] bool works_in_gates() const override { return true; }
  [[nodiscard]] std::int64_t kept() const override {
    return weight().dim(0) + (options_.has_own ? 0 : options_.channels);
  }

  void forward(const StepInputs& in, StageWork& work, const std::byte* x,
               const CellArrays& arrays) override {
    const View& gates = work.gates.view;
    std::optional<View> state;
    if (!work.from_zeros)
      state = {const_cast<std::byte*>(x), gates.rows, width(), width(), gates.element_bytes};
    work.operand = product_.operand({in.graph, in.batch()}, state, in.terms.view());
    each_run_of_gates(work.definition->gates, work.gates.view,
                      [&](std::int64_t first, const View& products) {
                        product_.multiply(work.operand.view, first, products);
                      });
    finish(in, work.definition->forward, arrays, gates);
  }

  void backward(const StepInputs& in, const StageWork& work, bool to_x,
                const CellArrays& arrays) override {
    each_run_of_gates(
        work.definition->gates, work.gates.view, [&](std::int64_t first, const View& upstream) {
          const StoredMatrix d_x = product_.multiply_back({in.graph, in.batch()}, work.operand.view,
                                                          first, upstream, to_x, in.d_terms);
          if (to_x) finish(in, work.definition->backward, arrays, d_x.view);
        });
  }

 private:
  [[nodiscard]] std::int64_t width() const { return options_.channels; }

  void finish(const StepInputs& in, kernels::Stage stage, const CellArrays& arrays,
              const View& products) const {
    in.graph.context().run(kernels::CellMap{stage, options_.bf16, static_cast<int>(width()),
                                            in.terms.dim(0), in.batch(), arrays, products});
  }

  FilterProduct product_;
  FilterProduct::Options options_;
};

}  // namespace

std::shared_ptr<Products> library_products(const Stages& stages, std::int64_t width) {
  Context& ctx = stages.bias.context();
  const std::int64_t inputs = stages.input.dim(0);
  std::vector<Tensor> rows = {
      stages.state, stages.input, unsqueeze(stages.bias, 0),
      Tensor::zeros(ctx, {padded_width(inputs) - inputs - 1, stages.bias.size()})};
  if (stages.statics.defined()) rows.push_back(with_whole_runs(stages.statics, 0));
  return std::make_shared<LibraryProducts>(
      FilterProduct::Options{stages.filter, width, stages.has_own, stores_bf16(ctx)}, concat(rows));
}

}  // namespace halograph
