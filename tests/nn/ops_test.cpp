#include <halograph/core/op.hpp>
#include <halograph/parallel/lone_rank.hpp>
#include <halograph/parallel/propagator.hpp>

#include "support/scenarios.hpp"

// Each differentiable op: against finite differences in float64, and on the GPU against the CPU.
namespace halograph::test {
namespace {

struct Operands {
  const DeviceGraph& graph;
  std::vector<Tensor> x;  ///< Three of `[nodes, batch, channels]`.
  Tensor weight;          ///< `[channels, channels]`
  Tensor bias;            ///< `[channels]`
};

using Op = std::function<Tensor(const Operands&)>;

Tensor cell_step(const Operands& in, Basis basis, int hops) {
  const std::int64_t channels = in.x[0].dim(2);
  const GraphGru cell(in.graph.context(), basis, {channels, channels, hops, "cell"});
  return cell.unroll({in.graph, stack({in.x[0], in.x[1]})}, in.x[2]).back();
}

Op propagation(Normalisation normalisation) {
  return [=](const Operands& in) { return propagate(in.graph, normalisation, in.x[0]); };
}

const std::map<std::string, Op> ops = {
    {"add", [](const Operands& in) { return in.x[0] + in.x[1]; }},
    {"subtract", [](const Operands& in) { return in.x[0] - in.x[1]; }},
    {"multiply", [](const Operands& in) { return in.x[0] * in.x[1]; }},
    {"square", [](const Operands& in) { return in.x[0] * in.x[0]; }},
    {"divide", [](const Operands& in) { return in.x[0] / (in.x[1] + 2); }},
    {"affine", [](const Operands& in) { return 1 - 3 * in.x[0]; }},
    {"exp", [](const Operands& in) { return exp(in.x[0]); }},
    {"relu", [](const Operands& in) { return relu(in.x[0]); }},
    {"sigmoid", [](const Operands& in) { return sigmoid(3 * in.x[0]); }},
    {"tanh", [](const Operands& in) { return tanh(3 * in.x[0]); }},
    {"matmul", [](const Operands& in) { return matmul(in.x[0], in.weight, in.bias); }},
    {"sum", [](const Operands& in) { return sum(in.x[0] + 1) * sum(in.weight + 1); }},
    {"slice",
     [](const Operands& in) { return slice(in.x[0], 2, 0, 2, 2) * slice(in.x[0], 2, 1, 2); }},
    {"select", [](const Operands& in) { return select(in.x[0], -1, -2); }},
    {"slice_channels", [](const Operands& in) { return slice_channels(in.x[0], 1, 2); }},
    {"concat",
     [](const Operands& in) {
       return concat({in.weight, transpose(in.weight), in.weight});
     }},
    {"concat_channels", [](const Operands& in) { return concat_channels(in.x); }},
    {"stack", [](const Operands& in) { return stack(in.x); }},
    {"permute",
     [](const Operands& in) {
       return permute(in.x[0], {2, 0, 1});
     }},
    {"pad", [](const Operands& in) { return pad(in.x[0], -1, 2, 1, 0.5); }},
    {"take",
     [](const Operands& in) {
       return take(in.x[0], Tensor::from<std::int64_t>(in.graph.context(), {2, 2}, {2, 0, -1, 2}),
                   -1);
     }},
    {"lookup", [](const Operands& in) { return take(in.weight, argmax(in.x[0], -1)); }},
    {"where", [](const Operands& in) { return where(in.x[0] > in.x[1], in.x[2], in.bias); }},
    {"abs", [](const Operands& in) { return abs(in.x[0]); }},
    {"sqrt", [](const Operands& in) { return sqrt(in.x[0] + 2); }},
    {"pow", [](const Operands& in) { return pow(in.x[0], 3) + 2 / (in.x[1] + 2); }},
    {"sin", [](const Operands& in) { return sin(3 * in.x[0]) * cos(3 * in.x[1]); }},
    {"clamp", [](const Operands& in) { return clamp(in.x[0], -0.5, 0.25); }},
    {"maximum",
     [](const Operands& in) { return maximum(in.x[0], in.bias) * minimum(in.x[1], in.x[2]); }},
    {"gelu", [](const Operands& in) { return gelu(3 * in.x[0]); }},
    {"silu", [](const Operands& in) { return silu(3 * in.x[0]); }},
    {"max",
     [](const Operands& in) {
       return max(in.x[0], {0, 2}, true) * min(in.x[1], 1, true);
     }},
    {"mean",
     [](const Operands& in) {
       return mean(in.x[0] + 1, {0, 1});
     }},
    {"scaled_layer_norm",
     [](const Operands& in) { return layer_norm(in.x[0], in.bias, select(in.weight, 1, 0)); }},
    {"mean_at_targets",
     [](const Operands& in) {
       return mean_at_targets(in.graph, at_sources(in.graph, stack(in.x)));
     }},
    {"max_at_targets",
     [](const Operands& in) {
       return max_at_targets(in.graph, at_sources(in.graph, stack(in.x)));
     }},
    {"pool_max", [](const Operands& in) { return pool_max(in.graph, stack(in.x)); }},
    {"masked_mae",
     [](const Operands& in) {
       return masked_mae(in.x[0], {in.x[1], relu(in.x[2]).detach()});
     }},
    {"masked_mse",
     [](const Operands& in) {
       return masked_mse(in.x[0], {in.x[1], relu(in.x[2]).detach()});
     }},
    {"dropout", [](const Operands& in) { return dropout(in.graph.placement(), in.x[0], 0.4); }},
    {"hold_absent", [](const Operands& in) { return hold_absent(in.graph, in.x[0], in.x[1]); }},
    {"propagate", propagation(Normalisation::none)},
    {"propagate_gcn", propagation(Normalisation::gcn)},
    {"propagate_laplacian", propagation(Normalisation::scaled_laplacian)},
    {"propagate_walk_in", propagation(Normalisation::walk_in)},
    {"propagate_walk_out", propagation(Normalisation::walk_out)},
    {"expand_chebyshev",
     [](const Operands& in) {
       return expand(in.graph, {Basis::chebyshev, 4}, in.x[0]);
     }},
    {"expand_diffusion",
     [](const Operands& in) {
       return expand(in.graph, {Basis::diffusion, 3}, in.x[0]);
     }},
    {"row_index",
     [](const Operands& in) {
       const Shard& shard = in.graph.shard();
       const RowIndex sources(in.graph.context(), shard.source, shard.owned);
       const RowIndex targets(in.graph.context(), shard.target, shard.owned);
       return targets.sum_into_rows(sources.gather(in.x[0]));
     }},
    {"leaky_relu", [](const Operands& in) { return leaky_relu(in.x[0], 0.2); }},
    {"softplus", [](const Operands& in) { return softplus(30 * in.x[0]); }},
    {"log", [](const Operands& in) { return log(in.x[0] + 2); }},
    {"rsqrt", [](const Operands& in) { return rsqrt(in.x[0], 1.5); }},
    {"batched_matmul",
     [](const Operands& in) { return matmul(unsqueeze(in.x[0], -1), unsqueeze(in.x[1], -2)); }},
    {"matmul_over_nodes",
     [](const Operands& in) {
       return matmul(transpose(flatten(in.x[0] + 1, 0, 1)), flatten(in.x[1] + 1, 0, 1));
     }},
    {"broadcast",
     [](const Operands& in) {
       return broadcast(in.bias, in.x[0].shape()) *
              broadcast(slice_channels(in.x[0], 0, 1), in.x[0].shape());
     }},
    {"sum_along",
     [](const Operands& in) { return sum(in.x[0] + 1, 0, true) * sum(in.x[1], 1, true); }},
    {"softmax", [](const Operands& in) { return softmax(3 * in.x[0]); }},
    {"log_softmax", [](const Operands& in) { return log_softmax(3 * in.x[0]); }},
    {"layer_norm",
     [](const Operands& in) { return LayerNorm(in.graph.context(), in.x[0].dim(2))(in.x[0]); }},
    {"batch_norm",
     [](const Operands& in) {
       return BatchNorm(in.graph.context(), in.x[0].dim(2))(in.graph, in.x[0]);
     }},
    {"masked_huber",
     [](const Operands& in) {
       return masked_huber(in.x[0], {in.x[1], relu(in.x[2]).detach()}, 0.5);
     }},
    {"masked_quantile", [](const Operands& in) { return masked_quantile(in.x[0], in.x[1], 0.2); }},
    {"binary_cross_entropy",
     [](const Operands& in) { return masked_binary_cross_entropy(3 * in.x[0], sigmoid(in.x[1])); }},
    {"cross_entropy",
     [](const Operands& in) { return masked_cross_entropy(in.x[0], softmax(in.x[1])); }},
    {"edge_softmax",
     [](const Operands& in) {
       return edge_softmax(in.graph, at_sources(in.graph, in.x[0]) * at_targets(in.graph, in.x[1]));
     }},
    {"learned_weights",
     [](const Operands& in) {
       return propagate(in.graph, sum(slice_channels(at_targets(in.graph, in.x[1]), 0, 1), 1, true),
                        in.x[0]);
     }},
    {"pool", [](const Operands& in) { return unpool(in.graph, pool_mean(in.graph, in.x[0] + 1)); }},
    {"pool_top",
     [](const Operands& in) {
       return pool_top(in.graph, in.x[0], slice_channels(in.x[1], 0, 1), 3);
     }},
    {"lstm_step",
     [](const Operands& in) {
       return stack(lstm_step(concat_channels({in.x[0], in.x[1], in.x[0], in.x[1]}), in.x[2],
                              slice(in.weight, 0, 3)));
     }},
    {"gconv_gru", [](const Operands& in) { return cell_step(in, Basis::chebyshev, 2); }},
    {"dcrnn", [](const Operands& in) { return cell_step(in, Basis::diffusion, 2); }},
    {"gru_without_hops", [](const Operands& in) { return cell_step(in, Basis::diffusion, 0); }},
};

Outcome random_operands(const Shape& shape) {
  return {{"x0", random_values(element_count(shape), 1)},
          {"x1", random_values(element_count(shape), 2)},
          {"x2", random_values(element_count(shape), 3)},
          {"weight", random_values(shape[2] * shape[2], 4)},
          {"bias", random_values(shape[2], 5)}};
}

/// The op's output, a weighted sum of it, and that sum's gradient for each operand.
Scenario differentiate(const Op& op, const Shape& shape, const Outcome& values) {
  return [=](Context& ctx) {
    const auto nodes = static_cast<int>(shape[0]);
    std::vector<std::uint8_t> present(nodes, 1);
    present[1] = 0;
    const Snapshot snapshot = random_graph(nodes, 4 * nodes, 7).with_present(present);
    const DeviceGraph graph(Placement(ctx, {snapshot}), snapshot);
    std::map<std::string, Tensor> in;
    for (const auto& [name, numbers] : values) {
      const Shape own =
          name == "bias" ? Shape{shape[2]} : (name == "weight" ? Shape{shape[2], shape[2]} : shape);
      in[name] = Tensor::from_rows(ctx, own, numbers).with_gradient();
    }
    Tensor y;
    const Tensor total = backward(ctx, [&] {
      y = op({graph, {in["x0"], in["x1"], in["x2"]}, in["weight"], in["bias"]});
      return sum(y * Tensor::from_rows(ctx, y.shape(), random_values(y.size(), 6), y.sharding()));
    });
    Outcome outcome = {{"y", y.rows_to_vector<double>()}, {"total", {total.item()}}};
    for (const auto& [name, tensor] : in) outcome[name] = tensor.grad().rows_to_vector<double>();
    return outcome;
  };
}

TEST(Ops, GradientsMatchFiniteDifferences) {
  constexpr double step = 1e-6;
  const Shape shape = {6, 2, 3};
  for (const auto& entry : ops) {
    Outcome values = random_operands(shape);
    const auto outcome = [&] {
      return run_alone(differentiate(entry.second, shape, values), Precision::fp64);
    };
    const Outcome exact = outcome();
    for (auto& [name, numbers] : values) {
      Values slopes;
      for (double& value : numbers) {
        const double before = value;
        value = before + step;
        const double above = outcome().at("total")[0];
        value = before - step;
        slopes.push_back((above - outcome().at("total")[0]) / (2 * step));
        value = before;
      }
      EXPECT_TRUE(agree(exact.at(name), slopes, 1e-6)) << entry.first << ", for " << name;
    }
  }
}

class Backends : public OnDevices {};
HALOGRAPH_TEST_ON(Backends, "cpu", "gpu");

TEST_P(Backends, MatchTheCpuInFloat64) {
  const Device device{GetParam() == "cpu" ? -1 : 0};
  // These cover odd widths, vector widths, and graphs that are sorted on the device.
  for (const Shape& shape : {Shape{6, 2, 3}, Shape{37, 1, 32}, Shape{330, 3, 20}}) {
    for (const auto& [name, op] : ops) {
      const Scenario scenario = differentiate(op, shape, random_operands(shape));
      Outcome found =
          scenario(*make_lone_rank(kernels::make_backend({device, Precision::fp32}), {}));
      Outcome expected = run_alone(scenario, Precision::fp64);
      // The total's terms cancel, so it has no relative accuracy of its own.
      found.erase("total");
      expected.erase("total");
      EXPECT_TRUE(agree(found, expected)) << name << " on " << to_string(shape);
    }
  }
}

TEST_P(Backends, SparseProductsOfAnyWidthMatchOnRowsOfAnyLength) {
  const Snapshot thin = random_graph(700, 900, 1);
  std::vector<Edge> edges = thin.edges();
  for (const int hub : {2, 9, 10, 11, 12, 17}) {
    for (int node = 0; node < 700; node += hub) edges.push_back({NodeId{node}, NodeId{hub}});
  }
  const Snapshot with_hubs(700, edges);
  for (const std::int64_t width : {1, 16, 33, 97, 127, 132, 161, 225, 260, 515, 6000}) {
    const Scenario scenario = [&](Context& ctx) {
      Outcome outcome;
      for (const auto& [name, snapshot] :
           {std::pair("thin", thin), std::pair("with hubs", with_hubs)}) {
        const DeviceGraph graph({ctx, {snapshot}}, snapshot);
        const Tensor x = graph.placement().scatter(random_values(700 * width, 2), {700, 1, width});
        const Tensor y = x + 1;
        graph.propagator(Normalisation::none)
            .multiply({1, x.view(), {y.view(), true}, 0.5, x.view(), 2});
        outcome[name] = y.rows_to_vector<double>();
      }
      return outcome;
    };
    if (GetParam() == "cpu" && width > 200) break;
    EXPECT_TRUE(agree(run(on(), scenario), run_alone(scenario, Precision::fp64))) << width;
  }
}

class Cusparse : public OnDevices {};
HALOGRAPH_TEST_ON(Cusparse, "gpu");

TEST_P(Cusparse, MatchesTheCpuOnShards) {
  const Scenario scenario = through_every_layer(
      {{random_graph(400, 2000, 1), random_graph(400, 900, 2)}, PartitionBy::edges});
  for (const Grid grid : {Grid{1, 1}, Grid{3, 1}}) {
    LaunchOptions options = on(grid);
    options.kernels = Kernels::cusparse;
    EXPECT_TRUE(agree(run(options, scenario), run_alone(scenario))) << describe(grid);
  }
}

TEST_P(Cusparse, GivesTheSameGradientOfLearnedWeights) {
  const Shape shape = {330, 3, 20};
  const Scenario scenario = differentiate(ops.at("learned_weights"), shape, random_operands(shape));
  LaunchOptions options = on();
  options.kernels = Kernels::cusparse;
  EXPECT_TRUE(agree(run(options, scenario).at("x1"), run(on(), scenario).at("x1")));
}

}  // namespace
}  // namespace halograph::test
