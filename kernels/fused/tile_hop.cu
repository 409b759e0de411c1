#include <algorithm>

#include "cuda/launchers.hpp"
#include "fused/tile_task.cuh"

namespace halograph::kernels::cuda {
namespace {

/// A warp takes a chunk of `Width` channels of one sample of one tile, and `chunked` counts each
/// chunk as a sample. Sums that share their source go to one warp, which then finds it in the L1
/// cache. Otherwise there are several `turns`, one for each sum, which blocks take in order.
template <class Arithmetic, int Width>
__global__ __launch_bounds__(block_threads,
                             2) void hop_kernel(const __grid_constant__ TileHop op,
                                                const __grid_constant__ TileRows chunked,
                                                int turns) {
  using Task = TileTask<Arithmetic, Width, true>;
  using Rows = typename Task::Rows;
  constexpr int warps = block_threads / 32;
  __shared__ TaskTiles tiles[warps];
  int first = 0;
  int last = -1;
  for (int left = blockIdx.x % turns; left >= 0; --left) {
    for (first = ++last; op.out[last] == nullptr;) ++last;
  }
  if (op.source != nullptr) last = op.count - 1;
  const TileTerm* terms = &op.terms[first];
  const std::uint32_t index = blockIdx.x / turns * warps + warp();
  Task::fetch(tiles[warp()], chunked, index, terms, last + 1 - first);
  Task task(tiles[warp()], chunked, index);
  const int repeated = task.take_chunk(op.rows.batch, op.hidden, op.stride);
  int2 sources = task.sources(terms, 0);
  await_previous_kernel();
  if (task.empty()) return;

  Rows sum = {};
  for (int k = 0; first + k <= last; ++k) {
    const int2 following = first + k < last ? task.sources(terms, k + 1) : int2{};
    task.set_stride(op.source != nullptr ? op.hidden : op.stride);
    const Rows term = task.term(terms, k, sources);
#pragma unroll
    for (int i = 0; i < 4 * Rows::fragments; ++i)
      sum.at[i / 4][i % 4] += op.factors[first + k] * term.at[i / 4][i % 4];
    sources = following;
    auto* out = reinterpret_cast<typename Rows::Stored*>(op.out[first + k]);
    if (out == nullptr) continue;
    task.set_stride(op.stride);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto row = task.row(half);
      const auto values = sum.get(half);
#pragma unroll
      for (int i = 0; i < Width / 4; i += Rows::width) {
        if (row.inside && 4 * i + Rows::width * lane_t() >= repeated)
          store_run<Rows::width>(out + row.first + 4 * i, values.at + i);
      }
    }
    sum = {};
  }
}

}  // namespace

bool has_tile_kernels(KernelLimits& kernels) {
  return kernels.prepare(reinterpret_cast<const void*>(hop_kernel<Tf32, 32>)) >= 80;
}

void launch(const TileHop& op, Queue queue) {
  if (task_count(op.rows) == 0) return;
  // Narrow chunks are slower for each channel, but may leave fewer to be done twice.
  const int width = op.hidden < 64 || (op.hidden > 64 && op.hidden <= 96) ? 32 : 64;
  TileRows chunked = op.rows;
  chunked.batch *= (op.hidden + width - 1) / width;
  const int turns = op.source != nullptr ? 1 : most_terms - std::ranges::count(op.out, nullptr);
  select_rows(op.bf16, width, [&]<class A, int W>(Rows16<A, W>) {
    launch_early<true>(hop_kernel<A, W>, blocks_for(32 * task_count(chunked)) * turns,
                       block_threads, 0, queue, op, chunked, turns);
  });
}

}  // namespace halograph::kernels::cuda
