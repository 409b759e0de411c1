#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include <halograph/parallel/launch.hpp>

#include "support/compare.hpp"

namespace halograph::test {

/// A test that runs on `cpu`, on `gpu` (ranks share cuda:0) or on `two_gpus` (ranks alternate
/// between cuda:0 and cuda:1), and is skipped where those are absent. Products are true fp32.
class OnDevices : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;

  [[nodiscard]] static LaunchOptions on(Grid grid = {});
  /// With fused cells. On the CPU they compute in fp32, and on a GPU in TF32. On
  /// `gpu_in_stages` small graphs take the kernels of large ones, and not the resident kernel.
  [[nodiscard]] static LaunchOptions fused_on(Grid grid = {});
  /// TF32 rounds each operand by up to 5e-4.
  [[nodiscard]] static double fused_tolerance() { return GetParam() == "cpu" ? 1e-5 : 3e-3; }
  /// Those of `wanted` that can be launched: under mpirun, the ones with a rank for each process.
  [[nodiscard]] static std::vector<Grid> launchable(std::vector<Grid> wanted);
};

std::string name_of_devices(const testing::TestParamInfo<std::string>& info);

#define HALOGRAPH_TEST_ON(Suite, ...) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(__VA_ARGS__), name_of_devices)

using Scenario = std::function<Outcome(Context&)>;

/// Launches it, checks that every rank of this process ends with the same bits, and returns them.
Outcome run(const LaunchOptions& options, const Scenario& scenario);
/// Runs it in a world of one on the CPU, also under mpirun.
Outcome run_alone(const Scenario& scenario, Precision precision = Precision::fp32);

std::string describe(Grid grid);

}  // namespace halograph::test
