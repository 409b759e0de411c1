
#include <halograph/graph/filter_tiles.hpp>
#include <halograph/kernels/first_failure.hpp>

namespace halograph {
namespace {

using kernels::tile_rows;

/// Two hops as one matrix save a pass over memory, but gather more rows. These are the limits, for
/// each row and each tile, within which that pays.
constexpr std::int64_t most_paths = 160;
constexpr std::int64_t most_blocks = 13;

bool few_blocks(const HostTiles& tiles) {
  return tiles.first_block.back() <= most_blocks * tiles.count();
}

/// Owned rows from `[owned rows | gathered halo rows | returned partial sums]`.
Coordinates with_received(ShardMatrix& matrix, std::int32_t owned, const HaloPlan& gathered,
                          const HaloPlan& returned) {
  Coordinates all = std::move(matrix.local);
  const Coordinates& incoming = matrix.incoming;
  for (std::size_t i = 0; i < incoming.rows.size(); ++i) {
    all.add(incoming.rows[i], owned + incoming.columns[i], incoming.weights[i]);
  }
  auto column = static_cast<std::int32_t>(owned + gathered.halo.size());
  for (const LocalId row : returned.shared) all.add(number(row), column++, 1);
  return all;
}

FilterTiles tile_filter(const FilterTiles::Source& source, Filter filter, bool transposed,
                        bool halves) {
  const Shard& shard = source.shard;
  FilterTiles result{
      {}, filter.hops == 2, std::vector<bool>((shard.owned + tile_rows - 1) / tile_rows)};
  const auto mark_readers = [&](const HostTiles& tiles) {
    for (std::int32_t tile = 0; tile < tiles.count(); ++tile) {
      if (tiles.reaches(tile, shard.owned)) result.on_boundary[tile] = true;
    }
  };
  for (int index = 0; index < filter.chains(); ++index) {
    const bool against = against_edges(filter.matrix(index), transposed);
    const HaloPlan& gathered = against ? shard.targets : shard.sources;
    const HaloPlan& returned = against ? shard.sources : shard.targets;
    ShardMatrix matrix = shard_matrix(shard, source.owned,
                                      normalise(source.snapshot, filter.matrix(index)), against);
    const RowMatrix one_hop(with_received(matrix, shard.owned, gathered, returned), shard.owned,
                            halves);

    FilterTiles::Chain& chain = result.chains.emplace_back();
    chain.one_hop = one_hop.tiles();
    chain.outgoing =
        RowMatrix(matrix.outgoing, static_cast<int>(returned.halo.size()), halves).tiles();
    for (const LocalId row : gathered.shared) result.on_boundary[number(row) / tile_rows] = true;
    for (const std::int32_t row : matrix.outgoing.columns)
      result.on_boundary[row / tile_rows] = true;
    result.composed = result.composed && few_blocks(chain.one_hop) &&
                      one_hop.two_hop_paths() <= most_paths * shard.owned;
    if (!result.composed) continue;
    const auto received = static_cast<std::int32_t>(gathered.halo.size() + returned.shared.size());
    chain.two_hops = one_hop.two_hop_tiles(received, filter.recurs(2));
    result.composed = few_blocks(chain.two_hops);
  }
  for (FilterTiles::Chain& chain : result.chains) {
    if (!result.composed) chain.two_hops = {};
    mark_readers(chain.one_hop);
    mark_readers(chain.two_hops);
  }
  return result;
}

}  // namespace

std::vector<FilterTiles> tile_filters(const std::vector<FilterTiles::Source>& sources,
                                      Filter filter, bool transposed, bool halves) {
  std::vector<FilterTiles> all(sources.size());
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (sources.size() > 8)
  for (std::size_t i = 0; i < sources.size(); ++i)
    failure.attempt([&] { all[i] = tile_filter(sources[i], filter, transposed, halves); });
  failure.rethrow();
  return all;
}

}  // namespace halograph
