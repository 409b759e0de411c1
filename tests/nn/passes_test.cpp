#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Passes : public OnDevices {};
HALOGRAPH_TEST_ON(Passes, "cpu", "gpu", "gpu_in_stages");

TEST_P(Passes, WaitSideBySideAndKeepTheirOwnDropout) {
  launch(on({2, 2}), [](Context& ctx) {
    const Placement nodes(ctx, {random_graph(9, 12, 1)});
    const Tensor x = nodes.scatter(Values(72, 1), {9, 2, 4}).with_gradient();
    const auto forward = [&] { return std::vector{dropout(nodes, x, 0.5)}; };
    EXPECT_EQ(mean(ForwardPass(ctx, forward).outputs()[0]).item(), 1);
    const TrainingMode training(ctx, true);
    std::array passes = {ForwardPass(ctx, forward), ForwardPass(ctx, forward)};
    EXPECT_NE(nodes.gather(passes[0].outputs()[0]), nodes.gather(passes[1].outputs()[0]));
    for (ForwardPass& pass : passes)
      EXPECT_TRUE(agree(nodes.gather(pass.gradients({3 * x}, {x})[0]),
                        nodes.gather(3 * pass.outputs()[0])));
    EXPECT_TRUE(refuses([&] { std::ignore = passes[0].gradients({x}, {x}); }, {"only once"}));
  });
}

TEST_P(Passes, TrainingModeIsASwitchOfItsOwn) {
  launch(on(), [](Context& ctx) {
    const Placement nodes(ctx, {random_graph(9, 12, 1)});
    const Tensor x = nodes.scatter(Values(72, 1), {9, 2, 4}).with_gradient();
    const auto lowest = [&] { return min(dropout(nodes, x, 0.5)); };
    EXPECT_EQ(lowest().item(), 1);
    EXPECT_EQ(backward(ctx, lowest).item(), 0);
    for (const bool on : {false, true}) {
      const TrainingMode mode(ctx, on);
      EXPECT_EQ(lowest().item(), on ? 0 : 1);
      EXPECT_EQ(backward(ctx, lowest).item(), on ? 0 : 1);
    }
  });
}

TEST_P(Passes, AStepThatThrowsCanBeTriedAgain) {
  const auto scenario = [](bool fails_first) -> Scenario {
    return [=](Context& ctx) {
      const std::vector<Snapshot> parts = {random_graph(40, 90, 1), random_graph(30, 70, 2)};
      const std::vector<Placement> placed = {{ctx, {parts[0]}}, {ctx, {parts[1]}}};
      const std::vector<DeviceGraph> graphs = {{placed[0], parts[0]}, {placed[1], parts[1]}};
      const DcrnnCell cell(ctx, {.inputs = 1, .hidden = 32});
      const auto loss = [&](const DeviceGraph& graph) {
        const Tensor x = Tensor::full(ctx, {2, graph.placement().rows(), 1, 1}, 1);
        return sum(cell.unroll({graph, x}).back());
      };
      // Once the parts have their tables, joining them uploads nothing, and so waits for the step.
      for (const DeviceGraph& part : graphs) backward(ctx, [&] { return loss(part); });
      const DeviceGraph both = DeviceGraph::join(Placement::join(ctx, placed, {0, 1}), graphs);
      const Tensor x = Tensor::zeros(ctx, {1, both.placement().rows(), 1, 1});
      EXPECT_EQ(why_not_fused(cell.stages(), {both, x}), "");
      EXPECT_NE(why_not_fused(DcrnnCell(ctx, {1, 8, 4}).stages(), {both, x}).find("7 terms"),
                std::string::npos);
      Sgd sgd({cell});
      const auto failing = [&]() -> Tensor {
        std::ignore = loss(both);
        throw Error("a slip");
      };
      if (fails_first) {
        EXPECT_TRUE(refuses([&] { sgd.step(failing); }, {"a slip"}));
      }
      const auto step = [&] { return sgd.step([&] { return loss(both) / 1e3; }).item(); };
      return Outcome{{"losses", {step(), step()}}};
    };
  };
  EXPECT_TRUE(agree(run(fused_on(), scenario(true)), run(fused_on(), scenario(false)), 0));
}

class Cube : public Module {
 public:
  Cube(Context& ctx, const std::string& name)
      : weight(
            add_parameter(name + ".weight", Tensor::full(ctx, {2, 1, 2}, 1, Sharding::whole()))) {}

  Tensor weight;
};

TEST_P(Passes, GroupsHaveTheirOwnRateAndDecay) {
  launch(on({1, 2}), [](Context& ctx) {
    const Cube slow(ctx, "slow");
    const Cube usual(ctx, "usual");
    Sgd sgd({slow, usual},
            {.learning_rate = 0.1, .weight_decay = 1, .groups = {{"slow.*", 0.5, 0}}});
    sgd.step([&] { return sum(slow.weight + usual.weight); });
    EXPECT_TRUE(agree(slow.weight.to_vector<double>(), Values(4, 0.95)));
    EXPECT_TRUE(agree(usual.weight.to_vector<double>(), Values(4, 0.8)));
    EXPECT_TRUE(
        refuses([&] { Adam({slow}, {.groups = {{"fast.*"}}}); }, {"fast.*", "slow.weight"}));
  });
}

TEST_P(Passes, AccumulatedGradientsGiveTheStepOfTheirSum) {
  const auto training = [](bool in_parts) -> Scenario {
    return [=](Context& ctx) {
      const Placement nodes(ctx, {random_graph(5, 8, 1)});
      const Tensor x = nodes.scatter(random_values(40, 1), {2, 5, 2, 2});
      const Linear layer(ctx, 2, 2);
      const NodeEmbedding own(nodes, 2);
      const auto loss = [&](int part) {
        return mean(pow(layer(select(x, part)) + own.weight(), 2));
      };
      Adam adam({layer, own}, {.learning_rate = 0.1, .clip_norm = 0.5});
      for (int step = 0; step < 4; ++step) {
        if (in_parts) adam.accumulate([&] { return loss(0); });
        adam.step([&] { return in_parts ? loss(1) : loss(0) + loss(1); });
      }
      return Outcome{{"loss", {loss(0).item()}}};
    };
  };
  EXPECT_TRUE(agree(run(on({2, 2}), training(true)), run_alone(training(false))));
}

TEST_P(Passes, WeightsLoadInPart) {
  launch(on(), [](Context& ctx) {
    const Linear body(ctx, 1, 1, "body");
    const Linear head(ctx, 1, 2, "head");
    const std::vector<Weight> given = {{"body.weight", {1, 1}, {7}}, {"head.weight", {1, 1}, {8}}};
    const Unmatched left = write_matching_weights(Modules{body, head}, given);
    EXPECT_EQ(body.parameter("body.weight").item(), 7);
    EXPECT_EQ(left.parameters, (std::vector<std::string>{"body.bias", "head.weight", "head.bias"}));
    EXPECT_EQ(left.weights, std::vector<std::string>{"head.weight"});
    EXPECT_TRUE(refuses([&] { write_matching_weights(head, given); }, {"no weight"}));
  });
}

}  // namespace
}  // namespace halograph::test
