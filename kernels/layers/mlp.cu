#include "cuda/queued_call.hpp"
#include "draws.hpp"
#include "layers/halves.cuh"

// A residual block of two linear layers, as one kernel each way. Both weights stay in shared
// memory, and a warp takes 16 rows through them. Only a bit is saved of each hidden value: the
// backward pass finds the values again, and keeps the weights' gradients in the block's registers.
namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int chunks = 8;  ///< Narrower layers are padded with zeros.
constexpr int width = chunks * chunk;

struct ForValues {
  HalfWeight<chunks, chunks> weights[2];
  RowTile<chunks> x;
  float biases[2 * width];
};

struct ForGradients : ForValues {
  RowTile<chunks> hidden;
  RowTile<chunks> upstream;
  RowTile<chunks> d_hidden;
  TermScales terms[2];
  ColumnSums<2 * chunks> sums;
};

using Row = Piece[chunks];

class MlpBlock {
 public:
  __device__ __forceinline__ explicit MlpBlock(const ResidualBlock& op)
      : op_(op),
        shared_(*reinterpret_cast<ForGradients*>(shared_memory())),
        first_(start_of(blockIdx.x)),
        end_(min(start_of(blockIdx.x + 1), op.rows)) {
    await_previous_kernel();
    prefetch_rows(first_ + warp() * chunk);
    const int layer = threadIdx.x / width;
    const int col = threadIdx.x % width;
    const float bias = col < outputs(layer) ? op.weights[2 + layer][col] : 0;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      weight_scales_[i] = shared_.weights[i].fill([&](float(&run)[4], int in, int row, int out) {
        read_run(run, op.weights[i] + weight_index(i, in, row, out), weight_count(i, in, row, out));
      });
    }
    shared_.biases[threadIdx.x] = bias;
    __syncthreads();
  }

  __device__ __forceinline__ void values(const DropoutMask& mask) {
    for (int first = first_ + warp() * chunk; first < end_; first += block_warps * chunk) {
      prefetch_rows(first + block_warps * chunk);
      const OwnRows rows = rows_from(first);
      Row x;
      read(x, op_.x, rows);
      const RowDraws keys = mask.row(first + lane() % 16);
      const RowScales of_x = shared_.x.store(x);
      std::uint32_t active[2];
      draw(mask, keys, active);
      Row hidden;
      find_hidden(hidden, of_x, mask.scale, active);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (op_.active != nullptr && rows.inside[half]) word_of(first, half) = active[half];
      }
      __syncwarp();
      const RowScales of_hidden = shared_.x.store(hidden);
      Row y;
      shared_.weights[1].multiply(y, shared_.x, groups_for(op_.hidden, chunk));
      finish<true>(y, of_hidden, weight_scales_[1], op_.x, rows);
      __syncwarp();
    }
  }

  __device__ __forceinline__ void gradients(float scale, float* shares) {
    WeightGradient<chunks, chunks> inner, outer;
    shared_.sums.clear();
    for (int round = first_; round < end_; round += block_warps * chunk) {
      const int first = round + warp() * chunk;
      prefetch_rows(first + block_warps * chunk);
      __syncthreads();
      if (first < end_) back_through_rows(first, scale);
      __syncthreads();
      const int count = min(groups_for(end_ - round, chunk), block_warps);
      inner.add(shared_.x, shared_.d_hidden, shared_.terms[0], count);
      outer.add(shared_.hidden, shared_.upstream, shared_.terms[1], count);
    }
    const int size = op_.totals[0].count;
    float* share = shares + blockIdx.x * share_size(op_.totals);
    const auto writer = [&](int layer) {
      return [=, this](const float(&run)[4], int in, int row, int out) {
        write_run(share + layer * size + weight_index(layer, in, row, out), run,
                  weight_count(layer, in, row, out));
      };
    };
    inner.each_run(writer(0));
    outer.each_run(writer(1));
    const int layer = threadIdx.x / width;
    if (threadIdx.x % width >= outputs(layer)) return;
    share[2 * size + layer * op_.hidden + threadIdx.x % width] = shared_.sums.total(threadIdx.x);
  }

 private:
  [[nodiscard]] __device__ int start_of(unsigned block) const {
    return chunk * split(std::int64_t{groups_for(op_.rows, chunk)} * block, gridDim.x).quotient;
  }
  [[nodiscard]] __device__ int outputs(int layer) const {
    return layer == 0 ? op_.hidden : op_.channels;
  }
  [[nodiscard]] __device__ int weight_index(int layer, int in, int row, int out) const {
    return (in * chunk + row) * outputs(layer) + out * chunk + 4 * lane_t();
  }
  [[nodiscard]] __device__ int weight_count(int layer, int in, int row, int out) const {
    return in * chunk + row < outputs(1 - layer) ? outputs(layer) - out * chunk - 4 * lane_t() : 0;
  }

  [[nodiscard]] __device__ OwnRows rows_from(int first) const {
    const int row = first + lane_g();
    const std::int64_t offset = std::int64_t{row} * op_.channels + 4 * lane_t();
    return {{offset, offset + 8 * op_.channels}, {row < end_, row + 8 < end_}};
  }
  /// It has a bit for each of the thread's columns in a row, in their order.
  [[nodiscard]] __device__ std::uint32_t& word_of(int first, int half) const {
    return op_.active[std::int64_t{first + 8 * half} * ResidualBlock::words_a_row + lane()];
  }

  /// Asks Hopper's L2 cache for a warp's rows.
  __device__ __forceinline__ void prefetch_rows([[maybe_unused]] int first) const {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    const float* from = lane() == 0 ? op_.x : op_.upstream;
    if (lane() < 2 && from != nullptr && first < end_) {
      asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from + std::int64_t{first} *
                                                                                 op_.channels),
                   "r"(4 * min(end_ - first, chunk) * op_.channels));
    }
