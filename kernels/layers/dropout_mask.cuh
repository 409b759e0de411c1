#pragma once

#include <halograph/kernels/array_ops.hpp>
#include <halograph/kernels/random.hpp>

#include "layers/fragments.cuh"

namespace halograph::kernels::cuda {

/// The draws of the op `Dropout`, for a kernel that does more. Eight threads share a row.
struct DropoutMask {
  /// What a row's draws depend on.
  struct Row {
    std::uint64_t seed;
    std::int64_t outer;
  };

  DropoutMask() = default;
  /// From a call's last two inputs and five numbers. Its first input has the rows.
  explicit DropoutMask(const KernelCall& call) {
    const auto numbers = call.numbers.end() - 5;
    const auto whole = [&](int i) { return static_cast<std::int64_t>(numbers[i]); };
    least = static_cast<unsigned>(static_cast<float>(numbers[0]) * (1U << bits_each));
    scale = 1 / static_cast<float>(1 - numbers[0]);
    keys = {.seed = static_cast<std::uint64_t>(whole(1)) << 32U | whole(2),
            .step = reinterpret_cast<std::int64_t*>(call.inputs.end()[-2].data),
            .node_keys = reinterpret_cast<std::int64_t*>(call.inputs.end()[-1].data),
            .nodes = call.inputs[0].shape.end()[-3],
            .batch = call.inputs[0].shape.end()[-2],
            .first_sample = whole(3),
            .sample_stride = whole(4)};
  }

  [[nodiscard]] __device__ bool drops() const { return least > 0; }

  [[nodiscard]] __device__ __forceinline__ Row row(std::int64_t index) const {
    if (!drops() || keys.nodes * keys.batch == 0) return {};
    const auto [block, sample] = split(index, keys.batch);
    const auto [outer, node] = split(block, keys.nodes);
    const std::uint64_t bits = mix(mix(keys.seed, *keys.step), keys.node_keys[node]);
    return {mix(bits, keys.first_sample + sample * keys.sample_stride), outer};
  }

  /// Writes 1 for each column that is kept, and 0 for the others. It may write two more.
  __device__ __forceinline__ void draw(const Row& row, int cols, std::uint8_t* kept) const {
    const int runs = (cols + 2) / 3;
#pragma unroll 3
    for (int run = threadIdx.x % 8; run < runs; run += 8) {
      std::uint64_t bits = mix(row.seed, row.outer * runs + run);
#pragma unroll
      for (int k = 0; k < 3; ++k, bits >>= bits_each)
        kept[run + k * runs] = static_cast<unsigned>(bits) % (1U << bits_each) >= least;
    }
  }

  static constexpr unsigned bits_each = 21;
  unsigned least = 0;
  float scale = 1;  ///< Of what is kept.
  RandomKeys keys;
};

}  // namespace halograph::kernels::cuda
