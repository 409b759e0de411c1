#pragma once

#include <cuda.h>

#include <new>

namespace halograph::kernels::cuda {

/// The context that CUDA's runtime uses for a GPU. Like the runtime, it keeps that until the
/// process ends.
[[nodiscard]] CUcontext primary_context(int gpu);

/// Makes a context current, and then leaves the thread as it was: with its own context, or none.
///
/// `cudaSetDevice` cannot do that. Going back to GPU 0 with it would start a context there, which
/// takes hundreds of megabytes of a GPU that the program may not be meant to use.
class DeviceScope {
 public:
  explicit DeviceScope(CUcontext context);
  /// For destructors, which may run after the driver has shut down.
  DeviceScope(CUcontext context, std::nothrow_t /*tag*/) noexcept;
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  CUresult status_;
};

}  // namespace halograph::kernels::cuda
