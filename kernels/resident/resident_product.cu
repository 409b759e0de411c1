#include "cuda/launchers.hpp"
#include "fused/finish.cuh"
#include "resident/feed.cuh"
#include "resident/inputs.cuh"
#include "resident/pieces.cuh"
#include "resident/sample.cuh"

// A warp takes one tile of one sample through all stages. In global memory it touches only its own
// rows, so the stages need no fence between them.
namespace halograph::kernels::cuda {
namespace {

constexpr int most_warps = 8;
/// A lane holds the top of each.
constexpr int most_tiles = 32;
/// Beside the weights and the copies of the sample.
constexpr int static_bytes = 3 << 10;

/// The panels of a product. They have the scale of their latest operand.
template <int Chunk, int Panels>
class ScaledSums {
 public:
  /// Moves to another scale only if the values would overflow this one, or lose bits in it.
  template <int Count>
  __device__ __forceinline__ Operand<Count> admit(const Fragment (&values)[Count], float factor) {
    const int least = top_of(values, factor);
    if (least > top_ || least < top_ - 10) {
      // The sums so far must not overflow.
      const int top = max(least + 4, highest_ - 60);
      if (highest_ > 0) scale(power_of_two(top_ - top));
      top_ = top;
      highest_ = max(highest_, top);
    }
    return {values, factor, top_};
  }
  __device__ __forceinline__ void unscale(float weights) { scale(weights * unscale_for(top_)); }

  Rows16<Half, Chunk> panels[Panels] = {};

 private:
  __device__ __forceinline__ void scale(float factor) {
#pragma unroll
    for (auto& panel : panels) panel.scale(factor);
  }

  int top_ = 0;
  int highest_ = 0;
};

/// What the forward pass left for a backward stage's arithmetic has long left the L2 cache.
template <class Stored, int Chunk>
__device__ __forceinline__ void prefetch_saved(const ResidentProduct& op,
                                               const ResidentSample<Stored, Chunk>& sample) {
  const CellArrays& a = op.arrays;
  const int bytes = op.shape.hidden * sizeof(Stored);
  const bool last = op.stage == Stage::last_back;
  if (last) sample.prefetch(a.earlier_candidate, a.earlier_strides[1], bytes);
  sample.prefetch(last ? a.earlier_update : a.gates[gru::reset],
                  last ? a.earlier_strides[0] : a.gate_strides[gru::reset], bytes);
  sample.prefetch(last ? a.earlier_before : a.stored_before, op.shape.hidden, bytes);
}

template <int Panels, class Stored, int Chunk>
__device__ __forceinline__ void take_pass(const ResidentProduct& op, const StagePlan& plan,
                                          int pass, const Tile* tiles,
                                          ResidentSample<Stored, Chunk>& sample,
                                          ResidentFeed<Chunk>& weights,
                                          Rows16<Half, Chunk> (&products)[4]) {
  using Rows = Rows16<Half, Chunk>;
  // Four panels leave no registers for loads ahead of time.
  constexpr bool roomy = Panels * Chunk <= 128;
  constexpr int blocks = roomy ? 8 : 4;
  const TileTerm* terms = op.terms.each.data();
  const auto load = [&](const std::byte* array, int chunk) {
    const int gate = chunk * plan.gate_of_chunk >> 8;
    const int channels = op.transposed ? op.shape.hidden : op.terms.channels;
    Rows both;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      both.set(half, sample.row(half, channels, chunk - gate * plan.gate_chunks)
                         .in_rows(op.terms.channels, gate * channels)
                         .load(array));
    }
    return both;
  };
  const bool keeps = op.pieces != nullptr && pass == 0 && sample.works();
  const std::int64_t first_piece = sample.task() * op.counts.each();
  int piece = op.transposed ? op.counts.operand : plan.input_slabs;
  const auto keep = [&]<int Count>(const Operand<Count>& operand) {
    if (keeps) write_pieces(op, first_piece + piece, operand);
    piece += Count / 2;
  };

