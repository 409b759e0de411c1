#include "layers/outer_sums.cuh"

#include "fused/barrier.cuh"
#include "fused/warp_group.cuh"

// A block has 128 x 128 elements of one product in its registers, and a run of the tiles. It
// multiplies eight tiles while the next eight arrive.
namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int side = 8;  ///< In chunks.
constexpr int round_rows = block_warps * chunk;

struct OuterPlan {
  OuterSum sums[most_totals / 2];
  int offsets[most_totals / 2 + 1];  ///< In a share. The last is its size.
  int tiles;
  float* shares;
};

/// A round's blocks of one operand, which lie as in `Factors`.
struct FactorTiles {
  uint4 rows[block_warps][side][32];  ///< Of 8 halves, quarter by quarter.

  template <bool Turned>
  [[nodiscard]] __device__ __forceinline__ uint4 left(int tile, int index) const {
    static_assert(Turned);
    return other_side(right<true>(tile, index));
  }
  template <bool Turned>
  [[nodiscard]] __device__ __forceinline__ uint4 right(int tile, int index) const {
    return load_matrices<Turned>(shared_address(&rows[tile][index][lane()]));
  }
};

struct OuterShared {
  FactorTiles operands[2][2];
  TermScales terms;
  float right_scales[round_rows];
  Barrier filled[2];
};

class OuterBlock {
 public:
  __device__ __forceinline__ explicit OuterBlock(const OuterPlan& plan)
      : plan_(plan),
        sum_(plan.sums[blockIdx.z]),
        shared_(*reinterpret_cast<OuterShared*>(shared_memory())),
        down_(side * (blockIdx.y / groups_for(sum_.right.chunks, side))),
        across_(side * (blockIdx.y % groups_for(sum_.right.chunks, side))),
        end_(start_of(blockIdx.x + 1)) {}

  __device__ __forceinline__ void run() {
    WeightGradient<side, side> product;
    float2 columns[2] = {};
    int tile = start_of(blockIdx.x);
    if (threadIdx.x < 2) shared_.filled[threadIdx.x].expect(2 * 32);
    show_writes();
    __syncthreads();
    await_previous_kernel();
    int2 next = fetch(tile, 0);
    for (int round = 0; tile < end_; tile += block_warps, ++round) {
      const int turn = round % 2;
      const int2 exponents = next;
      next = fetch(tile + block_warps, turn ^ 1);
      if (threadIdx.x < round_rows) {
        shared_.terms.exponents[threadIdx.x] = exponents.x + exponents.y;
        shared_.right_scales[threadIdx.x] = power_of_two(exponents.y);
      }
      __syncthreads();
      shared_.filled[turn].await(round / 2 % 2);
      const int count = min(end_ - tile, block_warps);
      product.add(shared_.operands[turn][0], shared_.operands[turn][1], shared_.terms, count);
      if (sum_.column_sums.count > 0) add_columns(columns, shared_.operands[turn][1], count);
      __syncthreads();
    }

    float* share = plan_.shares + blockIdx.x * plan_.offsets[gridDim.z] + plan_.offsets[blockIdx.z];
    product.each_run([&](const float(&run)[4], int in, int row, int out) {
      const int first = ((down_ + in) * chunk + row) * sum_.cols;
      const int col = (across_ + out) * chunk + 4 * lane_t();
      write_run(share + first + col, run, first < sum_.product.count ? sum_.cols - col : 0);
    });
    float sums[4] = {columns[0].x, columns[0].y, columns[1].x, columns[1].y};
#pragma unroll
    for (int i = 0; i < 12; ++i) sums[i % 4] += __shfl_xor_sync(~0U, sums[i % 4], 4 << i / 4);
    const int col = (across_ + warp()) * chunk + 4 * lane_t();
    write_run(share + sum_.product.count + col, sums,
              lane_g() == 0 ? sum_.column_sums.count - col : 0);
  }

 private:
  [[nodiscard]] __device__ int start_of(unsigned block) const {
    return split(std::int64_t{plan_.tiles} * block, gridDim.x).quotient;
  }

  /// Begins a round's copies. Returns both exponents of the thread's row.
  __device__ __forceinline__ int2 fetch(int first, int turn) const {
    const auto copy = [&](const Factors& from, int first_chunk, FactorTiles& to) {
      shared_.filled[turn].arrive_after_copying(
          min(end_ - first, block_warps),
          min(from.chunks - first_chunk, side) * sizeof to.rows[0][0],
          [&](int i) { return std::pair(&to.rows[i], from.from(first + i).block(first_chunk)); });
    };
    if (warp() == block_warps - 1 && first < end_) {
      copy(sum_.left, down_, shared_.operands[turn][0]);
      copy(sum_.right, across_, shared_.operands[turn][1]);
    }
    const int tile = first + threadIdx.x / chunk;
    if (threadIdx.x >= round_rows || tile >= end_) return {};
    return {sum_.left.from(tile).exponents()[threadIdx.x % chunk],
            sum_.right.from(tile).exponents()[threadIdx.x % chunk]};
  }

  /// A warp has one chunk, and a thread its four columns of two rows in each tile.
  __device__ __forceinline__ void add_columns(float2 (&sums)[2], const FactorTiles& right,
                                              int count) const {
    const int index = warp();
#pragma unroll 4
    for (int tile = 0; tile < count; ++tile) {
      const uint4 own = right.right<false>(tile, index);
      const std::uint32_t words[] = {own.x, own.y, own.z, own.w};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float2 pair = widen_halves(words[i]);
        const float scale = shared_.right_scales[tile * chunk + i % 2 * 8 + lane_g()];
        sums[i / 2] = {fmaf(scale, pair.x, sums[i / 2].x), fmaf(scale, pair.y, sums[i / 2].y)};
      }
    }
  }

  const OuterPlan& plan_;
  const OuterSum& sum_;
  OuterShared& shared_;
  int down_;  ///< The first chunk of the left operand.
  int across_;
  int end_;
};

__global__ void __launch_bounds__(block_threads, 1)
    outer_sums_kernel(const __grid_constant__ OuterPlan plan) {
  HALOGRAPH_FROM_AMPERE(OuterBlock(plan).run();)
}

}  // namespace

void add_outer_sums(std::span<const OuterSum> sums, int tiles, Queue queue) {
  OuterPlan plan{.tiles = tiles};
  std::vector<Total> totals;
  const int count = static_cast<int>(sums.size());
  for (int i = 0; i < count; ++i) {
    plan.sums[i] = sums[i];
    plan.offsets[i + 1] = plan.offsets[i] + sums[i].product.count + sums[i].column_sums.count;
    totals.insert(totals.end(), {sums[i].product, sums[i].column_sums});
  }
  const int each = groups_for(sums[0].left.chunks, side) * groups_for(sums[0].right.chunks, side);
  const int runs = std::min(groups_for(tiles, block_warps), usual_processors / (each * count));
  plan.shares = room_for_shares(totals, runs, queue);
  if (runs > 0) {
    launch_early(outer_sums_kernel, dim3(runs, each, count), block_threads, sizeof(OuterShared),
                 queue, plan);
  }
  add_shares(plan.shares, runs, totals, queue);
}

}  // namespace cuda

bool runs_chains(int gpu) {
  return cuda::KernelLimits(gpu, false).shared_bytes() >= sizeof(cuda::OuterShared);
}

}  // namespace halograph::kernels
