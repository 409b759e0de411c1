#include <algorithm>

#include "cell_arithmetic.hpp"
#include "cuda/launchers.hpp"
#include "resident/plan.hpp"

namespace halograph::kernels::cuda {
namespace {

StagePlan plan_of(const ResidentProduct& op) {
  const GateShape& shape = op.shape;
  StagePlan plan{
      .gates = gate_count(op.stage),
      .out_chunks = op.transposed ? shape.term_chunks() : shape.gate_chunks(),
      .gate_chunks = shape.gate_chunks(),
      .chunks = op.transposed ? op.gates.count * shape.gate_chunks() : shape.term_chunks(),
      .first_term = op.terms.count - shape.terms,
      .input_slabs = op.transposed ? 0 : shape.input_slabs(),
      .factor = reinterpret_cast<const float*>(factor_in(op.packed, shape))};
  if (op.terms.count == 0) plan.chunks = 0;
  plan.chunk_of_term = 65536 / std::max(op.terms.count, 1) + 1;
  plan.term_slabs = plan.chunks * shape.chunk_slabs();
  const int all = plan.gates * plan.out_chunks;
  plan.panels = all > 2 ? 4 : all;
  plan.passes = groups_for(all, plan.panels);
  if (op.stage == Stage::inputs_back) {
    plan.term_slabs = 0;
    plan.panels = plan.passes = plan.first_term = 1;
  }
  const std::byte* shared = nullptr;
  for (int k = 1; k < op.terms.count; ++k) {
    const TileTerm& term = op.terms.each.at(k);
    if (term.matrix == nullptr || term.source == shared) continue;
    plan.shares |= shared == nullptr && term.source == op.terms.each[0].source ? 1 : 1U << k;
    shared = term.source;
  }
  if (op.transposed) plan.gate_of_chunk = 256 / plan.gate_chunks + 1;

  const int slab_bytes = buffer_bytes(shape.chunk()) / buffer_slabs;
  const auto places = [&](const std::byte* slabs, const auto& slab_of) -> PanelPlaces {
    const int first = slab_of(op.gates.first, 0);
    return {slabs + first * slab_bytes, (slab_of(op.gates.at(1), 0) - first) * slab_bytes,
            (slab_of(op.gates.first, 1) - first) * slab_bytes};
  };
  plan.of_terms = places(op.packed, [&](int gate, int chunk) {
    return op.transposed ? shape.transposed_panel(gate, chunk)
                         : shape.panel(gate, chunk) + shape.input_slabs();
  });
  plan.of_inputs = places(input_slabs_in(op.packed, shape), [&](int gate, int chunk) {
    return 2 * (gate * shape.gate_chunks() + chunk) * shape.input_slabs();
  });
  return plan;
}

}  // namespace

bool all_run_at_once(int blocks, int batch, const KernelLimits& kernels) {
  // Clusters cannot fill every multiprocessor.
  return std::int64_t{batch} * blocks <= kernels.multiprocessors() * (blocks <= 2 ? 4 : 3) / 4;
}

void launch(std::span<const ResidentProduct> ops, Queue queue) {
  const TileRows& rows = ops[0].terms.rows;
  if (rows.count == 0 || rows.batch == 0) return;
  ResidentLaunch all{.nodes = rows.owned, .batch = rows.batch, .tiles = rows.count};
  // Each op chooses its kernel by itself, so that its bits do not depend on its neighbours.
  while (!ops.empty()) {
    const int teams = teams_in_a_block(ops[0], queue.kernels);
    for (all.count = 0; !ops.empty() && teams_in_a_block(ops[0], queue.kernels) == teams;
         ops = ops.subspan(1))
      all.stages[all.count++] = {plan_of(ops[0]), ops[0]};
    teams > 0 ? launch_teams(all, teams, queue) : launch_warps(all, queue);
  }
}

}  // namespace halograph::kernels::cuda
