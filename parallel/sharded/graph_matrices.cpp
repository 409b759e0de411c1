#include <algorithm>

#include <halograph/graph/deep_halo.hpp>
#include <halograph/parallel/rows.hpp>

#include "sharded/device_graph_data.hpp"

/// A device graph's edge tables, and its normalised matrices in compressed rows and in tiles.
namespace halograph {

/// The rows and edges from which one matrix keeps all threads busy.
constexpr std::int64_t work_for_all_threads = 1 << 20;

Halos DeviceGraph::Data::halos(Matrix matrix) {
  const Halos& along = halos();
  return against_edges(matrix.first, matrix.second) ? Halos{along.returned, along.gathered} : along;
}

const DeviceGraph::Data::DeepHalo& DeviceGraph::Data::deep_halo(Matrix matrix) {
  const bool against = against_edges(matrix.first, matrix.second);
  return cached(whole().deep_halos, against, [&] {
    Context& ctx = context();
    HaloPlan plan = plan_deep_halo(snapshot.value(), placement.partition(), ctx.shard(), against);
    plan.used = true;
    const std::vector<std::int64_t> nowhere(ctx.grid().shards + 1);
    Halos on_device{{ctx, plan, placement.rows()},
                    {ctx, {.routes = {nowhere, nowhere}}, placement.rows()}};
    return DeepHalo{std::move(plan), std::move(on_device)};
  });
}

ShardMatrix DeviceGraph::Data::host_matrix(Matrix matrix) const {
  const Partition& partition = placement.partition();
  return {*snapshot,         partition,
          context().shard(), partition.shards() > 1 ? shard.get() : nullptr,
          matrix.first,      against_edges(matrix.first, matrix.second),
          own.get()};
}

EdgeTables DeviceGraph::Data::edge_tables() const {
  const std::int64_t rows = placement.rows();
  if (!shard) return {std::ssize(snapshot->edges()), rows, rows};
  return {std::ssize(shard->edges), rows + std::ssize(shard->sources.halo),
          rows + std::ssize(shard->targets.halo)};
}

/// The graphs all have one store, or none.
void DeviceGraph::Data::build_in_one_slab(const std::vector<std::pair<Data*, Kind>>& wanted,
                                          Built& unkept) const {
  Context& ctx = context();
  std::vector<Data*> graphs;
  std::vector<std::vector<CsrRoom>> rooms;
  std::vector<std::size_t> starts;
  graphs.reserve(wanted.size());
  rooms.reserve(wanted.size());
  starts.reserve(wanted.size());
  std::size_t bytes = 0;
  for (const auto& [graph, kind] : wanted) {
    graphs.push_back(graph);
    starts.push_back(bytes);
    rooms.push_back(kind ? graph->host_matrix(*kind).rooms(ctx.element_bytes())
                         : graph->edge_tables().rooms());
    for (const CsrRoom& room : rooms.back()) bytes += room.bytes();
  }

  DeviceStore* const shared = graphs[0]->store.get();
  const Slab slab(ctx, bytes, shared);
  std::vector<std::vector<HostCsr>> built(wanted.size());
  // A few large matrices are faster one after another, each on all threads.
  const std::int64_t count = std::ssize(wanted);
  const std::int64_t work = work_of(graphs);
  const bool in_turn = count < host_threads() && work / count > work_for_all_threads;
  for_each_task(count, in_turn ? 0 : work, [&](std::int64_t i) {
    const auto& [graph, kind] = wanted[i];
    std::byte* const memory = slab.host() + starts[i];
    if (kind) {
      built[i] = graph->host_matrix(*kind).build(rooms[i], memory);
    } else {
      built[i] = graph->edge_tables().build(
          graph->shard ? EdgeEnds(*graph->shard)
                       : EdgeEnds(*graph->snapshot, graph->placement.partition()),
          memory);
    }
  });
  slab.upload();

  const bool keep = shared == nullptr || slab.in_store() || shared->has_one_graph();
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    ShardBlocks& held = keep ? graphs[i]->blocks[wanted[i].second] : unkept[wanted[i]];
    held.reserve(built[i].size());
    for (HostCsr& block : built[i]) held.emplace_back(slab, std::move(block));
  }
}

DeviceGraph::Data::Built DeviceGraph::Data::build_blocks(const std::vector<Data*>& graphs,
                                                         const std::vector<Kind>& kinds) const {
  std::map<const DeviceStore*, std::vector<std::pair<Data*, Kind>>> lacking;
  for (Data* graph : distinct(graphs)) {
    for (const Kind& kind : kinds) {
      if (!graph->blocks.contains(kind)) lacking[graph->store.get()].emplace_back(graph, kind);
    }
  }
  Built unkept;
  for (const auto& [unused, wanted] : lacking) build_in_one_slab(wanted, unkept);
  return unkept;
}

