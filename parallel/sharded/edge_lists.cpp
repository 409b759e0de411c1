#include "sharded/edge_lists.hpp"

namespace halograph {
namespace {

using enum EdgeTables::Table;

std::array<SparseBlock, EdgeTables::tables> join_tables(
    Context& ctx, const std::vector<const std::vector<SparseBlock>*>& parts,
    const std::vector<EdgeTables>& sizes) {
  const auto shifts_along = [&](EdgeTables::Axis axis) {
    Renumbering along;
    along.shifts.reserve(sizes.size());
    for (std::int64_t first = 0; const EdgeTables& size : sizes)
      along.shifts.push_back(
          static_cast<std::int32_t>(std::exchange(first, first + size.extent(axis))));
    return along;
  };
  std::array<SparseBlock, EdgeTables::tables> joined;
  std::vector<const SparseBlock*> each(parts.size());
  for (std::size_t table = 0; table < joined.size(); ++table) {
    for (std::size_t i = 0; i < parts.size(); ++i) each[i] = &(*parts[i])[table];
    const auto [rows, columns] = EdgeTables::axes.at(table);
    joined.at(table) =
        SparseBlock::join(ctx, each, shifts_along(rows), shifts_along(columns), false);
  }
  return joined;
}

EdgeTables total_of(const std::vector<EdgeTables>& sizes) {
  EdgeTables total;
  for (const auto& [edges, source_rows, target_rows] : sizes)
    total = {total.edges + edges, total.source_rows + source_rows, total.target_rows + target_rows};
  return total;
}

}  // namespace

EdgeLists::EdgeLists(Context& ctx, const std::vector<const std::vector<SparseBlock>*>& parts,
                     const std::vector<EdgeTables>& sizes)
    : EdgeLists(ctx, join_tables(ctx, parts, sizes), total_of(sizes)) {}

EdgeLists::EdgeLists(Context& ctx, const Tables& all, const EdgeTables& size)
    : sources(ctx, all[EdgeTables::sources], all[edges_out], size.source_rows),
      targets(ctx, all[EdgeTables::targets], all[edges_in], size.target_rows),
      by_target{all[neighbours_in], all[edges_in]},
      by_source{all[neighbours_out], all[edges_out]},
      target_order(ctx, all[edges_in], all[entry_in], size.edges),
      sorted_targets(all[EdgeTables::sorted_targets]) {}

}  // namespace halograph
