#pragma once

#include "layers/attention.hpp"
#include "layers/fragments.cuh"

/// Softmax attention on tensor cores. A warp keeps its *own* rows of one lane in registers:
/// queries, or keys when it finds their gradients. The *other* kind streams through shared memory
/// in tiles, of which the next is on its way while the block works on one. Scores are in units of
/// log 2.
namespace halograph::kernels::cuda {

constexpr float log2_of_e = 1.44269504F;

__device__ __forceinline__ float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// Two floats, or two zeros.
__device__ __forceinline__ void begin_copy_of_pair(std::uint32_t* to, const float* from,
                                                   bool real) {
  HALOGRAPH_FROM_AMPERE(
      asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" ::"r"(shared_address(to)),
                   "l"(from), "r"(real ? 8 : 0));)
}

/// Heads are padded to `Depth`. Each of `Warps` has `Groups` of 16 own rows. A tile has `Rows`.
template <int Depth, int Warps, int Groups, int Rows, AttentionPass Pass>
class AttentionBlock {
 public:
  static constexpr int threads = 32 * Warps;
  static constexpr int own_rows = 16 * Groups * Warps;
  static constexpr int stride = Depth + 4;

  struct Tile {
    std::uint32_t rows[2][Rows * stride];  ///< Keys and values, or queries and upstream gradients.
    float offsets[Rows];                   ///< What each adds to its scores.
    float shifts[Rows];
  };

  __device__ explicit AttentionBlock(const SoftmaxAttention<float>& op) : op_(op) {
    const auto [lane, block] = split(blockIdx.x, (op.own(Pass) + own_rows - 1) / own_rows);
    lane_ = op.lane(lane);
    first_ = static_cast<int>(block) * own_rows + warp() * 16 * Groups;
  }

  /// A block of one warp has one tile, which must hold all of the other rows.
  __device__ __forceinline__ void run(Tile* tiles) {
    const int count = static_cast<int>(for_keys ? op_.length : op_.others);
    float2 next = begin_tile(tiles[0], 0, count);
    read_own();
    for (int first = 0, turn = 0; first < count; first += Rows, turn ^= 1) {
      Tile& tile = tiles[turn];
      finish_tile(tile, next);
      if (Warps > 1 && first + Rows < count)
        next = begin_tile(tiles[turn ^ 1], first + Rows, count);
      if (first_ >= op_.own(Pass)) continue;
#pragma unroll 1
      for (int row = 0; row < min(Rows, count - first); row += 8 * runs)
        take(tile, row, first + row);
    }
    finish_copies_to_shared();
    write_own();
  }

 private:
  static constexpr bool forward = Pass == AttentionPass::values;
  static constexpr bool for_keys = Pass == AttentionPass::key_gradients;
  static constexpr int steps = Depth / 8;
  /// How many runs of 8 other rows it scores at once.
  static constexpr int runs = forward && Rows >= 32 ? 4 : 2;
  using Scores = float[Groups][runs][4];
  using Operand = uint4[Groups][steps];
  using Sums = float[Groups][steps][4];

  [[nodiscard]] __device__ int own_row(int group, int half) const {
    return first_ + 16 * group + 8 * half + lane_g();
  }

  /// Of the keys or the values if `keyed`, and else of the queries or the upstream gradients.
  [[nodiscard]] __device__ const float* row_of(bool keyed, int which, int row) const {
    if (keyed) return op_.keys + op_.key_at(lane_, row) + which * op_.width;
    return (which == 0 ? op_.queries : op_.upstream) + op_.query_at(lane_, row) * op_.depth;
  }

  /// An absent key is read as zeros, since a weight of 0 would not stop a NaN in it.
  [[nodiscard]] __device__ bool has_row(bool keyed, int row) const {
    return keyed ? op_.takes_part(lane_, row) : row < op_.length;
  }

  /// Calls `work(row, column)` for this thread's pairs of a tile. Four threads share a row.
  template <class Work>
  __device__ __forceinline__ static void each_pair(const Work& work) {
#pragma unroll
    for (int row = 0; row < Rows; row += threads / 4) {
#pragma unroll
      for (int col = 0; col < Depth; col += 8) work(row + threadIdx.x / 4, col + 2 * lane_t());
    }
  }

