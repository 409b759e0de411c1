#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include <halograph/kernels/error.hpp>
#include <halograph/kernels/precision.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// This rank's part of a tensor, in row-major order.
struct KernelArray {
  std::byte* data = nullptr;
  std::vector<std::int64_t> shape;
  Dtype dtype = Dtype::real;
  std::size_t bytes = 0;

  /// Throws unless T is the type of the elements. That of bf16 and flags is an unsigned integer.
  template <class T>
  [[nodiscard]] std::span<T> as() const {
    std::size_t count = 1;
    for (const std::int64_t extent : shape) count *= static_cast<std::size_t>(extent);
    if (count * sizeof(T) != bytes || std::is_floating_point_v<T> != (dtype == Dtype::real))
      throw Error("a kernel asked for another type of element than its tensor has");
    return {reinterpret_cast<T*>(data), count};
  }

  bool operator==(const KernelArray&) const = default;
};

/// All that a kernel may depend on.
struct KernelCall {
  std::vector<KernelArray> inputs;
  KernelArray output;  ///< The kernel must write every element.
  std::vector<double> numbers;
  void* stream = nullptr;  ///< For a CUDA kernel, the `cudaStream_t` to launch it on.

  bool operator==(const KernelCall&) const = default;
};

/// Code of your own that computes one tensor. The functions capture nothing, so equal calls do
/// equal work, and a step that has them can be replayed.
struct Kernel {
  const char* name = "";
  /// Works on host memory. It must not call CUDA or halograph.
  void (*cpu)(const KernelCall&) = nullptr;
  /// Queues work on device memory, and does not wait for it. Without one, a GPU copies the inputs
  /// to the host for `cpu`, and the output back.
  void (*cuda)(const KernelCall&) = nullptr;

  bool operator==(const Kernel&) const = default;
};

}  // namespace halograph
