#include "layers/packing.cuh"

namespace halograph::kernels::cuda {
namespace {

constexpr int packing_warps = 32;

/// A warp packs one block of the matrix `blockIdx.y`. Each block of threads reads all of the matrix
/// to find its scale, which costs less than a second kernel would.
__global__ void __launch_bounds__(32 * packing_warps)
    packing_kernel(const __grid_constant__ std::array<Packing, most_packings> packings) {
  __shared__ int room[packing_warps];
  const Packing& own = packings[blockIdx.y];
  const int index = blockIdx.x * packing_warps + threadIdx.x / 32;
  const int down = index / own.to.across;
  const int across = index % own.to.across;
  await_previous_kernel();
  float values[2][4];
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const int in = down * chunk + 4 * lane_t() + i % 4;
    const int out = across * chunk + column_at(i / 4 * 8 + lane_g());
    const int row = own.transposed ? out : in;
    const int col = own.transposed ? in : out;
    values[i / 4][i % 4] = row < own.rows && col < own.cols ? own.matrix[row * own.cols + col] : 0;
  }
  const float bias = own.bias != nullptr && threadIdx.x < own.cols ? own.bias[threadIdx.x] : 0;
  float largest = 0;
  for (int first = threadIdx.x; first < own.rows * own.cols; first += 16 * 32 * packing_warps) {
    float some[16];
#pragma unroll
    for (int i = 0; i < 16; ++i)
      some[i] = own.matrix[min(first + i * 32 * packing_warps, own.rows * own.cols - 1)];
    // What is not finite stays so under any scale, and takes no part in choosing it.
    for (const float x : some) largest = fabsf(x) < HUGE_VALF ? fmaxf(largest, fabsf(x)) : largest;
  }
  room[threadIdx.x / 32] = warp_maximum(__float_as_int(largest));
  __syncthreads();
  const int exponent = exponent_for(__int_as_float(warp_maximum(room[lane()])));
  const auto pair = [&](int half, int i) {
    const float factor = power_of_two(-exponent);
    return Half::pair(factor * values[half][i], factor * values[half][i + 1]);
  };
  const uint4 right = {pair(0, 0), pair(0, 2), pair(1, 0), pair(1, 2)};
  if (down < own.down)
    write_quarters(own.to.block(down, across), own.left ? other_side(right) : right);
  if (blockIdx.x > 0) return;
  if (threadIdx.x == 0) own.to.scale() = power_of_two(exponent);
  if (threadIdx.x < own.to.across * chunk) own.to.bias()[threadIdx.x] = bias;
}

}  // namespace

void pack(std::span<const Packing> packings, Queue queue) {
  std::array<Packing, most_packings> all{};
  std::ranges::copy(packings, all.begin());
  int blocks = 0;
  for (const Packing& one : packings) blocks = std::max(blocks, one.down * one.to.across);
  launch_early(packing_kernel, dim3(groups_for(blocks, packing_warps), packings.size()),
               32 * packing_warps, 0, queue, all);
}

}  // namespace halograph::kernels::cuda
