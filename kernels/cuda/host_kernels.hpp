#pragma once

#include <exception>
#include <list>
#include <mutex>

#include <halograph/kernels/array_ops.hpp>

#include "cuda/runtime.hpp"

namespace halograph::kernels::cuda {

/// Runs users' CPU kernels in a stream's order, between copies to the host and back. All three can
/// be captured.
class HostKernels {
 public:
  void queue(const UserKernel& op, cudaStream_t stream);
  /// Lets the stream drain if it may still call back.
  void await(cudaStream_t stream) const noexcept {
    if (!blocks_.empty()) cudaStreamSynchronize(stream);
  }
  /// Throws what a kernel has thrown since the last call. The stream must have drained.
  void rethrow();

 private:
  struct Job {
    HostKernels* owner;
    UserKernel on_host;
    bool captured;  ///< It may be replayed, and so stays.
  };

  static void CUDART_CB run(void* job);
  std::byte* pinned(std::size_t bytes);

  /// Each is larger than the last. Outgrown ones stay, since a captured step may use them.
  std::vector<Owned<void*, cudaFreeHost>> blocks_;
  std::size_t capacity_ = 0;
  std::mutex mutex_;
  std::list<Job> jobs_;
  std::exception_ptr failure_;
};

}  // namespace halograph::kernels::cuda
