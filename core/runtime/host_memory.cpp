#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include <halograph/core/host_memory.hpp>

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

/// The files of one version of control groups.
struct Hierarchy {
  const char* mount;
  const char* limit;
  const char* usage;
  std::string totals;  ///< How the keys in `memory.stat` start that count the groups below too.
};

/// Each group above the process's own limits it too. A container sees only the topmost.
std::size_t free_in_group(const fs::path& root, const Hierarchy& files, fs::path group) {
  std::size_t least = unlimited;
  for (;; group = group.parent_path()) {
    const fs::path folder = root / files.mount / group;
    if (const auto limit = number_in(folder / files.limit)) {
      // The kernel drops cached files before it ends a process.
      std::size_t cached = 0;
      for (const char* kind : {"active_file", "inactive_file"})
        cached += number_in(folder / "memory.stat", files.totals + kind).value_or(0);
      const std::size_t used = left_of(number_in(folder / files.usage).value_or(0), cached);
      least = std::min(least, left_of(*limit, used));
    }
    if (group.empty()) return least;
  }
}

std::size_t free_in_groups(const fs::path& root) {
  const Hierarchy first{"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
                        "total_"};
  const Hierarchy second{"sys/fs/cgroup", "memory.max", "memory.current", ""};
  std::size_t least = unlimited;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() && controllers.find("memory") == std::string::npos) continue;
    least = std::min(least, free_in_group(root, controllers.empty() ? second : first,
                                          fs::path(path).relative_path()));
  }
  return least;
}

}  // namespace

std::size_t free_host_memory(int processes, const fs::path& root) {
  constexpr std::size_t kibibyte = 1024;
  const auto available = number_in(root / "proc/meminfo", "MemAvailable:");
  std::size_t least = std::min(available ? *available * kibibyte : unlimited, free_in_groups(root));
  least /= std::max(processes, 1);
  for (const auto& [resource, key] :
       {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const std::size_t used = number_in(root / "proc/self/status", key).value_or(0) * kibibyte;
    least = std::min(least, left_of(limit.rlim_cur, used));
  }
  return least;
}

}  // namespace halograph
