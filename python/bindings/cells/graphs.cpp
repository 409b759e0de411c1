#include "cells/graphs.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include <halograph/core/op.hpp>

namespace halograph::python {
namespace {

/// The cache always keeps a few graphs, and more while they are small.
constexpr std::size_t fewest_kept = 4;
constexpr std::size_t most_kept = 1024;
constexpr std::int64_t most_size = 1 << 20;

/// Up to these many nodes, no order makes hops faster: in tiles, and as sparse products.
constexpr std::int32_t unordered_in_tiles = 64;
constexpr std::int32_t unordered = 4096;

bool same_bytes(std::span<const std::byte> a, std::span<const std::byte> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0);
}

Snapshot snapshot_of(std::int64_t nodes, const std::vector<std::int64_t>& index,
                     const Bytes& weights) try {
  const std::size_t count = index.size() / 2;
  if (weights.empty() || weights.size() == count * sizeof(float)) {
    const std::span floats(reinterpret_cast<const float*>(weights.data()),
                           weights.empty() ? 0 : count);
    return Snapshot::from_edge_index(nodes, index, {floats.begin(), floats.end()}, "the graph");
  }
  // That checks the ends, which may not fit a NodeId.
  std::ignore = Snapshot::from_edge_index(nodes, index, {}, "the graph");
  const auto node = [&](std::size_t at) { return NodeId{static_cast<std::int32_t>(index[at])}; };
  std::vector<Edge> edges(count);
  for (std::size_t i = 0; i < count; ++i)
    edges[i] = {node(i), node(count + i), reinterpret_cast<const double*>(weights.data())[i]};
  return {nodes, edges, "the graph"};
} catch (const Error& error) {
  throw std::invalid_argument(error.what());
}

/// With `graph`, that one may take its hops in tiles.
Placement in_given_order(Context& ctx, std::int32_t nodes, std::function<Snapshot()> graph = {}) {
  Partition::Findings findings{std::vector<NodeId>(nodes), {}, std::move(graph)};
  for (std::int32_t node = 0; node < nodes; ++node) findings.order[node] = NodeId{node};
  return {ctx,
          Partition(1, std::vector<std::int32_t>(nodes), PartitionBy::nodes, std::move(findings))};
}

}  // namespace

NodeOrder::NodeOrder(const Placement& placement) {
  std::vector<LocalId> nodes(placement.rows());
  std::vector<LocalId> rows(placement.rows());
  for (std::int32_t row = 0; row < placement.rows(); ++row) {
    const std::int32_t node = number(placement.nodes()[row]);
    nodes[row] = LocalId{node};
    rows[node] = LocalId{row};
  }
  nodes_.emplace(placement.context(), nodes, placement.rows());
  rows_.emplace(placement.context(), rows, placement.rows());
}

Tensor NodeOrder::bring(const Tensor& users) const {
  if (nodes_) return dense(nodes_->gather(users));
  Tensor own = Tensor::empty(users.context(), users.shape(), Sharding::whole());
  copy_into(users, own);
  return own;
}

void NodeOrder::send(const Tensor& own, const Tensor& users) const {
  if (!rows_) return copy_into(own, users);
  if (users.ndim() > 3 || !users.is_contiguous()) return copy_into(rows_->gather(own), users);
  const Tensor from = dense(own);
  rows_->pack(from.view(), users.view(), users.dim(1));
}

Graph::Graph(const GivenEdges& edges)
    : index_(edges.index.begin(), edges.index.end()),
      weights_(edges.weights.begin(), edges.weights.end()),
      snapshot_(snapshot_of(edges.nodes, index_, weights_)) {}

bool Graph::equals(const GivenEdges& edges) const {
  return edges.nodes == snapshot_.nodes() && same_bytes(edges.weights, weights_) &&
         same_bytes(std::as_bytes(edges.index), std::as_bytes(std::span(index_)));
}

const Graph::Fixed& Graph::fixed(Context& ctx) {
  if (fixed_) return *fixed_;
  if (index_.empty() || snapshot_.nodes() <= (ctx.uses_tiles() ? unordered_in_tiles : unordered)) {
    const auto itself = [snapshot = snapshot_] { return snapshot; };
    return fixed_.emplace(Fixed{{in_given_order(ctx, snapshot_.nodes(), itself), snapshot_}, {}});
  }
  const Placement placement(ctx, {snapshot_});
  return fixed_.emplace(Fixed{{placement, snapshot_}, NodeOrder(placement)});
}

const DeviceGraph& Graph::plain(Context& ctx) {
  return plain_ ? *plain_ : plain_.emplace(in_given_order(ctx, snapshot_.nodes()), snapshot_);
}

std::shared_ptr<Graph> GraphCache::find(const GivenEdges& edges) {
  const std::lock_guard lock(mutex_);
  const auto known =
      std::ranges::find_if(graphs_, [&](const auto& graph) { return graph->equals(edges); });
  if (known != graphs_.end()) {
    graphs_.splice(graphs_.begin(), graphs_, known);
    return graphs_.front();
  }
  size_ += graphs_.emplace_front(std::make_shared<Graph>(edges))->size();
  ++made_;
  while (graphs_.size() > most_kept || (graphs_.size() > fewest_kept && size_ > most_size)) {
    size_ -= graphs_.back()->size();
    graphs_.pop_back();
  }
  return graphs_.front();
}

std::int64_t GraphCache::made() const {
  const std::lock_guard lock(mutex_);
  return made_;
}

PlacedGraphs place(Context& ctx, const GraphsByStep& graphs) {
  const auto& first = graphs.at(0);
  const bool changes = std::ranges::any_of(graphs, [&](const auto& step) { return step != first; });
  if (first.size() == 1 && !changes) {
    const Graph::Fixed& fixed = first[0]->fixed(ctx);
    return {{fixed.graph}, fixed.order};
  }
  std::vector<Placement> each;
  each.reserve(first.size());
  for (const auto& graph : first) each.push_back(graph->plain(ctx).placement());
  std::vector<std::int64_t> samples(each.size());
  std::iota(samples.begin(), samples.end(), 0);
  const Placement all = Placement::join(ctx, each, samples);

  PlacedGraphs placed;
  for (std::size_t step = 0; step < (changes ? graphs.size() : 1); ++step) {
    if (step > 0 && graphs[step] == graphs[step - 1]) {
      placed.steps.push_back(placed.steps.back());
      continue;
    }
    if (graphs[step].empty() || (step > 0 && graphs[step].size() > graphs[step - 1].size()))
      throw Error("each step needs a graph, and the longest sequences must come first");
    std::vector<DeviceGraph> parts;
    for (const auto& graph : graphs[step]) parts.push_back(graph->plain(ctx));
    placed.steps.push_back(
        each.size() == 1 ? parts[0] : DeviceGraph::join(all.first_parts(std::ssize(parts)), parts));
  }
  return placed;
}

}  // namespace halograph::python