#endif
  }

  /// Which of the thread's columns the dropout keeps. Two lanes share a row's draws.
  __device__ __forceinline__ void draw(const DropoutMask& mask, const RowDraws& row,
                                       std::uint32_t (&kept)[2]) const {
    kept[0] = kept[1] = ~0U;
    if (!mask.drops()) return;
    const int runs = DropoutMask::runs_for(op_.hidden);
    // Both take the middle one of an odd number.
    const int start = lane() / 16 * (runs / 2);
    const int count = runs - runs / 2;
    std::uint32_t fields[3] = {};
#pragma unroll 4
    for (int i = 0; i < count; ++i)
      mask.draw_run(row, runs, start + i,
                    [&](int k, bool keeps) { fields[k] |= (keeps ? 1U : 0) << i; });
    unsigned __int128 all = 0;
#pragma unroll
    for (int k = 0; k < 3; ++k)
      all |= static_cast<unsigned __int128>(fields[k]) << (k * runs + start);
    kept[0] = kept[1] = 0;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      auto word = static_cast<std::uint32_t>(all >> 32 * i);
      word |= __shfl_xor_sync(~0U, word, 16);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const std::uint32_t own = __shfl_sync(~0U, word, 8 * half + lane_g()) >> 4 * lane_t();
        kept[half] |= (own % 16 | own >> 12U & 0xf0U) << 8 * i;
      }
    }
  }

  __device__ __forceinline__ void read(Row& row, const float* from, const OwnRows& rows) const {
#pragma unroll
    for (int m = 0; m < chunks; ++m) row[m].read(from + m * chunk, rows, op_.channels - m * chunk);
  }
  [[nodiscard]] __device__ Floats<4> bias(int index) const {
    return reinterpret_cast<const Floats<4>&>(shared_.biases[index * chunk + 4 * lane_t()]);
  }

  /// Into zeros, from the staged x. It clears the bits of `active` that the relu stops.
  __device__ __forceinline__ void find_hidden(Row& hidden, const RowScales& of_x, float scale,
                                              std::uint32_t (&active)[2]) const {
    shared_.weights[0].multiply(hidden, shared_.x, groups_for(op_.channels, chunk));
#pragma unroll
    for (int m = 0; m < chunks; ++m) {
      const Floats<4> own = bias(m);
      hidden[m].each([&](float& value, int half, int i) {
        const std::uint32_t bit = 1U << (4 * m + i);
        value = fmaf(value, of_x.undo(half, weight_scales_[0]), own.at[i]);
        if (value <= 0) active[half] &= ~bit;
        value = (active[half] & bit) != 0 ? scale * value : 0;
      });
    }
  }

  /// Writes a product plus the rows of `residual`.
  template <bool WithBias>
  __device__ __forceinline__ void finish(Row& product, const RowScales& scales, float weight_scale,
                                         const float* residual, const OwnRows& rows) const {
    constexpr int together = 4;
#pragma unroll
    for (int first = 0; first < chunks; first += together) {
      Piece own[together];
#pragma unroll
      for (int m = first; m < first + together; ++m)
        own[m - first].read(residual + m * chunk, rows, op_.channels - m * chunk);
#pragma unroll
      for (int m = first; m < first + together; ++m) {
        const Floats<4> addend = WithBias ? bias(chunks + m) : Floats<4>{};
        product[m].each([&](float& value, int half, int i) {
          value = fmaf(value, scales.undo(half, weight_scale), own[m - first].at[half][i]);
          if constexpr (WithBias) value += addend.at[i];
        });
        product[m].write(op_.out + m * chunk, rows, op_.channels - m * chunk);
      }
    }
  }

  /// Writes x's gradient, and leaves the factors of the weights' in shared memory.
  __device__ __forceinline__ void back_through_rows(int first, float scale) {
    const OwnRows rows = rows_from(first);
    std::uint32_t active[2];
#pragma unroll
    for (int half = 0; half < 2; ++half)
      active[half] = rows.inside[half] ? word_of(first, half) : 0;
    Row x;
    read(x, op_.x, rows);
    const RowScales of_x = shared_.x.store(x);
    Row hidden;
    find_hidden(hidden, of_x, scale, active);
    const RowScales of_hidden = shared_.hidden.store(hidden);

    Row upstream;
    read(upstream, op_.upstream, rows);
#pragma unroll
    for (int m = 0; m < chunks; ++m) shared_.sums.add(chunks + m, upstream[m]);
    const RowScales of_upstream = shared_.upstream.store(upstream);
    shared_.terms[1].set(of_hidden, of_upstream);

    Row d_hidden;
    shared_.weights[1].multiply<true>(d_hidden, shared_.upstream, groups_for(op_.channels, chunk));
#pragma unroll
    for (int m = 0; m < chunks; ++m) {
      d_hidden[m].each([&](float& value, int half, int i) {
        const float factor = of_upstream.undo(half, scale * weight_scales_[1]);
        value = (active[half] >> (4 * m + i)) % 2 != 0 ? factor * value : 0;
      });
      shared_.sums.add(m, d_hidden[m]);
    }
    const RowScales of_d_hidden = shared_.d_hidden.store(d_hidden);
    shared_.terms[0].set(of_x, of_d_hidden);

    Row d_x;
    shared_.weights[0].multiply<true>(d_x, shared_.d_hidden, groups_for(op_.hidden, chunk));
    finish<false>(d_x, of_d_hidden, weight_scales_[0], op_.upstream, rows);
  }

  const ResidualBlock& op_;
  ForGradients& shared_;  ///< Going forward there is only its base.
  int first_;             ///< Of the block's rows.
  int end_;
  float weight_scales_[2];
};

