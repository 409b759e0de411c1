#include "cuda/queued_call.hpp"
#include "draws.hpp"
#include "fused/barrier.cuh"
#include "fused/warp_group.cuh"
#include "layers/outer_sums.cuh"
#include "layers/packing.cuh"

// A chain of residual blocks. A warp keeps 16 rows in its registers through all layers, while their
// weights pass through shared memory one after another. The gradient is a chain of the same kind,
// through the transposed weights in reverse.
namespace halograph::kernels {
namespace cuda {
namespace {

constexpr int mlp_chunks = ResidualBlocks::widest / chunk;  ///< Zeros fill narrower layers.
constexpr int mlp_warps = 4;
constexpr int mlp_threads = 32 * mlp_warps;

struct MlpStage {
  std::byte* packed;
  Factors operand;  ///< Where its input is left, if anywhere.
  int block;        ///< The one that it begins, or else -1.
};

struct MlpDropout {
  DropoutMask mask{0, {}};
  int cols = 0;
  uint2* active = nullptr;  ///< For each lane of each tile, a bit for each of its columns.
};

struct MlpPlan {
  MlpStage stages[2 * ResidualBlocks::most + 1];
  MlpDropout dropouts[ResidualBlocks::most];
  int count;
  int first_row;
  int rows;
  int batch;
  ResidualBlocks::Part in[mlp_chunks];  ///< Each is one chunk.
  ResidualBlocks::Part out[mlp_chunks];
};

struct MlpShared {
  uint4 weights[2][ResidualBlocks::layer_bytes / sizeof(uint4)];
  uint2 kept[ResidualBlocks::most][mlp_threads];
  Barrier filled[2];
};

template <bool Forward>
class MlpWarp {
 public:
  __device__ __forceinline__ explicit MlpWarp(const MlpPlan& plan)
      : plan_(plan),
        shared_(*reinterpret_cast<MlpShared*>(shared_memory())),
        tile_(blockIdx.x * mlp_warps + warp()) {}

  __device__ __forceinline__ void run() {
    if (threadIdx.x < 2) shared_.filled[threadIdx.x].expect(32);
    show_writes();
    // The kernel before only packs the weights, so the draws need not wait for it.
    for (int i = 0; Forward && i < plan_.count / 2; ++i)
      shared_.kept[i][threadIdx.x] = draw(plan_.dropouts[i]);
    __syncthreads();
    await_previous_kernel();
    fetch(0);
    fetch(1);
    Row stream;
    each_chunk(plan_.in, [&](int m, float* data, const OwnRows& rows, int cols) {
      stream[m].read(data, rows, cols);
    });
#pragma unroll 1
    for (int index = 0; index < plan_.count; ++index) {
      MlpOperand operand(stream, {1, 1});
      if (plan_.stages[index].block >= 0) {
        operand = through_hidden(operand, index++);
      } else {
        for (Piece& piece : stream) piece = {};
      }
      Row product;
      float undo[2];
      multiply(product, undo, operand, index);
#pragma unroll
      for (int m = 0; m < mlp_chunks; ++m) {
        const Floats<4> own = bias(index, m);
        stream[m].each([&](float& value, int half, int i) {
          value = fmaf(product[m].at[half][i], undo[half], Forward ? value + own.at[i] : value);
        });
      }
      finish(index);
    }
    each_chunk(plan_.out, [&](int m, float* data, const OwnRows& rows, int cols) {
      stream[m].write(data, rows, cols);
    });
  }

 private:
  using Row = Piece[mlp_chunks];

