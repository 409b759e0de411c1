#include "cuda/queued_call.hpp"
#include "layers/attention_tiles.cuh"
#include "layers/launchers.hpp"

namespace halograph::kernels::cuda {
namespace {

__global__ void attention_rows_kernel(const __grid_constant__ SoftmaxAttention<float> op,
                                      AttentionPass pass) {
  await_previous_kernel();
  if (thread_index() < op.lanes() * op.own(pass)) attention_row(op, pass, thread_index());
}

template <class Block>
__global__ void __launch_bounds__(Block::threads)
    attention_tiles_kernel(const __grid_constant__ SoftmaxAttention<float> op) {
  await_previous_kernel();
  HALOGRAPH_FROM_AMPERE(Block(op).run(reinterpret_cast<typename Block::Tile*>(shared_memory()));)
}

template <class Block>
void launch_blocks(const KernelCall& call, const SoftmaxAttention<float>& op, std::int64_t rows) {
  launch_early(attention_tiles_kernel<Block>, op.lanes() * groups_for(rows, Block::own_rows),
               Block::threads, (Block::threads > 32 ? 2 : 1) * sizeof(typename Block::Tile),
               queued(call).queue, op);
}

template <int Depth, AttentionPass Pass>
void launch_tiles(const KernelCall& call, const SoftmaxAttention<float>& op) {
  // A warp has the registers for two groups of rows only if heads are narrow.
  constexpr bool narrow = Depth <= 40;
  if (std::max(op.length, op.others) <= 16)
    return launch_blocks<AttentionBlock<Depth, 1, 1, 16, Pass>>(call, op, op.own(Pass));
  launch_blocks<AttentionBlock<Depth, 4, narrow ? 2 : 1, narrow ? 64 : 32, Pass>>(call, op,
                                                                                  op.own(Pass));
}

template <AttentionPass Pass>
void launch_pass(const KernelCall& call) {
  const SoftmaxAttention<float> op(call, Pass != AttentionPass::values);
  if (op.lanes() * op.own(Pass) == 0) return;
  const auto in_pairs = [](const KernelArray& array) {
    return reinterpret_cast<std::uintptr_t>(array.data) % sizeof(float2) == 0;
  };
  if (call.numbers[2] != 0 && op.depth % 2 == 0 && std::ranges::all_of(call.inputs, in_pairs)) {
    if (op.depth <= 16) return launch_tiles<16, Pass>(call, op);
    if (op.depth <= 40) return launch_tiles<40, Pass>(call, op);
    if (op.depth <= 64) return launch_tiles<64, Pass>(call, op);
  }
  launch_early(attention_rows_kernel, blocks_for(op.lanes() * op.own(Pass)), block_threads, 0,
               queued(call).queue, op, Pass);
}

}  // namespace

void launch_attention(const KernelCall& call) { launch_pass<AttentionPass::values>(call); }

void launch_attention_gradient(const KernelCall& call) {
  launch_pass<AttentionPass::query_gradients>(call);
  launch_pass<AttentionPass::key_gradients>(call);
}

}  // namespace halograph::kernels::cuda
