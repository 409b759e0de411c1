#include <halograph/core/op.hpp>

#include "nn/dense_reference.hpp"
#include "support/cells.hpp"

namespace halograph::test {
namespace {

using dense::Matrix;

constexpr std::int64_t node_count = 7;
constexpr std::int64_t inputs = 2;
constexpr std::int64_t outputs = 3;

/// It has a source, a sink, a loop and an isolated node.
const Snapshot first_graph = graph_of(
    node_count,
    {{0, 1, 2}, {0, 2, 6}, {1, 2, 0.5}, {2, 3, 1}, {3, 1, 3}, {3, 3, 2}, {3, 4, 1}, {5, 3, 4}});
const Snapshot second_graph = random_graph(node_count, 12, 1);

using Equations = std::function<Matrix(const dense::Weights&)>;

class Reference : public OnDevices {
 protected:
  /// `make(ctx)` returns a module and its use. The equations find the inputs under `x`.
  template <class Make>
  static void expect_to_follow(const Make& make, const Equations& equations) {
    const Values x = random_values(3 * node_count * inputs, 1);
    const Values slope = random_values(node_count * outputs, 2);
    dense::Weights weights = {{"x", dense::matrix(x, 3 * node_count)}};
    const Scenario scenario = [&](Context& ctx) {
      const auto made = make(ctx);
      for (const Parameter& parameter : made.first.parameters()) {
        parameter.value.assign(values_for(parameter));
        weights[parameter.name] = dense::matrix(values_for(parameter), parameter.value.view().rows);
      }
      const Placement placement(ctx, {first_graph, second_graph});
      const DeviceGraph first(placement, first_graph);
      const Tensor all = placement.scatter(x, {3, node_count, 1, inputs}).with_gradient();
      Tensor y;
      backward(ctx, [&] {
        y = made.second(made.first, Steps({first, {placement, second_graph}, first},
                                          {select(all, 0), select(all, 1), select(all, 2)}));
        return sum(y * placement.scatter(slope, {node_count, 1, outputs}));
      });
      Outcome outcome = {{"y", placement.gather<double>(y)},
                         {"x", placement.gather<double>(all.grad())}};
      add_gradients(outcome, made.first);
      return outcome;
    };
    const Outcome found = run(on(), scenario);
    Outcome expected = dense::gradients(weights, [&](const dense::Weights& moved) {
      return equations(moved).cwiseProduct(dense::matrix(slope, node_count)).sum();
    });
    expected["y"] = dense::real_part(equations(weights));
    EXPECT_TRUE(agree(found, expected));
    EXPECT_TRUE(agree(run_alone(scenario, Precision::fp64), expected, 1e-12));
  }

  static void expect_cell(const std::string& kind, const MakeCell& make, int hops = 2) {
    SCOPED_TRACE(kind);
    const std::vector<Snapshot> graphs = {with_two_types(first_graph), with_two_types(second_graph),
                                          first_graph};
    dense::Weights weights = {
        {"x", dense::matrix(random_values(3 * node_count * inputs, 1), 3 * node_count)}};
    run_alone([&](Context& ctx) {
      const std::shared_ptr<Cell> cell = make({ctx, graphs}, inputs, outputs);
      for (const Parameter& parameter : cell->parameters()) {
        if (parameter.trained)
          weights[parameter.name] =
              dense::matrix(values_for(parameter), parameter.value.view().rows);
      }
      return Outcome();
    });
    const Matrix y = dense::unroll(kind, graphs, weights, outputs, hops);
    const Matrix slopes = dense::matrix(random_values(y.size(), 2), y.rows());
    Outcome expected = dense::gradients(weights, [&](const dense::Weights& moved) {
      return dense::unroll(kind, graphs, moved, outputs, hops).cwiseProduct(slopes).sum();
    });
    expected["y"] = dense::real_part(y);
    const Scenario scenario = through_cell(make, {.graphs = graphs, .batch = 1, .hidden = outputs});
    EXPECT_TRUE(agree(run(on(), scenario), expected));
    EXPECT_TRUE(agree(run_alone(scenario, Precision::fp64), expected, 1e-12));
  }

  template <class Conv>
  static void expect_convolution(const typename Conv::Options& options,
                                 const std::vector<Matrix>& terms) {
    const auto use = [](const Conv& conv, const Steps& steps) {
      return conv(steps.graph(0), steps.x(0));
    };
    expect_to_follow([&](Context& ctx) { return std::pair(Conv(ctx, options), use); },
                     [&](const dense::Weights& weights) -> Matrix {
                       return dense::filter(terms, weights.at("x").topRows(node_count),
                                            weights.at("conv.weight")) +
                              weights.at("conv.bias").replicate(node_count, 1);
                     });
  }
};
HALOGRAPH_TEST_ON(Reference, "cpu", "gpu");

TEST_P(Reference, EveryCell) {
  for (const auto& [kind, make] : every_cell()) expect_cell(kind, make);
}

TEST_P(Reference, GrusWithOtherHops) {
  for (const Filter filter : {Filter{Basis::chebyshev, 0},
                              {Basis::chebyshev, 1},
                              {Basis::chebyshev, 3},
                              {Basis::diffusion, 1}}) {
    const auto make = [&](const Placement& placement, std::int64_t in, std::int64_t hidden) {
      return std::make_shared<GraphGru>(placement.context(), filter.basis,
                                        GraphGru::Options{in, hidden, filter.hops, "cell"});
    };
    expect_cell(filter.basis == Basis::diffusion ? "dcrnn" : "gconv-gru", make, filter.hops);
  }
}

TEST_P(Reference, Attention) {
  const auto use = [](const GraphAttention& layer, const Steps& steps) {
    return slice_channels(layer(steps.graph(0), steps.x(0)), 1, outputs);
  };
  expect_to_follow(
      [&](Context& ctx) {
        return std::pair(GraphAttention(ctx, {inputs, 2, 2, "conv"}), use);
      },
      [](const dense::Weights& weights) -> Matrix {
        return dense::attention(first_graph, weights.at("x").topRows(node_count), weights)
            .rightCols(outputs);
      });
}

TEST_P(Reference, Convolutions) {
  expect_convolution<GcnConv>({inputs, outputs, "conv"}, dense::gcn_terms(first_graph));
  expect_convolution<ChebConv>({inputs, outputs, 3, "conv"},
                               dense::chebyshev_terms(first_graph, 3));
  expect_convolution<DiffusionConv>({inputs, outputs, 2, "conv"},
                                    dense::diffusion_terms(first_graph, 2));
}

}  // namespace
}  // namespace halograph::test
