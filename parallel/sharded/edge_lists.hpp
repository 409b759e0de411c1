#pragma once

#include <halograph/graph/edge_tables.hpp>
#include <halograph/parallel/row_index.hpp>
#include <halograph/parallel/sparse_block.hpp>

namespace halograph {

/// A shard's edges on the device, for layers that compute something for each.
struct EdgeLists {
  /// The edges as a matrix without weights, with a row for each node at one of their ends.
  struct Pattern {
    SparseBlock block;
    SparseBlock edges;  ///< The same rows, with each entry's edge for its column.
  };

  /// Joins the parts' tables, of which `sizes` are the extents. Several parts must have no halos.
  EdgeLists(Context& ctx, const std::vector<const std::vector<SparseBlock>*>& parts,
            const std::vector<EdgeTables>& sizes);

  RowIndex sources;
  RowIndex targets;
  Pattern by_target;
  Pattern by_source;
  RowIndex target_order;       ///< The edge of each entry of `by_target`.
  SparseBlock sorted_targets;  ///< Its columns are the row of each such entry.

 private:
  using Tables = std::array<SparseBlock, EdgeTables::tables>;
  EdgeLists(Context& ctx, const Tables& all, const EdgeTables& size);
};

}  // namespace halograph
