#include "cuda/queued_call.hpp"
#include "draws.hpp"
#include "layers/fragments.cuh"
#include "layers/shares.cuh"

// The norm of z = residual + dropout(x). A block walks over tiles of 32 rows. Eight threads share a
// row, and each has up to `Runs` runs of 4 columns, 32 columns apart. A layer norm is one kernel
// each way. A batch norm is three forward and two backward, between which its sums over the rows
// are completed.
namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int lanes = AddAndNorm::words_a_row;
constexpr int layer_tile_rows = block_threads / lanes;
constexpr float epsilon = norm_epsilon;

struct Norm : AddAndNorm {
  DropoutMask mask;
  float* shares;

  /// Where x has a row of z.
  [[nodiscard]] __device__ std::int64_t row_of_x(std::int64_t row) const {
    if (turned_steps == 0 || row >= rows) return row;
    const auto [block, sample] = split(row, keys.batch);
    const auto [step, node] = split(block, keys.nodes);
    return (node * turned_steps + step) * keys.batch + sample;
  }
};

/// A thread's columns of one row, with zeros for those that there are not.
template <int Runs>
struct Row {
  static constexpr int size = 4 * Runs;
  float at[size] = {};

  [[nodiscard]] __device__ static int column(int i) {
    return i / 4 * 4 * lanes + threadIdx.x % lanes * 4 + i % 4;
  }

  Row() = default;
  __device__ __forceinline__ Row(const float* all, std::int64_t row, std::int64_t rows, int cols) {
#pragma unroll
    for (int i = 0; i < size; i += 4) {
      if (row >= rows || column(i) >= cols) continue;
      const float4 run = reinterpret_cast<const float4&>(all[row * cols + column(i)]);
      at[i] = run.x, at[i + 1] = run.y, at[i + 2] = run.z, at[i + 3] = run.w;
    }
  }
  __device__ __forceinline__ void write(float* all, std::int64_t row, std::int64_t rows,
                                        int cols) const {
#pragma unroll
    for (int i = 0; i < size; i += 4) {
      if (row >= rows || column(i) >= cols) continue;
      reinterpret_cast<float4&>(all[row * cols + column(i)]) = {at[i], at[i + 1], at[i + 2],
                                                                at[i + 3]};
    }
  }

  template <class Element>
  __device__ __forceinline__ static Row of(const Element& element) {
    Row row;
#pragma unroll
    for (int i = 0; i < size; ++i) row.at[i] = element(i);
    return row;
  }

  /// Over the whole row.
  template <class Element>
  __device__ __forceinline__ static float mean(int cols, const Element& element) {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < size; ++i) sum += column(i) < cols ? element(i) : 0;
    sum = quad_sum(sum);
    return (sum + __shfl_xor_sync(~0U, sum, 4)) / static_cast<float>(cols);
  }

  /// To a mean of 0 and a variance of 1. Returns the factor that this took.
  __device__ __forceinline__ float standardise(int cols) {
    const float centre = mean(cols, [&](int i) { return at[i]; });
    *this = of([&](int i) { return at[i] - centre; });
    const float shrink = 1 / sqrtf(mean(cols, [&](int i) { return at[i] * at[i]; }) + epsilon);
    *this = of([&](int i) { return at[i] * shrink; });
    return shrink;
  }
};

/// Calls `work(row)` in all threads, also for rows past the end.
template <class Work>
__device__ __forceinline__ void each_row(const Norm& op, const Work& work) {
  for (std::int64_t first = blockIdx.x * layer_tile_rows; first < op.rows;
       first += gridDim.x * layer_tile_rows)
    work(first + threadIdx.x / lanes);
}

/// Two sums over a block's rows, and their number.
template <int Runs>
struct Share {
  Row<Runs> sums[2];
  float rows = 0;

  __device__ __forceinline__ void add(const Row<Runs>& a, const Row<Runs>& b) {
    sums[0] = Row<Runs>::of([&](int i) { return sums[0].at[i] + a.at[i]; });
    sums[1] = Row<Runs>::of([&](int i) { return sums[1].at[i] + a.at[i] * b.at[i]; });
    ++rows;
  }

  __device__ __forceinline__ void write(const Norm& op) const {
    __shared__ __align__(16) float all[layer_tile_rows * 4 * lanes * Runs];
    float* own = op.shares + blockIdx.x * share_size(op.totals);
    const auto add_up = [&](const Row<Runs>& row, int cols, float* to) {
      __syncthreads();
      row.write(all, threadIdx.x / lanes, layer_tile_rows, cols);
      __syncthreads();
      float sum = 0;
      for (int i = 0; threadIdx.x < cols && i < layer_tile_rows; ++i)
        sum += all[i * cols + threadIdx.x];
      if (threadIdx.x < cols) to[threadIdx.x] = sum;
    };
    add_up(sums[0], op.cols, own);
    add_up(sums[1], op.cols, own + op.cols);
    add_up(Row<Runs>::of([&](int) { return rows; }), 4, own + 2 * op.cols);
  }
};

