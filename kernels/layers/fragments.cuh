#pragma once

#include "fused/fragments.cuh"

/// Operands of the 16 x 8 x 8 product in TF32, from tiles in shared memory.
///
/// Those have a stride of 4 more than a multiple of 8 words, so that reads *along* their rows and
/// *down* their columns both meet no bank twice.
namespace halograph::kernels::cuda {

__device__ __forceinline__ float quad_sum(float value) {
  value += __shfl_xor_sync(~0U, value, 1);
  return value + __shfl_xor_sync(~0U, value, 2);
}

__device__ __forceinline__ std::uint32_t rounded(float value) {
  return __float_as_uint(Tf32::regain * value);
}

/// Twice 8 rows as right operands, summed along 8 of their columns.
template <int Stride>
__device__ __forceinline__ uint4 right_along(const std::uint32_t* corner) {
  return load_matrices(
      shared_address(corner + (lane() % 8 + lane() / 16 * 8) * Stride + lane() / 8 % 2 * 4));
}

/// 8 columns as the right operand of `Tf32::by_columns`.
template <int Stride>
__device__ __forceinline__ uint2 right_down(const std::uint32_t* corner) {
  const std::uint32_t* own = corner + 2 * lane_t() * Stride + lane_g();
  return {own[0], own[Stride]};
}

__device__ __forceinline__ void add_product(float (&sum)[4], uint4 left, uint2 right) {
  mma<false>(sum, left, right.x, right.y);
}

}  // namespace halograph::kernels::cuda
