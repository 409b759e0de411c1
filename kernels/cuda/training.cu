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

constexpr int threads_a_cell = 16;

__global__ void frames_kernel(const __grid_constant__ FrameWindows op) {
  await_previous_kernel();
  if (thread_index() < element_count(op)) find_frame(op, thread_index());
}

/// One thread would take a cell's lags one after another, and write far from its neighbours.
__global__ void in_frames_kernel(const __grid_constant__ FrameWindows op) {
  await_previous_kernel();
  const std::int64_t cell = thread_index() / threads_a_cell;
  if (cell >= element_count(op)) return;
  write_in_frame<float>(op, cell, {static_cast<int>(threadIdx.x % threads_a_cell), threads_a_cell});
}

/// A thread takes `Width` neighbouring elements of one row. It draws three times as often as it
/// must, which costs less than narrow loads would.
template <int Width>
__global__ void dropout_kernel(const __grid_constant__ Dropout op,
                               const __grid_constant__ DropoutMask mask) {
  const auto [row, run] = split(thread_index(), op.in.cols / Width);
  await_previous_kernel();
  if (row >= op.in.rows) return;
  const int first = run * Width;
  Floats<Width> values = floats<Width>(op.in, row, first);
  Floats<Width> gate;
  for (float& open : gate.at) open = 1;
  if (op.gate.data != nullptr) gate = floats<Width>(op.gate, row, first);
  Floats<Width> sum = {};
  if (op.addend.data != nullptr) sum = floats<Width>(op.addend, row, first);
  const RowDraws draws = mask.row(row);
  const int runs = DropoutMask::runs_for(static_cast<int>(op.in.cols));
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    const bool keeps = mask.keeps(draws, runs, first + i);
    sum.at[i] += after_dropout(mask.scale * values.at[i], keeps, gate.at[i]);
  }
  store(op.out, row, first, sum);
}

/// One launch updates every parameter: `blockIdx.y` picks it, and its blocks stride over it.
__global__ void update_kernel(const __grid_constant__ Update op) {
  const ParameterSlot slot = op.slots[blockIdx.y];  // No kernel writes these.
  await_previous_kernel();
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
          if (count == 0) return;
          if constexpr (std::is_same_v<Chosen, FrameWindows>) {
            launch_early(frames_kernel, blocks_for(count), block_threads, 0, queue, op);
            launch_early(in_frames_kernel, blocks_for(count * threads_a_cell), block_threads, 0,
                         queue, op);
          } else {
            launch_early(element_kernel<Chosen>, blocks_for(count), block_threads, 0, queue, op);
          }
        }
      },
      any);
}

void launch(const Dropout& op, Queue queue) {
  if (op.in.size() == 0) return;
  std::uintptr_t bits = 0;
  for (const View& view : {op.in, op.out.view, op.gate, op.addend})
    bits |= reinterpret_cast<std::uintptr_t>(view.data) | sizeof(float) * (view.cols | view.stride);
  const bool wide = bits % sizeof(Floats<8>) == 0;
  launch_early(wide ? dropout_kernel<8> : dropout_kernel<1>,
               blocks_for(op.in.size() / (wide ? 8 : 1)), block_threads, 0, queue, op,
               DropoutMask(static_cast<float>(op.rate), op.keys));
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
