#include "cuda/queued_call.hpp"
#include "layers/halves.cuh"

// An *item* is 16 rows of one step, and one warp takes it from x to y. Items are numbered along the
// steps first, so that a block's taps meet in its cache, and each block has a run of them.
//
// Going backward a warp finds the gate's operands again, and leaves its item's x and gradient in
// shared memory. The block then adds those to the weight's gradient. Where taps overlap, a block
// has all steps of its rows, and adds to x's gradient one tap after another.
namespace halograph::kernels {
namespace cuda {
namespace {

/// A chunk of x or of x W.
struct Chunk {
  float* data;
  float* gradient;
  std::int32_t cols;    ///< How many of the 16 exist.
  std::int32_t weight;  ///< Its share of an element's index in W.
  std::int32_t bias;    ///< Its first index in b, or -1.
  std::int32_t part;
  std::int32_t first;  ///< Its first column in that part.
};

/// Divides numbers under 2^31 by multiplying.
struct Divisor {
  Divisor() = default;
  explicit Divisor(std::uint32_t by)
      : shift(std::bit_width(by - 1)),
        factor(static_cast<std::uint32_t>((((std::uint64_t{1} << shift) - by) << 32U) / by + 1)) {}
  [[nodiscard]] __device__ unsigned quotient(unsigned n) const {
    return (static_cast<unsigned>(std::uint64_t{n} * factor >> 32U) + n) >> shift;
  }

  std::uint32_t shift;
  std::uint32_t factor;
};

struct Plan {
  NarrowProduct op;
  Chunk ins[16];
  Chunk outs[10];  ///< A gate's second half starts at the middle of the kernel's.
  std::int32_t in_chunks;
  std::int32_t weight_stride;
  std::int32_t unit;  ///< Blocks have multiples of so many items.
  std::int32_t units;
  bool wide;  ///< Whether x is in runs of 16 bytes.
  bool to_inputs;
  std::int32_t residual;  ///< The first chunk of x that a linear gate adds.
  Divisor steps;
  Divisor batch;
  float* shares;
};

template <int Ins, int Outs, bool Gated>
class NarrowBlock {
 public:
  static constexpr int ins = Ins;
  static constexpr bool gated = Gated;
  static constexpr int results = Gated ? Outs / 2 : Outs;
  static constexpr int blocks_forward = Ins * Outs <= 16 ? 3 : Ins <= 12 ? 2 : 1;
  static constexpr int blocks_backward = Ins * Outs <= 16 ? 2 : 1;

  struct ForValues {
    HalfWeight<Ins, Outs> weight;
    RowTile<Ins> x;
    float vectors[2 * Outs * chunk];  ///< The bias, and then any scale and shift.
  };
  struct ForGradients : ForValues {
    RowTile<Outs> upstream;
    TermScales terms;
    ColumnSums<Gated ? 2 * Outs : Outs> sums;  ///< Laid out as `vectors`.
  };

  __device__ __forceinline__ explicit NarrowBlock(const Plan& plan)
      : plan_(plan),
        op_(plan.op),
        shared_(*reinterpret_cast<ForGradients*>(shared_memory())),
        first_(start_of(blockIdx.x)),
        end_(start_of(blockIdx.x + 1)) {
    await_previous_kernel();
    // The gradient of the weight alone needs no weight.
    if (!Gated && op_.backward != 0 && !plan.to_inputs) return;
    const int index = vector_index();
    const float* from = vector_kind() == 0 ? op_.bias : vector_kind() == 1 ? op_.scale : op_.shift;
    const float own = index >= 0 && from != nullptr ? from[index] : 0;
    weight_scale_ = shared_.weight.fill([&](float(&run)[4], int in, int row, int out) {
      read_run(run, op_.weight + weight_index(in, row, out), weight_count(in, row, out));
      if (!Gated || out >= results) return;
      // The gate's residual is one more term of the product.
      const bool same = in == plan_.residual + out && weight_count(in, row, out) > 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) run[i] += same && row == 4 * lane_t() + i ? 1 : 0;
    });
    if (threadIdx.x < 2 * Outs * chunk) shared_.vectors[threadIdx.x] = own;
    __syncthreads();
  }

