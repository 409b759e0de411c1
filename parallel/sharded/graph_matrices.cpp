#include <algorithm>

#include <halograph/parallel/rows.hpp>

#include "sharded/device_graph_data.hpp"

/// A device graph's normalised matrices, in compressed rows and in tiles.
namespace halograph {

Halos DeviceGraph::Data::halos(Matrix matrix) {
  const Halos& along = halos();
  return against_edges(matrix.first, matrix.second) ? Halos{along.returned, along.gathered} : along;
}

ShardMatrix DeviceGraph::Data::host_matrix(Matrix matrix) const {
  const Partition& partition = placement.partition();
  return {*snapshot,         partition,
          context().shard(), partition.shards() > 1 ? shard.get() : nullptr,
          matrix.first,      against_edges(matrix.first, matrix.second)};
}

/// The graphs all have one store, or none. Their matrices are built side by side into one slab.
void DeviceGraph::Data::build_blocks(const std::vector<Data*>& graphs, Matrix matrix,
                                     Built& unkept) const {
  Context& ctx = context();
  std::vector<ShardMatrix::Rooms> rooms;
  std::vector<std::size_t> starts;
  rooms.reserve(graphs.size());
  starts.reserve(graphs.size());
  std::size_t bytes = 0;
  for (const Data* graph : graphs) {
    starts.push_back(bytes);
    rooms.push_back(graph->host_matrix(matrix).rooms(ctx.element_bytes()));
    for (const CsrRoom& room : rooms.back()) bytes += room.bytes();
  }
  DeviceStore* const shared = graphs[0]->store.get();
  const Slab slab(ctx, bytes, shared);
  std::vector<std::array<HostCsr, ShardMatrix::blocks>> built(graphs.size());
  for_each_task(std::ssize(graphs), work_of(graphs), [&](std::int64_t i) {
    built[i] = graphs[i]->host_matrix(matrix).build(rooms[i], slab.host() + starts[i]);
  });
  slab.upload();
  const bool keep = shared == nullptr || slab.in_store() || shared->has_one_graph();
  for (std::size_t i = 0; i < graphs.size(); ++i) {
    ShardBlocks& own = keep ? graphs[i]->blocks[matrix] : unkept[graphs[i]];
    for (std::size_t block = 0; block < own.size(); ++block)
      own[block] = {slab, std::move(built[i][block])};
  }
}

Propagator DeviceGraph::Data::make_propagator(Matrix matrix) {
  const Halos own_halos = halos(matrix);
  const std::vector<Data*> all = leaves();
  std::map<const DeviceStore*, std::vector<Data*>> lacking;
  for (Data* leaf : all) {
    if (!leaf->blocks.contains(matrix)) lacking[leaf->store.get()].push_back(leaf);
  }
  Built unkept;
  for (auto& [unused, graphs] : lacking) build_blocks(distinct(std::move(graphs)), matrix, unkept);

  std::vector<const ShardBlocks*> each;
  Renumbering rows;
  each.reserve(all.size());
  rows.shifts.reserve(all.size());
  for (std::int64_t row = 0; const Data* leaf : all) {
    const auto kept = leaf->blocks.find(matrix);
    each.push_back(kept != leaf->blocks.end() ? &kept->second : &unkept.at(leaf));
    rows.shifts.push_back(static_cast<std::int32_t>(row));
    row += leaf->placement.rows();
  }
  return {context(), each, rows, own_halos};
}

const Propagator& DeviceGraph::propagator(Normalisation normalisation, bool transposed) const {
  return cached(data_->whole().propagators, {normalisation, transposed}, [&] {
    return data_->make_propagator({normalisation, transposed});
  });
}

bool DeviceGraph::has_tiles() const {
  if (!data_->snapshot) return data_->parts.size() == 1 && data_->parts[0].has_tiles();
  return cached(data_->whole().has_tiles,
                [&] { return tiles_pay(snapshot(), placement().partition()); });
}

const TiledFilter& DeviceGraph::tiled(Filter filter, bool transposed) const {
  if (data_->parts.size() == 1) return data_->parts[0].tiled(filter, transposed);
  if (!data_->snapshot) throw Error("a batch of several graphs has no tiles");
  return cached(data_->whole().filters, {filter, transposed}, [&] {
    std::ignore = data_->halos();
    const auto matrix_of = [&](Normalisation of) { return data_->host_matrix({of, transposed}); };
    const auto halos_of = [&](Normalisation of) { return data_->halos({of, transposed}); };
    return TiledFilter(context(), tile_filter(matrix_of, filter, context().device().is_gpu()),
                       filter, halos_of);
  });
}

Tensor propagate(const DeviceGraph& graph, Normalisation normalisation, const Tensor& x) {
  graph.placement().require_features("propagate", x);
  return on_rows(x, [&](const Tensor& own) {
    Result result("propagate", {own}, own.shape());
    const std::int64_t batch = own.dim(1);
    graph.propagator(normalisation).multiply({batch, own.view(), {result.view()}});
    return result.with_backward(
        [graph, normalisation, batch, d_x = Gradient(own)](kernels::View up) {
          graph.propagator(normalisation, true).multiply({batch, up, d_x.destination()});
        });
  });
}

}  // namespace halograph
