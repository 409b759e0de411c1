#include <fmt/format.h>

#include <numbers>

#include <halograph/core/op.hpp>

#include "nn/dense_windows.hpp"
#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using dense::Window;
using Among = Window::Among;

constexpr int day_slots = 24;

/// A layer or a model on one rank.
struct Subject {
  Modules parameters;
  std::function<Tensor(const Steps&)> apply;
};
using Make = std::function<Subject(const Placement&)>;

template <class Layer, class Apply>
Subject subject(const Layer& layer, const Apply& apply) {
  return {{layer}, [=](const Steps& steps) { return apply(layer, steps); }};
}
template <class Model>
Subject subject(const Model& model) {
  return {{model}, model};
}

struct Inputs {
  int steps = 5;
  int nodes = 5;
  int batch = 2;
  int channels = 4;
  bool changing = false;
  bool absences = false;  ///< Of some nodes, and in the second step of all.
  bool dated = false;     ///< The channels from 1 to 4 are the calendar.

  [[nodiscard]] std::vector<Snapshot> graphs() const {
    std::vector<Snapshot> all;
    all.reserve(steps);
    for (int step = 0; step < steps; ++step) {
      const std::vector<Edge> edges =
          random_graph(nodes, 2 * nodes, changing ? step : 0).given_edges();
      const Snapshot graph(nodes, edges, EdgeFeatures{2, random_floats(2 * std::ssize(edges), 3)});
      std::vector<std::uint8_t> present(nodes);
      for (int node = 0; node < nodes; ++node)
        present[node] =
            !absences || step == 0 || (step > 1 && (node + step) % 3 > 0 && node >= nodes / 2) ? 1
                                                                                               : 0;
      all.push_back(graph.with_present(present));
    }
    return all;
  }

  /// The hour and the weekday of each step and sample.
  [[nodiscard]] std::vector<std::pair<int, int>> slots() const {
    std::vector<std::pair<int, int>> all(std::size_t{1} * steps * batch);
    for (int i = 0; i < steps * batch; ++i) all[i] = {i * 23 % day_slots, i * 3 % 7};
    return all;
  }

  [[nodiscard]] Values x() const {
    Values values = random_values(std::int64_t{steps} * nodes * batch * channels, 1);
    for (int row = 0; dated && row < steps * nodes * batch; ++row) {
      const auto [hour, weekday] = slots()[row / (nodes * batch) * batch + row % batch];
      // 5 January 1970 was a Monday. Every other sample is at the very start of its hour.
      const std::int64_t minutes = ((4 + weekday) * 24 + hour) * 60 + row % batch % 2 * 59;
      std::ranges::copy(Cadence{Clock::local}.calendar(minutes * 60 * microseconds_a_second),
                        &values[row * channels + 1]);
    }
    return values;
  }
};

Values start_of(const std::string& name, std::int64_t count) {
  Values values = random_values(count, std::hash<std::string>()(name));
  for (double& value : values) value = (name.ends_with("scale") ? 1 : 0) + value / 2;
  return values;
}

Steps steps_of(const Placement& rows, const Inputs& inputs, const Tensor& x) {
  const std::vector<Snapshot> snapshots = inputs.graphs();
  if (!inputs.changing) return {DeviceGraph(rows, snapshots[0]), x};
  std::vector<DeviceGraph> graphs;
  std::vector<Tensor> each;
  for (int step = 0; step < inputs.steps; ++step) {
    graphs.emplace_back(rows, snapshots[step]);
    each.push_back(select(x, step));
  }
  return {graphs, each};
}

