#pragma once

#include <halograph/core/op.hpp>
#include <halograph/nn/filter.hpp>

namespace halograph {

/// `terms` has x in its first columns, and gets the filter's other terms beside them.
void expand_in_place(const DeviceGraph& graph, Filter filter, kernels::View terms,
                     std::int64_t batch);
/// Its adjoint: `terms` has each term's gradient, and gets x's in its first columns.
void contract_in_place(const DeviceGraph& graph, Filter filter, kernels::View terms,
                       std::int64_t batch);

}  // namespace halograph
