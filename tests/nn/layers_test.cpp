#include <cmath>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Layer : public OnDevices {};
HALOGRAPH_TEST_ON(Layer, "cpu", "gpu");

Values propagated(Context& ctx, const Snapshot& snapshot, Normalisation normalisation,
                  const Values& x) {
  const Placement placement(ctx, {snapshot});
  return placement.gather<double>(propagate({placement, snapshot}, normalisation,
                                            placement.scatter(x, {snapshot.nodes(), 1, 1})));
}

TEST_P(Layer, SpreadingSharesOutEachNodesValue) {
  launch(on({2, 1}), [](Context& ctx) {
    const Snapshot snapshot = graph_of(3, {{0, 1, 2}, {0, 2, 6}, {1, 2, 2}});
    const Placement placement(ctx, {snapshot});
    const Tensor y = expand({placement, snapshot}, {Basis::spreading, 1},
                            placement.scatter<float>({1, 10, 100}, {3, 1, 1}));
    EXPECT_TRUE(agree(placement.gather<double>(y), {1, 0, 85, 10, 0.25, 25, 100, 10.75, 0}));
  });
}

TEST_P(Layer, RandomWalksUseTheWeights) {
  launch(on({2, 1}), [](Context& ctx) {
    const Snapshot graph = graph_of(3, {{0, 1, 2}, {0, 2, 6}, {1, 2, 2}});
    EXPECT_TRUE(
        agree(propagated(ctx, graph, Normalisation::walk_out, {1, 10, 100}), {77.5, 100, 0}));
    EXPECT_TRUE(agree(propagated(ctx, graph, Normalisation::walk_in, {1, 10, 100}), {0, 1, 3.25}));
  });
}

TEST_P(Layer, TheLaplacianIgnoresTheWeightsScaleAndOtherGraphsInItsBatch) {
  launch(on(), [](Context& ctx) {
    const auto triangle = [](float weight) {
      return Frame{{1, 0, 0}, {0, 1, 1, 2, 2, 0, 1, 0, 2, 1, 0, 2}, std::vector(6, weight)};
    };
    const Frame other{{3, 4}, {0, 1, 1, 0}, {100, 100}};
    const SequenceLoader loader(ctx, {{other}, {triangle(5)}, {triangle(1)}}, {1, 1});
    const auto outputs = loader.predict([](const Batch& batch) {
      return propagate(batch.inputs.graph(0), Normalisation::scaled_laplacian, batch.inputs.x(0));
    });
    EXPECT_TRUE(agree(outputs[1][0], {0, -0.5, -0.5}));
    EXPECT_TRUE(agree(outputs[2][0], {0, -0.5, -0.5}));
  });
}

TEST_P(Layer, ACellRemembersAndStepsAsItUnrolls) {
  launch(on(), [](Context& ctx) {
    const Snapshot snapshot = random_graph(9, 30, 1);
    const DeviceGraph graph(Placement(ctx, {snapshot}), snapshot);
    for (const Basis basis : {Basis::chebyshev, Basis::diffusion}) {
      const GraphGru cell(ctx, basis, {.inputs = 1});
      Values x = random_values(54, 2);
      const Steps steps(graph, graph.placement().scatter(x, {3, 9, 2, 1}));
      const std::vector<float> unrolled = cell.unroll(steps).back().rows_to_vector();

      Tensor state;
      for (int step = 0; step < 3; ++step) state = cell(graph, steps.x(step), state);
      EXPECT_TRUE(agree(state.rows_to_vector(), unrolled));

      x[0] += 1;
      const Tensor changed =
          cell.unroll({graph, graph.placement().scatter(x, {3, 9, 2, 1})}).back();
      EXPECT_TRUE(agree(changed.rows_to_vector(), unrolled, 2));
      EXPECT_TRUE(differ(changed.rows_to_vector(), unrolled, 1e-3));
    }
  });
}

TEST_P(Layer, EachSnapshotEqualsAFreshRun) {
  const std::vector<Snapshot> snapshots = {graph_of(3, {{0, 1, 1}, {2, 1, 1}}),
                                           graph_of(3, {{1, 0, 1}, {2, 0, 1}}),
                                           graph_of(3, {{1, 0, 9}, {2, 0, 1}})};
  const auto ending_at = [&](std::size_t first, std::size_t last) {
    return run(on(), [&](Context& ctx) {
      const Placement placement(ctx, snapshots);
      const DcrnnCell cell(ctx, {1, 4});
      const Tensor x = placement.scatter({1, 2, 3}, {3, 1, 1});
      Tensor y;
      for (std::size_t i = first; i <= last; ++i) {
        const DeviceGraph graph(placement, snapshots[i]);
        for (int repeat = 0; repeat < 4; ++repeat) ctx.step([&] { y = cell(graph, x); });
      }
      return Outcome{{"y", placement.gather<double>(y)}};
    });
  };
  for (const std::size_t last : {1, 2}) {
    EXPECT_TRUE(agree(ending_at(0, last), ending_at(last, last), 0));
    EXPECT_TRUE(differ(ending_at(0, last), ending_at(0, last - 1), 1e-3));
  }
}

