#pragma once

#include <cstdint>
#include <functional>

/// Loops on the calling rank's host threads. `work` is about how many edges or values a loop
/// touches. One with little work, or inside another such loop, runs on the calling thread.
namespace halograph {

/// Calls `task` for each index below `count`. If some throw, it throws what the lowest one did.
void for_each_task(std::int64_t count, std::int64_t work,
                   const std::function<void(std::int64_t)>& task);

/// Cuts the indices below `count` into one range for each thread, and calls `task(first, last)`.
/// Results must not depend on where the cuts fall.
void for_each_range(std::int64_t count, std::int64_t work,
                    const std::function<void(std::int64_t, std::int64_t)>& task);

/// How many threads the calling thread's loops use.
[[nodiscard]] int host_threads();
void set_host_threads(int count);

}  // namespace halograph