  /// Returns the offset and the shift of this thread's row.
  __device__ __forceinline__ float2 begin_tile(Tile& tile, int first, int count) const {
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      each_pair([&](int row, int col) {
        const bool real = has_row(!for_keys, first + row) && col < op_.depth;
        const float* from = row_of(!for_keys, which, first + row) + col;
        begin_copy_of_pair(&tile.rows[which][row * stride + col], real ? from : op_.out, real);
      });
    }
    const int row = first + threadIdx.x;
    if (threadIdx.x >= Rows || row >= count) return {-HUGE_VALF, 0};
    if (!for_keys) return {op_.takes_part(lane_, row) ? 0 : -HUGE_VALF, 0};
    const std::int64_t at = op_.query_at(lane_, row);
    return {-log2_of_e * op_.log_sums[at], op_.shifts[at]};
  }

  /// A weight of 0 would not keep a value that is not finite from earlier queries. It becomes a NaN
  /// in its key, which the mask does stop.
  __device__ __forceinline__ static void move_faults_to_keys(Tile& tile) {
    each_pair([&](int row, int col) {
      auto& values = reinterpret_cast<float2&>(tile.rows[1][row * stride + col]);
      if (fabsf(values.x) < HUGE_VALF && fabsf(values.y) < HUGE_VALF) return;
      values = {};
      reinterpret_cast<float2&>(tile.rows[0][row * stride + col]) = {NAN, NAN};
    });
    __syncwarp();
  }

  __device__ __forceinline__ void finish_tile(Tile& tile, float2 own) const {
    finish_copies_to_shared();
    if (forward && op_.causal) move_faults_to_keys(tile);
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      each_pair([&](int row, int col) {
        auto& pair = reinterpret_cast<uint2&>(tile.rows[which][row * stride + col]);
        pair = {rounded(__uint_as_float(pair.x)), rounded(__uint_as_float(pair.y))};
      });
    }
    if (threadIdx.x < Rows) {
      tile.offsets[threadIdx.x] = own.x;
      tile.shifts[threadIdx.x] = own.y;
    }
    __syncthreads();
  }

  __device__ __forceinline__ void read_own() {
#pragma unroll
    for (int i = 0; i < 2 * Groups; ++i) {
      const int group = i / 2;
      const int half = i % 2;
      const int row = own_row(group, half);
      const bool inside = has_row(for_keys, row);
      const std::int64_t at = op_.query_at(lane_, row);
      float shift = 0;
#pragma unroll
      for (int which = 0; which < (forward ? 1 : 2); ++which) {
        const float* from = row_of(for_keys, which, row);
        const auto read = [&](int col) {
          if (!inside || col >= op_.depth) return 0U;
          if (!for_keys && which == 1) shift += from[col] * op_.out[at * op_.depth + col];
          return rounded(from[col]);
        };
#pragma unroll
        for (int step = 0; step < steps; ++step) {
          uint4& words = own_[which][group][step];
          (half == 0 ? words.x : words.y) = read(8 * step + lane_t());
          (half == 0 ? words.z : words.w) = read(8 * step + lane_t() + 4);
        }
      }
      if constexpr (forward) {
        offsets_[group][half] = -HUGE_VALF;
      } else if constexpr (for_keys) {
        offsets_[group][half] = inside ? 0 : -HUGE_VALF;
      } else {
        offsets_[group][half] = inside ? -log2_of_e * op_.log_sums[at] : 0;
        totals_[group][half] = quad_sum(shift);
        if (inside && lane_t() == 0) op_.shifts[at] = totals_[group][half];
      }
    }
  }

  __device__ __forceinline__ static void multiply(Scores& scores, const Operand& own,
                                                  const std::uint32_t* rows) {
#pragma unroll
    for (int i = 0; i < steps * runs; i += 2) {
      const int step = i / runs;
      const int run = i % runs;
      const uint4 right = right_along<stride>(rows + 8 * run * stride + 8 * step);
#pragma unroll
      for (int group = 0; group < Groups; ++group) {
        add_product(scores[group][run], own[group][step], {right.x, right.y});
        add_product(scores[group][run + 1], own[group][step], {right.z, right.w});
      }
    }
  }

  __device__ __forceinline__ static void add_weighted(Sums& sums, const Scores& weights,
                                                      const std::uint32_t* rows) {
#pragma unroll
    for (int i = 0; i < runs * steps; ++i) {
      const int run = i / steps;
      const int step = i % steps;
      const uint2 right = right_down<stride>(rows + 8 * run * stride + 8 * step);
#pragma unroll
      for (int group = 0; group < Groups; ++group)
        add_product(sums[group][step], Tf32::by_columns(weights[group][run]), right);
    }
  }

  /// Calls `work(group, run, element, other row)` for each of this thread's scores.
  template <class Work>
  __device__ __forceinline__ static void each_score(const Work& work) {
#pragma unroll
    for (int i = 0; i < Groups * runs * 4; ++i)
      work(i / 4 / runs, i / 4 % runs, i % 4, 8 * (i / 4 % runs) + 2 * lane_t() + i % 2);
  }

  /// The tile's rows from `row` on, the first of which has the index `first` in the lane.
  __device__ __forceinline__ void take(const Tile& tile, int row, int first) {
    const std::uint32_t* scored = tile.rows[0] + row * stride;
    const std::uint32_t* carried = tile.rows[1] + row * stride;
    const float scale = op_.scale * log2_of_e;
    Scores scores = {};
    multiply(scores, own_[0], scored);
    each_score([&](int group, int run, int i, int other) {
      scores[group][run][i] = fmaf(scores[group][run][i], scale, tile.offsets[row + other]);
    });
    if (op_.causal) {
      each_score([&](int group, int run, int i, int other) {
        const int later = first + other - own_row(group, i / 2);
        if (for_keys ? later < 0 : later > 0) scores[group][run][i] = -HUGE_VALF;
      });
    }
    if constexpr (forward) {
      to_weights(scores);
      add_weighted(sums_[0], scores, carried);
    } else {
      Scores slopes = {};
      multiply(slopes, own_[1], carried);
      each_score([&](int group, int run, int i, int other) {
        float& score = scores[group][run][i];
        score = fast_exp2(score + offsets_[group][i / 2]);
        const float shift = for_keys ? tile.shifts[row + other] : totals_[group][i / 2];
        slopes[group][run][i] = score * (slopes[group][run][i] - shift);
      });
      add_weighted(sums_[0], slopes, scored);
      if constexpr (for_keys) add_weighted(sums_[1], scores, carried);
    }
  }

  /// Measures the scores, and the sums so far, from the highest score so far.
  __device__ __forceinline__ void to_weights(Scores& scores) {
#pragma unroll
    for (int i = 0; i < 2 * Groups; ++i) {
      const int group = i / 2;
      const int half = i % 2;
      float highest = offsets_[group][half];
#pragma unroll
      for (int k = 0; k < 2 * runs; ++k)
        highest = fmaxf(highest, scores[group][k / 2][2 * half + k % 2]);
      highest = fmaxf(highest, __shfl_xor_sync(~0U, highest, 1));
      highest = fmaxf(highest, __shfl_xor_sync(~0U, highest, 2));
      const float origin = highest == -HUGE_VALF ? 0 : highest;
      const float shrink = fast_exp2(offsets_[group][half] - origin);
      offsets_[group][half] = highest;
      totals_[group][half] *= shrink;
#pragma unroll
      for (int k = 0; k < 2 * steps; ++k) sums_[0][group][k / 2][2 * half + k % 2] *= shrink;
#pragma unroll
      for (int k = 0; k < 2 * runs; ++k) {
        float& score = scores[group][k / 2][2 * half + k % 2];
        totals_[group][half] += score = fast_exp2(score - origin);
      }
    }
  }

  __device__ __forceinline__ void write_own() const {
#pragma unroll
    for (int i = 0; i < 2 * Groups; ++i) {
      const int group = i / 2;
      const int half = i % 2;
      const int row = own_row(group, half);
      const float total = forward ? quad_sum(totals_[group][half]) : 0;
      if (row >= op_.own(Pass)) continue;
      const auto write = [&](float* to, const Sums& sums, float factor) {
#pragma unroll
        for (int step = 0; step < steps; ++step) {
          const int col = 8 * step + 2 * lane_t();
          if (col >= op_.depth) continue;
          reinterpret_cast<float2&>(to[col]) = {factor * sums[group][step][2 * half],
                                                factor * sums[group][step][2 * half + 1]};
        }
      };
      const std::int64_t at = op_.query_at(lane_, row);
      if constexpr (forward) {
        write(op_.out + at * op_.depth, sums_[0], total == 0 ? 0 : 1 / total);
        if (lane_t() == 0)
          op_.log_sums[at] =
              total == 0 ? HUGE_VALF : offsets_[group][half] / log2_of_e + logf(total);
      } else if constexpr (for_keys) {
        write(op_.d_keys + op_.key_at(lane_, row), sums_[0], op_.scale);
        write(op_.d_keys + op_.key_at(lane_, row) + op_.width, sums_[1], 1);
      } else {
        write(op_.d_queries + at * op_.depth, sums_[0], op_.scale);
      }
    }
  }

  const SoftmaxAttention<float>& op_;
  SoftmaxAttention<float>::Lane lane_;
  int first_;  ///< Of this warp's own rows.
  Operand own_[forward ? 1 : 2];
  Sums sums_[for_keys ? 2 : 1] = {};
  float offsets_[Groups][2];      ///< Forward, a row's highest score. Else what it adds to each.
  float totals_[Groups][2] = {};  ///< Forward, this thread's sum of weights. Else a query's shift.
};

}  // namespace halograph::kernels::cuda
