#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <initializer_list>
#include <utility>

#include <halograph/kernels/view.hpp>

#include "anywhere.hpp"
#include "cuda/runtime.hpp"

/// How kernels map threads to elements, and move 16 bytes at a time where the layout allows.
namespace halograph::kernels::cuda {

constexpr int block_threads = 256;

inline unsigned blocks_for(std::int64_t threads) {
  return static_cast<unsigned>((threads + block_threads - 1) / block_threads);
}

__device__ inline std::int64_t thread_index() {
  return static_cast<std::int64_t>(blockIdx.x) * block_threads + threadIdx.x;
}

/// Waits for the kernel before this one, then lets the next begin. Until this call a kernel from
/// `launch_early` must not touch what that kernel may write.
__device__ __forceinline__ void await_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// A launch's blocks, and how many of them are in each cluster.
struct BlockGrid {
  template <class Count>
  BlockGrid(Count count, int together = 1) : all(count), in_cluster(together) {}

  dim3 all;
  int in_cluster;
};

/// Where its code is built for Hopper or later, the kernel starts while the one before it ends.
/// One that `ReadsTables` before it waits does not, if that one wrote some.
template <bool ReadsTables = false, class... Arguments>
void launch_early(void (*kernel)(Arguments...), BlockGrid blocks, dim3 threads,
                  std::size_t shared_bytes, Queue queue,
                  const std::type_identity_t<Arguments>&... arguments) {
  const bool too_soon = std::exchange(queue.wrote_tables, false) && ReadsTables;
  const bool waits = queue.kernels.prepare(reinterpret_cast<const void*>(kernel)) >= 90;
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config{blocks.all, threads, shared_bytes, queue.stream, attributes, 0};
  if (waits && !too_soon) {
    cudaLaunchAttribute& early = attributes[config.numAttrs++];
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
  }
  if (blocks.in_cluster > 1) {
    cudaLaunchAttribute& cluster = attributes[config.numAttrs++];
    cluster.id = cudaLaunchAttributeClusterDimension;
    cluster.val.clusterDim = {static_cast<unsigned>(blocks.in_cluster), 1, 1};
  }
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

template <int Width>
struct alignas(4 * Width) Floats {
  float at[Width];
};

template <int Width>
__device__ inline Floats<Width>& floats(const View& view, std::int64_t row, std::int64_t col) {
  return *reinterpret_cast<Floats<Width>*>(view.row<float>(row) + col);
}

template <int Width>
__device__ inline void add_scaled(Floats<Width>& sum, float factor, Floats<Width> term) {
#pragma unroll
  for (int i = 0; i < Width; ++i) sum.at[i] = fmaf(factor, term.at[i], sum.at[i]);
}

template <int Width>
__device__ inline void store(const Destination& to, std::int64_t row, std::int64_t col,
                             Floats<Width> value) {
  if (to.view.data == nullptr) return;
  Floats<Width>& slot = floats<Width>(to.view, row, col);
  if (to.accumulate) add_scaled(value, 1, slot);
  slot = value;
}

inline bool fit_float4(std::initializer_list<View> views) {
  for (const View& view : views) {
    if (view.data == nullptr) continue;
    const auto address = reinterpret_cast<std::uintptr_t>(view.data);
    if (address % 16 != 0 || view.cols % 4 != 0 || view.stride % 4 != 0) return false;
  }
  return true;
}

}  // namespace halograph::kernels::cuda
