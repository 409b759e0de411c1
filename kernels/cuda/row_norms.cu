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

template <class Op>
void launch_rows(const Op& op, const View& shape, Queue queue) {
  if (shape.size() == 0) return;
  int lanes = 1;
  while (lanes < 32 && 4 * lanes < shape.cols) lanes *= 2;
  launch_early(row_kernel<Op>, blocks_for(shape.rows * lanes), block_threads, 0, queue, op, shape,
               lanes);
}

}  // namespace

void launch(const NormaliseRows& op, Queue queue) { launch_rows(op, op.in, queue); }
void launch(const NormaliseRowsGradient& op, Queue queue) { launch_rows(op, op.saved, queue); }

}  // namespace halograph::kernels::cuda
