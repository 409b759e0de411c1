#include "cuda/launchers.hpp"
#include "cuda/teams.cuh"
#include "row_norms.hpp"

namespace halograph::kernels::cuda {
namespace {

/// Threads past the last row have no columns, but still take part in the shuffles.
template <class Op>
__global__ void row_kernel(const __grid_constant__ Op op, View shape, int lanes) {
  await_previous_kernel();
  const auto [row, lane] = split(thread_index(), lanes);
  compute_row<float>(op, row, Lanes{lane, lanes, row < shape.rows ? shape.cols : 0});
}

/// The `Team` of a whole block, for rows so long that the cache would not hold one for each warp.
struct WholeBlock {
  std::int64_t cols;

  template <class Work>
  __device__ void each(const Work& work) const {
#pragma unroll 4
    for (std::int64_t i = threadIdx.x; i < cols; i += blockDim.x) work(i);
  }
  __device__ float sum(float value) const {
    return Lanes{0, 32}.sum(of_warp(Lanes{0, 32}.sum(value)));
  }
  __device__ float max(float value) const {
    return Lanes{0, 32}.max(of_warp(Lanes{0, 32}.max(value)));
  }

  static constexpr int threads = 32 * 32;

 private:
  /// Lane i gets the value of warp i.
  __device__ static float of_warp(float value) {
    __shared__ float values[32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) values[threadIdx.x / 32] = value;
    __syncthreads();
    return values[threadIdx.x % 32];
  }
};

template <class Op>
__global__ void __launch_bounds__(WholeBlock::threads)
    long_row_kernel(const __grid_constant__ Op op, std::int64_t cols) {
  await_previous_kernel();
  compute_row<float>(op, blockIdx.x, WholeBlock{cols});
}

template <class Op>
void launch_rows(const Op& op, const View& shape, Queue queue) {
  if (shape.size() == 0) return;
  if (shape.cols >= 4 * WholeBlock::threads)
    return launch_early(long_row_kernel<Op>, shape.rows, WholeBlock::threads, 0, queue, op,
                        shape.cols);
  int lanes = 1;
  while (lanes < 32 && 4 * lanes < shape.cols) lanes *= 2;
  launch_early(row_kernel<Op>, blocks_for(shape.rows * lanes), block_threads, 0, queue, op, shape,
               lanes);
}

}  // namespace

void launch(const NormaliseRows& op, Queue queue) { launch_rows(op, op.in, queue); }
void launch(const NormaliseRowsGradient& op, Queue queue) { launch_rows(op, op.saved, queue); }

}  // namespace halograph::kernels::cuda
