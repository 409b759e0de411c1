#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <thread>

#include <halograph/kernels/copy_checker.hpp>
#include <halograph/kernels/deadline.hpp>
#include <halograph/kernels/driver_calls.hpp>
#include <halograph/parallel/agreement.hpp>

#include "support/files.hpp"
#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using namespace std::chrono_literals;

void do_nothing(Context& /*ctx*/) {}

/// Each test starts itself again under mpirun: over MPI on the CPU, and NCCL on a GPU. Rank 1 then
/// stalls for good, and every other process must end with the cause.
class StalledProcess : public OnDevices {
 protected:
  static constexpr int processes = 3;

  static int rank() {
    const char* text = std::getenv("OMPI_COMM_WORLD_RANK");
    return text == nullptr ? -1 : std::stoi(text);
  }

  /// Starting NCCL counts towards the deadline.
  static std::chrono::seconds deadline() { return GetParam() == "cpu" ? 2s : 8s; }

  static LaunchOptions options() {
    LaunchOptions chosen = on({processes, 1});
    chosen.stall_deadline = deadline();
    return chosen;
  }

  static void expect_cause(const std::function<void()>& job, std::vector<std::string> parts) {
    if (rank() >= 0) {
      parts.push_back(fmt::format("waited {} s", deadline().count()));
      EXPECT_TRUE(refuses(job, parts));
      return;
    }
    expect_of_the_others("0", {"[       OK ]"});
  }

  static void expect_of_the_others(const std::string& status,
                                   const std::vector<std::string>& parts) {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    const Folder folder;
    // mpirun ends all processes once one has gone, so each stays until the other has its result.
    folder.write("job.sh",
                 fmt::format("test_parallel --gtest_filter={}.{} > log$OMPI_COMM_WORLD_RANK 2>&1\n"
                             "echo $? > status$OMPI_COMM_WORLD_RANK\n"
                             "until [ -s status0 -a -s status2 ]; do sleep 0.1; done; exit 1\n",
                             test.test_suite_name(), test.name()));
    const Exit exit = shell(folder, "mkfifo never && timeout 60 " +
                                        mpirun(processes, GetParam() == "gpu") + "sh job.sh");
    for (const std::string other : {"0", "2"}) {
      const std::string log = read_file(folder / ("log" + other));
      EXPECT_EQ(read_file(folder / ("status" + other)), status + "\n") << log << exit.err;
      EXPECT_TRUE(mentions(log, parts));
    }
  }

  /// Rank 1 is stopped between two exchanges of a step, when the others are already in the next.
  static void stop_in_step(int stopped_step) {
    const Kernel stop{.name = "stop", .cpu = [](const KernelCall& call) {
                        if (call.inputs[0].as<const float>()[0] > 0) std::raise(SIGSTOP);
                        call.output.as<float>()[0] = 0;
                      }};
    launch(options(), [&](Context& ctx) {
      const Snapshot snapshot = random_graph(30, 200, 1);
      const DeviceGraph graph({ctx, {snapshot}}, snapshot);
      const Tensor x = graph.placement().scatter(random_values(30, 1), {30, 1, 1});
      const Tensor stops = Tensor::zeros(ctx, {1});
      const auto hop = [&](const Tensor& y) { return propagate(graph, Normalisation::gcn, y); };
      for (int step = 0;; ++step) {
        if (step == stopped_step && ctx.rank() == 1) stops.assign(Values{1});
        Tensor total;
        ctx.step([&] { total = sum(tanh(hop(hop(x) + run_kernel(stop, {stops}, {1})))); });
        std::ignore = total.item();
        EXPECT_GE(ctx.step_counts().replayed, step - 3);
      }
    });
  }
};
HALOGRAPH_TEST_ON(StalledProcess, "cpu", "gpu");

const std::vector<std::string> rank_1_is_silent = {"no answer from rank 1 on ", "stopped"};

TEST_P(StalledProcess, ThatNeverStartsMpi) {
  if (rank() == 1) std::raise(SIGSTOP);
  const auto job = [] { launch({.stall_deadline = deadline()}, do_nothing); };
  expect_cause(job, {"to start MPI", "another program"});
  EXPECT_TRUE(is_main_process());
}

TEST_P(StalledProcess, ThatNeverJoins) {
  const auto job = [] {
    const LaunchOptions chosen = options();
    if (rank() == 1) std::raise(SIGSTOP);
    launch(chosen, do_nothing);
  };
  expect_cause(job, rank_1_is_silent);
}

TEST_P(StalledProcess, ThatHangsWhileNcclIsSetUp) {
  if (GetParam() == "cpu") GTEST_SKIP() << "needs a GPU";
  // NCCL reads this file while it joins the ranks, and nothing ever writes to the pipe.
  if (rank() == 1) setenv("NCCL_TOPO_FILE", "never", 1);
  expect_cause([] { launch(options(), do_nothing); },
               {"rank 1 on ", "waits for NCCL to join the ranks", "NCCL_SOCKET_IFNAME"});
}

