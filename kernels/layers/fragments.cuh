#pragma once

#include <halograph/kernels/user_kernel.hpp>

#include "fused/instructions.cuh"

/// Operands of the 16 x 8 x 8 product in TF32, and a launch on a call's stream.
///
/// Of a 16 x 8 result, a thread holds columns 2 `quad_lane()` and the next, first of row `quad()`
/// and then of the row 8 below. Tiles in shared memory have a stride of 4 more than a multiple of 8
/// words, so that reads *along* their rows and *down* their columns both meet no bank twice.
namespace halograph::kernels::cuda {

template <class... Arguments>
void launch_on(const KernelCall& call, void (*kernel)(Arguments...), std::int64_t blocks,
               unsigned threads, std::size_t shared_bytes,
               const std::type_identity_t<Arguments>&... arguments) {
  if (blocks == 0) return;
  if (shared_bytes > 48 << 10) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
          "loading a kernel");
  }
  const cudaLaunchConfig_t config{static_cast<unsigned>(blocks), threads, shared_bytes,
                                  static_cast<cudaStream_t>(call.stream)};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
}

__device__ __forceinline__ int warp_index() { return threadIdx.x / 32; }
__device__ __forceinline__ int quad() { return threadIdx.x % 32 / 4; }
__device__ __forceinline__ int quad_lane() { return threadIdx.x % 4; }

__device__ __forceinline__ float quad_sum(float value) {
  value += __shfl_xor_sync(~0U, value, 1);
  return value + __shfl_xor_sync(~0U, value, 2);
}

/// Tensor cores drop a word's last 13 bits. With half of that added, they round to the nearest.
/// The GPU's own NaN would overflow, so it first becomes another.
__device__ __forceinline__ std::uint32_t rounded(float value) {
  return min(__float_as_int(value), 0x7fffefff) + 0x1000;
}
__device__ __forceinline__ float unrounded(std::uint32_t bits) {
  return __uint_as_float(bits - 0x1000);
}

/// 16 rows of a tile as the left operand, summed along 8 of its columns.
template <int Stride>
__device__ __forceinline__ uint4 left_along(const std::uint32_t* corner) {
  uint4 words = {};
  HALOGRAPH_FROM_AMPERE(
      asm volatile(
          "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
          : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
          : "r"(shared_address(corner + threadIdx.x % 16 * Stride + threadIdx.x / 16 % 2 * 4))
          : "memory");)
  return words;
}
/// 8 rows as the right operand that goes with it.
template <int Stride>
__device__ __forceinline__ uint2 right_along(const std::uint32_t* corner) {
  uint2 words = {};
  HALOGRAPH_FROM_AMPERE(asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
                                     : "=r"(words.x), "=r"(words.y)
                                     : "r"(shared_address(corner + threadIdx.x % 8 * Stride +
                                                          threadIdx.x / 8 % 2 * 4))
                                     : "memory");)
  return words;
}

/// 16 columns as the left operand, summed down 8 rows, of which a thread takes two neighbours.
template <int Stride>
__device__ __forceinline__ uint4 left_down(const std::uint32_t* corner) {
  const std::uint32_t* own = corner + 2 * quad_lane() * Stride + quad();
  return {own[0], own[8], own[Stride], own[Stride + 8]};
}
/// An earlier result as a left operand with its terms in that same order.
__device__ __forceinline__ uint4 left_of(const float (&result)[4]) {
  return {rounded(result[0]), rounded(result[2]), rounded(result[1]), rounded(result[3])};
}
/// 8 columns as the right operand that goes with either.
template <int Stride>
__device__ __forceinline__ uint2 right_down(const std::uint32_t* corner) {
  const std::uint32_t* own = corner + 2 * quad_lane() * Stride + quad();
  return {own[0], own[Stride]};
}

__device__ __forceinline__ void add_product(float (&sum)[4], uint4 left, uint2 right) {
  mma<false>(sum, left, right.x, right.y);
}

}  // namespace halograph::kernels::cuda
