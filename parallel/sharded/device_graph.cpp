#include <fmt/format.h>

#include <map>
#include <optional>

#include <halograph/core/autograd.hpp>
#include <halograph/graph/batching.hpp>
#include <halograph/parallel/device_graph.hpp>
#include <halograph/parallel/rows.hpp>
#include <halograph/parallel/tiled_filter.hpp>

#include "sharded/edge_lists.hpp"

namespace halograph {
namespace {

DeviceHalo upload_joined(Context& ctx, const std::vector<const Shard*>& shards,
                         HaloPlan Shard::*end, std::int64_t rows) {
  const JoinedHalo joined = join_halos(shards, end, ctx.grid().shards);
  DeviceHalo halo(ctx, joined.plan, rows);
  halo.slots = {joined.starts, ctx.upload(joined.slots)};
  return halo;
}

template <class Key, class Value, class Make>
const Value& cached(std::map<Key, Value>& known, const std::type_identity_t<Key>& key,
                    const Make& make) {
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, make()).first->second;
}

}  // namespace

/// Either one snapshot, or the union of `parts`.
struct DeviceGraph::Data {
  Placement placement;
  DeviceHalo sources;
  DeviceHalo targets;
  std::optional<Snapshot> snapshot{};
  std::vector<DeviceGraph> parts{};
  std::optional<Shard> shard{};
  std::optional<std::vector<float>> flags{};
  Tensor presence{};
  std::map<std::pair<Normalisation, bool>, Propagator> propagators{};
  std::map<std::pair<Filter, bool>, TiledFilter> filters{};
  std::map<int, DeviceGraph> relations{};
  std::optional<EdgeLists> edge_lists{};

  static std::vector<const Shard*> shards_of(const std::vector<DeviceGraph>& graphs) {
    std::vector<const Shard*> shards;
    shards.reserve(graphs.size());
    for (const DeviceGraph& graph : graphs) shards.push_back(&graph.shard());
    return shards;
  }

  [[nodiscard]] Halos halos(Normalisation normalisation, bool transposed) const {
    return against_edges(normalisation, transposed) ? Halos{targets, sources}
                                                    : Halos{sources, targets};
  }

  /// Gives the filter to those of the snapshots that lack it.
  static void add_filters(const std::vector<DeviceGraph>& graphs, Filter filter, bool transposed) {
    std::vector<Data*> lacking;
    std::vector<FilterTiles::Source> each;
    for (const DeviceGraph& graph : graphs) {
      Data* data = graph.data_.get();
      if (!data->snapshot || data->filters.contains({filter, transposed}) ||
          std::find(lacking.begin(), lacking.end(), data) != lacking.end())
        continue;
      lacking.push_back(data);
      each.push_back({graph.snapshot(), graph.shard(), graph.placement().nodes()});
    }
    if (lacking.empty()) return;
    Context& ctx = graphs[0].context();
    const std::vector<FilterTiles> tiles =
        tile_filters(each, filter, transposed, ctx.device().is_gpu());
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      lacking[i]->filters.try_emplace(
          {filter, transposed}, ctx, tiles[i], filter,
          [&](Normalisation matrix) { return lacking[i]->halos(matrix, transposed); });
    }
  }

  [[nodiscard]] Propagator make_propagator(Normalisation normalisation, bool transposed) const {
    Context& ctx = placement.context();
    const bool against = against_edges(normalisation, transposed);
    if (snapshot && shard) {
      return {ctx,
              shard_matrix(*shard, placement.nodes(), normalise(*snapshot, normalisation), against),
              shard->owned, halos(normalisation, transposed)};
    }
    std::vector<const Propagator*> each;
    Renumbering rows;
    std::int64_t row = 0;
    for (const DeviceGraph& part : parts) {
      each.push_back(&part.propagator(normalisation, transposed));
      rows.shifts.push_back(static_cast<std::int32_t>(row));
      row += part.placement().rows();
    }
    return {ctx, each, rows, halos(normalisation, transposed)};
  }

  void upload_presence() {
    if (flags)
      presence = Tensor::from_rows(placement.context(), {placement.rows(), 1}, *flags,
                                   Sharding{2, placement.joined() ? 2U : 0U});
  }
};