  Rows own = plan.chunks > 0 ? load(terms[0].source, 0) : Rows{};
  const float of_weights = *plan.factor;
  Fragment inputs[2] = {};
  if (roomy && plan.input_slabs > 0) load_inputs(inputs, op, sample, 0);
  ScaledSums<Chunk, Panels> sums;
  finish_copies_to_shared();
  __syncwarp();

#pragma unroll 1
  for (int chunk = 0; chunk < plan.chunks; ++chunk) {
    if (!roomy && chunk > 0) own = load(terms[0].source, chunk);
    Edges<blocks> edges;
    const auto look_ahead = [&](int k) {
      edges = k < op.terms.count && terms[k].matrix != nullptr
                  ? sample.template edges<blocks>(tiles[k], 0)
                  : Edges<blocks>{};
    };
    look_ahead(1);
    const Operand first = sums.admit(own.at, 1);
    if ((plan.shares & 1U) != 0 && sample.works()) sample.share(first);
    if (roomy && chunk + 1 < plan.chunks) own = load(terms[0].source, chunk + 1);
    if (op.transposed || plan.first_term == 0) keep(first);
    if (plan.first_term == 0) weights.template multiply<Half>(sums.panels, first.quads);

#pragma unroll 1
    for (int k = 1; k < op.terms.count; ++k) {
      const TileTerm& term = terms[k];
      const bool hops = term.matrix != nullptr && sample.works();
      Rows values = {};
      float factor = 1;
      if (hops) {
        if (plan.shares >> k & 1U) {
          const Rows source = load(term.source, chunk);
          sample.share({source.at, 1, top_of(source.at, 1)});
        }
        values = sample.hop(tiles[k], edges, factor);
      }
      // A term without a matrix is a hop of zeros, plus its source.
      if (const std::byte* added = term.matrix == nullptr ? term.source : term.addend) {
        const Rows rows = load(added, chunk);
        const float sign = term.matrix == nullptr ? 1 : -1;
#pragma unroll
        for (int i = 0; i < 4 * Rows::fragments; ++i) {
          float& value = values.at[i / 4][i % 4];
          value = 2 * factor * value + sign * rows.at[i / 4][i % 4];
        }
        factor = 1;
      }
      look_ahead(k + 1);
      const Operand operand = sums.admit(values.at, factor);
      if (!op.transposed) keep(operand);
      weights.template multiply<Half>(sums.panels, operand.quads);
    }
  }

  sums.unscale(of_weights);
  piece = 0;
#pragma unroll 1
  for (int slab = 0; slab < plan.input_slabs; ++slab) {
    if (!roomy || slab > 0) load_inputs(inputs, op, sample, slab);
    keep(Operand(inputs, 1, top_of(inputs, 1)));
    const Tf32::Quad quads[] = {Tf32::by_columns(inputs[0]), Tf32::by_columns(inputs[1])};
    weights.template multiply<Tf32>(sums.panels, quads);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) products[i] = i < Panels ? sums.panels[i % Panels] : Rows{};
}

/// A chunk at a time, so that the code has each stage's arithmetic only once.
template <class Stored, int Chunk>
__device__ __forceinline__ void finish_pass(const ResidentProduct& op, const StagePlan& plan,
                                            int pass, const ResidentSample<Stored, Chunk>& sample,
                                            Rows16<Half, Chunk> (&products)[4]) {
  const int chunks = plan.panels >> plan.gates / 2;
  const int end = min((pass + 1) * chunks, plan.out_chunks);
#pragma unroll 1
  for (int chunk = pass * chunks;;) {
    if (op.addend.data != nullptr) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        if (i / 2 >= plan.gates) break;
        const auto at = sample.row(i % 2, op.shape.hidden, chunk)
                            .in_rows(op.addend.stride, op.gates.at(i / 2) * op.shape.hidden);
        products[i / 2].set(i % 2, products[i / 2].get(i % 2) + at.load(op.addend.row<float>(0)));
      }
    }
    finish_any<1>(op, sample, products, op.transposed ? op.shape.channels : op.shape.hidden, chunk);
    __syncwarp();
    if (++chunk == end) return;
#pragma unroll 1
    for (int gate = 0; gate < plan.gates; ++gate) {
#pragma unroll
      for (int i = 0; i < 3; ++i) products[i] = products[i + 1];
    }
  }
}

