#include "cuda/device_scope.hpp"

#include <dlfcn.h>

#include <string>

#include <halograph/kernels/error.hpp>

namespace halograph::kernels::cuda {
namespace {

template <class Function>
Function* driver_function(const char* name) {
  // Loaded on demand, so that a build with CUDA also runs where there is no driver.
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* found = library == nullptr ? nullptr : dlsym(library, name);
  if (found == nullptr) throw Error(std::string("no NVIDIA driver with ") + name + " is loaded");
  return reinterpret_cast<Function*>(found);
}

struct Driver {
  decltype(&cuInit) start = driver_function<decltype(cuInit)>("cuInit");
  decltype(&cuDeviceGet) device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuDevicePrimaryCtxRetain) retain =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuCtxPushCurrent) push =
      driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2");
  decltype(&cuCtxPopCurrent) pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2");
  decltype(&cuGetErrorString) explain =
      driver_function<decltype(cuGetErrorString)>("cuGetErrorString");
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  if (driver().explain(status, &cause) != CUDA_SUCCESS) cause = "an unknown error";
  throw Error(std::string("CUDA failed while selecting a device: ") + cause);
}

}  // namespace

CUcontext primary_context(int gpu) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(driver().start(0));
  check(driver().device(&device, gpu));
  check(driver().retain(&context, device));
  return context;
}

DeviceScope::DeviceScope(CUcontext context) : status_(driver().push(context)) { check(status_); }

DeviceScope::DeviceScope(CUcontext context, std::nothrow_t /*tag*/) noexcept
    : status_(driver().push(context)) {}

DeviceScope::~DeviceScope() {
  CUcontext popped = nullptr;
  if (status_ == CUDA_SUCCESS) driver().pop(&popped);
}

}  // namespace halograph::kernels::cuda
