#include <halograph/core/host_limits.hpp>
#include <halograph/core/tensor.hpp>
#include <halograph/kernels/first_failure.hpp>

#include "support/devices.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class HostMemory : public testing::Test {
 protected:
  HostMemory() { put("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   8000 kB\n"); }

  void put(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories((root / name).parent_path());
    root.write(name, content);
  }

  Folder root;
};

TEST_F(HostMemory, IsTheLeastThatTheMachineAndEveryGroupAboveAllow) {
  EXPECT_EQ(free_host_memory(1, root.path()), 8000 * 1024);
  put("proc/self/cgroup", "0::/job/step\n");
  put("sys/fs/cgroup/job/step/memory.max", "max\n");
  EXPECT_EQ(free_host_memory(1, root.path()), 8000 * 1024);
  put("sys/fs/cgroup/job/memory.max", "5000\n");
  put("sys/fs/cgroup/job/memory.current", "3000\n");
  put("sys/fs/cgroup/job/memory.stat", "anon 2400\ninactive_file 500\nactive_file 100\n");
  EXPECT_EQ(free_host_memory(1, root.path()), 2600);
  EXPECT_EQ(free_host_memory(2, root.path()), 1300);
  EXPECT_EQ(most_host_memory(root.path()), 5000);
}

TEST_F(HostMemory, CountsTheOlderGroupsAsAContainerSeesThem) {
  put("proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3000\n");
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
  EXPECT_EQ(free_host_memory(1, root.path()), 2500);
}

using HostCores = HostMemory;

TEST_F(HostCores, AreNoMoreThanAContainersQuota) {
  const int all = host_cores(1, root.path());
  if (all < 2) GTEST_SKIP() << "needs two cores";
  put("proc/self/cgroup", "6:cpuset:/\n5:cpu,cpuacct:/docker/a\n0::/job/step\n");
  put("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(host_cores(1, root.path()), all);
  put("sys/fs/cgroup/job/cpu.max", "100000 50000\n");
  EXPECT_EQ(host_cores(1, root.path()), 2);
  EXPECT_EQ(host_cores(2, root.path()), 1);
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "20000\n");
  EXPECT_EQ(host_cores(1, root.path()), 1);
}

TEST(RunningOut, IsAnErrorInARankAndInALoop) {
  // The host itself would grant more than is free, and end the process once that is used.
  const auto beyond_what_is_free = [](Context& ctx) {
    std::ignore = Tensor::empty(ctx, {static_cast<std::int64_t>(free_host_memory())});
  };
  EXPECT_TRUE(refuses([&] { launch({.devices = "cpu"}, beyond_what_is_free); },
                      {"out of memory", "with a limit of"}));
  const auto fail = [](Context& /*ctx*/) { throw std::bad_alloc(); };
  EXPECT_TRUE(refuses([&] { launch({.devices = "cpu"}, fail); }, {"out of memory"}));

  FirstFailure failure;
  failure.attempt([] { throw std::bad_alloc(); });
  failure.attempt([] { ADD_FAILURE() << "work went on"; });
  EXPECT_TRUE(refuses([&] { failure.rethrow(); }, {"out of memory"}));
}

}  // namespace
}  // namespace halograph::test
