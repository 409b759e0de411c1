#include "sharded/edge_lists.hpp"

namespace halograph {
namespace {

EdgeLists::Pattern pattern_of(Context& ctx, const std::vector<LocalId>& rows,
                              const std::vector<LocalId>& columns, std::int64_t count) {
  const CsrRoom room{count, std::ssize(rows)};
  const Slab slab(ctx, room.bytes());
  HostCsr built = build_csr(room, slab.host(), [&](const auto& add) {
    for (std::int32_t i = 0; i < std::ssize(rows); ++i) add(number(rows[i]), i, unit_weight);
  });
  // The columns hold each entry's edge at first.
  std::int32_t* const entries = room.place(slab.host()).columns;
  std::vector<LocalId> order(rows.size());
  std::vector<LocalId> row_of(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    order[i] = LocalId{entries[i]};
    row_of[i] = rows[entries[i]];
    entries[i] = number(columns[entries[i]]);
  }
  slab.upload();
  return {{ctx, order, std::ssize(order)}, ctx.upload(row_of), {slab, std::move(built)}};
}

}  // namespace

EdgeLists::EdgeLists(Context& ctx, const Shard& shard)
    : sources(ctx, shard.source, shard.owned + std::ssize(shard.sources.halo)),
      targets(ctx, shard.target, shard.owned + std::ssize(shard.targets.halo)),
      by_target(pattern_of(ctx, shard.target, shard.source, targets.rows())),
      by_source(pattern_of(ctx, shard.source, shard.target, sources.rows())) {}

}  // namespace halograph
