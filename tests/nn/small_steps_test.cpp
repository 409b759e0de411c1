#include "support/scenarios.hpp"

// Training steps that are small enough for compute-sanitizer's racecheck. Between them they launch
// every kernel of the cells that uses shared memory.
namespace halograph::test {
namespace {

class SmallStep : public OnDevices {
 protected:
  /// Two steps of a cell, a head and Adam. Node 0 hears from all the others.
  static void expect_the_cpus_result(const LaunchOptions& options, int nodes, std::int64_t hidden,
                                     Filter filter, double tolerance) {
    std::vector<Edge> edges = random_graph(nodes, nodes, 1).edges();
    for (int node = 1; node < nodes; ++node) edges.push_back({NodeId{node}, NodeId{0}});
    const Snapshot graph(nodes, edges);
    const Scenario scenario = [&](Context& ctx) {
      const Placement placement(ctx, {graph});
      const Steps steps({placement, graph},
                        placement.scatter(random_values(2L * nodes, 1), {2, nodes, 1, 1}));
      const Target target{placement.scatter(random_values(nodes, 2), {nodes, 1, 1}) + 1};
      const GraphGru cell(ctx, filter.basis, {1, hidden, filter.hops});
      const Linear head(ctx, hidden, 1);
      const Tensor loss = Adam({cell, head}, {.clip_norm = 1}).step([&] {
        return masked_mse(head(cell.unroll(steps).back()), target);
      });
      Outcome outcome = {{"loss", {loss.item()}}};
      add_gradients(outcome, cell);
      return outcome;
    };
    EXPECT_TRUE(agree(run(options, scenario), run_alone(scenario), tolerance));
  }
};
HALOGRAPH_TEST_ON(SmallStep, "cpu", "gpu", "gpu_in_stages");

TEST_P(SmallStep, PlainWithALongRow) {
  expect_the_cpus_result(on(), 600, 20, {Basis::diffusion, 1}, 1e-5);
}

TEST_P(SmallStep, PlainOnTwoShards) {
  expect_the_cpus_result(on({2, 1}), 20, 3, {Basis::chebyshev}, 1e-5);
}

TEST_P(SmallStep, Fused) {
  expect_the_cpus_result(fused_on(), 70, 64, {Basis::chebyshev}, fused_tolerance());
}

TEST_P(SmallStep, FusedWithStreamingWeights) {
  expect_the_cpus_result(fused_on(), 70, 200, {Basis::diffusion}, fused_tolerance());
}

TEST_P(SmallStep, FusedOnTwoShards) {
  expect_the_cpus_result(fused_on({2, 1}), 40, 32, {Basis::diffusion}, fused_tolerance());
}

}  // namespace
}  // namespace halograph::test
