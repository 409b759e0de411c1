#pragma once

#include <halograph/kernels/layer_kernels.hpp>

#include "layers/draws.hpp"

namespace halograph {

/// Runs the kernels of layer_kernels.hpp that contain one use of dropout, on the features `x`.
class DroppingKernels {
 public:
  /// Outside training it drops nothing.
  DroppingKernels(const Placement& rows, const Tensor& x, double rate);

  /// Whether they can take these contiguous reals: on a GPU with fused kernels, in runs of 16
  /// bytes.
  [[nodiscard]] static bool can_take(const std::vector<Tensor>& inputs);

  /// Returns the kernel's `size` reals. Inputs are contiguous reals, or undefined.
  [[nodiscard]] Tensor run(const Kernel& kernel, double number, const std::vector<Tensor>& inputs,
                           std::int64_t size) const;

 private:
  Placement rows_;
  double rate_;
  RandomDraw draw_;
};

/// Throws unless the rate is at least 0 and below 1.
void require_rate(std::string_view layer, double rate);

/// The sum of the `count` equal shares that `all` holds from `first` on.
[[nodiscard]] Tensor sum_of_shares(const Tensor& all, std::int64_t first, std::int64_t count);

/// Adds one run of `sums` after another to the gradients, which must all be wanted.
void hand_out(const Tensor& sums, const std::vector<Gradient>& gradients);

}  // namespace halograph
