#pragma once

#include <string>
#include <vector>

#include <halograph/kernels/copy_checker.hpp>

namespace halograph {

struct Diagnosis {
  struct Copy {
    int from = 0;
    int to = 0;
    kernels::LinkCheck check;
  };

  /// Both are empty in a build without it.
  struct Library {
    std::string version;
    std::string lack;  ///< Why it cannot be loaded.
  };

  CudaVersions cuda;
  Library cublas;
  Library nccl;
  Library mpi;
  VisibleGpus visible;
  std::vector<GpuFacts> gpus;
  std::vector<Copy> copies;  ///< Within each GPU, and between each pair both ways.
  std::vector<std::string> failures;
  std::string unconnected;  ///< Why the processes that a launcher started cannot work together.
};

/// Looks at this machine, and tries a checked copy on every path between its GPUs.
[[nodiscard]] Diagnosis diagnose();

struct Advice {
  bool fault = false;  ///< Something is broken, as opposed to merely absent or slow.
  std::string text;
};

[[nodiscard]] std::vector<Advice> advise(const Diagnosis& diagnosis);

/// 13000 as "13.0", and 0 as "none".
[[nodiscard]] std::string format_cuda_version(int version);

}  // namespace halograph
