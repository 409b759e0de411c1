#include <atomic>
#include <thread>

#include <halograph/core/op.hpp>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using namespace std::chrono_literals;

class RanksReplay : public OnDevices {
 protected:
  static constexpr int nodes = 70;
  static constexpr int updates = 8;

  /// New inputs are uploaded before each update, and nothing is read until the last.
  static Scenario training(PartitionBy by, Filter filter, std::int64_t hidden, int least_replayed) {
    return [=](Context& ctx) {
      const Layers layers{{random_graph(nodes, 300, 1)}, by};
      const Placement placement = place(ctx, layers);
      const DeviceGraph graph(placement, layers.graphs[0]);
      const GraphGru cell(ctx, filter.basis, {2, hidden, filter.hops});
      const Linear head(ctx, hidden, 1);
      Adam adam({cell, head}, {.clip_norm = 0.5});
      const Target target{placement.scatter(random_values(nodes * 2L, 0), {nodes, 2, 1})};
      const Tensor losses = Tensor::zeros(ctx, {updates});
      for (int update = 0; update < updates; ++update) {
        const Steps inputs(graph,
                           placement.scatter(random_values(nodes * 8L, update), {2, nodes, 2, 2}));
        const auto loss = [&] { return masked_mse(head(cell.unroll(inputs).back()), target); };
        copy_into(adam.step(loss).reshape({1}), slice(losses, update, 1));
      }
      EXPECT_GE(ctx.step_counts().replayed, least_replayed);
      return Outcome{{"losses", losses.to_vector<double>()}};
    };
  }

  static void expect_the_bits_of_eager_steps(LaunchOptions options, PartitionBy by, Filter filter,
                                             std::int64_t hidden, double tolerance) {
    const Outcome replayed = run(options, training(by, filter, hidden, updates / 2));
    EXPECT_TRUE(agree(replayed, run_alone(training(by, filter, hidden, 0)), tolerance));
    options.capture = false;
    EXPECT_TRUE(agree(replayed, run(options, training(by, filter, hidden, 0)), 0));
  }
};
HALOGRAPH_TEST_ON(RanksReplay, "cpu", "gpu");

TEST_P(RanksReplay, GivesTheBitsOfEagerSteps) {
  for (const Grid grid : {Grid{2, 1}, Grid{1, 2}, Grid{3, 2}}) {
    for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
      SCOPED_TRACE(describe(grid));
      expect_the_bits_of_eager_steps(on(grid), by, {Basis::chebyshev}, 5, 1e-5);
    }
  }
}

TEST_P(RanksReplay, GivesTheBitsOfEagerStepsInFusedCells) {
  for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
    // Ten shards send more messages in a round than one kernel takes.
    const Grid grid = by == PartitionBy::nodes ? Grid{10, 1} : Grid{2, 2};
    expect_the_bits_of_eager_steps(fused_on(grid), by, {Basis::diffusion}, 32, fused_tolerance());
  }
}

/// A graph with a halo on each of two shards, and ones on its nodes.
struct Ones {
  Ones(Context& ctx, std::int64_t channels)
      : snapshot(random_graph(20, 80, 1)), graph({ctx, {snapshot}}, snapshot), x(ones(channels)) {}

  [[nodiscard]] Tensor ones(std::int64_t channels) const {
    return graph.placement().scatter(Values(40 * channels, 1), {20, 2, channels});
  }
  [[nodiscard]] Tensor hop(const Tensor& features) const {
    return propagate(graph, Normalisation::gcn, features);
  }

  Snapshot snapshot;
  DeviceGraph graph;
  Tensor x;
};

void write_zeros(const KernelCall& call) { std::ranges::fill(call.output.as<float>(), 0); }

std::atomic<int> launches = 0;

TEST_P(RanksReplay, LaunchesNoKernelOfARepeatedStepAgain) {
  if (GetParam() == "cpu") GTEST_SKIP() << "needs a GPU";
  launches = 0;
  launch(on({2, 2}), [](Context& ctx) {
    const Ones ones(ctx, 1);
    const Kernel counted{.name = "counted", .cuda = [](const KernelCall&) { ++launches; }};
    for (int step = 0; step < 30; ++step)
      ctx.step([&] { std::ignore = run_kernel(counted, {ones.hop(ones.x)}, ones.x.shape()); });
  });
  // Two steps prepare the graph and settle the addresses, and one is captured.
  EXPECT_GE(launches, 4);
  EXPECT_LE(launches, 4 * 4);
}

std::atomic<int> ended_steps = 0;

