#include "cuda/launchers.hpp"
#include "fused/tile_task.cuh"

namespace halograph::kernels::cuda {
namespace {

/// A warp takes a chunk of `Width` channels of one sample of one tile. Blocks take the terms and
/// the chunks in turn, so that the later ones find their sources in the L2 cache.
template <class Arithmetic, int Width, bool Ragged>
__global__ __launch_bounds__(block_threads, 2) void hop_kernel(const __grid_constant__ TileHop op) {
  using Task = TileTask<Arithmetic, Width, Ragged,
                        Width * sizeof(typename Arithmetic::Stored) <= 128 ? 4 : 2>;
  constexpr int warps = block_threads / 32;
  __shared__ TaskTiles tiles[warps];
  const unsigned chunks = groups_for(op.terms.channels, Width);
  const unsigned k = blockIdx.x % op.terms.count;
  const unsigned piece = blockIdx.x / op.terms.count;
  const TileTerm* term = &op.terms.each[k];
  const std::uint32_t index = piece / chunks * warps + warp();
  Task::fetch(tiles[warp()], op.terms.rows, index, term, 1);
  Task task(tiles[warp()], op.terms.rows, index);
  task.take_chunk(op.terms.channels, piece % chunks * Width);
  const int2 sources = task.sources(term, 0);
  await_previous_kernel();
  if (task.empty()) return;
  typename Task::Rows unused;
  const auto rows = task.term(term, 0, sources, false, unused);
#pragma unroll
  for (int half = 0; half < 2; ++half) task.row(half).store(op.out[k], rows.get(half));
}

}  // namespace

bool has_tile_kernels(KernelLimits& kernels) {
  return kernels.prepare(reinterpret_cast<const void*>(hop_kernel<Tf32, 32, false>)) >= 80;
}

void launch(const TileHop& op, Queue queue) {
  const Terms& terms = op.terms;
  if (task_count(terms.rows) == 0) return;
  select_rows(terms.bf16, terms.channels <= 32 ? 32 : 64, [&]<class A, int W>(Rows16<A, W>) {
    const unsigned blocks =
        blocks_for(32 * task_count(terms.rows)) * terms.count * groups_for(terms.channels, W);
    launch_early<true>(terms.channels % W == 0 ? hop_kernel<A, W, false> : hop_kernel<A, W, true>,
                       blocks, block_threads, 0, queue, op);
  });
}

}  // namespace halograph::kernels::cuda
