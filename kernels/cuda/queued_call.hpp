#pragma once

#include <halograph/kernels/user_kernel.hpp>

#include "cuda/runtime.hpp"

namespace halograph::kernels::cuda {

class Blas;

/// What the back end passes to a `Kernel`'s CUDA function. Only the library's own know that.
struct QueuedCall : KernelCall {
  Queue queue;
  Blas& blas;
};

[[nodiscard]] inline const QueuedCall& queued(const KernelCall& call) {
  return static_cast<const QueuedCall&>(call);
}

}  // namespace halograph::kernels::cuda
