#pragma once

#include <halograph/nn/filter.hpp>

namespace halograph {

/// The width of a row of `input_terms`: the terms, then ones, to a multiple of 8.
[[nodiscard]] constexpr std::int64_t padded_width(std::int64_t terms) { return terms / 8 * 8 + 8; }

/// `[steps, nodes, batch, channels]` to `[steps, nodes, batch, padded_width]`. The first of the
/// ones takes a cell's bias. Inputs do not depend on the state, so all steps diffuse as one wide
/// row.
[[nodiscard]] Tensor input_terms(const DeviceGraph& graph, Filter filter, const Tensor& x);

}  // namespace halograph
