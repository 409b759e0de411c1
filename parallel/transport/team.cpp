#include "transport/team.hpp"

#include <fmt/format.h>

#include <thread>

#include <halograph/kernels/error.hpp>

namespace halograph {

void Team::wait_until(const std::function<bool()>& done,
                      const std::function<std::string()>& awaited) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    check();
    const auto waited = std::chrono::steady_clock::now() - start;
    if (std::chrono::floor<std::chrono::milliseconds>(waited) > member_.deadline) {
      throw Error(fmt::format("rank {} waited {:g} s for {}, which is the stall deadline", rank(),
                              std::chrono::duration<double>(member_.deadline).count(), awaited()));
    }
    // Most waits are microseconds. A long one should not hold a core.
    if (waited < 2ms) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 5ms));
    }
  }
}

}  // namespace halograph
