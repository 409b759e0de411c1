#include <fmt/format.h>

#include <algorithm>

#include <halograph/graph/batching.hpp>

#include "sharded/device_graph_data.hpp"

namespace halograph {
namespace {

/// `[rows, 1]` flags for some graphs' rows, one graph after another.
class RowFlags {
 public:
  explicit RowFlags(const Placement& all) : all_(all), flags_(all.rows()) {}

  /// The next graph's rows get `value` if their nodes are listed, and the opposite if not.
  void add(const Placement& part, std::span<const NodeId> listed, bool value) {
    const Partition& partition = part.partition();
    const int shard = part.context().shard();
    std::fill_n(flags_.begin() + next_, part.rows(), value ? 0 : 1);
    for (const NodeId node : listed) {
      if (partition.owner(node) == shard)
        flags_[next_ + number(partition.local(node))] = value ? 1 : 0;
    }
    next_ += part.rows();
  }

  [[nodiscard]] Tensor upload() const {
    Tensor tensor =
        Tensor::empty(all_.context(), {all_.rows(), 1}, Sharding{2, all_.joined() ? 2U : 0U});
    tensor.assign_rows(std::span<const float>(flags_));
    return tensor;
  }

 private:
  const Placement& all_;
  HostArray<float> flags_;
  std::int64_t next_ = 0;
};

DeviceHalo upload_joined(Context& ctx, const std::vector<const Shard*>& shards,
                         HaloPlan Shard::*end, std::int64_t rows) {
  const JoinedHalo joined = join_halos(shards, end, ctx.grid().shards);
  DeviceHalo halo(ctx, joined.plan, rows);
  halo.slots = {joined.starts, ctx.upload(joined.slots)};
  return halo;
}

}  // namespace

DeviceGraph::Data::Whole& DeviceGraph::Data::whole() {
  if (!whole_graph) whole_graph = std::make_unique<Whole>();
  return *whole_graph;
}

std::vector<DeviceGraph::Data*> DeviceGraph::Data::leaves() {
  if (snapshot) return {this};
  std::vector<Data*> all;
  all.reserve(parts.size());
  for (const DeviceGraph& part : parts) all.push_back(part.data_.get());
  return all;
}

std::vector<DeviceGraph::Data*> DeviceGraph::Data::distinct(std::vector<Data*> graphs) {
  std::ranges::sort(graphs, std::greater(), [](const Data* graph) {
    return std::pair(graph->placement.rows(), reinterpret_cast<std::uintptr_t>(graph));
  });
  graphs.erase(std::unique(graphs.begin(), graphs.end()), graphs.end());
  return graphs;
}

std::int64_t DeviceGraph::Data::work_of(const std::vector<Data*>& graphs) {
  // Even an empty graph takes as long as some edges.
  std::int64_t work = 64 * std::ssize(graphs);
  for (const Data* graph : graphs)
    work += graph->placement.rows() + (graph->snapshot ? std::ssize(graph->snapshot->edges()) : 0);
  return work;
}

std::vector<const Shard*> DeviceGraph::Data::shards() {
  const std::vector<Data*> all = leaves();
  std::vector<Data*> lacking = all;
  std::erase_if(lacking, [](const Data* leaf) { return leaf->shard != nullptr; });
  lacking = distinct(std::move(lacking));
  const int index_of_shard = context().shard();
  for_each_task(std::ssize(lacking), work_of(lacking), [&](std::int64_t index) {
    Data& leaf = *lacking[index];
    leaf.shard = std::make_unique<Shard>(
        make_shard(*leaf.snapshot, leaf.placement.partition(), index_of_shard));
    if (!leaf.own) return;
    leaf.shard->sources.used = leaf.own->facts.sources_cross;
    leaf.shard->targets.used = leaf.own->facts.targets_cross;
  });
  std::vector<const Shard*> found;
  found.reserve(all.size());
  for (const Data* leaf : all) found.push_back(leaf->shard.get());
  return found;
}

const Halos& DeviceGraph::Data::halos() {
  if (parts.size() == 1) return parts[0].data_->halos();
  return cached(whole().halos, [&]() -> Halos {
    Context& ctx = context();
    const std::int64_t rows = placement.rows();
    if (ctx.grid().shards == 1) {
      const DeviceHalo none(ctx, {.routes = {{0, 0}, {0, 0}}}, rows);
      return {none, none};
    }
    const std::vector<const Shard*> each = shards();
    if (snapshot) return {{ctx, shard->sources, rows}, {ctx, shard->targets, rows}};
    return {upload_joined(ctx, each, &Shard::sources, rows),
            upload_joined(ctx, each, &Shard::targets, rows)};
  });
}

DeviceGraph::DeviceGraph(Placement placement, Snapshot snapshot)
    : DeviceGraph(std::move(placement), std::move(snapshot), {}, nullptr) {}

DeviceGraph::DeviceGraph(Placement placement, Snapshot snapshot, std::vector<NodeId> vacated,
                         std::shared_ptr<DeviceStore> store) {
  placement.partition().require_nodes(snapshot);
  const std::int64_t channels = snapshot.edge_channels();
  data_ = std::make_shared<Data>(Data{std::move(placement),
                                      std::move(snapshot),
                                      std::move(vacated),
                                      std::move(store),
                                      {},
                                      channels});
}

DeviceGraph::DeviceGraph(Placement placement, std::shared_ptr<const OwnGraph> own,
                         std::shared_ptr<DeviceStore> store)
    : DeviceGraph(std::move(placement), own->edges, {}, std::move(store)) {
  data_->own = std::move(own);
}

DeviceGraph DeviceGraph::join(Placement placement, std::vector<DeviceGraph> parts,
                              std::int64_t edge_channels) {
  std::int64_t rows = 0;
  for (const DeviceGraph& part : parts) {
    if (&part.context() != &placement.context())
      throw Error("join: the graphs belong to different contexts");
    rows += part.placement().rows();
    if (!part.data_->snapshot) throw Error("join: a batch of several graphs cannot be a part");
    edge_channels = std::max(edge_channels, part.data_->edge_channels);
  }
  if (!placement.joined() || rows != placement.rows()) {
    throw Error(fmt::format("join: the graphs need a joined placement of {} rows", rows));
  }
  for (const DeviceGraph& part : parts) {
    const Snapshot& own = part.data_->snapshot.value();
    if (own.edge_channels() == edge_channels || own.edges().empty()) continue;
    throw Error(fmt::format("join: one graph has {} features for each edge, but another has {}",
                            own.edge_channels(), edge_channels));
  }
  return DeviceGraph(std::make_shared<Data>(Data{.placement = std::move(placement),
                                                 .parts = std::move(parts),
                                                 .edge_channels = edge_channels}));
}

const Placement& DeviceGraph::placement() const { return data_->placement; }
const DeviceHalo& DeviceGraph::source_halo() const { return data_->halos().gathered; }
const DeviceHalo& DeviceGraph::target_halo() const { return data_->halos().returned; }

const Tensor& DeviceGraph::presence() const {
  return cached(data_->whole().presence, [&] {
    const std::vector<Data*> leaves = data_->leaves();
    if (std::ranges::all_of(leaves, [](const Data* leaf) { return leaf->snapshot->all_present(); }))
      return Tensor();
    RowFlags flags(placement());
    for (const Data* leaf : leaves)
      flags.add(leaf->placement, leaf->snapshot->present_nodes(), !leaf->snapshot->all_present());
    return flags.upload();
  });
}

const Tensor& DeviceGraph::remembered() const {
  return cached(data_->whole().remembered, [&] {
    const std::vector<Data*> leaves = data_->leaves();
    if (std::ranges::all_of(leaves, [](const Data* leaf) { return leaf->vacated.empty(); }))
      return Tensor();
    RowFlags flags(placement());
    for (const Data* leaf : leaves) flags.add(leaf->placement, leaf->vacated, false);
    return flags.upload();
  });
}

DeviceGraph DeviceGraph::continuing(RowIndex carried) const {
  DeviceGraph first = join(placement(), data_->parts, data_->edge_channels);
  first.data_->whole().carried = std::move(carried);
  return first;
}

const RowIndex* DeviceGraph::carried() const {
  const std::optional<RowIndex>& index = data_->whole().carried;
  return index ? &*index : nullptr;
}

const Shard& DeviceGraph::Data::joined_shard() {
  if (shard) return *shard;
  const std::vector<const Shard*> each = shards();
  if (!snapshot) shard = std::make_unique<Shard>(join_shards(each, context().grid().shards));
  return *shard;
}

const Shard& DeviceGraph::shard() const {
  const Shard& joined = data_->joined_shard();
  const std::vector<Data*> leaves = data_->leaves();
  if (std::ranges::none_of(leaves, [](const Data* leaf) { return leaf->own != nullptr; }))
    return joined;
  return cached(data_->whole().shard, [&] {
    Shard shown = joined;
    auto edge = shown.edges.begin();
    for (const Data* leaf : leaves) {
      const auto positions = leaf->own ? positions_of(*leaf->own) : std::vector<std::int32_t>();
      for (const std::int32_t place : leaf->shard->edges)
        *edge++ = leaf->own ? positions[place] : place;
    }
    return shown;
  });
}

std::int64_t DeviceGraph::edge_rows() const {
  if (context().grid().shards > 1) return std::ssize(data_->joined_shard().edges);
  std::int64_t count = 0;
  for (const Data* leaf : data_->leaves()) count += std::ssize(leaf->snapshot->edges());
  return count;
}

const Tensor& DeviceGraph::edge_features() const {
  const std::int64_t channels = data_->edge_channels;
  if (channels == 0) throw Error("edge_features: the graph's edges were given no features");
  return cached(data_->whole().edge_features, [&] {
    const std::vector<Data*> leaves = data_->leaves();
    const bool sharded = context().grid().shards > 1;
    if (sharded) std::ignore = data_->shards();
    std::vector<Piece> pieces;
    pieces.reserve(leaves.size());
    DeviceStore* store = nullptr;
    for (Data* leaf : leaves) {
      // Only the store that a part holds on to may have its features.
      if (store == nullptr) store = leaf->store.get();
      const auto edges =
          sharded ? std::ssize(leaf->shard->edges) : std::ssize(leaf->snapshot->edges());
      pieces.push_back(
          {.size = edges * channels,
           .kept = leaf->store && leaf->store.get() == store ? &leaf->kept_features : nullptr});
    }
    const auto write = [&](std::int64_t index, float* out) {
      const std::span<const float> all = leaves[index]->snapshot->edge_features();
      if (!sharded) return static_cast<void>(std::ranges::copy(all, out));
      for (const std::int32_t edge : leaves[index]->shard->edges)
        out = std::copy_n(&all[edge * channels], channels, out);
    };
    return concat_pieces(context(), store, pieces, write)
        .values.reshape({edge_rows(), 1, channels})
        .with_sharding(placement().joined() ? Sharding::union_features() : Sharding::nodes());
  });
}

const Snapshot& DeviceGraph::snapshot() const {
  if (!data_->snapshot) throw Error("a batch of several graphs has no single snapshot");
  return data_->own ? cached(data_->whole().snapshot, data_->own->whole) : *data_->snapshot;
}

int DeviceGraph::types() const {
  int count = 1;
  for (const Data* leaf : data_->leaves()) count = std::max(count, leaf->snapshot->types());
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
    if (!data_->own)
      return DeviceGraph(placement(), relation_of(snapshot(), type), {}, data_->store);
    return DeviceGraph(placement(),
                       std::make_shared<const OwnGraph>(relation_of(*data_->own, type)),
                       data_->store);
  });
}

const RowIndex& DeviceGraph::given_edges() const {
  return cached(data_->whole().given_edges, [&] {
    std::vector<LocalId> positions;
    positions.reserve(shard().edges.size());
    for (const std::int32_t edge : shard().edges)
      positions.push_back(LocalId{snapshot().given_position(edge)});
    return RowIndex(context(), positions, std::ssize(snapshot().edges()));
  });
}

}  // namespace halograph
