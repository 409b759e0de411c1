#include "launch/path_checks.hpp"

#include <fmt/format.h>

#include <map>
#include <mutex>

#include <halograph/core/ops.hpp>
#include <halograph/kernels/copy_checker.hpp>
#include <halograph/kernels/deadline.hpp>
#include <halograph/parallel/machine.hpp>
#include <halograph/parallel/prepare_nccl.hpp>

#include "launch/devices.hpp"
#include "transport/processes.hpp"
#include "transport/team.hpp"

namespace halograph {

Links check_links(const std::vector<int>& gpus, std::chrono::milliseconds deadline) {
  static std::mutex mutex;
  static std::map<std::pair<int, int>, kernels::LinkCheck> known;
  const std::lock_guard lock(mutex);
  const bool direct = !direct_copies_are_off();
  kernels::CopyChecker checker(
      {direct, std::min(deadline, kernels::CopyChecker::Options{}.deadline)});
  Links links;
  for (const int from : gpus) {
    for (const int to : gpus) {
      if (from == to) continue;
      if (!known.contains({from, to})) known.emplace(std::pair(from, to), checker.check(from, to));
      const kernels::LinkCheck& link = known.at({from, to});
      links.direct = links.direct && direct && link.direct && link.intact;
      links.bytes_a_second = std::min(links.bytes_a_second, link.bytes_a_second);
      if (!link.intact && links.fault.empty())
        links.fault = fmt::format("from cuda:{} to cuda:{}", from, to);
    }
  }
  return links;
}

bool choose_paths(const std::vector<Device>& devices, std::chrono::milliseconds deadline) {
  const std::vector<int> gpus = gpus_of(devices);
  if (gpus.size() < 2) return true;
  const Links links = check_links(gpus, deadline);
  bool direct = links.direct;
  for (const int from : gpus) {
    for (const int to : gpus) direct = direct && kernels::open_direct_path(from, to);
  }
  if (direct) return true;
  if (gpus.size() < devices.size()) {
    throw Error(
        "these GPUs cannot write to each other's memory directly, so each can take only one rank: "
        "list each GPU once");
  }
  prepare_nccl(links.fault);
  return false;
}

void agree_on_paths(Team& team, const Processes& processes, Device device) {
  std::vector<int> gpus;
  if (device.is_gpu() && processes.local_rank == 0) {
    gpus = usable_gpus(visible_kinds());
    gpus.resize(std::min<std::size_t>(processes.local_count, gpus.size()));
  }
  std::string fault;
  try {
    fault = check_links(gpus, team.deadline()).fault;
  } catch (const Overdue& failure) {
    team.fail(failure.what());
    throw;
  } catch (const Error&) {
    // A GPU in exclusive mode is closed to this process. `prove_transport` still follows.
    fault.clear();
  }
  const auto text = std::as_bytes(std::span(fault));
  Bytes mine(text.begin(), text.end());
  mine.push_back(static_cast<std::byte>(device.is_gpu()));
  for (const Bytes& theirs : team.all_gather(mine)) {
    if (theirs.back() != mine.back()) {
      throw Error("some processes see a GPU and some do not: give every one a GPU, or use cpu");
    }
    if (fault.empty())
      fault.assign(reinterpret_cast<const char*>(theirs.data()), theirs.size() - 1);
  }
  if (device.is_gpu()) prepare_nccl(fault);
}

void prove_transport(Context& ctx) {
  constexpr std::int64_t size = 1 << 16;
  // Small whole numbers, whose sums are exact in any order.
  const auto value = [](std::int64_t rank, std::int64_t i) {
    return static_cast<float>((i * 31 + rank * 17) % 251);
  };
  std::vector<float> mine(size);
  std::vector<float> expected(size);
  for (std::int64_t i = 0; i < size; ++i) {
    mine[i] = value(ctx.rank(), i);
    for (int rank = 0; rank < ctx.grid().ranks(); ++rank) expected[i] += value(rank, i);
  }
  if (sum_over_ranks(Tensor::from(ctx, {size}, mine)).to_vector() == expected) return;
  throw Error(fmt::format(
      "a test pattern reached {} damaged. Set NCCL_P2P_DISABLE=1, and see halograph doctor",
      ctx.name()));
}

}  // namespace halograph
