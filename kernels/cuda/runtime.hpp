#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include <halograph/kernels/error.hpp>

/// Ownership and status checks for CUDA's handles.
namespace halograph::kernels::cuda {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  throw Error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status) +
              (status == cudaErrorMemoryAllocation ? std::string(". ") + ways_to_fit : ""));
}

template <auto Destroy>
struct Destroyer {
  template <class Pointer>
  void operator()(Pointer handle) const noexcept try {
    Destroy(handle);
  } catch (const Error&) {
    // A library that was loaded on demand lacks the function, so the handle stays.
  }
};

template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using OwnedEvent = Owned<cudaEvent_t, cudaEventDestroy>;

/// An event of the current device.
inline OwnedEvent make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "making an event");
  return OwnedEvent(event);
}

/// Working memory for one op at a time. Outgrown blocks stay, since a captured step may use them.
class Scratch {
 public:
  std::byte* at_least(std::size_t bytes) {
    if (blocks_.empty() || bytes > size_) {
      const std::size_t size = std::max({bytes, 2 * size_, std::size_t{256}});
      void* block = nullptr;
      check(cudaMalloc(&block, size), "allocating working memory");
      blocks_.emplace_back(block);
      size_ = size;
      total_ += size;
    }
    return static_cast<std::byte*>(blocks_.back().get());
  }
  [[nodiscard]] std::size_t total_bytes() const { return total_; }

 private:
  std::vector<Owned<void*, cudaFree>> blocks_;
  std::size_t size_ = 0;
  std::size_t total_ = 0;
};

/// What the current device can run.
class KernelLimits {
 public:
  KernelLimits(int gpu, bool shared) {
    const auto ask = [gpu](int& value, cudaDeviceAttr attribute) {
      check(cudaDeviceGetAttribute(&value, attribute, gpu), "inspecting a device");
    };
    ask(multiprocessors_, cudaDevAttrMultiProcessorCount);
    if (shared) multiprocessors_ = std::max(1, multiprocessors_ / 2);
    ask(shared_bytes_, cudaDevAttrMaxSharedMemoryPerBlockOptin);
    ask(clusters_, cudaDevAttrClusterLaunch);
    // Lets a large GPU check what a smaller one would run.
    if (const char* kib = std::getenv("HALOGRAPH_SHARED_KIB"))
      shared_bytes_ =
          1024 * std::min<long>(std::max(std::strtol(kib, nullptr, 10), 99L), shared_bytes_ / 1024);
  }

  /// This rank's share of them.
  [[nodiscard]] int multiprocessors() const { return multiprocessors_; }
  [[nodiscard]] std::size_t shared_bytes() const { return shared_bytes_; }
  [[nodiscard]] bool has_clusters() const { return clusters_ != 0; }

  /// Lets a kernel use all shared memory. Returns the capability that its code is for, such as 90.
  int prepare(const void* kernel) {
    const auto [known, first] = targets_.try_emplace(kernel);
    if (!first) return known->second;
    cudaFuncAttributes found{};
    check(cudaFuncGetAttributes(&found, kernel), "loading a kernel");
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               shared_bytes_ - static_cast<int>(found.sharedSizeBytes)),
          "loading a kernel");
    return known->second = found.ptxVersion;
  }

 private:
  int multiprocessors_ = 0;
  int shared_bytes_ = 0;
  int clusters_ = 0;
  std::map<const void*, int> targets_;
};

/// Where an op runs.
struct Queue {
  cudaStream_t stream;
  Scratch& scratch;
  KernelLimits& kernels;
  /// Whether the last kernel wrote packed weights, which others read before they wait.
  bool& wrote_tables;
};

}  // namespace halograph::kernels::cuda
