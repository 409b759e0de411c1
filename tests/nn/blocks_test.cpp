#include <cmath>
#include <numeric>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Blocks : public OnDevices {
 protected:
  /// The values of `make(ctx)`.
  static Values found(const std::function<Tensor(Context&)>& make) {
    return run(on(),
               [&](Context& ctx) {
                 return Outcome{{"y", make(ctx).rows_to_vector<double>()}};
               })
        .at("y");
  }
};
HALOGRAPH_TEST_ON(Blocks, "cpu", "gpu");

TEST_P(Blocks, LossesHaveTheirValues) {
  const Values losses = found([](Context& ctx) {
    const Tensor p = Tensor::from<float>(ctx, {2, 2}, {0, 3, 200, -200});
    const Target t{Tensor::from<float>(ctx, {2, 2}, {1, 0, 1, 0})};
    const Target first_row{t.values, Tensor::from<float>(ctx, {2, 2}, {1, 1, 0, 0})};
    return stack({masked_huber(p, first_row, 2), masked_quantile(p, first_row, 0.9),
                  masked_binary_cross_entropy(p, t), masked_cross_entropy(p, t),
                  masked_cross_entropy(p, first_row)});
  });
  const double wrong = std::log(1 + std::exp(3));
  EXPECT_TRUE(
      agree(losses, {(0.5 + 4) / 2, (0.9 + 0.3) / 2, (std::log(2) + wrong) / 4, wrong / 2, wrong}));
}

TEST_P(Blocks, TailsKeepTheirValues) {
  EXPECT_TRUE(agree(found([](Context& ctx) { return softplus(Tensor::full(ctx, {1}, -20)); }),
                    {std::exp(-20)}));
  const auto ends = [](Context& ctx) {
    return clamp(softplus(Tensor::from<float>(ctx, {2}, {-INFINITY, INFINITY})), -1, 1);
  };
  EXPECT_TRUE(agree(found(ends), {0, 1}));
  const Values loss = found([](Context& ctx) {
    return masked_cross_entropy(Tensor::from<float>(ctx, {1, 3}, {1, 2, -INFINITY}),
                                Tensor::from<float>(ctx, {1, 3}, {1, 0, 0}));
  });
  EXPECT_TRUE(agree(loss, {std::log(1 + std::exp(1))}));
}

TEST_P(Blocks, EqualScoresGoToTheLowerNodeOnAnyGrid) {
  constexpr int nodes = 600;
  const Snapshot graph = random_graph(nodes, 2000, 1);
  Values numbers(nodes);
  std::iota(numbers.begin(), numbers.end(), 1);
  for (const double rest : {0.0, -HUGE_VAL}) {
    Values scores(nodes, rest);
    scores[6] = 1;
    for (const Grid grid : {Grid{1, 1}, Grid{3, 1}}) {
      const Outcome outcome = run(on(grid), [&](Context& ctx) {
        const DeviceGraph placed({ctx, {graph}}, graph);
        const Placement& rows = placed.placement();
        return Outcome{{"top", rows.pooled().gather<double>(
                                   pool_top(placed, rows.scatter(numbers, {nodes, 1, 1}),
                                            rows.scatter(scores, {nodes, 1, 1}), 4))}};
      });
      EXPECT_TRUE(agree(outcome.at("top"), {7, 1, 2, 3}, 0)) << describe(grid);
    }
  }
}

TEST_P(Blocks, TermsOnANodeParameterDoNotDependOnTheReplicas) {
  const Snapshot graph = random_graph(20, 40, 1);
  const Scenario scenario = [&](Context& ctx) {
    const Placement placement(ctx, {graph});
    const NodeEmbedding embedding(placement, 3);
    Gradients gradients(Modules{embedding}.weights());
    const Tensor loss = gradients.compute([&] {
      const Tensor kept = dropout(placement, embedding.weight(), 0.5);
      return sum(kept * kept * broadcast_like(Tensor::from<float>(ctx, {3}, {1, 2, 3}), kept));
    });
    Outcome outcome = {{"loss", {loss.item()}}};
    add_gradients(outcome, embedding);
    return outcome;
  };
  EXPECT_TRUE(agree(run(on({2, 2}), scenario), run_alone(scenario)));
}

TEST_P(Blocks, LayerNormStandardisesEachRow) {
  const Values y = found([](Context& ctx) {
    return LayerNorm(ctx, 2)(Tensor::from<float>(ctx, {3, 2}, {1, 5, 30, 10, 7, 7}));
  });
  EXPECT_TRUE(agree(y, {-1, 1, 1, -1, 0, 0}));
}

