#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Halos : public OnDevices {};
HALOGRAPH_TEST_ON(Halos, "cpu", "gpu", "two_gpus");

int in_turn(int node, int shards) { return node % shards; }

TEST_P(Halos, ALoopOverSnapshotsPredictsTheSameOnOneDeviceOrTwo) {
  const std::vector<Snapshot> snapshots = {random_graph(20, 50, 1), random_graph(20, 30, 2),
                                           random_graph(20, 70, 3)};
  const Scenario scenario = [&](Context& ctx) {
    const Placement placement(ctx, snapshots);
    const GConvGru cell(ctx, {.inputs = 4, .hidden = 8});
    const Linear head(ctx, 8, 1);
    Outcome outcome;
    Tensor state;
    for (const Snapshot& snapshot : snapshots) {
      const Tensor x = placement.scatter(random_values(160, outcome.size()), {20, 2, 4});
      Tensor y;
      backward(ctx, [&] {
        state = cell(DeviceGraph(placement, snapshot), x, state);
        y = dropout(placement, sigmoid(head(relu(state))), 0.5);
        return sum(y);
      });
      const std::string name = std::to_string(outcome.size());
      outcome[name] = placement.gather<double>(y);
    }
    return outcome;
  };
  const Outcome one = run(on(), scenario);
  EXPECT_NEAR(static_cast<double>(std::count(one.at("0").begin(), one.at("0").end(), 0)), 20, 10);
  EXPECT_TRUE(agree(run(on({2, 1}), scenario), one));
  EXPECT_TRUE(agree(run(on({1, 2}), scenario), one));
}

TEST_P(Halos, OneEdgeAcrossTwoShardsThatFlips) {
  for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
    const Scenario scenario =
        through_every_layer({{graph_of(2, {{0, 1, 1}}), graph_of(2, {{1, 0, 1}})}, by, in_turn});
    EXPECT_TRUE(agree(run(on({2, 1}), scenario), run_alone(scenario)));
  }
}

TEST_P(Halos, ADirectedChainOnMoreShardsThanNodes) {
  const Snapshot chain = graph_of(6, {{0, 1, 1}, {1, 2, 1}, {2, 3, 1}, {3, 4, 1}, {2, 2, 1}});
  const Scenario scenario = through_every_layer({{chain, chain}});
  for (const int shards : {2, 8}) {
    EXPECT_TRUE(agree(run(on({shards, 1}), scenario), run_alone(scenario))) << shards;
  }
}

TEST_P(Halos, ShrinkToNothingAndGrowAgainFor5000Steps) {
  // Shard 2's nodes, 2 and 5, only reach each other.
  const std::vector<Snapshot> snapshots = {
      graph_of(6, {{0, 1, 1}, {4, 3, 1}, {3, 4, 2}, {2, 5, 1}}),
      graph_of(6, {{1, 0, 1}, {5, 2, 1}}), graph_of(6, {{0, 3, 1}}), Snapshot(6, {}),
      graph_of(6, {{3, 1, 1}})};
  const Scenario scenario = [&](Context& ctx) {
    std::vector<std::int32_t> owners(6);
    for (int node = 0; node < 6; ++node) owners[node] = in_turn(node, ctx.grid().shards);
    const Placement placement(ctx, Partition(snapshots, ctx.grid().shards, owners));
    std::vector<DeviceGraph> graphs;
    graphs.reserve(snapshots.size());
    for (const Snapshot& snapshot : snapshots) graphs.emplace_back(placement, snapshot);
    const Tensor source = placement.scatter(random_values(6, 1), {6, 1, 1});
    Tensor x = source;
    for (int step = 0; step < 5000; ++step) {
      x = source + 0.4 * (x + propagate(graphs[step % 5], Normalisation::walk_in, x));
    }
    return Outcome{{"x", placement.gather<double>(x)}};
  };
  EXPECT_TRUE(agree(run(on({3, 1}), scenario), run_alone(scenario)));
}

TEST_P(Halos, UnmatchedCountsNameThePeer) {
  const Snapshot graph = graph_of(2, {{0, 1, 1}});
  const auto body = [&](Context& ctx) {
    const DeviceGraph placed(Placement(ctx, Partition({graph}, 2, {0, 1})), graph);
    std::ignore =
        propagate(placed, Normalisation::none, Tensor::zeros(ctx, {1, 1, 1 + ctx.rank()}));
  };
  EXPECT_TRUE(refuses(
      [&] {
        launch(on({2, 1}), body);
      },
      {"rank 1 expects 8 bytes from rank 0", "4"}));
}

TEST_P(Halos, AHubTrainsToTheSameBitsTwice) {
  std::vector<Edge> spokes;
  for (int node = 1; node <= 10'000; ++node)
    spokes.push_back({NodeId{node}, NodeId{0}, 1.0 + node % 7});
  const Snapshot hub(10'001, spokes);
  for (const Grid grid : {Grid{1, 1}, Grid{2, 1}}) {
    const Scenario scenario = [&](Context& ctx) {
      const Placement placement(ctx, {hub}, PartitionBy::edges);
      const Steps inputs(DeviceGraph(placement, hub),
                         placement.scatter(random_values(20'002, 1), {2, 10'001, 1, 1}));
      const DcrnnCell cell(ctx, {1, ctx.device().is_gpu() ? 32 : 4, 1});
      Adam adam({cell}, {.learning_rate = 0.01});
      for (int update = 0; update < 20; ++update) {
        adam.step([&] { return sum(exp(cell.unroll(inputs).back())); });
      }
      Outcome outcome;
      for (const Parameter& each : cell.parameters())
        outcome[each.name] = each.value.to_vector<double>();
      return outcome;
    };
    for (const Precision precision : {Precision::automatic, Precision::fp32}) {
      LaunchOptions options = on(grid);
      options.precision = precision;
      EXPECT_TRUE(agree(run(options, scenario), run(options, scenario), 0)) << describe(grid);
    }
  }
}

}  // namespace
}  // namespace halograph::test
