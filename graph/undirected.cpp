#include "undirected.hpp"

#include <algorithm>
#include <numeric>

#include <halograph/graph/csr.hpp>

namespace halograph {
namespace {

/// Gives each node the distinct others in its list, which runs from `starts[node]` to the next.
void keep_distinct(Undirected& graph, std::span<const std::int64_t> starts,
                   std::span<std::int32_t> lists) {
  const std::int64_t nodes = std::ssize(starts) - 1;
  graph.offsets = HostArray<std::int64_t>(nodes + 1);
  graph.offsets[0] = 0;
  for_each_range(nodes, starts.back(), [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t node = first; node < last; ++node) {
      const auto begin = lists.begin() + starts[node];
      const auto end = std::remove(begin, lists.begin() + starts[node + 1], node);
      std::sort(begin, end);
      graph.offsets[node + 1] = std::unique(begin, end) - begin;
    }
  });
  std::partial_sum(graph.offsets.begin(), graph.offsets.end(), graph.offsets.begin());
  graph.neighbours = HostArray<std::int32_t>(graph.offsets.back());
  for_each_range(nodes, starts.back(), [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t node = first; node < last; ++node) {
      std::copy_n(lists.begin() + starts[node], graph.offsets[node + 1] - graph.offsets[node],
                  graph.neighbours.begin() + graph.offsets[node]);
    }
  });
}

}  // namespace

Undirected::Undirected(std::span<const Snapshot> snapshots) {
  std::int64_t links = 0;
  for (const Snapshot& snapshot : snapshots) links += 2 * std::ssize(snapshot.edges());
  const HostArray<std::int64_t> starts(snapshots[0].nodes() + 1);
  const HostArray<std::int32_t> lists(links);
  const auto each = [&](const auto& add) {
    for (const Snapshot& snapshot : snapshots) {
      const std::span<const NodeId> sources = snapshot.edges().sources();
      const std::span<const NodeId> targets = snapshot.edges().targets();
      for (std::size_t i = 0; i < sources.size(); ++i) {
        add(number(sources[i]), number(targets[i]));
        add(number(targets[i]), number(sources[i]));
      }
    }
  };
  group_by_row(starts, links, each,
               [&](std::int64_t at, std::int32_t other) { lists[at] = other; });
  keep_distinct(*this, starts, lists);
}

Undirected::Undirected(const Undirected& graph, std::span<const std::int32_t> members,
                       std::span<const std::int32_t> starts) {
  const std::int64_t groups = std::ssize(starts) - 1;
  const std::int64_t links = graph.offsets.back();
  const HostArray<std::int32_t> group_of(graph.nodes());
  const HostArray<std::int64_t> list_starts(groups + 1);
  const HostArray<std::int32_t> lists(links);
  const auto each_group = [&](const auto& visit) {
    for_each_range(groups, links, [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t group = first; group < last; ++group)
        visit(group, members.subspan(starts[group], starts[group + 1] - starts[group]));
    });
  };
  list_starts[0] = 0;
  each_group([&](std::int64_t group, std::span<const std::int32_t> nodes) {
    list_starts[group + 1] = 0;
    for (const std::int32_t node : nodes) {
      group_of[node] = static_cast<std::int32_t>(group);
      list_starts[group + 1] += std::ssize(graph.around(node));
    }
  });
  std::partial_sum(list_starts.begin(), list_starts.end(), list_starts.begin());
  each_group([&](std::int64_t group, std::span<const std::int32_t> nodes) {
    std::int64_t at = list_starts[group];
    for (const std::int32_t node : nodes) {
      for (const std::int32_t other : graph.around(node)) lists[at++] = group_of[other];
    }
  });
  keep_distinct(*this, list_starts, lists);
}

std::vector<std::int32_t> Undirected::breadth_first() const {
  constexpr std::size_t ahead = 8;
  std::vector<bool> seen(nodes());
  std::vector<std::int32_t> order;
  order.reserve(nodes());
  const auto visit = [&](std::int32_t node) {
    if (seen[node]) return;
    seen[node] = true;
    order.push_back(node);
  };
  std::size_t next = 0;
  for (std::int32_t root = 0; root < nodes(); ++root) {
    for (visit(root); next < order.size(); ++next) {
      // The queue says which lists come next, so their cache misses can overlap.
      if (next + 2 * ahead < order.size()) {
        __builtin_prefetch(&offsets[order[next + 2 * ahead]]);
        __builtin_prefetch(around(order[next + ahead]).data());
      }
      for (const std::int32_t neighbour : around(order[next])) visit(neighbour);
    }
  }
  return order;
}

}  // namespace halograph