TEST_P(Layer, BareGraphsGiveFiniteRows) {
  for (const Snapshot& graph : {Snapshot(3, {}), Snapshot(), graph_of(2, {{0, 1, 0}}),
                                graph_of(3, {{0, 1, 1}, {1, 0, 1}})}) {
    for (const int shards : {1, 2}) {
      const Outcome outcome = run(on({shards, 1}), through_every_layer({{graph, graph}}));
      EXPECT_TRUE(all_finite(outcome));
      EXPECT_EQ(outcome.at("y").size(), graph.nodes() * 9);
    }
  }
}

TEST_P(Layer, AdamFollowsItsEquations) {
  launch(on(), [](Context& ctx) {
    const Linear layer(ctx, 1, 2, "layer");
    const Tensor& weight = layer.parameter("layer.weight");
    Values expected = {3, -4};
    weight.assign(expected);
    Adam adam({layer}, {.learning_rate = 0.5, .weight_decay = 0.1, .clip_norm = 7});
    Values first(2);
    Values second(2);
    for (int step = 1; step <= 5; ++step) {
      adam.step([&] { return sum(weight * weight) + 0 * sum(layer.parameter("layer.bias")); });
      const double clip = std::min(1.0, 7 / (2 * std::hypot(expected[0], expected[1])));
      for (int i = 0; i < 2; ++i) {
        const double gradient = clip * 2 * expected[i];
        first[i] = 0.9 * first[i] + 0.1 * gradient;
        second[i] = 0.999 * second[i] + 0.001 * gradient * gradient;
        expected[i] =
            0.95 * expected[i] - 0.5 * first[i] / (1 - std::pow(0.9, step)) /
                                     (std::sqrt(second[i] / (1 - std::pow(0.999, step))) + 1e-8);
      }
      EXPECT_TRUE(agree(weight.to_vector<double>(), expected));
    }
  });
}

TEST_P(Layer, DropoutKeepsTheMeanAndIsOffOutsideTraining) {
  launch(on(), [](Context& ctx) {
    const Placement placement(ctx, {Snapshot(1000, {})});
    const Tensor x = Tensor::full(ctx, {1000, 4, 25}, 1, Sharding::features()).with_gradient();
    const auto total = [&] { return sum(dropout(placement, x, 0.2)); };
    EXPECT_EQ(total().item(), 100'000);
    const double first = backward(ctx, total).item();
    EXPECT_NEAR(first, 100'000, 600);
    EXPECT_GT(std::abs(backward(ctx, total).item() - first), 0);
  });
}

TEST_P(Layer, ReluAndDropoutAlwaysChecksItsRate) {
  launch(on(), [](Context& ctx) {
    const Placement nodes(ctx, {random_graph(3, 3, 1)});
    const Tensor x = nodes.scatter(random_values(6, 1), {3, 1, 2});
    EXPECT_TRUE(refuses([&] { std::ignore = relu_and_dropout(nodes, x, 1.5, sum(x, -1, true)); },
                        {"the rate is 1.5"}));
  });
}

TEST_P(Layer, ReluAndDropoutIsTheThreeOpsInARow) {
  const auto through = [](bool together, const Shape& residual_shape) -> Scenario {
    return [=](Context& ctx) {
      const Placement nodes(ctx, {random_graph(30, 60, 1)});
      const auto features = [&](const Shape& shape, int seed) {
        return nodes.scatter(random_values(element_count(shape), seed), shape).with_gradient();
      };
      const Tensor x = features({30, 4, 11}, 1);
      const Tensor residual = features(residual_shape, 2);
      const auto forward = [&] {
        const Tensor y = together ? relu_and_dropout(nodes, x, 0.3, residual)
                                  : residual + dropout(nodes, relu(x), 0.3);
        return together ? relu_and_dropout(nodes, y, 0.3) : dropout(nodes, relu(y), 0.3);
      };
      Outcome outcome = {{"outside training", nodes.gather<double>(forward())}};
      Tensor y;
      std::ignore = backward(ctx, [&] {
        y = forward();
        return sum(y * y);
      });
      outcome["y"] = nodes.gather<double>(y);
      outcome["x"] = nodes.gather<double>(x.grad());
      outcome["residual"] = nodes.gather<double>(residual.grad());
      return outcome;
    };
  };
  for (const Shape& shape : {Shape{30, 4, 11}, Shape{30, 4, 1}})
    EXPECT_TRUE(agree(run(on({2, 2}), through(true, shape)), run(on(), through(false, shape))));
}

}  // namespace
}  // namespace halograph::test
