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

  /// After a failure the processes cannot finalise MPI, so mpirun itself reports a fault.
  static void expect_every_process_to_see(const std::string& test) {
    const Exit exit = shell(
        Folder(), fmt::format("timeout 60 {} sh -c 'test_parallel --gtest_filter={}/{}; sleep 3'",
                              mpirun(2, GetParam() == "gpu"), test, GetParam()));
    const std::size_t first = exit.out.find("[       OK ]");
    ASSERT_NE(first, std::string::npos) << exit.out << exit.err;
    EXPECT_NE(exit.out.find("[       OK ]", first + 1), std::string::npos) << exit.out << exit.err;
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

}  // namespace
}  // namespace halograph::test
