#pragma once

#include <halograph/graph/shard.hpp>
#include <halograph/parallel/row_index.hpp>
#include <halograph/parallel/sparse_block.hpp>

namespace halograph {

/// A shard's edges on the device, for layers that compute something for each.
struct EdgeLists {
  /// The edges as a matrix without weights, with a row for each node at one of their ends.
  struct Pattern {
    RowIndex order;  ///< The edge of each entry.
    Buffer row_of;
    SparseBlock block;
  };

  EdgeLists(Context& ctx, const Shard& shard);

  RowIndex sources;
  RowIndex targets;
  Pattern by_target;
  Pattern by_source;
};

}  // namespace halograph
