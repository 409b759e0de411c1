#include <fmt/format.h>

#include <cmath>

#include <halograph/core/op.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/train/counting_backend.hpp>

#include "support/cells.hpp"

// Fused cells against their plain twins.
namespace halograph::test {
namespace {

class Fused : public OnDevices {
 protected:
  void SetUp() override {
    OnDevices::SetUp();
    if (IsSkipped()) return;
    bool fuses = false;
    launch(fused_on(), [&](Context& ctx) { fuses = ctx.uses_tiles(); });
    if (!fuses) GTEST_SKIP() << "needs compute capability 8.0";
  }

  /// A sparse graph, one with no edges and absent nodes, and a dense one. None fills its last tile.
  static std::vector<Snapshot> graphs() {
    std::vector<std::uint8_t> present(53, 1);
    present[0] = present[20] = 0;
    return {random_graph(53, 100, 1), Snapshot(53, {}).with_present(present),
            random_graph(53, 1500, 2)};
  }

  static LaunchOptions in_bf16(Grid grid = {}) {
    LaunchOptions options = fused_on(grid);
    options.precision = Precision::bf16;
    return options;
  }
};
HALOGRAPH_TEST_ON(Fused, "cpu", "gpu", "gpu_in_stages");

/// bfloat16 rounds each value by up to 4e-3.
constexpr double bf16_tolerance = 3e-2;

TEST_P(Fused, TheShapesOfTheseTestsTakeThePathsThatTheyAreMeantFor) {
  launch(fused_on(), [](Context& ctx) {
    const Snapshot snapshot = random_graph(37, 60, 1);
    const Steps steps({{ctx, {snapshot}}, snapshot}, Tensor::full(ctx, {2, 37, 1, 1}, 1));
    const auto path_of = [&](const Cell& cell) {
      backward(ctx, [&] { return sum(cell.unroll(steps).back()); });
      return ctx.tape().cell_paths.at(cell.name());
    };
    const std::string fused = GetParam() == "gpu" ? "fused and resident" : "fused";
    EXPECT_EQ(path_of(DcrnnCell(ctx, {1, 32})), fused + ", on tiles of the graph");
    EXPECT_EQ(path_of(Tgcn(ctx, {1, 20})), fused + ", on tiles of the graph");
    EXPECT_EQ(path_of(GConvGru(ctx, {1, 32}, Basis::pgt_chebyshev)),
              fused + ", on tiles of the graph");
    EXPECT_EQ(path_of(GcLstm(ctx, {1, 32, 0})), fused);
    EXPECT_EQ(path_of(GConvLstm(ctx, {1, 76})), fused + ", on tiles of the graph");
    EXPECT_EQ(path_of(DcrnnCell(ctx, {1, 5, 3})), fused + ", on tiles of the graph");
    EXPECT_TRUE(path_of(GConvLstm(ctx, {1, 136})).starts_with("with library products"));
    EXPECT_TRUE(path_of(DcrnnCell(ctx, {1, 8, 4})).starts_with("with library products"));
  });
}

/// A user's own stages: an LSTM whose state's weight has a low rank.
class LowRankLstm : public Cell {
 public:
  LowRankLstm(Context& ctx, std::int64_t inputs, std::int64_t hidden, bool staged)
      : Cell("low_rank", {inputs, hidden, {hidden, hidden}}),
        staged_(staged),
        input_(add_parameter(ctx, "input", {inputs, 4 * hidden}, 1)),
        left_(add_parameter(ctx, "left", {3 * hidden, 2}, 1)),
        right_(add_parameter(ctx, "right", {2, 4 * hidden}, 1)),
        bias_(add_parameter(ctx, "bias", {4 * hidden}, 1)) {}

 private:
  std::vector<Tensor> run(const Steps& steps, State& state) const override {
    const Filter filter{Basis::gcn, 2};
    const Tensor weight = matmul(left_, right_);
    if (staged_)
      return run_stages({Gating::lstm, filter, {.hops = 0}, input_, weight, bias_}, steps, state);
    return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
      const Tensor all = matmul(x, input_, bias_) + matmul(expand(graph, filter, now[0]), weight);
      const auto gate = [&](int index) {
        return slice_channels(all, index * outputs(), outputs());
      };
      now[1] = sigmoid(gate(2)) * now[1] + sigmoid(gate(0)) * tanh(gate(1));
      now[0] = sigmoid(gate(3)) * tanh(now[1]);
      return Tensor();
    });
  }

