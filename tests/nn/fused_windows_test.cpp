#include <fmt/format.h>

#include <halograph/kernels/chain_ops.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/train/counting_backend.hpp>

#include "nn/window_scenarios.hpp"

namespace halograph::test::windows {
namespace {

using kernels::AddAndNorm;
using kernels::DenseHops;
using kernels::HalfProduct;
using kernels::NarrowProduct;
using kernels::ResidualBlocks;

/// Counts the calls of one of the ops in kernels/layer_ops.hpp.
class KernelCounter final : public CountingBackend {
 public:
  explicit KernelCounter(std::string_view name)
      : CountingBackend({.device = {0}, .precision = Precision::tf32}), name_(name) {}

  void run(const kernels::Op& op) override {
    const auto* own = std::get_if<kernels::UserKernel>(&op);
    calls += own != nullptr && own->kernel.name == name_ ? 1 : 0;
  }

  int calls = 0;

 private:
  std::string_view name_;
};

class FusedWindows : public OnDevices {
 protected:
  /// Whatever kernels TF32 allows give float64's results, the same bits twice, and so on 2 x 2.
  static void expect_exact(const Scenario& scenario, double tolerance = fused_tolerance()) {
    const Outcome exact = run_alone(scenario, Precision::fp64);
    const Outcome fast = run(fused_on(), scenario);
    EXPECT_TRUE(agree(fast, exact, tolerance));
    EXPECT_TRUE(agree(run(fused_on(), scenario), fast, 0));
    EXPECT_TRUE(agree(run(fused_on({2, 2}), scenario), exact, tolerance));
  }

