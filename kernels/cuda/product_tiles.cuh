#pragma once

#include <halograph/kernels/ops.hpp>

#include "fused/instructions.cuh"

/// One block's tile of a sum of dense products, on tensor cores. The depth comes in *chunks*, of
/// which several are on their way to shared memory while the warps multiply the oldest.
namespace halograph::kernels::cuda {

/// An operand of each product of a batch.
struct Factor {
  const float* data;
  std::int32_t stride;
  std::int32_t apart;
};

struct Term {
  Factor a;
  Factor b;
  std::int32_t depth;
  std::int32_t end;  ///< Of its chunks, among those of its sum.
};

/// `Rows x Cols` results, for `Down x Across` warps. TF32 keeps 11 bits of each operand, and a tile
/// that is `Precise` keeps 21 with two more products.
template <int Rows, int Cols, int Down, int Across, int Depth, int Stages, bool Precise>
struct TileShape {
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int across = Across;
  static constexpr int threads = 32 * Down * Across;
  static constexpr int warp_rows = Rows / Down;
  static constexpr int warp_cols = Cols / Across;
  static constexpr int depth = Depth;
  static constexpr int stages = Stages;
  static constexpr bool precise = Precise;
};

/// Begins to copy `Width` floats to shared memory, or to write zeros there without reading them.
template <int Width>
__device__ __forceinline__ void copy_or_clear(unsigned to, const float* from, bool clear) {
#define HALOGRAPH_COPY(kind, bytes)                                                       \
  HALOGRAPH_FROM_AMPERE(asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; "             \
                                     "cp.async." kind ".shared.global [%0], [%1], " bytes \
                                     ", p; }" ::"r"(to),                                  \
                                     "l"(from), "r"(static_cast<int>(clear)));)
  if constexpr (Width == 4) {
    HALOGRAPH_COPY("cg", "16")
  } else {
    HALOGRAPH_COPY("ca", "4")
  }
#undef HALOGRAPH_COPY
}

/// An operand's part of a chunk in shared memory, laid out as it is in its matrix. The padding puts
/// a warp's reads into different banks.
template <class Shape, int Side, bool DepthIsLast>
struct alignas(16) Panel {
  static constexpr int rows = DepthIsLast ? Side : Shape::depth;
  static constexpr int cols = DepthIsLast ? Shape::depth : Side;
  float values[rows][cols + (DepthIsLast ? 4 : 8)];

  [[nodiscard]] __device__ float at(int index, int k) const {
    return DepthIsLast ? values[index][k] : values[k][index];
  }

  /// Four fragments of 8 x 4. Fragment i starts `index_of(i)` and `k_of(i)` further on.
  template <class IndexOf, class KOf>
  [[nodiscard]] __device__ uint4 fragments(int index, int k, const IndexOf& index_of,
                                           const KOf& k_of) const {
    const int lane = threadIdx.x % 32;
    if constexpr (DepthIsLast) {
      return load_matrices(
          shared_address(&values[index + index_of(lane / 8) + lane % 8][k + k_of(lane / 8)]));
    } else {
      const auto word = [&](int i) {
        return __float_as_uint(at(index + index_of(i) + lane / 4, k + k_of(i) + lane % 4));
      };
      return {word(0), word(1), word(2), word(3)};
    }
  }

  /// A thread's share of the copies from one matrix, chunk after chunk.
  class Reader {
   public:
    /// At index `first` of the `side`, and at `k` of the `depth`.
    __device__ void start(const Factor& from, std::int64_t matrix, int first, int side, int k,
                          int depth) {
      const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(from.data) / sizeof(float);
      wide_ = (bits | from.stride | from.apart | (DepthIsLast ? depth : side)) % 4 == 0;
      const int row = (DepthIsLast ? first : k) + (wide_ ? own_row<4>() : own_row<1>());
      const int col = (DepthIsLast ? k : first) + (wide_ ? own_col<4>() : own_col<1>());
      stride_ = from.stride;
      next_ = from.data + matrix * from.apart + std::int64_t{row} * stride_ + col;
      rows_left_ = (DepthIsLast ? side : depth) - row;
      cols_left_ = (DepthIsLast ? depth : side) - col;
    }

    /// Begins the next chunk's copies, with zeros past the matrix's ends.
    __device__ void fetch(Panel& to) {
      wide_ ? copy<4>(to) : copy<1>(to);
      next_ += DepthIsLast ? Shape::depth : std::int64_t{Shape::depth} * stride_;
      (DepthIsLast ? cols_left_ : rows_left_) -= Shape::depth;
    }