  bool staged_;
  Tensor input_;
  Tensor left_;
  Tensor right_;
  Tensor bias_;
};

TEST_P(Fused, AUsersStagesMatchTheSameCellInPlainOps) {
  for (const int hidden : {32, 72}) {
    const auto scenario = [&](bool staged) {
      const auto make = [staged](const Placement& nodes, std::int64_t inputs, std::int64_t width) {
        return std::make_shared<LowRankLstm>(nodes.context(), inputs, width, staged);
      };
      return through_cell(make, {.graphs = graphs(), .batch = 2, .hidden = hidden});
    };
    const Outcome plain = run_alone(scenario(false));
    EXPECT_TRUE(agree(run(on({2, 2}), scenario(true)), plain)) << hidden;
    EXPECT_TRUE(agree(run(fused_on(), scenario(true)), plain, fused_tolerance())) << hidden;
  }
}

TEST_P(Fused, CellsMatchPlainOnes) {
  const std::vector<std::pair<Filter, int>> shapes = {
      {{Basis::chebyshev, 1}, 1}, {{Basis::chebyshev, 2}, 2}, {{Basis::chebyshev, 4}, 3},
      {{Basis::diffusion, 1}, 9}, {{Basis::diffusion, 2}, 6}, {{Basis::diffusion, 2}, 11}};
  for (const auto& [filter, inputs] : shapes) {
    for (const int hidden : {32, 64}) {
      SCOPED_TRACE(fmt::format("{} terms, {} inputs, {} hidden", filter.terms(), inputs, hidden));
      const Scenario scenario =
          through_one_cell({.graphs = graphs(), .hidden = hidden}, filter, inputs);
      const Outcome plain = run_alone(scenario);
      EXPECT_TRUE(agree(run(fused_on(), scenario), plain, fused_tolerance()));
      EXPECT_TRUE(agree(run(in_bf16(), scenario), plain, bf16_tolerance));
    }
  }
}

TEST_P(Fused, AnyWidthAndFilterMatchesThePlainCell) {
  // Padded, in whole chunks, with a short last chunk, and with the most terms and with more.
  const std::vector<std::pair<Filter, int>> shapes = {
      {{Basis::diffusion, 2}, 5},     {{Basis::chebyshev, 2}, 50},  {{Basis::diffusion, 2}, 128},
      {{Basis::chebyshev, 3}, 70},    {{Basis::chebyshev, 2}, 100}, {{Basis::diffusion, 3}, 32},
      {{Basis::diffusion, 4}, 8},     {{Basis::chebyshev, 1}, 200}, {{Basis::chebyshev, 0}, 32},
      {{Basis::pgt_chebyshev, 1}, 32}};
  for (const auto& [filter, hidden] : shapes) {
    for (const Snapshot& graph : {random_graph(37, 60, 1), random_graph(37, 700, 2)}) {
      SCOPED_TRACE(fmt::format("{} terms, {} hidden", filter.terms(), hidden));
      const Scenario scenario =
          through_one_cell({.graphs = {graph}, .batch = 2, .hidden = hidden}, filter);
      const Outcome plain = run_alone(scenario);
      EXPECT_TRUE(agree(run(fused_on(), scenario), plain, fused_tolerance()));
      EXPECT_TRUE(agree(run(in_bf16(), scenario), plain, bf16_tolerance));
      if (hidden != 70) continue;
      EXPECT_TRUE(agree(run(in_bf16({2, 1}), scenario), plain, bf16_tolerance));
    }
  }
}

TEST_P(Fused, WideInputsMatchPlainOnes) {
  for (const auto& [inputs, hidden] : {std::pair(37, 20), std::pair(16, 72), std::pair(130, 64)}) {
    const Layers layers{.graphs = std::vector(2, graphs()[0]), .batch = 2, .hidden = hidden};
    for (const char* name : {"dcrnn", "gconv-lstm"}) {
      const Scenario scenario = through_cell(every_cell().at(name), layers, inputs);
      EXPECT_TRUE(agree(run(fused_on({2, 1}), scenario), run_alone(scenario), fused_tolerance()))
          << name << inputs;
    }
  }
}

