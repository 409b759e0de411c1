#pragma once

#include <cstdint>
#include <vector>

namespace halograph {

/// Says that the shard of node `reader` needs one of the rows of another node.
struct RowUse {
  std::int64_t row = 0;  ///< 2 * node where it is gathered, and 2 * node + 1 where it is summed.
  std::int32_t reader = 0;

  auto operator<=>(const RowUse&) const = default;
};

/// METIS minimises cut edges, but an exchange pays for each row once a shard. This moves single
/// nodes wherever that saves rows, unless that takes a shard more than 5% over its share of nodes
/// or load, or a large one 0.5%.
void shrink_halos(std::vector<RowUse> uses, const std::vector<std::int64_t>& loads, int shards,
                  std::vector<std::int32_t>& owners);

}  // namespace halograph
