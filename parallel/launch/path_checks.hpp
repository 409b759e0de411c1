#pragma once

#include <chrono>
#include <limits>
#include <string>
#include <vector>

#include <halograph/core/context.hpp>

/// On some boards and virtual machines, direct copies between GPUs succeed and deliver wrong bytes.
namespace halograph {

class Processes;
class Team;

/// The worst of the links between some GPUs.
struct Links {
  bool direct = true;  ///< Each GPU can write to the memory of every other.
  double bytes_a_second = std::numeric_limits<double>::infinity();
  std::string fault;  ///< The first pair whose copy arrived damaged, or empty.
};

/// Tries a copy between each pair of `gpus`, once a process. With `NCCL_P2P_DISABLE=1` it goes
/// through the host. A copy that outlasts `deadline`, or a minute, throws `Overdue`. Not
/// collective. The figures are timings, so they vary a little from run to run.
[[nodiscard]] Links check_links(const std::vector<int>& gpus, std::chrono::milliseconds deadline);

/// For ranks that are threads: opens the direct paths between their GPUs and returns true, or
/// prepares NCCL and returns false.
[[nodiscard]] bool choose_paths(const std::vector<Device>& devices,
                                std::chrono::milliseconds deadline);

/// For ranks that are processes. One on each machine tries the GPUs that its processes use, and all
/// prepare NCCL by the result. Collective.
void agree_on_paths(Team& team, const Processes& processes, Device device);

/// Sends a known pattern through the context's own transport, and throws if it changes. Collective.
void prove_transport(Context& ctx);

}  // namespace halograph
