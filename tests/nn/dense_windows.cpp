#include "nn/dense_windows.hpp"

#include <fmt/format.h>

namespace halograph::test::dense {
namespace {

using Eigen::Index;

Matrix make(Index rows, Index cols, const std::function<Number(Index, Index)>& element) {
  Matrix y(rows, cols);
  for (Index i = 0; i < y.size(); ++i) y.data()[i] = element(i / cols, i % cols);
  return y;
}

Number at(const Matrix& x, Index row, Index col) { return x.data()[row * x.cols() + col]; }

Number sum(Index count, const std::function<Number(Index)>& term) {
  Number total = 0;
  for (Index i = 0; i < count; ++i) total += term(i);
  return total;
}

Matrix product(const Matrix& a, const Matrix& b) {
  return make(a.rows(), b.cols(), [&](Index i, Index j) {
    return sum(a.cols(), [&](Index k) { return at(a, i, k) * at(b, k, j); });
  });
}

/// `b` may be one row.
Matrix plus(const Matrix& a, const Matrix& b) {
  return make(a.rows(), a.cols(),
              [&](Index i, Index j) { return at(a, i, j) + at(b, i % b.rows(), j); });
}

Matrix side_by_side(const Matrix& a, const Matrix& b) {
  return make(b.rows(), a.cols() + b.cols(), [&](Index i, Index j) {
    return j < a.cols() ? at(a, i, j) : at(b, i, j - a.cols());
  });
}

Number rectified(Number x) { return x.real() > 0 ? x : 0; }
Number sigmoid(Number x) { return 1.0 / (1.0 + std::exp(-x)); }

Matrix rectified(const Matrix& x) {
  return make(x.rows(), x.cols(), [&](Index i, Index j) { return rectified(at(x, i, j)); });
}

/// Each row over its sum, unless that is 0.
Matrix shares(Matrix x) {
  for (Index i = 0; i < x.rows(); ++i) {
    const Number total = sum(x.cols(), [&](Index j) { return at(x, i, j); });
    for (Index j = 0; total != 0.0 && j < x.cols(); ++j) x(i, j) /= total;
  }
  return x;
}

}  // namespace

const Snapshot& Window::graph_of(const Matrix& x, Index row) const {
  return graphs_[std::max<Index>(std::ssize(graphs_) - x.rows() / each_ + row / each_, 0)];
}

Matrix Window::last(const Matrix& x, Index steps) const {
  const Index first = x.rows() - steps * each_;
  return make(steps * each_, x.cols(),
              [&](Index i, Index j) { return first + i < 0 ? 0 : at(x, first + i, j); });
}

Matrix Window::linear(const std::string& name, const Matrix& x) const {
  return plus(product(x, weights_.at(name + ".weight")), weights_.at(name + ".bias"));
}

Matrix Window::norm(const std::string& name, const Matrix& x, bool over_rows) const {
  const Index count = over_rows ? x.rows() : x.cols();
  const Matrix moments = make(x.size() / count, 2, [&](Index group, Index which) {
    const auto mean_of = [&](const std::function<Number(Number)>& f) {
      const auto term = [&](Index k) { return f(over_rows ? at(x, k, group) : at(x, group, k)); };
      return sum(count, term) / static_cast<double>(count);
    };
    const Number mean = mean_of([](Number v) { return v; });
    return which == 0 ? mean : mean_of([&](Number v) { return (v - mean) * (v - mean); });
  });
  const Matrix& scale = weights_.at(name + ".scale");
  const auto scaled = [&](Index i, Index j) {
    const Index group = over_rows ? j : i;
    return (at(x, i, j) - at(moments, group, 0)) / std::sqrt(at(moments, group, 1) + 1e-5) *
           at(scale, 0, j);
  };
  return plus(make(x.rows(), x.cols(), scaled), weights_.at(name + ".shift"));
}

Matrix Window::on_graphs(const std::function<std::vector<Matrix>(const Snapshot&)>& terms,
                         const Matrix& x, const std::string& name) const {
  std::vector<std::vector<Matrix>> of_step(x.rows() / each_);
  for (Index step = 0; step < std::ssize(of_step); ++step)
    of_step[step] = terms(graph_of(x, step * each_));
  const auto filtered = [&](Index i, Index j) {
    return sum(each_ / batch_, [&](Index source) {
      return at(of_step[i / each_][j / x.cols()], node_of(i), source) *
             at(x, i + (source - node_of(i)) * batch_, j % x.cols());
    });
  };
  const Matrix& weight = weights_.at(name + ".weight");
  Matrix y = product(make(x.rows(), weight.rows(), filtered), weight);
  if (weights_.contains(name + ".bias")) y = plus(y, weights_.at(name + ".bias"));
  return last(last(y, std::ssize(graphs_)), x.rows() / each_);
}

Matrix Window::convolve(const std::string& name, const Matrix& x, int dilation) const {
  const Index kernel = weights_.at(name + ".weight").rows() / x.cols();
  const Index apart = dilation * each_;
  const auto taps = [&](Index i, Index j) { return at(x, i + j / x.cols() * apart, j % x.cols()); };
  return linear(name, make(x.rows() - (kernel - 1) * apart, kernel * x.cols(), taps));
}

Matrix Window::tanh_gate(const std::string& name, const Matrix& x, int dilation) const {
  const Matrix y = convolve(name, x, dilation);
  return make(y.rows(), y.cols() / 2, [&](Index i, Index j) {
    return std::tanh(at(y, i, j)) * sigmoid(at(y, i, y.cols() / 2 + j));
  });
}

Matrix Window::linear_gate(const std::string& name, const Matrix& x) const {
  const Matrix y = convolve(name, x, 1);
  const Matrix kept = last(x, y.rows() / each_);
  return make(y.rows(), y.cols() / 2, [&](Index i, Index j) {
    return (at(y, i, j) + (j < x.cols() ? at(kept, i, j) : 0)) *
           sigmoid(at(y, i, y.cols() / 2 + j));
  });
}

Matrix Window::attend(const std::string& name, const Matrix& x, int heads, Among among) const {
  const Matrix q = linear(name + ".queries", x);
  const Matrix kv = product(x, weights_.at(name + ".keys_values.weight"));
  const Index depth = x.cols() / heads;
  const auto hears = [&](Index i, Index j) {
    if (among != Among::nodes) return i % each_ == j % each_ && (among == Among::steps || j <= i);
    return i / each_ == j / each_ && i % batch_ == j % batch_ &&
           graph_of(x, j).is_present(NodeId(static_cast<int>(node_of(j))));
  };
  Matrix heard;
  for (Index first = 0; first < x.cols(); first += depth) {
    const Matrix weights = shares(make(x.rows(), x.rows(), [&](Index i, Index j) {
      const auto term = [&](Index d) { return at(q, i, first + d) * at(kv, j, first + d); };
      return hears(i, j) ? std::exp(sum(depth, term) / std::sqrt(depth)) : 0;
    }));
    const auto value = [&](Index j, Index d) { return at(kv, j, x.cols() + first + d); };
    heard = side_by_side(heard, product(weights, make(x.rows(), depth, value)));
  }
  return linear(name + ".out", heard);
}

Matrix Window::residual_mlp(const std::string& name, const Matrix& x) const {
  return plus(x, linear(name + ".outer", rectified(linear(name + ".inner", x))));
}

Matrix Window::times(const std::vector<std::pair<int, int>>& slots) const {
  const Matrix& day = weights_.at("calendar.time_of_day");
  const Matrix& week = weights_.at("calendar.weekday");
  return make(x().rows(), 2 * day.cols(), [&](Index i, Index j) {
    const auto [slot, weekday] = slots[i / each_ * batch_ + i % batch_];
    return j < day.cols() ? at(day, slot, j) : at(week, weekday, j - day.cols());
  });
}

Matrix Window::messages(const std::string& join) const {
  const Matrix sent = product(x(), weights_.at("layer.source"));
  const Matrix received = product(x(), weights_.at("layer.target"));
  const auto joined = [&](Index i, Index j) {
    const Snapshot& graph = graph_of(x(), i);
    const Matrix& weight = weights_.at("layer.edge.weight");
    Number total = 0;
    Number highest = 0;
    double count = 0;
    for (std::size_t k = 0; k < graph.edges().size(); ++k) {
      const Edge edge = graph.edges()[k];
      if (number(edge.target) != node_of(i)) continue;
      const Number along = sum(weight.rows(), [&](Index c) {
        return double{graph.edge_features()[k * weight.rows() + c]} * at(weight, c, j);
      });
      const Number message =
          rectified(at(sent, i + (number(edge.source) - node_of(i)) * batch_, j) +
                    at(received, i, j) + along + at(weights_.at("layer.edge.bias"), 0, j));
      total += message;
      if (message.real() > highest.real()) highest = message;
      ++count;
    }
    return join == "max" ? highest : total / (join == "mean" ? std::max(count, 1.0) : 1);
  };
  return linear("layer.update", side_by_side(x(), make(sent.rows(), sent.cols(), joined)));
}

Matrix Window::stid(const Matrix& times, int layers) const {
  const Matrix& nodes = weights_.at("nodes.weight");
  const auto identity = [&](Index i, Index j) { return at(nodes, node_of(i), j); };
  Matrix h =
      side_by_side(side_by_side(convolve("series", x(), 1), make(each_, nodes.cols(), identity)),
                   last(times, 1));
  for (int i = 1; i <= layers; ++i) h = residual_mlp(fmt::format("layer_{}", i), h);
  return linear("head", h);
}

Matrix Window::staeformer(const Matrix& times, int layers, int heads) const {
  const Matrix& table = weights_.at("adaptive.weight");
  const Index width = table.cols() / std::ssize(graphs_);
  const auto adaptive = [&](Index i, Index j) {
    return at(table, node_of(i), i / each_ * width + j);
  };
  Matrix h =
      side_by_side(side_by_side(linear("inputs", x()), times), make(x().rows(), width, adaptive));
  for (const auto& [kind, among] : {std::pair("time", Among::steps), {"space", Among::nodes}}) {
    for (int i = 1; i <= layers; ++i) {
      const std::string name = fmt::format("{}_{}", kind, i);
      h = norm(name + ".first_norm", plus(h, attend(name + ".attention", h, heads, among)), false);
      h = norm(name + ".second_norm", residual_mlp(name, h), false);
    }
  }
  return convolve("head", h, 1);
}

Matrix Window::stgcn(int blocks) const {
  Matrix h = last(x(), std::max<Index>(std::ssize(graphs_), 4 * blocks + 1));
  for (int i = 1; i <= blocks; ++i) {
    const std::string name = fmt::format("block_{}.", i);
    h = on_graphs([](const Snapshot& graph) { return chebyshev_terms(graph, 2); },
                  linear_gate(name + "before", h), name + "spatial");
    h = linear_gate(name + "after", rectified(h));
    h = norm(name + "norm", h, false);
  }
  return linear("head", linear_gate("last", h));
}

Matrix Window::graph_wavenet(int blocks) const {
  const Matrix& targets = weights_.at("targets.weight");
  const Matrix& sources = weights_.at("sources.weight");
  const Matrix links = shares(make(targets.rows(), targets.rows(), [&](Index t, Index s) {
    return std::exp(rectified(
        sum(targets.cols(), [&](Index k) { return at(targets, t, k) * at(sources, s, k); })));
  }));
  Matrix z = linear("start", last(x(), 3 * blocks + 1));
  Matrix skips;
  for (int i = 1;; ++i) {
    const std::string name = fmt::format("layer_{}.", i);
    const Matrix h = tanh_gate(name + "temporal", z, i % 2 == 1 ? 1 : 2);
    skips = side_by_side(skips, last(h, 1));
    if (i == 2 * blocks)
      return linear("head", rectified(linear("end", rectified(linear("skip", skips)))));
    const Matrix near = on_graphs([](const Snapshot& graph) { return diffusion_terms(graph, 2); },
                                  h, name + "given");
    const Matrix far = on_graphs(
        [&](const Snapshot&) {
          return std::vector{links, product(links, links)};
        },
        h, name + "learned");
    const Matrix heard = plus(near, far);
    z = norm(name + "norm", plus(heard, last(z, h.rows() / each_)), true);
  }
}

}  // namespace halograph::test::dense
