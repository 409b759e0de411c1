#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <future>
#include <thread>

#include <halograph/parallel/doctor.hpp>
#include <halograph/parallel/prepare_nccl.hpp>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using namespace std::chrono_literals;

void idle_rank(Context& /*ctx*/) {}

testing::AssertionResult cannot_launch(const LaunchOptions& options,
                                       const std::vector<std::string>& parts) {
  return refuses([&] { launch(options, idle_rank); }, parts);
}

TEST(Launch, NamesWhatIsWrongWithTheDevices) {
  EXPECT_TRUE(cannot_launch({.devices = "gpu0"}, {"'gpu0'", "cuda:0"}));
  EXPECT_TRUE(cannot_launch({.devices = "cpu,"}, {"''"}));
  EXPECT_TRUE(cannot_launch({.devices = "cpu,cpu,cpu", .shards = 2}, {"2 shards", "3 ranks"}));
  const VisibleGpus visible = visible_gpus();
  EXPECT_TRUE(cannot_launch({.devices = "cuda:77"},
                            {"cuda:77", visible.count == 0 ? visible.why_none : "cpu, cuda:0"}));
}

TEST(Launch, NumbersTheGrid) {
  launch({.devices = "cpu,cpu,cpu,cpu,cpu,cpu", .shards = 3}, [](Context& ctx) {
    const auto all = ctx.all_gather(std::vector{ctx.shard(), ctx.replica()});
    EXPECT_EQ(all, (std::vector<std::vector<int>>{{0, 0}, {1, 0}, {2, 0}, {0, 1}, {1, 1}, {2, 1}}));
  });
}

TEST(Launch, EndsItsThreadsIfAnotherCannotStart) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer needs more address space";
#endif
  constexpr std::size_t stack_bytes = std::size_t{1} << 30U;
  pthread_attr_t usual;
  pthread_attr_t large;
  pthread_getattr_default_np(&usual);
  pthread_attr_init(&large);
  pthread_attr_setstacksize(&large, stack_bytes);
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit room_for_one{pages * getpagesize() + stack_bytes * 3 / 2, limit.rlim_max};

  pthread_setattr_default_np(&large);
  setrlimit(RLIMIT_AS, &room_for_one);
  EXPECT_TRUE(cannot_launch({.devices = "cpu,cpu,cpu", .threads = 1}, {"cannot start a thread"}));
  setrlimit(RLIMIT_AS, &limit);
  pthread_setattr_default_np(&usual);
}

/// processes_test.cpp runs these under mpirun too, one in each job.
class Failure : public OnDevices {
 protected:
  /// Every rank would train for ever, but rank 1 calls `trouble` before each update from `when` on.
  static void train_until(int when, const std::function<void()>& trouble,
                          std::chrono::milliseconds deadline = 10min) {
    LaunchOptions options = on(launchable({{2, 2}, {2, 1}})[0]);
    options.stall_deadline = deadline;
    launch(options, [&](Context& ctx) {
      if (when == 0 && ctx.rank() == 1) trouble();
      Windows windows(ctx, simulate_traffic({.side = 3, .days = 1}), {2, 1, 4});
      const GConvGru cell(ctx, {windows.inputs(), 1});
      Adam adam({cell});
      for (int update = 1;;) {
        for (const Batch& batch : windows.train()) {
          if (update++ >= when && ctx.rank() == 1) trouble();
          adam.step([&] { return masked_mae(cell.unroll(batch.inputs).back(), batch.target()); });
        }
      }
    });
  }

  static void give_up() { throw Error("the disk is on fire"); }
};
HALOGRAPH_TEST_ON(Failure, "cpu", "gpu", "two_gpus");

TEST_P(Failure, AtStartUpEndsEveryRankWithItsCause) {
  EXPECT_TRUE(refuses([] { train_until(0, give_up); }, {"the disk is on fire"}));
}

TEST_P(Failure, MidEpochEndsEveryRankWithItsCause) {
  EXPECT_TRUE(refuses([] { train_until(9, give_up); }, {"the disk is on fire"}));
}

TEST_P(Failure, AStallEndsEveryRankAtTheDeadline) {
  const auto stall = [] { std::this_thread::sleep_for(5s); };
  EXPECT_TRUE(refuses([&] { train_until(9, stall, 3s); }, {"waited", "3 s"}));
}