  __device__ __forceinline__ void values() {
    for (int item = first_ + warp(); item < end_; item += block_warps) {
      Piece x[held];
      read_inputs(x, Ins - held, rows_of(op_.in, item));
      __syncwarp();
      Piece y[Outs];
      multiply(y, stage_inputs(x, item));
      if constexpr (Gated) {
        open_gate(y);
        const Moments moments = moments_of(y);
#pragma unroll
        for (int m = 0; m < results; ++m) {
          const Floats<4> scale = vector(Outs + m), shift = vector(Outs + results + m);
          y[m].each([&](float& value, int half, int i) {
            value *= y[results + m].at[half][i];
            if (normed()) value = moments.standard(value, half) * scale.at[i] + shift.at[i];
          });
        }
      }
      const OwnRows rows = rows_of(op_.out, item);
#pragma unroll
      for (int m = 0; m < results; ++m) y[m].write(plan_.outs[m].data, rows, plan_.outs[m].cols);
    }
  }

  __device__ __forceinline__ void gradients() {
    WeightGradient<Ins, Outs> weight;
    shared_.sums.clear();
    Fetched next;
    fetch_inputs(next, first_ + warp());
    if constexpr (roomy) fetch_upstream(next, first_ + warp());
    for (int round = first_; round < end_; round += block_warps) {
      const int item = round + warp();
      __syncthreads();
      const RowScales of_x = stage_inputs(next.x, item);
      RowScales of_g = {};
      if (item < end_) {
        Piece g[Outs];
        if constexpr (Gated) {
          back_through_gate(g, next.upstream, of_x, item);
        } else {
#pragma unroll
          for (int m = 0; m < Outs; ++m) g[m] = next.upstream[m];
        }
#pragma unroll
        for (int m = 0; m < Outs; ++m) {
          if (plan_.outs[m].bias >= 0) shared_.sums.add(m, g[m]);
        }
        of_g = shared_.upstream.store(g);
        shared_.terms.set(of_x, of_g);
      }
      if constexpr (roomy) fetch_inputs(next, item + block_warps);
      if constexpr (roomy && blocks_backward == 1) fetch_upstream(next, item + block_warps);
      if (plan_.to_inputs) to_inputs(item, rows_of(op_.in, item), of_g);
      if constexpr (!roomy) fetch_inputs(next, item + block_warps);
      if constexpr (roomy && blocks_backward > 1) fetch_upstream(next, item + block_warps);
      __syncthreads();
      weight.add(shared_.x, shared_.upstream, shared_.terms, min(end_ - round, block_warps));
    }
    __syncthreads();
    float* share = plan_.shares + blockIdx.x * share_size(op_.totals);
    weight.each_run([&](const float(&run)[4], int in, int row, int out) {
      write_run(share + weight_index(in, row, out), run, weight_count(in, row, out));
    });
    const int kind = vector_kind();
    if (vector_index() < 0 || op_.totals[1 + kind].count == 0) return;
    for (int i = 0; i <= kind; ++i) share += op_.totals[i].count;
    share[vector_index()] = shared_.sums.total(threadIdx.x);
  }

 private:
  /// Whether the registers can hold the next item's gradient beside its x.
  static constexpr bool roomy = Ins * Outs <= 48;
  /// The widest x does not fit them at all, and half of it is read twice.
  static constexpr int held = Ins <= 12 ? Ins : Ins / 2;

  /// What is on its way from device memory while the item before is finished.
  struct Fetched {
    Piece x[held];
    Piece upstream[results];
  };

  struct Moments {
    float mean[2];
    float shrink[2];

    [[nodiscard]] __device__ float standard(float value, int half) const {
      return (value - mean[half]) * shrink[half];
    }
  };

