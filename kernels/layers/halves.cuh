#pragma once

#include "layers/fragments.cuh"
#include "layers/shares.cuh"
#include "resident/halves.cuh"

// Before Ampere the kernels that use this are empty, so nothing refers to their parts.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#pragma nv_diag_suppress declared_but_not_referenced
#endif

/// Products of scaled halves, in which each warp has 16 rows and takes them 16 columns at a time:
/// a *chunk*.
///
/// A tensor core gives thread (g, t) *places* 2t, 2t + 1, 2t + 8 and 2t + 9 of a chunk. Those stand
/// for the columns from 4t on, so that loads and stores are whole vectors. Shared memory is in the
/// order of places, for the weights too.
namespace halograph::kernels::cuda {

constexpr int chunk = 16;
constexpr int block_warps = block_threads / 32;

__device__ __forceinline__ int column_at(int place) {
  return place % 8 / 2 * 4 + place / 8 * 2 + place % 2;
}
__device__ __forceinline__ int place_of(int col) { return col % 4 / 2 * 8 + col / 4 * 2 + col % 2; }

/// Up to four floats, of which `count` exist. `Wide` ones are all there or none, on 16 bytes.
template <bool Wide = true>
__device__ __forceinline__ void read_run(float (&run)[4], const float* from, int count) {
  if constexpr (Wide) {
    float4 all = {};
    if (count > 0) all = *reinterpret_cast<const float4*>(from);
    run[0] = all.x, run[1] = all.y, run[2] = all.z, run[3] = all.w;
  } else {
#pragma unroll
    for (int i = 0; i < 4; ++i) run[i] = i < count ? from[i] : 0;
  }
}
__device__ __forceinline__ void write_run(float* to, const float (&run)[4], int count) {
  // The compiler splits a plain store, to share its parts with a branch for other alignments.
  if (count > 0) __stwb(reinterpret_cast<float4*>(to), float4{run[0], run[1], run[2], run[3]});
}

/// Of the power of two that, taken out, leaves `largest` between 2^14 and 2^15.
__device__ __forceinline__ int exponent_for(float largest) {
  return max(__float_as_int(largest) >> 23, 47) - 141;
}

/// The largest of a block's magnitudes, for all of its threads. `room` has a float for each warp.
__device__ __forceinline__ float block_maximum(float value, float* room) {
  value = __int_as_float(warp_maximum(__float_as_int(value)));
  if (lane() == 0) room[threadIdx.x / 32] = value;
  __syncthreads();
  for (int i = 0; i < block_warps; ++i) value = fmaxf(value, room[i]);
  return value;
}

/// Where a thread's runs lie in rows g and g + 8, and whether those rows exist.
struct OwnRows {
  std::int64_t offsets[2];
  bool inside[2];

  /// How many of the thread's four columns exist in a chunk that has `cols`.
  [[nodiscard]] __device__ int count(int half, int cols) const {
    return inside[half] ? cols - 4 * lane_t() : 0;
  }
};

/// A thread's part of a chunk: four columns of rows g and g + 8.
struct Piece {
  float at[2][4] = {};

  template <bool Wide = true>
  __device__ __forceinline__ void read(const float* first, const OwnRows& rows, int cols) {
#pragma unroll
    for (int half = 0; half < 2; ++half)
      read_run<Wide>(at[half], first + rows.offsets[half], rows.count(half, cols));
  }
  __device__ __forceinline__ void write(float* first, const OwnRows& rows, int cols) const {
#pragma unroll
    for (int half = 0; half < 2; ++half)
      write_run(first + rows.offsets[half], at[half], rows.count(half, cols));
  }

  /// Calls `work(element, half, i)`.
  template <class Work>
  __device__ __forceinline__ void each(const Work& work) {
#pragma unroll
    for (int i = 0; i < 8; ++i) work(at[i / 4][i % 4], i / 4, i % 4);
  }

