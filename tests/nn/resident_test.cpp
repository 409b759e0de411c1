#include <fmt/format.h>

#include <cmath>

#include <halograph/core/op.hpp>

#include "support/cells.hpp"

// What only the resident kernel has: clusters, many stages in one launch, and scaled halves. The
// tests of fused cells take it through every kind of filter and width.
namespace halograph::test {
namespace {

struct Case {
  std::string cell = "dcrnn";
  std::int32_t nodes = 100;
  std::int64_t batch = 3;
  std::int64_t hidden = 64;
  std::int64_t steps = 4;
  double inputs = 1;  ///< Their size, as are the next two.
  double start = 0;
  double loss = 1;
  double wild = 0;  ///< If set, the first reading.
};

class Resident : public OnDevices {
 protected:
  void SetUp() override {
    OnDevices::SetUp();
    if (IsSkipped()) return;
    launch(fused_on(), [&](Context& ctx) { most_nodes_ = ctx.resident_nodes(); });
    if (most_nodes_ == 0) GTEST_SKIP() << "needs compute capability 8.0";
  }

  [[nodiscard]] std::int32_t most_nodes() const { return most_nodes_; }

  /// The last pass is replayed.
  static Scenario through(const Case& one) {
    return [one](Context& ctx) {
      const Snapshot graph = random_graph(one.nodes, 3 * one.nodes, 1);
      const Placement placement(ctx, {graph});
      const auto cell = every_cell().at(one.cell)(placement, 2, one.hidden);
      for (const Parameter& parameter : cell->parameters())
        assign_whole(parameter, values_for(parameter));
      const auto features = [&](const Shape& shape, double size, double first = 0) {
        Values values = random_values(element_count(shape), shape.back());
        for (double& value : values) value *= size;
        if (first != 0) values[0] = first;
        return placement.scatter(values, shape);
      };
      const Steps steps({placement, graph},
                        features({one.steps, one.nodes, one.batch, 2}, one.inputs, one.wild));
      const Shape shape = {one.nodes, one.batch, one.hidden};
      const Tensor start = one.start == 0 ? Tensor() : features(shape, one.start).with_gradient();
      const Tensor slopes = features(shape, one.loss);
      Gradients gradients(Modules{*cell}.weights());
      Tensor y;
      for (int pass = 0; pass < 4; ++pass) {
        y = {};
        gradients.compute([&] {
          State state(cell->state_size(), start);
          y = cell->unroll(steps, state).back();
          return sum(y * slopes);
        });
      }
      EXPECT_EQ(ctx.tape().cell_paths.at("cell").starts_with("fused and resident"),
                ctx.precision() == Precision::tf32);
      EXPECT_EQ(ctx.step_counts().replayed > 0, ctx.settings().capture);
      Outcome outcome = {{"y", placement.gather<double>(y)}};
      if (start.defined()) outcome["start"] = placement.gather<double>(start.grad());
      add_gradients(outcome, *cell);
      return outcome;
    };
  }

  /// Without a capture, the stages are grouped into other launches.
  static void expect_the_plain_result(const Case& one) {
    SCOPED_TRACE(fmt::format("{} {} on {} x {}", one.cell, one.hidden, one.nodes, one.batch));
    const Outcome found = run(fused_on(), through(one));
    EXPECT_TRUE(agree(found, run(on(), through(one)), fused_tolerance()));
    LaunchOptions eager = fused_on();
    eager.capture = false;
    EXPECT_TRUE(agree(run(eager, through(one)), found, 0));
  }

