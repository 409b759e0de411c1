#include "cuda/device_scope.hpp"

#include "cuda/driver.hpp"

namespace halograph::kernels::cuda {
namespace {

struct Driver {
  decltype(&cuInit) start = driver_function<decltype(cuInit)>("cuInit");
  decltype(&cuDeviceGet) device = driver_function<decltype(cuDeviceGet)>("cuDeviceGet");
  decltype(&cuDevicePrimaryCtxRetain) retain =
      driver_function<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain");
  decltype(&cuCtxPushCurrent) push =
      driver_function<decltype(cuCtxPushCurrent)>("cuCtxPushCurrent_v2");
  decltype(&cuCtxPopCurrent) pop = driver_function<decltype(cuCtxPopCurrent)>("cuCtxPopCurrent_v2");
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

void check_selection(CUresult status) { cuda::check(status, "selecting a device"); }

}  // namespace

CUcontext primary_context(int gpu) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  check_selection(driver().start(0));
  check_selection(driver().device(&device, gpu));
  check_selection(driver().retain(&context, device));
  return context;
}

DeviceScope::DeviceScope(CUcontext context) : status_(driver().push(context)) {
  check_selection(status_);
}

// NOLINTBEGIN(bugprone-exception-escape): the driver was loaded when the context was found.
DeviceScope::DeviceScope(CUcontext context, std::nothrow_t /*tag*/) noexcept
    : status_(driver().push(context)) {}

DeviceScope::~DeviceScope() {
  CUcontext popped = nullptr;
  if (status_ == CUDA_SUCCESS) driver().pop(&popped);
}
// NOLINTEND(bugprone-exception-escape)

}  // namespace halograph::kernels::cuda
