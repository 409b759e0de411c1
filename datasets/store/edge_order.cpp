#include <halograph/datasets/edge_order.hpp>

namespace halograph {
namespace {

class Reordered final : public Snapshots::Source {
 public:
  Reordered(Snapshots given, EdgeOrder order)
      : given_(std::move(given)), order_(std::move(order)) {}

  /// Types may merge, so only the snapshot itself tells its size.
  [[nodiscard]] SnapshotSize size_of(std::size_t index) const override {
    return order_.types.empty() ? given_.size_of(index) : SnapshotSize::of(read(index));
  }

  [[nodiscard]] Snapshot read(std::size_t index) const override {
    const Snapshot graph = given_.read(index);
    std::vector<Edge> edges = graph.given_edges();
    if (!order_.types.empty()) {
      for (Edge& edge : edges) edge.type = order_.types[edge.type];
    }
    const EdgeFeatures given = graph.given_features();
    EdgeFeatures features = given;
    const std::size_t channels = order_.features.size();
    for (std::size_t at = 0; channels > 0 && at < given.values.size(); ++at)
      features.values[at] = given.values[at - at % channels + order_.features[at % channels]];
    const Snapshot whole(graph.nodes(), edges, features);
    return graph.all_present() ? whole : whole.with_present_nodes(graph.present_nodes());
  }

 private:
  Snapshots given_;
  EdgeOrder order_;
};

}  // namespace

Snapshots with_edge_order(const Snapshots& graphs, const EdgeOrder& order) {
  if (order.types.empty() && order.features.empty()) return graphs;
  Snapshots changed(std::make_shared<const Reordered>(graphs, order), graphs.size());
  if (graphs.in_memory()) return std::move(changed.all());
  return changed;
}

}  // namespace halograph
