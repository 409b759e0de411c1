#include "transport/team.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <thread>
#include <utility>

#include <halograph/kernels/deadline.hpp>

namespace halograph {
namespace {

using namespace std::chrono_literals;

std::string first_few(std::vector<std::string> items) {
  constexpr std::size_t most = 4;
  const std::size_t count = items.size();
  items.resize(std::min(count, most));
  if (count > most) items.push_back(fmt::format("and {} more", count - most));
  return fmt::format("{}", fmt::join(items, ", "));
}

}  // namespace

void Team::wait_until(const std::function<bool()>& done, const char* awaited) {
  // A longer gap between two looks means that this rank was itself stopped, as when a scheduler
  // suspends the whole job.
  constexpr std::chrono::nanoseconds longest_gap = 250ms;
  auto last = std::chrono::steady_clock::now();
  std::chrono::nanoseconds waited{};
  while (!done()) {
    listen(awaited);
    const auto now = std::chrono::steady_clock::now();
    waited += std::min<std::chrono::nanoseconds>(now - std::exchange(last, now), longest_gap);
    if (std::chrono::floor<std::chrono::milliseconds>(waited) > deadline()) {
      throw Overdue(fmt::format("rank {} waited {:g} s for {}, which is the stall deadline. {}",
                                rank(), std::chrono::duration<double>(deadline()).count(), awaited,
                                find_who_stalls(awaited)));
    }
    // Most waits are microseconds. A long one should not hold a core.
    if (waited < 2ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 5ms));
    }
  }
}

std::string Team::name_of(int peer) const { return fmt::format("rank {}", peer); }

/// A rank answers whenever it waits, so the silent ones are those that the others wait for.
std::string Team::find_who_stalls(const char* awaited) {
  call_roll();
  std::vector<std::string> silent;
  std::vector<std::string> held_up;
  const auto end = std::chrono::steady_clock::now() + 1s;
  do {
    std::this_thread::sleep_for(1ms);
    listen(awaited);
    silent.clear();
    held_up.clear();
    for (int peer = 0; peer < grid().ranks(); ++peer) {
      const std::string answer = peer == rank() ? awaited : answer_of(peer);
      if (answer.empty()) {
        silent.push_back(name_of(peer));
      } else if (answer != other_ranks) {
        held_up.push_back(fmt::format("{} waits for {}", name_of(peer), answer));
      }
    }
  } while (!silent.empty() && std::chrono::steady_clock::now() < end);

  if (!silent.empty()) {
    return fmt::format(
        "There is no answer from {}. See whether it has been stopped, or is busy with something "
        "else. If it only needs longer, raise `stall_deadline`",
        first_few(silent));
  }
  if (held_up.empty()) return "Every rank answers now: raise `stall_deadline`";
  return fmt::format(
      "Every rank answers, but {}. Look at nvidia-smi, and set NCCL_DEBUG=INFO to see the links. "
      "Then name the network interface in NCCL_SOCKET_IFNAME, or try NCCL_IB_DISABLE=1 or "
      "NCCL_P2P_DISABLE=1",
      first_few(held_up));
}

}  // namespace halograph
