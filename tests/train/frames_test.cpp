#include <cmath>

#include "support/cells.hpp"

namespace halograph::test {
namespace {

using AllFrames = std::vector<std::vector<Frame>>;
using Options = SequenceLoader::Options;

/// Two ids come at each step and stay for three, but every fifth is away for its second.
std::vector<Frame> passers_by(int steps, int seed) {
  std::vector<Frame> frames;
  for (int step = 0; step < steps; ++step) {
    std::vector<std::string> ids;
    for (int id = 2 * step + 5; id >= 2 * step; --id) {
      if (id % 5 != 0 || id / 2 != step + 1) ids.push_back(std::to_string(id));
    }
    frames.push_back(random_frame(static_cast<int>(ids.size()), 12, 100 * seed + step));
    frames.back().node_ids = ids;
  }
  return frames;
}

/// The same, with `extra` more ids in one frame. Ids that stay throughout come last in each frame.
std::vector<Frame> with_a_crowd(int steps, int seed, int at, int extra) {
  std::vector<Frame> frames = passers_by(steps, seed);
  for (int step = 0; step < steps; ++step) {
    std::vector<std::string> ids = frames[step].node_ids;
    for (int id = 0; step == at && id < extra; ++id) ids.push_back("crowd " + std::to_string(id));
    if (step % 7 == 0) ids.emplace_back("weekly");
    ids.emplace_back("always");
    frames[step] = random_frame(static_cast<int>(ids.size()), 20, 100 * seed + step);
    frames[step].node_ids = ids;
  }
  return frames;
}

Values flat(const SequenceLoader::Outputs& outputs) {
  Values all;
  for (const auto& frames : outputs) {
    for (const auto& frame : frames) all.insert(all.end(), frame.begin(), frame.end());
  }
  return all;
}

std::int64_t most_rows(Context& ctx, const AllFrames& sequences, const Options& options) {
  std::int64_t rows = 0;
  for (const Batch& batch : SequenceLoader(ctx, sequences, options).in_order())
    rows = std::max(rows, batch.inputs.widest().placement().rows());
  return rows;
}

class Churn : public OnDevices {
 protected:
  /// With state carried: every output, and each batch's loss and gradients.
  static Scenario through(const MakeCell& make, std::int64_t hidden, const Options& options,
                          const AllFrames& sequences = {passers_by(9, 1), passers_by(7, 2)}) {
    return [=](Context& ctx) {
      const SequenceLoader loader(ctx, sequences, options);
      const std::shared_ptr<Cell> cell = make({ctx, {Snapshot()}}, 2, hidden);
      const Linear head(ctx, cell->outputs(), 3);
      State state;
      const auto model = [&](const Batch& batch) {
        if (!batch.continues()) state.clear();
        std::vector<Tensor> y = cell->unroll(batch.inputs, state);
        for (Tensor& each : y) each = head(each);
        return y;
      };
      Outcome outcome{{"y", flat(loader.predict(model))}};
      const std::vector<Tensor> weights = Modules{*cell}.weights();
      Gradients gradients(weights);
      for (const Batch& batch : loader.in_order()) {
        outcome["losses"].push_back(
            gradients.compute([&] { return masked_mse(model(batch), batch.targets); }).item());
        for (const Tensor& weight : weights) {
          for (const double value : weight.grad().to_vector<double>())
            outcome["gradients"].push_back(value);
        }
      }
      return outcome;
    };
  }
};
HALOGRAPH_TEST_ON(Churn, "cpu", "gpu", "gpu_in_stages");

TEST_P(Churn, ReusedRowsChangeNoResult) {
  for (const auto& [name, make] : every_cell()) {
    if (name == "agcrn") continue;
    for (const int truncate : {0, 4}) {
      Options options{.inputs = 2, .outputs = 3, .truncate = truncate};
      const Outcome reused = run(on(truncate > 0 ? Grid{2, 2} : Grid{}), through(make, 3, options));
      options.reuse_rows = false;
      EXPECT_TRUE(agree(reused, run_alone(through(make, 3, options)))) << name;
    }
  }
}

TEST_P(Churn, ReusedRowsChangeNoResultOfAFusedCell) {
  for (const char* name : {"dcrnn", "gconv-lstm"}) {
    const MakeCell& make = every_cell().at(name);
    Options options{.inputs = 2, .outputs = 3, .truncate = 4};
    const Outcome reused = run(fused_on(), through(make, 32, options));
    options.reuse_rows = false;
    EXPECT_TRUE(agree(reused, run_alone(through(make, 32, options)), fused_tolerance())) << name;
  }
}

TEST_P(Churn, TakesRowsForTheNodesThatAreUnderWay) {
  launch(on(), [](Context& ctx) {
    EXPECT_EQ(most_rows(ctx, {passers_by(1000, 1)}, {.inputs = 2, .outputs = 3}), 8);
    EXPECT_EQ(most_rows(ctx, {passers_by(1000, 1)}, {.inputs = 2, .outputs = 3, .truncate = 50}),
              8);
    for (const Batch& batch : SequenceLoader(ctx, {passers_by(9, 1)}, {2, 3}).in_order())
      EXPECT_TRUE(refuses([&] { std::ignore = batch.inputs.all(); }, {"reuse_rows"}));
  });
}

TEST_P(Churn, ACrowdTakesRowsOnlyInItsOwnBatch) {
  launch(on(), [](Context& ctx) {
    for (const int at : {0, 95}) {
      const SequenceLoader loader(ctx, {with_a_crowd(200, 1, at, 500)},
                                  {.inputs = 2, .outputs = 3, .truncate = 20});
      std::vector<std::int64_t> rows;
      for (const Batch& batch : loader.in_order()) rows.push_back(batch.inputs.x(0).dim(0));
      for (int i = 0; i < 10; ++i) EXPECT_LE(rows.at(i), i == at / 20 ? 512 : 12) << i;
      Batches later = loader.in_order();
      later.skip(7);
      for (const Batch& batch : later)
        EXPECT_EQ(batch.inputs.x(0).dim(0), rows[batch.plan.offset / 20]);
    }
  });
}

TEST_P(Churn, StateFollowsItsNodesToEachBatchsRows) {
  AllFrames sequences = {with_a_crowd(13, 1, 0, 90), passers_by(11, 2), with_a_crowd(9, 3, 4, 120),
                         with_a_crowd(12, 4, 11, 90)};
  std::fill_n(sequences[3].begin() + 3, 3, Frame());
  sequences.push_back({sequences[0][0], {}, {}, {}, {}, {}, {}, sequences[1][0]});
  for (const auto& [name, make] : every_cell()) {
    if (name == "agcrn") continue;
    Options options{.inputs = 2, .outputs = 3, .truncate = 3, .reuse_rows = false};
    const Outcome fixed = run_alone(through(make, 3, options, sequences));
    options.reuse_rows = true;
    EXPECT_TRUE(agree(run(on({2, 2}), through(make, 3, options, sequences)), fixed)) << name;
    if (name != "dcrnn") continue;
    EXPECT_TRUE(agree(run(on(), through(make, 3, options, sequences)), fixed));
    options.by = PartitionBy::edges;
    EXPECT_TRUE(agree(run(on({3, 1}), through(make, 3, options, sequences)), fixed));
  }
  const MakeCell& make = every_cell().at("gconv-lstm");
  Options options{.inputs = 2, .outputs = 3, .truncate = 3};
  const Outcome fused = run(fused_on(), through(make, 32, options, sequences));
  options.reuse_rows = false;
  EXPECT_TRUE(agree(fused, run_alone(through(make, 32, options, sequences)), fused_tolerance()));
}

/// As a decoder does, which steps on from the last graph.
TEST_P(Churn, StateMovesOnceHoweverOftenAGraphIsUsed) {
  const AllFrames sequences = {with_a_crowd(16, 1, 0, 60), with_a_crowd(10, 2, 5, 60)};
  const auto twice = [&](bool reuse_rows) -> Scenario {
    return [&, reuse_rows](Context& ctx) {
      const SequenceLoader loader(
          ctx,
          SequenceSource{.count = 2,
                         .steps = [&](std::int64_t i) { return std::ssize(sequences[i]); },
                         .frames = [&](std::int64_t i) { return sequences[i]; }},
          {.inputs = 2, .outputs = 3, .truncate = 1, .reuse_rows = reuse_rows});
      const DcrnnCell cell(ctx, {2, 3});
      State state;
      const auto model = [&](const Batch& batch) {
        std::ignore = cell.unroll(batch.inputs, state);
        return cell.unroll(batch.inputs, state);
      };
      return Outcome{{"y", flat(loader.predict(model))}};
    };
  };
  for (const Grid grid : launchable({{1, 1}, {3, 1}}))
    EXPECT_TRUE(agree(run(on(grid), twice(true)), run_alone(twice(false)))) << describe(grid);
}

TEST_P(Churn, ForgetsAnIdAfterALongAbsence) {
  const auto after = [](int absent, int forget_after) {
    std::vector<Frame> frames(absent + 2, {.x = {1}, .node_ids = {"other"}});
    frames.front().node_ids = frames.back().node_ids = {"back"};
    return run(on(), [&](Context& ctx) {
             const DcrnnCell cell(ctx, {1, 2});
             const SequenceLoader loader(ctx, {frames},
                                         {.inputs = 1, .outputs = 2, .forget_after = forget_after});
             const auto y = loader.predict([&](const Batch& in) { return cell.unroll(in.inputs); });
             return Outcome{{"is new", {y[0].front() == y[0].back() ? 1.0 : 0.0}}};
           }).at("is new")[0] == 1;
  };
  EXPECT_FALSE(after(5, 0));
  EXPECT_FALSE(after(2, 3));
  EXPECT_TRUE(after(3, 3));
}

class FrameTargets : public OnDevices {
 protected:
  using Model = std::function<Tensor(const DeviceGraph&, const Tensor& x)>;

