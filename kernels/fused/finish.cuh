#pragma once

#include "cell_arithmetic.hpp"
#include "fused/fragments.cuh"

namespace halograph::kernels::cuda {

/// Applies the op's stage, which is among those listed, to the panels of a task's product, or to
/// those of its first `Chunks`.
template <int Chunks, Stage Kind, Stage... Others, class Task, int Panels>
__device__ __forceinline__ void finish(const TileProduct& op, const Task& task,
                                       const typename Task::Rows (&sums)[Panels], int channels,
                                       int first_chunk) {
  if constexpr (sizeof...(Others) > 0) {
    if (op.stage != Kind) return finish<Chunks, Others...>(op, task, sums, channels, first_chunk);
  }
  constexpr int gates = gate_count(Kind);
  constexpr int chunks = std::min(Chunks, Panels / gates);
#pragma unroll
  for (int i = 0; i < 2 * chunks; ++i) {
    const auto at = task.row(i % 2, channels, first_chunk + i / 2);
    const auto product = [&](int gate) { return sums[(i / 2 * gates + gate) % Panels].get(i % 2); };
    if constexpr (runs_backward(Kind)) {
      finish_backward(Kind, op.arrays, at, product(0));
    } else {
      finish_forward(Kind, op.arrays, at, product);
    }
  }
}

template <int Chunks, class Task, int Panels>
__device__ __forceinline__ void finish_any(const TileProduct& op, const Task& task,
                                           const typename Task::Rows (&sums)[Panels], int channels,
                                           int first_chunk) {
  using enum Stage;
  finish<Chunks, gru_gates, gru_blend, gru_candidate_back, last_back, lstm, plain, gru_start>(
      op, task, sums, channels, first_chunk);
}

}  // namespace halograph::kernels::cuda
