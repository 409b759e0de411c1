#pragma once

#include <cstdint>
#include <vector>

#include "undirected.hpp"

namespace halograph {

/// Each node's shard, by equal runs of a breadth-first order.
std::vector<std::int32_t> cut_in_runs(const Undirected& graph, int shards);

/// Each node's shard, balancing both the count of nodes and their `loads`.
std::vector<std::int32_t> metis_cut(const Undirected& graph, const std::vector<std::int64_t>& loads,
                                    int shards);

}  // namespace halograph
