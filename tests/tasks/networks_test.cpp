#include <Eigen/Core>

#include <numeric>

#include <halograph/tasks/classify/network.hpp>
#include <halograph/tasks/impute/network.hpp>
#include <halograph/tasks/links/network.hpp>

#include "support/scenarios.hpp"

// Each network against the equations of its page in the manual, in dense float64.
namespace halograph::test {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Matrices = std::vector<Matrix>;

constexpr int nodes = 5;
constexpr int steps = 3;
constexpr int hidden = 4;
constexpr int edges = 6;
constexpr std::array<std::array<std::int64_t, edges>, 2> ends = {
    {{0, 1, 2, 3, 3, 0}, {1, 2, 0, 0, 2, 4}}};

Matrix random_matrix(Eigen::Index rows, Eigen::Index columns, int seed) {
  const std::vector<float> floats = random_floats(rows * columns, seed);
  return Eigen::Map<const Matrix>(Values(floats.begin(), floats.end()).data(), rows, columns);
}

Values flat(const Matrices& parts) {
  Values values;
  for (const Matrix& part : parts)
    values.insert(values.end(), part.data(), part.data() + part.size());
  return values;
}

Matrix join(const Matrices& parts) {
  Matrix all(parts[0].rows(), 0);
  for (const Matrix& part : parts) {
    all.conservativeResize(Eigen::NoChange, all.cols() + part.cols());
    all.rightCols(part.cols()) = part;
  }
  return all;
}

Matrix each(Matrix x, double (*change)(double)) {
  std::transform(x.data(), x.data() + x.size(), x.data(), change);
  return x;
}
Matrix positive(const Matrix& x) { return x.cwiseMax(0); }
Matrix logistic(const Matrix& x) {
  return each(x, [](double v) { return 1 / (1 + std::exp(-v)); });
}
Matrix times(const Matrix& a, const Matrix& b) { return a.lazyProduct(b); }

Matrix by_rows(Matrix a) {
  for (int row = 0; row < a.rows(); ++row) a.row(row) /= std::max(a.row(row).sum(), 1e-300);
  return a;
}

/// `[edges, nodes]`: picks each edge's source, or its target.
Matrix pick(int end) {
  Matrix ones = Matrix::Zero(edges, nodes);
  for (int edge = 0; edge < edges; ++edge) ones(edge, ends[end][edge]) = 1;
  return ones;
}

Matrix diffuse(const Matrix& x) {
  const Matrix out = times(pick(0).transpose(), pick(1));
  return join({x, times(by_rows(out), x), times(by_rows(out.transpose()), x)});
}

struct Dense {
  std::map<std::string, Matrix> weights;

  [[nodiscard]] Matrix linear(const std::string& name, const Matrix& x) const {
    return times(x, weights.at(name + ".weight")).rowwise() + weights.at(name + ".bias").row(0);
  }
  [[nodiscard]] Matrices gru(const std::string& name, const Matrices& inputs, bool filters) const {
    Matrices states;
    Matrix h = Matrix::Zero(nodes, hidden);
    for (const Matrix& x : inputs) {
      const auto gate = [&](int index, const Matrix& state) -> Matrix {
        const Matrix all = times(filters ? diffuse(x) : x, weights.at(name + ".input_weight")) +
                           times(diffuse(state), weights.at(name + ".state_weight"));
        return (all.rowwise() + weights.at(name + ".bias").row(0))
            .middleCols(index * hidden, hidden);
      };
      const Matrix c = each(gate(2, logistic(gate(1, h)).cwiseProduct(h)), std::tanh);
      h = c + logistic(gate(0, h)).cwiseProduct(h - c);
      states.push_back(h);
    }
    return states;
  }