TEST_P(Fused, ConvolutionsOfAnyWidthMatchPlainOnes) {
  const Snapshot snapshot = random_graph(37, 90, 1);
  for (const auto& sizes : {std::pair(16, 3), std::pair(67, 130), std::pair(200, 24)}) {
    const Scenario scenario = [&](Context& ctx) {
      const Placement placement(ctx, {snapshot});
      const ChebConv layer(ctx, {sizes.first, sizes.second, 3, "conv"});
      for (const Parameter& parameter : layer.parameters())
        assign_whole(parameter, values_for(parameter));
      const Shape shape = {37, 2, sizes.first};
      const Tensor x =
          placement.scatter(random_values(element_count(shape), 1), shape).with_gradient();
      const DeviceGraph graph(placement, snapshot);
      Gradients gradients(Modules{layer}.weights());
      Tensor y;
      gradients.compute([&] {
        y = layer(graph, x) + layer(graph, x * x);
        return sum(y * y);
      });
      Outcome outcome = {{"y", placement.gather<double>(y)},
                         {"x", placement.gather<double>(x.grad())}};
      add_gradients(outcome, layer);
      return outcome;
    };
    EXPECT_TRUE(agree(run(fused_on({2, 1}), scenario), run_alone(scenario), fused_tolerance()))
        << sizes.first;
  }

  const auto counting =
      std::make_shared<CountingBackend>(kernels::BackendOptions{.kernels = Kernels::fused});
  const auto ctx = make_lone_rank(counting, {});
  std::ignore =
      ChebConv(*ctx, {16, 3})({{*ctx, {snapshot}}, snapshot}, Tensor::zeros(*ctx, {37, 1, 16}));
  EXPECT_TRUE(counting->tiled());
}

TEST_P(Fused, WideLstmsAndTgcnsMatchPlainOnes) {
  const auto lstm = [](const Placement& nodes, std::int64_t inputs, std::int64_t width) {
    return std::make_shared<GConvLstm>(nodes.context(), GConvLstm::Options{inputs, width});
  };
  const auto tgcn = [](const Placement& nodes, std::int64_t inputs, std::int64_t width) {
    return std::make_shared<Tgcn>(nodes.context(), Tgcn::Options{inputs, width});
  };
  for (const int hidden : {20, 76}) {
    for (const auto& each : {graphs(), std::vector{graphs()[0]}}) {
      const Layers layers{.graphs = each, .batch = 2, .hidden = hidden};
      for (const Scenario& scenario : {through_cell(lstm, layers), through_cell(tgcn, layers)}) {
        const Outcome plain = run_alone(scenario);
        LaunchOptions options = fused_on();
        const Outcome kept = run(options, scenario);
        EXPECT_TRUE(agree(kept, plain, fused_tolerance())) << hidden;
        options.recompute = Recompute::always;
        EXPECT_TRUE(agree(run(options, scenario), kept, 0)) << hidden;
        EXPECT_TRUE(agree(run(in_bf16(), scenario), plain, bf16_tolerance)) << hidden;
      }
    }
  }
}

/// `gru_step` on graph attention and a filter.
class OwnGru : public Cell {
 public:
  OwnGru(Context& ctx, std::int64_t inputs, std::int64_t hidden)
      : Cell("own", {inputs, hidden, {hidden}}),
        gates_(ctx, {inputs + hidden, hidden, 2}),
        candidate_(ctx, {inputs + hidden, hidden}) {
    include(Modules{gates_, candidate_});
  }

 private:
  std::vector<Tensor> run(const Steps& steps, State& state) const override {
    return each_step(steps, state, [&](const DeviceGraph& graph, const Tensor& x, State& now) {
      return now[0] = gru_step(
                 x, now[0], [&](const Tensor& both) { return gates_(graph, both); },
                 [&](const Tensor& both) { return candidate_(graph, both); });
    });
  }

  GraphAttention gates_;
  DiffusionConv candidate_;
};

