#include "launch/resources.hpp"

#include <algorithm>

#include <halograph/parallel/machine.hpp>

#include "launch/path_checks.hpp"
#include "transport/mpi_team.hpp"

namespace halograph {
namespace {

/// Of a few cores, whose ranks copy through memory.
constexpr Speeds cpu_speeds{
    .seconds_a_kernel = 1e-6, .bytes_a_second = 10e9, .link = {20e-6, 3e9}, .seconds_to_start = 0};

/// A process that cannot see its peers' GPUs reaches them through the host.
kernels::Path slowest_path_among(const Processes& processes) {
  std::vector<int> gpus = usable_gpus(visible_kinds());
  if (processes.local_count < processes.count || std::ssize(gpus) < processes.count)
    return kernels::Path::host;
  gpus.resize(processes.count);
  return slowest_path(gpus);
}

}  // namespace

Resources resources_of(const LaunchOptions& options, const std::vector<Device>& devices,
                       const Processes* processes, std::size_t memory, const LeastOfAll& least) {
  const auto most = [&](std::size_t mine) { return ~least(~mine); };
  Resources found{
      .ranks = processes != nullptr ? processes->count : static_cast<int>(devices.size()),
      .device = devices[0],
      .memory = least(memory),
      .host_memory = least(host_memory_for_each(devices, processes)),
      .speeds = cpu_speeds};
  const std::vector<int> gpus = gpus_of(devices);
  // A launch refuses processes of which only some have a GPU.
  if (least(gpus.size()) == 0) return found;

  std::size_t oldest = SIZE_MAX;
  std::size_t newest = 0;
  std::size_t slowest = SIZE_MAX;
  for (const int gpu : gpus) {
    const kernels::GpuKind kind = kernels::kind_of_gpu(gpu);
    oldest = std::min<std::size_t>(oldest, kind.capability);
    newest = std::max<std::size_t>(newest, kind.capability);
    slowest = std::min(slowest, static_cast<std::size_t>(kind.bytes_a_second));
  }
  oldest = least(oldest);
  found.alike = oldest == most(newest);
  const auto path = static_cast<kernels::Path>(most(static_cast<std::size_t>(
      processes != nullptr ? slowest_path_among(*processes) : slowest_path(gpus))));
  // A GPU that shares the host's memory may give no figure.
  found.speeds = {.bytes_a_second = std::max(static_cast<double>(least(slowest)), 100e9),
                  .link = link_of(path)};
  if (processes == nullptr && options.devices == "auto") found.optional = devices;
  if (processes != nullptr || gpus.size() == 1) return found;
  found.check_link = [gpus, path, deadline = options.stall_deadline] {
    const Links links = check_links(gpus, deadline);
    return link_of(links.direct ? path : kernels::Path::host, links.bytes_a_second);
  };
  return found;
}

}  // namespace halograph
