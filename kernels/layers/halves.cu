#include "cuda/queued_call.hpp"
#include "layers/halves.cuh"

namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int most_maxima = 4 * usual_processors;

/// What is not finite stays so under any scale, and takes no part in choosing it.
template <int Width>
__global__ void maxima_kernel(const Floats<Width>* runs, std::int64_t count, float* maxima) {
  __shared__ float room[block_warps];
  await_previous_kernel();
  float largest = 0;
#pragma unroll 8
  for (std::int64_t i = thread_index(); i < count; i += gridDim.x * block_threads) {
    const Floats<Width> run = runs[i];
    for (const float x : run.at)
      largest = fabsf(x) < HUGE_VALF ? fmaxf(largest, fabsf(x)) : largest;
  }
  largest = block_maximum(largest, room);
  if (threadIdx.x == 0) maxima[blockIdx.x] = largest;
}

/// It starts from the end, which the cache still holds.
template <bool Wide>
__global__ void to_halves_kernel(const __grid_constant__ ToHalves op, const float* maxima,
                                 int count) {
  constexpr int each = 4;
  __shared__ float room[block_warps];
  const std::int64_t first =
      std::int64_t{gridDim.x - 1 - blockIdx.x} * each * block_threads + threadIdx.x;
  await_previous_kernel();
  float runs[each][4];
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const auto [row, run] = split(first + i * block_threads, op.to.cols / 4);
    read_run<Wide>(runs[i], op.from.row<float>(row) + 4 * run,
                   row < op.from.rows ? static_cast<int>(op.from.cols - 4 * run) : 0);
  }
  float largest = 0;
  for (int i = threadIdx.x; i < count; i += block_threads) largest = fmaxf(largest, maxima[i]);
  const int exponent = exponent_for(block_maximum(largest, room));
  const float factor = power_of_two(-exponent);
#pragma unroll
  for (int i = 0; i < each; ++i) {
    if (4 * (first + i * block_threads) >= op.to.size()) continue;
    op.to.row<uint2>(0)[first + i * block_threads] = {
        Half::pair(factor * runs[i][0], factor * runs[i][1]),
        Half::pair(factor * runs[i][2], factor * runs[i][3])};
  }
  if (blockIdx.x > 0 || threadIdx.x > 2) return;
  const float* partner = threadIdx.x == 0 ? nullptr : op.partners[threadIdx.x - 1];
  write_run(op.factors + ToHalves::group * threadIdx.x,
            {power_of_two(exponent) * (partner != nullptr ? *partner : 1), 0, 1, 0}, 4);
}

/// A block copies one row of one side, product by product.
__global__ void join_kernel(const __grid_constant__ JoinHalves op) {
  const int side = blockIdx.y;
  await_previous_kernel();
  if (blockIdx.x >= op.to[side].rows) return;
  float largest = 0;
  for (int i = 0; i < op.count; ++i) largest = fmaxf(largest, *op.products[i].factors);
  auto* to = reinterpret_cast<uint4*>(op.to[side].row<std::uint16_t>(blockIdx.x));
  for (int i = 0; i < op.count; ++i) {
    const std::int64_t runs = op.products[i].cols / 8;
    const uint4* from =
        reinterpret_cast<const uint4*>(op.products[i].operands[side]) + blockIdx.x * runs;
    const float factor = side == 0 && largest > 0 ? *op.products[i].factors / largest : 1;
    const auto scaled = [&](std::uint32_t word) {
      const float2 pair = widen_halves(word);
      return Half::pair(factor * pair.x, factor * pair.y);
    };
    for (std::int64_t run = threadIdx.x; run < runs; run += block_threads) {
      const uint4 own = from[run];
      to[run] = {scaled(own.x), scaled(own.y), scaled(own.z), scaled(own.w)};
    }
    to += runs;
  }
  if (blockIdx.x + side + threadIdx.x == 0) write_run(op.factors, {largest, 0, 1, 0}, 4);
}

template <bool Wide>
void convert(const ToHalves& op, Queue queue) {
  constexpr int width = Wide ? 4 : 1;
  const std::int64_t runs = op.from.size() / width;
  const int count = std::clamp<int>(blocks_for(runs / 4), 1, most_maxima);
  auto* maxima = reinterpret_cast<float*>(queue.scratch.at_least(count * sizeof(float)));
  launch_early(maxima_kernel<width>, count, block_threads, 0, queue, op.from.row<Floats<width>>(0),
               runs, maxima);
  launch_early(to_halves_kernel<Wide>, blocks_for(op.to.size() / 16 + 1), block_threads, 0, queue,
               op, maxima, count);
}

}  // namespace
}  // namespace cuda

void JoinHalves::launch(const KernelCall& call) {
  const auto op = op_of<JoinHalves>(call);
  cuda::launch_early(cuda::join_kernel,
                     dim3(std::max<std::int64_t>({op.to[0].rows, op.to[1].rows, 1}), 2),
                     cuda::block_threads, 0, cuda::queued(call).queue, op);
}

void ToHalves::launch(const KernelCall& call) {
  const auto op = op_of<ToHalves>(call);
  const cuda::Queue queue = cuda::queued(call).queue;
  cuda::fit_float4({op.from}) ? cuda::convert<true>(op, queue) : cuda::convert<false>(op, queue);
}

}  // namespace halograph::kernels