/// The second replica does not begin its exchanges until the first has ended its own.
TEST(RanksReplayOnTheCpu, HoldsNoMeetingInsideARepeatedStep) {
  ended_steps = 0;
  const Kernel wait{.name = "wait", .cpu = [](const KernelCall& call) {
                      const float awaited = call.inputs[0].as<const float>()[0];
                      const auto end = std::chrono::steady_clock::now() + 20s;
                      while (static_cast<float>(ended_steps) < awaited) {
                        if (std::chrono::steady_clock::now() > end) throw Error("they met");
                        std::this_thread::sleep_for(1ms);
                      }
                      write_zeros(call);
                    }};
  const Kernel count{.name = "count", .cpu = [](const KernelCall& call) {
                       ++ended_steps;
                       write_zeros(call);
                     }};
  launch({.devices = "cpu,cpu,cpu,cpu", .shards = 2}, [&](Context& ctx) {
    const Ones ones(ctx, 1);
    const Tensor awaited = Tensor::zeros(ctx, {1});
    for (int step = 0; step < 8; ++step) {
      if (ctx.replica() == 1 && step >= 4) awaited.assign(Values{4.0 * step + 2});
      ctx.step([&] {
        std::ignore = run_kernel(wait, {awaited}, {1});
        std::ignore = run_kernel(count, {ones.hop(ones.hop(ones.x))}, ones.x.shape());
      });
    }
  });
  EXPECT_EQ(ended_steps, 32);
}

TEST_P(RanksReplay, ReplicasMayDifferInTheirRounds) {
  const auto scenario = [](int replica_with_more) {
    return [=](Context& ctx) {
      const Ones ones(ctx, 1);
      Outcome outcome;
      for (int step = 0; step < 8; ++step) {
        Tensor total;
        ctx.step([&] {
          Tensor x = ones.hop(ones.x);
          // So only this replica comes to where a step is cut into pieces.
          for (int i = 0; ctx.replica() == replica_with_more && i < 5; ++i) x = ones.hop(x);
          total = sum(x);
        });
        outcome["sums"].push_back(total.item());
      }
      EXPECT_GE(ctx.step_counts().replayed, 4);
      return outcome;
    };
  };
  // Each replica has one of the two samples.
  const double mean =
      (run_alone(scenario(0)).at("sums")[0] + run_alone(scenario(1)).at("sums")[0]) / 2;
  EXPECT_TRUE(agree(run(on({2, 2}), scenario(1)).at("sums"), Values(8, mean)));
}

TEST_P(RanksReplay, OneRankMayUploadAnywhereInAStep) {
  const Scenario scenario = [](Context& ctx) {
    const Ones ones(ctx, 1);
    Outcome outcome;
    for (const int uploads_after : {-1, -1, -1, -1, 0, 3, 4, 16, 19, -1}) {
      Tensor total;
      ctx.step([&] {
        Tensor x = ones.x;
        for (int hop = 0; hop < 20; ++hop) {
          x = ones.hop(x);
          if (hop == uploads_after && ctx.rank() == 1) std::ignore = ctx.upload(std::vector{1});
        }
        total = sum(x);
      });
      outcome["sums"].push_back(total.item());
    }
    EXPECT_GE(ctx.step_counts().replayed, 2);
    return outcome;
  };
  for (const Grid grid : {Grid{2, 1}, Grid{2, 2}})
    EXPECT_TRUE(agree(run(on(grid), scenario), run_alone(scenario))) << describe(grid);
}

TEST_P(RanksReplay, OneRanksChangedConstantIsNotStale) {
  launch(on({1, 2}), [](Context& ctx) {
    const Tensor one = Tensor::full(ctx, {1}, 1);
    for (const double factor : {2, 2, 2, 2, 3, 2}) {
      Tensor total;
      ctx.step([&] { total = sum_over_ranks((ctx.rank() == 1 ? factor : 1) * one); });
      EXPECT_EQ(total.item(), 1 + factor);
    }
    EXPECT_GE(ctx.step_counts().replayed, 3);
  });
}

TEST_P(RanksReplay, AMismatchAfterReplaysIsAnError) {
  const auto diverging = [](const std::function<void(const Ones&, const Tensor&)>& odd_step) {
    launch(on({2, 2}), [&](Context& ctx) {
      const Ones ones(ctx, 1);
      const Tensor wide = ones.ones(3);
      for (int step = 0; step < 6; ++step) ctx.step([&] { std::ignore = ones.hop(ones.x); });
      EXPECT_GE(ctx.step_counts().replayed, 3);
      ctx.step([&] { ctx.rank() == 3 ? odd_step(ones, wide) : void(ones.hop(ones.x)); });
    });
  };
  const auto wider = [](const Ones& ones, const Tensor& wide) { std::ignore = ones.hop(wide); };
  EXPECT_TRUE(refuses([&] { diverging(wider); }, {"halo exchange", "rank 3"}));
  EXPECT_TRUE(refuses([&] { diverging([](auto&, auto&) {}); }, {"rank 3", "the same calls"}));
}

TEST_P(RanksReplay, AKernelThatThrowsInAReplayEndsEveryRank) {
  const Kernel failing{.name = "failing", .cpu = [](const KernelCall& call) {
                         if (call.inputs[0].as<const float>()[0] > 0) throw Error("a bad reading");
                         write_zeros(call);
                       }};
  const auto body = [&](Context& ctx) {
    const Ones ones(ctx, 1);
    const Tensor fails = Tensor::zeros(ctx, {1});
    for (;;) {
      if (ctx.rank() == 1 && ctx.step_counts().replayed == 3) fails.assign(Values{1});
      ctx.step([&] { std::ignore = ones.hop(ones.x + run_kernel(failing, {fails}, {1})); });
      ctx.synchronize();
    }
  };
  EXPECT_TRUE(refuses([&] { launch(on({2, 1}), body); }, {"a bad reading"}));
}

}  // namespace
}  // namespace halograph::test