   private:
    template <int Width>
    [[nodiscard]] __device__ static int own_row() {
      return threadIdx.x / (cols / Width);
    }
    template <int Width>
    [[nodiscard]] __device__ static int own_col() {
      return threadIdx.x % (cols / Width) * Width;
    }

    template <int Width>
    __device__ void copy(Panel& to) const {
      constexpr int together = Shape::threads / (cols / Width);
      if (together > rows && own_row<Width>() >= rows) return;
      const unsigned first = shared_address(&to.values[own_row<Width>()][own_col<Width>()]);
      const int left = cols_left_ > 0 ? rows_left_ : 0;
#pragma unroll
      for (int down = 0; down < rows; down += together) {
        copy_or_clear<Width>(first + down * sizeof to.values[0],
                             next_ + std::int64_t{down} * stride_, down >= left);
      }
    }

    const float* next_ = nullptr;
    int stride_ = 0;
    int rows_left_ = 0;
    int cols_left_ = 0;
    bool wide_ = false;
  };
};

template <class Shape, Transposed Turn>
class ProductTile {
 public:
  static constexpr int downs = Shape::warp_rows / 16;
  static constexpr int acrosses = Shape::warp_cols / 8;
  using Left = Panel<Shape, Shape::rows, Turn != Transposed::a>;
  using Right = Panel<Shape, Shape::cols, Turn == Transposed::b>;

  struct Chunk {
    Left a;
    Right b;
  };
  static constexpr std::size_t shared_bytes = Shape::stages * sizeof(Chunk);

  /// The tile starts at that row and column of `to`.
  __device__ ProductTile(const Destination& to, int first_row, int first_col)
      : to_(to), first_row_(first_row), first_col_(first_col) {}

  /// Writes the sum of the chunks from `first` to `last` of some terms, and of the optional row
  /// `bias`. `also(chunk)` sees each chunk.
  template <class Also>
  __device__ void run(const Term* term, std::int64_t matrix, int first, int last, const float* bias,
                      const Also& also) {
    auto* chunks = reinterpret_cast<Chunk*>(shared_memory());
    typename Left::Reader a;
    typename Right::Reader b;
    int depth_left = 0;
    unsigned shallow = 0;  // A bit for each stage whose chunk has a depth of at most 8.
    const auto start = [&](int chunk) {
      while (chunk >= term->end) ++term;
      const int k = ((term->depth - 1) / Shape::depth + 1 - (term->end - chunk)) * Shape::depth;
      a.start(term->a, matrix, first_row_, rows(), k, term->depth);
      b.start(term->b, matrix, first_col_, cols(), k, term->depth);
      depth_left = term->depth - k;
    };
    const auto fetch = [&](int chunk, int stage) {
      if (chunk < last) {
        if (depth_left <= 0) start(chunk);
        a.fetch(chunks[stage].a);
        b.fetch(chunks[stage].b);
        shallow = (shallow & ~(1U << stage)) | (depth_left <= 8 ? 1U << stage : 0);
        depth_left -= Shape::depth;
      }
      HALOGRAPH_FROM_AMPERE(asm volatile("cp.async.commit_group;" ::: "memory");)
    };
    if (first < last) start(first);
    await_previous_kernel();
#pragma unroll 1
    for (int stage = 0; stage < Shape::stages - 1; ++stage) fetch(first + stage, stage);
    const bool paired =
        (reinterpret_cast<std::uintptr_t>(to_.view.data) / 4 | to_.view.stride | cols()) % 2 == 0;
    if (to_.accumulate) paired ? load<2>(to_.view) : load<1>(to_.view);

    const bool idle = first_row_ + warp_row() >= rows() || first_col_ + warp_col() >= cols();
    for (int chunk = first, stage = 0, spare = Shape::stages - 1; chunk < last; ++chunk) {
      HALOGRAPH_FROM_AMPERE(asm volatile("cp.async.wait_group %0;" ::"n"(Shape::stages - 2)
                                         : "memory");)
      __syncthreads();
      fetch(chunk + Shape::stages - 1, spare);
      also(chunks[stage]);
      if (!idle) {
        (shallow >> stage & 1U) != 0 ? multiply<8>(chunks[stage])
                                     : multiply<Shape::depth>(chunks[stage]);
      }
      spare = stage;
      stage = stage + 1 == Shape::stages ? 0 : stage + 1;
    }
    if (bias != nullptr) add_bias(bias);
    paired ? store<2>() : store<1>();
  }

