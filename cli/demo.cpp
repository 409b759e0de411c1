#include <fmt/format.h>
#include <fmt/ranges.h>

#include <halograph/datasets/simulate.hpp>
#include <halograph/parallel/agreement.hpp>

#include "commands.hpp"
#include "terminal.hpp"

namespace halograph::cli {

void run_demo(const Arguments& arguments) {
  if (process_count() > 1) throw Error("demo starts its own ranks: run it without mpirun or srun");
  const std::filesystem::path folder =
      arguments.output.empty() ? "halograph-demo" : arguments.output;
  if (folder == "-") throw Error("demo writes several files, so its -o must name a folder");
  std::filesystem::create_directories(folder);
  const auto file = [&](const char* name) {
    return (folder / ("demo-" + std::string(name))).string();
  };
  write_tables(simulate_traffic(), file("speeds.csv"), file("streets.csv"));
  say("Simulated ten days of traffic at 25 junctions, in {}.\n", folder.string());

  const VisibleGpus gpus = visible_gpus();
  if (gpus.count == 0) say("No GPU ({}): using the CPU.\n", gpus.why_none);
  const std::string one = gpus.count == 0 ? "cpu" : "cuda:0";
  const std::string two = one + "," + (gpus.count > 1 ? "cuda:1" : one);
  const std::vector<std::vector<std::string>> commands = {
      {"prepare", "--signals", file("speeds.csv"), "--edges", file("streets.csv"), "-o",
       file("data.h5")},
      {"train", file("data.h5"), "--devices", two, "--shards", "2", "--hidden", "32", "--members",
       "1", "--horizon", "4", "--batch-size", "16", "--epochs", "5", "-o", file("model.h5")},
      {"evaluate", file("model.h5"), file("data.h5"), "--devices", one, "--report",
       file("report.html")},
      {"forecast", file("model.h5"), file("speeds.csv"), "--devices", one, "-o",
       file("forecast.csv")}};
  for (const std::vector<std::string>& words : commands) {
    say("\n$ halograph {}\n", fmt::join(words, " "));
    std::fflush(stdout);
    run(words);
  }
}

}  // namespace halograph::cli