  [[nodiscard]] Matrix block(const std::string& name, const Matrix& y) const {
    const Matrix sides = times(weights.at("nodes.weight"), weights.at(name + ".ends"));
    const Matrix links =
        by_rows(each(4 * times(sides.leftCols(16), sides.rightCols(16).transpose()), std::exp));
    const Matrix both = linear(name + ".far", y);
    const Matrix g = logistic(both.leftCols(16));
    const Matrix far =
        times(links, g.cwiseProduct(both.rightCols(16))).array() / (times(links, g).array() + 0.01);
    return y + linear(name + ".out",
                      positive(linear(name + ".in",
                                      join({y, diffuse(linear(name + ".near", y)), far}))));
  }
  [[nodiscard]] Matrices imputer(Matrices y) const {
    for (Matrix& x : y) x = block("block_0", linear("first", x) + weights.at("nodes.weight"));
    const Matrices past = gru("cells_1.forward", y, false);
    const Matrices future = gru("cells_1.backward", {y.rbegin(), y.rend()}, false);
    for (int t = 0; t < steps; ++t)
      y[t] = linear(
          "head",
          block("block_1", y[t] + linear("cells_1.join", join({past[t], future[steps - 1 - t]}))));
    return y;
  }

  [[nodiscard]] Matrices links(const Matrices& x, const Matrix& pairs) const {
    const Matrix states = linear("node", join({gru("cell", x, true)[steps - 2], x.back()}));
    const Matrix source = times(pick(0), states);
    const Matrix target = times(pick(1), states);
    const Matrix y = positive(
        linear("first", join({source, target, source.cwiseProduct(target), pairs.leftCols(15)})));
    return {(linear("head", positive(linear("second", y))) - pairs.rightCols(1)).array() - 5};
  }

  [[nodiscard]] Matrices classifier(const Matrices& x, const Matrix& features,
                                    TargetsOf targets) const {
    Matrices m;
    Matrices u;
    for (const Matrix& now : x) {
      m.push_back(
          positive(linear("message", join({times(pick(0), now), times(pick(1), now), features}))));
      Matrix most = Matrix::Zero(nodes, hidden);
      for (int edge = 0; edge < edges; ++edge)
        most.row(ends[1][edge]) = most.row(ends[1][edge]).cwiseMax(m.back().row(edge));
      u.push_back(positive(
          linear("input", join({now, times(by_rows(pick(1).transpose()), m.back()), most}))));
    }
    Matrices y = gru("cell", u, true);
    Matrix total = Matrix::Zero(1, 2 * hidden);
    for (int t = 0; t < steps; ++t) {
      const Matrix h = y[t] + u[t];
      const Matrix pooled = join({h.colwise().mean(), h.colwise().maxCoeff()});
      total += pooled;
      const Matrices reads = {h, join({times(pick(0), h), times(pick(1), h), m[t]}), pooled,
                              join({pooled, total / (t + 1)})};
      y[t] = linear("head", positive(linear("last", reads[static_cast<int>(targets)])));
    }
    return y;
  }
};

class Networks : public OnDevices {
 protected:
  using Forward = std::function<std::vector<Tensor>(const Batch&)>;
  using Make = std::function<std::pair<std::shared_ptr<const Module>, Forward>(const Placement&)>;

  static Make of(const std::function<std::shared_ptr<Network>(const Placement&)>& make) {
    return [make](const Placement& placement) {
      const std::shared_ptr<Network> network = make(placement);
      return Make::result_type(network, [network](const Batch& batch) -> std::vector<Tensor> {
        State state;
        return (*network)(batch, state);
      });
    };
  }

  static Matrices inputs(int channels) {
    return {random_matrix(nodes, channels, 1), random_matrix(nodes, channels, 2),
            random_matrix(nodes, channels, 3)};
  }

