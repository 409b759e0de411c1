#include "cuda/launchers.hpp"
#include "resident/pieces.cuh"

// A warp sums one *patch*, four pieces of the operand by four of the gates, over its share of all
// tasks. Pieces go straight from memory to the tensor cores, and a block's warps take neighbouring
// patches, so they find each other's in the L1 cache. A second kernel adds up the shares in order.
namespace halograph::kernels::cuda {
namespace {

constexpr int side = 4;
constexpr int patch_fragments = 2 * side * side;
constexpr int warps = block_threads / 32;

struct Patches {
  int down;
  int across;
  int shares;

  __host__ __device__ int count() const { return down * across; }
  /// Its first piece of the operand and of the gates. They go down two columns at a time.
  __device__ int2 corner(int patch) const {
    const int columns = 2 - across % 2;
    return {patch / columns % down * side,
            (patch % columns + patch / columns / down * columns) * side};
  }
};

struct Loaded {
  uint4 pieces[2 * side];
  int top;  ///< Lane i has that of piece i.
};

__global__ __launch_bounds__(block_threads,
                             1) void patch_kernel(const __grid_constant__ SumPieces op,
                                                  Patches patches, float4* parts) {
  const PieceCounts& counts = op.counts;
  const int index = blockIdx.x * warps + warp();
  const int share = index / patches.count();
  const int2 corner = patches.corner(index % patches.count());
  // A piece past the last repeats that.
  const auto piece = [&](int i) {
    return i < side ? min(corner.x + i, counts.operand - 1)
                    : counts.operand + min(corner.y + i - side, counts.gates - 1);
  };
  const std::int64_t all = std::int64_t{op.count} * counts.tasks;
  const std::int64_t first = all * share / patches.shares;
  int left = all * (share + 1) / patches.shares - first;
  int product = first / counts.tasks;
  int task = first % counts.tasks;
  const bool prefetches = (lane() < 16 ? corner.y : corner.x) == 0;
  await_previous_kernel();
  if (share >= patches.shares) return;

  const auto load = [&] {
    constexpr int ahead = 6;
    const std::int64_t start = std::int64_t{task} * counts.each();
    const uint4* own = reinterpret_cast<const uint4*>(op.pieces[product]) + start * piece_words;
    Loaded loaded;
#pragma unroll
    for (int i = 0; i < 2 * side; ++i) loaded.pieces[i] = own[piece(i) * piece_words + lane()];
    loaded.top = reinterpret_cast<const std::int16_t*>(
        tops_in(op.pieces[product], counts))[start + piece(lane() % (2 * side))];
    if (prefetches && task + ahead < counts.tasks) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(
          own + (ahead * counts.each() + piece(lane() / 4)) * piece_words + lane() % 4 * 8));
    }
    // The last task is loaded again, for nothing.
    if (--left > 0 && ++task == counts.tasks) {
      task = 0;
      ++product;
    }
    __syncwarp();
    return loaded;
  };

  Fragment sums[side][2 * side] = {};
  const auto scale = [&](float of_piece) {
#pragma unroll
    for (int i = 0; i < side * side; ++i) {
      const float factor =
          __shfl_sync(~0U, of_piece, i / side) * __shfl_sync(~0U, of_piece, side + i % side);
#pragma unroll
      for (int j = 0; j < 8; ++j) sums[i / side][2 * (i % side) + j / 4][j % 4] *= factor;
    }
  };
  int highest = 0;  // The sums have the scale of these tops.
  const auto add = [&](Loaded& loaded) {
    if (__any_sync(~0U, loaded.top > highest)) {
      const int higher = max(loaded.top, highest);
      scale(power_of_two(highest - higher));
      highest = higher;
    }
    const float shrink = power_of_two(loaded.top - highest);
#pragma unroll
    for (int i = 0; i < 2 * side; ++i) {
      const std::uint32_t by = __shfl_sync(~0U, Half::pair(shrink, shrink), i);
      uint4& p = loaded.pieces[i];
      p = {Half::times(by, p.x), Half::times(by, p.y), Half::times(by, p.z), Half::times(by, p.w)};
    }
#pragma unroll
    for (int i = 0; i < side * side; ++i) {
      const uint4 a = loaded.pieces[i / side];
      const uint4 b = loaded.pieces[side + i % side];
      Fragment* pair = sums[i / side] + 2 * (i % side);
      Half::multiply(pair[0], {a.x, a.z}, {a.y, a.w}, {b.x, b.y});
      Half::multiply(pair[1], {a.x, a.z}, {a.y, a.w}, {b.z, b.w});
    }
  };
  const int count = left;
  Loaded even = load();
#pragma unroll 1
  for (int i = 0; i < count; i += 2) {
    Loaded odd = load();
    add(even);
    even = load();
    if (i + 1 < count) add(odd);
  }

