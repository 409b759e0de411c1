#include <halograph/graph/edge_tables.hpp>

namespace halograph {

EdgeEnds::EdgeEnds(const Snapshot& snapshot, const Partition& partition)
    : rows_(2 * snapshot.edges().size()) {
  const EdgeView& edges = snapshot.edges();
  const std::int64_t count = std::ssize(edges);
  for_each_range(count, count, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i) {
      rows_[i] = LocalId{number(partition.global(edges.sources()[i]))};
      rows_[count + i] = LocalId{number(partition.global(edges.targets()[i]))};
    }
  });
  source = rows_.first(count);
  target = rows_.last(count);
}

std::int64_t EdgeTables::extent(Axis axis) const {
  return std::array<std::int64_t, 4>{1, edges, source_rows, target_rows}.at(static_cast<int>(axis));
}

std::vector<CsrRoom> EdgeTables::rooms() const {
  std::vector<CsrRoom> all;
  all.reserve(tables);
  for (const auto& [rows, columns] : axes) all.push_back({extent(rows), edges});
  return all;
}

std::vector<HostCsr> EdgeTables::build(const EdgeEnds& ends, std::byte* memory) const {
  const std::vector<CsrRoom> sizes = rooms();
  std::vector<HostCsr> built(tables);
  // Tables must be made in their order.
  const auto next = [&](Table table) {
    return std::exchange(memory, memory + sizes[table].bytes());
  };
  const auto grouped = [&](Table table, std::span<const LocalId> rows) {
    built[table] = build_csr(sizes[table], next(table), [&](const auto& add) {
      for (std::int32_t i = 0; i < edges; ++i) add(number(rows[i]), i, unit_weight);
    });
    return built[table].csr;
  };
  const auto written = [&](Table table, const auto& offset_of, const auto& write) {
    const CsrRoom& room = sizes[table];
    const CsrRoom::Places places = room.place(next(table));
    if (room.rows == 0) return;
    for (std::int32_t row = 0; row <= room.rows; ++row) places.offsets[row] = offset_of(row);
    for (std::int32_t i = 0; i < edges; ++i) write(places.columns, i);
    built[table] = finish_csr(room, places, {places.offsets, places.offsets + room.rows + 1});
  };
  const auto one_row = [&](std::int32_t row) { return static_cast<std::int32_t>(row * edges); };
  const auto rows_of = [](const kernels::Csr& like) {
    return [offsets = like.offsets](std::int32_t row) { return offsets[row]; };
  };
  const auto ends_in = [](std::span<const LocalId> rows, const std::int32_t* order) {
    return [rows, order](std::int32_t* columns, std::int32_t i) {
      columns[i] = number(rows[order != nullptr ? order[i] : i]);
    };
  };
  written(sources, one_row, ends_in(ends.source, nullptr));
  written(targets, one_row, ends_in(ends.target, nullptr));
  const kernels::Csr out = grouped(edges_out, ends.source);
  const kernels::Csr in = grouped(edges_in, ends.target);
  written(neighbours_out, rows_of(out), ends_in(ends.target, out.columns));
  written(neighbours_in, rows_of(in), ends_in(ends.source, in.columns));
  written(sorted_targets, one_row, ends_in(ends.target, in.columns));
  written(entry_in, std::identity(),
          [&](std::int32_t* columns, std::int32_t i) { columns[in.columns[i]] = i; });
  return built;
}

}  // namespace halograph
