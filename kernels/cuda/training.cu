#include <algorithm>

#include "cuda/launchers.hpp"
#include "cuda/threads.cuh"
#include "elements.hpp"

namespace halograph::kernels::cuda {
namespace {

template <class Op>
__global__ void element_kernel(const __grid_constant__ Op op) {
  await_previous_kernel();
  if (thread_index() < element_count(op)) compute_element<float>(op, thread_index());
}

/// One launch updates every parameter: `blockIdx.y` picks it, and its blocks stride over it.
__global__ void update_kernel(const __grid_constant__ Update op) {
  await_previous_kernel();
  const ParameterSlot slot = op.slots[blockIdx.y];
  if (thread_index() >= slot.size) return;
  const UpdateStep<float> step(op, slot);
  for (std::int64_t i = thread_index(); i < slot.size; i += gridDim.x * block_threads) {
    step.update(i);
  }
}

}  // namespace

void launch_elements(const Op& any, Queue queue) {
  std::visit(
      [&]<class Chosen>(const Chosen& op) {
        if constexpr (PerElement<Chosen>) {
          const std::int64_t count = element_count(op);
          if (count > 0)
            launch_early(element_kernel<Chosen>, blocks_for(count), block_threads, 0, queue, op);
        }
      },
      any);
}

void launch(const Update& op, Queue queue) {
  if (op.largest_slot == 0) return;
  // Each parameter gets the blocks of the largest, and even those without work take time to start.
  const std::int64_t each =
      std::clamp<std::int64_t>(blocks_for(op.largest_slot) * op.slot_count / 2048, 1, 8);
  const dim3 grid(std::min(blocks_for((op.largest_slot + each - 1) / each), 1024U), op.slot_count);
  launch_early(update_kernel, grid, block_threads, 0, queue, op);
}

}  // namespace halograph::kernels::cuda