  [[nodiscard]] __device__ int start_of(unsigned block) const {
    return static_cast<int>(split(std::int64_t{plan_.units} * block, gridDim.x).quotient) *
           plan_.unit;
  }
  [[nodiscard]] __device__ bool normed() const { return op_.scale != nullptr; }

  /// Each thread has an element of `vectors`: of the bias, the scale or the shift.
  [[nodiscard]] __device__ static int vector_kind() {
    return threadIdx.x < Outs * chunk ? 0 : threadIdx.x < (Outs + results) * chunk ? 1 : 2;
  }
  [[nodiscard]] __device__ int vector_index() const {
    const int index = threadIdx.x / chunk;
    if (index >= (Gated ? 2 * Outs : Outs)) return -1;
    const Chunk& own = plan_.outs[index < Outs ? index : index % results];
    const int col = threadIdx.x % chunk;
    return own.bias >= 0 && col < own.cols ? own.bias + col : -1;
  }
  [[nodiscard]] __device__ Floats<4> vector(int index) const {
    return reinterpret_cast<const Floats<4>&>(shared_.vectors[index * chunk + 4 * lane_t()]);
  }

  [[nodiscard]] __device__ int weight_index(int in, int row, int out) const {
    return plan_.ins[in].weight + row * plan_.weight_stride + plan_.outs[out].weight + 4 * lane_t();
  }
  [[nodiscard]] __device__ int weight_count(int in, int row, int out) const {
    return row < plan_.ins[in].cols ? plan_.outs[out].cols - 4 * lane_t() : 0;
  }

  [[nodiscard]] __device__ __forceinline__ OwnRows rows_of(const Parts& parts, int item) const {
    const unsigned tile = plan_.steps.quotient(item);
    const std::int64_t first = (item - tile * op_.steps) * parts.step_stride + 4 * lane_t();
    OwnRows rows;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const unsigned row = tile * chunk + 8 * half + lane_g();
      const unsigned node = plan_.batch.quotient(row);
      rows.offsets[half] =
          first + node * parts.node_stride + (row - node * op_.batch) * std::int64_t{parts.cols};
      rows.inside[half] = item < end_ && row < op_.rows;
    }
    return rows;
  }

  template <int Count>
  __device__ __forceinline__ void read_inputs(Piece (&x)[Count], int first,
                                              const OwnRows& rows) const {
    const Chunk* chunks = plan_.ins + first;
    if (plan_.wide) {
#pragma unroll
      for (int j = 0; j < Count; ++j) x[j].read(chunks[j].data, rows, chunks[j].cols);
    } else {
#pragma unroll
      for (int j = 0; j < Count; ++j)
        x[j].template read<false>(chunks[j].data, rows, chunks[j].cols);
    }
  }

  /// The meeting keeps the compiler from putting off the loads.
  __device__ __forceinline__ void fetch_inputs(Fetched& next, int item) const {
    read_inputs(next.x, Ins - held, rows_of(op_.in, item));
    __syncwarp();
  }
  __device__ __forceinline__ void fetch_upstream(Fetched& next, int item) const {
    read_upstream(next.upstream, item);
    __syncwarp();
  }

  /// Puts an item's x into shared memory, given its last chunks.
  __device__ __forceinline__ RowScales stage_inputs(Piece (&x)[held], int item) {
    if constexpr (held == Ins) {
      return shared_.x.store(x);
    } else {
      float largest[2] = {};
#pragma unroll
      for (int j = 0; j < Ins; ++j) {
        if (j == held) read_inputs(x, 0, rows_of(op_.in, item));
        RowScales::widen(largest, x[j % held]);
      }
      const RowScales scales = RowScales::of(largest);
#pragma unroll
      for (int j = 0; j < Ins; ++j) {
        if (j == held) read_inputs(x, held, rows_of(op_.in, item));
        shared_.x.store(warp(), j, scales.halves(x[j % held]));
      }
      __syncwarp();
      return scales;
    }
  }

