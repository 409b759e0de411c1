#include <span>

#include "cell_arithmetic.hpp"
#include "fused/barrier.cuh"
#include "resident/inputs.cuh"
#include "resident/pieces.cuh"
#include "resident/plan.hpp"

// Where the GPU has warps to spare, a *team* of them takes one tile of one sample, so that a stage
// is a few short steps instead of one long one. The members share out the terms, then the
// product's columns, and then the arithmetic. Hops gather from global memory, so all of a sample's
// teams meet between two stages.
namespace halograph::kernels::cuda {
namespace {

constexpr int team_warps = 16;
constexpr int most_in_cluster = 8;

/// A member takes a term's channels this many at a time, which is a *part*.
constexpr int part_channels = 32;

/// The left operand of a product: a part in halves, or a slab of the inputs in TF32.
struct Slot {
  uint4 quads[2][32];
  float factor;
};

/// The padding spreads rows over the banks.
constexpr int product_stride(int columns) { return columns + 16; }

/// Enough for any stage of the shape.
int team_bytes(const GateShape& shape) {
  const int chunks = std::max(shape.gates * shape.gate_chunks(), shape.term_chunks());
  return (chunks * shape.chunk_slabs() / 2 + shape.input_slabs()) * sizeof(Slot) +
         tile_rows * product_stride(chunks * shape.chunk()) * sizeof(float);
}

template <class Stored, int Chunk>
class Team {
 public:
  using Rows = Rows16<Half, part_channels>;

  __device__ Team(const ResidentLaunch& launch, std::byte* memory, int bytes)
      : size_(launch.warps), member_(warp() % size_), batch_(launch.batch) {
    const int team = warp() / size_;
    sample_ = blockIdx.x / launch.blocks;
    tile_ = blockIdx.x % launch.blocks * (team_warps / size_) + team;
    rows_ = min(tile_rows, launch.nodes - tile_rows * tile_);
    task_ = sample_ * launch.tiles + tile_;
    slots_ = reinterpret_cast<Slot*>(memory + team * bytes);
  }

  __device__ bool works() const { return rows_ > 0; }

  /// A part of one of the thread's two rows. One that the tile lacks has no channels.
  __device__ Strip<Stored, 4, 2, false> row(int half, int channels, int part) const {
    const int index = lane_g() + 8 * half;
    const bool inside = index < rows_;
    const int node = tile_rows * tile_ + (inside ? index : 0);
    return {node * batch_ + sample_, node, inside, inside ? channels : 0,
            part * part_channels + 4 * lane_t()};
  }

  __device__ void find_operands(const ResidentStage& stage) const {
    const auto& [plan, op] = stage;
#pragma unroll 1
    for (int item = member_; item < plan.chunks * chunk_parts * op.terms.count; item += size_) {
      const int part = item * plan.chunk_of_term >> 16;
      find_term(stage, part, item - part * op.terms.count);
    }
    // The last members are the likeliest to have had no term.
#pragma unroll 1
    for (int slab = size_ - 1 - member_; slab < plan.input_slabs; slab += size_) {
      Fragment inputs[2];
      load_inputs(inputs, op, *this, slab);
      Slot& slot = slots_[term_slots(plan) + slab];
      for (int i = 0; i < 2; ++i) slot.quads[i][lane()] = Tf32::by_columns(inputs[i]);
      if (op.pieces != nullptr) keep(op, slab, Operand(inputs, 1, top_of(inputs, 1)));
    }
  }

