#pragma once

#include "fused/instructions.cuh"

namespace halograph::kernels::cuda {

/// All threads of the cluster, which is the block unless it was launched as more.
__device__ __forceinline__ void meet_cluster() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
#else
  __syncthreads();
#endif
}

/// In shared memory. Each time that all of its arrivals have come, a phase ends.
class Barrier {
 public:
  __device__ void expect(int arrivals) {
    HALOGRAPH_FROM_AMPERE(
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(&state_)),
                     "r"(arrivals)
                     : "memory");)
  }
  __device__ void arrive() {
    HALOGRAPH_FROM_AMPERE(
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&state_))
                     : "memory");)
  }
  /// The phase also waits for that many bytes from `copy_to_peer`, which needs clusters.
  __device__ void arrive_expecting([[maybe_unused]] int bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(&state_)),
                 "r"(bytes)
                 : "memory");
#else
    arrive();
#endif
  }
  /// To the same place in another block of the cluster, whose own such barrier counts the bytes.
  __device__ void copy_to_peer([[maybe_unused]] int peer, [[maybe_unused]] const void* first,
                               [[maybe_unused]] int bytes) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    asm volatile(
        "{.reg .b32 to, counted;\n"
        "mapa.shared::cluster.u32 to, %0, %2;\n"
        "mapa.shared::cluster.u32 counted, %1, %2;\n"
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes "
        "[to], [%0], %3, [counted];}" ::"r"(shared_address(first)),
        "r"(shared_address(&state_)), "r"(peer), "r"(bytes)
        : "memory");
#endif
  }
  /// A warp copies `count` pieces, where `place(i)` gives a pair of addresses in shared and in
  /// global memory. Each of its threads arrives once that is done.
  template <class Place>
  __device__ void arrive_after_copying(int count, int bytes, const Place& place) {
    const int lane = threadIdx.x % 32;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    if (lane >= count) return arrive();
    const auto [to, from] = place(lane);
    arrive_expecting(bytes);
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(shared_address(&state_))
        : "memory");
#else
    for (int i = 0; i < count; ++i) {
      const auto [to, from] = place(i);
      for (int j = lane; j < bytes / 16; j += 32)
        begin_copy_to_shared(reinterpret_cast<uint4*>(to) + j,
                             reinterpret_cast<const uint4*>(from) + j);
    }
    HALOGRAPH_FROM_AMPERE(asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(
                                           shared_address(&state_))
                                       : "memory");)
#endif
  }
  /// For the end of the latest phase whose number has this parity.
  __device__ void await(unsigned parity) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define HALOGRAPH_WAIT "try_wait"
#else
#define HALOGRAPH_WAIT "test_wait"
#endif
    HALOGRAPH_FROM_AMPERE(asm volatile("{.reg .pred ended;\n"
                                       "AGAIN: mbarrier." HALOGRAPH_WAIT
                                       ".parity.shared.b64 ended, [%0], %1;\n"
                                       "@!ended bra AGAIN;}" ::"r"(shared_address(&state_)),
                                       "r"(parity)
                                       : "memory");)
#undef HALOGRAPH_WAIT
  }

 private:
  std::uint64_t state_;
};

}  // namespace halograph::kernels::cuda