TEST_P(Fused, OwnCellsMatchThoseOnEdgeOps) {
  const auto own = [](const Placement& nodes, std::int64_t inputs, std::int64_t width) {
    return std::make_shared<OwnGru>(nodes.context(), inputs, width);
  };
  for (const MakeCell& make : {MakeCell(own), every_cell().at("agcrn")}) {
    for (const int hidden : {7, 32, 48}) {
      const Layers layers{.graphs = std::vector(3, graphs()[0]), .batch = 9, .hidden = hidden};
      // A partition by edges takes attention through `edge_softmax`, and not through its kernel.
      Layers by_edges = layers;
      by_edges.by = PartitionBy::edges;
      const Outcome plain = run({.devices = "cpu,cpu"}, through_cell(make, by_edges));
      EXPECT_TRUE(agree(run(on({2, 1}), through_cell(make, layers)), plain, 1e-4)) << hidden;
      EXPECT_TRUE(agree(run(fused_on(), through_cell(make, layers)), plain, 3 * fused_tolerance()))
          << hidden;
    }
  }
}

/// An LSTM under a GRU, both with statics, stepped one by one and then unrolled from there.
Scenario through_a_stack(const std::vector<Snapshot>& graphs, std::int64_t hidden) {
  return [=](Context& ctx) {
    const Placement placement(ctx, graphs);
    const NodeEmbedding embedding(placement, 3);
    const CellStack cells(
        {std::make_shared<GConvLstm>(ctx, GConvLstm::Options{2, hidden, 2, "lstm", 3}),
         std::make_shared<DcrnnCell>(ctx, DcrnnCell::Options{hidden, hidden, 2, "gru", 3})});
    const Shape shape = {graphs[0].nodes(), 2, 2};
    std::vector<DeviceGraph> each;
    std::vector<Tensor> x;
    for (const Snapshot& graph : graphs) {
      each.emplace_back(placement, graph);
      x.push_back(placement.scatter(random_values(element_count(shape), x.size()), shape));
    }
    const Modules all = {embedding, cells};
    Gradients gradients(all.weights());
    Tensor y;
    gradients.compute([&] {
      const Tensor statics = embedding(placement, x[0].dim(1));
      State state;
      y = cells.unroll(Steps({each[0]}, std::vector{x[0]}).with_statics(statics), state)[0];
      y = y + cells.unroll(Steps(each, x).with_statics(statics), state).back() + state[1];
      return sum(y * y);
    });
    Outcome outcome = {{"y", placement.gather<double>(y)}};
    add_gradients(outcome, all);
    return outcome;
  };
}

TEST_P(Fused, LstmsStacksAndStaticsMatchPlainOnes) {
  for (const int hidden : {32, 64}) {
    const Layers layers{.graphs = graphs(), .batch = 2, .hidden = hidden};
    const auto gc_lstm = [](const Placement& nodes, std::int64_t inputs, std::int64_t width) {
      return std::make_shared<GcLstm>(nodes.context(), GcLstm::Options{inputs, width, 1});
    };
    for (const Scenario& scenario :
         {through_a_stack(graphs(), hidden), through_cell(gc_lstm, layers)}) {
      const Outcome plain = run_alone(scenario);
      LaunchOptions options = fused_on(hidden == 32 ? Grid{2, 2} : Grid{});
      const Outcome kept = run(options, scenario);
      EXPECT_TRUE(agree(kept, plain, fused_tolerance())) << hidden;
      if (hidden == 64 && GetParam() == "cpu") continue;
      options.recompute = Recompute::always;
      EXPECT_TRUE(agree(run(options, scenario), kept, 0)) << hidden;
      EXPECT_TRUE(agree(run(in_bf16(), scenario), plain, bf16_tolerance)) << hidden;
    }
  }
}

TEST_P(Fused, CellsMatchPlainOnesWhenBlocksTakeManyTasks) {
  const std::int64_t batch = GetParam() == "cpu" ? 1 : 70;
  const Scenario scenario =
      through_one_cell({.graphs = {random_graph(1000, 1500, 1), random_graph(1000, 9000, 2)},
                        .batch = batch,
                        .hidden = 64},
                       {Basis::diffusion});
  const Outcome plain = run(on(), scenario);
  EXPECT_TRUE(agree(run(fused_on({2, 1}), scenario), plain, fused_tolerance()));
  EXPECT_TRUE(agree(run(in_bf16({2, 1}), scenario), plain, bf16_tolerance));
  EXPECT_TRUE(agree(run(fused_on(), scenario), run(fused_on(), scenario), 0));
}

