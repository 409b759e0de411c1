#include <fmt/format.h>

#include <halograph/core/op.hpp>

#include "nn/window_scenarios.hpp"

namespace halograph::test::windows {
namespace {

/// `y`, and all gradients as one list, since some are 0 but for rounding.
Outcome in_two(const Outcome& outcome) {
  Outcome joined;
  for (const auto& [name, values] : outcome) {
    Values& to = joined[name == "y" ? "y" : "gradients"];
    to.insert(to.end(), values.begin(), values.end());
  }
  return joined;
}

class WindowLayers : public OnDevices {
 protected:
  /// In float64 each parameter's gradient is checked along a random direction. That result is then
  /// the measure for float32, on one rank and on 2 x 2.
  static void expect_equations(const Inputs& inputs, const Make& make,
                               const std::function<dense::Matrix(const Window&)>& equations) {
    dense::Weights weights = {
        {"x", dense::matrix(inputs.x(), inputs.steps * inputs.nodes * inputs.batch)}};
    const Scenario scenario = through(inputs, make, &weights);
    const Outcome exact = run_alone(scenario, Precision::fp64);
    const std::vector<Snapshot> graphs = inputs.graphs();
    const Values y = dense::real_part(equations({graphs, inputs.batch, weights}));
    ASSERT_TRUE(agree(exact.at("y"), y, 1e-10));
    const Values upstream = random_values(std::ssize(y), 2);
    for (const auto& [name, values] : weights) {
      constexpr double step = 1e-30;
      const Values direction = random_values(values.size(), 3);
      dense::Weights moved = weights;
      double found = 0;
      for (Eigen::Index i = 0; i < values.size(); ++i) {
        moved[name](i).imag(step * direction[i]);
        found += exact.at(name)[i] * direction[i];
      }
      const dense::Matrix changed = equations({graphs, inputs.batch, moved});
      double slope = 0;
      for (Eigen::Index i = 0; i < changed.size(); ++i)
        slope += changed(i).imag() / step * upstream[i];
      EXPECT_NEAR(found, slope, 1e-9 * (1 + std::abs(slope))) << name;
    }
    const Outcome alone = in_two(run(on(), scenario));
    EXPECT_TRUE(agree(alone, in_two(exact)));
    EXPECT_TRUE(agree(in_two(run(on({2, 2}), scenario)), alone));
  }
};
HALOGRAPH_TEST_ON(WindowLayers, "cpu", "gpu");

TEST_P(WindowLayers, TemporalConvolutions) {
  for (const auto& [kernel, dilation, padded] :
       {std::tuple(1, 1, false), {3, 1, false}, {2, 3, false}, {5, 1, false}, {3, 4, true}}) {
    SCOPED_TRACE(fmt::format("kernel {}, dilation {}", kernel, dilation));
    const TemporalConv::Options options{4, 3, kernel, dilation, padded, "layer"};
    expect_equations(
        {},
        [&](const Placement& rows) {
          return subject(TemporalConv(rows.context(), options), on_all);
        },
        [&](const Window& w) {
          const int zeros = options.padded ? (options.kernel - 1) * options.dilation : 0;
          return w.convolve("layer", w.last(w.x(), 5 + zeros), options.dilation);
        });
  }
}

TEST_P(WindowLayers, GatedTemporalConvolutions) {
  const auto gated = [](int outputs, int dilation, TemporalGate gate) -> Make {
    return [=](const Placement& rows) {
      return subject(
          GatedTemporalConv(rows.context(), {4, outputs, 2, dilation, false, "layer"}, gate),
          on_all);
    };
  };
  expect_equations({}, gated(3, 2, TemporalGate::tanh),
                   [](const Window& w) { return w.tanh_gate("layer", w.x(), 2); });
  for (const int outputs : {3, 4, 6}) {
    expect_equations({}, gated(outputs, 1, TemporalGate::linear),
                     [](const Window& w) { return w.linear_gate("layer", w.x()); });
  }
}

TEST_P(WindowLayers, ViewsOfATransposePassItsGradientOn) {
  const auto scenario = [](bool copied) {
    return through({4, 4, 2, 4}, [=](const Placement& rows) {
      return subject(
          Linear(rows.context(), 4, 4, "layer"), [=](const Linear& layer, const Steps& steps) {
            const Tensor turned = transpose(local(layer(steps.all())), 0, 1);
            const Tensor own = copied ? 1 * turned : turned;
            const Tensor y = transpose(own, 0, 1) * permute(own, {1, 3, 2, 0}) + sin(own) +
                             select(slice(own, 1, 2), -1) + transpose(own.reshape({4, 4, 4, 2}));
            return y.with_sharding(steps.all().sharding());
          });
    });
  };
  EXPECT_TRUE(agree(run(on(), scenario(false)), run(on(), scenario(true))));
}

TEST_P(WindowLayers, Attention) {
  for (const Among among : {Among::steps, Among::earlier_steps, Among::nodes}) {
    expect_equations({.changing = true, .absences = true}, attention(2, 4, among),
                     [=](const Window& w) { return w.attend("layer", w.x(), 2, among); });
  }
  // Some ranks have no node, or no sample.
  expect_equations({.nodes = 1, .batch = 1}, attention(1, 4, Among::nodes),
                   [](const Window& w) { return w.attend("layer", w.x(), 1, Among::nodes); });
}

TEST_P(WindowLayers, AttentionKeepsTheGraphsOfAUnionApart) {
  const std::vector<int> sizes = {4, 4, 7};
  const auto scenario = [&](bool joined) -> Scenario {
    return [&, joined](Context& ctx) {
      const SelfAttention layer(ctx, {4, 2});
      std::vector<Placement> places;
      std::vector<DeviceGraph> graphs;
      std::vector<std::int64_t> samples;
      std::vector<Tensor> x;
      for (int i = ctx.replica(); i < std::ssize(sizes); i += ctx.grid().replicas) {
        const Snapshot graph = random_graph(sizes[i], 8, 1);
        graphs.emplace_back(places.emplace_back(ctx, Partition::quick({graph}, ctx.grid().shards)),
                            graph);
        samples.push_back(i);
        Values values;
        for (const NodeId node : places.back().nodes())
          std::ranges::copy(random_values(4, 10 * i + number(node)), std::back_inserter(values));
        x.push_back(Tensor::from(ctx, {places.back().rows(), 1, 4}, values));
      }
      if (joined) {
        graphs = {DeviceGraph::join(Placement::join(ctx, places, samples), graphs)};
        x = {x.empty() ? Tensor::zeros(ctx, {0, 1, 4}) : concat(x)};
      }
      Gradients gradients(Modules{layer}.weights());
      const Tensor loss = gradients.compute([&] {
        Tensor total = Tensor::zeros(ctx, {});
        for (std::size_t i = 0; i < x.size(); ++i) {
          const Tensor own = x[i].with_sharding(graphs[i].placement().sharding());
          total = total + sum(tanh(layer.over_nodes(graphs[i], own)));
        }
        return total;
      });
      Outcome outcome = {{"loss", {loss.item()}}};
      add_gradients(outcome, layer);
      return outcome;
    };
  };
  const Outcome apart = run_alone(scenario(false));
  for (const Grid grid : {Grid{1, 1}, Grid{2, 2}, Grid{1, 4}})
    EXPECT_TRUE(agree(run(on(grid), scenario(true)), apart)) << describe(grid);
}

TEST_P(WindowLayers, AttentionNeedsMemoryInProportionToTheNodes) {
  const auto peak = [](int nodes) {
    double bytes = 0;
    launch(on(), [&](Context& ctx) {
      const auto before = static_cast<double>(ctx.memory().peak);
      through({1, nodes, 1, 4}, attention(2, 4, Among::nodes))(ctx);
      bytes = static_cast<double>(ctx.memory().peak) - before;
    });
    return bytes;
  };
  // One head's scores alone would take 4 MB.
  EXPECT_LT(peak(1000) - peak(10), 0.5e6);
}

TEST_P(WindowLayers, MessagePassingWithEdgeFeatures) {
  for (const auto& join : {std::pair(Aggregation::sum, "sum"),
                           {Aggregation::mean, "mean"},
                           {Aggregation::max, "max"}}) {
    const Make make = [&](const Placement& rows) {
      return subject(
          MessagePassing(rows.context(), {4, 2, 3, join.first, "layer"}),
          [](const MessagePassing& layer, const Steps& steps) { return steps.map(layer).all(); });
    };
    expect_equations({.changing = join.first == Aggregation::mean}, make,
                     [&](const Window& w) { return w.messages(join.second); });
  }
}

TEST_P(WindowLayers, ResidualMlp) {
  expect_equations({}, mlp({4, 6, 0, "layer"}),
                   [](const Window& w) { return w.residual_mlp("layer", w.x()); });
}

TEST_P(WindowLayers, Stid) {
  const Inputs inputs{.channels = 6, .dated = true};
  expect_equations(
      inputs,
      [](const Placement& rows) {
        return subject(Stid(rows, {6, 3, 1, 5, day_slots, 2, 2, 0}));
      },
      [&](const Window& w) { return w.stid(w.times(inputs.slots()), 2); });
}

TEST_P(WindowLayers, Staeformer) {
  const Inputs inputs{
      .steps = 3, .nodes = 4, .channels = 5, .changing = true, .absences = true, .dated = true};
  expect_equations(
      inputs,
      [](const Placement& rows) {
        return subject(Staeformer(rows, {5, 3, 1, 3, day_slots, 1, 3, 2, 5, 2, 0}));
      },
      [&](const Window& w) { return w.staeformer(w.times(inputs.slots()), 2, 2); });
}

TEST_P(WindowLayers, Stgcn) {
  for (const Inputs& inputs :
       {Inputs{.steps = 10, .nodes = 4}, Inputs{.nodes = 4, .changing = true}}) {
    expect_equations(
        inputs,
        [&](const Placement& rows) {
          return subject(Stgcn(rows.context(), {4, 3, inputs.steps, 8}));
        },
        [](const Window& w) { return w.stgcn(2); });
  }
}

TEST_P(WindowLayers, GraphWaveNet) {
  for (const Inputs& inputs :
       {Inputs{.steps = 8, .nodes = 4}, Inputs{.nodes = 4, .changing = true}}) {
    expect_equations(
        inputs,
        [](const Placement& rows) {
          return subject(GraphWaveNet(rows, {4, 3, 2, 2, 2, 3, 0}));
        },
        [](const Window& w) { return w.graph_wavenet(2); });
  }
}

TEST_P(WindowLayers, MisuseIsNamed) {
  const auto refused = [](const Inputs& inputs, const Make& make,
                          const std::vector<std::string>& parts) {
    return refuses([&] { run(on(), through(inputs, make)); }, parts);
  };
  EXPECT_TRUE(refused({}, attention(3, 4, Among::steps), {"3 heads", "4 channels"}));
  EXPECT_TRUE(refused({}, attention(2, 6, Among::nodes), {"layer", "takes 6 channels"}));
  EXPECT_TRUE(refused({}, mlp({4, 4, 1, "layer"}), {"dropout", "below 1"}));
  EXPECT_TRUE(refused({},
                      [](const Placement& rows) {
                        return subject(TemporalConv(rows.context(), {4, 4, 2, 5}), on_all);
                      },
                      {"6 or more steps"}));
  EXPECT_TRUE(refused({},
                      [](const Placement& rows) {
                        return subject(Stid(rows, {4, 3}));
                      },
                      {"12 steps", "got 5"}));
  EXPECT_TRUE(refused({.changing = true, .absences = true},
                      [](const Placement& rows) {
                        return subject(GraphWaveNet(rows, {4, 3}));
                      },
                      {"come and go"}));
}

}  // namespace
}  // namespace halograph::test::windows