  template <int Count>
  __device__ __forceinline__ void read_upstream(Piece (&g)[Count], int item) const {
    const OwnRows rows = rows_of(op_.out, item);
#pragma unroll
    for (int m = 0; m < Count; ++m) g[m].read(plan_.outs[m].data, rows, plan_.outs[m].cols);
  }

  /// x W + b, into zeros.
  __device__ __forceinline__ void multiply(Piece (&y)[Outs], const RowScales& of_x) const {
    shared_.weight.multiply(y, shared_.x, plan_.in_chunks);
#pragma unroll
    for (int m = 0; m < Outs; ++m) {
      const Floats<4> bias = vector(m);
      y[m].each([&](float& value, int half, int i) {
        value = fmaf(value, of_x.undo(half, weight_scale_), bias.at[i]);
      });
    }
  }

  /// From the two halves to the two factors.
  __device__ __forceinline__ void open_gate(Piece (&y)[Outs]) const {
#pragma unroll
    for (int m = results; m < Outs; ++m)
      y[m].each([](float& q, int, int) { q = fast_logistic(q); });
    if (op_.gate != Gate::tanh) return;
#pragma unroll
    for (int m = 0; m < results; ++m)
      y[m].each([](float& p, int, int) { p = 2 * fast_logistic(2 * p) - 1; });
  }

  /// Of `element(m, i)` over a row of y.
  template <class Element>
  __device__ __forceinline__ float row_mean(const Element& element) const {
    float sum = 0;
#pragma unroll
    for (int m = 0; m < results; ++m) {
      float run = 0;
#pragma unroll
      for (int i = 0; i < 4; ++i) run += element(m, i);
      sum += 4 * lane_t() < plan_.outs[m].cols ? run : 0;
    }
    return __fdividef(quad_sum(sum), static_cast<float>(op_.out.cols));
  }

  [[nodiscard]] __device__ __forceinline__ Moments moments_of(const Piece (&factors)[Outs]) const {
    Moments moments = {};
    if (!normed()) return moments;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const auto z = [&](int m, int i) {
        return factors[m].at[half][i] * factors[results + m].at[half][i];
      };
      const float mean = moments.mean[half] = row_mean(z);
      moments.shrink[half] =
          rsqrtf(row_mean([&](int m, int i) { return (z(m, i) - mean) * (z(m, i) - mean); }) +
                 float{norm_epsilon});
    }
    return moments;
  }

  __device__ __forceinline__ void back_through_norm(Piece (&up)[results],
                                                    const Piece (&factors)[Outs]) {
    const Moments moments = moments_of(factors);
    const auto standard = [&](int m, int half, int i) {
      return moments.standard(factors[m].at[half][i] * factors[results + m].at[half][i], half);
    };
#pragma unroll
    for (int m = 0; m < results; ++m) {
      Piece terms = up[m];
      terms.each([&](float& value, int half, int i) { value *= standard(m, half, i); });
      shared_.sums.add(Outs + m, terms);
      shared_.sums.add(Outs + results + m, up[m]);
      const Floats<4> scale = vector(Outs + m);
      up[m].each([&](float& value, int, int i) { value *= scale.at[i]; });
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float plain = row_mean([&](int m, int i) { return up[m].at[half][i]; });
      const float along =
          row_mean([&](int m, int i) { return up[m].at[half][i] * standard(m, half, i); });
#pragma unroll
      for (int i = 0; i < 4 * results; ++i) {
        float& value = up[i / 4].at[half][i % 4];
        value = (value - plain - standard(i / 4, half, i % 4) * along) * moments.shrink[half];
      }
    }
  }