  __device__ __forceinline__ void add_product(uint4 left, uint4 right) {
    multiply(0, left, right.x, right.y);
    multiply(2, left, right.z, right.w);
  }

 private:
  __device__ __forceinline__ void multiply(int i, uint4 a, std::uint32_t b0, std::uint32_t b1) {
    Fragment sum = {at[0][i], at[0][i + 1], at[1][i], at[1][i + 1]};
    Half::multiply(sum, {a.x, a.y}, {a.z, a.w}, {b0, b1});
    at[0][i] = sum[0], at[0][i + 1] = sum[1], at[1][i] = sum[2], at[1][i + 1] = sum[3];
  }
};

/// What rows g and g + 8 are divided by to become halves.
struct RowScales {
  int exponents[2];

  __device__ __forceinline__ static void widen(float (&largest)[2], Piece piece) {
    piece.each([&](float x, int half, int) { largest[half] = fmaxf(largest[half], fabsf(x)); });
  }
  __device__ __forceinline__ static RowScales of(const float (&largest)[2]) {
    RowScales scales;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float two = fmaxf(largest[half], __shfl_xor_sync(~0U, largest[half], 1));
      scales.exponents[half] = exponent_for(fmaxf(two, __shfl_xor_sync(~0U, two, 2)));
    }
    return scales;
  }
  template <int Count>
  __device__ __forceinline__ static RowScales of(const Piece (&pieces)[Count]) {
    float largest[2] = {};
#pragma unroll
    for (int i = 0; i < Count; ++i) widen(largest, pieces[i]);
    return of(largest);
  }

  /// As a left operand.
  [[nodiscard]] __device__ __forceinline__ uint4 halves(const Piece& piece) const {
    const auto pair = [&](int half, int i) {
      const float factor = power_of_two(-exponents[half]);
      return Half::pair(piece.at[half][i] * factor, piece.at[half][i + 1] * factor);
    };
    return {pair(0, 0), pair(1, 0), pair(0, 2), pair(1, 2)};
  }
  /// What undoes the scales in a product with a weight that was divided by `weight_scale`.
  [[nodiscard]] __device__ float undo(int half, float weight_scale) const {
    return power_of_two(exponents[half]) * weight_scale;
  }
};

/// Blocks of 16 x 16 halves in shared memory. The padding puts rows into different banks.
template <int Down, int Across>
struct alignas(16) HalfTile {
  std::uint32_t words[Down * chunk][Across * chunk / 2 + 4];

  /// A block as an operand. The sum runs along its rows, or if `Turned` down its columns.
  template <bool Turned = false>
  [[nodiscard]] __device__ __forceinline__ uint4 left(int down, int across) const {
    return load<Turned, Turned>(down, across);
  }
  template <bool Turned>
  [[nodiscard]] __device__ __forceinline__ uint4 right(int down, int across) const {
    return load<Turned, !Turned>(down, across);
  }
  /// The block's quarters come column by column, or `ByRows`.
  template <bool Turned, bool ByRows>
  [[nodiscard]] __device__ __forceinline__ uint4 load(int down, int across) const {
    const int lower = ByRows ? lane() / 16 : lane() / 8 % 2;
    const int later = ByRows ? lane() / 8 % 2 : lane() / 16;
    return load_matrices<Turned>(shared_address(&words[8 * lower + lane() % 8][4 * later]) +
                                 down * chunk * sizeof words[0] + across * 2 * chunk);
  }

  __device__ __forceinline__ void store(int down, int across, uint4 operand) {
    std::uint32_t* own = &words[down * chunk + lane_g()][across * chunk / 2 + lane_t()];
    constexpr int below = 8 * sizeof words[0] / 4;
    own[0] = operand.x, own[below] = operand.y, own[4] = operand.z, own[below + 4] = operand.w;
  }
  /// A warp's rows, for its own next product or for all warps after a meeting.
  __device__ __forceinline__ RowScales store(const Piece (&pieces)[Across]) {
    const RowScales scales = RowScales::of(pieces);
#pragma unroll
    for (int i = 0; i < Across; ++i) store(warp(), i, scales.halves(pieces[i]));
    __syncwarp();
    return scales;
  }
};
template <int Chunks>
using RowTile = HalfTile<block_warps, Chunks>;

