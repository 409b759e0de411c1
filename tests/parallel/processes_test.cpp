#include <dlfcn.h>
#include <fmt/format.h>

#include "support/devices.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

/// Runs other tests of this program as real processes: over MPI on the CPU, and NCCL on a GPU.
class Processes : public OnDevices {
 protected:
  static void expect_to_pass(int processes, const std::string& tests) {
    const Exit exit =
        shell(Folder(), fmt::format("timeout 300 {} test_parallel --gtest_filter='{}/{}'",
                                    mpirun(processes, GetParam() == "gpu"), tests, GetParam()));
    EXPECT_EQ(exit.status, 0) << exit.out << exit.err;
    EXPECT_TRUE(mentions(exit.out, {"[       OK ]"}));
    EXPECT_FALSE(mentions(exit.out, {"SKIPPED"})) << exit.out;
  }

  /// After a failure the processes cannot finalise MPI, so mpirun ends all once one has gone. Each
  /// therefore stays until the other has its result.
  static void expect_every_process_to_see(const std::string& test) {
    const Folder folder;
    folder.write("job.sh",
                 fmt::format("test_parallel --gtest_filter='{}/{}' > log$OMPI_COMM_WORLD_RANK\n"
                             "touch done$OMPI_COMM_WORLD_RANK\n"
                             "until [ -e done0 -a -e done1 ]; do sleep 0.1; done\n",
                             test, GetParam()));
    const Exit exit = shell(folder, "timeout 120 " + mpirun(2, GetParam() == "gpu") + "sh job.sh");
    for (const char* log : {"log0", "log1"})
      EXPECT_TRUE(mentions(read_file(folder / log), {"[       OK ]"})) << exit.err;
  }
};
HALOGRAPH_TEST_ON(Processes, "cpu", "gpu");

TEST_P(Processes, TwoMatchOneRank) { expect_to_pass(2, "EveryGrid.*"); }
TEST_P(Processes, FourMatchOneRank) { expect_to_pass(4, "EveryGrid.*"); }

TEST_P(Processes, AllSeeAFailureAtStartUp) { expect_every_process_to_see("Failure.AtStartUp*"); }
TEST_P(Processes, AllSeeAFailureMidEpoch) { expect_every_process_to_see("Failure.MidEpoch*"); }
TEST_P(Processes, AllSeeAStall) { expect_every_process_to_see("Failure.AStall*"); }
TEST_P(Processes, AllSeeALearningRateChangeInOneReplayedStep) {
  expect_every_process_to_see("Disagreement.OnALater*");
}

/// A program that calls MPI itself. Each test starts itself again under mpirun.
class HostProgram : public testing::Test {
 protected:
  /// True in the first process, which has then waited for the others.
  static bool has_run_in(int processes) {
    if (std::getenv("OMPI_COMM_WORLD_RANK") != nullptr) return false;
    const Exit exit =
        shell(Folder(), fmt::format("timeout 120 {} test_parallel --gtest_filter=HostProgram.{}",
                                    mpirun(processes, false),
                                    testing::UnitTest::GetInstance()->current_test_info()->name()));
    EXPECT_EQ(exit.status, 0) << exit.out << exit.err;
    EXPECT_TRUE(mentions(exit.out, {"[       OK ]"}));
    return true;
  }

  template <class... Arguments>
  static void call(const char* name, Arguments... arguments) {
    void* library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    ASSERT_NE(library, nullptr);
    EXPECT_EQ(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...), 0);
  }

  static void expect_ranks(std::size_t count) {
    launch({.devices = "cpu"},
           [&](Context& ctx) { EXPECT_EQ(ctx.all_gather(std::vector{0}).size(), count); });
  }
};

TEST_F(HostProgram, MayEndTheMpiThatTheLibraryStarted) {
  if (has_run_in(2)) return;
  expect_ranks(2);
  call("MPI_Finalize");
  EXPECT_EQ(is_main_process(), std::getenv("OMPI_COMM_WORLD_RANK") == std::string("0"));
  EXPECT_TRUE(refuses([] { expect_ranks(2); }, {"MPI_Finalize"}));
}

TEST_F(HostProgram, ThatRunsAloneMayStartAndEndMpiInAnyWay) {
  if (has_run_in(1)) return;
  call<int*, char***>("MPI_Init", nullptr, nullptr);
  expect_ranks(1);
  call("MPI_Finalize");
  expect_ranks(1);
}

}  // namespace
}  // namespace halograph::test
