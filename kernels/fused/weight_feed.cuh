#pragma once

#include <algorithm>
#include <utility>

#include "cell_arithmetic.hpp"
#include "fused/barrier.cuh"
#include "fused/tile_task.cuh"

/// How a TileProduct's weights reach shared memory: once if they fit, in parts so that work can
/// begin on the first, and otherwise for each task, through a ring of buffers.
namespace halograph::kernels::cuda {

struct FeedPlan {
  static constexpr int most_buffers = 3;

  int warps;
  int gates;  ///< That the stage finishes.
  int input_slabs;
  int gate_chunks;
  int chunks;      ///< That go in.
  int slabs;       ///< That a task takes of each panel.
  int held_slabs;  ///< Of each panel, in shared memory.
  int buffers = 0;

  /// Shared memory has `room` for that many slabs of each panel.
  FeedPlan(const TileProduct& op, int working_warps, int room)
      : warps(working_warps),
        gates(gate_count(op.stage)),
        input_slabs(op.transposed ? 0 : op.shape.input_slabs()),
        gate_chunks(op.shape.gate_chunks()),
        chunks(op.transposed ? op.gates.count * gate_chunks : op.shape.term_chunks()) {
    if (op.terms.count == 0) chunks = 0;
    held_slabs = slabs = input_slabs + chunks * op.shape.chunk_slabs();
    if (slabs <= room) return;
    const int each = op.shape.chunk() / 16;
    buffers = std::clamp(room / each, 1, int{most_buffers});
    held_slabs = buffers * each;
  }
};

/// One that is `Resident` needs a plan without buffers.
template <class Rows, int Panels, bool Resident>
class WeightFeed {
 public:
  using Quad = typename Rows::Quad;

  /// The whole block calls it. It will take `rounds` rounds of tasks.
  __device__ WeightFeed(const TileProduct& op, const FeedPlan& plan, int rounds)
      : op_(op), plan_(plan) {
    if (threadIdx.x < FeedPlan::most_buffers) {
      if (threadIdx.x == 0) ahead() = {rounds, 0};
      barriers()[threadIdx.x].filled.expect(32);
      barriers()[threadIdx.x].read.expect(groups_for(plan.warps, group_warps) * group_warps);
    }
    show_writes();
    __syncthreads();
    for (int i = 1; streams() && i < plan.buffers && warp() == 0; ++i) fill(i - 1, 0);
    for (int part = 0; !streams() && part < FeedPlan::most_buffers && warp() == 0; ++part) {
      const int first = start_of(part);
      const int slabs = start_of(part + 1) - first;
      barriers()[part].filled.arrive_after_copying(
          slabs > 0 ? Panels : 0, slabs * Rows::slab_quads * sizeof(Quad),
          [&](int panel) { return std::pair(held(panel, first), packed(panel, first)); });
    }
  }

  __device__ bool streams() const { return !Resident && plan_.buffers > 0; }

  /// The gate and the chunk that one of the block's panels gives. One past the last has no
  /// channels.
  __device__ std::pair<int, int> place_of(int panel) const {
    const int index = blockIdx.x * Panels + panel;
    return {op_.gates.at(index & (plan_.gates - 1)), index >> plan_.gates / 2};
  }

  __device__ void begin_task() {
    if (!streams()) slab_ = 0;
  }

  /// Adds the product of some fragments and the next slabs: one of the inputs', or all of a term's.
  template <int Slabs>
  __device__ __forceinline__ void multiply(Rows (&sums)[Panels], const Fragment* columns) {
    const int buffer = slab_ / Rows::slabs;
    if (streams()) {
      // The others have had time to finish with the buffer before this one.
      if (warp() == 0)
        fill(buffer == 0 ? plan_.buffers - 1 : buffer - 1, buffer == 0 ? parity_ : parity_ ^ 1);
      barriers()[buffer].filled.await(parity_);
    } else {
      barriers()[slab_ < start_of(1) ? 0 : (slab_ < start_of(2) ? 1 : 2)].filled.await(0);
    }
    Quad operands[2 * Slabs];
#pragma unroll
    for (int j = 0; j < 2 * Slabs; ++j) operands[j] = Rows::Arithmetic::by_columns(columns[j]);
    Rows::template add_products<Slabs>(sums, operands, held(0, slab_),
                                       plan_.held_slabs * Rows::slab_quads);
    slab_ += streams() ? Rows::slabs : Slabs;
    if (!streams()) return;
    __syncwarp();
    if (lane() == 0) barriers()[buffer].read.arrive();
    if (slab_ < plan_.held_slabs) return;
    slab_ = 0;
    parity_ ^= 1;
  }

 private:
  struct Barriers {
    Barrier filled;
    Barrier read;
  };

  /// Only the first warp uses it, and registers are scarce.
  struct Ahead {
    int rounds;  ///< That are yet to be fetched in full.
    int slab;    ///< In a panel: the next to be fetched.
  };

  __device__ static Ahead& ahead() {
    __shared__ Ahead one;
    return one;
  }
  __device__ static Barriers* barriers() {
    __shared__ Barriers all[FeedPlan::most_buffers];
    return all;
  }

  /// Of resident weights. The parts are the inputs' with a term's, two more terms', and the rest.
  __device__ int start_of(int part) const {
    if (part == 0) return 0;
    const int first = plan_.input_slabs + (2 * part - 1) * Rows::slabs;
    return part == FeedPlan::most_buffers ? plan_.slabs : min(first, plan_.slabs);
  }

  __device__ Quad* held(int panel, int slab) const {
    return reinterpret_cast<Quad*>(shared_memory()) +
           (panel * plan_.held_slabs + slab) * Rows::slab_quads;
  }

  /// A panel past the last repeats that.
  __device__ const Quad* packed(int panel, int slab) const {
    const GateShape& shape = op_.shape;
    const auto [gate, chunk] = place_of(panel);
    const int first = op_.transposed
                          ? shape.transposed_panel(gate, min(chunk, shape.term_chunks() - 1))
                          : shape.panel(gate, min(chunk, plan_.gate_chunks - 1));
    return reinterpret_cast<const Quad*>(op_.packed) +
           std::int64_t{first + slab} * Rows::slab_quads;
  }

  /// With the next slabs, if any are left, for the reads of that parity.
  __device__ void fill(int buffer, int parity) {
    const Ahead next = ahead();
    if (next.rounds == 0) return;
    const int slabs = next.slab < plan_.input_slabs ? 1 : Rows::slabs;
    barriers()[buffer].read.await(parity ^ 1);
    barriers()[buffer].filled.arrive_after_copying(
        Panels, slabs * Rows::slab_quads * sizeof(Quad), [&](int panel) {
          return std::pair(held(panel, buffer * Rows::slabs), packed(panel, next.slab));
        });
    const bool ends = next.slab + slabs == plan_.slabs;
    __syncwarp();
    if (lane() == 0)
      ahead() = ends ? Ahead{next.rounds - 1, 0} : Ahead{next.rounds, next.slab + slabs};
    __syncwarp();
  }

  const TileProduct& op_;
  const FeedPlan& plan_;
  int slab_ = 0;  ///< In shared memory: the next to be read.
  int parity_ = 0;
};

}  // namespace halograph::kernels::cuda