  /// Rows g and g + 8, each times a factor, as scaled halves.
  struct MlpOperand {
    __device__ __forceinline__ MlpOperand(const Row& row, const float (&factors)[2]) {
      float largest[2][2] = {};
#pragma unroll
      for (int m = 0; m < mlp_chunks; ++m) RowScales::widen(largest[m % 2], row[m]);
      scales = RowScales::of({factors[0] * fmaxf(largest[0][0], largest[1][0]),
                              factors[1] * fmaxf(largest[0][1], largest[1][1])});
#pragma unroll
      for (int m = 0; m < mlp_chunks; ++m) {
        const auto pair = [&](int half, int i) {
          // Only zeros can need more, and would become NaNs.
          const float factor =
              fminf(factors[half] * power_of_two(-scales.exponents[half]), 0x1p120F);
          return Half::pair(factor * row[m].at[half][i], factor * row[m].at[half][i + 1]);
        };
        chunks[m] = {pair(0, 0), pair(1, 0), pair(0, 2), pair(1, 2)};
      }
    }

    uint4 chunks[mlp_chunks];
    RowScales scales;
  };

  template <class Work>
  __device__ __forceinline__ void each_chunk(const ResidualBlocks::Part (&parts)[mlp_chunks],
                                             const Work& work) const {
    const unsigned row = tile_ * chunk + lane_g();
    const unsigned nodes[] = {(plan_.first_row + row) / plan_.batch,
                              (plan_.first_row + row + 8) / plan_.batch};
#pragma unroll
    for (int m = 0; m < mlp_chunks; ++m) {
      OwnRows rows;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const unsigned sample = plan_.first_row + row + 8 * half - nodes[half] * plan_.batch;
        rows.offsets[half] =
            std::uint64_t{nodes[half]} * static_cast<unsigned>(parts[m].node_stride) +
            (sample * parts[m].sample_stride + 4 * lane_t());
        rows.inside[half] = row + 8 * half < plan_.rows;
      }
      work(m, parts[m].data, rows, parts[m].cols);
    }
  }

  [[nodiscard]] __device__ PackedMatrix weight(int index) const {
    return {reinterpret_cast<std::byte*>(shared_.weights[index % 2]), mlp_chunks};
  }
  [[nodiscard]] __device__ Floats<4> bias(int index, int m) const {
    if constexpr (!Forward) return {};
    return reinterpret_cast<const Floats<4>*>(weight(index).bias())[4 * m + lane_t()];
  }
  [[nodiscard]] __device__ bool saves(int index) const {
    return plan_.stages[index].operand.data != nullptr && tile_ * chunk < plan_.rows;
  }

  __device__ __forceinline__ void fetch(int index) const {
    if (index >= plan_.count || tile_ % mlp_warps != 0) return;
    shared_.filled[index % 2].arrive_after_copying(1, ResidualBlocks::layer_bytes, [&](int) {
      return std::pair(weight(index).data, plan_.stages[index].packed);
    });
  }
  /// Gives a stage's room to the next but one.
  __device__ __forceinline__ void finish(int index) const {
    if (index + 2 >= plan_.count) return;
    __syncthreads();
    fetch(index + 2);
  }

  __device__ __forceinline__ void save(const MlpOperand& left, int index) const {
    const Factors saved = plan_.stages[index].operand.from(tile_);
#pragma unroll
    for (int k = 0; k < mlp_chunks; ++k) {
      if (k < saved.chunks) saved.write(k, left.chunks[k]);
    }
    if (lane_t() < 2)
      saved.exponents()[8 * lane_t() + lane_g()] =
          lane_t() == 0 ? left.scales.exponents[0] : left.scales.exponents[1];
  }

