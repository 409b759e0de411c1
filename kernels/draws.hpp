#pragma once

#include <halograph/kernels/array_ops.hpp>
#include <halograph/kernels/random.hpp>

#include "anywhere.hpp"

namespace halograph::kernels {

/// The random numbers of one row of `[..., nodes, batch]`.
struct RowDraws {
  [[nodiscard]] HALOGRAPH_ANYWHERE static RowDraws of(const RandomKeys& keys, std::int64_t row) {
    const auto [block, sample] = split(row, keys.batch);
    const auto [outer, node] = split(block, keys.nodes);
    const std::uint64_t bits =
        mix(mix(keys.seed, *keys.step), keys.node_keys != nullptr ? keys.node_keys[node] : node);
    return {mix(bits, keys.first_sample + sample * keys.sample_stride), outer};
  }

  /// Draw `index` of the `count` that each row takes.
  [[nodiscard]] HALOGRAPH_ANYWHERE std::uint64_t bits(std::int64_t index,
                                                      std::int64_t count) const {
    return mix(seed, outer * count + index);
  }

  std::uint64_t seed;
  std::int64_t outer;
};

/// What a dropout keeps. A row of `runs_for(cols)` *runs* takes one random number for each, which
/// decides three columns that lie so many apart.
struct DropoutMask {
  HALOGRAPH_ANYWHERE DropoutMask(float rate, const RandomKeys& own)
      : least(static_cast<unsigned>(rate * (1U << bits_each))), scale(1 / (1 - rate)), keys(own) {}

  [[nodiscard]] HALOGRAPH_ANYWHERE bool drops() const { return least > 0; }
  template <class Count>
  [[nodiscard]] HALOGRAPH_ANYWHERE static Count runs_for(Count cols) {
    return (cols + 2) / 3;
  }

  [[nodiscard]] HALOGRAPH_ANYWHERE RowDraws row(std::int64_t index) const {
    return drops() && keys.nodes * keys.batch > 0 ? RowDraws::of(keys, index) : RowDraws{};
  }

  /// Calls `decide(k, kept)` for column `run + k * runs`, which may be past the last.
  template <class Decide>
  HALOGRAPH_ANYWHERE void draw_run(const RowDraws& row, std::int64_t runs, std::int64_t run,
                                   const Decide& decide) const {
    const std::uint64_t bits = row.bits(run, runs);
    decide(0, part_keeps(bits, 0));
    decide(1, part_keeps(bits, 1));
    decide(2, part_keeps(bits, 2));
  }
  /// The same for one column.
  [[nodiscard]] HALOGRAPH_ANYWHERE bool keeps(const RowDraws& row, int runs, int col) const {
    const int k = (col >= runs ? 1 : 0) + (col >= 2 * runs ? 1 : 0);
    return part_keeps(row.bits(col - k * runs, runs), k);
  }
  [[nodiscard]] HALOGRAPH_ANYWHERE bool part_keeps(std::uint64_t bits, unsigned k) const {
    return static_cast<unsigned>(bits >> k * bits_each) % (1U << bits_each) >= least;
  }

  static constexpr unsigned bits_each = 21;
  unsigned least;
  float scale;  ///< Of what is kept.
  RandomKeys keys;
};

}  // namespace halograph::kernels
