#include <fmt/format.h>

#include <future>

#include <halograph/kernels/cublas_version.hpp>
#include <halograph/kernels/device.hpp>
#include <halograph/kernels/gpu_kind.hpp>

#include "cuda/libraries.hpp"
#include "cuda/runtime.hpp"

namespace halograph {
namespace {

using kernels::cuda::check;

/// Selecting a device and selecting the old one again would start a context on both.
template <class Work>
auto on_own_thread(const Work& work) {
  return std::async(std::launch::async, work).get();
}

}  // namespace

CudaVersions cuda_versions() {
  CudaVersions versions{.runtime = CUDART_VERSION};
  check(cudaDriverGetVersion(&versions.driver), "reading the driver's version");
  return versions;
}

std::string kernels::cublas_version() {
  const std::size_t version = cuda::cublasLtGetVersion();
  return fmt::format("{}.{}.{}", version / 10000, version / 100 % 100, version % 100);
}

VisibleGpus visible_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) {
    try {
      kernels::cuda::cublas_library();
      return {count, ""};
    } catch (const Error& lack) {
      return {0, lack.what()};
    }
  }
  cudaGetLastError();
  if (status != cudaErrorInsufficientDriver) {
    return {0, cudaGetErrorString(status == cudaSuccess ? cudaErrorNoDevice : status)};
  }
  if (cuda_versions().driver == 0) return {0, "no NVIDIA driver is loaded"};
  return {0, "the NVIDIA driver is too old for CUDA " + std::to_string(CUDART_VERSION / 1000)};
}

kernels::GpuKind kernels::kind_of_gpu(int gpu) {
  const char* doing = "reading a device's properties";
  cudaDeviceProp properties{};
  int kilohertz = 0;
  check(cudaGetDeviceProperties(&properties, gpu), doing);
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, gpu), doing);
  // The bus moves its bits twice a tick.
  return {properties.name, 10 * properties.major + properties.minor,
          2e3 * kilohertz * properties.memoryBusWidth / 8};
}

kernels::Path kernels::path_between(int from, int to) {
  const auto has = [=](cudaDeviceP2PAttr attribute) {
    int value = 0;
    check(cudaDeviceGetP2PAttribute(&value, attribute, from, to), "asking for peer access");
    return value != 0;
  };
  if (!has(cudaDevP2PAttrAccessSupported)) return Path::host;
  // Of the two, only NVLink carries all atomic operations.
  return has(cudaDevP2PAttrNativeAtomicSupported) ? Path::nvlink : Path::pcie;
}

GpuFacts inspect_gpu(int gpu) {
  return on_own_thread([gpu] {
    check(cudaSetDevice(gpu), "selecting a device");
    const kernels::GpuKind kind = kernels::kind_of_gpu(gpu);
    GpuFacts facts{kind.name, kind.capability};
    check(cudaMemGetInfo(&facts.free_bytes, &facts.total_bytes), "reading free memory");
    return facts;
  });
}

}  // namespace halograph
