#include "support/cells.hpp"

// On one fixed graph, a cell may do some of its work for all steps at once.
namespace halograph::test {
namespace {

constexpr int stacked_nodes = 21;
constexpr int stacked_steps = 3;
constexpr int batch = 5;

class StackedSteps : public OnDevices {
 protected:
  const Snapshot snapshot_ = with_two_types(random_graph(stacked_nodes, 60, 1));

  /// The outputs and all gradients.
  [[nodiscard]] Scenario through(const MakeCell& make, bool stacked) const {
    return [this, make, stacked](Context& ctx) {
      const DeviceGraph graph({ctx, {snapshot_}}, snapshot_);
      const Placement& placement = graph.placement();
      const std::shared_ptr<Cell> cell = make(placement, 2, 20);
      for (const Parameter& parameter : cell->parameters())
        assign_whole(parameter, values_for(parameter));
      const auto features = [&](std::int64_t channels, int seed) {
        const Shape shape = {stacked_steps, stacked_nodes, batch, channels};
        return placement.scatter(random_values(element_count(shape), seed), shape);
      };
      const Tensor x = features(2, 1).with_gradient();
      const Tensor slopes = features(cell->outputs(), 2);
      Gradients gradients(Modules{*cell}.weights());
      Tensor y;
      gradients.compute([&] {
        const Steps all(graph, x);
        y = stack(cell->unroll(stacked ? all : all.with({all.x(0), all.x(1), all.x(2)})));
        return sum(y * slopes);
      });
      Outcome outcome = {{"y", placement.gather<double>(y)},
                         {"x", placement.gather<double>(x.grad())}};
      add_gradients(outcome, *cell);
      return outcome;
    };
  }
};
HALOGRAPH_TEST_ON(StackedSteps, "cpu", "gpu", "gpu_in_stages");

TEST_P(StackedSteps, GiveWhatAListOfStepsDoes) {
  for (const std::string kind : {"agcrn", "dygrencoder", "evolvegcn-h", "evolvegcn-o", "lrgcn"}) {
    const MakeCell make = every_cell().at(kind);
    const Outcome listed = run_alone(through(make, false), Precision::fp64);
    for (const Grid grid : launchable({{1, 1}, {2, 2}})) {
      EXPECT_TRUE(agree(run(on(grid), through(make, true)), listed, 1e-4)) << kind;
      EXPECT_TRUE(agree(run(fused_on(grid), through(make, true)), listed, 10 * fused_tolerance()))
          << kind;
    }
  }
}

TEST_P(StackedSteps, AreMappedWithOneCall) {
  launch(on(), [&](Context& ctx) {
    const DeviceGraph graph({ctx, {snapshot_}}, snapshot_);
    const Steps all(graph, graph.placement().scatter(random_values(2L * stacked_nodes, 1),
                                                     {2, stacked_nodes, 1, 1}));
    int calls = 0;
    const auto hop = [&](const DeviceGraph& own, const Tensor& x) {
      ++calls;
      return propagate(own, Normalisation::gcn, x);
    };
    const Steps together = all.with_statics(all.x(0)).map(hop);
    EXPECT_EQ(calls, 1);
    EXPECT_TRUE(together.statics().defined());
    const Steps apart = all.with({all.x(0), all.x(1)}).map(hop);
    EXPECT_EQ(calls, 3);
    EXPECT_TRUE(agree(together.all().rows_to_vector(), apart.all().rows_to_vector()));
    const auto shorten = [](const DeviceGraph&, const Tensor& x) { return slice(x, 0, 1); };
    EXPECT_TRUE(refuses([&] { std::ignore = all.map(shorten); }, {"2 steps became 1"}));
  });
}

}  // namespace
}  // namespace halograph::test
