#pragma once

#include <halograph/nn/filter.hpp>

namespace halograph {

/// One step of GraphGru as a single tape entry, for any shape and precision.
/// `inputs` is a step of `input_terms`, and `weight` is `[terms * hidden + its width, 3 * hidden]`.
Tensor plain_gru_step(const DeviceGraph& graph, Filter filter, const Tensor& inputs,
                      const Tensor& state, const Tensor& weight, bool recompute);

/// The numbers that it keeps for each row until the backward pass, besides its state and two copies
/// of its inputs.
[[nodiscard]] constexpr std::int64_t plain_gru_keeps(std::int64_t terms, std::int64_t hidden) {
  return (2 * terms + 3) * hidden;
}

}  // namespace halograph