/// A weight from `Ins` chunks to `Outs`.
template <int Ins, int Outs>
struct HalfWeight {
  HalfTile<Ins, Outs> tile;
  float largest[block_warps];

  /// `read(run, in, row, out)` gives the thread's four columns in a row of a block. Returns what
  /// the weight was divided by. The block must meet before using it.
  template <class Read>
  __device__ __forceinline__ float fill(const Read& read) {
    static_assert(Ins * Outs % 4 == 0);
    const int row = threadIdx.x % 64 / 4;
    const int first = threadIdx.x / 64 % 4;
    const auto in = [&](int i) { return Outs % 4 == 0 ? 4 * i / Outs : (first + 4 * i) / Outs; };
    const auto out = [&](int i) { return first + 4 * i - in(i)*Outs; };
    float runs[Ins * Outs / 4][4];
#pragma unroll
    for (int i = 0; i < Ins * Outs / 4; ++i) read(runs[i], in(i), row, out(i));
    float own = 0;
#pragma unroll
    for (int i = 0; i < Ins * Outs; ++i) own = fmaxf(own, fabsf(runs[i / 4][i % 4]));
    const int exponent = exponent_for(block_maximum(own, largest));
    const float factor = power_of_two(-exponent);
#pragma unroll
    for (int i = 0; i < Ins * Outs / 4; ++i) {
      std::uint32_t* to = &tile.words[in(i)*chunk + place_of(row)][out(i) * chunk / 2 + lane_t()];
      to[0] = Half::pair(factor * runs[i][0], factor * runs[i][1]);
      to[4] = Half::pair(factor * runs[i][2], factor * runs[i][3]);
    }
    return power_of_two(exponent);
  }

  /// Adds the product of the warp's first `count` chunks, and the weight or its transpose.
  template <bool Transpose = false, int Left, int Count>
  __device__ __forceinline__ void multiply(Piece (&sums)[Count], const RowTile<Left>& from,
                                           int count) const {
#pragma unroll 2
    for (int k = 0; k < count; ++k) {
      const uint4 rows = from.left(warp(), k);
#pragma unroll
      for (int i = 0; i < Count; ++i) {
        sums[i].add_product(rows,
                            tile.template right<!Transpose>(Transpose ? i : k, Transpose ? k : i));
      }
    }
  }
};

/// Sums over a block's rows, for each column.
template <int Chunks>
struct ColumnSums {
  float sums[block_warps][Chunks * chunk];

  __device__ __forceinline__ void clear() {
    float* own = sums[warp()];
    for (int i = lane(); i < Chunks * chunk; i += 32) own[i] = 0;
    __syncwarp();
  }
  /// At each step half of the lanes keep half of the columns.
  __device__ __forceinline__ void add(int index, const Piece& piece) {
    const auto fold = [](float low, float high, int bit) {
      const bool upper = (lane() & bit) != 0;
      return (upper ? high : low) + __shfl_xor_sync(~0U, upper ? low : high, bit);
    };
    const auto both = [&](int i) { return piece.at[0][i] + piece.at[1][i]; };
    float sum = fold(fold(both(0), both(2), 16), fold(both(1), both(3), 16), 8);
    sum += __shfl_xor_sync(~0U, sum, 4);
    float& own = sums[warp()][index * chunk + 4 * lane_t() + lane() / 8];
    if ((lane() & 4) == 0) own += sum;
  }
  [[nodiscard]] __device__ __forceinline__ float total(int col) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < block_warps; ++i) sum += sums[i][col];
    return sum;
  }
};

