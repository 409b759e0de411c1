#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include <halograph/graph/normalise.hpp>
#include <halograph/graph/shard.hpp>

namespace halograph {

/// A sparse matrix's entries on the host, in any order. No weights means a pattern alone.
struct Coordinates {
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> columns;
  std::vector<double> weights;

  /// Leaves out a weight of 0.
  void add(std::int32_t row, std::int32_t column, double weight);
};

/// One shard's part of a normalised graph matrix, or of its transpose.
struct ShardMatrix {
  Coordinates local;     ///< Owned rows from owned rows.
  Coordinates incoming;  ///< Owned rows from gathered halo rows.
  Coordinates outgoing;  ///< Partial sums for peers' rows, from owned rows.
};

/// Along the edges, a product gathers the shard's `sources` halo and returns its `targets` halo.
/// Against them it is the other way round. `owned` are the shard's nodes.
[[nodiscard]] ShardMatrix shard_matrix(const Shard& shard, std::span<const NodeId> owned,
                                       const Coefficients& coefficients, bool against_edges);

}  // namespace halograph
