#include <fmt/format.h>
#include <rapidcheck.h>

#include <cmath>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using Frames = std::vector<Frame>;

double observed_targets(const Frames& frames) {
  double count = 0;
  for (const Frame& frame : frames) {
    for (const float target : frame.y) count += std::isnan(target) ? 0 : 1;
  }
  return count;
}

class Sequences : public OnDevices {
 protected:
  /// A batch's outputs are its members' own. Its loss and gradients are theirs, weighted by count.
  static void expect_solo_runs(const Frames& first, const Frames& second) {
    const Outcome one = run_alone(over_sequences({first}, frame_channels));
    const Outcome other = run_alone(over_sequences({second}, frame_channels));
    const double share =
        observed_targets(first) / (observed_targets(first) + observed_targets(second));
    Outcome expected = {{"y0", one.at("y0")}, {"y1", other.at("y0")}};
    for (const auto& [name, values] : one) {
      for (std::size_t i = 0; name != "y0" && i < values.size(); ++i) {
        expected[name].push_back(share * values[i] + (1 - share) * other.at(name)[i]);
      }
    }
    for (const Grid grid : {Grid{1, 1}, Grid{2, 2}}) {
      EXPECT_TRUE(agree(run(on(grid), over_sequences({first, second}, frame_channels)), expected));
    }
  }
};
HALOGRAPH_TEST_ON(Sequences, "cpu", "gpu", "two_gpus");

TEST_P(Sequences, WithOtherEdgeCountsEqualSeparateRuns) {
  expect_solo_runs({random_frame(4, 2, 1), random_frame(4, 0, 2), random_frame(4, 5, 3)},
                   {random_frame(4, 1, 4), random_frame(4, 4, 5), random_frame(4, 1, 6)});
}

TEST_P(Sequences, WithOtherNodesAndLengthsEqualSeparateRuns) {
  expect_solo_runs(
      {random_frame(3, 4, 1), random_frame(3, 4, 2)},
      {random_frame(5, 9, 3), random_frame(5, 9, 4), random_frame(5, 9, 5), random_frame(5, 9, 6)});
}

TEST_P(Sequences, AreNotPadded) {
  launch(on(), [](Context& ctx) {
    const SequenceLoader loader(
        ctx, {Frames(2, random_frame(3, 4, 1)), Frames(4, random_frame(5, 9, 2))}, frame_channels);
    std::vector<std::int64_t> rows;
    for (const Batch& batch : loader.in_order()) {
      for (int step = 0; step < batch.inputs.size(); ++step)
        rows.push_back(batch.inputs.x(step).dim(0));
    }
    EXPECT_EQ(rows, (std::vector<std::int64_t>{8, 8, 5, 5}));
  });
}

TEST_P(Sequences, StateFollowsTheId) {
  // Each step's one edge runs from its first row to its second.
  const Frames frames = {{{1, 2}, {0, 1}, {}, {0, 0}, {"b", "a"}},
                         {{3, 4}, {0, 1}, {}, {0, 0}, {"c", "b"}},
                         {{5, 6}, {0, 1}, {}, {0, 0}, {"a", "c"}}};
  const Scenario by_hand = [&](Context& ctx) {
    const DcrnnCell cell(ctx, {1, 3});
    const Snapshot pair = graph_of(2, {{0, 1, 1}});
    const DeviceGraph graph(Placement(ctx, {pair}), pair);
    std::map<std::string, Values> states = {{"a", Values(3)}, {"b", Values(3)}, {"c", Values(3)}};
    Outcome outcome;
    for (const Frame& frame : frames) {
      Values before = states[frame.node_ids[0]];
      for (const double value : states[frame.node_ids[1]]) before.push_back(value);
      const Placement& placement = graph.placement();
      const Values after = placement.gather<double>(
          cell(graph, placement.scatter(frame.x, {2, 1, 1}), placement.scatter(before, {2, 1, 3})));
      states[frame.node_ids[0]].assign(after.begin(), after.begin() + 3);
      states[frame.node_ids[1]].assign(after.begin() + 3, after.end());
      outcome["states"].insert(outcome["states"].end(), after.begin(), after.end());
    }
    // Six rows are scored, and their targets are 0.
    outcome["loss"] = {0};
    for (int row = 0; row < 6; ++row)
      outcome["loss"][0] += std::abs(outcome["states"][3L * row]) / 6;
    return outcome;
  };
  const Scenario loaded = [&](Context& ctx) {
    const DcrnnCell cell(ctx, {1, 3});
    const SequenceLoader loader(ctx, {frames}, {1, 1});
    Outcome outcome;
    const auto outputs = loader.predict([&](const Batch& batch) {
      std::vector<Tensor> states = cell.unroll(batch.inputs);
      std::vector<Tensor> first = states;
      for (Tensor& state : first) state = slice_channels(state, 0, 1);
      outcome["loss"] = {masked_mae(first, batch.targets).item()};
      return states;
    });
    for (const auto& step : outputs[0])
      outcome["states"].insert(outcome["states"].end(), step.begin(), step.end());
    return outcome;
  };
  for (const int shards : {1, 2, 3})
    EXPECT_TRUE(agree(run(on({shards, 1}), loaded), run_alone(by_hand)));
}

