#pragma once

#include <functional>
#include <vector>

#include <halograph/core/tensor.hpp>
#include <halograph/kernels/user_kernel.hpp>

/// An op of your own is a kernel and a gradient. docs/own-ops.md has an example.
namespace HALOGRAPH_PUBLIC halograph {

/// Queues `kernel` on this rank's part of the inputs, and returns its reals of `shape`, as a
/// constant. Counted from the end, the result is split along the inputs' split axes, so it must
/// keep those, and the kernel must treat each node and sample apart.
[[nodiscard]] Tensor run_kernel(const Kernel& kernel, const std::vector<Tensor>& inputs,
                                const Shape& shape, const std::vector<double>& numbers = {});

/// Takes the gradient of an output, and gives that of each input, or an undefined tensor for none.
/// Write it with ordinary ops, as if there were one device.
using GradientRule = std::function<std::vector<Tensor>(const Tensor& upstream)>;

/// The values of `output`, as a function of `inputs` whose gradient `rule` gives.
[[nodiscard]] Tensor custom_gradient(const Tensor& output, const std::vector<Tensor>& inputs,
                                     GradientRule rule);

}  // namespace halograph
