#include <fmt/format.h>

#include <algorithm>

#include <halograph/graph/snapshot_builder.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

/// Finds nodes in an ascending list: by a table where the `searches` repay one, else by bisection.
class NodeFinder {
 public:
  NodeFinder(std::span<const NodeId> listed, std::int32_t nodes, std::int64_t searches)
      : listed_(listed) {
    for (std::int32_t before = -1; const NodeId node : listed) {
      if (number(node) <= before || number(node) >= nodes) {
        throw Error(
            fmt::format("a list of a snapshot's nodes must ascend from 0 and stay below {}, but "
                        "has {}{}",
                        nodes, number(node), before < 0 ? "" : fmt::format(" after {}", before)));
      }
      before = number(node);
    }
    if (nodes > 16 * searches) return;
    table_ = HostArray<std::int32_t>(nodes);
    std::ranges::fill(table_, -1);
    for (std::int32_t i = 0; i < std::ssize(listed); ++i) table_[number(listed[i])] = i;
  }

  /// Its place in the list, or -1.
  [[nodiscard]] std::int32_t operator()(NodeId node) const {
    if (!table_.empty()) return table_[number(node)];
    const auto at = std::ranges::lower_bound(listed_, node);
    return at != listed_.end() && *at == node ? static_cast<int>(at - listed_.begin()) : -1;
  }

 private:
  std::span<const NodeId> listed_;
  HostArray<std::int32_t> table_;
};

/// Edges and their features, in the given order.
struct GivenEdges {
  std::vector<Edge> edges;
  std::vector<float> features;
};

/// At least those that reach a listed node. Of a short list, they cost no look at the others.
GivenEdges edges_into(const Snapshot& whole, std::span<const NodeId> listed) {
  const auto targets = whole.edges().targets();
  if (64 * listed.size() >= targets.size())
    return {whole.given_edges(), whole.given_features().values};
  std::vector<std::size_t> found;
  for (const NodeId node : listed) {
    for (auto at = std::ranges::lower_bound(targets, node); at != targets.end() && *at == node;
         ++at)
      found.push_back(at - targets.begin());
  }
  std::ranges::sort(found, {}, [&](std::size_t edge) { return whole.given_position(edge); });
  const std::size_t channels = whole.edge_channels();
  GivenEdges some;
  some.edges.reserve(found.size());
  for (const std::size_t edge : found) {
    some.edges.push_back(whole.edges()[edge]);
    const auto own = whole.edge_features().subspan(edge * channels, channels);
    some.features.insert(some.features.end(), own.begin(), own.end());
  }
  return some;
}

/// The snapshot with only the listed nodes. With `renumber` the others are gone, else absent.
Snapshot part_of(const Snapshot& whole, std::span<const NodeId> listed, bool renumber) {
  const bool keeps_all = std::ssize(listed) == whole.nodes();
  auto [edges, features] = keeps_all ? GivenEdges() : edges_into(whole, listed);
  const NodeFinder place_of(listed, whole.nodes(), std::ssize(edges));
  if (keeps_all) return whole;
  const auto moved = [&](NodeId node) { return renumber ? NodeId{place_of(node)} : node; };

  std::vector<NodeId> present;
  const bool all_listed = whole.all_present();
  for (const NodeId node : all_listed ? listed : whole.present_nodes()) {
    if (all_listed || place_of(node) >= 0) present.push_back(moved(node));
  }
  const std::size_t channels = whole.edge_channels();
  std::size_t kept = 0;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const auto [source, target, weight, type] = edges[i];
    if (place_of(source) < 0 || place_of(target) < 0) continue;
    for (std::size_t k = 0; k < channels; ++k)
      features[kept * channels + k] = features[i * channels + k];
    edges[kept++] = {moved(source), moved(target), weight, type};
  }
  return SnapshotBuilder{.nodes = renumber ? std::ssize(listed) : whole.nodes(),
                         .channels = whole.edge_channels(),
                         .features = std::span(features).first(kept * channels),
                         .present = present,
                         .keep_repeats = true,
                         .types = whole.types(),
                         .merged = static_cast<std::int32_t>(whole.merged_edges())}
      .build(std::span(edges).first(kept));
}

}  // namespace

Edge EdgeView::at(std::size_t index) const {
  if (index < size_) return (*this)[index];
  throw Error(fmt::format("there is no edge {} among {}", index, size_));
}

bool EdgeView::operator==(const EdgeView& other) const {
  if (size_ != other.size_) return false;
  return sources_ == other.sources_ || std::equal(begin(), end(), other.begin());
}

bool EdgeView::operator==(const std::vector<Edge>& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

Snapshot::Snapshot(std::int64_t nodes, const std::vector<Edge>& edges, const EdgeFeatures& features,
                   std::string_view name)
    : Snapshot(SnapshotBuilder{nodes, name, features.channels, features.values}.build(edges)) {}

Snapshot Snapshot::from_edge_index(std::int64_t nodes, const std::vector<std::int64_t>& edge_index,
                                   const std::vector<float>& edge_weight, std::string_view name) {
  return from_edge_index(nodes, edge_index, edge_weight, EdgeFeatures(), name);
}

Snapshot Snapshot::from_edge_index(std::int64_t nodes, const std::vector<std::int64_t>& edge_index,
                                   const std::vector<float>& edge_weight,
                                   const EdgeFeatures& features, std::string_view name) {
  return SnapshotBuilder{nodes, name, features.channels, features.values}.build(edge_index,
                                                                                edge_weight);
}

Snapshot Snapshot::with_present_nodes(std::span<const NodeId> listed) const {
  return part_of(*this, listed, false);
}

Snapshot Snapshot::with_present(const std::vector<std::uint8_t>& present) const {
  if (std::ssize(present) != nodes()) {
    throw Error(
        fmt::format("a snapshot of {} nodes was given {} presence flags", nodes(), present.size()));
  }
  std::vector<NodeId> listed;
  for (std::int32_t node = 0; node < nodes(); ++node) {
    if (present[node] != 0) listed.push_back(NodeId{node});
  }
  return with_present_nodes(listed);
}

Snapshot Snapshot::cut_to(std::span<const NodeId> listed) const {
  return part_of(*this, listed, true);
}

std::vector<Edge> Snapshot::given_edges() const {
  std::vector<Edge> given(edges().size());
  for (std::size_t i = 0; i < given.size(); ++i) given[given_position(i)] = edges()[i];
  return given;
}

EdgeFeatures Snapshot::given_features() const {
  const std::int64_t channels = edge_channels();
  EdgeFeatures given{channels, std::vector<float>(edge_features().size())};
  for (std::size_t i = 0; channels > 0 && i < edges().size(); ++i) {
    std::copy_n(&edge_features()[i * channels], channels,
                &given.values[given_position(i) * channels]);
  }
  return given;
}

bool Snapshot::is_present(NodeId node) const {
  return all_present() || std::ranges::binary_search(present_nodes(), node);
}

bool Snapshot::operator==(const Snapshot& other) const {
  return data_ == other.data_ ||
         (nodes() == other.nodes() && present_count() == other.present_count() &&
          edge_channels() == other.edge_channels() && edges() == other.edges() &&
          std::ranges::equal(present_nodes(), other.present_nodes()) &&
          std::ranges::equal(edge_features(), other.edge_features()));
}

}  // namespace halograph