/// Finds z, and then a layer norm's result, or a batch norm's sums.
template <int Runs, bool OfRows>
__global__ void __launch_bounds__(block_threads) add_kernel(const __grid_constant__ Norm op) {
  using Own = Row<Runs>;
  __shared__ std::uint8_t masks[layer_tile_rows][4 * lanes * Runs + 4];
  std::uint8_t* mask = masks[threadIdx.x / lanes];
  Share<Runs> share;
  await_previous_kernel();
  // Finding a row's keys takes longer than its memory does, so each of its threads does that for
  // one of the next eight rows.
  RowDraws ahead = {};
  std::int64_t x_ahead = 0;
  int turn = 0;
  each_row(op, [&](std::int64_t row) {
    const Own residual(op.in[0], row, op.rows, op.cols);
    if (turn % lanes == 0) {
      const std::int64_t own = row + threadIdx.x % lanes * gridDim.x * layer_tile_rows;
      x_ahead = op.row_of_x(own);
      ahead = op.mask.row(own);
    }
    const auto of_row = [from = turn++ % lanes](auto value) {
      return __shfl_sync(~0U, value, from, lanes);
    };
    const Own x(op.in[1], of_row(x_ahead), op.rows, op.cols);
    const RowDraws keys{of_row(ahead.seed), of_row(ahead.outer)};
    __syncwarp();
    const int runs = op.mask.drops() ? DropoutMask::runs_for(op.cols) : 0;
#pragma unroll 3
    for (int run = threadIdx.x % lanes; run < runs; run += lanes)
      op.mask.draw_run(keys, runs, run, [&](int k, bool keeps) { mask[run + k * runs] = keeps; });
    __syncwarp();
    unsigned kept = 0;
    Own z = Own::of([&](int i) {
      if (op.mask.drops() && mask[Own::column(i)] == 0) return residual.at[i];
      kept |= 1U << i;
      return residual.at[i] + op.mask.scale * x.at[i];
    });
    z.write(op.z, row, op.rows, op.cols);
    if (row < op.rows) op.kept[row * lanes + threadIdx.x % lanes] = kept;
    if constexpr (OfRows) {
      z.standardise(op.cols);
      const Own scale(op.scale, 0, 1, op.cols);
      const Own shift(op.shift, 0, 1, op.cols);
      Own::of([&](int i) {
        return z.at[i] * scale.at[i] + shift.at[i];
      }).write(op.out[0], row, op.rows, op.cols);
    } else if (row < op.rows) {
      share.add(z, z);
    }
  });
  if constexpr (!OfRows) share.write(op);
}

/// The sums again, now measured from the mean that the first ones give. Otherwise a mean far from 0
/// would leave the variance no digits.
template <int Runs>
__global__ void __launch_bounds__(block_threads) spread_kernel(const __grid_constant__ Norm op) {
  using Own = Row<Runs>;
  await_previous_kernel();
  const Own sums(op.sums, 0, 1, op.cols);
  const Own origin = Own::of([&](int i) { return sums.at[i] / fmaxf(op.sums[2 * op.cols], 1); });
  if (blockIdx.x == 0 && threadIdx.x < lanes) origin.write(op.moments, 2, 3, op.cols);
  Share<Runs> share;
  each_row(op, [&](std::int64_t row) {
    if (row >= op.rows) return;
    const Own z(op.z, row, op.rows, op.cols);
    const Own centred = Own::of([&](int i) { return z.at[i] - origin.at[i]; });
    share.add(centred, centred);
  });
  share.write(op);
}

/// A batch norm's result and moments, from the totals. The first block moves the running ones.
template <int Runs>
__global__ void __launch_bounds__(block_threads) normalise_kernel(const __grid_constant__ Norm op) {
  using Own = Row<Runs>;
  const auto row_of = [&](const float* all, int row = 0) { return Own(all, row, 3, op.cols); };
  await_previous_kernel();
  const float count = op.sums[2 * op.cols];
  const float each = count > 0 ? 1 / count : 0;
  const Own sums = row_of(op.sums), squares = row_of(op.sums, 1);
  const Own origin = row_of(op.moments, 2);
  const Own away = Own::of([&](int i) { return sums.at[i] * each; });
  const Own mean = Own::of([&](int i) { return origin.at[i] + away.at[i]; });
  const Own variance =
      Own::of([&](int i) { return fmaxf(squares.at[i] * each - away.at[i] * away.at[i], 0); });
  if (blockIdx.x == 0 && threadIdx.x < lanes) {
    const float pace = count > 0 ? 0.1F : 0;
    const auto record = [&](int which, const Own& moment) {
      const Own before = row_of(op.running[which]);
      moment.write(op.moments, which, 2, op.cols);
      Own::of([&](int i) {
        return before.at[i] + pace * (moment.at[i] - before.at[i]);
      }).write(op.running[which], 0, 1, op.cols);
    };
    record(0, mean);
    record(1, variance);
  }
  const Own scale = row_of(op.scale), shift = row_of(op.shift);
  const Own factor = Own::of([&](int i) { return scale.at[i] / sqrtf(variance.at[i] + epsilon); });
  each_row(op, [&](std::int64_t row) {
    const Own z(op.z, row, op.rows, op.cols);
    Own::of([&](int i) {
      return (z.at[i] - mean.at[i]) * factor.at[i] + shift.at[i];
    }).write(op.out[0], row, op.rows, op.cols);
  });
}

