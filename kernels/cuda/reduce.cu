#include <algorithm>

#include "cuda/launchers.hpp"
#include "cuda/teams.cuh"
#include "elements.hpp"

// A sum takes two launches: blocks write partial sums in float64, then these are added up. The
// number of blocks depends on the shape alone, so the order of additions is fixed. A lone part is
// the result itself.
namespace halograph::kernels::cuda {
namespace {

constexpr std::int64_t most_parts = 1024;
/// Over all columns. Working memory is never freed, and so many columns fill a GPU by themselves.
constexpr std::int64_t most_partial_sums = 1 << 20;

/// Sums over `threadIdx.y`, a power of two. The threads with y = 0 get the result.
__device__ double sum_over_y(double value) {
  __shared__ double shared[block_threads];
  const unsigned self = threadIdx.y * blockDim.x + threadIdx.x;
  // A warp has whole rows, since none is longer than it.
  for (unsigned apart = blockDim.x; apart < 32; apart *= 2)
    value += __shfl_xor_sync(~0U, value, apart);
  shared[self] = value;
  __syncthreads();
  if (threadIdx.y == 0) {
#pragma unroll
    for (int other = 32; other < block_threads; other += 32) value += shared[self + other];
  }
  __syncthreads();
  return value;
}

/// x runs along columns and y along rows; `blockIdx.y` is the part.
__global__ void column_parts_kernel(View in, double* parts, Destination out) {
  await_previous_kernel();
  const std::int64_t col = static_cast<std::int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  double sum = 0;
  if (col < in.cols) {
#pragma unroll 8
    for (std::int64_t row = blockIdx.y * blockDim.y + threadIdx.y; row < in.rows;
         row += gridDim.y * blockDim.y) {
      sum += in.row<float>(row)[col];
    }
  }
  sum = sum_over_y(sum);
  if (threadIdx.y != 0 || col >= in.cols) return;
  if (gridDim.y == 1) return put(out, 0, col, static_cast<float>(sum));
  parts[blockIdx.y * in.cols + col] = sum;
}

/// A block is one column of threads, and writes one part: a sum and a count.
__global__ void loss_parts_kernel(const __grid_constant__ Residuals residuals, double* parts,
                                  float* totals) {
  await_previous_kernel();
  double sum = 0;
  double count = 0;
  for (std::int64_t i = blockIdx.x * blockDim.y + threadIdx.y; i < residuals.prediction.size();
       i += gridDim.x * blockDim.y) {
    if (!observed<float>(residuals, i)) continue;
    sum += penalty<float>(residuals, i).value;
    ++count;
  }
  sum = sum_over_y(sum);
  count = sum_over_y(count);
  if (threadIdx.y != 0) return;
  if (gridDim.x == 1) {
    totals[0] = sum;
    totals[1] = count;
    return;
  }
  parts[2 * blockIdx.x] = sum;
  parts[2 * blockIdx.x + 1] = count;
}

__global__ void add_parts_kernel(const double* parts, std::int64_t count, Destination out) {
  await_previous_kernel();
  const std::int64_t col = static_cast<std::int64_t>(blockIdx.x) * blockDim.x + threadIdx.x;
  const std::int64_t cols = out.view.cols;
  double sum = 0;
  if (col < cols) {
#pragma unroll 8
    for (std::int64_t part = threadIdx.y; part < count; part += blockDim.y) {
      sum += parts[part * cols + col];
    }
  }
  sum = sum_over_y(sum);
  if (threadIdx.y == 0 && col < cols) put(out, 0, col, static_cast<float>(sum));
}

/// `lanes` neighbouring threads add up one row.
__global__ void row_sums_kernel(const __grid_constant__ Reduce op, int lanes) {
  await_previous_kernel();
  const auto [row, lane] = split(thread_index(), lanes);
  const bool inside = row < op.out.view.size();
  const float* values = op.in.row<float>(0) + row * op.count;
  const Lanes team{lane, lanes, inside ? op.count : 0};
  float sum = 0;
  team.each([&](std::int64_t i) { sum += values[i]; });
  sum = team.sum(sum);
  if (inside && lane == 0) put(op.out, 0, row, sum);
}

/// A thread adds up one column in order, with several loads under way.
__global__ void middle_sums_kernel(const __grid_constant__ Reduce op) {
  constexpr int together = 16;
  await_previous_kernel();
  const auto [outer, within] = split(min(thread_index(), op.out.view.size() - 1), op.inner);
  const float* column = op.in.row<float>(0) + outer * op.count * op.inner + within;
  float sum = 0;
  for (std::int64_t first = 0; first < op.count; first += together) {
    float terms[together];
#pragma unroll
    for (int i = 0; i < together; ++i)
      terms[i] = first + i < op.count ? column[(first + i) * op.inner] : 0;
    __syncwarp();  // Keeps the compiler from putting off the loads.
    for (const float term : terms) sum += term;
  }
  if (thread_index() < op.out.view.size()) put(op.out, 0, thread_index(), sum);
}

dim3 block_for(std::int64_t cols) {
  unsigned width = 1;
  while (width < 32 && width < cols) width *= 2;
  return {width, block_threads / width};
}

unsigned parts_for(std::int64_t items, std::int64_t threads, std::int64_t cols) {
  return std::clamp<std::int64_t>(std::min(items / (4 * threads), most_partial_sums / cols), 1,
                                  most_parts);
}

double* room_for_parts(unsigned count, std::int64_t cols, Queue queue) {
  if (count == 1) return nullptr;
  return reinterpret_cast<double*>(queue.scratch.at_least(count * cols * sizeof(double)));
}

void add_parts(const double* parts, unsigned count, const Destination& out, Queue queue) {
  if (count == 1) return;
  // Narrow blocks leave more threads to share the parts.
  const dim3 block = block_for(std::min<std::int64_t>(out.view.cols, count > 64 ? 4 : 32));
  const unsigned blocks = (out.view.cols + block.x - 1) / block.x;
  launch_early(add_parts_kernel, blocks, block, 0, queue, parts, count, out);
}

}  // namespace

void launch(const Reduce& op, Queue queue) {
  constexpr int lanes = 16;
  const std::int64_t rows = op.out.view.size();
  if (op.parts > 1 || op.maximum || op.count < lanes || rows == 0)
    return launch_elements(op, queue);
  if (op.inner > 1)
    return launch_early(middle_sums_kernel, blocks_for(rows), block_threads, 0, queue, op);
  launch_early(row_sums_kernel, blocks_for(rows * lanes), block_threads, 0, queue, op, lanes);
}

void launch(const ColumnSum& op, Queue queue) {
  if (op.in.cols == 0) return;
  const dim3 block = block_for(op.in.cols);
  const dim3 grid((op.in.cols + block.x - 1) / block.x,
                  parts_for(op.in.rows, 2 * block.y, op.in.cols));
  double* parts = room_for_parts(grid.y, op.in.cols, queue);
  launch_early(column_parts_kernel, grid, block, 0, queue, op.in, parts, op.out.flat());
  add_parts(parts, grid.y, op.out.flat(), queue);
}

void launch(const MaskedLoss& op, Queue queue) {
  // Where it takes two launches anyway, a thread waits for as few elements as it can.
  const std::int64_t size = op.residuals.prediction.size();
  const unsigned count =
      parts_for(size, size >= 8 * block_threads ? block_threads / 4 : block_threads, 2);
  double* parts = room_for_parts(count, 2, queue);
  launch_early(loss_parts_kernel, count, block_for(1), 0, queue, op.residuals, parts,
               op.totals.row<float>(0));
  add_parts(parts, count, {op.totals.flat()}, queue);
}

}  // namespace halograph::kernels::cuda