/// The result `y`, and the gradients of its product with fixed random numbers. Parameters start as
/// the layer made them, unless `weights` is given, which then gets their new random values.
Scenario through(const Inputs& inputs, const Make& make, dense::Weights* weights = nullptr) {
  return [=](Context& ctx) {
    const Placement rows(ctx, inputs.graphs());
    const Subject made = make(rows);
    std::vector<Parameter> trained = made.parameters.parameters();
    std::erase_if(trained, [](const Parameter& parameter) { return !parameter.trained; });
    for (const Parameter& parameter : weights != nullptr ? trained : std::vector<Parameter>()) {
      const Values values =
          start_of(parameter.name, std::ssize(whole_values(parameter, parameter.value)));
      assign_whole(parameter, values);
      if (ctx.is_main())
        (*weights)[parameter.name] =
            dense::matrix(values, std::ssize(values) / parameter.value.dim(-1));
    }
    const Tensor x =
        rows.scatter(inputs.x(), {inputs.steps, inputs.nodes, inputs.batch, inputs.channels})
            .with_gradient();
    const TrainingMode mode(ctx, true);
    ForwardPass pass(ctx, [&] { return std::vector{made.apply(steps_of(rows, inputs, x))}; });
    Outcome outcome = {{"y", rows.gather<double>(pass.outputs()[0])}};
    Shape shape = pass.outputs()[0].shape();
    shape.end()[-3] = inputs.nodes;
    shape.end()[-2] = inputs.batch;
    std::vector<Tensor> leaves = made.parameters.weights();
    leaves.push_back(x);
    const std::vector<Tensor> found =
        pass.gradients({rows.scatter(random_values(element_count(shape), 2), shape)}, leaves);
    outcome["x"] = rows.gather<double>(found.back());
    for (std::size_t i = 0; i < trained.size(); ++i)
      outcome[trained[i].name] = whole_values(trained[i], found[i]);
    return outcome;
  };
}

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

  /// Whatever kernels TF32 allows give float64's results, the same bits twice, and so on 2 x 2.
  static void expect_fast_path(const Scenario& scenario, double tolerance = fused_tolerance()) {
    const Outcome exact = run_alone(scenario, Precision::fp64);
    const Outcome fast = run(fused_on(), scenario);
    EXPECT_TRUE(agree(fast, exact, tolerance));
    EXPECT_TRUE(agree(run(fused_on(), scenario), fast, 0));
    EXPECT_TRUE(agree(run(fused_on({2, 2}), scenario), exact, tolerance));
  }
};
HALOGRAPH_TEST_ON(WindowLayers, "cpu", "gpu");

Tensor on_all(const std::function<Tensor(const Tensor&)>& layer, const Steps& steps) {
  return layer(steps.all());
}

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

/// A layer with random parameters, its biases among them.
template <class Layer, class Apply>
Subject randomised(const Layer& layer, const Apply& apply) {
  for (const Parameter& own : layer.parameters()) {
    if (own.value.ndim() == 1) own.value.assign(start_of(own.name, own.value.size()));
  }
  return subject(layer, apply);
}

TEST_P(WindowLayers, TemporalConvolutionsInOneKernel) {
  struct Case {
    Inputs inputs;
    int outputs, kernel, dilation;
    std::optional<TemporalGate> gate{};
  };
  using enum TemporalGate;
  for (const Case& one : {Case{{12, 9, 3, 7}, 32, 12, 1},
                          {{5, 1, 1, 20}, 12, 2, 3},
                          {{13, 23, 3, 32}, 32, 2, 2, tanh},
                          {{3, 11, 2, 32}, 20, 2, 2, tanh},
                          {{22, 7, 5, 7}, 64, 3, 1, linear},
                          {{8, 7, 5, 64}, 64, 3, 1, linear},
                          {{4, 19, 2, 64}, 44, 4, 1, linear}}) {
    SCOPED_TRACE(fmt::format("{} to {} channels", one.inputs.channels, one.outputs));
    const TemporalConv::Options options{one.inputs.channels, one.outputs, one.kernel,
                                        one.dilation,        false,       "layer"};
    expect_fast_path(through(one.inputs, [&](const Placement& rows) {
      return one.gate ? randomised(GatedTemporalConv(rows.context(), options, *one.gate), on_all)
                      : randomised(TemporalConv(rows.context(), options), on_all);
    }));
  }
}

