#include "cuda/launchers.hpp"
#include "cuda/threads.cuh"
#include "elements/access.hpp"

// Products in which each result is a dot product of its own.
namespace halograph::kernels::cuda {
namespace {

/// A thread computes one result.
__global__ void many_gemms_kernel(const __grid_constant__ ManyGemms op) {
  await_previous_kernel();
  const auto [index, within] = split(thread_index(), op.first.out.view.size());
  if (index >= op.count) return;
  const auto [a, b, out, transposed, bias] = op.at(index);
  const auto [row, col] = split(within, out.view.cols);
  const bool turn_a = transposed == Transposed::a;
  const bool turn_b = transposed == Transposed::b;
  const float* left = a.row<float>(0) + (turn_a ? row : row * a.stride);
  const float* right = b.row<float>(0) + (turn_b ? col * b.stride : col);
  float sum = bias.data == nullptr ? 0 : bias.row<float>(0)[col];
  for (int k = turn_a ? a.rows : a.cols; k > 0; --k) {
    sum = fmaf(*left, *right, sum);
    left += turn_a ? a.stride : 1;
    right += turn_b ? 1 : b.stride;
  }
  put(out, row, col, sum);
}

/// `lanes` neighbouring threads, a power of two, share an entry.
__global__ void sampled_product_kernel(const __grid_constant__ SampledProduct op, int lanes) {
  await_previous_kernel();
  const auto [entry, lane] = split(thread_index(), lanes);
  const bool inside = entry < op.pattern.entries;
  float sum = 0;
  if (inside) {
    const float* left = op.left.row<float>(op.row_of[entry] * op.batch);
    const float* right = op.right.row<float>(op.pattern.columns[entry] * op.batch);
    for (std::int64_t i = lane; i < op.batch * op.left.cols; i += lanes)
      sum = fmaf(left[i], right[i], sum);
  }
  for (int apart = lanes / 2; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0U, sum, apart);
  if (inside && lane == 0) op.out.row<float>(0)[entry] = sum;
}

}  // namespace

void launch(const ManyGemms& op, Queue queue) {
  const std::int64_t results = op.count * op.first.out.view.size();
  if (results > 0)
    launch_early(many_gemms_kernel, blocks_for(results), block_threads, 0, queue, op);
}

void launch(const SampledProduct& op, Queue queue) {
  if (op.pattern.entries == 0) return;
  int lanes = 1;
  while (lanes < 32 && 4 * lanes < op.batch * op.left.cols) lanes *= 2;
  launch_early(sampled_product_kernel, blocks_for(std::int64_t{op.pattern.entries} * lanes),
               block_threads, 0, queue, op, lanes);
}

}  // namespace halograph::kernels::cuda
