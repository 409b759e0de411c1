#include "forecast/series.hpp"

namespace halograph::test {
namespace {

/// A trained parameter that never gets a gradient.
class Untrained : public OnDevices {
 protected:
  struct Parts {
    Steps steps;
    const GConvGru& cell;
    const Linear& head;
    Adam& adam;
  };

  static void with_parts(const LaunchOptions& options, const std::function<void(Parts)>& use) {
    launch(options, [&](Context& ctx) {
      const Snapshot snapshot = random_graph(8, 16, 1);
      const DeviceGraph graph({ctx, {snapshot}}, snapshot);
      const Tensor x = graph.placement().scatter(random_values(16, 1), {8, 2, 1});
      const GConvGru cell(ctx, {.inputs = 1, .hidden = 32, .name = "cell"});
      const Linear head(ctx, 32, 1, "head");
      Adam adam({cell, head});
      use({{graph, stack({x, x})}, cell, head, adam});
    });
  }
};
HALOGRAPH_TEST_ON(Untrained, "cpu", "gpu");

TEST_P(Untrained, ACellUnrolledOutsideTheStepIsRefusedAtOnce) {
  const auto program = [](const Parts& parts) {
    const Tensor h = 2 * parts.cell.unroll(parts.steps).back();
    parts.adam.step([&] { return sum(parts.head(h)); });
    ADD_FAILURE() << "the step was taken";
  };
  for (const LaunchOptions& options : {on(), on({2, 1}), fused_on()})
    EXPECT_TRUE(refuses([&] { with_parts(options, program); }, {"parameter cell.", "outside"}));
}

TEST_P(Untrained, ALayerThatNoStepUsedIsNamedWhenTheLaunchEnds) {
  const auto program = [](const Parts& parts) {
    parts.adam.step([&] { return sum(parts.cell.unroll(parts.steps).back()); });
  };
  EXPECT_TRUE(refuses(
      [&] {
        with_parts(on({1, 2}), program);
      },
      {"2 parameter(s)", "head.weight, head.bias"}));
}

TEST_P(Untrained, ALayerMayWaitOrWarmUpOrBeHeldStill) {
  const auto late_head = [](const Parts& parts) {
    const Tensor warm = parts.cell.unroll(parts.steps).back();
    for (int step = 0; step < 20; ++step) {
      std::ignore = parts.head(warm);
      parts.adam.step([&] {
        const Tensor h = parts.cell.unroll(parts.steps, warm).back();
        return sum(step == 18 ? parts.head(h) : h);
      });
    }
  };
  EXPECT_NO_THROW(with_parts(on({2, 1}), late_head));
  const auto frozen_at_first = [](const Parts& parts) {
    const Tensor h = parts.cell.unroll(parts.steps).back().detach();
    parts.adam.step([&] { return sum(parts.head(h)); });
    parts.adam.step([&] { return sum(parts.cell.unroll(parts.steps).back()); });
  };
  EXPECT_NO_THROW(with_parts(on(), frozen_at_first));
  const auto resumed = [](const Parts& parts) {
    parts.adam.set_updates(100);
    parts.adam.step([&] { return sum(parts.cell.unroll(parts.steps).back()); });
  };
  EXPECT_NO_THROW(with_parts(on(), resumed));
}

TEST_P(Untrained, NoReadyModelHasOneEvenAtItsSmallest) {
  const Dataset dataset = series_of(random_floats(60, 1), {Snapshot(2, {})});
  for (const std::string& name : model_names()) {
    for (const auto& [hidden, hops] : {std::pair(2, 0), std::pair(32, 1)}) {
      const ModelSettings model{
          .name = name, .hidden = hidden, .hops = hops, .size = {1, 1}, .members = 1};
      EXPECT_NO_THROW(std::ignore = train(
                          dataset, {.model = model, .epochs = 1, .job = {.launch = fused_on()}}))
          << name << " with " << hops << " hops";
    }
  }
}

}  // namespace
}  // namespace halograph::test
