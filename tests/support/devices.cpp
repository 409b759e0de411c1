#include "support/devices.hpp"

#include <fmt/format.h>

#include <mutex>

#include <halograph/core/op.hpp>
#include <halograph/kernels/copy_checker.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/parallel/prepare_nccl.hpp>

namespace halograph::test {
namespace {

int processes() { return survey({.devices = "cpu"}).ranks; }

/// Without them, two GPUs can take only two ranks.
bool have_direct_paths() {
  static const kernels::LinkCheck link = kernels::CopyChecker({}).check(0, 1);
  return link.direct && link.intact && !direct_copies_are_off();
}

}  // namespace

void OnDevices::SetUp() {
  const int needed = GetParam() == "cpu" ? 0 : (GetParam() == "two_gpus" ? 2 : 1);
  if (needed == 0 || visible_gpus().count >= needed) return;
  GTEST_SKIP() << "needs " << needed << " GPU(s)";
}

LaunchOptions OnDevices::on(Grid grid) {
  LaunchOptions options{.devices = "", .shards = grid.shards, .precision = Precision::fp32};
  const bool apart = GetParam() == "two_gpus" && (grid.ranks() == 2 || have_direct_paths());
  for (int rank = 0; rank < grid.ranks(); ++rank) {
    const Device device{GetParam() == "cpu" ? -1 : (apart ? rank % 2 : 0)};
    options.devices += (rank == 0 ? "" : ",") + device.name();
  }
  if (processes() > 1) options.devices = GetParam() == "cpu" ? "cpu" : "auto";
  return options;
}

LaunchOptions OnDevices::fused_on(Grid grid) {
  LaunchOptions options = on(grid);
  options.precision = Precision::tf32;
  if (GetParam() == "cpu" || GetParam() == "gpu_in_stages") options.kernels = Kernels::fused;
  return options;
}

std::vector<Grid> OnDevices::launchable(std::vector<Grid> wanted) {
  const int count = processes();
  std::erase_if(wanted, [count](Grid grid) { return count > 1 && grid.ranks() != count; });
  EXPECT_FALSE(wanted.empty());
  return wanted;
}

std::string name_of_devices(const testing::TestParamInfo<std::string>& info) { return info.param; }

Outcome run(const LaunchOptions& options, const Scenario& scenario) {
  std::mutex mutex;
  std::vector<Outcome> outcomes;
  launch(options, [&](Context& ctx) {
    Outcome mine = scenario(ctx);
    const std::lock_guard lock(mutex);
    outcomes.push_back(std::move(mine));
  });
  for (const Outcome& outcome : outcomes) EXPECT_TRUE(agree(outcome, outcomes[0], 0));
  return outcomes[0];
}

Outcome run_alone(const Scenario& scenario, Precision precision) {
  return scenario(*make_lone_rank(kernels::make_backend({.precision = precision}), {}));
}

std::string describe(Grid grid) {
  return fmt::format("{} shards x {} replicas", grid.shards, grid.replicas);
}

}  // namespace halograph::test