  /// A member finds one fragment of a panel at a time.
  __device__ void multiply(const StagePlan& given) const {
    constexpr unsigned fragments = Chunk / 8;
    const StagePlan plan = given;
    const unsigned all = plan.gates * plan.out_chunks * fragments;
    const int stride = product_stride(8 * all);
#pragma unroll 1
    for (unsigned item = member_; item < all; item += size_) {
      const unsigned fragment = item % fragments;
      const int gate = item / fragments & (plan.gates - 1);
      const int out = item / fragments >> (plan.gates >> 1);
      Fragment sum = {};
      add_inputs(sum, plan, words_at(plan.of_inputs.of(gate, out)) + 128 * fragment);
      add_terms(sum, plan, words_at(plan.of_terms.of(gate, out)) + 64 * fragment);
      float* to = products(plan) + lane_g() * stride + (gate * plan.out_chunks + out) * Chunk +
                  Rows::channel(fragment, 0) + 4 * lane_t();
#pragma unroll
      for (int i = 0; i < 4; ++i) to[i / 2 * 8 * stride + Rows::channel(0, i % 2)] = sum[i];
    }
  }

  /// A member takes a part of four rows at a time.
  __device__ void finish(const ResidentStage& stage) const {
    const auto& [plan, op] = stage;
    const int channels = op.transposed ? op.shape.channels : op.shape.hidden;
    const int width = plan.out_chunks * Chunk;
#pragma unroll 1
    for (unsigned item = member_; item / 4 * part_channels < channels; item += size_) {
      const int index = 4 * (item % 4) + lane() / 8;
      const int channel = item / 4 * part_channels + 4 * (lane() % 8);
      if (index >= rows_ || channel >= channels) continue;
      const int node = tile_rows * tile_ + index;
      const Strip<Stored, 4, 1, true> at{node * batch_ + sample_, node, true, channels, channel};
      const float* own = products(plan) + index * product_stride(plan.gates * width) + channel;
      const auto product = [&, &op = op](int gate) {
        const Channels<4> value = load_run<4>(own + gate * width);
        if (op.addend.data == nullptr) return value;
        return value + at.in_rows(op.addend.stride, op.gates.at(gate) * op.shape.hidden)
                           .load(op.addend.template row<float>(0));
      };
      // For all that the compiler knows, each store could change the op.
      const CellArrays arrays = op.arrays;
      if (runs_backward(op.stage)) {
        finish_backward(op.stage, arrays, at, product(0));
      } else {
        finish_forward(op.stage, arrays, at, product);
      }
    }
  }

 private:
  /// How many blocks of sources, or slots' weights, are in flight at once.
  static constexpr int depth = 4;
  static constexpr unsigned chunk_parts = Chunk / part_channels;
  /// Of a slab of halves.
  static constexpr int slab_words = 8 * Chunk;

  __device__ static int term_slots(const StagePlan& plan) { return plan.term_slabs >> 1; }
  __device__ float* products(const StagePlan& plan) const {
    return reinterpret_cast<float*>(slots_ + term_slots(plan) + plan.input_slabs);
  }
  __device__ static const std::uint32_t* words_at(const std::byte* panel) {
    return reinterpret_cast<const std::uint32_t*>(panel) + lane();
  }
  template <int Count>
  __device__ void keep(const ResidentProduct& op, int piece, const Operand<Count>& operand) const {
    write_pieces(op, std::int64_t{task_} * op.counts.each() + piece, operand);
  }

