#include "cuda/queued_call.hpp"
#include "cuda/threads.cuh"
#include "layers/calendar.hpp"
#include "layers/launchers.hpp"

namespace halograph::kernels::cuda {
namespace {

__global__ void lookup_kernel(const __grid_constant__ CalendarLookup<float> op) {
  await_previous_kernel();
  if (thread_index() < op.count) op.compute(thread_index());
}

void launch_lookup(const KernelCall& call, bool gradient) {
  const CalendarLookup<float> op(call, gradient);
  launch_early(lookup_kernel, blocks_for(op.count), block_threads, 0, queued(call).queue, op);
}

}  // namespace

void launch_calendar(const KernelCall& call) { launch_lookup(call, false); }
void launch_calendar_gradient(const KernelCall& call) { launch_lookup(call, true); }

}  // namespace halograph::kernels::cuda