  /// Random sequences with an edge feature, and with what `wanted` gives as each frame's `y`.
  /// `model` must give the same, so that `predict` returns `y` and the loss is 0.
  static void expect_found(TargetsOf targets,
                           const std::function<std::vector<float>(const Frame&)>& wanted,
                           const Model& model) {
    AllFrames sequences = random_sequences(5, 7);
    sequences.push_back({random_frame(200, 900, 1), random_frame(190, 800, 2)});
    SequenceLoader::Outputs expected;
    double total = 0;
    double count = 0;
    for (std::vector<Frame>& frames : sequences) {
      expected.emplace_back();
      for (Frame& frame : frames) {
        frame.edge_features = random_floats(std::ssize(frame.edge_weight), frame.x.size());
        frame.y.clear();
        if (targets == TargetsOf::sequences && &frame != &frames.back()) continue;
        expected.back().push_back(frame.y = wanted(frame));
        for (const float value : frame.y) total += std::abs(value);
        count += static_cast<double>(frame.y.size());
      }
    }
    const auto predicted = [&](const Batch& batch) {
      std::vector<Tensor> y(batch.inputs.size());
      for (int step = 0; step < std::ssize(y); ++step)
        y[step] = model(batch.inputs.graph(step), slice_channels(batch.inputs.x(step), 0, 1));
      return y;
    };
    for (const Grid grid : launchable({{1, 1}, {2, 2}, {3, 1}, {1, 7}})) {
      launch(on(grid), [&](Context& ctx) {
        const PartitionBy by = grid.shards == 3 ? PartitionBy::edges : PartitionBy::nodes;
        const SequenceLoader loader(
            ctx, sequences,
            {.inputs = 2, .outputs = 1, .by = by, .edge_inputs = 1, .targets = targets});
        const SequenceLoader::Outputs outputs = loader.predict(predicted);
        EXPECT_TRUE(agree(flat(outputs), flat(expected))) << describe(grid);
        for (std::size_t i = 0; i < expected.size(); ++i)
          EXPECT_EQ(outputs.at(i).size(), expected[i].size());
        for (const Batch& batch : loader.in_order()) {
          std::vector<Tensor> y = predicted(batch);
          EXPECT_NEAR(masked_mae(y, batch.targets).item(), 0, 1e-5) << describe(grid);
          for (Tensor& each : y) each = 0 * each;
          EXPECT_TRUE(agree(Values{masked_mae(y, batch.targets).item()}, {total / count}));
        }
      });
    }
  }

