#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

/// Calls whose result would be wrong, or would depend on the grid.
class Misuse : public OnDevices {};
HALOGRAPH_TEST_ON(Misuse, "cpu");

TEST_P(Misuse, PlacementsThatOrderTheirRowsDifferentlyDoNotMix) {
  launch(on(), [](Context& ctx) {
    const Snapshot one = random_graph(40, 60, 1);
    const Snapshot other = random_graph(40, 60, 2);
    const DeviceGraph first({ctx, {one}}, one);
    const DeviceGraph second({ctx, {other}}, other);
    const Tensor x = Tensor::zeros(ctx, {40, 1, 1});
    EXPECT_TRUE(refuses([&] { Steps({first, second}, {x, x}); }, {"one Placement"}));
    const NodeEmbedding embedding(first.placement(), 2);
    EXPECT_TRUE(
        refuses([&] { std::ignore = embedding(second.placement(), 1); }, {"another Placement"}));
    EXPECT_TRUE(first.placement().same_rows({ctx, {one}}));
  });
}

TEST_P(Misuse, StepsAndStaticsShareOneBatchSize) {
  launch(on(), [](Context& ctx) {
    const Snapshot snapshot = random_graph(4, 6, 1);
    const DeviceGraph graph({ctx, {snapshot}}, snapshot);
    const Tensor one = Tensor::zeros(ctx, {4, 1, 1});
    const Tensor two = Tensor::zeros(ctx, {4, 2, 1});
    EXPECT_TRUE(refuses([&] { Steps({graph, graph}, {two, one}); }, {"step 1", "batch of 2"}));
    EXPECT_TRUE(refuses([&] { std::ignore = Steps(graph, stack({two})).with_statics(one); },
                        {"batch of 2"}));
  });
}

TEST_P(Misuse, OneRanksPartIsNotTakenForTheWhole) {
  launch(on(), [](Context& ctx) {
    const Tensor features = Tensor::zeros(ctx, {1, 1, 1});
    const Tensor weight = Tensor::zeros(ctx, {1});
    EXPECT_TRUE(refuses([&] { std::ignore = features.item(); }, {"Placement::gather"}));
    const std::vector<Target> targets = {{features}, {weight}};
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = masked_mse(std::vector{features, weight}, targets);
        },
        {"a loss of each"}));
  });
}

}  // namespace
}  // namespace halograph::test
