#include "launch/threads.hpp"

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

namespace halograph {
namespace {

int threads_of_process(int local_processes) {
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return omp_get_max_threads();
  cpu_set_t allowed;
  const int machine = static_cast<int>(std::thread::hardware_concurrency());
  const int cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : machine;
  return std::min(cores, machine / local_processes);
}

}  // namespace

int choose_threads(int asked, int local_ranks, int local_processes) {
  const int threads =
      asked > 0 ? asked : std::max(1, threads_of_process(local_processes) / local_ranks);
  omp_set_num_threads(threads);
  return threads;
}

void start_threads() {
#pragma omp parallel
  {
#pragma omp barrier
  }
}

}  // namespace halograph
