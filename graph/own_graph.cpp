#include <algorithm>

#include <halograph/graph/deep_halo.hpp>
#include <halograph/graph/filter_tiles.hpp>
#include <halograph/graph/own_graph.hpp>
#include <halograph/graph/snapshot_builder.hpp>
#include <halograph/kernels/error.hpp>

#include "metis_cut.hpp"

namespace halograph {
namespace {

/// The flagged nodes and their neighbours.
std::vector<bool> with_neighbours(const std::vector<bool>& nodes, const EdgeView& edges) {
  std::vector<bool> wider = nodes;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const std::int32_t source = number(edges.sources()[i]);
    const std::int32_t target = number(edges.targets()[i]);
    if (nodes[source] || nodes[target]) wider[source] = wider[target] = true;
  }
  return wider;
}

/// Appends the degrees of `count` nodes. `places` has each node's place among them, or -1.
void add_degrees(const Snapshot& graph, const std::vector<std::int32_t>& places, std::size_t count,
                 std::vector<Degrees>& all) {
  all.resize(all.size() + count);
  const std::span<Degrees> degrees = std::span(all).last(count);
  Degrees unwanted;
  const auto of = [&](NodeId node) -> Degrees& {
    const std::int32_t place = places[number(node)];
    return place < 0 ? unwanted : degrees[place];
  };
  // In the order in which `Normaliser` adds them up, so that the sums have the same bits.
  for (const Edge& edge : graph.edges()) {
    const bool loop = edge.source == edge.target;
    Degrees& target = of(edge.target);
    for (int sum = 0; sum < (loop ? 1 : 2); ++sum) {
      of(edge.source).out.at(sum) += edge.weight;
      target.in.at(sum) += edge.weight;
    }
    ++target.edges_in;
    target.loops += loop ? 1 : 0;
  }
}

}  // namespace

Snapshot relation_of(const Snapshot& graph, int type) {
  std::vector<Edge> edges;
  for (const Edge& edge : graph.edges()) {
    if (edge.type == type) edges.push_back({edge.source, edge.target});
  }
  return {graph.nodes(), edges};
}

OwnGraph relation_of(const OwnGraph& graph, int type) {
  OwnGraph relation{.edges = relation_of(graph.edges, type),
                    .facts = {graph.facts.sources_cross, graph.facts.targets_cross},
                    .whole = [whole = graph.whole, type] { return relation_of(whole(), type); }};
  if (type < 0 || type >= graph.edges.types()) return relation;
  const std::size_t rim = graph.rim.size();
  const auto degrees = std::span(graph.rim_degrees).subspan((1 + type) * rim, rim);
  relation.rim = graph.rim;
  // It is its own first relation.
  for (int copy = 0; copy < 2; ++copy)
    relation.rim_degrees.insert(relation.rim_degrees.end(), degrees.begin(), degrees.end());
  return relation;
}

std::vector<std::int32_t> positions_of(const OwnGraph& graph) {
  const EdgeView& own = graph.edges.edges();
  if (graph.positions.size() == own.size()) return graph.positions;
  const Snapshot whole = graph.whole();
  std::vector<std::int32_t> positions;
  for (std::int32_t i = 0; i < std::ssize(whole.edges()) && positions.size() < own.size(); ++i) {
    const Edge next = own[positions.size()];
    if (whole.edges()[i].source == next.source && whole.edges()[i].target == next.target)
      positions.push_back(i);
  }
  if (positions.size() == own.size()) return positions;
  throw Error("a shard's own graph does not fit the whole: run `halograph partition` again");
}

GraphSplitter::GraphSplitter(Snapshot whole, Partition partition)
    : whole_(std::move(whole)), partition_(std::move(partition)) {
  partition_.require_nodes(whole_);
  for (const Edge& edge : whole_.edges()) {
    const int holder = partition_.owner(edge);
    facts_.sources_cross = facts_.sources_cross || holder != partition_.owner(edge.source);
    facts_.targets_cross = facts_.targets_cross || holder != partition_.owner(edge.target);
  }
  relations_.reserve(whole_.types());
  for (int type = 0; type < whole_.types(); ++type) relations_.push_back(relation_of(whole_, type));
  facts_.tiles = tiles_pay(whole_, partition_);
  facts_.deep_halos = facts_.tiles && deep_halos_pay(whole_, partition_);
  for (const ShardSize& size : shard_sizes({whole_}, partition_))
    facts_.halo = std::max(facts_.halo, size.halo);
}

OwnGraph GraphSplitter::own_graph(int shard) const {
  const EdgeView& all = whole_.edges();
  std::vector<bool> inner(whole_.nodes());
  for (const NodeId node : partition_.owned(shard)) inner[number(node)] = true;
  if (facts_.deep_halos) inner = with_neighbours(inner, all);

  OwnGraph own{.facts = facts_, .whole = [whole = whole_] { return whole; }};
  const std::size_t channels = whole_.edge_channels();
  std::vector<Edge> edges;
  std::vector<float> features;
  for (std::int32_t i = 0; i < std::ssize(all); ++i) {
    if (!inner[number(all.sources()[i])] && !inner[number(all.targets()[i])]) continue;
    own.positions.push_back(i);
    edges.push_back(all[i]);
    const auto values = whole_.edge_features().subspan(i * channels, channels);
    features.insert(features.end(), values.begin(), values.end());
  }
  own.edges = SnapshotBuilder{.nodes = whole_.nodes(),
                              .channels = whole_.edge_channels(),
                              .features = features,
                              .types = whole_.types()}
                  .build(edges);
  const std::vector<bool> reached = with_neighbours(inner, own.edges.edges());
  std::vector<std::int32_t> places(whole_.nodes(), -1);
  for (std::int32_t node = 0; node < whole_.nodes(); ++node) {
    if (!reached[node] || inner[node]) continue;
    places[node] = static_cast<std::int32_t>(own.rim.size());
    own.rim.push_back(NodeId{node});
  }
  add_degrees(whole_, places, own.rim.size(), own.rim_degrees);
  for (const Snapshot& relation : relations_)
    add_degrees(relation, places, own.rim.size(), own.rim_degrees);
  if (!whole_.all_present()) {
    std::vector<NodeId> present;
    std::ranges::copy_if(whole_.present_nodes(), std::back_inserter(present),
                         [&](NodeId node) { return reached[number(node)]; });
    own.edges = own.edges.with_present_nodes(present);
  }
  return own;
}

std::int64_t estimate_halo(const Snapshot& snapshot) {
  const std::vector<std::int32_t> halves = cut_in_runs(Undirected({&snapshot, 1}), 2);
  std::vector<bool> read_across(snapshot.nodes());
  for (const Edge& edge : snapshot.edges()) {
    if (halves[number(edge.source)] != halves[number(edge.target)])
      read_across[number(edge.source)] = true;
  }
  return (std::count(read_across.begin(), read_across.end(), true) + 1) / 2;
}

}  // namespace halograph
