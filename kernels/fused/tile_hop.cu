#include <algorithm>

#include "cuda/launchers.hpp"
#include "fused/tile_task.cuh"

namespace halograph::kernels::cuda {
namespace {

/// A warp takes a chunk of `Width` channels of one sample of one tile, and `chunked` counts each
/// chunk as a sample. Blocks take the sums in turn, so that the later ones find their sources in
/// the L2 cache.
///
/// Rows that are not `Chunked`, and terms that are not `Summed`, leave more registers for loads.
template <class Arithmetic, int Width, bool Chunked, bool Summed>
__global__ __launch_bounds__(block_threads,
                             2) void hop_kernel(const __grid_constant__ TileHop op,
                                                const __grid_constant__ TileRows chunked,
                                                int turns) {
  using Task = TileTask<Arithmetic, Width, Chunked>;
  using Rows = typename Task::Rows;
  constexpr int warps = block_threads / 32;
  __shared__ TaskTiles tiles[warps];
  int first = blockIdx.x % turns;
  int last = Summed ? -1 : first;
  for (int left = first; Summed && left >= 0; --left) {
    for (first = ++last; op.out[last] == nullptr;) ++last;
  }
  const TileTerm* terms = &op.terms[first];
  const std::uint32_t index = blockIdx.x / turns * warps + warp();
  Task::fetch(tiles[warp()], chunked, index, terms, Summed ? last + 1 - first : 1);
  Task task(tiles[warp()], chunked, index);
  const int repeated = Chunked ? task.take_chunk(op.rows.batch, op.hidden, op.stride) : 0;
  int2 sources = task.sources(terms, 0);
  await_previous_kernel();
  if (task.empty()) return;

  Rows sum = {};
  if constexpr (!Summed) sum = task.term(terms, 0, sources);
  for (int k = 0; Summed && first + k <= last; ++k) {
    const int2 following = first + k < last ? task.sources(terms, k + 1) : int2{};
    const Rows term = task.term(terms, k, sources);
#pragma unroll
    for (int i = 0; i < 4 * Rows::fragments; ++i)
      sum.at[i / 4][i % 4] += op.factors[first + k] * term.at[i / 4][i % 4];
    sources = following;
  }
  auto* out = reinterpret_cast<typename Rows::Stored*>(op.out[last]);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const auto row = task.row(half);
    const auto values = sum.get(half);
#pragma unroll
    for (int i = 0; i < Width / 4; i += Rows::width) {
      if (row.inside && (!Chunked || 4 * i + Rows::width * lane_t() >= repeated))
        store_run<Rows::width>(out + row.first + 4 * i, values.at + i);
    }
  }
}

}  // namespace

bool has_tile_kernels(KernelLimits& kernels) {
  return kernels.prepare(reinterpret_cast<const void*>(hop_kernel<Tf32, 32, false, false>)) >= 80;
}

void launch(const TileHop& op, Queue queue) {
  if (task_count(op.rows) == 0) return;
  const int width = op.hidden < 64 ? 32 : 64;
  TileRows chunked = op.rows;
  chunked.batch *= (op.hidden + width - 1) / width;
  const int turns = most_terms - std::ranges::count(op.out, nullptr);
  const bool summed = turns < op.count || std::ranges::count(op.factors, 1.0F) < op.count;
  select_rows(op.bf16, width, [&]<class A, int W>(Rows16<A, W>) {
    auto* kernel = op.stride == W ? hop_kernel<A, W, false, false> : hop_kernel<A, W, true, false>;
    if (summed) kernel = hop_kernel<A, W, true, true>;
    launch_early<true>(kernel, blocks_for(32 * task_count(chunked)) * turns, block_threads, 0,
                       queue, op, chunked, turns);
  });
}

}  // namespace halograph::kernels::cuda
