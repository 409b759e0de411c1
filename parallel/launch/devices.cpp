#include "launch/devices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <mutex>
#include <regex>
#include <set>

#include <halograph/core/host_limits.hpp>
#include <halograph/kernels/error.hpp>
#include <halograph/parallel/machine.hpp>
#include <halograph/parallel/prepare_nccl.hpp>

#include "transport/mpi_team.hpp"
#include "transport/nccl.hpp"

namespace halograph {
namespace {

constexpr const char* too_old = "older than compute capability 7.5";

Device parse_device(const std::string& entry) {
  static const std::regex form(R"(\s*(?:(cpu)|cuda(?::(\d{1,6}))?)\s*)", std::regex::icase);
  std::smatch match;
  if (!std::regex_match(entry, match, form)) {
    throw Error(fmt::format(
        "'{}' is not a device: give auto, or a list such as cuda:0,cuda:1 or cpu,cpu", entry));
  }
  if (match[1].matched) return {};

  const Device device{match[2].matched ? std::stoi(match[2]) : 0};
  const VisibleGpus visible = visible_gpus();
  if (visible.count == 0) {
    throw Error(fmt::format("cannot use {}: {}", device.name(), visible.why_none));
  }
  if (device.gpu >= visible.count) {
    std::string names = "cpu";
    for (int gpu = 0; gpu < visible.count; ++gpu) names += ", " + Device{gpu}.name();
    throw Error(fmt::format("there is no {}: the visible devices are {}", device.name(), names));
  }
  if (kernels::kind_of_gpu(device.gpu).capability < kernels::least_capability)
    throw Error(fmt::format("cannot use {}: it is {}", device.name(), too_old));
  return device;
}

/// A job surveys the machine before it launches, and a program may run many jobs.
void tell_once(const std::string& sentence) {
  static std::mutex mutex;
  static std::set<std::string> told;
  const std::lock_guard lock(mutex);
  if (told.insert(sentence).second) fmt::print(stderr, "{}\n", sentence);
}

std::size_t free_bytes_of(int gpu) {
  try {
    return inspect_gpu(gpu).free_bytes;
  } catch (const Error&) {
    // It is full, or another process has it in exclusive mode.
    return 0;
  }
}

std::vector<int> without_busy_ones(const std::vector<int>& gpus) {
  if (gpus.size() < 2) return gpus;
  std::vector<std::size_t> free(gpus.size());
  std::ranges::transform(gpus, free.begin(), free_bytes_of);
  std::vector<int> kept = least_busy(gpus, free);
  for (const int gpu : gpus) {
    if (std::ranges::count(kept, gpu) == 0)
      tell_once(fmt::format("{} is left out, since other work holds much of its memory.",
                            Device{gpu}.name()));
  }
  return kept;
}

/// Without NCCL, GPUs can work together only by writing to each other's memory.
std::vector<int> without_unreachable_ones(std::vector<int> gpus) {
  if (gpus.size() < 2 || (!direct_copies_are_off() && slowest_path(gpus) != kernels::Path::host))
    return gpus;
  std::string lack = "this build lacks it";
  try {
    if (!nccl_version().empty()) return gpus;
  } catch (const Error& failure) {
    lack = failure.what();
  }
  tell_once(fmt::format("Only {} is used, since these GPUs need NCCL to work together: {}.",
                        Device{gpus[0]}.name(), lack));
  return {gpus[0]};
}

DeviceChoice choose_automatically(const Processes* processes) {
  const VisibleGpus visible = visible_gpus();
  if (visible.count == 0) return {{Device{}}, visible.why_none};
  const std::vector<int> gpus = (processes != nullptr ? usable_gpus : best_gpus)(visible_kinds());
  if (gpus.empty()) return {{Device{}}, fmt::format("each visible one is {}", too_old)};
  if (processes != nullptr) return {{Device{gpus[processes->local_rank % gpus.size()]}}};
  DeviceChoice choice;
  for (const int gpu : without_unreachable_ones(without_busy_ones(gpus)))
    choice.devices.push_back({gpu});
  return choice;
}

}  // namespace

std::vector<kernels::GpuKind> visible_kinds() {
  std::vector<kernels::GpuKind> kinds(visible_gpus().count);
  for (int gpu = 0; gpu < std::ssize(kinds); ++gpu) kinds[gpu] = kernels::kind_of_gpu(gpu);
  return kinds;
}

std::vector<int> gpus_of(const std::vector<Device>& devices) {
  std::set<int> gpus;
  for (const Device device : devices) {
    if (device.is_gpu()) gpus.insert(device.gpu);
  }
  return {gpus.begin(), gpus.end()};
}

kernels::Path slowest_path(const std::vector<int>& gpus) {
  kernels::Path slowest = kernels::Path::nvlink;
  for (const int from : gpus) {
    for (const int to : gpus) {
      if (from != to) slowest = std::max(slowest, kernels::path_between(from, to));
    }
  }
  return slowest;
}

std::size_t host_memory_for_each(const std::vector<Device>& devices, const Processes* processes) {
  return free_host_memory(processes != nullptr ? processes->local_count : 1) / devices.size();
}

std::size_t memory_for_each(const std::vector<Device>& devices, const Processes* processes) {
  if (!devices[0].is_gpu()) return host_memory_for_each(devices, processes);
  std::size_t least = std::numeric_limits<std::size_t>::max();
  const std::vector<int> gpus = gpus_of(devices);
  for (const int gpu : gpus) {
    const std::size_t free = inspect_gpu(gpu).free_bytes;
    const int linked = processes != nullptr ? processes->count : static_cast<int>(gpus.size());
    const auto sharers = std::count(devices.begin(), devices.end(), Device{gpu});
    least = std::min(least, (free - kept_for_nccl(linked, free)) / sharers);
  }
  return least;
}

DeviceChoice choose_devices(const std::string& list, const Processes* processes) {
  if (list == "auto") return choose_automatically(processes);
  if (processes != nullptr && list != "cpu") {
    throw Error(fmt::format(
        "under mpirun or srun each process is one rank, so the devices are auto or cpu, not '{}'",
        list));
  }
  DeviceChoice choice;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    choice.devices.push_back(parse_device(list.substr(start, end - start)));
    if (choice.devices.back().is_gpu() != choice.devices.front().is_gpu()) {
      throw Error(fmt::format("the devices '{}' mix the CPU and GPUs: use one kind", list));
    }
    start = end + 1;
  }
  return choice;
}

}  // namespace halograph