  /// On two shards: the outputs, and the slope of the sum of their sines along a random change of
  /// each parameter.
  void compare(const Make& make, const Matrices& x, TargetsOf rows,
               const std::function<Matrices(const Dense&)>& reference) const {
    LaunchOptions options = on({2, 1});
    if (GetParam() == "cpu") options.precision = Precision::fp64;
    const double tolerance = GetParam() == "cpu" ? 1e-7 : 1e-4;
    launch(options, [&](Context& ctx) {
      std::vector<std::int64_t> index(ends[0].begin(), ends[0].end());
      index.insert(index.end(), ends[1].begin(), ends[1].end());
      const Snapshot snapshot = Snapshot::from_edge_index(
          nodes, index, {}, {16, {features.data(), features.data() + features.size()}});
      const Placement placement(ctx, {snapshot});
      const DeviceGraph graph(placement, snapshot);
      const Batch batch{Steps(graph, placement.scatter(flat(x), {steps, nodes, 1, x[0].cols()}))};
      const auto made = make(placement);
      Dense dense;
      std::vector<Tensor> weights;
      for (const Parameter& parameter : made.first->parameters()) {
        const std::int64_t columns = parameter.value.dim(-1);
        const Matrix& values = dense.weights[parameter.name] =
            0.5 * random_matrix(parameter.rows ? nodes : parameter.value.size() / columns, columns,
                                static_cast<int>(weights.size()) + 10);
        assign_whole(parameter, flat({values}));
        weights.push_back(parameter.value);
      }
      ForwardPass pass(ctx, [&] { return made.second(batch); });
      Values outputs;
      std::vector<Tensor> upstreams;
      for (const Tensor& y : pass.outputs()) {
        const Values own =
            rows == TargetsOf::edges
                ? gather_edges<double>(graph, y)
                : (rows == TargetsOf::nodes ? placement : placement.pooled()).gather<double>(y);
        outputs.insert(outputs.end(), own.begin(), own.end());
        upstreams.push_back(cos(y));
      }
      EXPECT_TRUE(agree(outputs, flat(reference(dense)), tolerance));

      const std::vector<Tensor> gradients = pass.gradients(upstreams, weights);
      Values slopes;
      Values expected;
      for (std::size_t i = 0; i < weights.size(); ++i) {
        const Parameter& parameter = made.first->parameters()[i];
        const Values gradient = whole_values(parameter, gradients[i]);
        if (!ctx.is_main()) continue;
        const Matrix& values = dense.weights[parameter.name];
        const Matrix way = random_matrix(values.rows(), values.cols(), 99);
        const auto moved = [&](double by) {
          Dense other = dense;
          other.weights[parameter.name] += by * way;
          double sum = 0;
          for (const double y : flat(reference(other))) sum += std::sin(y);
          return sum;
        };
        slopes.push_back(std::inner_product(gradient.begin(), gradient.end(), way.data(), 0.0));
        expected.push_back((moved(1e-6) - moved(-1e-6)) / 2e-6);
      }
      if (!ctx.is_main()) return;
      EXPECT_TRUE(agree(slopes, expected, tolerance));
    });
  }

  const Matrix features = random_matrix(edges, 16, 4);
};
HALOGRAPH_TEST_ON(Networks, "cpu", "gpu");

TEST_P(Networks, TheImputerFollowsItsEquations) {
  const Imputer model{{.hidden = hidden},
                      {.features = {"x"}, .sequences = {{.node_ids = {"a", "b", "c", "d", "e"}}}}};
  compare(of([&](const Placement& placement) { return make_imputing_network(model, placement); }),
          inputs(9), TargetsOf::nodes,
          [&](const Dense& dense) { return dense.imputer(inputs(9)); });
}

TEST_P(Networks, TheLinkModelFollowsItsEquations) {
  const Make make = [](const Placement& placement) {
    const auto network =
        std::make_shared<LinkNetwork>(placement.context(), LinkSettings{.hidden = hidden});
    return Make::result_type(
        network, [network](const Batch& batch) { return std::vector{(*network)(batch)}; });
  };
  compare(make, inputs(12), TargetsOf::edges,
          [&](const Dense& dense) { return dense.links(inputs(12), features); });
}

TEST_P(Networks, TheClassifierFollowsItsEquations) {
  for (const TargetsOf targets :
       {TargetsOf::nodes, TargetsOf::edges, TargetsOf::graphs, TargetsOf::sequences}) {
    compare(of([&](const Placement& placement) {
              return make_classifying_network(placement.context(), {2, 3, targets, 16, hidden});
            }),
            inputs(2), targets,
            [&](const Dense& dense) { return dense.classifier(inputs(2), features, targets); });
  }
}

}  // namespace
}  // namespace halograph::test
