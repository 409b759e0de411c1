#include "launch/threads.hpp"

#include <omp.h>

#include <algorithm>
#include <cstdlib>

#include <halograph/core/host_limits.hpp>

namespace halograph {

int choose_threads(int asked, int local_ranks, int local_processes) {
  const int of_process = std::getenv("OMP_NUM_THREADS") != nullptr ? omp_get_max_threads()
                                                                   : host_cores(local_processes);
  const int threads = asked > 0 ? asked : std::max(1, of_process / local_ranks);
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