  scale(unscale_for(highest));
#pragma unroll
  for (int i = 0; i < patch_fragments; ++i) {
    const Fragment& f = sums[i / (2 * side)][i % (2 * side)];
    parts[(std::int64_t{index} * patch_fragments + i) * 32 + lane()] = {f[0], f[1], f[2], f[3]};
  }
}

/// A block takes one fragment of a patch.
template <int Chunk>
__global__ void sum_patches_kernel(const __grid_constant__ SumPieces op, Patches patches,
                                   const float4* parts) {
  using Rows = Rows16<Half, Chunk>;
  const GateShape& shape = op.shape;
  const int2 corner = patches.corner(blockIdx.x / patch_fragments);
  const int piece = corner.x + blockIdx.x % patch_fragments / (2 * side);
  const int fragment = 2 * corner.y + blockIdx.x % (2 * side);
  await_previous_kernel();
  if (piece >= op.counts.operand || fragment >= 2 * op.counts.gates) return;
  const float total = sum_of_parts(parts + 32 * blockIdx.x, patches.shares, 32 * gridDim.x);
  if (warp() >= 4) return;

  const int chunk = fragment / Rows::fragments;
  const int out = chunk % shape.gate_chunks() * Chunk +
                  Rows::channel(fragment % Rows::fragments, 2 * lane_t() + warp() % 2);
  const int slab = piece - shape.input_slabs();
  const int term = slab < 0 ? shape.terms : slab / Rows::slabs % shape.terms;
  const int in = slab < 0 ? 16 * piece + 8 * (warp() / 2) + lane_g()
                          : slab / shape.chunk_slabs() * Chunk +
                                Rows::channel(slab % Rows::slabs * 2 + warp() / 2, lane_g());
  if (out >= shape.hidden || in >= (slab < 0 ? shape.inputs : shape.channels)) return;
  op.sums.row<float>(term * shape.channels +
                     in)[op.gates.at(chunk / shape.gate_chunks()) * shape.hidden + out] += total;
}

}  // namespace

void launch(const SumPieces& op, Queue queue) {
  const std::int64_t tasks = std::int64_t{op.count} * op.counts.tasks;
  if (tasks == 0) return;
  Patches patches{groups_for(op.counts.operand, side), groups_for(op.counts.gates, side)};
  patches.shares = std::clamp<std::int64_t>(
      warps * queue.kernels.multiprocessors() / patches.count(), 1, groups_for(tasks, 4));
  const std::int64_t all = std::int64_t{patches.shares} * patches.count();
  auto* parts = reinterpret_cast<float4*>(
      queue.scratch.at_least(all * patch_fragments * 32 * sizeof(float4)));
  launch_early(patch_kernel, blocks_for(32 * all), block_threads, 0, queue, op, patches, parts);
  launch_early(op.shape.chunk() == 32 ? sum_patches_kernel<32> : sum_patches_kernel<64>,
               patches.count() * patch_fragments, block_threads, 0, queue, op, patches, parts);
}

}  // namespace halograph::kernels::cuda
