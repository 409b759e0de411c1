#pragma once

#include "fused/instructions.cuh"

/// Hopper's products by groups of four warps, which read their right operand from shared memory
/// once for all four. They need code built for sm_90a. Elsewhere a group is one warp.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
#define HALOGRAPH_WARP_GROUPS 1
#else
#define HALOGRAPH_WARP_GROUPS 0
#endif

namespace halograph::kernels::cuda {

constexpr int group_warps = HALOGRAPH_WARP_GROUPS ? 4 : 1;

/// Comes between this thread's writes to shared memory and the meeting before a group's product or
/// a bulk copy uses them.
__device__ __forceinline__ void show_writes() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
#endif
}

#if HALOGRAPH_WARP_GROUPS

__device__ __forceinline__ void begin_group_products() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void commit_group_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void await_group_products() {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// A slab in shared memory, as an operand.
class SharedSlab {
 public:
  /// The shuffle shows the compiler that a warp has one address, so each product adds only a
  /// constant.
  __device__ explicit SharedSlab(const void* first)
      : start_(__shfl_sync(~0U, shared_address(first) / 16 & 0x3fffU, 0)) {}
  __device__ SharedSlab after(unsigned bytes) const {
    SharedSlab later = *this;
    later.start_ += bytes / 16;
    return later;
  }
  /// A product reads two runs of 128 bytes from each fragment.
  __device__ std::uint64_t descriptor(std::uint64_t fragment_bytes) const {
    return (start_ + (128U / 16 << 16U)) | fragment_bytes / 16 << 32U;
  }

 private:
  unsigned start_;
};

/// Keeps the compiler from moving any use of a sum past this point.
template <int Count>
__device__ __forceinline__ void pin(float (&sum)[Count][4]) {
#pragma unroll
  for (int i = 0; i < 4 * Count; ++i) asm volatile("" : "+f"(sum[i / 4][i % 4])::"memory");
}

#define HALOGRAPH_SUMS(j) "+f"(sum[j][0]), "+f"(sum[j][1]), "+f"(sum[j][2]), "+f"(sum[j][3])
#define HALOGRAPH_SUMS_4(j) \
  HALOGRAPH_SUMS(j), HALOGRAPH_SUMS(j + 1), HALOGRAPH_SUMS(j + 2), HALOGRAPH_SUMS(j + 3)
#define HALOGRAPH_FIRST_16 "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15"
#define HALOGRAPH_WGMMA(kind, narrow_operands, wide_operands, flags, ...)                       \
  if constexpr (Count == 4) {                                                                   \
    asm volatile("wgmma.mma_async.sync.aligned.m64n32" kind " " HALOGRAPH_FIRST_16              \
                 "}, " narrow_operands ", 1, 1, 1" flags ";"                                    \
                 : HALOGRAPH_SUMS_4(0)                                                          \
                 : __VA_ARGS__);                                                                \
  } else {                                                                                      \
    asm volatile("wgmma.mma_async.sync.aligned.m64n64" kind " " HALOGRAPH_FIRST_16              \
                 ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30," \
                 " %31}, " wide_operands ", 1, 1, 1" flags ";"                                  \
                 : HALOGRAPH_SUMS_4(0), HALOGRAPH_SUMS_4(4)                                     \
                 : __VA_ARGS__);                                                                \
  }
#define HALOGRAPH_FROM_REGISTERS(kind, flags, a, b, c, d, right)                                 \
  HALOGRAPH_WGMMA(kind, "{%16, %17, %18, %19}, %20", "{%32, %33, %34, %35}, %36", flags, "r"(a), \
                  "r"(b), "r"(c), "r"(d), "l"(right))
#define HALOGRAPH_FROM_SHARED(kind, flags, left, right) \
  HALOGRAPH_WGMMA(kind, "%16, %17", "%32, %33", flags, "l"(left), "l"(right))

/// Adds the product of 16 columns and a slab, in TF32, or else in bfloat16 or `Halves`.
template <bool Halves, int Count>
__device__ __forceinline__ void group_product(float (&sum)[Count][4], uint4 low, uint4 high,
                                              SharedSlab slab) {
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    const uint4 a = i == 0 ? low : high;
    HALOGRAPH_FROM_REGISTERS("k8.f32.tf32.tf32", "", a.x, a.y, a.z, a.w,
                             slab.after(256 * i).descriptor(512))
  }
}

template <bool Halves, int Count>
__device__ __forceinline__ void group_product(float (&sum)[Count][4], uint2 low, uint2 high,
                                              SharedSlab slab) {
  if constexpr (Halves) {
    HALOGRAPH_FROM_REGISTERS("k16.f32.f16.f16", ", 0", low.x, low.y, high.x, high.y,
                             slab.descriptor(256))
  } else {
    HALOGRAPH_FROM_REGISTERS("k16.f32.bf16.bf16", ", 0", low.x, low.y, high.x, high.y,
                             slab.descriptor(256))
  }
}

/// Adds `left' * right`. It reads eight fragments of `left`, two for each warp.
template <bool Bf16, int Count>
__device__ __forceinline__ void group_outer(float (&sum)[Count][4], SharedSlab left,
                                            SharedSlab right) {
  if constexpr (Bf16) {
    HALOGRAPH_FROM_SHARED("k16.f32.bf16.bf16", ", 0, 0", left.descriptor(256),
                          right.descriptor(256))
  } else {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      HALOGRAPH_FROM_SHARED("k8.f32.tf32.tf32", "", left.after(256 * i).descriptor(512),
                            right.after(256 * i).descriptor(512))
    }
  }
}

#undef HALOGRAPH_FROM_SHARED
#undef HALOGRAPH_FROM_REGISTERS
#undef HALOGRAPH_WGMMA
#undef HALOGRAPH_FIRST_16
#undef HALOGRAPH_SUMS_4
#undef HALOGRAPH_SUMS

#endif

}  // namespace halograph::kernels::cuda
