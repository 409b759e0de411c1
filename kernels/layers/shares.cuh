#pragma once

#include <halograph/kernels/layer_ops.hpp>

#include "cuda/threads.cuh"

/// Sums over all rows. Each block writes its *share* of an op's totals, one total after another,
/// and a second kernel adds those up.
namespace halograph::kernels::cuda {

/// The multiprocessors that launches are sized for. Being fixed, it keeps the order of sums.
constexpr int usual_processors = 132;

[[nodiscard]] HALOGRAPH_ANYWHERE int share_size(const Totals& totals) {
  return totals[0].count + totals[1].count + totals[2].count + totals[3].count;
}

constexpr int most_totals = 18;
[[nodiscard]] float* room_for_shares(std::span<const Total> totals, int blocks, Queue queue);
void add_shares(const float* shares, int blocks, std::span<const Total> totals, Queue queue);

}  // namespace halograph::kernels::cuda
