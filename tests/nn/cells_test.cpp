#include "support/cells.hpp"

#include <algorithm>

// What every recurrent layer keeps to.
namespace halograph::test {
namespace {

constexpr int nodes = 9;
constexpr int steps = 3;

class Cells : public OnDevices {
 protected:
  using Use = std::function<Tensor(const Cell&, const Steps&)>;

  static Tensor unrolled(const Cell& cell, const Steps& inputs) {
    return stack(cell.unroll(inputs));
  }

  /// `x` and the result are `[steps, nodes, channels]`. Node i has the embedding of `was[i]`.
  static Values outputs(const MakeCell& make, const std::vector<Snapshot>& graphs, const Values& x,
                        const Use& use = unrolled, const std::vector<int>& was = {}) {
    return run(on(),
               [&](Context& ctx) {
                 const Placement placement(ctx, graphs);
                 const std::shared_ptr<Cell> cell = make(placement, 2, 4);
                 for (const Parameter& parameter : cell->parameters()) {
                   assign_whole(parameter, parameter.rows && !was.empty()
                                               ? reordered(values_for(parameter), was, 2)
                                               : values_for(parameter));
                 }
                 const Tensor all = placement.scatter(x, {steps, nodes, 1, 2});
                 std::vector<DeviceGraph> each;
                 std::vector<Tensor> inputs;
                 for (int step = 0; step < steps; ++step) {
                   each.emplace_back(placement, graphs[step % graphs.size()]);
                   inputs.push_back(select(all, step));
                 }
                 return Outcome{{"y", placement.gather<double>(use(*cell, {each, inputs}))}};
               })
        .at("y");
  }

  /// Within each run of as many rows as `was` has.
  static Values reordered(const Values& values, const std::vector<int>& was,
                          std::int64_t channels) {
    Values moved;
    for (std::int64_t row = 0; row < std::ssize(values) / channels; ++row) {
      const auto from =
          values.begin() + (row - row % std::ssize(was) + was[row % was.size()]) * channels;
      moved.insert(moved.end(), from, from + channels);
    }
    return moved;
  }

