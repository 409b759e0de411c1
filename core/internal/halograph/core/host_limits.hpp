#pragma once

#include <cstddef>
#include <filesystem>

/// What this process may use: the least of what the machine has, what its control groups allow (as
/// under Slurm or in a container), and what `ulimit` or `taskset` allows. `/proc` and `/sys` are
/// read under `root`.
namespace halograph {

/// The bytes that each of `processes` equal ones on this machine can still take.
[[nodiscard]] std::size_t free_host_memory(int processes = 1,
                                           const std::filesystem::path& root = "/");

/// The bytes that it could have if no others used any.
[[nodiscard]] double most_host_memory(const std::filesystem::path& root = "/");

/// The cores that each of `processes` equal ones can keep busy, and at least one.
[[nodiscard]] int host_cores(int processes = 1, const std::filesystem::path& root = "/");

}  // namespace halograph
