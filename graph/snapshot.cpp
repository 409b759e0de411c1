#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include <halograph/graph/snapshot.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

// Leaves room for one added loop a node in 32-bit sparse offsets.
constexpr std::int64_t most_items = std::numeric_limits<std::int32_t>::max() / 2;

void check_size(std::int64_t nodes, std::int64_t edges, std::string_view name) {
  if (nodes >= 0 && nodes <= most_items && edges <= most_items) return;
  throw Error(fmt::format("{} has {} nodes and {} edges, but each must be from 0 to {}", name,
                          nodes, edges, most_items));
}

void check_ends(std::int64_t nodes, std::size_t index, std::int64_t source, std::int64_t target,
                std::string_view name) {
  if (std::min(source, target) >= 0 && std::max(source, target) < nodes) return;
  throw Error(fmt::format("edge {} of {} is ({}, {}), but there are {} nodes, numbered from 0",
                          index, name, source, target, nodes));
}

}  // namespace

Snapshot::Snapshot(std::int64_t nodes, std::vector<Edge> edges, std::string_view name)
    : nodes_(static_cast<std::int32_t>(nodes)) {
  check_size(nodes, std::ssize(edges), name);
  double total = 0;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const auto& [source, target, weight, type] = edges[i];
    check_ends(nodes, i, number(source), number(target), name);
    if (!std::isfinite(weight) || weight < 0) {
      throw Error(fmt::format(
          "edge {} of {}, ({}, {}), has weight {}: weights must be finite and not negative", i,
          name, number(source), number(target), weight));
    }
    if (type < 0 || type >= most_items) {
      throw Error(fmt::format("edge {} of {} has type {}, but types count from 0", i, name, type));
    }
    types_ = std::max(types_, type + 1);
    total += weight;
  }
  if (!std::isfinite(total)) throw Error(fmt::format("the weights of {} are too large", name));

  // Ordering by weight too makes the merged sums independent of the order given.
  const auto before = [](const Edge& a, const Edge& b) {
    return std::tie(a.target, a.source, a.type, a.weight) <
           std::tie(b.target, b.source, b.type, b.weight);
  };
  if (!std::is_sorted(edges.begin(), edges.end(), before)) {
    std::sort(edges.begin(), edges.end(), before);
  }
  std::size_t kept = 0;
  for (const Edge& edge : edges) {
    if (kept > 0 && edges[kept - 1].source == edge.source &&
        edges[kept - 1].target == edge.target && edges[kept - 1].type == edge.type) {
      edges[kept - 1].weight += edge.weight;
      ++merged_;
    } else {
      edges[kept++] = edge;
    }
  }
  edges.resize(kept);
  edges_ = std::make_shared<const std::vector<Edge>>(std::move(edges));
}

Snapshot Snapshot::with_present(std::vector<std::uint8_t> present) const {
  if (std::ssize(present) != nodes_) {
    throw Error(
        fmt::format("a snapshot of {} nodes was given {} presence flags", nodes_, present.size()));
  }
  for (std::size_t node = 0; node < this->present().size(); ++node) {
    if (this->present()[node] == 0) present[node] = 0;
  }
  if (std::find(present.begin(), present.end(), 0) == present.end()) return *this;
  std::vector<Edge> kept = edges();
  std::erase_if(kept, [&](const Edge& edge) {
    return present[number(edge.source)] == 0 || present[number(edge.target)] == 0;
  });
  Snapshot result = *this;
  result.edges_ = std::make_shared<const std::vector<Edge>>(std::move(kept));
  result.present_ = std::make_shared<const std::vector<std::uint8_t>>(std::move(present));
  return result;
}

Snapshot Snapshot::from_edge_index(std::int64_t nodes, const std::vector<std::int64_t>& edge_index,
                                   const std::vector<float>& edge_weight, std::string_view name) {
  const std::size_t count = edge_index.size() / 2;
  if (edge_index.size() % 2 != 0) {
    throw Error(fmt::format("the edge_index of {} has {} values, but its shape must be [2, edges]",
                            name, edge_index.size()));
  }
  if (!edge_weight.empty() && edge_weight.size() != count) {
    throw Error(fmt::format("{} has {} edges but {} weights", name, count, edge_weight.size()));
  }
  check_size(nodes, static_cast<std::int64_t>(count), name);
  std::vector<Edge> edges(count);
  for (std::size_t i = 0; i < count; ++i) {
    check_ends(nodes, i, edge_index[i], edge_index[count + i], name);
    edges[i] = {static_cast<NodeId>(edge_index[i]), static_cast<NodeId>(edge_index[count + i]),
                edge_weight.empty() ? 1.0 : edge_weight[i]};
  }
  return {nodes, std::move(edges), name};
}

bool Snapshot::operator==(const Snapshot& other) const {
  return nodes_ == other.nodes_ && (edges_ == other.edges_ || edges() == other.edges()) &&
         std::equal(present().begin(), present().end(), other.present().begin(),
                    other.present().end());
}

}  // namespace halograph
