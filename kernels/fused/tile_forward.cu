#include <algorithm>

#include "cell_arithmetic.hpp"
#include "cuda/launchers.hpp"
#include "fused/gate_weights.hpp"
#include "fused/tile_task.cuh"

namespace halograph::kernels::cuda {
namespace {

constexpr int most_warps = 12;

/// A block keeps the gates' weights in shared memory, and each of its first `warps` warps works
/// through its own tasks.
template <class Arithmetic, int Hidden, Stage Kind>
__global__ __launch_bounds__(32 * most_warps,
                             1) void forward_kernel(const __grid_constant__ GateStage op,
                                                    int warps) {
  using Task = TileTask<Arithmetic, Hidden>;
  using Rows = typename Task::Rows;
  using Quad = typename Arithmetic::Quad;
  constexpr int gates = gate_count(Kind);
  const int gate_quads = (op.shape.input_slabs() + op.term_count * Rows::slabs) * Rows::slab_quads;
  auto* weights = reinterpret_cast<Quad*>(shared_memory());
  for (int i = 0; i < gates; ++i) {
    const int first_slab = gate_of(op, i) * slabs_per_gate(op.shape);
    begin_weight_copy(weights + i * gate_quads,
                      reinterpret_cast<const Quad*>(op.packed) + first_slab * Rows::slab_quads,
                      gate_quads);
  }
  const std::uint32_t tasks = op.rows.count * op.rows.batch;
  const auto index_at = [&](std::uint32_t first) {
    return warp() < warps ? first + warp() : tasks;
  };
  std::uint32_t first = blockIdx.x * warps;
  const TileTerm* terms = op.terms.data();
  const int fetched = max(op.term_count, 1);
  __shared__ TaskTiles tiles[2][most_warps];
  Task::fetch(tiles[0][warp()], op.rows, index_at(first), terms, fetched);
  finish_weight_copy();
  await_previous_kernel();
  const int leader = __shfl_sync(~0U, warp() / group_warps * group_warps, 0);
  if (leader >= warps) return;

  for (int turn = 0; first + leader < tasks; first += gridDim.x * warps, turn ^= 1) {
    const Task task(tiles[turn][warp()], op.rows, index_at(first));
    Task::fetch(tiles[turn ^ 1][warp()], op.rows, index_at(first + gridDim.x * warps), terms,
                fetched);
    Rows sums[gates] = {};
    if (op.addend != nullptr) {
#pragma unroll
      for (int i = 0; i < 2 * gates; ++i) {
        const auto at =
            task.row(i % 2).in_rows(op.shape.gates * Hidden, gate_of(op, i / 2) * Hidden);
        sums[i / 2].set(i % 2, at.load(op.addend));
      }
    }
    const Quad* slab = weights;
    const auto add_slabs = [&]<int Slabs>(const Fragment* columns) {
      Quad operands[2 * Slabs];
#pragma unroll
      for (int j = 0; j < 2 * Slabs; ++j) operands[j] = Arithmetic::by_columns(columns[j]);
      Rows::template add_products<Slabs>(sums, operands, slab, gate_quads);
      slab += Slabs * Rows::slab_quads;
    };
    auto inputs = task.inputs(op.inputs, op.shape.inputs, 0);
    const Rows own = Kind == Stage::gru_start ? Rows{} : task.own_rows(terms[0].source);
    for (int i = 0; i < op.shape.input_slabs(); i += 2) {
      if (i > 0) inputs = task.inputs(op.inputs, op.shape.inputs, 16 * i);
      add_slabs.template operator()<1>(inputs.at);
      if (i + 1 < op.shape.input_slabs()) add_slabs.template operator()<1>(inputs.at + 2);
    }
    if constexpr (Kind != Stage::gru_start) {
      int2 sources = {};
      const auto add_term = [&](const Rows& rows, int following) {
        if (following < op.term_count) sources = task.sources(terms, following);
        add_slabs.template operator()<Rows::slabs>(rows.at);
      };
      add_term(own, 1);
      for (int k = 1; k < op.term_count; ++k) add_term(task.term(terms, k, sources), k + 1);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      finish_forward(Kind, op.arrays, task.row(half),
                     [&](int i) { return sums[i == 0 ? 0 : gates - 1].get(half); });
    }
  }
  finish_copies_to_shared();
}

/// A thread writes one quad.
template <class Arithmetic, int Hidden>
__global__ void pack_kernel(const __grid_constant__ PackGates op) {
  using Rows = Rows16<Arithmetic, Hidden>;
  await_previous_kernel();

  const int gate = blockIdx.x / slabs_per_gate(op.shape);
  const int slab = blockIdx.x % slabs_per_gate(op.shape);
  const int term = (slab - op.shape.input_slabs()) / Rows::slabs;
  const int out = Rows::channel(warp(), lane_g());
  float values[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int column = 2 * lane_t() + i % 2;
    if (slab < op.shape.input_slabs()) {
      values[i] = input_weight_of(op, gate, 16 * slab + 8 * (i / 2) + column, out);
      continue;
    }
    const int in = Rows::channel((slab - op.shape.input_slabs()) % Rows::slabs * 2 + i / 2, column);
    values[i] = term < op.shape.terms ? state_weight_of(op, gate, term, in, out)
                                      : state_weight_of(op, gate, term - op.shape.terms, out, in);
  }
  const auto quad = Arithmetic::quad(values[0], values[1], values[2], values[3]);
  constexpr int words = sizeof quad / 4;
  auto* fragment = reinterpret_cast<std::uint32_t*>(op.packed) +
                   (blockIdx.x * Rows::fragments + warp()) * words * 32;
#pragma unroll
  for (int i = 0; i < words; ++i) fragment[32 * i + lane()] = (&quad.x)[i];
}

}  // namespace

std::size_t forward_shared_bytes(const GateShape& shape, int gates, bool bf16) {
  return gates * (16 * shape.input_slabs() + shape.terms * shape.hidden) * shape.hidden *
         (bf16 ? 2 : 4);
}

void launch_forward(const GateStage& op, Queue queue) {
  const std::int64_t tasks = task_count(op.rows);
  const int most_blocks = queue.kernels.multiprocessors();
  // A small op spreads over every multiprocessor.
  const int warps = std::min<std::int64_t>(most_warps, (tasks + most_blocks - 1) / most_blocks);
  const unsigned blocks = std::min<std::int64_t>(most_blocks, (tasks + warps - 1) / warps);
  const int gates = gate_count(op.stage);
  select_rows(queue.bf16, op.shape.hidden, [&]<class A, int H>(Rows16<A, H>) {
    using enum Stage;
    constexpr std::array kernels = {
        forward_kernel<A, H, gru_start>, forward_kernel<A, H, gru_gates>,
        forward_kernel<A, H, gru_blend>, forward_kernel<A, H, lstm_input>,
        forward_kernel<A, H, lstm_output>};
    launch_early<true>(kernels.at(static_cast<int>(op.stage)), blocks, 32 * most_warps,
                       forward_shared_bytes(op.shape, gates, queue.bf16), queue, op, warps);
  });
}

void launch(const PackGates& op, Queue queue) {
  select_rows(queue.bf16, op.shape.hidden, [&]<class A, int H>(Rows16<A, H>) {
    launch_early(pack_kernel<A, H>, op.shape.gates * slabs_per_gate(op.shape),
                 Rows16<A, H>::slab_quads, 0, queue, op);
  });
}

}  // namespace halograph::kernels::cuda