DeviceGraph::DeviceGraph(Placement placement, Snapshot snapshot) {
  Context& ctx = placement.context();
  Shard shard = make_shard(snapshot, placement.partition(), ctx.shard());
  data_ = std::make_shared<Data>(Data{
      std::move(placement), {ctx, shard.sources, shard.owned}, {ctx, shard.targets, shard.owned}});
  data_->shard = std::move(shard);
  if (!snapshot.all_present()) {
    data_->flags.emplace();
    for (const NodeId node : data_->placement.nodes()) {
      data_->flags->push_back(snapshot.is_present(node) ? 1 : 0);
    }
  }
  data_->snapshot = std::move(snapshot);
  data_->upload_presence();
}

DeviceGraph DeviceGraph::join(Placement placement, std::vector<DeviceGraph> parts) {
  Context& ctx = placement.context();
  const std::int64_t rows = placement.rows();
  std::optional<std::vector<float>> flags;
  std::int64_t row = 0;
  for (const DeviceGraph& part : parts) {
    if (&part.context() != &ctx) throw Error("join: the graphs belong to different contexts");
    if (const auto& own = part.data_->flags) {
      if (!flags) flags.emplace();
      flags->resize(row, 1);
      flags->insert(flags->end(), own->begin(), own->end());
    }
    row += part.placement().rows();
  }
  if (!placement.joined() || row != rows) {
    throw Error(fmt::format("join: the graphs need a joined placement of {} rows", row));
  }
  if (flags) flags->resize(rows, 1);

  const std::vector<const Shard*> shards = Data::shards_of(parts);
  auto data = std::make_shared<Data>(Data{std::move(placement),
                                          upload_joined(ctx, shards, &Shard::sources, rows),
                                          upload_joined(ctx, shards, &Shard::targets, rows)});
  data->parts = std::move(parts);
  data->flags = std::move(flags);
  data->upload_presence();
  return DeviceGraph(std::move(data));
}

const Placement& DeviceGraph::placement() const { return data_->placement; }
const Tensor& DeviceGraph::presence() const { return data_->presence; }
const DeviceHalo& DeviceGraph::source_halo() const { return data_->sources; }
const DeviceHalo& DeviceGraph::target_halo() const { return data_->targets; }

const Shard& DeviceGraph::shard() const {
  if (!data_->shard)
    data_->shard = join_shards(Data::shards_of(data_->parts), context().grid().shards);
  return *data_->shard;
}

const Propagator& DeviceGraph::propagator(Normalisation normalisation, bool transposed) const {
  if (data_->parts.size() == 1) return data_->parts[0].propagator(normalisation, transposed);
  return cached(data_->propagators, {normalisation, transposed},
                [&] { return data_->make_propagator(normalisation, transposed); });
}

bool DeviceGraph::has_tiles() const {
  return data_->parts.size() <= 1 || (!data_->sources.used && !data_->targets.used);
}

const TiledFilter& DeviceGraph::tiled(Filter filter, bool transposed) const {
  if (data_->parts.size() == 1) return data_->parts[0].tiled(filter, transposed);
  if (data_->snapshot && !data_->filters.contains({filter, transposed}))
    Data::add_filters({*this}, filter, transposed);
  return cached(data_->filters, {filter, transposed}, [&] {
    Data::add_filters(data_->parts, filter, transposed);
    std::vector<const TiledFilter*> each;
    each.reserve(data_->parts.size());
    for (const DeviceGraph& part : data_->parts) each.push_back(&part.tiled(filter, transposed));
    return TiledFilter(context(), each, filter);
  });
}

const Snapshot& DeviceGraph::snapshot() const {
  if (!data_->snapshot) throw Error("a batch of several graphs has no single snapshot");
  return *data_->snapshot;
}

int DeviceGraph::types() const {
  int count = data_->snapshot ? data_->snapshot->types() : 1;
  for (const DeviceGraph& part : data_->parts) count = std::max(count, part.types());
  return count;
}

const DeviceGraph& DeviceGraph::relation(int type) const {
  return cached(data_->relations, type, [&] {
    if (!data_->snapshot) {
      std::vector<DeviceGraph> each;
      each.reserve(data_->parts.size());
      for (const DeviceGraph& part : data_->parts) each.push_back(part.relation(type));
      return join(placement(), each);
    }
    std::vector<Edge> edges;
    for (const Edge& edge : snapshot().edges()) {
      if (edge.type == type) edges.push_back({edge.source, edge.target});
    }
    return DeviceGraph(placement(), Snapshot(snapshot().nodes(), edges));
  });
}

const EdgeLists& DeviceGraph::edge_lists() const {
  if (!data_->edge_lists) data_->edge_lists.emplace(context(), shard());
  return *data_->edge_lists;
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