template <class Stored, int Chunk>
__global__ __launch_bounds__(32 * most_warps, 1) void resident_kernel(
    const __grid_constant__ ResidentLaunch launch) {
#if __CUDA_ARCH__ >= 800
  __shared__ Tile all_tiles[most_warps][most_terms];
  ResidentFeed<Chunk> weights(launch);
  ResidentSample<Stored, Chunk> sample(launch);
  show_writes();
  meet_cluster();
  weights.start();
  await_previous_kernel();
  Tile* tiles = all_tiles[warp()];
#pragma unroll 1
  for (int stage = 0; stage < launch.count; ++stage) {
    const ResidentProduct& op = launch.stages[stage].op;
    const StagePlan& plan = launch.stages[stage].plan;
    __syncwarp();
    const Tile* matrix = lane() / 2 < op.terms.count ? op.terms.each[lane() / 2].matrix : nullptr;
    if (matrix != nullptr) {
      begin_copy_to_shared(reinterpret_cast<uint4*>(tiles) + lane(),
                           reinterpret_cast<const uint4*>(matrix + sample.tile()) + lane() % 2);
    }
    if (op.transposed) prefetch_saved(op, sample);
    __syncwarp();
#pragma unroll 1
    for (int pass = 0; pass < plan.passes; ++pass) {
      Rows16<Half, Chunk> products[4];
      if (plan.panels == 1) {
        take_pass<1>(op, plan, pass, tiles, sample, weights, products);
      } else if (plan.panels == 2) {
        take_pass<2>(op, plan, pass, tiles, sample, weights, products);
      } else {
        take_pass<4>(op, plan, pass, tiles, sample, weights, products);
      }
      if (sample.works() && op.stage != Stage::inputs_back)
        finish_pass(op, plan, pass, sample, products);
    }
  }
  // Its copies to the others read its shared memory until they have arrived.
  if (launch.blocks > 1) meet_cluster();
#endif
}

}  // namespace

bool has_clusters(KernelLimits& kernels) {
  return kernels.has_clusters() &&
         kernels.prepare(reinterpret_cast<const void*>(resident_kernel<float, 32>)) >= 90;
}

int most_resident_nodes(KernelLimits& kernels) {
  const int room = kernels.shared_bytes() - static_bytes - 2 * buffer_bytes(64);
  return tile_rows *
         std::min(room / (2 * tile_bytes(64)), has_clusters(kernels) ? most_tiles : most_warps);
}

void launch_warps(ResidentLaunch& all, Queue queue) {
  // Blocks of one group of warps finish sooner, if there is room for all at once.
  const bool spreads = (all.tiles <= 4 || has_clusters(queue.kernels)) &&
                       all_run_at_once(groups_for(all.tiles, 4), all.batch, queue.kernels);
  const int warps = spreads ? 4 : most_warps;
  all.blocks = groups_for(all.tiles, warps);
  all.samples = std::clamp(groups_for(all.batch, queue.kernels.multiprocessors()), 1,
                           std::max(warps / all.tiles, 1));
  all.warps = groups_for(all.samples * all.tiles, all.blocks);
  const int chunk = all.stages[0].op.shape.chunk();
  const int copies = 2 * all.samples * all.tiles * tile_bytes(chunk);
  all.buffers = std::min<int>(
      (queue.kernels.shared_bytes() - static_bytes - copies) / buffer_bytes(chunk), most_buffers);
  const bool bf16 = all.stages[0].op.terms.bf16;
  const auto kernel =
      chunk == 32 ? (bf16 ? resident_kernel<std::uint16_t, 32> : resident_kernel<float, 32>)
                  : (bf16 ? resident_kernel<std::uint16_t, 64> : resident_kernel<float, 64>);
  launch_early<true>(kernel, {dim3(groups_for(all.batch, all.samples) * all.blocks), all.blocks},
                     128 * groups_for(all.warps, 4), all.buffers * buffer_bytes(chunk) + copies,
                     queue, all);
}

}  // namespace halograph::kernels::cuda
