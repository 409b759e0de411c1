#include <array>
#include <csignal>

#include <halograph/cli/command_line.hpp>
#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/simulate.hpp>
#include <halograph/models/registry.hpp>

#include "support/compare.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

TEST(CommandLine, TrainGivesTheProgramItsSignalHandlersBack) {
  const Folder folder;
  const std::string data = folder / "data.h5";
  const std::string model = folder / "model.h5";
  save_dataset(simulate_traffic({.side = 2, .days = 1}), data);
  const std::array words = {"mine",    "train",     data.c_str(), "-o", model.c_str(),
                            "--model", "dcrnn",     "--hidden",   "2",  "--epochs",
                            "1",       "--devices", "cpu"};
  const sighandler_t own = [](int) {};
  const sighandler_t usual = std::signal(SIGINT, own);
  EXPECT_EQ(run_command_line(words.size(), words.data()), 0);
  EXPECT_EQ(std::signal(SIGINT, usual), own);
}

TEST(CommandLine, AModelsOptionMayNotTakeTheNameOfAFlag) {
  register_model({.name = "clashing",
                  .options = {{"batch_size", 1}},
                  .make = [](const NetworkPlan& /*plan*/) { return nullptr; }});
  constexpr std::array words = {"/somewhere/mine", "train", "--help"};
  testing::internal::CaptureStderr();
  EXPECT_EQ(run_command_line(words.size(), words.data()), 1);
  EXPECT_TRUE(mentions(testing::internal::GetCapturedStderr(),
                       {"mine: clashing has an option 'batch_size'", "--batch-size"}));
}

}  // namespace
}  // namespace halograph::test