TEST(Launch, TellsTheCauseWhileARankIsStuck) {
  std::promise<std::string> told;
  const std::shared_future<std::string> cause = told.get_future();
  const LaunchOptions options{.devices = "cpu,cpu",
                              .stall_deadline = 2s,
                              .on_stuck = [&](const std::string& text) { told.set_value(text); }};
  const auto body = [&](Context& ctx) {
    if (ctx.rank() == 1) cause.wait();
  };
  EXPECT_TRUE(refuses([&] { launch(options, body); }, {"stall deadline"}));
  ASSERT_EQ(cause.wait_for(0s), std::future_status::ready);
  EXPECT_TRUE(mentions(cause.get(), {"rank 1", "stall deadline"}));
}

TEST_P(Failure, ARankThatLeavesEarlyIsNamed) {
  const auto body = [](Context& ctx) {
    if (ctx.rank() == 0)
      std::ignore = sum(Tensor::zeros(ctx, {1, 1, 1}, Sharding::features())).item();
  };
  EXPECT_TRUE(refuses([&] { launch(on({1, 2}), body); }, {"rank 1", "the same calls"}));
}

TEST(Doctor, NamesADriverThatIsOlderThanTheRuntime) {
  const std::vector<Advice> advice = advise({.cuda = {.driver = 12'040, .runtime = 13'000}});
  ASSERT_EQ(advice.size(), 1);
  EXPECT_TRUE(advice[0].fault);
  EXPECT_TRUE(mentions(advice[0].text, {"12.4", "13.0", "Upgrade"}));
}

TEST(Doctor, NamesTheLibraryThatKeepsGpusFromUse) {
  const CudaVersions cuda{.driver = 13'000, .runtime = 13'000};
  for (const Diagnosis& found : {Diagnosis{.cuda = cuda, .cublas = {.lack = "no such file"}},
                                 {.cuda = cuda,
                                 .nccl = {.lack = "no such file"},
                                 .visible = {2},
                                 .copies = {{0, 1, {true, false}}}}}) {
    const std::vector<Advice> advice = advise(found);
    ASSERT_FALSE(advice.empty());
    EXPECT_TRUE(advice.back().fault);
    EXPECT_TRUE(mentions(advice.back().text, {"no such file"}));
  }
}

TEST(Doctor, FindsNoFaultWhereGpusWithDirectPathsLackNccl) {
  const std::vector<Advice> advice =
      advise({.nccl = {.lack = "no such file"}, .visible = {2}, .copies = {{0, 1, {true, true}}}});
  ASSERT_EQ(advice.size(), 1);
  EXPECT_EQ(advice[0].fault, direct_copies_are_off());
  EXPECT_TRUE(mentions(advice[0].text, {"NCCL", "no such file"}));
}

TEST(Doctor, NamesAPathThatCorrupts) {
  const std::vector<Advice> advice = advise(
      {.nccl = {"2"}, .visible = {2}, .copies = {{0, 1, {true, true}}, {1, 0, {false, true}}}});
  ASSERT_EQ(advice.size(), 1);
  EXPECT_TRUE(advice[0].fault);
  EXPECT_TRUE(mentions(advice[0].text, {"from cuda:1 to cuda:0", "damaged"}));
}

TEST(Doctor, ProvesEveryCopyWithAChecksum) {
  const Diagnosis found = diagnose();
  if (found.visible.count == 0) GTEST_SKIP() << "needs a GPU";
  ASSERT_EQ(found.copies.size(), found.visible.count * found.visible.count);
  for (const Diagnosis::Copy& copy : found.copies) {
    EXPECT_TRUE(copy.check.intact);
    EXPECT_GT(copy.check.bytes_a_second, 0);
    EXPECT_GT(copy.check.latency_seconds, 0);
  }
}

TEST(Launch, NamesAShardThatLeavesWhileItsPeerExchanges) {
  const Snapshot graph = random_graph(20, 80, 1);
  const auto body = [&](Context& ctx) {
    const DeviceGraph placed({ctx, {graph}}, graph);
    const Tensor x = placed.placement().scatter(random_values(40, 1), {20, 2, 1});
    std::ignore = sum(ctx.rank() == 1 ? x : propagate(placed, Normalisation::gcn, x));
  };
  EXPECT_TRUE(refuses(
      [&] { launch({.devices = "cpu,cpu,cpu,cpu", .shards = 2, .stall_deadline = 30s}, body); },
      {"the same calls"}));
}

TEST(Launch, TakesTheLongestDeadline) {
  const auto body = [](Context& ctx) {
    if (ctx.rank() == 1) std::this_thread::sleep_for(10ms);
  };
  EXPECT_NO_THROW(
      launch({.devices = "cpu,cpu", .stall_deadline = std::chrono::milliseconds::max()}, body));
}

}  // namespace
}  // namespace halograph::test
