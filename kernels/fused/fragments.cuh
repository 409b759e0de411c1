#pragma once

#include <halograph/kernels/tile_ops.hpp>

#include "cuda/runs.cuh"
#include "fused/warp_group.cuh"

/// How a warp holds 16 rows of `Hidden` channels in registers.
///
/// A thread is (g, t) = (lane / 4, lane % 4). As in a tensor core's result, it has in each of
/// `Hidden / 8` fragments columns 2t and 2t + 1 of rows g and g + 8. Columns stand for channels in
/// an order that makes every load and store a whole vector, and lets a result be the next product's
/// operand as it lies. The packed weights undo that order.
namespace halograph::kernels::cuda {

using Fragment = float[4];

__device__ __forceinline__ int lane() { return threadIdx.x % 32; }
/// The shuffle shows the compiler that a warp's threads agree on it, and so on all that follows
/// from it.
__device__ __forceinline__ int warp() {
  int index = 0;
  asm("shfl.sync.idx.b32 %0, %1, 0, 31, -1;" : "=r"(index) : "r"(threadIdx.x / 32));
  __builtin_assume(index >= 0 && index < 32);
  return index;
}
__device__ __forceinline__ int lane_g() { return lane() / 4; }
__device__ __forceinline__ int lane_t() { return lane() % 4; }
/// `lane()`, but what is computed from it is computed anew. The compiler would otherwise find all
/// addresses before a loop, and spill them.
__device__ __forceinline__ int fresh_lane() {
  int own = 0;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(own));
  __builtin_assume(own >= 0 && own < 32);
  return own;
}

/// A *quad* is four numbers, rounded and packed for the tensor cores.
struct Tf32 {
  using Stored = float;
  using Quad = uint4;
  static constexpr bool halves = false;

  /// Tensor cores cut off a float's low bits. This factor makes up for the mean loss in one
  /// instruction, where rounding takes three, and leaves a value that has no such bits as it is.
  static constexpr float regain = 1 + 3.52e-4F;

  __device__ static Quad quad(float a, float b, float c, float d) {
    return {__float_as_uint(regain * a), __float_as_uint(regain * b), __float_as_uint(regain * c),
            __float_as_uint(regain * d)};
  }
  /// A fragment as the left operand of a product over its columns.
  __device__ static Quad by_columns(const Fragment& f) { return quad(f[0], f[2], f[1], f[3]); }

  /// Over 16 columns.
  __device__ static void multiply(Fragment& sum, Quad low, Quad high, Quad weights) {
    mma<false>(sum, low, weights.x, weights.y);
    mma<false>(sum, high, weights.z, weights.w);
  }
};

struct Bf16 {
  using Stored = std::uint16_t;
  using Quad = uint2;
  static constexpr bool halves = false;

  static constexpr float regain = 1;

  __device__ static Quad quad(float a, float b, float c, float d) {
    return {round_to_bf16(a, b), round_to_bf16(c, d)};
  }
  __device__ static Quad by_columns(const Fragment& f) { return quad(f[0], f[1], f[2], f[3]); }

  __device__ static void multiply(Fragment& sum, Quad low, Quad high, Quad weights) {
    mma<true>(sum, {low.x, low.y, high.x, high.y}, weights.x, weights.y);
  }
};

/// `Runs` runs of `Width` elements, `4 * Width` apart: the `At` of cell_arithmetic.hpp. Where rows
/// are not `Whole` strips, the runs past a row's end are zeros.
template <class Stored, int Width, int Runs, bool Whole>
struct Strip {
  using Value = Channels<Width * Runs>;

  std::int64_t row;
  std::int32_t node;
  bool inside;  ///< Otherwise it stands for another row, and stores nothing.
  std::int32_t hidden;
  std::int32_t channel;
  std::int64_t first = row * hidden + channel;

  __device__ bool has(int run) const { return Whole || 4 * Width * run < hidden - channel; }

  __device__ static Value logistic(const Value& x) { return logistic_of(x); }
  __device__ static Value tanh(const Value& x) {
    return Value(2) * logistic_of(Value(2) * x) - Value(1);
  }
  __device__ bool present(const Real* flags) const {
    return flags == nullptr || reinterpret_cast<const float*>(flags)[node] != 0;
  }
  __device__ Strip in_rows(int stride, int column) const {
    return {row, node, inside, hidden, channel, row * stride + column + channel};
  }
  __device__ Strip in_gate(std::int32_t stride) const { return in_rows(stride, 0); }

  template <class Element>
  __device__ Value load(const Element* array) const {
    Value value;
#pragma unroll
    for (int run = 0; run < Runs; ++run) {
      Run<Element, Width> loaded = {};
      if (has(run)) loaded = reinterpret_cast<const Run<Element, Width>*>(array + first)[4 * run];
#pragma unroll
      for (int i = 0; i < Width; ++i) value.at[run * Width + i] = loaded[i];
    }
    return value;
  }
  template <class Element>
  __device__ void store(Element* array, const Value& value) const {
    if (!inside) return;
#pragma unroll
    for (int run = 0; run < Runs; ++run) {
      if (has(run)) store_run<Width>(array + first + 4 * Width * run, value.at + run * Width);
    }
  }
  __device__ Value load(const Real* array) const {
    return load(reinterpret_cast<const float*>(array));
  }
  __device__ void store(Real* array, const Value& value) const {
    store(reinterpret_cast<float*>(array), value);
  }
  __device__ Value load(const std::byte* array) const {
    return load(reinterpret_cast<const Stored*>(array));
  }
  __device__ void store(std::byte* array, const Value& value) const {
    store(reinterpret_cast<Stored*>(array), value);
  }
};

