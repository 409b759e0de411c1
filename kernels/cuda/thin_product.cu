#include <algorithm>

#include "cuda/launchers.hpp"
#include "cuda/threads.cuh"
#include "elements/access.hpp"

// Products with a small weight that is at most 16 wide or deep, as a model's head has. They are
// bound by memory, so plain multiply-adds keep up. A model that has no others never loads
// cuBLASLt's kernels, which takes a tenth of a second.
namespace halograph::kernels::cuda {
namespace {

constexpr int rows = 64;
constexpr int columns = 16;
constexpr int depths = 64;
constexpr int longest_side = 128;
constexpr int most_parts = 1024;

/// Copies `Down x Across` elements of a matrix, or of its transpose, with zeros past its ends.
template <int Down, int Across, int Stride>
__device__ void stage(float (&to)[Down][Stride], const View& from, bool turned, std::int64_t down,
                      std::int64_t across) {
#pragma unroll
  for (int i = threadIdx.x; i < Down * Across; i += block_threads) {
    const int d = turned ? i % Down : i / Across;
    const int a = turned ? i / Down : i % Across;
    const std::int64_t row = turned ? across + a : down + d;
    const std::int64_t col = turned ? down + d : across + a;
    to[d][a] = row < from.rows && col < from.cols ? from.row<float>(row)[col] : 0;
  }
}

/// A block takes `rows x columns` results, and a thread four of one row. `blockIdx.z` is a part of
/// the depth. If there are several, their sums go to `parts`.
template <int Depths>
__global__ void thin_kernel(const __grid_constant__ Gemm op, std::int64_t depth, float* parts) {
  __shared__ float left[rows][Depths + 1];
  __shared__ __align__(16) float right[Depths][columns];
  const int own_row = threadIdx.x / 4;
  const int quad = 4 * (threadIdx.x % 4);
  const std::int64_t first_row = std::int64_t{blockIdx.x} * rows;
  const int first_col = blockIdx.y * columns;
  await_previous_kernel();
  Floats<4> sum = {};
  for (std::int64_t k = blockIdx.z * Depths; k < depth; k += gridDim.z * Depths) {
    stage<rows, Depths>(left, op.a, op.transposed == Transposed::a, first_row, k);
    stage<Depths, columns>(right, op.b, op.transposed == Transposed::b, k, first_col);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < Depths; ++i)
      add_scaled(sum, left[own_row][i], reinterpret_cast<const Floats<4>&>(right[i][quad]));
    __syncthreads();
  }
  const View& out = op.out.view;
  const std::int64_t row = first_row + own_row;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int col = first_col + quad + i;
    if (row >= out.rows || col >= out.cols) return;
    if (gridDim.z > 1) {
      parts[(blockIdx.z * out.rows + row) * out.cols + col] = sum.at[i];
    } else {
      put(op.out, row, col, sum.at[i] + (op.bias.data == nullptr ? 0 : op.bias.row<float>(0)[col]));
    }
  }
}

/// A warp adds up one result.
__global__ void add_parts_kernel(const float* parts, int count, Destination out) {
  await_previous_kernel();
  const auto [index, lane] = split(thread_index(), 32);
  if (index >= out.view.size()) return;
  float sum = 0;
  for (int part = lane; part < count; part += 32) sum += parts[part * out.view.size() + index];
  for (int apart = 16; apart > 0; apart /= 2) sum += __shfl_xor_sync(~0U, sum, apart);
  const auto [row, col] = split(index, out.view.cols);
  if (lane == 0) put(out, row, col, sum);
}

}  // namespace

bool is_thin(const Gemm& op) {
  const View& weight = op.transposed == Transposed::a ? op.out.view : op.b;
  return !op.a.is_bf16() && std::min(weight.rows, weight.cols) <= columns &&
         std::max(weight.rows, weight.cols) <= longest_side;
}

void launch_thin(const Gemm& op, Queue queue) {
  const View& out = op.out.view;
  if (out.size() == 0) return;
  const bool deep = op.transposed == Transposed::a;
  const std::int64_t depth = deep ? op.a.rows : op.a.cols;
  const int count = deep && op.bias.data == nullptr
                        ? std::clamp<std::int64_t>(depth / (2 * depths), 1, most_parts)
                        : 1;
  auto* parts = reinterpret_cast<float*>(
      count > 1 ? queue.scratch.at_least(count * out.size() * sizeof(float)) : nullptr);
  const dim3 blocks((out.rows + rows - 1) / rows, (out.cols + columns - 1) / columns, count);
  launch_early(depth <= columns ? thin_kernel<columns> : thin_kernel<depths>, blocks, block_threads,
               0, queue, op, depth, parts);
  if (count > 1)
    launch_early(add_parts_kernel, blocks_for(32 * out.size()), block_threads, 0, queue, parts,
                 count, op.out);
}

}  // namespace halograph::kernels::cuda
