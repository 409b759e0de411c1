#pragma once

#include "cuda/threads.cuh"

namespace halograph::kernels::cuda {

/// The `Team` that shares a row: `count` neighbouring threads of a warp, a power of two.
struct Lanes {
  std::int64_t lane;
  int count;
  std::int64_t cols;

  template <class Work>
  __device__ void each(const Work& work) const {
    for (std::int64_t i = lane; i < cols; i += count) work(i);
  }
  __device__ float sum(float value) const {
    for (int apart = count / 2; apart > 0; apart /= 2) value += __shfl_xor_sync(~0U, value, apart);
    return value;
  }
  __device__ float max(float value) const {
    for (int apart = count / 2; apart > 0; apart /= 2)
      value = fmaxf(value, __shfl_xor_sync(~0U, value, apart));
    return value;
  }
};

}  // namespace halograph::kernels::cuda
