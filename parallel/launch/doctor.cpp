#include <fmt/format.h>

#include <halograph/kernels/cublas_version.hpp>
#include <halograph/kernels/error.hpp>
#include <halograph/kernels/gpu_kind.hpp>
#include <halograph/parallel/doctor.hpp>
#include <halograph/parallel/prepare_nccl.hpp>

#include "transport/mpi.hpp"
#include "transport/nccl.hpp"
#include "transport/processes.hpp"

namespace halograph {
namespace {

Diagnosis::Library try_library(std::string (*version)()) {
  try {
    return {version(), ""};
  } catch (const Error& lack) {
    return {"", lack.what()};
  }
}

Advice advise_without_gpu(const Diagnosis& diagnosis) {
  const auto [driver, runtime] = diagnosis.cuda;
  if (runtime == 0) {
    return {false,
            "This is a CPU-only build. For a GPU, install the CUDA toolkit and build again."};
  }
  if (driver == 0) {
    return {
        false,
        "No NVIDIA driver is loaded, so the CPU is used. For a GPU, install the driver, or start "
        "the container with --gpus all."};
  }
  if (driver / 1000 < runtime / 1000) {
    return {true,
            fmt::format("The driver supports CUDA {}, but this build needs CUDA {}. Upgrade the "
                        "driver, or build with a CUDA {} toolkit.",
                        format_cuda_version(driver), format_cuda_version(runtime), driver / 1000)};
  }
  if (!diagnosis.cublas.lack.empty())
    return {true, fmt::format("No GPU can be used: {}.", diagnosis.cublas.lack)};
  return {false, fmt::format("No GPU is visible ({}). Check CUDA_VISIBLE_DEVICES and nvidia-smi.",
                             diagnosis.visible.why_none)};
}

}  // namespace

std::string format_cuda_version(int version) {
  return version == 0 ? "none" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Diagnosis diagnose() {
  Diagnosis found{cuda_versions(), try_library(kernels::cublas_version), try_library(nccl_version),
                  try_library(mpi_version), visible_gpus()};
  try {
    Processes::find();
  } catch (const Error& failure) {
    found.unconnected = failure.what();
  }
  found.gpus.resize(found.visible.count);
  const auto attempt = [&](const std::string& subject, const auto& check) {
    try {
      check();
    } catch (const Error& failure) {
      found.failures.push_back(fmt::format("{}: {}", subject, failure.what()));
    }
  };
  kernels::CopyChecker checker({});
  for (int from = 0; from < found.visible.count; ++from) {
    attempt(fmt::format("cuda:{}", from), [&] { found.gpus[from] = inspect_gpu(from); });
    for (int to = 0; to < found.visible.count; ++to) {
      attempt(fmt::format("The copy from cuda:{} to cuda:{}", from, to), [&] {
        found.copies.push_back({from, to, checker.check(from, to)});
      });
    }
  }
  return found;
}

std::vector<Advice> advise(const Diagnosis& diagnosis) {
  std::vector<Advice> advice;
  if (diagnosis.visible.count == 0) advice.push_back(advise_without_gpu(diagnosis));
  for (const std::string& failure : diagnosis.failures) {
    advice.push_back({true, failure + ". Check nvidia-smi for other processes and for errors."});
  }
  for (std::size_t gpu = 0; gpu < diagnosis.gpus.size(); ++gpu) {
    const int capability = diagnosis.gpus[gpu].capability;
    if (capability == 0 || capability >= kernels::least_capability) continue;
    advice.push_back(
        {true,
         fmt::format("cuda:{} is older than compute capability 7.5, so it is not used.", gpu)});
  }
  bool staged = false;
  bool damaged = false;
  for (const auto& [from, to, check] : diagnosis.copies) {
    staged = staged || !check.direct;
    if (check.intact) continue;
    damaged = true;
    advice.push_back(
        {true,
         fmt::format("The copy from cuda:{} to cuda:{} arrived damaged. {}", from, to,
                     from == to ? "Do not use this GPU."
                                : "Launches avoid direct copies here. To repair them, turn off "
                                  "PCIe ACS or the IOMMU, or update the driver.")});
  }
  if (staged) {
    advice.push_back(
        {false, "Some GPUs reach each other only through host memory, which is slower."});
  }
  if (const auto& [version, lack] = diagnosis.nccl;
      diagnosis.visible.count > 1 && version.empty()) {
    const bool needed = staged || damaged || direct_copies_are_off();
    advice.push_back(
        {needed, fmt::format("{}: {}.",
                             needed ? "These GPUs need NCCL to work together"
                                    : "On these GPUs only mpirun and srun need NCCL",
                             lack.empty() ? "install libnccl-dev and build again" : lack)});
  }
  if (!diagnosis.unconnected.empty()) {
    advice.push_back(
        {true, fmt::format("These processes cannot work together: {}.", diagnosis.unconnected)});
  } else if (!diagnosis.mpi.lack.empty()) {
    advice.push_back(
        {false, fmt::format("Only mpirun and srun need MPI: {}.", diagnosis.mpi.lack)});
  }
  return advice;
}

}  // namespace halograph
