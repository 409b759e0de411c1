#include <omp.h>

#include <halograph/kernels/first_failure.hpp>
#include <halograph/kernels/thread_budget.hpp>

#include "cpu/arithmetic.hpp"

namespace halograph::kernels::cpu {

void spread(int asked, std::int64_t count, std::int64_t grain,
            const std::function<void(std::int64_t, std::int64_t)>& work) {
  using Clock = ThreadBudget::Clock;
  // OpenMP keeps a team for each thread that starts loops.
  thread_local ThreadBudget budget;
  const Clock::time_point start = Clock::now();
  const int threads = budget.threads(asked, start);
  Clock::time_point own_end;
  FirstFailure failure;
#pragma omp parallel num_threads(threads) if (threads > 1)
  {
#pragma omp for schedule(static) nowait
    for (std::int64_t first = 0; first < count; first += grain)
      failure.attempt([&] { work(first, std::min(first + grain, count)); });
    if (omp_get_thread_num() == 0) own_end = Clock::now();
  }
  budget.record(threads, start, own_end, Clock::now());
  failure.rethrow();
}

}  // namespace halograph::kernels::cpu
