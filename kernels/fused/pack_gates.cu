#include "cuda/launchers.hpp"
#include "fused/gate_weights.hpp"
#include "resident/halves.cuh"

namespace halograph::kernels::cuda {
namespace {

/// Each of 32 blocks of 32 warps finds the top of some of the weights' rows.
__global__ void tops_kernel(const __grid_constant__ PackGates op) {
  await_previous_kernel();
  float most = 0;
  const View& weights = op.state_weight;
  for (int row = blockIdx.x * 32 + warp(); row < weights.rows; row += 32 * 32) {
#pragma unroll 8
    for (int column = lane(); column < weights.cols; column += 32)
      most = fmaxf(most, fabsf(weights.row<float>(row)[column]));
  }
  __shared__ int tops[32];
  const int own = top_of(most);
  if (lane() == 0) tops[threadIdx.x / 32] = own;
  __syncthreads();
  const int top = warp_maximum(tops[lane()]);
  if (threadIdx.x == 0)
    reinterpret_cast<int*>(factor_in(op.packed, op.shape))[1 + blockIdx.x] = top;
}

/// A block writes a slab, and a thread one quad.
template <class Arithmetic, int Chunk>
__global__ void pack_kernel(const __grid_constant__ PackGates op) {
  using Rows = Rows16<Arithmetic, Chunk>;
  const GateShape& shape = op.shape;
  const int past_gates = blockIdx.x - shape.panel(shape.gates, 0);
  const bool transposed = past_gates >= 0;
  const int length =
      transposed ? shape.gates * shape.gate_chunks() * shape.chunk_slabs() : shape.panel(0, 1);
  const int panel = (transposed ? past_gates : blockIdx.x) / length;
  const int slab = transposed ? past_gates % length : blockIdx.x % length - shape.input_slabs();
  const int term = slab / Rows::slabs % shape.terms;
  const int chunk = slab / shape.chunk_slabs();
  const int gate = (transposed ? chunk : panel) / shape.gate_chunks();
  const int out =
      (transposed ? panel : panel % shape.gate_chunks()) * Chunk + Rows::channel(warp(), lane_g());
  await_previous_kernel();
  float scale = 1;
  if constexpr (Arithmetic::halves) {
    auto* factor = reinterpret_cast<float*>(factor_in(op.packed, shape));
    const int top = warp_maximum(reinterpret_cast<const int*>(factor + 1)[lane()]);
    scale = scale_for(top);
    if (blockIdx.x == 0 && threadIdx.x == 0) *factor = unscale_for(top);
  }
  float values[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int column = 2 * lane_t() + i % 2;
    const int in = Rows::channel(slab % Rows::slabs * 2 + i / 2, column);
    if (slab < 0) {
      values[i] =
          weight_of(op, -1, 16 * (slab + shape.input_slabs()) + i / 2 * 8 + column, gate, out);
    } else if (transposed) {
      values[i] = weight_of(op, term, out, gate, chunk % shape.gate_chunks() * Chunk + in);
    } else {
      values[i] = weight_of(op, term, chunk * Chunk + in, gate, out);
    }
  }
  const auto write = [&](std::byte* slabs, std::int64_t index, const auto& quad) {
    constexpr int words = sizeof quad / 4;
    auto* fragment =
        reinterpret_cast<std::uint32_t*>(slabs) + (index * Rows::fragments + warp()) * words * 32;
#pragma unroll
    for (int i = 0; i < words; ++i) fragment[32 * i + lane()] = (&quad.x)[i];
  };
  if (Arithmetic::halves && slab < 0) {
    write(input_slabs_in(op.packed, shape), (panel + 1) * shape.input_slabs() + slab,
          Tf32::quad(values[0], values[1], values[2], values[3]));
  } else {
    write(op.packed, blockIdx.x,
          Arithmetic::quad(scale * values[0], scale * values[1], scale * values[2],
                           scale * values[3]));
  }
}

}  // namespace

void launch(const PackGates& op, Queue queue) {
  if (op.resident) launch_early(tops_kernel, 32, 1024, 0, queue, op);
  select_rows(op.bf16, op.shape.chunk(), [&]<class A, int C>(Rows16<A, C>) {
    launch_early(op.resident ? pack_kernel<Half, C> : pack_kernel<A, C>, op.shape.slabs(),
                 Rows16<A, C>::slab_quads, 0, queue, op);
  });
}

}  // namespace halograph::kernels::cuda
