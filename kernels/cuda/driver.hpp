#pragma once

#include <cuda.h>

#include <string>

#include <halograph/kernels/error.hpp>
#include <halograph/kernels/shared_library.hpp>

namespace halograph::kernels::cuda {

template <class Function>
Function* driver_function(const char* name) {
  static const SharedLibrary driver(
      {"NVIDIA's driver", "libcuda.so.1", "Install it, or start the container with --gpus all"});
  return driver.function<Function>(name);
}

inline void check(CUresult status, const char* doing) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  const auto explain = driver_function<decltype(cuGetErrorString)>("cuGetErrorString");
  if (explain(status, &cause) != CUDA_SUCCESS) cause = "an unknown error";
  throw Error(std::string("CUDA failed while ") + doing + ": " + cause);
}

}  // namespace halograph::kernels::cuda
