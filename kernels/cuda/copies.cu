#include <cuda_bf16.h>

#include "anywhere.hpp"
#include "cuda/launchers.hpp"
#include "cuda/runs.cuh"
#include "cuda/threads.cuh"

// Each copy has blocks of its own. A thread takes four elements: one run where the layout allows,
// and otherwise four that lie a block's threads apart.
namespace halograph::kernels::cuda {
namespace {

struct Plan {
  std::array<unsigned, Copies::most> ends;  ///< Of each copy's blocks.
  std::array<bool, Copies::most> in_runs;
};

template <int Width>
__device__ Channels<Width> read(const View& view, Split at) {
  if (!view.is_bf16()) return load_run<Width>(view.row<float>(at.quotient) + at.remainder);
  if constexpr (Width == 1) {
    return Channels<1>(__bfloat162float(view.row<__nv_bfloat16>(at.quotient)[at.remainder]));
  } else {
    return load_run<Width>(view.row<std::uint16_t>(at.quotient) + at.remainder);
  }
}

template <int Width>
__device__ Channels<Width> result(const Copies::Copy& copy, Split at) {
  const Channels<Width> value =
      copy.from.data == nullptr ? Channels<Width>(copy.value) : read<Width>(copy.from, at);
  return copy.to.accumulate ? value + read<Width>(copy.to.view, at) : value;
}

template <int Width>
__device__ void write(const View& view, Split at, const Channels<Width>& value) {
  if (!view.is_bf16())
    return store_run<Width>(view.row<float>(at.quotient) + at.remainder, value.at);
  if constexpr (Width == 1) {
    view.row<__nv_bfloat16>(at.quotient)[at.remainder] = __float2bfloat16(value.at[0]);
  } else {
    store_run<Width>(view.row<std::uint16_t>(at.quotient) + at.remainder, value.at);
  }
}

__global__ void copies_kernel(const __grid_constant__ Copies op,
                              const __grid_constant__ Plan plan) {
  int index = 0;
  while (blockIdx.x >= plan.ends[index]) ++index;
  const Copies::Copy& copy = op.copies[index];
  const View& to = copy.to.view;
  const std::int64_t first =
      std::int64_t{4 * block_threads} * (blockIdx.x - (index == 0 ? 0 : plan.ends[index - 1]));
  await_previous_kernel();
  if (plan.in_runs[index]) {
    const Split at = split(first + 4 * threadIdx.x, to.cols);
    if (at.quotient < to.rows) write(to, at, result<4>(copy, at));
    return;
  }
  Split at[4];
  Channels<1> values[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    at[i] = split(first + i * block_threads + threadIdx.x, to.cols);
    if (at[i].quotient < to.rows) values[i] = result<1>(copy, at[i]);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (at[i].quotient < to.rows) write(to, at[i], values[i]);
  }
}

}  // namespace

void launch(const Copies& op, Queue queue) {
  Plan plan{};
  unsigned blocks = 0;
  for (int i = 0; i < op.count; ++i) {
    const Copies::Copy& copy = op.copies.at(i);
    plan.ends.at(i) = blocks += blocks_for((copy.to.view.size() + 3) / 4);
    plan.in_runs.at(i) = fit_float4({copy.from, copy.to.view});
  }
  if (blocks > 0) launch_early(copies_kernel, blocks, block_threads, 0, queue, op, plan);
}

}  // namespace halograph::kernels::cuda
