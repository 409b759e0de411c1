#pragma once

#include <cstddef>
#include <filesystem>

namespace halograph {

/// The bytes of host memory that each of `processes` equal ones on this machine can still take.
/// That is the least of what the machine has free, what their control groups allow (as under Slurm
/// or in a container), and what `ulimit` allows. `/proc` and `/sys` are read under `root`.
[[nodiscard]] std::size_t free_host_memory(int processes = 1,
                                           const std::filesystem::path& root = "/");

}  // namespace halograph
