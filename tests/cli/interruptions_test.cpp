#include <fmt/format.h>

#include <random>
#include <set>
#include <utility>

#include <halograph/tasks/forecast/trained_model.hpp>

#include "cli/program.hpp"

namespace halograph::test {
namespace {

namespace fs = std::filesystem;

class Interruptions : public Program {
 protected:
  Interruptions() { prepare(); }

  /// Runs `command`, and sends it the signal once the shell condition holds and `delay` has passed.
  Exit signal_when(const std::string& command, const std::string& condition,
                   const std::string& signal, double delay = 0) {
    return shell(folder, fmt::format("{} & while kill -0 $! && ! {}; do sleep 0.005; done 2> "
                                     "/dev/null; sleep {}; kill -{} $!; wait $!",
                                     command, condition, delay, signal));
  }

  [[nodiscard]] std::set<std::string> files() const {
    std::set<std::string> names;
    for (const fs::path& path : fs::directory_iterator(folder.path()))
      names.insert(path.filename());
    return names;
  }
};
HALOGRAPH_TEST_ON(Interruptions, "cpu", "gpu");

TEST_P(Interruptions, AfterEachSignalAResumeGivesTheSameBits) {
  const std::string run = train + "--members 1 --batch-size 2 --epochs 16" + devices();
  const auto whole = json(run + " -o whole.h5");
  for (const std::string signal : {"INT", "TERM", "KILL"}) {
    const Exit exit = signal_when("rm -f log; " + run + " -o model.h5 --checkpoint-every 0 2> log",
                                  "grep -q 'epoch 1/' log", signal);
    EXPECT_EQ(exit.status, signal == "KILL" ? 137 : 1);
    const std::string log = read_file(folder / "log");
    EXPECT_TRUE(signal == "KILL" || mentions(log, {"--resume goes on"})) << log;
    const auto rest = json(run + " -o model.h5 --resume");
    EXPECT_GT(rest["resumed_from_step"], 0);
    EXPECT_EQ(rest["steps"], whole["steps"]);
    EXPECT_TRUE(read_file(folder / "model.h5") == read_file(folder / "whole.h5")) << signal;
  }
}

class Crashes : public Interruptions {};
HALOGRAPH_TEST_ON(Crashes, "cpu");

TEST_P(Crashes, AHundredKillsLeaveAGoodFileEachTime) {
  // It saves at every step, so most kills land in a write.
  const std::string run = train + "--model dcrnn --batch-size 1 --epochs 200" + devices();
  std::mt19937 random(1);
  std::int64_t updates = 0;
  for (int kill = 0; kill < 100; ++kill) {
    succeed("touch before");
    const Exit exit = signal_when(run + " -o model.h5 --resume --checkpoint-every 0",
                                  "find model.h5.checkpoint -newer before | grep -q .", "KILL",
                                  random() % 40 / 1e3);
    ASSERT_EQ(exit.status, 137) << exit.err;
    const std::int64_t saved = load_model(folder / "model.h5.checkpoint").run.updates;
    ASSERT_GE(saved, std::exchange(updates, saved));
  }
  EXPECT_EQ(json(run + " -o model.h5 --resume")["resumed_from_step"], updates);
  succeed(run + " -o whole.h5");
  EXPECT_TRUE(read_file(folder / "model.h5") == read_file(folder / "whole.h5"));
  EXPECT_EQ(files(), (std::set<std::string>{"before", "data.h5", "model.h5", "speeds.csv",
                                            "streets.csv", "whole.h5"}));
}

TEST_P(Crashes, AWriteThatRunsOutOfRoomLeavesTheLastGoodFile) {
  const std::string run = train + "--model dcrnn --batch-size 1 -o model.h5 --resume" + devices();
  signal_when(run + " --checkpoint-every 0", "test -e model.h5.checkpoint", "TERM");
  const std::set<std::string> names = files();
  for (const auto& [command, name] :
       {std::pair(run, "model.h5.checkpoint"),
        std::pair(std::string("halograph partition data.h5 --shards 1 -o data.h5"), "data.h5")}) {
    const std::string before = read_file(folder / name);
    for (std::size_t room = 1024; room < before.size(); room += before.size() / 8) {
      const Exit exit = shell(folder, fmt::format("prlimit --fsize={} {}", room, command));
      EXPECT_EQ(exit.status, 1) << exit.err;
      EXPECT_TRUE(mentions(exit.err, {"cannot write", name, "too large"}));
      EXPECT_EQ(read_file(folder / name), before);
      EXPECT_EQ(files(), names);
    }
  }
}

}  // namespace
}  // namespace halograph::test