__global__ void __launch_bounds__(block_threads, 2)
    mlp_values_kernel(const __grid_constant__ ResidualBlock op,
                      const __grid_constant__ DropoutMask mask) {
  HALOGRAPH_FROM_AMPERE(MlpBlock(op).values(mask);)
}

__global__ void __launch_bounds__(block_threads, 1)
    mlp_gradients_kernel(const __grid_constant__ ResidualBlock op, float scale, float* shares) {
  HALOGRAPH_FROM_AMPERE(MlpBlock(op).gradients(scale, shares);)
}

}  // namespace
}  // namespace cuda

bool ResidualBlock::fits(int gpu) const {
  return channels % 4 == 0 && hidden % 4 == 0 && std::max(channels, hidden) <= cuda::width &&
         cuda::KernelLimits(gpu, false).shared_bytes() >= sizeof(cuda::ForGradients);
}

void ResidualBlock::launch(const KernelCall& call) {
  using namespace cuda;
  const auto op = op_of<ResidualBlock>(call);
  const Queue queue = queued(call).queue;
  const DropoutMask mask(std::bit_cast<float>(op.rate), op.keys);
  const bool forward = op.totals[0].count == 0;
  // Few rows are spread over more blocks than they fill.
  const int blocks =
      std::min(groups_for(op.rows, block_warps / 2 * chunk), (forward ? 2 : 1) * usual_processors);
  if (forward) {
    if (blocks == 0) return;
    return launch_early(mlp_values_kernel, blocks, block_threads, sizeof(ForValues), queue, op,
                        mask);
  }
  float* shares = room_for_shares(op.totals, blocks, queue);
  if (blocks > 0) {
    launch_early(mlp_gradients_kernel, blocks, block_threads, sizeof(ForGradients), queue, op,
                 mask.scale, shares);
  }
  add_shares(shares, blocks, op.totals, queue);
}

}  // namespace halograph::kernels