  const Snapshot graph_ = with_two_types(random_graph(nodes, 20, 1));
  const Values x_ = random_values(2L * steps * nodes, 2);
};
HALOGRAPH_TEST_ON(Cells, "cpu", "gpu");

TEST_P(Cells, ShufflingEdgesAndRenumberingNodesChangesNothing) {
  const std::vector<int> was = {4, 7, 0, 2, 8, 1, 3, 6, 5};
  const auto now = [&](NodeId node) {
    return static_cast<NodeId>(std::find(was.begin(), was.end(), number(node)) - was.begin());
  };
  std::vector<Edge> edges(graph_.edges().rbegin(), graph_.edges().rend());
  for (Edge& edge : edges) edge = {now(edge.source), now(edge.target), edge.weight, edge.type};
  for (const auto& [kind, make] : every_cell()) {
    const Values y = outputs(make, {graph_}, x_);
    EXPECT_TRUE(agree(outputs(make, {{nodes, edges}}, reordered(x_, was, 2), unrolled, was),
                      reordered(y, was, std::ssize(y) / steps / nodes)))
        << kind;
  }
}

TEST_P(Cells, ReversingTimeChangesTheResult) {
  // The middle step has the same inputs either way, and only its past differs.
  const auto middle = [](const Cell& cell, const Steps& inputs) { return cell.unroll(inputs)[1]; };
  const auto first = [](const Cell& cell, const Steps& inputs) { return cell.unroll(inputs)[0]; };
  const auto last = [](const Cell& cell, const Steps& inputs) { return cell.unroll(inputs)[2]; };
  const Values reversed = reordered(x_, {2, 1, 0}, 2L * nodes);
  for (const auto& [kind, make] : every_cell()) {
    const Values y = outputs(make, {graph_}, x_, last);
    ASSERT_TRUE(all_finite({{kind, y}}));
    EXPECT_TRUE(differ(outputs(make, {graph_}, reversed, first), y, 1e-3)) << kind;
    // EvolveGCN-O's state knows how many steps have passed, but not what they held.
    const Values turned = outputs(make, {graph_}, reversed, middle);
    const Values usual = outputs(make, {graph_}, x_, middle);
    EXPECT_TRUE(kind == "evolvegcn-o" ? bool(agree(turned, usual, 1e-4))
                                      : differ(turned, usual, 1e-4))
        << kind;
  }
}

TEST_P(Cells, NormalisedOnesIgnoreTheScaleOfTheWeights) {
  std::vector<Edge> edges = graph_.edges();
  for (int node = 0; node < nodes; ++node) edges.push_back({NodeId{node}, NodeId{node}});
  const Snapshot looped(nodes, edges);
  for (Edge& edge : edges) edge.weight *= 37;
  for (const auto& [kind, make] : every_cell()) {
    const Values scaled = outputs(make, {{nodes, edges}}, x_);
    const Values usual = outputs(make, {looped}, x_);
    EXPECT_TRUE(kind == "dygrencoder" ? differ(scaled, usual) : bool(agree(scaled, usual))) << kind;
  }
}

TEST_P(Cells, SourcesSinksAndIsolatedNodesStayFinite) {
  const std::vector<Snapshot> graphs = {graph_of(4, {{0, 1, 1}, {1, 2, 0}}), Snapshot(4, {})};
  for (const auto& [kind, make] : every_cell()) {
    EXPECT_TRUE(all_finite(run(on(), through_cell(make, {graphs})))) << kind;
    EXPECT_TRUE(all_finite(run(on(), through_cell(make, {{Snapshot(0, {})}})))) << kind;
  }
}

TEST_P(Cells, SteppingEqualsUnrolling) {
  const auto stepped = [](const Cell& cell, const Steps& inputs) {
    State state;
    std::vector<Tensor> y;
    y.reserve(steps);
    for (int step = 0; step < steps; ++step)
      y.push_back(cell.step(inputs.graph(step), inputs.x(step), state));
    return stack(y);
  };
  const std::vector<Snapshot> graphs = {graph_, random_graph(nodes, 7, 3)};
  for (const auto& [kind, make] : every_cell()) {
    EXPECT_TRUE(agree(outputs(make, graphs, x_, stepped), outputs(make, graphs, x_), 0)) << kind;
  }
}

TEST_P(Cells, AnAbsentNodeSendsNothing) {
  std::vector<std::uint8_t> present(nodes, 1);
  present[0] = 0;
  const std::vector<Snapshot> graphs = {graph_, graph_.with_present(present), graph_};
  Values other = x_;
  other[2L * nodes] = 50;
  const auto last = [](const Cell& cell, const Steps& inputs) {
    return cell.unroll(inputs).back();
  };
  for (const auto& entry : every_cell()) {
    if (entry.first == "agcrn") {
      EXPECT_TRUE(refuses([&] { outputs(entry.second, graphs, x_); }, {"nodes come and go"}));
    } else {
      EXPECT_TRUE(agree(outputs(entry.second, graphs, other, last),
                        outputs(entry.second, graphs, x_, last), 0))
          << entry.first;
    }
  }
}

TEST_P(Cells, RaggedBatchesEqualSoloRuns) {
  const auto sequences = random_sequences(5, 3);
  for (const auto& entry : every_cell()) {
    if (entry.first == "agcrn") continue;
    const auto predicted = [&](Grid grid, int batch_size) {
      return run(on(grid), [&](Context& ctx) {
        const SequenceLoader loader(ctx, sequences, {2, 3, batch_size});
        const std::shared_ptr<Cell> cell = entry.second({ctx, {Snapshot()}}, 2, 3);
        Values y;
        for (const auto& frames :
             loader.predict([&](const Batch& batch) { return cell->unroll(batch.inputs); })) {
          for (const auto& frame : frames) y.insert(y.end(), frame.begin(), frame.end());
        }
        return Outcome{{"y", y}};
      });
    };
    EXPECT_TRUE(agree(predicted({2, 2}, 4), predicted({}, 1))) << entry.first;
  }
}

TEST_P(Cells, EveryGridMatchesOneRank) {
  // The first shard has no node, and the last has most.
  const auto owner = [](int node, int shards) { return std::min(1 + node % 5, shards - 1); };
  const std::vector<Snapshot> graphs = {with_two_types(random_graph(23, 70, 1)), Snapshot(23, {}),
                                        with_two_types(random_graph(23, 40, 2))};
  for (const auto& [kind, make] : every_cell()) {
    const Outcome alone =
        run_alone(through_cell(make, {.graphs = graphs, .hidden = 4}), Precision::fp64);
    const auto on_grid = [&, &own = make](Grid grid, const Layers& layers) {
      return run(on(grid), through_cell(own, layers));
    };
    EXPECT_TRUE(agree(on_grid({2, 2}, {graphs, PartitionBy::nodes, {}, 3, 4}), alone)) << kind;
    EXPECT_TRUE(agree(on_grid({3, 1}, {graphs, PartitionBy::edges, owner, 3, 4}), alone)) << kind;
    EXPECT_TRUE(agree(on_grid({1, 4}, {graphs, PartitionBy::nodes, {}, 3, 4}), alone)) << kind;
  }
}

TEST_P(Cells, AStackIsItsCellsInTurn) {
  launch(on(), [&](Context& ctx) {
    const Placement placement(ctx, {graph_});
    const Steps inputs({placement, graph_}, placement.scatter(x_, {steps, nodes, 1, 2}));
    const auto lower = std::make_shared<GConvLstm>(ctx, GConvLstm::Options{2, 3});
    const auto upper = std::make_shared<Tgcn>(ctx, Tgcn::Options{3, 5});
    State state;
    const Tensor y = CellStack({lower, upper}).unroll(inputs, state).back();
    EXPECT_TRUE(agree(y.rows_to_vector(),
                      upper->unroll(inputs.with(lower->unroll(inputs))).back().rows_to_vector(),
                      0));
    EXPECT_EQ(state.size(), 3);
    EXPECT_TRUE(refuses([&] { std::ignore = lower->unroll(inputs, state); }, {"2 tensor(s)", "3"}));
    EXPECT_TRUE(refuses([&] { CellStack({upper, lower}); }, {"takes 2 channels", "5"}));
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = Lrgcn(ctx, {2, 3}).unroll(inputs);
        },
        {"1 type(s)", "2"}));
  });
}

}  // namespace
}  // namespace halograph::test
