#include <sstream>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Split : public OnDevices {
 protected:
  /// `work` gets a graph of 7 nodes, and `[7, 3, 4]` features on it. Each grid gives one rank's.
  static void expect_alike(const std::function<Outcome(const DeviceGraph&, const Tensor&)>& work) {
    const Scenario scenario = [&](Context& ctx) {
      const Snapshot snapshot = random_graph(7, 20, 3);
      const DeviceGraph graph({ctx, {snapshot}}, snapshot);
      return work(graph,
                  graph.placement().scatter(random_values(84, 1), {7, 3, 4}).with_gradient());
    };
    for (const Grid grid : launchable({{1, 1}, {3, 1}, {1, 2}, {2, 2}}))
      EXPECT_TRUE(agree(run(on(grid), scenario), run_alone(scenario))) << describe(grid);
  }
};
HALOGRAPH_TEST_ON(Split, "cpu", "gpu", "two_gpus");

TEST_P(Split, WhatReplicasHoldAlikeIsCountedOnce) {
  expect_alike([](const DeviceGraph& graph, const Tensor& /*x*/) {
    const NodeEmbedding nodes(graph.placement(), 2);
    const LearnedEdges edges(graph);
    const Tensor& scores = edges.parameters()[0].value;
    ForwardPass pass(graph.context(), [&] {
      return std::vector{sum(pool_mean(graph, nodes.weight())),
                         sum(pow(edge_softmax(graph, scores), 2))};
    });
    const Tensor one = Tensor::full(graph.context(), {}, 1);
    const auto found = pass.gradients({one, one}, {nodes.weight(), scores});
    EXPECT_TRUE(agree(graph.placement().gather<double>(found[0]), Values(14, 1.0 / 7)));
    return Outcome{{"pooled", {pass.outputs()[0].item()}},
                   {"shares", {pass.outputs()[1].item()}},
                   {"gradient", {sum(abs(found[1])).item()}}};
  });
}

TEST_P(Split, GraphOpsTakeALeadingTimeAxis) {
  expect_alike([](const DeviceGraph& graph, const Tensor& x) {
    const Placement& nodes = graph.placement();
    const GraphAttention attention(graph.context(), {.inputs = 4, .outputs = 2, .heads = 2});
    const std::map<std::string, std::function<Tensor(const Tensor&)>> ops = {
        {"propagate", [&](const Tensor& y) { return propagate(graph, Normalisation::gcn, y); }},
        {"expand",
         [&](const Tensor& y) {
           return expand(graph, {Basis::diffusion, 2}, y);
         }},
        {"attention", [&](const Tensor& y) { return attention(graph, y); }},
        {"mean", [&](const Tensor& y) { return mean_at_targets(graph, at_sources(graph, y)); }},
        {"max", [&](const Tensor& y) { return max_at_targets(graph, at_sources(graph, y)); }},
        {"pool_max", [&](const Tensor& y) { return unpool(graph, pool_max(graph, y)); }},
        {"pool_top", [&](const Tensor& y) {
           return unpool(graph, pool_top(graph, y, slice_channels(y, 1, 1), 2));
         }}};
    Outcome outcome;
    for (const auto& entry : ops) {
      const auto& op = entry.second;
      ForwardPass pass(graph.context(), [&] { return std::vector{op(stack({x, -x}))}; });
      const Tensor y = pass.outputs()[0];
      outcome[entry.first] = nodes.gather<double>(y);
      EXPECT_TRUE(agree(outcome[entry.first], nodes.gather<double>(stack({op(x), op(-x)}))))
          << entry.first;
      outcome[entry.first + " gradient"] = nodes.gather<double>(pass.gradients({y + 1}, {x})[0]);
    }
    return outcome;
  });
}

TEST_P(Split, NeighboursAreAggregatedByMeanAndMaximum) {
  launch(on({2, 1}), [](Context& ctx) {
    const Snapshot snapshot = graph_of(3, {{0, 2, 1}, {1, 2, 5}, {2, 1, 1}});
    const DeviceGraph graph({ctx, {snapshot}}, snapshot);
    const Placement& nodes = graph.placement();
    const Tensor x = nodes.scatter(Values{-1, -4, -8}, {3, 1, 1});
    EXPECT_TRUE(
        agree(nodes.gather<double>(mean_at_targets(graph, at_sources(graph, x))), {0, -8, -2.5}));
    EXPECT_TRUE(
        agree(nodes.gather<double>(max_at_targets(graph, at_sources(graph, x))), {0, -8, -1}));
    EXPECT_TRUE(agree(nodes.pooled().gather<double>(pool_max(graph, x)), {-1}));
  });
}

