#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

constexpr int nodes = 23;
constexpr int edges = 70;

/// In no order. With `repeats`, the last edges are the first again.
std::vector<std::int64_t> edge_index(bool repeats) {
  std::vector<std::int64_t> index(2 * edges);
  for (int i = 0; i < edges; ++i) {
    const int pair = (repeats ? i % 60 : i) * 101 % (nodes * nodes);
    index[i] = pair % nodes;
    index[edges + i] = pair / nodes;
  }
  return index;
}

/// y[t] += w x[s]
Values by_hand(const std::vector<std::int64_t>& index, const Values& weights, const Values& x) {
  Values y(nodes);
  for (int i = 0; i < edges; ++i) y[index[edges + i]] += weights[i] * x[index[i]];
  return y;
}

class EdgeValues : public OnDevices {
 protected:
  static void on_every_grid(const Snapshot& snapshot,
                            const std::function<void(const DeviceGraph&)>& check) {
    for (const Grid grid : launchable({{1, 1}, {3, 1}, {2, 2}})) {
      for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
        launch(on(grid), [&](Context& ctx) { check({Placement(ctx, {snapshot}, by), snapshot}); });
      }
    }
  }

  const Values weights_ = random_values(edges, 1);
  const Values x_ = random_values(nodes, 2);
};
HALOGRAPH_TEST_ON(EdgeValues, "cpu", "gpu");

TEST_P(EdgeValues, InTheGivenOrderFollowTheirEdges) {
  const std::vector<std::int64_t> index = edge_index(false);
  Values at_source(edges);
  for (int i = 0; i < edges; ++i) at_source[i] = x_[index[i]];
  on_every_grid(Snapshot::from_edge_index(nodes, index), [&](const DeviceGraph& graph) {
    Context& ctx = graph.context();
    const Placement& placement = graph.placement();
    const Tensor x = placement.scatter(x_, {nodes, 1, 1});
    const Tensor whole = Tensor::from(ctx, {edges, 1, 1}, weights_).with_gradient();
    const Values expected = by_hand(index, weights_, x_);
    EXPECT_TRUE(agree(placement.gather<double>(propagate(graph, whole, x)), expected));
    const Tensor messages = scatter_edges(graph, weights_, {edges, 1, 1}) * at_sources(graph, x);
    EXPECT_TRUE(agree(placement.gather<double>(sum_at_targets(graph, messages)), expected));
    EXPECT_TRUE(agree(placement.gather<double>(sum_at_targets(graph, whole)),
                      by_hand(index, weights_, Values(nodes, 1))));
    EXPECT_TRUE(agree(gather_edges<double>(graph, at_sources(graph, x)), at_source));
    EXPECT_TRUE(agree(gather_edges<double>(graph, own_edges(graph, whole)), weights_));

    ForwardPass pass(ctx, [&] { return std::vector{sum(propagate(graph, whole, x))}; });
    const Tensor gradient = pass.gradients({Tensor::full(ctx, {}, 1)}, {whole})[0];
    EXPECT_TRUE(agree(gradient.to_vector<double>(), at_source));
  });
}

TEST_P(EdgeValues, WithTimeAndSamplesComeBackAsTheyWentIn) {
  const Values values = random_values(2 * edges * 3 * 2, 3);
  on_every_grid(Snapshot::from_edge_index(nodes, edge_index(false)), [&](const DeviceGraph& graph) {
    EXPECT_EQ(gather_edges<double>(graph, scatter_edges(graph, values, {2, edges, 3, 2})), values);
  });
}

TEST_P(EdgeValues, AsFeaturesKeepRepeatedEdgesApart) {
  const std::vector<std::int64_t> index = edge_index(true);
  const EdgeFeatures features{1, {weights_.begin(), weights_.end()}};
  on_every_grid(Snapshot::from_edge_index(nodes, index, {}, features), [&](const auto& graph) {
    const Placement& placement = graph.placement();
    const Tensor y = propagate(graph, graph.edge_features(), placement.scatter(x_, {nodes, 1, 1}));
    EXPECT_TRUE(agree(placement.gather<double>(y), by_hand(index, weights_, x_)));
    EXPECT_EQ(gather_edges(graph, graph.edge_features()), features.values);
  });
}

