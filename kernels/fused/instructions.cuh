#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "cuda/threads.cuh"

/// The instructions that the tile kernels need, from compute capability 8.0 on. Older GPUs never
/// launch those kernels, so for them these are empty.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define HALOGRAPH_FROM_AMPERE(...) __VA_ARGS__
#else
#define HALOGRAPH_FROM_AMPERE(...)
#endif

namespace halograph::kernels::cuda {

/// Good to about 2e-7.
__device__ __forceinline__ float fast_logistic(float x) {
  float y = 0;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(-1.44269504F * x));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(1 + y));
  return y;
}

__device__ __forceinline__ std::uint32_t round_to_bf16(float low, float high) {
  std::uint32_t bits = 0;
  HALOGRAPH_FROM_AMPERE(asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(high), "f"(low));)
  return bits;
}

__device__ __forceinline__ float2 widen_halves(std::uint32_t pair) {
  return __half22float2(reinterpret_cast<const __half2&>(pair));
}

/// A warp's 16 x 8 x 8 product in TF32, or 16 x 8 x 16 in bfloat16, added to `sum`.
template <bool Bf16>
__device__ __forceinline__ void mma(float (&sum)[4], uint4 a, std::uint32_t b0, std::uint32_t b1) {
#define HALOGRAPH_MMA(shape, type)                                                            \
  HALOGRAPH_FROM_AMPERE(asm("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "   \
                            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                            : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])          \
                            : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));)
  if constexpr (Bf16) {
    HALOGRAPH_MMA("m16n8k16", "bf16")
  } else {
    HALOGRAPH_MMA("m16n8k8", "tf32")
  }
#undef HALOGRAPH_MMA
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// Four matrices of 8 x 8 halves, or of 8 x 4 words. Each lane gives the shared address of one row,
/// and gets word `lane % 4` of row `lane / 4` of each matrix, or with `Turned` of its transpose.
template <bool Turned = false>
__device__ __forceinline__ uint4 load_matrices([[maybe_unused]] unsigned row) {
  uint4 words = {};
#define HALOGRAPH_MATRICES(turn)                                                                  \
  HALOGRAPH_FROM_AMPERE(asm volatile("ldmatrix.sync.aligned.m8n8.x4" turn                         \
                                     ".shared.b16 {%0, %1, %2, %3}, [%4];"                        \
                                     : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w) \
                                     : "r"(row));)
  if constexpr (Turned) {
    HALOGRAPH_MATRICES(".trans")
  } else {
    HALOGRAPH_MATRICES("")
  }
#undef HALOGRAPH_MATRICES
  return words;
}

/// Word `lane` of each of four consecutive runs of 32 words in shared memory.
__device__ __forceinline__ uint4 load_four_runs(const void* first) {
  return load_matrices(shared_address(first) + 16 * (threadIdx.x % 32));
}

__device__ __forceinline__ void begin_copy_to_shared(uint4* to, const uint4* from) {
  HALOGRAPH_FROM_AMPERE(
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)),
                   "l"(from));)
}

__device__ __forceinline__ void finish_copies_to_shared() {
  HALOGRAPH_FROM_AMPERE(asm volatile("cp.async.wait_all;" ::: "memory");)
}

__device__ __forceinline__ uint4* shared_memory() {
  extern __shared__ __align__(128) uint4 dynamic[];
  return dynamic;
}

/// Adds without waiting for the old value.
__device__ __forceinline__ void add_to(float4* sum, const float (&values)[4]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  atomicAdd(sum, float4{values[0], values[1], values[2], values[3]});
#else
  for (int i = 0; i < 4; ++i) atomicAdd(&sum->x + i, values[i]);
#endif
}

}  // namespace halograph::kernels::cuda