/// `Sums` are the shares of the shift's and the scale's gradients. `Writes` are the gradients of
/// the residual and of x. A layer norm does both at once.
template <int Runs, bool Sums, bool Writes>
__global__ void __launch_bounds__(block_threads) gradient_kernel(const __grid_constant__ Norm op) {
  using Own = Row<Runs>;
  constexpr bool of_rows = Sums && Writes;
  await_previous_kernel();
  const Own mean(op.moments, 0, of_rows ? 0 : 2, op.cols);
  const Own variance(op.moments, 1, of_rows ? 0 : 2, op.cols);
  const Own shrink = Own::of([&](int i) { return 1 / sqrtf(variance.at[i] + epsilon); });
  Share<Runs> share;
  each_row(op, [&](std::int64_t row) {
    const Own g(op.in[0], row, op.rows, op.cols);
    Own z(op.z, row, op.rows, op.cols);
    const unsigned kept = Writes && row < op.rows ? op.kept[row * lanes + threadIdx.x % lanes] : 0;
    const Own scale(op.scale, 0, 1, op.cols);
    Own d_z;
    if constexpr (of_rows) {
      const float own = z.standardise(op.cols);
      const float plain = Own::mean(op.cols, [&](int i) { return g.at[i] * scale.at[i]; });
      const float along =
          Own::mean(op.cols, [&](int i) { return g.at[i] * scale.at[i] * z.at[i]; });
      d_z = Own::of([&](int i) { return (g.at[i] * scale.at[i] - plain - z.at[i] * along) * own; });
    } else {
      z = Own::of([&](int i) { return (z.at[i] - mean.at[i]) * shrink.at[i]; });
    }
    if (row >= op.rows) return;
    if constexpr (Sums) {
      share.add(g, z);
    } else {
      const Own plain(op.sums, 0, 2, op.cols), along(op.sums, 1, 2, op.cols);
      const float each = 1 / op.sums[2 * op.cols];
      d_z = Own::of([&](int i) {
        return (g.at[i] - (plain.at[i] + z.at[i] * along.at[i]) * each) * scale.at[i] *
               shrink.at[i];
      });
    }
    if constexpr (Writes) {
      d_z.write(op.out[0], row, op.rows, op.cols);
      Own::of([&](int i) {
        return (kept >> i) % 2 != 0 ? op.mask.scale * d_z.at[i] : 0;
      }).write(op.out[1], op.row_of_x(row), op.rows, op.cols);
    }
  });
  if constexpr (Sums) share.write(op);
}

template <int Runs>
void launch_stage(const AddAndNorm& op, Queue queue) {
  constexpr std::array kernels = {add_kernel<Runs, true>,
                                  add_kernel<Runs, false>,
                                  spread_kernel<Runs>,
                                  normalise_kernel<Runs>,
                                  gradient_kernel<Runs, true, true>,
                                  gradient_kernel<Runs, true, false>,
                                  gradient_kernel<Runs, false, true>};
  const std::int64_t tiles = std::max<std::int64_t>(groups_for(op.rows, layer_tile_rows), 1);
  const int blocks = groups_for(tiles, groups_for(tiles, 8 * usual_processors));
  float* shares = room_for_shares(op.totals, blocks, queue);
  launch_early(kernels.at(static_cast<int>(op.stage)), blocks, block_threads, 0, queue,
               Norm{op, {std::bit_cast<float>(op.rate), op.keys}, shares});
  if (share_size(op.totals) > 0) add_shares(shares, blocks, op.totals, queue);
}

}  // namespace
}  // namespace cuda

void AddAndNorm::launch(const KernelCall& call) {
  using namespace cuda;
  const auto op = op_of<AddAndNorm>(call);
  if (op.cols <= 4 * lanes) return launch_stage<1>(op, queued(call).queue);
  if (op.cols <= 5 * 4 * lanes) return launch_stage<5>(op, queued(call).queue);
  launch_stage<widest / (4 * lanes)>(op, queued(call).queue);
}

}  // namespace halograph::kernels