  /// Into zeros. Each row of the product must still be multiplied by its `undo`.
  __device__ __forceinline__ void multiply(Row& product, float (&undo)[2], const MlpOperand& left,
                                           int index) const {
    if (saves(index)) save(left, index);
    const PackedMatrix own = weight(index);
    shared_.filled[index % 2].await(index / 2 % 2);
    __syncwarp();
#pragma unroll
    for (int half = 0; half < 2; ++half) undo[half] = left.scales.undo(half, own.scale());
#if HALOGRAPH_WARP_GROUPS
    float sums[2][mlp_chunks][4] = {};
    const SharedSlab slab(own.block(0, 0));
    pin(sums[0]), pin(sums[1]);
    begin_group_products();
#pragma unroll
    for (int i = 0; i < 2 * mlp_chunks; ++i) {
      const uint4 rows = left.chunks[i / 2];
      group_product<true>(sums[i % 2], uint2{rows.x, rows.y}, uint2{rows.z, rows.w},
                          slab.after(i * mlp_chunks / 2 * 512));
    }
    commit_group_products();
    await_group_products();
    pin(sums[0]), pin(sums[1]);
#pragma unroll
    for (int m = 0; m < mlp_chunks; ++m) {
      product[m].each([&](float& value, int half, int i) {
        value = sums[m / 4][m % 4 * 2 + i / 2][2 * half + i % 2];
      });
    }
#else
#pragma unroll
    for (int i = 0; i < mlp_chunks * mlp_chunks; ++i) {
      const int k = i / mlp_chunks, m = i % mlp_chunks;
      product[m].add_product(left.chunks[k], own.operand(k, m));
    }
#endif
  }

  /// A block's first layer. Going forward it clears the dropout's bits that the relu stops.
  __device__ __forceinline__ MlpOperand through_hidden(const MlpOperand& left, int index) const {
    const int block = plan_.stages[index].block;
    const MlpDropout& dropout = plan_.dropouts[block];
    uint2 active = {};
    if (Forward) active = shared_.kept[block][threadIdx.x];
    if (!Forward && saves(index)) active = dropout.active[tile_ * 32 + lane()];
    Row hidden;
    float undo[2];
    multiply(hidden, undo, left, index);
#pragma unroll
    for (int m = 0; m < mlp_chunks; ++m) {
      const Floats<4> own = bias(index, m);
      hidden[m].each([&](float& value, int half, int i) {
        std::uint32_t& word = half == 0 ? active.x : active.y;
        const std::uint32_t bit = 1U << (4 * m + i);
        if (Forward) value = fmaf(value, undo[half], own.at[i]);
        if (Forward && value <= 0) word &= ~bit;
        if ((word & bit) == 0) value = 0;
      });
    }
    finish(index);
    if (Forward && saves(index)) dropout.active[tile_ * 32 + lane()] = active;
    const float scale = dropout.mask.scale;
    return {hidden, {Forward ? scale : scale * undo[0], Forward ? scale : scale * undo[1]}};
  }

  /// Which of the thread's columns a dropout keeps. Two lanes share a row's draws.
  [[nodiscard]] __device__ __forceinline__ uint2 draw(const MlpDropout& dropout) const {
    const DropoutMask& mask = dropout.mask;
    if (!mask.drops()) return {~0U, ~0U};
    const RowDraws row = mask.row(tile_ * chunk + lane() % 16);
    const int runs = DropoutMask::runs_for(dropout.cols);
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
    std::uint32_t kept[2] = {};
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
    return {kept[0], kept[1]};
  }

