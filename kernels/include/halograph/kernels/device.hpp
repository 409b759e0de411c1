#pragma once

#include <cstddef>
#include <string>

#include <halograph/kernels/public.hpp>

/// What this machine has. None of these calls changes the thread's current CUDA device.
namespace HALOGRAPH_PUBLIC halograph {

/// The CPU, or one of the visible GPUs.
struct Device {
  int gpu = -1;

  [[nodiscard]] bool is_gpu() const { return gpu >= 0; }
  /// `cpu` or `cuda:N`.
  [[nodiscard]] std::string name() const;
  bool operator==(const Device&) const = default;
};

struct VisibleGpus {
  int count = 0;
  std::string why_none;
};

[[nodiscard]] VisibleGpus visible_gpus();

/// As CUDA numbers them: 13000 is 13.0. A 0 means that there is none.
struct CudaVersions {
  int driver = 0;
  int runtime = 0;
};

[[nodiscard]] CudaVersions cuda_versions();

struct GpuFacts {
  std::string name;
  int capability = 0;  ///< 90 is 9.0.
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
};

[[nodiscard]] GpuFacts inspect_gpu(int gpu);

}  // namespace halograph