 private:
  [[nodiscard]] __device__ int rows() const { return static_cast<int>(to_.view.rows); }
  [[nodiscard]] __device__ int cols() const { return static_cast<int>(to_.view.cols); }
  [[nodiscard]] __device__ static int warp_row() {
    return threadIdx.x / 32 / Shape::across * Shape::warp_rows;
  }
  [[nodiscard]] __device__ static int warp_col() {
    return threadIdx.x / 32 % Shape::across * Shape::warp_cols;
  }
  /// The first of this thread's columns, which come in pairs that are 8 apart.
  [[nodiscard]] __device__ int own_col() const {
    return first_col_ + warp_col() + 2 * (threadIdx.x % 4);
  }

  /// Tensor cores drop the low bits. With `Low`, those bits alone.
  template <bool Low>
  [[nodiscard]] __device__ static std::uint32_t prepared(std::uint32_t bits) {
    const float x = __uint_as_float(bits);
    if constexpr (Low) return __float_as_uint(x - __uint_as_float(bits & 0xffffe000U));
    if constexpr (!Shape::precise) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
      asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#else
      HALOGRAPH_FROM_AMPERE(asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));)
#endif
    }
    return bits;
  }

  template <bool LowA, bool LowB>
  __device__ void multiply(const uint4 (&a)[downs], const uint4 (&b)[acrosses / 2]) {
#pragma unroll
    for (int i = 0; i < downs; ++i) {
      const uint4 left = {prepared<LowA>(a[i].x), prepared<LowA>(a[i].y), prepared<LowA>(a[i].z),
                          prepared<LowA>(a[i].w)};
#pragma unroll
      for (int j = 0; j < acrosses / 2; ++j) {
        mma<false>(sums_[i][2 * j], left, prepared<LowB>(b[j].x), prepared<LowB>(b[j].y));
        mma<false>(sums_[i][2 * j + 1], left, prepared<LowB>(b[j].z), prepared<LowB>(b[j].w));
      }
    }
  }

  template <int Depth>
  __device__ void multiply(const Chunk& chunk) {
#pragma unroll
    for (int k = 0; k < Depth; k += 8) {
      uint4 a[downs];
      uint4 b[acrosses / 2];
#pragma unroll
      for (int i = 0; i < downs; ++i) {
        a[i] = chunk.a.fragments(
            warp_row() + 16 * i, k, [](int f) { return f % 2 * 8; },
            [](int f) { return f / 2 * 4; });
      }
#pragma unroll
      for (int j = 0; j < acrosses / 2; ++j) {
        b[j] = chunk.b.fragments(
            warp_col() + 16 * j, k, [](int f) { return f / 2 * 8; },
            [](int f) { return f % 2 * 4; });
      }
      if constexpr (Shape::precise) {
        multiply<true, false>(a, b);
        multiply<false, true>(a, b);
      }
      multiply<false, false>(a, b);
    }
  }

  /// Calls `visit(place, sums)` for each of this thread's runs that lies within the result.
  template <int Width, class Visit>
  __device__ void each_run(const View& view, const Visit& visit) {
    const int first_row = first_row_ + warp_row() + threadIdx.x % 32 / 4;
    float* first = view.row<float>(first_row) + own_col();
#pragma unroll
    for (int i = 0; i < 2 * downs; ++i, first += 8 * view.stride) {
      const int left = first_row + 8 * i < rows() ? cols() - own_col() : 0;
#pragma unroll
      for (int j = 0; j < 2 * acrosses; j += Width) {
        const int col = j / 2 * 8 + j % 2;
        if (col < left) visit(first + col, &sums_[i / 2][j / 2][i % 2 * 2 + j % 2]);
      }
    }
  }

  template <int Width>
  __device__ void load(const View& view) {
    each_run<Width>(view, [](const float* place, float* sums) {
      const Floats<Width> run = *reinterpret_cast<const Floats<Width>*>(place);
#pragma unroll
      for (int i = 0; i < Width; ++i) sums[i] = run.at[i];
    });
  }

  __device__ void add_bias(const float* bias) {
#pragma unroll
    for (int j = 0; j < 2 * acrosses; ++j) {
      const float value = bias[min(own_col() + j / 2 * 8 + j % 2, cols() - 1)];
#pragma unroll
      for (int i = 0; i < 2 * downs; ++i) sums_[i / 2][j / 2][i % 2 * 2 + j % 2] += value;
    }
  }

  template <int Width>
  __device__ void store() {
    each_run<Width>(to_.view, [](float* place, const float* sums) {
      if constexpr (Width == 2) {
        *reinterpret_cast<float2*>(place) = {sums[0], sums[1]};
      } else {
        *place = sums[0];
      }
    });
  }

  Destination to_;
  int first_row_;
  int first_col_;
  float sums_[downs][acrosses][4] = {};
};

}  // namespace halograph::kernels::cuda
