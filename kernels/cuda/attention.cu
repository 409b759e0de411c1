#include "attention.hpp"
#include "cuda/launchers.hpp"
#include "cuda/teams.cuh"

namespace halograph::kernels::cuda {
namespace {

enum class Pass { forward, to_targets, to_sources };

/// Threads past the last row have no channels, but still take part in the shuffles.
template <Pass Which, int Width, class Op>
__global__ void attention_kernel(const __grid_constant__ Op op, std::int64_t count, int lanes,
                                 int runs) {
  await_previous_kernel();
  const auto [index, lane] = split(thread_index(), lanes);
  const AttentionRow<float, Width> row(op.of, index);
  const Lanes team{lane, lanes, index < count ? runs : 0};
  if constexpr (Which == Pass::forward) row.attend(op.by_target, team);
  if constexpr (Which == Pass::to_targets) row.to_target(op, team);
  if constexpr (Which == Pass::to_sources) row.to_source(op, team);
}

template <Pass Which, class Op>
void launch_pass(const Op& op, std::int64_t nodes, bool wide, Queue queue) {
  const std::int64_t count = nodes * op.of.batch * op.of.heads;
  const int runs = op.of.values.cols / op.of.heads / (wide ? 8 : 1);
  if (count == 0) return;
  int lanes = 1;
  while (lanes < 32 && lanes < runs) lanes *= 2;
  launch_early(wide ? attention_kernel<Which, 8, Op> : attention_kernel<Which, 1, Op>,
               blocks_for(count * lanes), block_threads, 0, queue, op, count, lanes, runs);
}

}  // namespace

void launch(const Attend& op, Queue queue) {
  const bool wide = has_runs_of(8, op.of, {op.of.values, op.of.own, op.of.out});
  launch_pass<Pass::forward>(op, op.by_target.rows, wide, queue);
}

void launch(const AttendGradient& op, Queue queue) {
  const bool wide = has_runs_of(8, op.of, {op.of.values, op.upstream, op.d_values, op.d_own});
  launch_pass<Pass::to_targets>(op, op.by_target.rows, wide, queue);
  launch_pass<Pass::to_sources>(op, op.by_source.rows, wide, queue);
}

}  // namespace halograph::kernels::cuda
