#pragma once

#include <string>
#include <vector>

#include <halograph/kernels/backend.hpp>
#include <halograph/kernels/gpu_kind.hpp>

namespace halograph {

class Processes;

struct DeviceChoice {
  std::vector<Device> devices;  ///< One for each rank of this process.
  std::string note;             ///< Why `auto` chose the CPU, if it did.
};

/// Reads `LaunchOptions::devices`. `processes` is null for a process that runs alone.
DeviceChoice choose_devices(const std::string& list, const Processes* processes);

std::vector<kernels::GpuKind> visible_kinds();

/// The distinct GPUs among the devices, ascending.
std::vector<int> gpus_of(const std::vector<Device>& devices);

kernels::Path slowest_path(const std::vector<int>& gpus);

/// The free host memory that a rank has, when those on one machine share it equally.
std::size_t host_memory_for_each(const std::vector<Device>& devices, const Processes* processes);

/// The least free memory that a rank has, when those on one device share it equally and NCCL has
/// what it needs.
std::size_t memory_for_each(const std::vector<Device>& devices, const Processes* processes);

}  // namespace halograph