TEST_P(StalledProcess, ThatIsStoppedInItsFirstStep) {
  expect_cause([] { stop_in_step(0); }, rank_1_is_silent);
}

TEST_P(StalledProcess, ThatIsStoppedInAReplayedStep) {
  expect_cause([] { stop_in_step(8); }, rank_1_is_silent);
}

TEST_P(StalledProcess, ThatNeverEnds) {
  if (rank() < 0) return expect_of_the_others("1", {"at the end", "no answer from rank 1 on "});
  launch(options(), do_nothing);
  if (rank() == 1) std::raise(SIGSTOP);
}

TEST(StalledThreads, AreNamedAndNoOthers) {
  std::promise<void> failure;
  const std::shared_future<void> failed = failure.get_future();
  std::once_flag once;
  const auto body = [&](Context& ctx) {
    if (ctx.rank() % 2 == 1) return failed.get();
    try {
      std::ignore = ctx.all_gather(std::vector{0});
    } catch (const Overdue& cause) {
      EXPECT_TRUE(mentions(cause.what(), {"no answer from rank 1, rank 3. ", "stall_deadline"}));
      std::call_once(once, [&] { failure.set_exception(std::current_exception()); });
      throw;
    }
  };
  const LaunchOptions options{.devices = "cpu,cpu,cpu,cpu", .shards = 2, .stall_deadline = 2s};
  EXPECT_TRUE(refuses([&] { launch(options, body); }, {"stall deadline"}));
}

TEST(StalledThreads, AreNotThoseOfASuspendedJob) {
  const Folder folder;
  // In a process of its own, which no terminal is watching.
  if (std::getenv("SUSPENDS_ITSELF") == nullptr) {
    const Exit exit = shell(
        folder, "SUSPENDS_ITSELF=1 test_parallel --gtest_filter=*.AreNotThoseOfASuspendedJob");
    EXPECT_TRUE(mentions(exit.out, {"[       OK ]"}));
    return;
  }
  launch({.devices = "cpu,cpu", .stall_deadline = 3s}, [&](Context& ctx) {
    if (ctx.rank() == 1) {
      shell(folder,
            fmt::format("sleep 0.1; kill -STOP {0}; sleep 3; kill -CONT {0}; sleep 0.1", getpid()));
    }
    EXPECT_EQ(ctx.all_gather(std::vector{0}).size(), 2);
  });
}

TEST(DriverCalls, ShowOnlyACallThatOutlastsTwoLooks) {
  kernels::DriverCalls calls;
  int waits = 0;
  const auto look = [&] {
    calls.look([&](const auto& returned) {
      EXPECT_FALSE(returned());
      ++waits;
    });
  };
  for (int i = 0; i < 3; ++i) {
    const kernels::DriverCalls::Call brief(calls);
    look();
  }
  look();
  look();
  EXPECT_EQ(waits, 0);
  const kernels::DriverCalls::Call stuck(calls);
  look();
  look();
  EXPECT_EQ(waits, 1);
}

class StalledGpu : public OnDevices {};
HALOGRAPH_TEST_ON(StalledGpu, "gpu");

std::atomic<bool> released = false;

TEST_P(StalledGpu, EndsRanksThatAreAllInsideCuda) {
  released = false;
  LaunchOptions options = on({1, 2});
  options.stall_deadline = 3s;
  options.on_stuck = [](const std::string& /*cause*/) { released = true; };
  const Kernel hang{.name = "hang", .cpu = [](const KernelCall& call) {
                      while (!released) std::this_thread::sleep_for(10ms);
                      call.output.as<float>()[0] = 0;
                    }};
  const auto body = [&](Context& ctx) {
    std::ignore = run_kernel(hang, {Tensor::zeros(ctx, {1})}, {1}).item();
  };
  EXPECT_TRUE(refuses([&] { launch(options, body); }, {"waited 3 s for a call to CUDA"}));
}

/// Whether this process has a context on the first GPU.
bool has_context() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto state_of =
      reinterpret_cast<int (*)(int, unsigned*, int*)>(dlsym(driver, "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  EXPECT_EQ(state_of(0, &flags, &active), 0);
  return active != 0;
}

class CopyCheck : public OnDevices {};
HALOGRAPH_TEST_ON(CopyCheck, "gpu");

TEST_P(CopyCheck, LeavesNoContext) {
  if (has_context()) GTEST_SKIP() << "needs a process of its own";
  {
    kernels::CopyChecker checker({});
    EXPECT_TRUE(checker.check(0, 0).intact);
    EXPECT_TRUE(has_context());
  }
  EXPECT_FALSE(has_context());
}

TEST_P(CopyCheck, NamesThePairThatOutlastsItsDeadline) {
  EXPECT_TRUE(refuses([] { std::ignore = kernels::CopyChecker({.deadline = 0ms}).check(0, 0); },
                      {"from cuda:0 to cuda:0", "NCCL_P2P_DISABLE=1"}));
  // By the end of these the first has ended too.
  kernels::CopyChecker patient({});
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(patient.check(0, 0).intact);
}

}  // namespace
}  // namespace halograph::test