TEST_P(Split, AReshapeKeepsWhatItCanTell) {
  expect_alike([](const DeviceGraph& graph, const Tensor& x) {
    const Tensor heads = x.reshape({x.dim(0), x.dim(1), 2, 2});
    const Tensor rows = x.reshape({-1, 4});
    return Outcome{
        {"heads", graph.placement().gather<double>(sum(heads, 2))},
        {"layer", graph.placement().gather<double>(
                      softmax(Linear(x.context(), 4, 3)(rows)).reshape({x.dim(0), x.dim(1), 3}) +
                      slice_channels(x, 0, 3))},
        {"nodes", sum(sum(heads, 0), 0).to_vector<double>()},
        {"rows", mean(softmax(flatten(x, 0, 1)), 0).to_vector<double>()},
        {"products", matmul(transpose(flatten(x, 0, 1)), flatten(x, 0, 1)).to_vector<double>()}};
  });
}

TEST_P(Split, AReshapeGivesOneRanksResultOrThrowsWhateverARankHolds) {
  const std::vector<std::function<Tensor(const Tensor&)>> ops = {
      [](const Tensor& h) {
        return max(h.reshape({h.dim(0), h.dim(1) * 4}), 1);
      },
      [](const Tensor& h) {
        return max(h.reshape({h.dim(0), h.dim(1) * 4}), 0);
      },
      [](const Tensor& h) {
        return softmax(h.reshape({h.dim(0) * h.dim(1), 4}));
      },
      [](const Tensor& h) {
        return max(h.reshape({h.dim(0) * h.dim(1), 4}), 0);
      },
      [](const Tensor& h) {
        return max(transpose(h, 0, 1).reshape({h.dim(1), h.dim(0) * 4}), 1);
      },
      [](const Tensor& h) {
        return max(h.reshape({1, h.dim(0), h.dim(1), 4}), 1);
      },
      [](const Tensor& h) {
        return max(h.reshape({h.dim(0), h.dim(1), 1, 2, 2}), 3);
      },
      [](const Tensor& h) {
        return max(h.reshape({h.dim(0), h.dim(1), 2, 2}), 1);
      }};
  int answered = 0;
  int refused = 0;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const Shape& shape : {Shape{3, 2, 4}, Shape{2, 1, 4}, Shape{7, 5, 4}}) {
      const Scenario scenario = [&](Context& ctx) {
        const Placement nodes(ctx, {random_graph(static_cast<int>(shape[0]), 4, 1)});
        const Tensor y = ops[i](nodes.scatter(random_values(element_count(shape), 1), shape));
        return Outcome{{"sum", {sum(y * y).item()}}};
      };
      for (const Grid grid : launchable({{3, 1}, {1, 2}, {2, 3}})) {
        try {
          EXPECT_TRUE(agree(run(on(grid), scenario), run_alone(scenario)))
              << i << to_string(shape) << describe(grid);
          ++answered;
        } catch (const Error&) {
          ++refused;
        }
      }
    }
  }
  EXPECT_GT(answered, refused);
}

TEST_P(Split, AReshapeThatOneSampleWouldHideCannotMixSamplesOnOneDevice) {
  launch(on(), [](Context& ctx) {
    const Snapshot snapshot = random_graph(3, 4, 1);
    const DeviceGraph graph(Placement(ctx, {snapshot}), snapshot);
    const Tensor x = graph.placement().scatter(random_values(24, 1), {3, 2, 4});
    const Tensor wide = x.reshape({3, 1, 8});
    EXPECT_TRUE(refuses([&] { std::ignore = sum(wide, -1); }, {"flatten"}));
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = max(transpose(x, 1, 2).reshape({3, 8, 1}), 1);
        },
        {"flatten"}));
    const auto hop = [&](const Tensor& from) {
      return sum(pow(propagate(graph, Normalisation::gcn, from), 2)).item();
    };
    EXPECT_TRUE(agree(Values{hop(wide)}, Values{hop(x)}));
  });
}

TEST_P(Split, AGuessedShardingGivesWayToAKnownOne) {
  expect_alike([](const DeviceGraph& graph, const Tensor& x) {
    Context& ctx = graph.context();
    const Tensor z = unflatten(x, -1, {2, 2});
    const Tensor weight = Tensor::from(ctx, {2, 2, 2}, random_values(8, 2));
    const Tensor y = z + Tensor::full(ctx, z.shape(), 1) + broadcast(select(weight, 0), z.shape());
    const TrainingMode training(ctx, true);
    return Outcome{{"features", {sum(dropout(graph.placement(), y, 0.5)).item()}},
                   {"whole", {sum(Tensor::full(ctx, weight.shape(), 1) + weight).item()}}};
  });
}

