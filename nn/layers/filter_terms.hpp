#pragma once

#include <functional>

#include <halograph/core/op.hpp>
#include <halograph/nn/filter.hpp>

namespace halograph {

/// Where a filter's term k lies.
using TermAt = std::function<kernels::View(int)>;

/// For terms that lie side by side.
[[nodiscard]] TermAt side_by_side(kernels::View terms, Filter filter);

/// Finds the filter's other terms from the first, by sparse products.
void expand_in_place(const DeviceGraph& graph, Filter filter, const TermAt& at, std::int64_t batch,
                     bool transposed = false);

/// Its adjoint. The first term gets the others' share of its gradient, and is overwritten unless it
/// `has_own`. Unless `transposed`, that is the sum over k of the filter's term k of array k.
void contract_in_place(const DeviceGraph& graph, Filter filter, const TermAt& at,
                       std::int64_t batch, bool has_own = true, bool transposed = true);

/// Whether the filter's hops may be taken in tiles, on tensor cores. The same on all shards.
[[nodiscard]] bool hops_in_tiles(const DeviceGraph& graph, Filter filter);

}  // namespace halograph