TEST_P(EdgeValues, AreRefusedWhereTheirOrderIsLost) {
  const Snapshot merged = Snapshot::from_edge_index(nodes, edge_index(true));
  launch(on(), [&](Context& ctx) {
    const Placement placement(ctx, {merged});
    const DeviceGraph graph(placement, merged);
    const Tensor x = placement.scatter(x_, {nodes, 1, 1});
    const Tensor whole = Tensor::from(ctx, {60, 1, 1}, Values(60));
    EXPECT_TRUE(refuses([&] { std::ignore = propagate(graph, whole, x); }, {"merged 10 repeated"}));
    EXPECT_TRUE(refuses([&] { std::ignore = graph.edge_features(); }, {"no features"}));
    const DeviceGraph joined = DeviceGraph::join(Placement::join(ctx, {placement}, {0}), {graph});
    EXPECT_TRUE(refuses([&] { std::ignore = own_edges(joined, whole); }, {"edge_features"}));
  });
}

/// A ring on which each node hears from the next two. With `hub`, all hear from node 0 too.
Snapshot ring(int count, bool hub) {
  std::vector<Edge> list;
  for (int node = 0; node < count; ++node) {
    for (const int ahead : {1, 2}) list.push_back({NodeId{(node + ahead) % count}, NodeId{node}});
    if (hub) list.push_back({NodeId{0}, NodeId{node}, 0.01});
  }
  return {count, list};
}

TEST(Tiles, AreForAFixedGraphWithoutHubs) {
  launch({.devices = "cpu,cpu"}, [](Context& ctx) {
    const Snapshot even = ring(600, false);
    const Snapshot with_hub = ring(600, true);
    const Placement placement(ctx, {even, ring(600, false)});
    const DeviceGraph graph(placement, even);
    EXPECT_TRUE(graph.has_tiles());
    EXPECT_FALSE(DeviceGraph(placement, random_graph(600, 3000, 1)).has_tiles());
    EXPECT_FALSE(DeviceGraph({ctx, {even, with_hub}}, even).has_tiles());
    EXPECT_FALSE(DeviceGraph({ctx, {with_hub}}, with_hub).has_tiles());
    const Placement two = Placement::join(ctx, {placement, placement}, {0, 1});
    EXPECT_FALSE(DeviceGraph::join(two, {graph, graph}).has_tiles());
    EXPECT_FALSE(DeviceGraph::join(two.first_parts(1), {graph}).has_tiles());
    EXPECT_TRUE(DeviceGraph::join(Placement::join(ctx, {placement}, {0}), {graph}).has_tiles());
  });
}

TEST_P(EdgeValues, OfHubsAreSummedInAUnion) {
  // Against the edges, each hub has a long row, and the larger one a very long one.
  const std::vector<Snapshot> parts = {ring(9, false), ring(50, true), ring(400, true)};
  for (const Grid grid : launchable({{1, 1}, {2, 1}})) {
    launch(on(grid), [&](Context& ctx) {
      std::vector<Placement> placements;
      std::vector<DeviceGraph> graphs;
      std::vector<float> expected;
      const auto hop = [&](const DeviceGraph& graph) {
        const Placement& rows = graph.placement();
        const Tensor ones = Tensor::full(ctx, {rows.rows(), 1, 64}, 1, rows.sharding());
        return propagate(graph, Normalisation::spread_in, ones).rows_to_vector();
      };
      for (const Snapshot& part : parts) {
        placements.push_back({ctx, {part}});
        for (const float value : hop(graphs.emplace_back(placements.back(), part)))
          expected.push_back(value);
      }
      EXPECT_TRUE(agree(hop(DeviceGraph::join(Placement::join(ctx, placements, {0, 1, 2}), graphs)),
                        expected));
    });
  }
}

}  // namespace
}  // namespace halograph::test