std::vector<const ShardBlocks*> DeviceGraph::Data::blocks_of(const std::vector<Data*>& graphs,
                                                             Kind kind, const Built& unkept) {
  std::vector<const ShardBlocks*> each;
  each.reserve(graphs.size());
  for (const Data* graph : graphs) {
    const auto kept = graph->blocks.find(kind);
    each.push_back(kept != graph->blocks.end() ? &kept->second : &unkept.at({graph, kind}));
  }
  return each;
}

void DeviceGraph::Data::make_propagators(const std::vector<Matrix>& matrices) {
  std::vector<Kind> kinds;
  std::ranges::copy_if(matrices, std::back_inserter(kinds),
                       [&](Matrix matrix) { return !whole().propagators.contains(matrix); });
  if (kinds.empty()) return;
  std::ignore = halos();
  const std::vector<Data*> all = leaves();
  Renumbering rows;
  rows.shifts.reserve(all.size());
  for (std::int64_t row = 0; const Data* leaf : all)
    rows.shifts.push_back(
        static_cast<std::int32_t>(std::exchange(row, row + leaf->placement.rows())));
  const Built unkept = build_blocks(all, kinds);
  for (const Matrix& matrix : matrices) {
    if (whole().propagators.contains(matrix)) continue;
    whole().propagators.try_emplace(matrix, context(), blocks_of(all, matrix, unkept), rows,
                                    halos(matrix));
  }
}

EdgeLists DeviceGraph::Data::make_edge_lists() {
  // Halo rows follow all of a union's own, so on several shards its tables come from its own shard.
  const bool sharded = context().grid().shards > 1;
  const std::vector<Data*> all = sharded ? std::vector{this} : leaves();
  std::vector<EdgeTables> sizes;
  sizes.reserve(all.size());
  for (const Data* graph : all) sizes.push_back(graph->edge_tables());
  const Built unkept = build_blocks(all, {std::nullopt});
  return {context(), blocks_of(all, std::nullopt, unkept), sizes};
}

const EdgeLists& DeviceGraph::edge_lists() const {
  if (context().grid().shards > 1) std::ignore = data_->joined_shard();
  return cached(data_->whole().edge_lists, [&] { return data_->make_edge_lists(); });
}

const Propagator& DeviceGraph::propagator(Normalisation normalisation, bool transposed) const {
  const auto& known = data_->whole().propagators;
  const Data::Matrix matrix(normalisation, transposed);
  if (!known.contains(matrix)) data_->make_propagators({matrix});
  return known.at(matrix);
}

void DeviceGraph::prepare(Filter filter, bool with_transposes) const {
  std::vector<Data::Matrix> matrices;
  for (int chain = 0; filter.hops > 0 && chain < filter.chains(); ++chain) {
    matrices.emplace_back(filter.matrix(chain), false);
    if (with_transposes) matrices.emplace_back(filter.matrix(chain), true);
  }
  data_->make_propagators(matrices);
}

bool DeviceGraph::has_tiles() const {
  if (!data_->snapshot)
    return !placement().joins_several() && !data_->parts.empty() && data_->parts[0].has_tiles();
  return cached(data_->whole().has_tiles, [&] {
    return data_->own ? data_->own->facts.tiles : tiles_pay(snapshot(), placement().partition());
  });
}

const TiledFilter& DeviceGraph::tiled(Filter filter, bool transposed) const {
  if (data_->parts.size() == 1) return data_->parts[0].tiled(filter, transposed);
  if (!data_->snapshot) throw Error("a batch of several graphs has no tiles");
  return cached(data_->whole().filters, {filter, transposed}, [&] {
    if (filter.basis == Basis::pgt_chebyshev && !fits_tiles(snapshot(), filter))
      return TiledFilter(context());
    const bool deep =
        data_->halos().used() && filter.hops == 2 && cached(data_->whole().has_deep_halos, [&] {
          return data_->own ? data_->own->facts.deep_halos
                            : deep_halos_pay(snapshot(), placement().partition());
        });
    const auto matrix_of = [&](Normalisation of) { return data_->host_matrix({of, transposed}); };
    const auto halos_of = [&](Normalisation of) {
      return deep ? data_->deep_halo({of, transposed}).halos : data_->halos({of, transposed});
    };
    std::function<const HaloPlan&(Normalisation)> plan_of;
    if (deep) {
      plan_of = [&](Normalisation of) -> const HaloPlan& {
        return data_->deep_halo({of, transposed}).plan;
      };
    }
    return TiledFilter(context(),
                       tile_filter(matrix_of, filter, context().device().is_gpu(), plan_of), filter,
                       halos_of);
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