  /// The gradient of x W, into zeros.
  __device__ __forceinline__ void back_through_gate(Piece (&g)[Outs], Piece (&up)[results],
                                                    const RowScales& of_x, int item) {
    if constexpr (!roomy && held == Ins) read_upstream(up, item);
    multiply(g, of_x);
    if constexpr (held < Ins) read_upstream(up, item);
    open_gate(g);
    if (normed()) back_through_norm(up, g);
#pragma unroll
    for (int m = 0; m < results; ++m) {
      g[m].each([&](float& value, int half, int i) {
        float& gate = g[results + m].at[half][i];
        const float passed = up[m].at[half][i] * gate;
        gate = passed * value * (1 - gate);
        value = op_.gate == Gate::tanh ? passed * (1 - value * value) : passed;
      });
    }
  }

  /// From the last tap to the first, so that the earliest step reaches a row first.
  __device__ __forceinline__ void to_inputs(int item, const OwnRows& rows, const RowScales& of_g) {
    uint4 left[Outs];
#pragma unroll
    for (int m = 0; m < Outs; ++m) left[m] = shared_.upstream.left(warp(), m);
    const bool follows =
        op_.dilation > 0 && item - plan_.steps.quotient(item) * op_.steps >= op_.dilation;
#pragma unroll 1
    for (int j = plan_.in_chunks - 1; j >= 0; --j) {
      const Chunk& own = plan_.ins[j];
      if (own.gradient != nullptr && item < end_) {
        Piece sums[2];
#pragma unroll
        for (int m = 0; m < Outs; ++m)
          sums[m % 2].add_product(left[m], shared_.weight.tile.template right<false>(j, m));
        sums[0].each([&](float& value, int half, int i) {
          value = (value + sums[1].at[half][i]) * of_g.undo(half, weight_scale_);
        });
        put(sums[0], own, rows,
            op_.accumulate[own.part] != 0 || (follows && own.part < op_.in.count - 1));
      }
      if (plan_.unit > 1 && own.first == 0 && j > 0) __syncthreads();
    }
  }

  __device__ __forceinline__ void put(const Piece& piece, const Chunk& to, const OwnRows& rows,
                                      bool adds) const {
    if (plan_.wide && !adds) return piece.write(to.gradient, rows, to.cols);
    if (plan_.wide) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (rows.count(half, to.cols) > 0)
          add_to(reinterpret_cast<float4*>(to.gradient + rows.offsets[half]), piece.at[half]);
      }
      return;
    }
    Piece before;
    if (adds) before.read<false>(to.gradient, rows, to.cols);
    before.each([&](float value, int half, int i) {
      if (i < rows.count(half, to.cols))
        to.gradient[rows.offsets[half] + i] = value + piece.at[half][i];
    });
  }

  const Plan& plan_;
  const NarrowProduct& op_;
  ForGradients& shared_;  ///< Going forward there is only its base.
  int first_;
  int end_;
  float weight_scale_ = 1;
};

template <class Block>
__global__ void __launch_bounds__(block_threads, Block::blocks_forward)
    narrow_values_kernel(const __grid_constant__ Plan plan) {
  HALOGRAPH_FROM_AMPERE(Block(plan).values();)
}

template <class Block>
__global__ void __launch_bounds__(block_threads, Block::blocks_backward)
    narrow_gradients_kernel(const __grid_constant__ Plan plan) {
  HALOGRAPH_FROM_AMPERE(Block(plan).gradients();)
}

int chunks_of(const Parts& parts) { return parts.count * groups_for(parts.cols, chunk); }

/// Calls `visit` with a null pointer to the first kind of block that takes the op, if one does.
template <class Visit>
bool select_block(const NarrowProduct& op, const Visit& visit) {
  const auto among = [&]<class... Blocks>(Blocks*... blocks) {
    return ((Blocks::gated == (op.gate != Gate::none) && chunks_of(op.in) <= Blocks::ins &&
             chunks_of(op.out) <= Blocks::results && (visit(blocks), true)) ||
            ...);
  };
  return std::apply(
      among,
      std::tuple<NarrowBlock<4, 4, false>*, NarrowBlock<2, 10, false>*, NarrowBlock<12, 4, false>*,
                 NarrowBlock<4, 4, true>*, NarrowBlock<4, 8, true>*, NarrowBlock<12, 8, true>*,
                 NarrowBlock<16, 8, true>*>());
}

