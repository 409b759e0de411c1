#include <algorithm>
#include <numeric>

#include <halograph/graph/shard.hpp>

namespace halograph {
namespace {

template <class T>
void sort_unique(std::vector<T>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

/// Every shard walks all edges, so its lists mirror its peers' without any message.
HaloPlan plan_halo(const Snapshot& snapshot, const Partition& partition, int shard,
                   NodeId Edge::*end) {
  HaloPlan plan;
  std::vector<std::pair<int, LocalId>> needed;
  for (std::size_t i = 0; partition.shards() > 1 && i < snapshot.edges().size(); ++i) {
    const Edge edge = snapshot.edges()[i];
    const NodeId node = edge.*end;
    const int holder = partition.owner(edge);
    if (holder == partition.owner(node)) continue;
    plan.used = true;
    if (holder == shard) plan.halo.push_back(partition.global(node));
    if (partition.owner(node) == shard) needed.emplace_back(holder, partition.local(node));
  }
  sort_unique(plan.halo);
  sort_unique(needed);

  auto& [send, receive] = plan.routes;
  send.resize(partition.shards() + 1);
  receive.resize(partition.shards() + 1);
  for (const auto& [peer, row] : needed) {
    plan.shared.push_back(row);
    ++send[peer + 1];
  }
  for (const GlobalId node : plan.halo) ++receive[partition.owner(partition.original(node)) + 1];
  std::partial_sum(send.begin(), send.end(), send.begin());
  std::partial_sum(receive.begin(), receive.end(), receive.begin());
  return plan;
}

}  // namespace

Shard make_shard(const Snapshot& snapshot, const Partition& partition, int shard) {
  partition.require_nodes(snapshot);
  Shard part{.owned = static_cast<std::int32_t>(partition.owned(shard).size()),
             .sources = plan_halo(snapshot, partition, shard, &Edge::source),
             .targets = plan_halo(snapshot, partition, shard, &Edge::target)};
  const auto row_of = [&](NodeId node, const HaloPlan& plan) {
    if (partition.owner(node) == shard) return partition.local(node);
    const auto place = std::lower_bound(plan.halo.begin(), plan.halo.end(), partition.global(node));
    return static_cast<LocalId>(part.owned + (place - plan.halo.begin()));
  };
  const std::size_t share = snapshot.edges().size() / partition.shards();
  part.source.reserve(share);
  part.target.reserve(share);
  part.edges.reserve(share);
  for (std::int32_t i = 0; i < std::ssize(snapshot.edges()); ++i) {
    const Edge edge = snapshot.edges()[i];
    if (partition.owner(edge) != shard) continue;
    part.source.push_back(row_of(edge.source, part.sources));
    part.target.push_back(row_of(edge.target, part.targets));
    part.edges.push_back(i);
  }
  return part;
}

std::vector<ShardSize> shard_sizes(const std::vector<Snapshot>& snapshots,
                                   const Partition& partition) {
  std::vector<ShardSize> sizes(partition.shards());
  for (int shard = 0; shard < partition.shards(); ++shard) {
    ShardSize& size = sizes[shard];
    for (const Snapshot& snapshot : snapshots) {
      const Shard part = make_shard(snapshot, partition, shard);
      std::int64_t cut = 0;
      for (std::size_t i = 0; i < part.edges.size(); ++i) {
        if (number(std::max(part.source[i], part.target[i])) >= part.owned) ++cut;
      }
      size = {part.owned, std::max(size.edges, std::ssize(part.edges)), std::max(size.cut, cut),
              std::max(size.halo, part.rows_received())};
    }
  }
  return sizes;
}

}  // namespace halograph
