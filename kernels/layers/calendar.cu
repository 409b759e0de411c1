#include "cuda/queued_call.hpp"
#include "cuda/threads.cuh"
#include "layers/calendar.hpp"
#include "layers/launchers.hpp"

namespace halograph::kernels::cuda {
namespace {

__global__ void lookup_kernel(const __grid_constant__ CalendarLookup<float> op) {
  await_previous_kernel();
  if (thread_index() < op.count) op.out[thread_index()] = op.value(thread_index());
}

/// A block has 32 channels of one row of the tables. Each warp looks at 32 pairs at a time, and
/// adds those that chose the row, in their order.
__global__ void tables_kernel(const __grid_constant__ CalendarGradient<float> op) {
  __shared__ float sums[block_threads];
  const int lane = threadIdx.x % 32;
  const std::int64_t channel = blockIdx.y * 32 + lane;
  const bool inside = channel < op.channels;
  await_previous_kernel();
  float sum = 0;
  for (std::int64_t first = threadIdx.x - lane; first < op.pairs; first += block_threads) {
    const bool chose = first + lane < op.pairs && op.row_of(first + lane) == blockIdx.x;
    for (unsigned left = __ballot_sync(~0U, chose); left != 0 && inside; left &= left - 1)
      sum += op.upstream[(first + __ffs(left) - 1) * op.channels + channel];
  }
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= 32 || !inside) return;
  for (int other = 32 + lane; other < block_threads; other += 32) sum += sums[other];
  op.tables[blockIdx.x * op.channels + channel] = sum;
}

}  // namespace

void launch_calendar(const KernelCall& call) {
  const CalendarLookup<float> op(call);
  if (op.count == 0) return;
  launch_early(lookup_kernel, blocks_for(op.count), block_threads, 0, queued(call).queue, op);
}

void launch_calendar_gradient(const KernelCall& call) {
  const CalendarGradient<float> op(call);
  const dim3 blocks(op.slots + CalendarLookup<float>::weekdays, (op.channels + 31) / 32);
  launch_early(tables_kernel, blocks, block_threads, 0, queued(call).queue, op);
}

}  // namespace halograph::kernels::cuda