 private:
  std::int32_t most_nodes_ = 0;
};
HALOGRAPH_TEST_ON(Resident, "gpu");

TEST_P(Resident, BlocksMayTakeSeveralSamples) {
  for (const auto& [nodes, batch] : {std::pair(3, 1), {3, 1201}, {20, 301}, {40, 150}})
    expect_the_plain_result({.cell = "gconv-gru", .nodes = nodes, .batch = batch, .hidden = 32});
}

TEST_P(Resident, ClustersMayShareASample) {
  for (const std::int32_t nodes : {65, 128, 129, 207, 325, 512}) {
    for (const std::int64_t batch : {1, 70})
      expect_the_plain_result({.nodes = std::min(nodes, most_nodes()), .batch = batch});
  }
}

TEST_P(Resident, WideCellsTakeSeveralPasses) {
  const std::int32_t nodes = std::min(150, most_nodes());
  expect_the_plain_result({.nodes = nodes, .batch = 70, .hidden = 200});
  expect_the_plain_result({.cell = "gconv-lstm", .nodes = nodes, .batch = 70, .hidden = 128});
  expect_the_plain_result({.cell = "tgcn", .nodes = nodes, .batch = 70, .hidden = 100});
}

TEST_P(Resident, TeamsOfWarpsTakeTheTilesOfFewSamples) {
  for (const char* cell : {"dcrnn", "gconv-gru", "gconv-lstm", "tgcn"}) {
    for (const auto& [nodes, batch, hidden] : {std::tuple(9, 1, 32),
                                               {20, 5, 16},
                                               {61, 30, 64},
                                               {207, 1, 72},
                                               {207, 12, 64},
                                               {256, 2, 32}})
      expect_the_plain_result({cell, std::min(nodes, most_nodes()), batch, hidden});
  }
}

// The two kernels round at other places, which shows which of them ran.
TEST_P(Resident, OnlyFewSamplesGetTeams) {
  const auto state_among = [](std::int64_t batch) {
    const Scenario scenario = [batch](Context& ctx) {
      const Snapshot graph = random_graph(20, 60, 1);
      const Placement nodes(ctx, {graph});
      const Tensor one = nodes.scatter(random_values(160, 1), {4, 20, 1, 2});
      const Steps steps({nodes, graph}, one + Tensor::zeros(ctx, {4, 20, batch, 2}));
      const Tensor y = DcrnnCell(ctx, {2, 32}).unroll(steps).back();
      return Outcome{{"y", nodes.gather<double>(max(y, 1, true))}};
    };
    return run(fused_on(), scenario);
  };
  EXPECT_TRUE(agree(state_among(1), state_among(3), 0));
  EXPECT_TRUE(agree(state_among(400), state_among(700), 0));
  EXPECT_TRUE(agree(state_among(1), state_among(400), fused_tolerance()));
  EXPECT_FALSE(agree(state_among(1), state_among(400), 0));
}

// The tests of fused cells have so few samples that they get teams.
TEST_P(Resident, SingleWarpsTakeEveryKindOfFilter) {
  const std::vector<std::tuple<Filter, int, int>> shapes = {
      {{Basis::diffusion, 2}, 11, 32}, {{Basis::chebyshev, 4}, 3, 64},
      {{Basis::chebyshev, 3}, 2, 70},  {{Basis::diffusion, 3}, 37, 20},
      {{Basis::chebyshev, 0}, 2, 32},  {{Basis::pgt_chebyshev, 1}, 2, 200}};
  LaunchOptions in_bf16 = fused_on();
  in_bf16.precision = Precision::bf16;
  const Snapshot sparse = random_graph(37, 60, 1);
  for (const auto& [filter, inputs, hidden] : shapes) {
    for (const auto& graphs : {std::vector(2, sparse), {sparse, random_graph(37, 700, 2)}}) {
      SCOPED_TRACE(fmt::format("{} terms, {} inputs, {} hidden", filter.terms(), inputs, hidden));
      const Scenario scenario =
          through_one_cell({.graphs = graphs, .batch = 200, .hidden = hidden}, filter, inputs);
      const Outcome plain = run(on(), scenario);
      EXPECT_TRUE(agree(run(fused_on(), scenario), plain, fused_tolerance()));
      EXPECT_TRUE(agree(run(in_bf16, scenario), plain, 3e-2));
    }
  }
}

TEST_P(Resident, LongSequencesTakeSeveralLaunches) {
  expect_the_plain_result({.cell = "gconv-gru", .batch = 140, .hidden = 32, .steps = 110});
}

TEST_P(Resident, ValuesMayLieFarOutsideTheRangeOfHalves) {
  // With and without teams.
  for (const std::int64_t batch : {3, 200}) {
    expect_the_plain_result({.batch = batch, .start = 1, .loss = 1e-22});
    expect_the_plain_result({.batch = batch, .start = 1, .loss = 1e22});
    expect_the_plain_result({.batch = batch, .inputs = 1e-3, .start = 1e-9});
    // It saturates its neighbours' gates, and must leave the other nodes' bits alone.
    const Scenario wild = through({.batch = batch, .wild = 1e12});
    EXPECT_TRUE(agree(run(fused_on(), wild).at("y"), run(on(), wild).at("y"), fused_tolerance()));
  }
}

}  // namespace
}  // namespace halograph::test