TEST_P(WindowLayers, GatesTakeANormAndEachOthersLayout) {
  for (const int hidden : {64, 24}) {
    expect_fast_path(through({7, 10, 3, 16}, [&](const Placement& rows) {
      Context& ctx = rows.context();
      const GatedTemporalConv first(ctx, {16, 16, 2, 2, true, "first"});
      const GatedTemporalConv second(ctx, {16, hidden, 3, 1, false, "second"},
                                     TemporalGate::linear);
      const LayerNorm norm(ctx, hidden, "norm");
      const LayerNorm between(ctx, 16, "between");
      return randomised(
          Modules{first, second, norm, between}, [=](const Modules&, const Steps& steps) {
            const Tensor h = first(steps.all());
            const Tensor mixed = add_and_norm(between, steps.graph(0), steps.all(), h, 0.25);
            return second(h, norm) + sum(select(h, -1) * select(mixed, 3), -1, true);
          });
    }));
  }
}

TEST_P(WindowLayers, EachRowKeepsItsDigitsWhateverItsSize) {
  for (const double size : {1e-12, 1e12}) {
    // Rows that share a tile differ by up to twelve powers of ten.
    const Make make = [&](const Placement& rows) {
      return subject(TemporalConv(rows.context(), {8, 8, 1, 1, false, "layer"}),
                     [=](const TemporalConv& layer, const Steps& steps) {
                       const Tensor sizes =
                           size * exp(14 * sin(9 * slice_channels(steps.all(), 0, 1).detach()));
                       return layer(steps.all() * sizes) / sizes;
                     });
    };
    Outcome fast = run(fused_on(), through({2, 40, 2, 8}, make));
    Outcome exact = run_alone(through({2, 40, 2, 8}, make), Precision::fp64);
    EXPECT_TRUE(agree(fast, exact, fused_tolerance())) << size;
  }
}