/// For each of a block's rows, the exponent of its term in a weight's gradient.
struct alignas(16) TermScales {
  int exponents[block_warps * chunk];

  __device__ __forceinline__ void set(const RowScales& inputs, const RowScales& upstream) {
    int* own = exponents + warp() * chunk + lane_g();
    if (lane_t() > 0) return;
    own[0] = inputs.exponents[0] + upstream.exponents[0];
    own[8] = inputs.exponents[1] + upstream.exponents[1];
  }
};

/// A block's share of a weight's gradient, which its warps divide among their registers. The sums
/// have the scale of the largest term so far, and each row is brought to that.
template <int Ins, int Outs>
class WeightGradient {
 public:
  /// The terms of the first `count` warps' rows. The operands are read as a `RowTile` is.
  template <class Inputs, class Upstream>
  __device__ __forceinline__ void add(const Inputs& inputs, const Upstream& upstream,
                                      const TermScales& terms, int count) {
    rescale(terms, count);
#pragma unroll 2
    for (int k = 0; k < count; ++k) {
      const auto factors = [&](int row) {
        const int2 own = reinterpret_cast<const int2&>(terms.exponents[row + 2 * lane_t()]);
        return Half::pair(power_of_two(own.x - exponent_), power_of_two(own.y - exponent_));
      };
      const std::uint32_t low = factors(k * chunk), high = factors(k * chunk + 8);
      uint4 right[cols];
#pragma unroll
      for (int j = 0; j < cols; ++j)
        right[j] = upstream.template right<true>(k, min(out(j), Outs - 1));
#pragma unroll
      for (int i = 0; i < rows; ++i) {
        const uint4 x = inputs.template left<true>(k, in(i));
        const uint4 left = {Half::times(x.x, low), Half::times(x.y, low), Half::times(x.z, high),
                            Half::times(x.w, high)};
#pragma unroll
        for (int j = 0; j < cols; ++j) sums_[i][j].add_product(left, right[j]);
      }
    }
  }

  /// Calls `write(run, in, row, out)` as `HalfWeight::fill` calls `read`.
  template <class Write>
  __device__ __forceinline__ void each_run(const Write& write) {
    const float first = power_of_two(exponent_ / 2);
    const float second = power_of_two(exponent_ - exponent_ / 2);
#pragma unroll
    for (int i = 0; i < rows * cols; ++i) {
      if (out(i % cols) >= Outs) continue;
      Piece& piece = sums_[i / cols][i % cols];
      piece.each([&](float& x, int, int) { x = x * first * second; });
#pragma unroll
      for (int half = 0; half < 2; ++half)
        write(piece.at[half], in(i / cols), column_at(8 * half + lane_g()), out(i % cols));
    }
  }

 private:
  static constexpr int down = Ins < 4 ? Ins : 4;
  static constexpr int across = block_warps / down;
  static constexpr int rows = Ins / down;
  static constexpr int cols = (Outs + across - 1) / across;

  [[nodiscard]] __device__ static int in(int i) { return warp() / across * rows + i; }
  [[nodiscard]] __device__ static int out(int j) { return warp() % across * cols + j; }

  __device__ __forceinline__ void rescale(const TermScales& terms, int count) {
    const int4 own = reinterpret_cast<const int4*>(terms.exponents)[lane()];
    int highest = exponent_;
    if (lane_g() < count) highest = max(max(max(own.x, own.y), max(own.z, own.w)), highest);
    highest = warp_maximum(highest);
    if (highest == exponent_) return;
    const float factor = power_of_two(exponent_ - highest);
    exponent_ = highest;
#pragma unroll
    for (int i = 0; i < rows * cols; ++i)
      sums_[i / cols][i % cols].each([&](float& x, int, int) { x *= factor; });
  }

  Piece sums_[rows][cols];
  int exponent_ = -200;
};

}  // namespace halograph::kernels::cuda
