#include <array>

#include <halograph/cli/command_line.hpp>
#include <halograph/models/registry.hpp>

#include "support/compare.hpp"

namespace halograph::test {
namespace {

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