/// For a kernel with room for so many chunks of y.
Plan plan_of(const NarrowProduct& op, int results) {
  const int halves = op.gate == Gate::none ? 1 : 2;
  Plan plan{.op = op, .weight_stride = halves * op.out.cols, .wide = op.in.cols % 4 == 0};
  for (int part = 0; part < op.in.count; ++part) {
    float* gradient = op.d_in.at(part);
    plan.to_inputs = plan.to_inputs || gradient != nullptr;
    plan.wide = plan.wide && (reinterpret_cast<std::uintptr_t>(op.in.data.at(part)) |
                              reinterpret_cast<std::uintptr_t>(gradient)) %
                                     16 ==
                                 0;
    for (int first = 0; first < op.in.cols; first += chunk) {
      plan.ins[plan.in_chunks++] = {op.in.data.at(part) + first,
                                    gradient == nullptr ? nullptr : gradient + first,
                                    std::min(chunk, op.in.cols - first),
                                    (part * op.in.cols + first) * plan.weight_stride,
                                    -1,
                                    part,
                                    first};
    }
  }
  for (Chunk& unused : plan.outs) unused.bias = -1;
  for (int half = 0; half < halves; ++half) {
    Chunk* next = plan.outs + half * results;
    for (int part = 0; part < op.out.count; ++part) {
      for (int first = 0; first < op.out.cols; first += chunk) {
        const int col = half * op.out.cols + first;
        *next++ = {op.out.data.at(part) + first, nullptr, std::min(chunk, op.out.cols - first),
                   part * op.in.count * op.in.cols * plan.weight_stride + col,
                   part == 0 ? col : -1};
      }
    }
  }
  const bool overlaps = plan.to_inputs && op.dilation > 0 && op.in.count > 1;
  plan.unit = overlaps ? op.steps : 1;
  plan.units = groups_for(op.rows, chunk) * (op.steps / plan.unit);
  plan.residual = op.gate == Gate::linear ? plan.in_chunks - groups_for(op.in.cols, chunk) : 16;
  plan.steps = Divisor(op.steps);
  plan.batch = Divisor(std::max(op.batch, 1));
  return plan;
}

template <class Block>
void launch_blocks(const NarrowProduct& op, Queue queue) {
  Plan plan = plan_of(op, Block::results);
  const int each = op.backward != 0 ? Block::blocks_backward : Block::blocks_forward;
  const int blocks = std::min(
      {plan.units, groups_for(plan.units * plan.unit, block_warps / 2), each * usual_processors});
  if (op.backward == 0) {
    if (blocks == 0) return;
    return launch_early(narrow_values_kernel<Block>, blocks, block_threads,
                        sizeof(typename Block::ForValues), queue, plan);
  }
  plan.shares = room_for_shares(op.totals, blocks, queue);
  if (blocks > 0) {
    launch_early(narrow_gradients_kernel<Block>, blocks, block_threads,
                 sizeof(typename Block::ForGradients), queue, plan);
  }
  add_shares(plan.shares, blocks, op.totals, queue);
}

}  // namespace
}  // namespace cuda

bool NarrowProduct::fits(int gpu) const {
  std::size_t needed = 0;
  return out.cols % 4 == 0 &&
         cuda::select_block(
             *this, [&]<class Block>(Block*) { needed = sizeof(typename Block::ForGradients); }) &&
         needed <= cuda::KernelLimits(gpu, false).shared_bytes();
}

void NarrowProduct::launch(const KernelCall& call) {
  const auto op = op_of<NarrowProduct>(call);
  cuda::select_block(
      op, [&]<class Block>(Block*) { cuda::launch_blocks<Block>(op, cuda::queued(call).queue); });
}

}  // namespace halograph::kernels