TEST_P(Sequences, TruncationChangesNoOutput) {
  const auto sequences = random_sequences(3, 8);
  const Outcome whole = run(on(), over_sequences(sequences, frame_channels));
  const Outcome cut = run(on(), over_sequences(sequences, {2, 3, 32, 2}));
  EXPECT_GT(cut.at("losses").size(), 1);
  for (const char* name : {"y0", "y1", "y2"}) EXPECT_TRUE(agree(cut.at(name), whole.at(name)));
}

TEST_P(Sequences, TruncatedOnesPeakAtTheSameMemoryWhateverTheirLength) {
  const auto peak = [](int steps) {
    std::size_t bytes = 0;
    launch(on(), [&](Context& ctx) {
      const SequenceLoader loader(ctx, {Frames(steps, random_frame(40, 90, 1))}, {2, 3, 1, 12});
      const GConvGru cell(ctx, {2, 3});
      Adam adam({cell});
      Tensor state;
      for (const Batch& batch : loader.in_order()) {
        adam.step([&] {
          const std::vector<Tensor> states = cell.unroll(batch.inputs, state);
          state = states.back();
          return masked_mse(states, batch.targets);
        });
      }
      bytes = ctx.memory().peak;
    });
    return bytes;
  };
  EXPECT_EQ(peak(100), peak(10'000));
}

TEST_P(Sequences, RandomChangingGraphsOnRandomGridsMatchOneRank) {
  // A fixed seed, unless RC_PARAMS asks for another.
  setenv("RC_PARAMS", "seed=1 max_success=60", 0);
  const auto within = [](int least, int most) {
    return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
  };
  EXPECT_TRUE(rc::check([&] {
    const Grid grid{within(1, 4), within(1, 3)};
    const SequenceLoader::Options options{
        2, 3, within(1, 5), within(0, 3),
        within(0, 1) == 0 ? PartitionBy::nodes : PartitionBy::edges};
    const int count = within(1, 6);
    const Scenario scenario =
        over_sequences(random_sequences(count, within(0, 1'000'000)), options, 0.2);
    const testing::AssertionResult result = agree(run(on(grid), scenario), run_alone(scenario));
    if (!result) RC_FAIL(result.message());
  }));
}

TEST(Frames, BadOnesAreRefusedOnTheHostByName) {
  const auto loading = [](const Frame& second) {
    return [=] { run_alone(over_sequences({{random_frame(4, 2, 1), second}}, frame_channels)); };
  };
  const std::vector<float> x(8);
  const std::string name = "snapshot 1 of sequence 0";
  EXPECT_TRUE(refuses(loading({x, {0, 9}}), {name, "(0, 9)"}));
  EXPECT_TRUE(refuses(loading({x, {0, 1}, {-2}}), {name, "-2"}));
  EXPECT_TRUE(refuses(loading({{1, 2, 3}}), {name, "x has 3"}));
  EXPECT_TRUE(refuses(loading({{1, NAN}}), {name, "NaN"}));
  EXPECT_TRUE(refuses(loading({x, {}, {}, {1}}), {name, "y has 1"}));
  EXPECT_TRUE(
      refuses(loading({x, {}, {}, {}, {"a", "b", "c", "d"}}), {"snapshot 0", "no node_ids"}));
  EXPECT_TRUE(refuses(
      [&] {
        run_alone(over_sequences({{{x, {}, {}, {}, {"a", "b", "a", "d"}}}}, frame_channels));
      },
      {"'a' twice"}));
}

}  // namespace
}  // namespace halograph::test
