#pragma once

#include "fused/fragments.cuh"
#include "resident/plan.hpp"

/// Operands in float16. One has a *top*, a float's biased exponent that none of its values exceeds,
/// and is multiplied by the power of two that brings such a value just under 2^15.
namespace halograph::kernels::cuda {

/// The `Arithmetic` of `Rows16`. Its channels lie as those of floats do, whatever the storage.
struct Half {
  using Stored = float;
  using Quad = uint2;
  static constexpr bool halves = true;

  __device__ static std::uint32_t pair(float low, float high) {
    const __half2 both = __floats2half2_rn(low, high);
    return reinterpret_cast<const std::uint32_t&>(both);
  }
  __device__ static Quad quad(float a, float b, float c, float d) {
    return {pair(a, b), pair(c, d)};
  }
  __device__ static void multiply(Fragment& sum, Quad low, Quad high, Quad weights) {
    HALOGRAPH_FROM_AMPERE(
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
            : "r"(low.x), "r"(low.y), "r"(high.x), "r"(high.y), "r"(weights.x), "r"(weights.y));)
  }
  __device__ static std::uint32_t times(std::uint32_t a, std::uint32_t b) {
    const __half2 both =
        __hmul2(reinterpret_cast<const __half2&>(a), reinterpret_cast<const __half2&>(b));
    return reinterpret_cast<const std::uint32_t&>(both);
  }
};

/// Smaller values would need a scale that no float holds.
constexpr int least_top = 30;

/// Or 0, where a float is too coarse.
__device__ __forceinline__ float power_of_two(int exponent) {
  return __int_as_float(max(127 + exponent, 0) << 23);
}
__device__ __forceinline__ float scale_for(int top) { return power_of_two(141 - top); }
__device__ __forceinline__ float unscale_for(int top) { return power_of_two(top - 141); }

__device__ __forceinline__ int warp_maximum(int value) {
  HALOGRAPH_FROM_AMPERE(value = __reduce_max_sync(~0U, value);)
  return value;
}

/// The least top for the warp's magnitudes, which must not be NaN.
__device__ __forceinline__ int top_of(float magnitude) {
  return max(warp_maximum(__float_as_int(magnitude)) >> 23, least_top);
}

/// Of some fragments times `factor`. It overlooks NaNs, which stay NaNs at any scale.
template <int Count>
__device__ __forceinline__ int top_of(const Fragment (&values)[Count], float factor) {
  float most[4] = {};
#pragma unroll
  for (int i = 0; i < 4 * Count; ++i) most[i % 4] = fmaxf(most[i % 4], fabsf(values[i / 4][i % 4]));
  return top_of(factor * fmaxf(fmaxf(most[0], most[1]), fmaxf(most[2], most[3])));
}

/// Some fragments, as a product's left operand.
template <int Count>
struct Operand {
  __device__ Operand(const Fragment (&values)[Count], float factor, int their_top)
      : top(their_top) {
    // Only zeros can need more, and would become NaNs.
    const float scale = fminf(factor * scale_for(top), 0x1p120F);
#pragma unroll
    for (int j = 0; j < Count; ++j) {
      const Fragment& f = values[j];
      quads[j] = Half::quad(scale * f[0], scale * f[1], scale * f[2], scale * f[3]);
    }
  }

  Half::Quad quads[Count];
  int top;
};

}  // namespace halograph::kernels::cuda