TEST_P(Split, AGradientIsCompletedOnlyForAKnownSharding) {
  const auto slopes = [](const DeviceGraph& graph, const Tensor& x, std::optional<Sharding> said,
                         bool own_rule) {
    const Tensor weight = Tensor::full(graph.context(), {1, 1, 4}, 2, said).with_gradient();
    const auto rule = [&](const Tensor& upstream) {
      return std::vector{sum(upstream * x, {0, 1}).reshape(weight.shape())};
    };
    ForwardPass pass(graph.context(), [&] {
      return std::vector{own_rule ? custom_gradient(x * weight, {weight}, rule) : x * weight};
    });
    return pass.gradients({x}, {weight})[0];
  };
  expect_alike([&](const DeviceGraph& graph, const Tensor& x) {
    const auto right = sum(x * x, {0, 1}).to_vector<double>();
    for (const bool own_rule : {false, true}) {
      EXPECT_TRUE(agree(slopes(graph, x, Sharding::whole(), own_rule).to_vector<double>(), right));
      EXPECT_TRUE(refuses([&] { return slopes(graph, x, {}, own_rule); },
                          {own_rule ? "custom_gradient" : "gradients", "Sharding::whole()"}));
    }
    return Outcome{{"slopes", right}};
  });
}

TEST_P(Split, WhatWouldGiveOneShardsAnswerThrowsEvenOnOneDevice) {
  launch(on(), [](Context& ctx) {
    const Snapshot snapshot = random_graph(3, 4, 1);
    const DeviceGraph graph({ctx, {snapshot}}, snapshot);
    const Tensor x = graph.placement().scatter(random_values(27, 1), {3, 3, 3});
    const Tensor whole = Tensor::from(ctx, {3, 3, 3}, random_values(27, 2));
    const auto refused = [](const std::function<Tensor()>& work, const std::string& why) {
      return refuses(work, {why});
    };
    EXPECT_TRUE(refused([&] { return slice(x, 0, 2); }, "split over the ranks"));
    EXPECT_TRUE(refused([&] { return select(x, 1, 0); }, "split over the ranks"));
    EXPECT_TRUE(refused([&] { return concat({x, x}); }, "split over the ranks"));
    EXPECT_TRUE(refused([&] { return take(x, arange(ctx, 2)); }, "split over the ranks"));
    EXPECT_TRUE(refused(
        [&] {
          return sum(Tensor::full(ctx, {2, 3, 3}, 1));
        },
        "without a sharding"));
    EXPECT_TRUE(refused(
        [&] {
          return sum(broadcast(select(whole, 0), {2, 3, 3}));
        },
        "without a sharding"));
    EXPECT_TRUE(refused([&] { return x - pool_mean(graph, x); }, "unpool"));
    EXPECT_TRUE(refused([&] { return x + whole; }, "is whole"));
    EXPECT_TRUE(refused([&] { return x * transpose(x, 0, 2); }, "different axes"));
    EXPECT_TRUE(refused([&] { return matmul(x, transpose(x)); }, "different axes"));
    EXPECT_TRUE(refused([&] { return sum(x.reshape({9, 3}).reshape({3, 3, 3}), 0); }, "unflatten"));
    EXPECT_TRUE(refused([&] { return propagate(graph, Normalisation::gcn, whole); }, "scatter"));
  });
}

TEST_P(Split, RandomTensorsAreTheSameOnAnyGridAndNewInEachStep) {
  expect_alike([](const DeviceGraph& graph, const Tensor& x) {
    Context& ctx = graph.context();
    Outcome outcome = {
        {"features", graph.placement().gather<double>(randn_like(graph.placement(), x))}};
    const Tensor normal = randn(ctx, {200, 100});
    EXPECT_NEAR(mean(normal).item(), 0, 0.03);
    EXPECT_NEAR(mean(normal * normal).item(), 1, 0.03);
    EXPECT_NEAR(mean(rand(ctx, {20'000}) < 0.25).item(), 0.25, 0.01);
    Values& draws = outcome["draws"];
    for (int step = 0; step < 4; ++step) {
      Tensor draw;
      ctx.step([&] { draw = rand(ctx, {}); });
      EXPECT_EQ(std::count(draws.begin(), draws.end(), draw.item()), 0);
      draws.push_back(draw.item());
    }
    return outcome;
  });
}

}  // namespace
}  // namespace halograph::test