TEST_P(Blocks, BatchNormKeepsTheMomentsOfAllPresentNodes) {
  const Snapshot graph = Snapshot(3, {}).with_present({1, 0, 1});
  const Outcome outcome = run(on({2, 2}), [&](Context& ctx) {
    const DeviceGraph placed({ctx, {graph}}, graph);
    const BatchNorm norm(ctx, 1, "norm");
    const Tensor x = placed.placement().scatter<float>({1, 3, 100, 100, 5, 7}, {3, 2, 1});
    backward(ctx, [&] { return sum(norm(placed, x)); });
    return Outcome{{"y", placed.placement().gather<double>(norm(placed, x))}};
  });
  // A tenth of the way from 0 to 4, and from 1 to 5.
  EXPECT_NEAR(outcome.at("y")[0], (1 - 0.4) / std::sqrt(1.4), 1e-5);
}

TEST_P(Blocks, PoolingIsOverTheWholeGraph) {
  // Enough nodes for the best to be found in several rounds. The highest is absent.
  constexpr int nodes = 1300;
  std::vector<std::uint8_t> present(nodes, 1);
  Values x;
  for (int node = 0; node < nodes; ++node) {
    x.insert(x.end(), {1.0 * (node * 7 % nodes), -1.0 * node});
    if (node * 7 % nodes == nodes - 1) present[node] = 0;
  }
  const Snapshot graph = random_graph(nodes, 2000, 1).with_present(present);
  for (const Grid grid : {Grid{1, 1}, Grid{3, 1}, Grid{2, 2}}) {
    const Outcome outcome = run(on(grid), [&](Context& ctx) {
      const DeviceGraph placed({ctx, {graph}}, graph);
      const Placement pooled = placed.placement().pooled();
      const Tensor own = placed.placement().scatter(x, {nodes, 2, 1});
      const Tensor mean = pool_mean(placed, own);
      return Outcome{{"top", pooled.gather<double>(pool_top(placed, own, own, 2))},
                     {"mean",
                      {pooled.gather<double>(mean)[0],
                       placed.placement().gather<double>(unpool(placed, mean))[2000]}},
                     {"count", {sum(pool_sum(placed, 0 * own + 1)).item()}}};
    });
    EXPECT_TRUE(
        agree(outcome, {{"top", {1298, 1297, 0, -1}}, {"mean", {649, 649}}, {"count", {2 * 1299}}}))
        << describe(grid);
  }
}

TEST_P(Blocks, EdgeSoftmaxTakesAnyScoresOnAnyShard) {
  std::vector<Edge> edges;
  for (int node = 1; node < 9; ++node) edges.push_back({NodeId{node}, NodeId{0}});
  const Snapshot star(9, edges);
  const Layers layers{
      {star}, PartitionBy::edges, [](int node, int shards) { return node % shards; }};
  const Outcome outcome = run(on({3, 1}), [&](Context& ctx) {
    const DeviceGraph graph(place(ctx, layers), star);
    const Tensor x =
        at_sources(graph, graph.placement().scatter<float>({0, 1, 2, 9, 9, 5, 6, 7, 8}, {9, 1, 1}));
    return Outcome{{"y", graph.placement().gather<double>(
                             sum_at_targets(graph, edge_softmax(graph, 1000 * x) * x))}};
  });
  EXPECT_TRUE(agree(outcome.at("y"), {9, 0, 0, 0, 0, 0, 0, 0, 0}));
}

TEST_P(Blocks, ParametersOfNodesAndEdgesTrainAlikeOnAnyGrid) {
  const Snapshot snapshot = random_graph(31, 90, 1);
  const auto training = [&](PartitionBy by) -> Scenario {
    return [&, by](Context& ctx) {
      const DeviceGraph graph({ctx, {snapshot}, by}, snapshot);
      const Placement& placement = graph.placement();
      const NodeEmbedding embedding(placement, 2);
      const LearnedEdges edges(graph);
      const GraphAttention attention(ctx, {2, 1, 2});
      const Modules all = {embedding, edges, attention};
      const Tensor x = placement.scatter(random_values(186, 2), {31, 3, 2});
      const Tensor start = edges(x) - propagate(graph, Normalisation::walk_in, x);
      Outcome outcome = {{"start", {1 + sum(start * start).item()}}};
      Sgd sgd({all}, {.learning_rate = 0.5, .momentum = 0.5, .clip_norm = 0.1});
      for (int step = 0; step < 4; ++step) {
        sgd.step([&] {
          const Tensor y = attention(graph, edges(x + embedding(placement, x.dim(1))));
          return masked_mse(y + unpool(graph, pool_mean(graph, y)), x) +
                 0.01 * sum(embedding.weight() * embedding.weight());
        });
      }
      add_gradients(outcome, all, " gradient");
      for (const Weight& weight : read_weights(all))
        outcome[weight.name] = {weight.values.begin(), weight.values.end()};
      return outcome;
    };
  };
  const Outcome alone = run_alone(training(PartitionBy::nodes));
  EXPECT_TRUE(agree(alone.at("start"), {1}));
  for (const Grid grid : {Grid{3, 1}, Grid{2, 2}, Grid{1, 2}}) {
    for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges})
      EXPECT_TRUE(agree(run(on(grid), training(by)), alone)) << describe(grid);
  }
}

