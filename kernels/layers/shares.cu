#include "layers/shares.cuh"

namespace halograph::kernels::cuda {
namespace {

/// A team of `lanes` threads takes neighbouring runs of four, and the teams divide the shares.
__global__ void add_shares_kernel(const float* shares, int blocks, int lanes, int size,
                                  const __grid_constant__ std::array<Total, most_totals> totals) {
  __shared__ Floats<4> sums[block_threads];
  const int lane = threadIdx.x % lanes;
  const int team = threadIdx.x / lanes;
  const int teams = block_threads / lanes;
  int first = 4 * (blockIdx.x * lanes + lane);
  await_previous_kernel();
  Floats<4> sum = {};
  for (int block = first < size ? team : blocks; block < blocks; block += 9 * teams) {
    Floats<4> runs[9] = {};
#pragma unroll
    for (int i = 0; i < 9; ++i) {
      if (block + i * teams < blocks)
        runs[i] = reinterpret_cast<const Floats<4>&>(shares[(block + i * teams) * size + first]);
    }
    for (const Floats<4>& run : runs) add_scaled(sum, 1, run);
  }
  sums[threadIdx.x] = sum;
  __syncthreads();
  if (team >= 4 || first >= size) return;
  float own = 0;
#pragma unroll 16
  for (int i = 0; i < teams; ++i) own += sums[i * lanes + lane].at[team];
  int index = 0;
  while (first >= totals[index].count) first -= totals[index++].count;
  if (totals[index].data == nullptr) return;
  float& to = totals[index].data[first + team];
  to = totals[index].accumulate != 0 ? to + own : own;
}

int elements_of(std::span<const Total> totals) {
  int size = 0;
  for (const Total& total : totals) size += total.count;
  return size;
}

}  // namespace

float* room_for_shares(std::span<const Total> totals, int blocks, Queue queue) {
  return reinterpret_cast<float*>(
      queue.scratch.at_least(sizeof(float) * blocks * elements_of(totals)));
}

void add_shares(const float* shares, int blocks, std::span<const Total> totals, Queue queue) {
  const int size = elements_of(totals);
  const int lanes = blocks > 2 * usual_processors ? 2
                    : blocks > usual_processors   ? 8
                    : blocks > 36                 ? 16
                                                  : 64;
  std::array<Total, most_totals> all;
  std::ranges::copy(totals, all.begin());
  launch_early(add_shares_kernel, (size - 1) / (4 * lanes) + 1, block_threads, 0, queue, shares,
               blocks, lanes, size, all);
}

}  // namespace halograph::kernels::cuda
