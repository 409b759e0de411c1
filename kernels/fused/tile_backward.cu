#include <algorithm>
#include <utility>

#include "cell_arithmetic.hpp"
#include "cuda/launchers.hpp"
#include "fused/barrier.cuh"
#include "fused/gate_weights.hpp"
#include "fused/row_slabs.cuh"
#include "fused/tile_task.cuh"

// A block takes its tasks through *rounds*: for each gate its own gradient, and then two terms of
// that at a time. A round multiplies those by their weights, for the state's gradient, and by the
// state, for the weights'. Each of two groups of warps sums one *patch* of the latter over the
// block's rows while the next round is gathered, and adds it to the block's own part.
namespace halograph::kernels::cuda {
namespace {

constexpr int least_warps = 8;
/// More warps hide more of each other's waits, but pairs of wide terms need the registers.
constexpr int most_warps(int hidden, bool pairs) { return pairs && hidden > 32 ? least_warps : 12; }

/// What shared memory holds, in order.
enum Held { held_inputs, held_states, held_lasts, held_firsts, held_weights };

struct Round {
  int gate = 0;  ///< Among the stage's.
  int first = 0;
  int last = 0;  ///< Its terms. There are at most two.
};

/// One thread alone adds to an address, so the order of the additions is fixed. `slot` is as in
/// `put_gradient`.
template <class Rows>
__device__ void add_to_part(const GateBackward& op, int gate, int slot, const Rows& patch) {
  constexpr int hidden = 8 * Rows::fragments;
  float* first = op.parts + blockIdx.x * op.shape.part_size() +
                 (gate * (1 + op.shape.terms) + slot) * hidden * hidden;
  float4* own = reinterpret_cast<float4*>(first) + warp() % 4 * Rows::fragments * 32 + lane();
#pragma unroll
  for (int j = 0; j < Rows::fragments; ++j) add_to(own + 32 * j, patch.at[j]);
}

template <class Arithmetic, int Hidden, bool Pairs>
__global__ __launch_bounds__(32 * most_warps(Hidden, Pairs),
                             1) void backward_kernel(const __grid_constant__ GateBackward op,
                                                     int warps) {
  constexpr int depth = Pairs ? deepest<Arithmetic, Hidden> : 2;
  using Task = TileTask<Arithmetic, Hidden, false, depth, Pairs>;
  using Rows = typename Task::Rows;
  using Quad = typename Arithmetic::Quad;
  constexpr int term_quads = Rows::slabs * Rows::slab_quads;
  const GateShape& shape = op.shape;
  const auto slabs = [&](Held which) {
    const int first = which == held_inputs ? 0 : shape.inputs + (which - held_states) * Hidden;
    return RowSlabs<Arithmetic>(4 * warps * first,
                                (which == held_inputs ? shape.inputs : Hidden) / 8);
  };
  Quad* weights = slabs(held_weights).slab(0);
  __shared__ Barrier weights_arrived;
  unsigned parity = 0;
  const auto fetch_weights = [&](const Round& round) {
    if (warp() != 0) return;
    const Quad* from = reinterpret_cast<const Quad*>(op.packed) +
                       shape.transposed_panel(op.gates.at(round.gate), 0) * Rows::slab_quads +
                       round.first * term_quads;
    weights_arrived.arrive_after_copying(1,
                                         (round.last - round.first + 1) * term_quads * sizeof(Quad),
                                         [&](int) { return std::pair(weights, from); });
  };

  const TileRows& rows = op.terms.rows;
  const TileTerm* terms = op.terms.each.data();
  const std::uint32_t tasks = rows.count * rows.batch;
  const std::uint32_t step = gridDim.x * warps;
  const auto index_at = [&](std::uint32_t first) {
    return warp() < warps ? first + warp() : tasks;
  };
  std::uint32_t first = blockIdx.x * warps;
  __shared__ TaskTiles tiles[2][most_warps(Hidden, Pairs)];
  Task::fetch(tiles[0][warp()], rows, index_at(first), terms, op.terms.count);
  if (threadIdx.x == 0) weights_arrived.expect(32);
  show_writes();
  __syncthreads();
  fetch_weights({});
  await_previous_kernel();
  const bool with_state = op.stage != Stage::inputs_back;
  const int leader = warp() / group_warps * group_warps;
  const int group = warp() / 4;

  for (int turn = 0; first < tasks; first += step, turn ^= 1) {
    Task task(tiles[turn][warp()], rows, index_at(first));
    Task::fetch(tiles[turn ^ 1][warp()], rows, index_at(first + step), terms, op.terms.count);
    const int filled = min(tasks - first, warps);
    task.take_chunk(op.terms.channels, 0);
    Rows term = task.own_rows(terms[0].source);
    {
      auto own_inputs = task.inputs(op.inputs, shape.inputs, 0);
      Rows state = {};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (with_state) state.set(half, multiplied(op.stage, op.arrays, task.row(half, Hidden, 0)));
      }
      __syncthreads();
      if (!task.empty()) {
#pragma unroll
        for (int j = 0; j < Rows::fragments; ++j) {
          task.clear_missing(state.at[j]);
          slabs(held_states).write(j, state.at[j]);
        }
        for (int j = 0; j < shape.inputs / 8; j += 4) {
          if (j > 0) own_inputs = task.inputs(op.inputs, shape.inputs, 8 * j);
#pragma unroll
          for (int i = 0; i < 4; ++i) {
            task.clear_missing(own_inputs.at[i]);
            if (j + i < shape.inputs / 8) slabs(held_inputs).write(j + i, own_inputs.at[i]);
          }
        }
      }
    }

    Rows sum[1] = {};
    Rows before = {};
    for (Round round; round.gate < op.gates.count;) {
      const int k = round.last + 1;
      const Round next = k < op.terms.count ? Round{round.gate, k, Task::last_with(op.terms, k)}
                                            : Round{round.gate + 1};
      const bool goes_on = next.gate < op.gates.count;
      const bool two = round.first < round.last;
      const int2 sources = task.sources(terms, next.last);
      if (round.gate > 0 || round.first > 0) __syncthreads();
      weights_arrived.await(parity);
      parity ^= 1;
      const auto use = [&](const Rows& values, Held place, int index) {
        if (!task.empty()) {
#pragma unroll
          for (int j = 0; j < Rows::fragments; ++j) slabs(place).write(j, values.at[j]);
        }
        if (!with_state || leader >= filled) return;
        Quad operands[Rows::fragments];
#pragma unroll
        for (int j = 0; j < Rows::fragments; ++j)
          operands[j] = Arithmetic::by_columns(values.at[j]);
        Rows::template add_products<Rows::slabs>(sum, operands, weights + index * term_quads);
      };
      if (two) use(before, held_firsts, 0);
      use(term, held_lasts, two ? 1 : 0);
      show_writes();
      __syncthreads();
      if (goes_on || first + step < tasks) fetch_weights(goes_on ? next : Round{});

      // The second group takes the first of two terms, or the inputs with the gate's own gradient.
      const bool of_inputs = group == 1 && round.first == 0;
      const bool sums = of_inputs || (with_state && (group == 0 || (group == 1 && two)));
      Rows patch;
      begin_outer_product(patch, slabs(of_inputs ? held_inputs : held_states),
                          slabs(group == 1 && two ? held_firsts : held_lasts), sums ? filled : 0);
      if (goes_on && !task.empty()) {
        task.take_chunk(op.terms.channels, next.gate * Hidden);
        term = task.term(terms, next.last, sources, next.first < next.last, before);
      }
      finish_outer_product(patch);
      if (sums && 16 * (warp() % 4) < (of_inputs ? shape.inputs : Hidden))
        add_to_part(op, op.gates.at(round.gate), round.last + 1 - group, patch);
      round = next;
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (with_state)
        finish_backward(op.stage, op.arrays, task.row(half, Hidden, 0), sum[0].get(half));
    }
  }
  finish_copies_to_shared();
}

/// A block takes 32 threads' fragment of a patch.
template <class Arithmetic, int Hidden>
__global__ void sum_parts_kernel(const __grid_constant__ SumGateParts op) {
  using Rows = Rows16<Arithmetic, Hidden>;
  constexpr int per_slot = Hidden * Hidden / 4 / 32;
  const int fragment = blockIdx.x % Rows::fragments;
  const int owner = blockIdx.x % per_slot / Rows::fragments;
  const int slot = blockIdx.x / per_slot % (1 + op.shape.terms);
  const int gate = blockIdx.x / per_slot / (1 + op.shape.terms);
  await_previous_kernel();
  if (slot == 0 && owner >= op.shape.input_slabs()) return;

  const float total = sum_of_parts(reinterpret_cast<const float4*>(op.parts) + 32 * blockIdx.x,
                                   op.part_count, op.shape.part_size() / 4);
  if (warp() >= 4) return;
  const int left = 2 * owner + warp() / 2;
  put_gradient(op, gate, slot, slot == 0 ? 8 * left + lane_g() : Rows::channel(left, lane_g()),
               Rows::channel(fragment, 2 * lane_t() + warp() % 2), total);
}

/// Each warp's rows of the inputs, the state and two terms, and two terms' weights.
std::size_t backward_bytes(const GateShape& shape, int warps, bool bf16) {
  const int rows = warps * tile_rows * (shape.inputs + 3 * shape.hidden);
  return (rows + 2 * shape.hidden * shape.hidden) * (bf16 ? 2 : 4);
}

}  // namespace