  __device__ void find_term(const ResidentStage& stage, unsigned part, int k) const {
    const auto& [plan, op] = stage;
    const TileTerm term = op.terms.each[k];
    const int gate = part / chunk_parts * plan.gate_of_chunk >> 8U;
    const int own_part = part - gate * plan.gate_chunks * chunk_parts;
    const int channels = op.transposed ? op.shape.hidden : op.terms.channels;
    const int stride = op.terms.channels;
    const float of_weights = __ldg(plan.factor);

    Rows values = {};
    const std::byte* added = term.matrix == nullptr ? term.source : term.addend;
#pragma unroll
    for (int half = 0; half < 2 && added != nullptr; ++half)
      values.set(half, row(half, channels, own_part).in_rows(stride, gate * channels).load(added));
    if (term.matrix != nullptr) {
      const int channel = own_part * part_channels + Rows::channel(0, lane_g());
      const Rows sums = hop(term.matrix[tile_],
                            reinterpret_cast<const Stored*>(term.source) + sample_ * stride +
                                gate * channels + channel,
                            batch_ * stride, channel < channels);
      constexpr float regain = sizeof(Stored) == 4 ? Tf32::regain : 1;
      const float factor = (added == nullptr ? 1 : 2) * regain / half_weight_scale;
#pragma unroll
      for (int i = 0; i < 4 * Rows::fragments; ++i)
        values.at[i / 4][i % 4] = factor * sums.at[i / 4][i % 4] - values.at[i / 4][i % 4];
    }

    const Operand operand(values.at, 1, top_of(values.at, 1));
    const int index = (part / chunk_parts * op.shape.terms + k - plan.first_term) * chunk_parts +
                      part % chunk_parts;
    if (k >= plan.first_term) {
      const Half::Quad* quads = operand.quads;
      slots_[index].quads[0][lane()] = {quads[0].x, quads[0].y, quads[1].x, quads[1].y};
      slots_[index].quads[1][lane()] = {quads[2].x, quads[2].y, quads[3].x, quads[3].y};
      if (lane() == 0) slots_[index].factor = of_weights * unscale_for(operand.top);
    }
    if (op.pieces != nullptr && (op.transposed ? k == 0 : k >= plan.first_term))
      keep(op, op.transposed ? op.counts.operand + 2 * part : plan.input_slabs + 2 * index,
           operand);
  }

  /// `first` is this thread's channels of node 0, if it has any.
  __device__ static Rows hop(const Tile tile, const Stored* first, unsigned apart, bool has) {
    Rows sum = {};
    int done = 0;
    // A branch before the first turn would keep the tile's loads from overlapping.
#pragma unroll 1
    do {
      const int left = tile.block_count - done;
      const auto* next_sources = reinterpret_cast<const uint2*>(tile.sources) + 4 * done + lane_t();
      const auto* next_weights = reinterpret_cast<const uint2*>(tile.weights) + 32 * done + lane();
      uint2 sources[depth] = {};
      uint2 weights[depth] = {};
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        if (i < left) sources[i] = __ldg(next_sources + 4 * i);
        if (i < left) weights[i] = __ldg(next_weights + 32 * i);
      }
      Run<Stored, 4> rows[depth][2] = {};
#pragma unroll
      for (int i = 0; i < 2 * depth; ++i) {
        const unsigned source = i % 2 == 0 ? sources[i / 2].x : sources[i / 2].y;
        if (has && i / 2 < left)
          rows[i / 2][i % 2] = *reinterpret_cast<const Run<Stored, 4>*>(first + source * apart);
      }
      // Otherwise the compiler moves each load down to its use, and their waits add up.
      __syncwarp();
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const float2 low = widen_halves(weights[i].x);
        const float2 high = widen_halves(weights[i].y);
        const uint4 edges = {__float_as_uint(low.x), __float_as_uint(low.y),
                             __float_as_uint(high.x), __float_as_uint(high.y)};
#pragma unroll
        for (int j = 0; j < Rows::fragments; ++j) {
          mma<false>(sum.at[j], edges, __float_as_uint(rows[i][0][j]),
                     __float_as_uint(rows[i][1][j]));
        }
      }
      done += depth;
    } while (done < tile.block_count);
    return sum;
  }

  __device__ void add_inputs(Fragment& sum, const StagePlan& plan,
                             const std::uint32_t* weights) const {
#pragma unroll 1
    for (int slab = 0; slab < plan.input_slabs; ++slab, weights += 2 * slab_words) {
      const Slot& slot = slots_[term_slots(plan) + slab];
      Tf32::multiply(
          sum, slot.quads[0][lane()], slot.quads[1][lane()],
          {__ldg(weights), __ldg(weights + 32), __ldg(weights + 64), __ldg(weights + 96)});
    }
  }

