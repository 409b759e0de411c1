#pragma once

#include <halograph/datasets/snapshots.hpp>

namespace halograph {

/// Other numbers for the edges' types, and another order of their features. An empty list changes
/// nothing.
struct EdgeOrder {
  std::vector<std::int32_t> types{};     ///< The new number of each old one.
  std::vector<std::int32_t> features{};  ///< The old place of each new one.
};

/// Snapshots that are in a file stay there, and are changed as they are read.
[[nodiscard]] Snapshots with_edge_order(const Snapshots& graphs, const EdgeOrder& order);

}  // namespace halograph