  /// And a GPU runs the op so often. One with less shared memory than an A100 need not.
  template <class Op>
  static void expect_fused(int calls, const Scenario& scenario,
                           double tolerance = fused_tolerance()) {
    expect_exact(scenario, tolerance);
    if (GetParam() == "cpu" || !kernels::runs_chains(0)) return;
    const auto counter = std::make_shared<KernelCounter>(Op::name);
    scenario(*make_lone_rank(counter, {}));
    EXPECT_EQ(counter->calls, calls) << Op::name;
  }
};
HALOGRAPH_TEST_ON(FusedWindows, "cpu", "gpu");

/// A layer with random parameters, its biases among them.
template <class Layer, class Apply>
Subject randomised(const Layer& layer, const Apply& apply) {
  for (const Parameter& own : layer.parameters()) {
    if (own.value.ndim() == 1) own.value.assign(start_of(own.name, own.value.size()));
  }
  return subject(layer, apply);
}

TEST_P(FusedWindows, TemporalConvolutionsInOneKernel) {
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
    expect_fused<NarrowProduct>(
        2, through(one.inputs, [&](const Placement& rows) {
          return one.gate
                     ? randomised(GatedTemporalConv(rows.context(), options, *one.gate), on_all)
                     : randomised(TemporalConv(rows.context(), options), on_all);
        }));
  }
}

TEST_P(FusedWindows, GatesTakeANormAndEachOthersLayout) {
  for (const int hidden : {64, 24}) {
    expect_fused<NarrowProduct>(
        4, through({7, 10, 3, 16}, [&](const Placement& rows) {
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

TEST_P(FusedWindows, EachRowKeepsItsDigitsWhateverItsSize) {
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

TEST_P(FusedWindows, FiltersWithAnAddend) {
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
      expect_fused<NarrowProduct>(
          changing ? (inputs > outputs ? 4 : 0) : (inputs > outputs ? 2 : 1),
          through({2, 37, 3, inputs, changing}, make));
  }
}

TEST_P(FusedWindows, ProductsOfManyRows) {
  expect_fused<NarrowProduct>(2, through({1, 261, 100, 32}, [](const Placement& rows) {
                                return randomised(Linear(rows.context(), 96, 12, "layer"),
                                                  [](const Linear& layer, const Steps& steps) {
                                                    const Tensor x = steps.x(0);
                                                    return concat_matmul(
                                                        {x, sin(x), x}, layer.parameters()[0].value,
                                                        layer.parameters()[1].value);
                                                  });
                              }));
}

TEST_P(FusedWindows, ALargeDenseGraph) {
  for (const auto& [nodes, channels, calls] :
       {std::tuple(1001, 128, 5), {4104, 64, 5}, {521, 512, 6}}) {
    if (nodes != 1001 && GetParam() == "cpu") continue;
    expect_fused<HalfProduct>(
        calls, through({1, nodes, 2, channels}, [](const Placement& rows) {
          const NodeEmbedding ends(rows, 4, "ends", 2);
          return subject(ends, [=](const NodeEmbedding& own, const Steps& steps) {
            const DenseGraph links(rows, own.weight(), own.weight(),
                                   [](const Tensor& scores) { return softmax(scores); });
            // Uses of few columns share a product for the weights' gradient, whatever their scales.
            return links.propagate(1e3 * links.propagate(1e6 * steps.x(0))) / 1e9;
          });
        }));
  }
}

TEST_P(FusedWindows, HopsOnASmallDenseGraph) {
  struct Case {
    Inputs inputs;
    int outputs, hops, calls;
  };
  const int many = GetParam() == "cpu" ? 1 : 100;
  for (const Case& one : {Case{{3, 207, many, 32}, 32, 2, 4},
                          {{1, 1, 5, 4}, 12, 1, 4},
                          {{2, 40, 3, 20}, 8, 4, 4},
                          {{1, 224, 2, 8}, 28, 3, 4},
                          {{1, 400, 2, 8}, 8, 1, 0},
                          {{1, 9, 2, 6}, 4, 2, 0}}) {
    SCOPED_TRACE(fmt::format("{} nodes", one.inputs.nodes));
    const Make make = [&](const Placement& rows) {
      const NodeEmbedding targets(rows, 4, "targets", 2);
      const NodeEmbedding sources(rows, 4, "sources", 2);
      const Linear mix(rows.context(), std::int64_t{one.hops} * one.inputs.channels, one.outputs,
                       "mix");
      return subject(Modules{targets, sources, mix}, [=](const Modules&, const Steps& steps) {
        const DenseGraph links(rows, targets.weight(), sources.weight(), [](const Tensor& scores) {
          return softmax(scores) * sigmoid(scores);
        });
        // The second use adds to the gradients of the first.
        const Tensor x = 1e6 * steps.x(0);
        const Tensor& weight = mix.parameters()[0].value;
        const Tensor shared = one.inputs.steps == 1 ? x : 1e6 * steps.all();
        return (links.diffuse(shared, weight) + 0.5 * links.diffuse(x, weight)) / 1e6 +
               mix.parameters()[1].value;
      });
    };
    expect_fused<DenseHops>(one.calls, through(one.inputs, make));
  }
}

TEST_P(FusedWindows, AttentionOnTensorCores) {
  for (const int depth : {6, 38, 64, 7}) {
    SCOPED_TRACE(fmt::format("{} channels a head", depth));
    const int channels = 2 * depth;
    expect_exact(through({12, 3, 3, channels}, attention(2, channels, Among::steps)));
    expect_exact(through({70, 2, 1, channels}, attention(2, channels, Among::earlier_steps)));
    expect_exact(through({3, 141, 1, channels, true, true}, attention(2, channels, Among::nodes)));
  }
}

TEST_P(FusedWindows, AttentionGivesItsKeysAnAlignedGradient) {
  // It follows that of the queries, whose size is no multiple of 4, and goes to a narrow product.
  expect_exact(through({3, 41, GetParam() == "cpu" ? 1 : 951, 6}, attention(1, 6, Among::steps)));
}

TEST_P(FusedWindows, AttentionIgnoresWhatAnAbsentNodeHolds) {
  const auto heard = [](double filler) -> Scenario {
    return [=](Context& ctx) {
      std::vector<std::uint8_t> present(40, 1);
      Values x = random_values(std::int64_t{40} * 8, 1);
      present.back() = 0;
      std::fill(x.end() - 8, x.end(), filler);
      const Snapshot graph = random_graph(40, 40, 1).with_present(present);
      const Placement rows(ctx, {graph});
      const SelfAttention layer(ctx, {8, 2});
      Values y = rows.gather<double>(
          layer.over_nodes(DeviceGraph(rows, graph), rows.scatter(x, {40, 1, 8})));
      y.resize(y.size() - 8);
      return Outcome{{"y", y}};
    };
  };
  EXPECT_TRUE(agree(run(fused_on(), heard(NAN)), run(fused_on(), heard(0)), 0));
}

TEST_P(FusedWindows, CausalAttentionHearsNoLaterFault) {
  for (const std::ptrdiff_t steps : {12, 70}) {
    const std::ptrdiff_t earlier = (steps - 3) * 8;
    const auto heard = [=](double filler) -> Scenario {
      return [=](Context& ctx) {
        Values x = random_values(steps * 8, 1);
        x[earlier] = filler;
        const Placement rows(ctx, {Snapshot(1, {})});
        const SelfAttention layer(ctx, {8, 2});
        Values y = rows.gather<double>(layer.over_time(rows.scatter(x, {steps, 1, 1, 8}), true));
        EXPECT_EQ(std::isfinite(y.back()), std::isfinite(filler));
        y.resize(earlier);
        return Outcome{{"y", y}};
      };
    };
    for (const double fault : {NAN, INFINITY})
      EXPECT_TRUE(agree(run(fused_on(), heard(fault)), run(fused_on(), heard(0)), 0));
  }
}

TEST_P(FusedWindows, CalendarOfManySamples) {
  const Make make = [](const Placement& rows) {
    return subject(CalendarEmbedding(rows.context(), {40, day_slots}),
                   [=](const CalendarEmbedding& layer, const Steps& steps) {
                     return layer(rows, slice_channels(steps.all(), 1, 4)) +
                            slice_channels(steps.all(), 0, 1);
                   });
  };
  expect_exact(through({.steps = 9, .batch = 33, .channels = 5, .dated = true}, make), 2e-5);
  // Some ranks have no node, or no sample.
  const Scenario few = through({.nodes = 1, .batch = 1, .channels = 5, .dated = true}, make);
  EXPECT_TRUE(
      agree(run({.devices = "cpu,cpu,cpu,cpu", .shards = 2, .precision = Precision::fp64}, few),
            run_alone(few, Precision::fp64), 1e-12));
}

TEST_P(FusedWindows, ResidualMlp) {
  expect_fused<ResidualBlocks>(2, through({2, 19, 3, 128}, mlp({128, 128, 0.25, "layer"})));
  expect_fused<ResidualBlocks>(2, through({1, 1, 1, 8}, mlp({8, 100, 0, "layer"})));
  // A block takes several tiles.
  expect_fused<ResidualBlocks>(2, through({3, 50, 30, 20}, mlp({20, 12, 0.5, "layer"})));
}

/// Blocks with so many hidden channels, of which 0 is the first block again, and any head.
Make chain_of(int channels, const std::vector<int>& hidden, int outputs) {
  return [=](const Placement& rows) {
    std::vector<ResidualMlp> blocks;
    const Linear head(rows.context(), channels, std::max(outputs, 1), "head");
    head.parameters()[1].value.assign(random_values(std::max(outputs, 1), 3));
    Modules all = outputs > 0 ? Modules{head} : Modules{};
    for (const int width : hidden) {
      const std::string name = fmt::format("layer_{}", blocks.size());
      blocks.push_back(width == 0 ? blocks[0]
                                  : away_from_kink(rows.context(), {channels, width, 0.25, name}));
      if (width > 0) all = Modules{all, blocks.back()};
    }
    return subject(all, [=](const Modules&, const Steps& steps) {
      return ResidualMlp::chain(rows, blocks, {steps.all()}, outputs > 0 ? &head : nullptr);
    });
  };
}

TEST_P(FusedWindows, ResidualMlpsInAChain) {
  expect_fused<ResidualBlocks>(2, through({1, 23, 7, 128}, chain_of(128, {128, 128, 128}, 12)));
  expect_fused<ResidualBlocks>(2, through({2, 9, 3, 24}, chain_of(24, {8, 100, 36, 24}, 128)));
  // Too many for one op, a block and a head that do not fit, and a block that comes twice.
  expect_fused<ResidualBlocks>(4, through({1, 9, 3, 8}, chain_of(8, {8, 8, 8, 8, 8}, 4)));
  expect_fused<ResidualBlocks>(4, through({1, 9, 3, 8}, chain_of(8, {8, 6, 8}, 3)));
  expect_fused<ResidualBlocks>(4, through({1, 9, 3, 8}, chain_of(8, {8, 12, 0}, 0)));
  if (GetParam() == "cpu") return;
  // The gradient takes two slabs of rows.
  expect_fused<ResidualBlocks>(2, through({3, 151, 151, 8}, chain_of(8, {20, 16}, 12)));
}

TEST_P(FusedWindows, ResidualMlpsReadPartsWhereTheyLie) {
  const Make make = [](const Placement& rows) {
    const NodeEmbedding nodes(rows, 32, "nodes", 1);
    const CalendarEmbedding calendar(rows.context(), {8, day_slots});
    const std::vector blocks = {away_from_kink(rows.context(), {96, 40, 0.25, "layer"})};
    return subject(Modules{nodes, calendar, blocks[0]}, [=](const Modules&, const Steps& steps) {
      // Parts that repeat along either axis, a slice, and one that takes no gradient.
      const Tensor x = steps.x(0);
      return ResidualMlp::chain(rows, blocks,
                                {nodes(rows, x.dim(1)), slice_channels(x, 5, 16),
                                 calendar(rows, slice_channels(x, 1, 4)), x.detach()});
    });
  };
  expect_fused<ResidualBlocks>(2, through({1, 11, 5, 32, false, false, true}, make));
}

template <class Norm>
Make add_and(int channels, double rate, double offset = 2) {
  return [=](const Placement& rows) {
    const Norm norm(rows.context(), channels, "layer");
    for (const Parameter& own : norm.parameters()) own.value.assign(start_of(own.name, channels));
    return subject(norm, [=](const Norm& own, const Steps& steps) {
      const Tensor x = steps.all();
      const Tensor y =
          add_and_norm(own, steps.graph(0), offset + x,
                       sin(3 * last_steps(x, std::min<std::int64_t>(x.dim(0), 2))), rate);
      // A batch norm's running moments show in the result too.
      return own.parameters().size() == 2
                 ? y
                 : y + own.parameter("layer.mean") + own.parameter("layer.variance");
    });
  };
}

TEST_P(FusedWindows, AddAndNormIsItsThreeOps) {
  for (const Inputs& inputs :
       {Inputs{2, 9, 3, 32}, {1, 5, 1, 12}, {3, 7, 2, 152}, {2, 3, 2, 256}, {3, 40, 300, 4}}) {
    SCOPED_TRACE(fmt::format("{} channels", inputs.channels));
    const double rate = inputs.channels == 12 ? 0 : 0.3;
    // They have no product, so TF32 rounds nothing.
    expect_fused<AddAndNorm>(2, through(inputs, add_and<LayerNorm>(inputs.channels, rate)), 2e-5);
    expect_fused<AddAndNorm>(5, through(inputs, add_and<BatchNorm>(inputs.channels, rate)), 2e-5);
  }
}

TEST_P(FusedWindows, BatchNormKeepsTheVarianceOfValuesFarFromZero) {
  // Floats near 2,000 are 1e-4 apart, and their squares 0.25.
  expect_fused<AddAndNorm>(5, through({2, 9, 3, 32}, add_and<BatchNorm>(32, 0, 2000)), 1e-3);
}

}  // namespace
}  // namespace halograph::test::windows