TEST_P(WindowLayers, FiltersWithAnAddend) {
  for (const auto& [basis, inputs, outputs] : {std::tuple(Basis::chebyshev, 64, 16),
                                               {Basis::diffusion, 32, 32},
                                               {Basis::diffusion, 26, 4}}) {
    const Make make = [&, basis = basis, inputs = inputs,
                       outputs = outputs](const Placement& rows) {
      return randomised(FilterConv(rows.context(), basis, {inputs, outputs, 2, "layer"}),
                        [=](const FilterConv& layer, const Steps& steps) {
                          return on_each_graph(
                              steps, steps.all(), [&](const DeviceGraph& graph, const Tensor& x) {
                                return layer(graph, x, sin(slice_channels(x, 0, outputs)));
                              });
                        });
    };
    for (const bool changing : {false, true})
      expect_fast_path(through({2, 37, 3, inputs, changing}, make));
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

TEST_P(WindowLayers, ProductsOfManyRows) {
  expect_fast_path(through({1, 261, 100, 32}, [](const Placement& rows) {
    return randomised(Linear(rows.context(), 96, 12, "layer"),
                      [](const Linear& layer, const Steps& steps) {
                        const Tensor x = steps.x(0);
                        return concat_matmul({x, sin(x), x}, layer.parameters()[0].value,
                                             layer.parameters()[1].value);
                      });
  }));
}

TEST_P(WindowLayers, ALargeDenseGraph) {
  for (const int nodes : {1001, 4104}) {
    if (nodes > 1001 && GetParam() == "cpu") continue;
    expect_fast_path(through({1, nodes, 2, nodes > 1001 ? 64 : 128}, [](const Placement& rows) {
      const NodeEmbedding ends(rows, 4, "ends", 2);
      return subject(ends, [=](const NodeEmbedding& own, const Steps& steps) {
        const DenseGraph links(rows, own.weight(), own.weight(),
                               [](const Tensor& scores) { return softmax(scores); });
        return links.propagate(links.propagate(1e6 * steps.x(0))) / 1e6;
      });
    }));
  }
}

Make attention(int heads, int channels, Among among) {
  return [=](const Placement& rows) {
    return subject(SelfAttention(rows.context(), {channels, heads, "layer"}),
                   [=](const SelfAttention& layer, const Steps& steps) {
                     return among == Among::nodes
                                ? layer.over_nodes(steps, steps.all())
                                : layer.over_time(steps.all(), among == Among::earlier_steps);
                   });
  };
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

TEST_P(WindowLayers, AttentionOnTensorCores) {
  for (const int depth : {6, 38, 64, 7}) {
    SCOPED_TRACE(fmt::format("{} channels a head", depth));
    const int channels = 2 * depth;
    expect_fast_path(through({12, 3, 3, channels}, attention(2, channels, Among::steps)));
    expect_fast_path(through({70, 2, 1, channels}, attention(2, channels, Among::earlier_steps)));
    expect_fast_path(
        through({3, 141, 1, channels, true, true}, attention(2, channels, Among::nodes)));
  }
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

Make mlp(const ResidualMlp::Options& options) {
  return [=](const Placement& rows) {
    const ResidualMlp layer(rows.context(), options);
    // No value is then near relu's kink, where rounding would decide a gradient.
    Values biases(options.hidden, 4);
    for (std::size_t i = 0; i < biases.size(); i += 3) biases[i] = -4;
    layer.parameter("layer.inner.bias").assign(biases);
    layer.parameter("layer.outer.bias").assign(random_values(options.channels, 1));
    return subject(
        layer, [=](const ResidualMlp& own, const Steps& steps) { return own(rows, steps.all()); });
  };
}

TEST_P(WindowLayers, ResidualMlp) {
  expect_equations({}, mlp({4, 6, 0, "layer"}),
                   [](const Window& w) { return w.residual_mlp("layer", w.x()); });
  expect_fast_path(through({2, 19, 3, 128}, mlp({128, 128, 0.25, "layer"})));
  expect_fast_path(through({1, 1, 1, 8}, mlp({8, 100, 0, "layer"})));
  // A block takes several tiles.
  expect_fast_path(through({3, 50, 30, 20}, mlp({20, 12, 0.5, "layer"})));
}

template <class Norm>
Make add_and(int channels, double rate) {
  return [=](const Placement& rows) {
    const Norm norm(rows.context(), channels, "layer");
    for (const Parameter& own : norm.parameters()) own.value.assign(start_of(own.name, channels));
    return subject(norm, [=](const Norm& own, const Steps& steps) {
      const Tensor x = steps.all();
      const Tensor y =
          add_and_norm(own, steps.graph(0), 2 + x,
                       sin(3 * last_steps(x, std::min<std::int64_t>(x.dim(0), 2))), rate);
      // A batch norm's running moments show in the result too.
      return own.parameters().size() == 2
                 ? y
                 : y + own.parameter("layer.mean") + own.parameter("layer.variance");
    });
  };
}

TEST_P(WindowLayers, AddAndNormIsItsThreeOps) {
  for (const Inputs& inputs :
       {Inputs{2, 9, 3, 32}, {1, 5, 1, 12}, {3, 7, 2, 152}, {2, 3, 2, 256}, {3, 40, 300, 4}}) {
    SCOPED_TRACE(fmt::format("{} channels", inputs.channels));
    const double rate = inputs.channels == 12 ? 0 : 0.3;
    // They have no product, so TF32 rounds nothing.
    expect_fast_path(through(inputs, add_and<LayerNorm>(inputs.channels, rate)), 2e-5);
    expect_fast_path(through(inputs, add_and<BatchNorm>(inputs.channels, rate)), 2e-5);
  }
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
}  // namespace halograph::test
