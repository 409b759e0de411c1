#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <halograph/core/host_limits.hpp>

namespace halograph {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

/// The number after the word `key`, or at the start of the file if there is no key.
std::optional<std::size_t> number_in(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) continue;
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

std::size_t left_of(std::size_t limit, std::size_t used) { return limit - std::min(limit, used); }

/// A control group's folder.
struct ControlGroup {
  fs::path folder;
  bool unified;  ///< Whether it is of version 2.

  [[nodiscard]] fs::path file(const char* in_first, const char* in_second) const {
    return folder / (unified ? in_second : in_first);
  }
  [[nodiscard]] std::optional<std::size_t> memory_limit() const {
    return number_in(file("memory.limit_in_bytes", "memory.max"));
  }
};

/// The process's own groups and those above them, which limit it too. A container sees only the
/// topmost.
std::vector<ControlGroup> groups_of(const std::string& controller, const fs::path& root) {
  std::vector<ControlGroup> groups;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    const fs::path mount = root / "sys/fs/cgroup" / (unified ? "" : controller);
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      groups.push_back({mount / group, unified});
      if (group.empty()) break;
    }
  }
  return groups;
}

std::size_t free_in_groups(const fs::path& root) {
  std::size_t least = unlimited;
  for (const ControlGroup& group : groups_of("memory", root)) {
    const auto limit = group.memory_limit();
    if (!limit) continue;
    // The kernel drops cached files before it ends a process.
    std::size_t cached = 0;
    for (const std::string kind : {"active_file", "inactive_file"})
      cached += number_in(group.folder / "memory.stat", group.unified ? kind : "total_" + kind)
                    .value_or(0);
    const auto usage = number_in(group.file("memory.usage_in_bytes", "memory.current"));
    least = std::min(least, left_of(*limit, left_of(usage.value_or(0), cached)));
  }
  return least;
}

std::size_t limit_of(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : unlimited;
}

}  // namespace

std::size_t free_host_memory(int processes, const fs::path& root) {
  constexpr std::size_t kibibyte = 1024;
  const auto available = number_in(root / "proc/meminfo", "MemAvailable:");
  std::size_t least = std::min(available ? *available * kibibyte : unlimited, free_in_groups(root));
  least /= std::max(processes, 1);
  for (const auto& [resource, key] :
       {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    if (limit_of(resource) == unlimited) continue;
    const std::size_t used = number_in(root / "proc/self/status", key).value_or(0) * kibibyte;
    least = std::min(least, left_of(limit_of(resource), used));
  }
  return least;
}

double most_host_memory(const fs::path& root) {
  const auto machine = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::size_t most = std::min({machine, limit_of(RLIMIT_AS), limit_of(RLIMIT_DATA)});
  for (const ControlGroup& group : groups_of("memory", root))
    most = std::min(most, group.memory_limit().value_or(unlimited));
  return static_cast<double>(most);
}

int host_cores(int processes, const fs::path& root) {
  std::int64_t shared = std::thread::hardware_concurrency();
  for (const ControlGroup& group : groups_of("cpu", root)) {
    // A group may run for `quota` in each `period`. Without a limit, that is `max` or -1.
    std::int64_t quota = 0;
    std::int64_t period = 0;
    std::ifstream(group.file("cpu.cfs_quota_us", "cpu.max")) >> quota >> period;
    if (!group.unified) std::ifstream(group.folder / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0) shared = std::min(shared, (quota + period / 2) / period);
  }
  int cores = static_cast<int>(shared) / processes;
  if (cpu_set_t own; sched_getaffinity(0, sizeof own, &own) == 0)
    cores = std::min(cores, CPU_COUNT(&own));
  return std::max(cores, 1);
}

}  // namespace halograph
