#pragma once

#include <halograph/core/op.hpp>
#include <halograph/kernels/layer_ops.hpp>

/// What the callers of kernels/layer_ops.hpp share.
namespace halograph {

/// Whether the device runs those ops. The same on all ranks.
[[nodiscard]] bool has_layer_ops(const Context& ctx);

/// Of contiguous reals, or null for an undefined tensor.
[[nodiscard]] inline float* floats_of(const Tensor& x) {
  return reinterpret_cast<float*>(x.view().data);
}
/// Whether the rows of contiguous reals are whole runs of 16 bytes.
[[nodiscard]] inline bool is_in_runs(const Tensor& x) {
  return x.dim(-1) % 4 == 0 && reinterpret_cast<std::uintptr_t>(floats_of(x)) % 16 == 0;
}

/// `[steps, nodes, ...]` as contiguous reals. If they lie node by node, as a graph layer leaves
/// them, they stay so.
struct StoredSteps {
  explicit StoredSteps(const Tensor& x);

  bool by_node;
  Tensor values;  ///< With the first two axes swapped, if `by_node`.
};

/// Contiguous matrices of one shape.
[[nodiscard]] kernels::Parts as_parts(const std::vector<kernels::View>& matrices);

/// A `NarrowProduct`'s parameters.
class NarrowWeights {
 public:
  /// Contiguous reals, and all but the first optional: the weight, bias, scale and shift.
  explicit NarrowWeights(std::array<Tensor, 4> tensors);

  [[nodiscard]] bool can_run(const kernels::NarrowProduct& op) const;
  void run(kernels::NarrowProduct op) const;
  /// `op.out` is the result's gradient.
  void run_backward(kernels::NarrowProduct op) const;

 private:
  std::array<Tensor, 4> tensors_;
  std::array<Gradient, 4> gradients_;
};

}  // namespace halograph