TEST_P(Blocks, SgdHasMomentumAndAMovingAverage) {
  launch(on(), [](Context& ctx) {
    const Linear layer(ctx, 1, 1, "layer");
    const Tensor& bias = layer.parameter("layer.bias");
    Sgd sgd({layer}, {.learning_rate = 1, .momentum = 0.5, .average_decay = 0.5});
    const Tensor zero = Tensor::zeros(ctx, {1, 1});
    for (int step = 0; step < 2; ++step) sgd.step([&] { return sum(layer(zero)); });
    // It was -1 and then -2.5, which weigh 1 and 2.
    sgd.with_averages([&] { EXPECT_NEAR(bias.item(), -2, 1e-6); });
    sgd.with_averages([&] {
      sgd.with_averages([&] { EXPECT_NEAR(bias.item(), -2, 1e-6); });
      EXPECT_TRUE(refuses([&] { std::ignore = sgd.state(); }, {"inside with_averages"}));
      EXPECT_TRUE(refuses([&] { sgd.step([&] { return sum(layer(zero)); }); }, {"a step"}));
    });
    EXPECT_EQ(bias.item(), -2.5);
  });
}

TEST(Schedules, HaveTheirValues) {
  EXPECT_TRUE(agree(Values{cosine_decay(0, 4), cosine_decay(2, 4), cosine_decay(9, 4),
                           step_decay(30, {20, 30, 40}, 0.1), warm_up(1, 4), warm_up(0, 0)},
                    {1, 0.5, 0, 0.01, 0.25, 1}));
}

TEST_P(Blocks, ADecoderReadsTheTruthLessAndLessAndOnlyInTraining) {
  const Snapshot snapshot = random_graph(5, 9, 1);
  const Scenario scenario = [&](Context& ctx) {
    const Placement placement(ctx, {snapshot});
    const Steps window({placement, snapshot},
                       placement.scatter(random_values(20, 1), {2, 5, 2, 1}));
    const Tensor truth = placement.scatter(random_values(20, 2), {5, 2, 2});
    const auto cell = [&] { return std::make_shared<DcrnnCell>(ctx, DcrnnCell::Options{1, 3}); };
    const std::shared_ptr<Cell> encoder = cell();
    const EncoderDecoder model(ctx, encoder, cell(), {.sampling_decay = 10});
    const double free = sum(model(window, 2)).item();
    EXPECT_EQ(sum(model(window, 2, {truth})).item(), free);
    Gradients gradients(Modules{model}.weights());
    const Target masked{truth * NAN, 0 * truth};
    for (int pass = 0; pass < 2; ++pass)
      EXPECT_EQ(gradients.compute([&] { return sum(model(window, 2, masked)); }).item(), free);
    Values taught(3);
    for (int pass = 0; pass < 90; ++pass) {
      if (gradients.compute([&] { return sum(model(window, 2, {truth})); }).item() != free)
        ++taught[pass / 30];
    }
    return Outcome{{"taught", taught}};
  };
  const Outcome outcome = run(on(), scenario);
  // On average 19.1, 3.4 and 0.2 times.
  EXPECT_NEAR(outcome.at("taught")[0], 20, 6);
  EXPECT_NEAR(outcome.at("taught")[1], 4, 5);
  EXPECT_LE(outcome.at("taught")[2], 2);
  EXPECT_TRUE(agree(run(on({2, 2}), scenario), outcome, 0));
}

TEST_P(Blocks, ScheduledSamplingReadsTheTruthWhereverItsMaskIsNotZero) {
  launch(on(), [](Context& ctx) {
    const Snapshot snapshot = random_graph(5, 8, 1);
    const DeviceGraph graph({ctx, {snapshot}}, snapshot);
    const Tensor truth = graph.placement().scatter(random_values(10, 2), {5, 1, 2});
    const Steps window(graph, stack({slice_channels(truth, 0, 1)}));
    const auto cell = std::make_shared<DcrnnCell>(ctx, DcrnnCell::Options{1, 3});
    const EncoderDecoder model(ctx, cell, cell, {.sampling_decay = 1e9});
    const auto taught = [&](double mask) {
      return backward(ctx, [&] { return sum(model(window, 2, {truth, 0 * truth + mask})); }).item();
    };
    EXPECT_EQ(taught(0.5), taught(1));
    EXPECT_GT(std::abs(taught(0) - taught(1)), 0);
  });
}

}  // namespace
}  // namespace halograph::test
