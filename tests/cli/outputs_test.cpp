#include <fmt/format.h>

#include "cli/program.hpp"
#include "support/without_locks.hpp"

namespace halograph::test {
namespace {

namespace fs = std::filesystem;

class Results : public Program {
 protected:
  Results() {
    prepare();
    succeed(quick + "-o model.h5");
  }

  [[nodiscard]] bool has_hidden_files() const {
    return !shell(folder, "ls -A | grep '^[.]'").out.empty();
  }

  /// Runs `meanwhile` beside a run on long.h5, and then kills that.
  Exit beside_a_run(const std::string& meanwhile) {
    return shell(folder, fmt::format("{}--model dcrnn --devices cpu --epochs 1000000 -o long.h5 "
                                     "2> log & until grep -qs epoch log || ! kill -0 $!; do sleep "
                                     "0.02; done; {}; kill -KILL $!; wait $! 2> /dev/null",
                                     train, meanwhile));
  }

  const std::string quick = train + "--model dcrnn --epochs 1 --devices cpu ";
  const std::string forecast = "halograph forecast model.h5 data.h5 --devices cpu -o ";
  const std::string report = "halograph evaluate model.h5 data.h5 --devices cpu --report ";
};
HALOGRAPH_TEST_ON(Results, "cpu");

TEST_P(Results, StreamsGetTheResultAndNothingElse) {
  for (const std::string& command : {forecast, report}) {
    succeed(command + "file");
    const std::string result = read_file(folder / "file");
    EXPECT_EQ(succeed(command + "-"), result);
    EXPECT_EQ(succeed(command + "/dev/stdout | cat"), result);
    EXPECT_EQ(succeed("echo old > log; " + command + "/dev/stdout >> log; cat log"),
              "old\n" + result);
    EXPECT_EQ(succeed("echo before; " + command + "/dev/fd/3 3>&1 > /dev/null; echo after"),
              "before\n" + result + "after\n");
    EXPECT_EQ(succeed("rm -f pipe; mkfifo pipe; cat pipe & " + command + "pipe > /dev/null; wait"),
              result);
    EXPECT_TRUE(fails(command + "/dev/full", {"/dev/full", "No space"}));
    EXPECT_TRUE(fails(command + "- >> data.h5", {"also an input"}));
  }
  EXPECT_FALSE(fs::exists(folder / "-"));
  EXPECT_TRUE(fails(report + "- --json", {"--json", "standard output"}));
}

TEST_P(Results, AnUnfitNameIsRefusedBeforeTheInputIsRead) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"forecast gone.h5 gone.csv -o z.parquet", "CSV"},
      {"evaluate gone.h5 gone.csv --report z.pdf", "HTML"},
      {"train gone.h5 -o z.csv", "HDF5"},
      {"train gone.h5 -o -", "not a regular file"},
      {"prepare --signals gone.csv --edges streets.csv -o z.h5.gz", "HDF5"},
      {"partition gone.h5 --shards 2 -o /dev/stdout", "not a regular file"}};
  for (const auto& [command, part] : cases)
    EXPECT_TRUE(fails("halograph " + command, {"cannot write", part})) << command;
}

TEST_P(Results, ASecondRunIsRefusedUntilTheFirstIsKilled) {
  const Exit exit = beside_a_run(
      quick + "-o long.h5; " + quick + "-o long.h5 --resume; " +
      "halograph partition data.h5 --shards 2 -o long.h5; "
      "halograph prepare --signals speeds.csv --edges streets.csv -o long.h5.checkpoint");
  const auto refusal = [](const std::string& name) {
    return "halograph: cannot write " + name +
           ": another run is writing it. Wait for that one to end, or give another name\n";
  };
  EXPECT_EQ(exit.err, refusal("long.h5") + refusal("long.h5") + refusal("long.h5") +
                          refusal("long.h5.checkpoint"));
  EXPECT_EQ(shell(folder, "ls -A | grep lock").out, "");
  succeed(quick + "-o long.h5");
  EXPECT_FALSE(has_hidden_files());
}

TEST_P(Results, AForecastOrReportHoldsItsOutputWhileItReads) {
  succeed("mkfifo slow.csv");
  for (const std::string output :
       {"forecast model.h5 slow.csv -o out", "evaluate model.h5 slow.csv --report out"}) {
    // The shell can open the pipe only once the first run has begun to read it.
    const Exit exit = shell(folder, fmt::format("halograph {} 2> /dev/null & exec 3> slow.csv; "
                                                "{}out; kill -KILL $!; wait",
                                                output, forecast));
    EXPECT_TRUE(mentions(exit.err, {"another run"})) << output;
  }
}

TEST_P(Results, WithoutLocksAKilledRunsLeaseIsTakenOver) {
  const bool pretended = without_locks([&] {
    EXPECT_TRUE(mentions(beside_a_run(quick + "-o long.h5").err, {"another run"}));
    succeed(quick + "-o long.h5");
  });
  if (!pretended) GTEST_SKIP() << "needs seccomp";
  EXPECT_FALSE(has_hidden_files());
}

TEST_P(Results, ControlCodesInNamesAreShownAsTextButKeptInFiles) {
  const std::string name = "\x1b[2Jv\xc2\x9b";
  const std::string shown = R"(\x1b[2Jv\u009b)";
  std::string table = "time,node," + name + "\n";
  for (int step = 0; step < 60; ++step)
    table += fmt::format("{0},a,{1}\n{0},b,{1}\n", step, step % 7);
  folder.write("odd.csv", table);
  folder.write("edges.csv", "source,target\na,b\n");
  EXPECT_TRUE(mentions(
      succeed(
          "halograph prepare --signals odd.csv --node-column node --edges edges.csv -o data.h5"),
      {shown}));
  EXPECT_EQ(succeed("halograph inspect data.h5 --json").find("\xc2\x9b"), std::string::npos);
  EXPECT_EQ(json("halograph inspect data.h5")["feature_names"][0], name);
  EXPECT_TRUE(fails(quick + "--targets other -o model.h5", {shown}));
  succeed(quick + "-o model.h5");
  EXPECT_TRUE(mentions(succeed("halograph inspect model.h5"), {shown}));
  EXPECT_TRUE(mentions(succeed(forecast + "-"), {name}));
  EXPECT_TRUE(mentions(succeed("script -qec '" + forecast + "-' /dev/null < /dev/null"), {shown}));
}

}  // namespace
}  // namespace halograph::test
