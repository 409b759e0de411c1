#pragma once

#include <memory>

#include "cells/path.hpp"
#include "layers/filter_product.hpp"

namespace halograph {

/// What one step gives the products of its stages.
struct StepInputs {
  DeviceGraph graph;
  Tensor terms;     ///< `[nodes, batch, columns]`: the inputs' terms, and ones for the bias.
  Tensor addend{};  ///< Optional `[nodes, batch, gates * width]`, for a fused cell.
  Gradient d_terms{terms};

  [[nodiscard]] std::int64_t batch() const { return terms.dim(1); }
};

/// One stage of one step.
struct StageWork {
  const StageDefinition* definition = nullptr;
  bool from_zeros = false;
  bool keeps = false;      ///< Whether a backward pass will follow this run of it.
  StoredMatrix gates{};    ///< Side by side.
  StoredMatrix operand{};  ///< Whatever else the products keep for the backward pass.
};

/// A way to run stages, with a cell's weights in the form that it needs. All of the cell's calls
/// in one training pass share one.
class Products {
 public:
  virtual ~Products() = default;

  /// What makes a step's result part of a training pass.
  [[nodiscard]] virtual const Tensor& weight() const = 0;
  /// Whether a stage's gates first hold their products, and so are never left out.
  [[nodiscard]] virtual bool works_in_gates() const = 0;
  /// The numbers in storage that a stage keeps for each row, besides its gates.
  [[nodiscard]] virtual std::int64_t kept() const = 0;

  /// Filters the stored `x`, and runs the stage on its terms.
  virtual void forward(const StepInputs& in, StageWork& work, const std::byte* x,
                       const kernels::CellArrays& arrays) = 0;
  /// Once the stage's gates hold their products' gradients. Unless `to_x`, the weights' and the
  /// inputs' are all that is wanted.
  virtual void backward(const StepInputs& in, const StageWork& work, bool to_x,
                        const kernels::CellArrays& arrays) = 0;
};

/// Whether cells keep their gates and hops in bfloat16.
[[nodiscard]] inline bool stores_bf16(const Context& ctx) {
  return ctx.uses_tiles() && ctx.precision() == Precision::bf16;
}

/// One kernel for each stage. `stages` has no `input` if the inputs come as addends. `tasks` is the
/// most tiles times samples that a step has.
[[nodiscard]] std::shared_ptr<Products> fused_products(const Stages& stages, const CellPath& path,
                                                       std::int64_t tasks);

/// Hops, a library product and a kernel of arithmetic, at any width and precision. The steps' terms
/// end with the statics.
[[nodiscard]] std::shared_ptr<Products> library_products(const Stages& stages, std::int64_t width);

}  // namespace halograph