TEST_P(Fused, WideCellsMatchPlainOnesWhenBlocksTakeManyTasks) {
  const auto layers = [](std::int64_t hidden) {
    return Layers{.graphs = std::vector(2, random_graph(37, 60, 1)),
                  .batch = GetParam() == "cpu" ? 1 : 401,
                  .hidden = hidden};
  };
  for (const Scenario& scenario : {through_one_cell(layers(136), {Basis::diffusion}),
                                   through_cell(every_cell().at("gconv-lstm"), layers(120))}) {
    const Outcome plain = run(on(), scenario);
    EXPECT_TRUE(agree(run(fused_on(), scenario), plain, fused_tolerance()));
    EXPECT_TRUE(agree(run(in_bf16({2, 1}), scenario), plain, bf16_tolerance));
  }
}

TEST_P(Fused, CellsMatchPlainOnesOnRaggedBatches) {
  for (const int truncate : {0, 2}) {
    const Scenario scenario = over_sequences(random_sequences(7, 3), {2, 3, 3, truncate}, 0, 32);
    const Outcome plain = run_alone(scenario);
    for (const Grid grid : {Grid{1, 1}, Grid{2, 2}}) {
      EXPECT_TRUE(agree(run(fused_on(grid), scenario), plain, fused_tolerance())) << describe(grid);
    }
    EXPECT_TRUE(agree(run(in_bf16(), scenario), plain, bf16_tolerance));
  }
}

TEST_P(Fused, CellsMatchPlainOnesOnAUnionOfManyGraphs) {
  std::vector<std::vector<Frame>> sequences(30);
  for (int i = 0; i < 30; ++i) {
    const int nodes = GetParam() == "cpu" ? 3 : 500 + i;
    sequences[i] = {random_frame(nodes, 9 * nodes, i), random_frame(nodes, 2 * nodes, 30 + i)};
  }
  const Scenario scenario = over_sequences(sequences, {2, 3, 26}, 0, 32);
  EXPECT_TRUE(agree(run(fused_on(), scenario), run(on(), scenario), fused_tolerance()));
}

TEST_P(Fused, ANanInTheInputsReachesTheState) {
  launch(fused_on(), [](Context& ctx) {
    const Snapshot edge = graph_of(2, {{0, 1, 1}});
    const DeviceGraph graph(Placement(ctx, {edge}), edge);
    const Tensor zero = Tensor::zeros(ctx, {2, 1, 1});
    EXPECT_TRUE(std::isnan(sum(GConvGru(ctx, {1, 32})(graph, zero / zero)).item()));
  });
}

TEST_P(Fused, RecomputationGivesTheSameBits) {
  const Scenario scenario =
      through_one_cell({.graphs = graphs(), .hidden = 32}, {Basis::diffusion});
  for (LaunchOptions options : {on({2, 1}), fused_on({2, 1}), in_bf16()}) {
    options.recompute = Recompute::never;
    const Outcome kept = run(options, scenario);
    options.recompute = Recompute::always;
    EXPECT_TRUE(agree(run(options, scenario), kept, 0));
  }
}

TEST_P(Fused, RecomputationTurnsOnByItself) {
  const auto train = [](const LaunchOptions& options) {
    std::size_t peak = 0;
    launch(options, [&](Context& ctx) {
      const Snapshot snapshot = random_graph(ctx.device().is_gpu() ? 20'000 : 200, 400, 1);
      const Steps steps({{ctx, {snapshot}}, snapshot},
                        Tensor::full(ctx, {40, snapshot.nodes(), 1, 1}, 1));
      const GConvGru cell(ctx, {1, 32});
      Adam({cell}).step([&] { return sum(cell.unroll(steps).back()); });
      peak = ctx.memory().peak;
    });
    return peak;
  };
  for (LaunchOptions options : {on(), fused_on()}) {
    options.memory_limit = train(options) * 2 / 3;
    EXPECT_LE(train(options), options.memory_limit);
    options.recompute = Recompute::never;
    EXPECT_TRUE(refuses([&] { train(options); }, {"out of memory"}));
  }
}

}  // namespace
}  // namespace halograph::test