  __device__ void add_terms(Fragment& sum, const StagePlan& plan,
                            const std::uint32_t* weights) const {
    const Slot* next = slots_;
#pragma unroll 1
    for (int left = term_slots(plan); left > 0;
         left -= depth, next += depth, weights += 2 * depth * slab_words) {
      Half::Quad right[2 * depth] = {};
#pragma unroll
      for (int i = 0; i < 2 * depth; ++i) {
        if (i / 2 < left)
          right[i] = {__ldg(weights + i * slab_words), __ldg(weights + i * slab_words + 32)};
      }
      __syncwarp();
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const Slot& slot = next[i < left ? i : 0];
        Fragment own = {};
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          const uint4 both = slot.quads[j][lane()];
          Half::multiply(own, {both.x, both.y}, {both.z, both.w}, right[2 * i + j]);
        }
        const float factor = slot.factor;
#pragma unroll
        for (int j = 0; j < 4; ++j) sum[j] = i < left ? sum[j] + factor * own[j] : sum[j];
      }
    }
  }

  int size_;
  int member_;
  int batch_;
  int sample_;
  int tile_;
  int rows_;
  int task_;
  Slot* slots_;
};

template <class Stored, int Chunk>
__global__ __launch_bounds__(32 * team_warps,
                             1) void team_kernel(const __grid_constant__ ResidentLaunch launch,
                                                 int bytes_each) {
#if __CUDA_ARCH__ >= 800
  // Each stage would miss the constant cache a dozen times in a row. The empty instruction hides
  // that they are constants, which threads could only read one at a time.
  const auto* given = reinterpret_cast<const uint4*>(launch.stages);
  asm("" : "+l"(given));
  const int words = launch.count * sizeof(ResidentStage) / sizeof(uint4);
  for (int i = threadIdx.x; i < words; i += blockDim.x) shared_memory()[i] = given[i];
  const auto* stages = reinterpret_cast<const ResidentStage*>(shared_memory());
  const Team<Stored, Chunk> team(launch, reinterpret_cast<std::byte*>(shared_memory() + words),
                                 bytes_each);
  await_previous_kernel();
#pragma unroll 1
  for (int index = 0; index < launch.count; ++index) {
    launch.blocks > 1 && index > 0 ? meet_cluster() : __syncthreads();
    const ResidentStage& stage = stages[index];
    if (team.works()) team.find_operands(stage);
    if (stage.op.stage == Stage::inputs_back) continue;
    __syncthreads();
    if (team.works()) team.multiply(stage.plan);
    __syncthreads();
    if (team.works()) team.finish(stage);
  }
#endif
}

}  // namespace

int teams_in_a_block(const ResidentProduct& op, KernelLimits& kernels) {
  const TileRows& rows = op.terms.rows;
  const int room = kernels.shared_bytes() - sizeof(ResidentLaunch);
  const auto fits = [&](int teams) {
    const int blocks = groups_for(rows.count, teams);
    return teams * team_bytes(op.shape) <= room &&
           blocks <= (has_clusters(kernels) ? most_in_cluster : 1) &&
           all_run_at_once(blocks, rows.batch, kernels);
  };
  // A narrow stage leaves half of a large team idle, and a block meets sooner than a cluster.
  if (rows.count == 2 && op.shape.chunk() == part_channels && fits(2)) return 2;
  // Smaller teams are slower than single warps, which keep their operands in registers.
  return fits(1) ? 1 : (fits(2) ? 2 : 0);
}

void launch_teams(ResidentLaunch& all, int teams, Queue queue) {
  all.blocks = groups_for(all.tiles, teams);
  all.warps = team_warps / teams;
  int bytes = 0;
  for (const ResidentStage& stage : std::span(all.stages, all.count))
    bytes = std::max(bytes, team_bytes(stage.op.shape));
  const ResidentProduct& first = all.stages[0].op;
  select_rows(first.terms.bf16, first.shape.chunk(), [&]<class A, int C>(Rows16<A, C>) {
    launch_early<true>(team_kernel<typename A::Stored, C>,
                       {dim3(all.batch * all.blocks), all.blocks}, 32 * team_warps,
                       all.count * sizeof(ResidentStage) + teams * bytes, queue, all, bytes);
  });
}

}  // namespace halograph::kernels::cuda
