#pragma once

#include <halograph/models/network.hpp>
#include <halograph/tasks/impute/impute.hpp>

namespace halograph {

/// The parameter with a row for each node. Only a model of one series has it.
inline constexpr const char* imputer_embedding = "nodes.weight";

/// The network for the batches of `GapWindows`. `nodes` is the first sequence's placement.
[[nodiscard]] std::unique_ptr<Network> make_imputing_network(const Imputer& model,
                                                             const Placement& nodes);

}  // namespace halograph
