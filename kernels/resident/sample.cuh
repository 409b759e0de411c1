#pragma once

#include "fused/barrier.cuh"
#include "resident/halves.cuh"
#include "resident/plan.hpp"

namespace halograph::kernels::cuda {

/// The next `Blocks` blocks of a tile's edges. Each lane has one of every 32 sources.
template <int Blocks>
struct Edges {
  int sources[Blocks / 4];
  uint2 weights[Blocks];
};

/// A warp's tile of a sample, and the copy of the whole sample from which it takes hops.
///
/// Each warp *shares* its rows of a chunk with all blocks of the cluster, with its own top. Two
/// copies take turns. A warp shares again only after it has seen all others' rows, which they send
/// once they are done with the turn before, so no copy is overwritten while it is read.
template <class Stored, int Chunk>
class ResidentSample {
 public:
  using Rows = Rows16<Half, Chunk>;
  using Row = Strip<Stored, Rows::width, Chunk / 16, false>;

  /// The whole block calls it, and the cluster meets before the first `share`.
  __device__ explicit ResidentSample(const ResidentLaunch& launch) : launch_(launch) {
    block_ = blockIdx.x % launch.blocks;
    const int first = block_ * launch.warps;
    const int first_sample = blockIdx.x / launch.blocks * launch.samples;
    const int all = min(launch.samples, launch.batch - first_sample) * launch.tiles;
    const int working = min(launch.warps, all - first);
    slot_ = warp() < working ? first + warp() : 0;
    tile_ = slot_ % launch.tiles;
    sample_ = first_sample + slot_ / launch.tiles;
    rows_ = warp() < working ? min(tile_rows, launch.nodes - tile_rows * tile_) : 0;
    arriving_ = warp() == 0 ? (all - working) * tile_bytes(Chunk) : 0;
    if (threadIdx.x < 2) complete(threadIdx.x).expect(working);
  }

  __device__ bool works() const { return rows_ > 0; }
  __device__ int tile() const { return tile_; }
  __device__ std::int64_t task() const { return sample_ * launch_.tiles + tile_; }

  /// A chunk of one of the thread's two rows. One that the tile lacks has no channels.
  __device__ Row row(int half, int channels, int chunk) const {
    const int own = fresh_lane();
    const int index = own / 4 + 8 * half;
    const bool inside = index < rows_;
    const int node = tile_rows * tile_ + (inside ? index : 0);
    return {node * launch_.batch + sample_, node, inside, inside ? channels : 0,
            chunk * Chunk + Rows::width * (own % 4)};
  }

  /// Asks for the tile's rows of an array, which are `bytes` long and `stride` elements apart.
  __device__ void prefetch(const std::byte* array, int stride, int bytes) const {
    if (array == nullptr || lane() / 2 >= rows_) return;
    const std::int64_t row = (tile_rows * tile_ + lane() / 2) * launch_.batch + sample_;
#pragma unroll 1
    for (int first = lane() % 2 * 128; first < bytes; first += 256)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(array + row * stride * sizeof(Stored) + first));
  }

  __device__ void share(const Operand<Rows::fragments>& operand) {
    ++turn_;
    std::byte* own = copy() + slot_ * tile_bytes(Chunk);
    auto* words = reinterpret_cast<std::uint32_t*>(own + lane_g() * row_bytes) + lane_t();
#pragma unroll
    for (int j = 0; j < Rows::fragments; ++j) {
      words[4 * j] = operand.quads[j].x;
      words[4 * j + 8 * row_bytes / 4] = operand.quads[j].y;
    }
    if (lane() == 0) words[Chunk / 2] = operand.top;
    if (launch_.blocks > 1) show_writes();
    __syncwarp();
    Barrier& barrier = complete(turn_ % 2);
    if (lane() == 0) barrier.arrive_expecting(arriving_);
      // It must stay a loop. Outside a cluster such a copy is illegal even if its predicate is
      // false.
#pragma unroll 1
    for (int peer = 0; peer < launch_.blocks - 1; ++peer) {
      if (lane() == 0) barrier.copy_to_peer(peer + (peer >= block_), own, tile_bytes(Chunk));
    }
    __syncwarp();
  }

