#include "ordering.hpp"

#include <algorithm>

#include <halograph/graph/csr.hpp>
#include <halograph/kernels/tile_ops.hpp>

namespace halograph {
namespace {

using kernels::tile_rows;

constexpr int tiles_a_block = 8;
/// A larger shard is cut into pieces, which are ordered side by side. Tiles along a cut come out a
/// little worse, so the pieces are large.
constexpr std::int64_t largest_piece = 1 << 20;

/// Grows one group at a time, always by the node with most links into it. A new group starts from
/// the oldest neighbour of the finished ones, so the groups sweep over the graph.
class Grower {
 public:
  /// It keeps to one kind of nodes, and uses only their `links`, which start at 0.
  Grower(const Undirected& graph, std::span<const std::int32_t> kind_of,
         std::span<std::int32_t> links, int size)
      : graph_(graph), kind_of_(kind_of), size_(size), links_(links), by_links_(size + 1) {}

  /// Puts all the nodes of a kind in order, group by group. The last group may be short.
  void reorder(std::span<std::int32_t> nodes) {
    std::size_t done = 0;
    for (const std::int32_t root : std::vector(nodes.begin(), nodes.end())) {
      frontier_.assign(1, root);
      next_seed_ = 0;
      while (true) {
        if (done % size_ == 0) forget_links();
        const std::int32_t node = pick();
        if (node < 0) break;
        nodes[done++] = node;
        take(node);
      }
    }
  }

 private:
  static constexpr std::int32_t taken = -1;

  /// Among equals, the one that got there first: that keeps a group round.
  std::int32_t pick() {
    for (int links = size_; links > 0; --links) {
      Queue& queue = by_links_[links];
      while (queue.next < queue.nodes.size()) {
        const std::int32_t node = queue.nodes[queue.next++];
        if (links_[node] == links) return node;
      }
    }
    while (next_seed_ < frontier_.size()) {
      const std::int32_t node = frontier_[next_seed_++];
      if (links_[node] != taken) return node;
    }
    return -1;
  }

  void take(std::int32_t node) {
    links_[node] = taken;
    for (const std::int32_t other : graph_.around(node)) {
      if (kind_of_[other] != kind_of_[node] || links_[other] == taken) continue;
      if (links_[other] == 0) frontier_.push_back(other);
      by_links_[++links_[other]].nodes.push_back(other);
    }
  }

  void forget_links() {
    for (const std::int32_t node : by_links_[1].nodes) links_[node] = std::min(links_[node], 0);
    for (Queue& queue : by_links_) {
      queue.nodes.clear();
      queue.next = 0;
    }
  }

  struct Queue {
    std::vector<std::int32_t> nodes;
    std::size_t next = 0;
  };

  const Undirected& graph_;
  std::span<const std::int32_t> kind_of_;
  int size_;
  std::span<std::int32_t> links_;  ///< Into the group that is growing.
  std::vector<Queue> by_links_;
  std::vector<std::int32_t> frontier_;
  std::size_t next_seed_ = 0;
};

NodesByKind grow_groups(const Undirected& graph, std::span<const std::int32_t> kind_of,
                        std::int32_t kinds, int size) {
  NodesByKind order(kind_of, kinds);
  const HostArray<std::int32_t> links(kind_of.size());
  std::ranges::fill(links, 0);
  for_each_task(kinds, std::ssize(graph.neighbours), [&](std::int64_t kind) {
    const std::int32_t first = order.starts[kind];
    Grower(graph, kind_of, links, size)
        .reorder(std::span(order.nodes).subspan(first, order.starts[kind + 1] - first));
  });
  return order;
}

/// Cuts large shards into runs of a breadth-first order. Only a shard's last piece has a short
/// tile.
struct Pieces {
  Pieces(const Undirected& graph, const std::vector<std::int32_t>& owners, int shards)
      : piece_of(owners.size()) {
    std::vector<std::int64_t> sizes(shards);
    for (const std::int32_t shard : owners) ++sizes[shard];
    std::vector<std::int32_t> first_piece(shards);
    for (int shard = 0; shard < shards; ++shard) {
      const std::int64_t own = std::max<std::int64_t>((sizes[shard] - 1) / largest_piece + 1, 1);
      first_piece[shard] = std::exchange(count, count + own);
      sizes[shard] = (sizes[shard] / own / tile_rows + 1) * tile_rows;
    }
    std::ranges::copy(owners, piece_of.begin());
    if (count == shards) return;
    std::vector<std::int64_t> seen(shards);
    for (const std::int32_t node : graph.breadth_first()) {
      const std::int32_t shard = owners[node];
      piece_of[node] = static_cast<std::int32_t>(first_piece[shard] + seen[shard]++ / sizes[shard]);
    }
  }

  HostArray<std::int32_t> piece_of;
  std::int32_t count = 0;
};

}  // namespace

NodesByKind::NodesByKind(std::span<const std::int32_t> kind_of, std::int32_t kinds)
    : starts(kinds + 1), nodes(kind_of.size()) {
  const auto each = [&](const auto& add) {
    for (std::int32_t node = 0; node < std::ssize(kind_of); ++node) add(kind_of[node], node);
  };
  group_by_row(std::span(starts), std::ssize(kind_of), each,
               [&](std::int32_t at, std::int32_t node) { nodes[at] = node; });
}

std::vector<std::int32_t> order_nodes(const Undirected& graph,
                                      const std::vector<std::int32_t>& owners, int shards) {
  const Pieces pieces(graph, owners, shards);
  const NodesByKind by_tile = grow_groups(graph, pieces.piece_of, pieces.count, tile_rows);

  // The same again on the tiles. A shard's short tile is kept apart, to come after its others.
  std::vector<std::int32_t> starts;
  std::vector<std::int32_t> kinds;
  for (std::int32_t piece = 0; piece < pieces.count; ++piece) {
    const std::int32_t end = by_tile.starts[piece + 1];
    for (std::int32_t first = by_tile.starts[piece]; first < end; first += tile_rows) {
      starts.push_back(first);
      kinds.push_back(2 * owners[by_tile.nodes[first]] + (end - first < tile_rows ? 1 : 0));
    }
  }
  starts.push_back(graph.nodes());
  const Undirected tiles(graph, by_tile.nodes, starts);
  std::vector<std::int32_t> order;
  order.reserve(owners.size());
  const auto first = by_tile.nodes.begin();
  const NodesByKind by_block = grow_groups(tiles, kinds, 2 * shards, tiles_a_block);
  for (const std::int32_t tile : by_block.nodes)
    order.insert(order.end(), first + starts[tile], first + starts[tile + 1]);
  return order;
}

}  // namespace halograph