std::size_t least_backward_bytes(const GateShape& shape, bool bf16) {
  return static_bytes + backward_bytes(shape, least_warps, bf16);
}

void launch(const GateBackward& op, Queue queue) {
  const std::int64_t tasks = task_count(op.terms.rows);
  if (tasks == 0) return;
  const bool pairs = op.terms.paired;
  const int threads = 32 * most_warps(op.shape.hidden, pairs);
  int most = threads / 32;
  while (most > least_warps &&
         static_bytes + backward_bytes(op.shape, most, op.terms.bf16) > room_in(queue))
    --most;
  const int warps = groups_for(tasks, op.part_count * groups_for(tasks, op.part_count * most));
  const unsigned blocks = std::min<std::int64_t>(op.part_count, groups_for(tasks, warps));
  select_rows(op.terms.bf16, op.shape.hidden, [&]<class A, int H>(Rows16<A, H>) {
    launch_early<true>(pairs ? backward_kernel<A, H, true> : backward_kernel<A, H, H == 32>, blocks,
                       threads, backward_bytes(op.shape, warps, op.terms.bf16), queue, op, warps);
  });
}

void launch(const SumGateParts& op, Queue queue) {
  select_rows(op.bf16, op.shape.hidden, [&]<class A, int H>(Rows16<A, H>) {
    launch_early(sum_parts_kernel<A, H>, op.shape.part_size() / 4 / 32, block_threads, 0, queue,
                 op);
  });
}

}  // namespace halograph::kernels::cuda