  template <int Blocks>
  __device__ Edges<Blocks> edges(const Tile& tile, int first) const {
    const int own = fresh_lane();
    const int left = tile.block_count - first;
    const std::int32_t* sources = tile.sources + block_sources * first + own;
    const uint2* weights = reinterpret_cast<const uint2*>(tile.weights) + 32 * first + own;
    // Otherwise the compiler finds each address anew.
    asm("" : "+l"(sources), "+l"(weights));
    Edges<Blocks> found;
#pragma unroll
    for (int i = 0; i < Blocks / 4; ++i)
      found.sources[i] = 4 * i + own / 8 < left ? __ldg(sources + 32 * i) : tile_rows * tile_;
#pragma unroll
    for (int i = 0; i < Blocks; ++i)
      found.weights[i] = i < left ? __ldg(weights + 32 * i) : uint2{};
    return found;
  }

  /// A hop from the rows that were last shared is `factor` times the result. `next` is the tile's
  /// first edges, which the caller asks for some work earlier.
  template <int Blocks>
  __device__ Rows hop(const Tile& tile, Edges<Blocks> next, float& factor) const {
    complete(turn_ % 2).await(turn_ / 2 % 2);
    const std::byte* rows = copy() + (slot_ - tile_) * tile_bytes(Chunk);
    const int own = fresh_lane();
    const int top = *reinterpret_cast<const int*>(
        rows + min(own, launch_.tiles - 1) * tile_bytes(Chunk) + 2 * Chunk);
    const int highest = warp_maximum(top);
    factor = unscale_for(highest) / half_weight_scale;
    // The edges' weights bring each source's tile to that top.
    const std::uint32_t shrink = Half::pair(power_of_two(top - highest), 0);
    const unsigned first_row = shared_address(rows) + own / 16 * 16;
    const int count = __shfl_sync(~0U, tile.block_count, 0);
    Rows sum = {};
#pragma unroll 1
    for (int first = 0; first < count; first += Blocks) {
      const Edges<Blocks> now = next;
      if (first + Blocks < count) next = edges<Blocks>(tile, first + Blocks);
#pragma unroll
      for (int i = 0; i < Blocks / 4; ++i) {
        if (i > 0 && first + 4 * i >= count) break;
        std::uint32_t shrinks =
            __shfl_sync(~0U, shrink, static_cast<unsigned>(now.sources[i]) / tile_rows);
        shrinks |= __shfl_down_sync(~0U, shrinks, 1) << 16U;
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
          if (j > 0 && first + 4 * i + j >= count) break;
          const auto left = [&](int block) -> Half::Quad {
            const std::uint32_t by = __shfl_sync(~0U, shrinks, 8 * block + 2 * (own % 4));
            const uint2 weights = now.weights[4 * i + block];
            return {Half::times(by, __byte_perm(weights.x, weights.y, 0x5410)),
                    Half::times(by, __byte_perm(weights.x, weights.y, 0x7632))};
          };
          const int source = __shfl_sync(~0U, now.sources[i], 8 * j + own % 16);
          add_sources(sum, left(j), left(j + 1), first_row + source * row_bytes);
        }
      }
    }
    return sum;
  }

 private:
  static constexpr int row_bytes = padded_row_bytes(Chunk);

  /// Lanes l and l + 16 point to the first two fragments of source l.
  __device__ static void add_sources(Rows& sum, Half::Quad low, Half::Quad high, unsigned source) {
    uint4 right[Rows::slabs] = {};
#pragma unroll
    for (int i = 0; i < Rows::slabs; ++i) right[i] = load_matrices<true>(source + 32 * i);
#pragma unroll
    for (int i = 0; i < Rows::slabs; ++i) {
      Half::multiply(sum.at[2 * i], low, high, {right[i].x, right[i].y});
      Half::multiply(sum.at[2 * i + 1], low, high, {right[i].z, right[i].w});
    }
  }

  __device__ static Barrier& complete(int which) {
    __shared__ Barrier both[2];
    return both[which];
  }
  /// They follow the weights' buffers.
  __device__ std::byte* copy() const {
    return reinterpret_cast<std::byte*>(shared_memory()) + launch_.buffers * buffer_bytes(Chunk) +
           turn_ % 2 * launch_.samples * launch_.tiles * tile_bytes(Chunk);
  }

  const ResidentLaunch& launch_;
  int block_;  ///< In the cluster.
  int slot_;   ///< Among the cluster's tiles.
  int tile_;
  int sample_;
  int rows_;
  int arriving_;  ///< The bytes from other blocks, which the first warp announces.
  unsigned turn_ = ~0U;
};

}  // namespace halograph::kernels::cuda
