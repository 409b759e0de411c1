#include "sharded/edge_lists.hpp"

#include <algorithm>

namespace halograph {
namespace {

EdgeLists::Pattern pattern_of(Context& ctx, const std::vector<LocalId>& rows,
                              const std::vector<LocalId>& columns, std::int64_t count) {
  std::vector<LocalId> order(rows.size());
  for (std::int32_t i = 0; i < std::ssize(order); ++i) order[i] = LocalId{i};
  std::stable_sort(order.begin(), order.end(), [&](LocalId a, LocalId b) {
    return std::pair(rows[number(a)], columns[number(a)]) <
           std::pair(rows[number(b)], columns[number(b)]);
  });
  Coordinates entries;
  for (const LocalId edge : order) {
    entries.rows.push_back(number(rows[number(edge)]));
    entries.columns.push_back(number(columns[number(edge)]));
  }
  return {{ctx, order, std::ssize(order)},
          ctx.upload(entries.rows),
          SparseBlock::with_all_rows(ctx, entries, count)};
}

}  // namespace

EdgeLists::EdgeLists(Context& ctx, const Shard& shard)
    : sources(ctx, shard.source, shard.owned + std::ssize(shard.sources.halo)),
      targets(ctx, shard.target, shard.owned + std::ssize(shard.targets.halo)),
      by_target(pattern_of(ctx, shard.target, shard.source, targets.rows())),
      by_source(pattern_of(ctx, shard.source, shard.target, sources.rows())) {}

}  // namespace halograph
