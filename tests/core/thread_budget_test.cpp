#include <gtest/gtest.h>

#include <halograph/kernels/thread_budget.hpp>

namespace halograph::test {
namespace {

using namespace std::chrono_literals;
using kernels::ThreadBudget;
using Duration = ThreadBudget::Clock::duration;

/// A simulated machine, on which a loop with more threads than free cores waits for a time slice.
struct Machine {
  int cores;
  ThreadBudget budget{};
  ThreadBudget::Clock::time_point now{1h};

  /// Returns how many threads it had.
  int loop(Duration work, Duration wait) {
    const int threads = budget.threads(cores, now);
    const auto start = now;
    now += work / threads + wait;
    budget.record(threads, start, now - wait, now);
    return threads;
  }

  /// How much longer a run of short loops takes than it would on just the free cores.
  double slowdown(int free) {
    constexpr Duration work = 800us;
    constexpr int loops = 50'000;
    const auto start = now;
    for (int i = 0; i < loops; ++i) loop(work, budget.threads(cores, now) > free ? 4ms : 0ms);
    return std::chrono::duration<double>(now - start) / (loops * work / free);
  }
};

TEST(ThreadBudget, FollowsTheCoresThatAreFree) {
  for (const auto& [cores, free] : {std::pair(2, 1), {8, 4}, {16, 15}, {16, 2}}) {
    Machine machine{cores};
    EXPECT_LT(machine.slowdown(cores), 1.001);
    EXPECT_LT(machine.slowdown(free), 1.35) << free << " of " << cores;
    machine.slowdown(cores);
    EXPECT_EQ(machine.loop(1ms, 0ms), cores);
  }
}

TEST(ThreadBudget, KeepsAllThreadsThroughUnevenSharesAndRareStalls) {
  Machine machine{8};
  for (int i = 0; i < 100; ++i) EXPECT_EQ(machine.loop(400ms, 60ms), 8);
  for (int i = 0; i < 10'000; ++i) ASSERT_EQ(machine.loop(800us, i % 500 == 0 ? 4ms : 0ms), 8);
}

}  // namespace
}  // namespace halograph::test
