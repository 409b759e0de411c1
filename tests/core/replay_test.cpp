#include <halograph/kernels/random.hpp>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Replay : public OnDevices {};
HALOGRAPH_TEST_ON(Replay, "cpu", "gpu");

/// Inputs, learning rate and dropout change at each update, and the graph among three with equal
/// counts: the second has other endpoints than the first, and the third only other weights.
Outcome train_on_changing_inputs(Context& ctx) {
  const std::vector<Snapshot> snapshots = {graph_of(4, {{0, 1, 1}, {1, 2, 2}, {3, 2, 1}}),
                                           graph_of(4, {{1, 0, 1}, {2, 3, 2}, {0, 3, 1}}),
                                           graph_of(4, {{1, 0, 5}, {2, 3, 1}, {0, 3, 7}})};
  const Placement placement(ctx, snapshots);
  const GConvGru cell(ctx, {2, 8});
  const Linear head(ctx, 8, 1);
  Adam adam({cell, head}, {.clip_norm = 0.5});
  Outcome outcome;
  for (int update = 0; update < 36; ++update) {
    // Made anew, so that a graph may get the addresses of the one before it.
    const DeviceGraph graph(placement, snapshots[update % 3]);
    for (const bool transposed : {false, true}) {
      std::ignore = graph.propagator(Normalisation::scaled_laplacian, transposed);
    }
    const Steps inputs(graph, placement.scatter(random_values(48, update), {3, 4, 2, 2}));
    const Target target{placement.scatter(random_values(8, ~update), {4, 2, 1})};
    adam.set_learning_rate(0.1 / (1 + update));
    const Tensor loss = adam.step([&] {
      return masked_mse(head(dropout(placement, cell.unroll(inputs).back(), 0.3)), target);
    });
    outcome["losses"].push_back(loss.item());
  }
  for (const Parameter& each : cell.parameters())
    outcome[each.name] = each.value.to_vector<double>();
  outcome["replayed"] = {static_cast<double>(ctx.step_counts().replayed)};
  return outcome;
}

TEST_P(Replay, SortsTheIndicesOfATakeInsideTheStep) {
  launch(on(), [](Context& ctx) {
    const Tensor table = Tensor::zeros(ctx, {3}).with_gradient();
    std::vector<std::int64_t> rows(30'000);
    const Tensor indices = Tensor::from(ctx, {std::ssize(rows)}, rows);
    Gradients gradients({table});
    for (int step = 0; step < 6; ++step) {
      for (int i = 0; i < std::ssize(rows); ++i) rows[i] = i % 3 == 0 ? step % 2 : 2;
      indices.assign(rows);
      gradients.compute([&] { return sum(take(table, indices)); });
      EXPECT_EQ(table.grad().to_vector<double>(),
                (Values{step % 2 == 0 ? 1e4 : 0, step % 2 == 0 ? 0 : 1e4, 2e4}));
    }
    EXPECT_GT(ctx.step_counts().replayed, 0);
  });
}

TEST_P(Replay, GivesTheBitsOfEagerStepsOnChangingInputs) {
  LaunchOptions options = on();
  Outcome replayed = run(options, train_on_changing_inputs);
  options.capture = false;
  Outcome eager = run(options, train_on_changing_inputs);
  EXPECT_GE(replayed.extract("replayed").mapped()[0], 24);
  EXPECT_EQ(eager.extract("replayed").mapped()[0], 0);
  EXPECT_TRUE(agree(replayed, eager, 0));
}

TEST_P(Replay, AReadInsideAStepThrows) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::zeros(ctx, {});
    EXPECT_TRUE(refuses([&] { ctx.step([&] { std::ignore = x.item(); }); }, {"inside a step"}));
  });
}

TEST_P(Replay, AChangedConstantIsNotStale) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::full(ctx, {}, 1);
    for (const double factor : {2, 2, 2, 2, 3, 2}) {
      Tensor y;
      ctx.step([&] { y = factor * x; });
      EXPECT_EQ(y.item(), factor);
    }
    EXPECT_GE(ctx.step_counts().replayed, 3);
  });
}

TEST_P(Replay, ManyShuffledStepsAreNotCapturedAgainAndAgain) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::full(ctx, {}, 1);
    const auto step = [&](double factor) {
      Tensor y;
      ctx.step([&] { y = factor * x; });
      EXPECT_EQ(y.item(), factor);
    };
    for (int i = 0; i < 5000; ++i) step(static_cast<double>(kernels::mix(1, i) % 100));
    EXPECT_LE(ctx.step_counts().captured, 20);
    const std::int64_t before = ctx.step_counts().replayed;
    for (int i = 0; i < 100; ++i) step(0.5);
    EXPECT_GE(ctx.step_counts().replayed - before, 75);
  });
}

TEST_P(Replay, AWarmEpochAllocatesNothingAndReplaysEveryStep) {
  launch(on(), [](Context& ctx) {
    Windows windows(ctx, simulate_traffic({.side = 3, .days = 2}), {4, 2, 16});
    const DcrnnCell cell(ctx, {windows.inputs(), 8});
    const Linear head(ctx, 8, windows.outputs());
    Adam adam({cell, head});
    const auto epoch = [&] {
      for (const Batch& batch : windows.train()) {
        adam.step(
            [&] { return masked_mae(head(cell.unroll(batch.inputs).back()), batch.target()); });
      }
      return std::pair(ctx.memory().requests, ctx.step_counts().eager);
    };
    epoch();
    const auto warm = epoch();
    EXPECT_EQ(epoch(), warm);
  });
}

}  // namespace
}  // namespace halograph::test