  const MlpPlan& plan_;
  MlpShared& shared_;
  int tile_;
};

template <bool Forward>
__global__ void __launch_bounds__(mlp_threads, 2) mlp_kernel(const __grid_constant__ MlpPlan plan) {
  HALOGRAPH_FROM_AMPERE(MlpWarp<Forward>(plan).run();)
}

void launch_chain(void (*kernel)(MlpPlan), const MlpPlan& plan, Queue queue) {
  if (plan.rows == 0) return;
  launch_early(kernel, groups_for(plan.rows, mlp_warps * chunk), mlp_threads, sizeof(MlpShared),
               queue, plan);
}

void cut_into_chunks(std::span<const ResidualBlocks::Part> parts, ResidualBlocks::Part* chunks) {
  for (const ResidualBlocks::Part& part : parts) {
    for (int first = 0; first < part.cols; first += chunk, ++chunks) {
      if (part.data == nullptr) continue;
      *chunks = {part.data + first, part.node_stride, part.sample_stride, part.cols - first};
    }
  }
}

/// Of the values, from a tile on.
MlpPlan forward_plan(const ResidualBlocks& op, int first) {
  MlpPlan plan{.count = op.count,
               .first_row = first * chunk,
               .rows = op.rows - first * chunk,
               .batch = static_cast<int>(op.batch)};
  const int outputs = op.layers.at(op.count - 1).outputs;
  cut_into_chunks(op.x, plan.in);
  cut_into_chunks(std::array{ResidualBlocks::Part{op.y, op.batch * outputs, outputs, outputs}},
                  plan.out);
  std::int64_t used = 0;
  const auto room = [&](std::int64_t bytes_a_tile) {
    const std::int64_t start = std::exchange(used, used + sixteens(op.rows) * bytes_a_tile);
    return op.saved == nullptr ? nullptr : op.saved + start + first * bytes_a_tile;
  };
  for (int i = 0; i < op.count; ++i) {
    const int chunks = sixteens(op.layers.at(i).inputs);
    const bool begins = i % 2 == 0 && i + 1 < op.count;
    plan.stages[i] = {op.packed + i * ResidualBlocks::layer_bytes,
                      {room(factor_bytes(chunks)), chunks},
                      begins ? i / 2 : -1};
    if (!begins) continue;
    plan.dropouts[i / 2] = {{std::bit_cast<float>(op.rates.at(i / 2)), op.keys.at(i / 2)},
                            op.layers.at(i).outputs,
                            reinterpret_cast<uint2*>(room(32 * sizeof(uint2)))};
  }
  return plan;
}

void find_values(const ResidualBlocks& op, Queue queue) {
  std::vector<Packing> packings;
  for (int i = 0; i < (op.saved == nullptr ? 1 : 2) * op.count; ++i) {
    const ResidualBlocks::Layer& layer = op.layers.at(i % op.count);
    const bool back = i >= op.count;
    packings.push_back({layer.weight,
                        back ? nullptr : layer.bias,
                        layer.inputs,
                        layer.outputs,
                        back,
                        mlp_chunks,
                        {op.packed + i * ResidualBlocks::layer_bytes, mlp_chunks}});
  }
  pack(packings, queue);
  launch_chain(mlp_kernel<true>, forward_plan(op, 0), queue);
}

/// Of the slab that begins with this tile.
void find_gradients(const ResidualBlocks& op, int first, Queue queue) {
  const MlpPlan forward = forward_plan(op, first);
  MlpPlan plan = forward;
  plan.rows = std::min(plan.rows, ResidualBlocks::slab * chunk);
  std::swap(plan.in, plan.out);
  std::vector<OuterSum> sums;
  std::byte* room = op.factors;
  for (int i = 0; i < op.count; ++i) {
    const MlpStage& own = forward.stages[i];
    const Factors upstream{room, sixteens(op.layers.at(i).outputs)};
    room = upstream.from(sixteens(plan.rows)).data;
    plan.stages[op.count - 1 - i] = {own.packed + op.count * ResidualBlocks::layer_bytes, upstream,
                                     i % 2 == 1 ? i / 2 : -1};
    OuterSum& sum = sums.emplace_back(OuterSum{own.operand, upstream, op.layers.at(i).outputs,
                                               op.totals.at(2 * i), op.totals.at(2 * i + 1)});
    if (first > 0) sum.product.accumulate = sum.column_sums.accumulate = 1;
  }
  launch_chain(mlp_kernel<false>, plan, queue);
  add_outer_sums(sums, sixteens(plan.rows), queue);
}

}  // namespace
}  // namespace cuda

void ResidualBlocks::launch(const KernelCall& call) {
  const auto op = op_of<ResidualBlocks>(call);
  const cuda::Queue queue = cuda::queued(call).queue;
  if (op.factors == nullptr) return cuda::find_values(op, queue);
  for (int first = 0; first == 0 || first < sixteens(op.rows); first += slab)
    cuda::find_gradients(op, first, queue);
}

}  // namespace halograph::kernels
