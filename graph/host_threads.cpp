#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

#include <halograph/graph/host_threads.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

constexpr std::int64_t least_work_for_tasks = 1 << 15;
/// Each range may read all of the input to find its own part, so ranges pay later than tasks.
constexpr std::int64_t least_work_for_ranges = 1 << 18;

}  // namespace

int host_threads() { return omp_in_parallel() != 0 ? 1 : omp_get_max_threads(); }
void set_host_threads(int count) { omp_set_num_threads(count); }

void for_each_task(std::int64_t count, std::int64_t work,
                   const std::function<void(std::int64_t)>& task) {
  if (count < 2 || work < least_work_for_tasks || host_threads() == 1) {
    for (std::int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  std::mutex mutex;
  std::atomic<std::int64_t> failed = count;
  std::exception_ptr cause;
  const std::int64_t chunk = 1 + count / 4096;
#pragma omp parallel for schedule(dynamic, chunk)
  for (std::int64_t index = 0; index < count; ++index) {
    try {
      if (index < failed) task(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (index > failed) continue;
      failed = index;
      cause = std::current_exception();
    }
  }
  if (cause) reporting_lack_of_memory([&] { std::rethrow_exception(cause); });
}

void for_each_range(std::int64_t count, std::int64_t work,
                    const std::function<void(std::int64_t, std::int64_t)>& task) {
  if (work < least_work_for_ranges) return task(0, count);
  const std::int64_t ranges = std::clamp<std::int64_t>(count, 1, host_threads());
  for_each_task(ranges, work, [&](std::int64_t range) {
    task(count * range / ranges, count * (range + 1) / ranges);
  });
}

}  // namespace halograph
