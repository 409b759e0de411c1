#include <cmath>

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
