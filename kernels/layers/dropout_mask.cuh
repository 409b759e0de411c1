#pragma once

#include <halograph/kernels/array_ops.hpp>
#include <halograph/kernels/random.hpp>

#include "anywhere.hpp"

namespace halograph::kernels::cuda {

/// The draws of the op `Dropout`, for a kernel that does more. A row of `runs_for(cols)` *runs*
/// takes one random number for each, which decides three columns that lie so many apart.
struct DropoutMask {
  /// What a row's draws depend on.
  struct Row {
    std::uint64_t seed;
    std::int64_t outer;
  };

  DropoutMask(float rate, const RandomKeys& own)
      : least(static_cast<unsigned>(rate * (1U << bits_each))), scale(1 / (1 - rate)), keys(own) {}

  [[nodiscard]] __device__ bool drops() const { return least > 0; }
  [[nodiscard]] __device__ static int runs_for(int cols) { return (cols + 2) / 3; }

  [[nodiscard]] __device__ __forceinline__ Row row(std::int64_t index) const {
    if (!drops() || keys.nodes * keys.batch == 0) return {};
    const auto [block, sample] = split(index, keys.batch);
    const auto [outer, node] = split(block, keys.nodes);
    const std::uint64_t bits = mix(mix(keys.seed, *keys.step), keys.node_keys[node]);
    return {mix(bits, keys.first_sample + sample * keys.sample_stride), outer};
  }

  /// Calls `decide(k, kept)` for column `run + k * runs`, which may be past the last.
  template <class Decide>
  __device__ __forceinline__ void draw_run(const Row& row, int runs, int run,
                                           const Decide& decide) const {
    std::uint64_t bits = mix(row.seed, row.outer * runs + run);
#pragma unroll
    for (int k = 0; k < 3; ++k, bits >>= bits_each)
      decide(k, static_cast<unsigned>(bits) % (1U << bits_each) >= least);
  }

  static constexpr unsigned bits_each = 21;
  unsigned least;
  float scale;  ///< Of what is kept.
  RandomKeys keys;
};

}  // namespace halograph::kernels::cuda