template <class Kind, int Hidden>
struct Rows16 {
  using Arithmetic = Kind;
  using Stored = typename Arithmetic::Stored;
  using Quad = typename Arithmetic::Quad;
  static constexpr int fragments = Hidden / 8;
  static constexpr int slabs = Hidden / 16;
  /// Channels in one load.
  static constexpr int width = sizeof(Stored) == 4 || Hidden == 32 ? 4 : 8;
  template <bool Whole>
  using Row = Strip<Stored, width, Hidden / 4 / width, Whole>;
  using Value = Channels<Hidden / 4>;

  __host__ __device__ static constexpr int channel(int fragment, int column) {
    return 8 * width * (fragment / width) + width * (column / 2 + 4 * (column % 2)) +
           fragment % width;
  }

  /// `half` 0 is row g, and 1 is row g + 8.
  __device__ Value get(int half) const {
    Value value;
#pragma unroll
    for (int i = 0; i < Hidden / 4; ++i) value.at[i] = at[fragment_of(i)][2 * half + i / width % 2];
    return value;
  }
  __device__ void set(int half, const Value& value) {
#pragma unroll
    for (int i = 0; i < Hidden / 4; ++i) at[fragment_of(i)][2 * half + i / width % 2] = value.at[i];
  }
  __device__ void scale(float factor) {
#pragma unroll
    for (int i = 0; i < 4 * fragments; ++i) at[i / 4][i % 4] *= factor;
  }
  __device__ static constexpr int fragment_of(int i) { return i / (2 * width) * width + i % width; }

  /// Adds the products of `Slabs` pairs of fragments with as many slabs of packed weights, for each
  /// of `Panels` sums, whose weights lie `apart` quads apart. Whole groups of warps call it
  /// together.
  template <int Slabs, int Panels, class Sums>
  __device__ static void add_products(Sums (&sums)[Panels], const Quad* operands,
                                      const Quad* weights, int apart = 0) {
#if HALOGRAPH_WARP_GROUPS
    const SharedSlab first(weights);
    for (Sums& sum : sums) pin(sum.at);
    begin_group_products();
#pragma unroll
    for (int i = 0; i < Slabs * Panels; ++i) {
      const Quad* pair = operands + 2 * (i / Panels);
      group_product<Arithmetic::halves>(sums[i % Panels].at, pair[0], pair[1],
                                        first.after(i % Panels * apart * sizeof(Quad))
                                            .after(i / Panels * slab_quads * sizeof(Quad)));
    }
    commit_group_products();
    await_group_products();
    for (Sums& sum : sums) pin(sum.at);
#else
#pragma unroll
    for (int i = 0; i < Slabs * Panels; ++i) {
      const Quad* pair = operands + 2 * (i / Panels);
      const Quad* slab = weights + i % Panels * apart + i / Panels * slab_quads;
      constexpr int at_once = sizeof(uint4) / sizeof(Quad);
#pragma unroll
      for (int j = 0; j < fragments; j += at_once) {
        const uint4 loaded = load_four_runs(slab + 32 * j);
#pragma unroll
        for (int k = 0; k < at_once; ++k) {
          Arithmetic::multiply(sums[i % Panels].at[j + k], pair[0], pair[1],
                               reinterpret_cast<const Quad*>(&loaded)[k]);
        }
      }
    }
#endif
  }
  /// A slab is 16 rows of weights. It has a quad for each fragment and lane, and lays out a
  /// fragment's first words, then its second ones, and so on.
  static constexpr int slab_quads = 32 * fragments;

  Fragment at[fragments];
};

/// A block's warps share out `count` parts of a fragment, which lie `apart` apart. Warp c of the
/// first four gets element c of their sum.
__device__ __forceinline__ float sum_of_parts(const float4* first, int count, std::int64_t apart) {
  constexpr int warps = block_threads / 32;
  float4 sum = {0, 0, 0, 0};
#pragma unroll 8
  for (int part = warp(); part < count; part += warps) {
    const float4 four = first[part * apart + lane()];
    sum = {sum.x + four.x, sum.y + four.y, sum.z + four.z, sum.w + four.w};
  }
  __shared__ float4 sums[warps][32];
  sums[warp()][lane()] = sum;
  __syncthreads();
  float total = 0;
  for (int i = 0; i < warps; ++i)
    total += reinterpret_cast<const float*>(&sums[i][lane()])[warp() % 4];
  return total;
}

/// Calls `visit` with an empty `Rows16` of the type for this storage and size.
template <class Visit>
void select_rows(bool bf16, int hidden, const Visit& visit) {
  if (hidden == 32) return bf16 ? visit(Rows16<Bf16, 32>{}) : visit(Rows16<Tf32, 32>{});
  bf16 ? visit(Rows16<Bf16, 64>{}) : visit(Rows16<Tf32, 64>{});
}

}  // namespace halograph::kernels::cuda
