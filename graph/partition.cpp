#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include <halograph/graph/partition.hpp>
#include <halograph/kernels/error.hpp>
#include <halograph/kernels/tile_ops.hpp>

#include "metis_cut.hpp"
#include "ordering.hpp"
#include "shrink_halos.hpp"

namespace halograph {
namespace {

constexpr int most_shards = 65536;
/// The fewest nodes for which METIS pays, if the graph is fixed and if it changes.
constexpr std::int32_t balanced_if_fixed = 128;
constexpr std::int32_t balanced_if_changing = 4096;
/// The features of fewer nodes stay in the cache in any order.
constexpr std::int32_t ordered_if_changing = 65536;

bool is_fixed(const std::vector<Snapshot>& snapshots) {
  return std::ranges::all_of(snapshots, [&](const Snapshot& each) { return each == snapshots[0]; });
}

/// One snapshot stands for all, so that a long run costs no more than a short one.
Undirected links_of_largest(const std::vector<Snapshot>& snapshots) {
  const auto edges = [](const Snapshot& snapshot) { return snapshot.edges().size(); };
  return Undirected({&*std::ranges::max_element(snapshots, {}, edges), 1});
}

void require_shards(int shards) {
  if (shards >= 1 && shards <= most_shards) return;
  throw Error(
      fmt::format("the number of shards is {}, but must be from 1 to {}", shards, most_shards));
}

/// Each shard's first `GlobalId`, and one past the last. Throws for an owner that is no shard.
std::vector<std::int32_t> first_rows(const std::vector<std::int32_t>& owners, int shards) {
  require_shards(shards);
  std::vector<std::int32_t> starts(shards + 1);
  for (std::size_t node = 0; node < owners.size(); ++node) {
    const int shard = owners[node];
    if (shard < 0 || shard >= shards) {
      throw Error(fmt::format("node {} is given to shard {}, but there are {} shards", node, shard,
                              shards));
    }
    ++starts[shard + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

std::int32_t common_node_count(const std::vector<Snapshot>& snapshots, int shards) {
  require_shards(shards);
  if (snapshots.empty()) throw Error("a partition needs at least one snapshot");
  for (std::size_t i = 0; i < snapshots.size(); ++i) {
    if (snapshots[i].nodes() == snapshots[0].nodes()) continue;
    throw Error(fmt::format("snapshot {} has {} nodes, but snapshot 0 has {}", i,
                            snapshots[i].nodes(), snapshots[0].nodes()));
  }
  return snapshots[0].nodes();
}

/// Only a partition by edges looks at degrees.
std::vector<std::int64_t> degrees_for(PartitionBy by, const std::vector<Snapshot>& snapshots) {
  if (by == PartitionBy::nodes) return {};
  std::vector<std::int64_t> degrees(snapshots[0].nodes());
  for (const Snapshot& snapshot : snapshots) {
    for (const Edge& edge : snapshot.edges()) {
      ++degrees[number(edge.source)];
      ++degrees[number(edge.target)];
    }
  }
  return degrees;
}

/// The end whose owner takes the edge.
NodeId holder(const Edge& edge, const std::vector<std::int64_t>& degrees) {
  if (degrees.empty()) return edge.target;
  return degrees[number(edge.source)] < degrees[number(edge.target)] ? edge.source : edge.target;
}

}  // namespace

Partition Partition::balanced(const std::vector<Snapshot>& snapshots, int shards, PartitionBy by) {
  const std::int32_t nodes = common_node_count(snapshots, shards);
  if (shards == 1) return quick(snapshots, shards, by);
  if (snapshots.size() > 1 && is_fixed(snapshots)) return balanced({snapshots[0]}, shards, by);
  require_metis_range(nodes, 0);
  const std::vector<std::int64_t> degrees = degrees_for(by, snapshots);
  std::vector<std::int64_t> loads(nodes);
  std::vector<RowUse> uses;
  for (const Snapshot& snapshot : snapshots) {
    for (const Edge& edge : snapshot.edges()) {
      const NodeId reader = holder(edge, degrees);
      ++loads[number(reader)];
      uses.push_back({reader == edge.target ? std::int64_t{2} * number(edge.source)
                                            : std::int64_t{2} * number(edge.target) + 1,
                      number(reader)});
    }
  }
  std::vector<std::int32_t> owners = metis_cut(Undirected(snapshots), loads, shards);
  shrink_halos(std::move(uses), loads, shards, owners);
  return {snapshots, shards, std::move(owners), by};
}

Partition Partition::quick(const std::vector<Snapshot>& snapshots, int shards, PartitionBy by) {
  const std::int32_t nodes = common_node_count(snapshots, shards);
  return {snapshots, shards,
          shards == 1 ? std::vector<std::int32_t>(nodes)
                      : cut_in_runs(links_of_largest(snapshots), shards),
          by};
}

bool Partition::repays_balancing(const std::vector<Snapshot>& snapshots, int shards) {
  const std::int32_t nodes = common_node_count(snapshots, shards);
  return shards > 1 &&
         (nodes >= balanced_if_changing || (nodes >= balanced_if_fixed && is_fixed(snapshots)));
}

Partition::Partition(const std::vector<Snapshot>& snapshots, int shards,
                     std::vector<std::int32_t> owners, PartitionBy by) {
  const std::int32_t nodes = common_node_count(snapshots, shards);
  if (std::ssize(owners) != nodes) {
    throw Error(fmt::format("a partition of {} nodes was given {} owners", nodes, owners.size()));
  }
  std::ignore = first_rows(owners, shards);
  Findings findings{std::vector<NodeId>(nodes), degrees_for(by, snapshots)};
  if (is_fixed(snapshots)) findings.graph = [graph = snapshots[0]] { return graph; };
  const std::vector<std::int32_t> order =
      (findings.graph ? nodes > kernels::tile_rows : nodes >= ordered_if_changing)
          ? order_nodes(links_of_largest(snapshots), owners, shards)
          : NodesByKind(owners, shards).nodes;
  std::ranges::transform(order, findings.order.begin(), [](auto node) { return NodeId{node}; });
  *this = Partition(shards, std::move(owners), by, std::move(findings));
}

Partition::Partition(int shards, std::vector<std::int32_t> owners, PartitionBy by,
                     Findings findings) {
  const std::int64_t nodes = std::ssize(owners);
  Data data{.by = by,
            .owners = std::move(owners),
            .degrees = std::move(findings.degrees),
            .starts = first_rows(data.owners, shards),
            .globals = std::vector(nodes, GlobalId{-1}),
            .originals = std::move(findings.order),
            .fixed = std::move(findings.graph)};
  bool fits = std::ssize(data.originals) == nodes &&
              std::ssize(data.degrees) == (by == PartitionBy::edges ? nodes : 0);
  for (std::int32_t at = 0, shard = 0; fits && at < nodes; ++at) {
    while (at == data.starts[shard + 1]) ++shard;
    const std::int32_t node = number(data.originals[at]);
    fits = node >= 0 && node < nodes && data.owners[node] == shard &&
           std::exchange(data.globals[node], GlobalId{at}) == GlobalId{-1};
  }
  if (!fits) throw Error("a partition's order or degrees do not fit its owners");
  data_ = std::make_shared<const Data>(std::move(data));
}

void Partition::require_nodes(const Snapshot& snapshot) const {
  if (snapshot.nodes() == nodes()) return;
  throw Error(fmt::format("a snapshot of {} nodes does not fit a partition of {} nodes",
                          snapshot.nodes(), nodes()));
}

int Partition::owner(const Edge& edge) const { return owner(holder(edge, data_->degrees)); }

std::span<const NodeId> Partition::owned(int shard) const {
  const std::int32_t first = data_->starts.at(shard);
  return std::span(data_->originals).subspan(first, data_->starts.at(shard + 1) - first);
}

}  // namespace halograph
