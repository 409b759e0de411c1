#include <algorithm>
#include <cmath>
#include <random>

#include <halograph/graph/neighbours.hpp>

#include "support/samples.hpp"

namespace halograph::test {
namespace {

TEST(Snapshot, RefusesAnEdgeOutsideTheGraph) {
  EXPECT_TRUE(refuses(
      [] {
        std::ignore = Snapshot::from_edge_index(4, {1, 0, 2, 9}, {}, "snapshot 3");
      },
      {"(0, 9)", "snapshot 3", "4 nodes"}));
  EXPECT_TRUE(refuses([] { std::ignore = Snapshot::from_edge_index(4, {-1, 0}); }, {"(-1, 0)"}));
  EXPECT_TRUE(refuses(
      [] {
        std::ignore = Snapshot::from_edge_index(4, {0, 1LL << 32});
      },
      {"4294967296"}));
}

TEST(Snapshot, RefusesArraysThatDoNotFit) {
  EXPECT_TRUE(refuses(
      [] {
        std::ignore = Snapshot::from_edge_index(4, {0, 1, 2});
      },
      {"edge_index"}));
  EXPECT_TRUE(refuses(
      [] {
        std::ignore = Snapshot::from_edge_index(4, {0, 1}, {1, 2});
      },
      {"weight"}));
}

TEST(Snapshot, RefusesAWeightThatIsNegativeOrNotFinite) {
  for (const double weight : {-2.0, std::nan(""), HUGE_VAL}) {
    EXPECT_TRUE(refuses([&] { graph_of(2, {{0, 1, weight}}); }, {"(0, 1)", "weight"}));
  }
}

TEST(Snapshot, AddsUpRepeatedEdgesInAnyOrder) {
  const Snapshot one = graph_of(3, {{0, 1, 1}, {2, 0, 4}, {0, 1, 2}});
  EXPECT_EQ(one.edges(), graph_of(3, {{2, 0, 4}, {0, 1, 3}}).edges());
  EXPECT_EQ(one.edges(), graph_of(3, {{0, 1, 2}, {0, 1, 1}, {2, 0, 4}}).edges());
  EXPECT_EQ(one.merged_edges(), 1);
}

/// Each edge's feature is its position in the list.
std::pair<std::vector<Edge>, EdgeFeatures> numbered_edges(int nodes, int count, int seed) {
  std::mt19937 random(seed);
  const auto below = [&](int limit) { return static_cast<std::int32_t>(random() % limit); };
  std::pair<std::vector<Edge>, EdgeFeatures> made{{}, {1}};
  for (int i = 0; i < count; ++i) {
    made.first.push_back({NodeId{below(nodes)}, NodeId{below(nodes)}, 0.1 * below(9), below(2)});
    made.second.values.push_back(static_cast<float>(i));
  }
  return made;
}

TEST(Snapshot, SortsEdgesWithTheirFeaturesAndGivesBackTheirOrder) {
  // Short and long runs of one target, few edges among many nodes, and enough for several threads.
  for (const auto& [nodes, count] : {std::pair(9, 60), {3, 200}, {1 << 29, 50}, {9000, 270'000}}) {
    const auto [edges, features] = numbered_edges(nodes, count, 1);
    const Snapshot graph(nodes, edges, features);
    ASSERT_EQ(graph.edges().size(), count);
    EXPECT_TRUE(std::ranges::is_sorted(graph.edges(), {}, [](const Edge& edge) {
      return std::array{number(edge.target), number(edge.source), edge.type};
    }));
    for (int i = 0; i < count; ++i) ASSERT_EQ(graph.edge_features()[i], graph.given_position(i));
    EXPECT_TRUE(graph.given_edges() == edges);
    EXPECT_TRUE(graph.given_features().values == features.values);
  }
}

TEST(Snapshot, MergesRepeatsOfOneTypeThatHaveNoFeatures) {
  const std::vector<Edge> edges = numbered_edges(5, 200, 2).first;
  std::map<std::tuple<NodeId, NodeId, int>, double> sums;
  for (const Edge& edge : edges) sums[{edge.target, edge.source, edge.type}] += edge.weight;
  const Snapshot graph(5, edges);
  ASSERT_EQ(graph.edges().size(), sums.size());
  EXPECT_EQ(graph.merged_edges(), 200 - sums.size());
  for (const Edge& edge : graph.edges())
    EXPECT_NEAR(edge.weight, (sums[{edge.target, edge.source, edge.type}]), 1e-12);
  EXPECT_EQ(graph, Snapshot(5, {edges.rbegin(), edges.rend()}));
}

TEST(Snapshot, RefusesFeaturesThatDoNotFit) {
  const auto making = [](const EdgeFeatures& features) {
    return [=] { std::ignore = Snapshot::from_edge_index(2, {0, 1, 1, 0}, {}, features); };
  };
  EXPECT_TRUE(refuses(making({2, {1, 2, 3}}), {"3 edge features", "2 edges"}));
  EXPECT_TRUE(refuses(making({1, {1, NAN}}), {"edge 1", "finite"}));
}

TEST(Snapshot, IsCutDownToSomeOfManyNodes) {
  constexpr int many = 1 << 29;
  const std::vector<NodeId> present = {NodeId{3}, NodeId{7}, NodeId{8}, NodeId{many - 1}};
  const Snapshot graph =
      Snapshot::from_edge_index(many, {7, 5, 8, 3, many - 1, 3, 3, 7}, {}, {1, {10, 11, 12, 13}})
          .with_present_nodes(present);
  EXPECT_TRUE(std::ranges::equal(graph.present_nodes(), present));
  EXPECT_EQ(graph.given_features().values, (std::vector<float>{10, 12, 13}));

  const Snapshot part = graph.cut_to(std::vector{NodeId{3}, NodeId{5}, NodeId{7}, present[3]});
  EXPECT_EQ(
      part,
      Snapshot::from_edge_index(4, {2, 0, 3, 2}, {}, {1, {10, 13}}).with_present({1, 0, 1, 1}));
  EXPECT_EQ(part.given_features().values, (std::vector<float>{10, 13}));
  EXPECT_FALSE(part.is_present(NodeId{1}));
  EXPECT_TRUE(graph.cut_to(present).all_present());
  EXPECT_FALSE(graph.with_present_nodes({}).is_present(NodeId{3}));
  EXPECT_TRUE(refuses(
      [&] {
        std::ignore = part.cut_to(std::vector{NodeId{2}, NodeId{1}});
      },
      {"ascend", "1 after 2"}));
}

TEST(Neighbours, AreTheNearestOthers) {
  const std::vector<Edge> edges = nearest_neighbours({{0, 0, 0}, {3, 4, 0}, {3, 5, 0}}, 1);
  EXPECT_EQ(Snapshot(3, edges).edges(), graph_of(3, {{1, 0, 5}, {2, 1, 1}, {1, 2, 1}}).edges());
  const std::vector<Edge> coinciding = nearest_neighbours(std::vector<Point>(5), 2);
  EXPECT_EQ(coinciding.size(), 10);
  for (const Edge& edge : coinciding) EXPECT_NE(edge.source, edge.target);
}

TEST(Neighbours, NeedFinitePoints) {
  const std::vector<Point> points = {{0, 0, 0}, {NAN, 0, 0}, {1, 0, 0}};
  EXPECT_TRUE(refuses([&] { std::ignore = nearest_neighbours(points, 2); }, {"point 1"}));
  EXPECT_TRUE(most_alike({}, 0, 1).empty());
}

}  // namespace
}  // namespace halograph::test
