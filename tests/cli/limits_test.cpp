#include <fmt/format.h>

#include "cli/program.hpp"

namespace halograph::test {
namespace {

class Limits : public Program {
 protected:
  Limits() { prepare(); }

  /// How many threads a run has, once its first epoch is over.
  int threads_of(const std::string& before, const std::string& flags) {
    return std::stoi(succeed(fmt::format(
        "rm -f log; env -u OMP_THREAD_LIMIT {} {}--model dcrnn --epochs 1000000 -o model.h5 {} 2> "
        "log & until grep -qs epoch log || ! kill -0 $!; do sleep 0.02; done; "
        "ls /proc/$!/task | wc -l; kill -KILL $!; wait",
        before, train, flags)));
  }
};
HALOGRAPH_TEST_ON(Limits, "cpu");

TEST_P(Limits, ThreadsFollowTheFlagAndElseTheEnvironment) {
  const int one = threads_of("OMP_NUM_THREADS=1", "--devices cpu");
  EXPECT_EQ(threads_of("OMP_NUM_THREADS=5", "--devices cpu"), one + 4);
  EXPECT_EQ(threads_of("OMP_NUM_THREADS=6", "--devices cpu,cpu"), one + 5);
  EXPECT_EQ(threads_of("OMP_NUM_THREADS=5", "--devices cpu --threads 3"), one + 2);
  for (const std::string command : {"evaluate", "forecast"})
    EXPECT_TRUE(mentions(succeed("halograph " + command + " --help"), {"--threads"}));
}

TEST_P(Limits, AModelFarBeyondTheLimitIsSizedWithoutBeingMade) {
  // Its weights alone would take terabytes.
  EXPECT_TRUE(fails(
      "halograph train data.h5 --horizon 3 --hidden 200000 --memory-limit 100MiB -o model.h5" +
          devices(),
      {"needs about", "TiB", "100 MiB is the limit"}));
}

TEST_P(Limits, TasksOfSrunThatMpiDoesNotConnectAreRefused) {
  const std::string run = train + "--model dcrnn --epochs 1 -o model.h5" + devices();
  const std::string step = "SLURM_NTASKS=2 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 ";
  for (const std::string task : {"SLURM_PROCID=0 ", "SLURM_PROCID=1 "}) {
    for (const std::string& command : {run, std::string("halograph demo")})
      EXPECT_TRUE(fails(fmt::format("{}{}{}", step, task, command), {"srun --mpi=pmix"}));
  }
  EXPECT_FALSE(std::filesystem::exists(folder / "model.h5"));
  succeed(step + "halograph inspect data.h5");
  // A batch script, a step of one task, and an interactive shell.
  succeed("SLURM_NTASKS=2 SLURM_PROCID=0 " + run);
  succeed("SLURM_NTASKS=2 SLURM_STEP_NUM_TASKS=1 SLURM_PROCID=0 " + run);
  succeed(step + "SLURM_PROCID=0 SLURM_PTY_PORT=1 " + run);
}

}  // namespace
}  // namespace halograph::test
