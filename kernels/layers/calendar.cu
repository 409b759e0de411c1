#include "layers/calendar.hpp"
#include "layers/fragments.cuh"
#include "layers/launchers.hpp"

namespace halograph::kernels::cuda {
namespace {

__global__ void lookup_kernel(const __grid_constant__ CalendarLookup<float> op) {
  if (thread_index() < op.count) op.compute(thread_index());
}

void launch_lookup(const KernelCall& call, bool gradient) {
  const CalendarLookup<float> op(call, gradient);
  launch_on(call, lookup_kernel, blocks_for(op.count), block_threads, 0, op);
}

}  // namespace

void launch_calendar(const KernelCall& call) { launch_lookup(call, false); }
void launch_calendar_gradient(const KernelCall& call) { launch_lookup(call, true); }

}  // namespace halograph::kernels::cuda