  /// For each edge, its feature times its source's first input.
  static std::vector<float> messages(const Frame& frame) {
    std::vector<float> y = frame.edge_features;
    for (std::size_t i = 0; i < y.size(); ++i) y[i] *= frame.x[2 * frame.edge_index[i]];
    return y;
  }
  static Tensor send(const DeviceGraph& graph, const Tensor& x) {
    return graph.edge_features() * at_sources(graph, x);
  }
};
HALOGRAPH_TEST_ON(FrameTargets, "cpu", "gpu");

TEST_P(FrameTargets, OfNodes) {
  const auto received = [](const Frame& frame) {
    std::vector<float> y(frame.x.size() / 2);
    const std::vector<float> sent = messages(frame);
    for (std::size_t i = 0; i < sent.size(); ++i) y[frame.edge_index[sent.size() + i]] += sent[i];
    return y;
  };
  expect_found(TargetsOf::nodes, received, [](const DeviceGraph& graph, const Tensor& x) {
    return sum_at_targets(graph, send(graph, x));
  });
}

TEST_P(FrameTargets, ThroughWeightsOnEdgesHaveTheGradientsOfMessages) {
  AllFrames sequences = random_sequences(4, 5);
  for (std::vector<Frame>& frames : sequences) {
    for (Frame& frame : frames) frame.edge_features = frame.edge_weight;
  }
  const auto scenario = [&](bool stores_messages) -> Scenario {
    return [&, stores_messages](Context& ctx) {
      const Linear of_nodes(ctx, 2, 3);
      const Linear of_edges(ctx, 1, 1);
      const Modules all{of_nodes, of_edges};
      const SequenceLoader loader(ctx, sequences, {.inputs = 2, .outputs = 3, .edge_inputs = 1});
      Gradients gradients(all.weights());
      Outcome outcome;
      for (const Batch& batch : loader.in_order()) {
        const auto loss = [&] {
          const DeviceGraph& graph = batch.inputs.graph(0);
          const Tensor x = of_nodes(batch.inputs.x(0));
          const Tensor weights = of_edges(graph.edge_features());
          return masked_mse(stores_messages ? sum_at_targets(graph, weights * at_sources(graph, x))
                                            : propagate(graph, weights, x),
                            batch.targets[0]);
        };
        outcome["loss"] = {gradients.compute(loss).item()};
        add_gradients(outcome, all);
      }
      return outcome;
    };
  };
  for (const Grid grid : launchable({{1, 1}, {2, 1}, {1, 5}}))
    EXPECT_TRUE(agree(run(on(grid), scenario(false)), run_alone(scenario(true)))) << describe(grid);
}

TEST_P(FrameTargets, OfEdgesStayWithThemInASequenceWithACrowd) {
  AllFrames sequences = {with_a_crowd(12, 1, 4, 90)};
  SequenceLoader::Outputs expected(1);
  for (Frame& frame : sequences[0]) {
    frame.edge_features = frame.edge_weight;
    expected[0].push_back(frame.y = messages(frame));
  }
  const auto model = [](const Batch& batch) {
    std::vector<Tensor> y(batch.inputs.size());
    for (int step = 0; step < std::ssize(y); ++step)
      y[step] = send(batch.inputs.graph(step), slice_channels(batch.inputs.x(step), 0, 1));
    return y;
  };
  launch(on({3, 1}), [&](Context& ctx) {
    const SequenceLoader loader(ctx, sequences,
                                {.inputs = 2,
                                 .outputs = 1,
                                 .truncate = 2,
                                 .by = PartitionBy::edges,
                                 .edge_inputs = 1,
                                 .targets = TargetsOf::edges});
    EXPECT_TRUE(agree(flat(loader.predict(model)), flat(expected)));
    for (const Batch& batch : loader.in_order())
      EXPECT_NEAR(masked_mae(model(batch), batch.targets).item(), 0, 1e-5);
  });
}

TEST_P(FrameTargets, OfEdges) { expect_found(TargetsOf::edges, messages, send); }

TEST_P(FrameTargets, OfGraphsAndSequences) {
  const auto highest = [](const Frame& frame) {
    float value = frame.x[0];
    for (std::size_t i = 0; i < frame.x.size(); i += 2) value = std::max(value, frame.x[i]);
    return std::vector{value};
  };
  for (const TargetsOf targets : {TargetsOf::graphs, TargetsOf::sequences})
    expect_found(targets, highest, pool_max);
}

TEST(Frames, WithEdgeValuesOrTargetsThatDoNotFitAreRefused) {
  const auto loading = [](const Frame& first, std::int64_t edge_inputs, TargetsOf targets) {
    return [=] {
      run_alone(over_sequences(
          {{first, {{1}}}},
          {.inputs = 1, .outputs = 1, .edge_inputs = edge_inputs, .targets = targets}));
    };
  };
  const Frame frame{.x = {1, 2}, .edge_index = {0, 1}, .y = {1, 2}, .edge_features = {3}};
  EXPECT_TRUE(refuses(loading(frame, 0, TargetsOf::nodes), {"snapshot 0", "edge_inputs"}));
  EXPECT_TRUE(refuses(loading(frame, 2, TargetsOf::nodes), {"1 edge features", "not 2"}));
  EXPECT_TRUE(refuses(loading(frame, 1, TargetsOf::edges), {"y has 2", "1 edges"}));
  EXPECT_TRUE(refuses(loading(frame, 1, TargetsOf::graphs), {"y has 2", "1 graph"}));
  EXPECT_TRUE(refuses(loading(frame, 1, TargetsOf::sequences), {"last snapshot"}));
}

}  // namespace
}  // namespace halograph::test
