#include <algorithm>
#include <numeric>

#include "nn/dense_reference.hpp"

namespace halograph::test::dense {
namespace {

using Index = Eigen::Index;
using Map = std::function<Matrix(const Matrix&)>;

Matrix each(Matrix x, Number (*function)(Number)) {
  std::transform(x.data(), x.data() + x.size(), x.data(), function);
  return x;
}
Matrix logistic(const Matrix& x) {
  return each(x, [](Number v) { return 1.0 / (1.0 + std::exp(-v)); });
}
Matrix tanh(const Matrix& x) {
  return each(x, [](Number v) { return std::tanh(v); });
}
Matrix exp(const Matrix& x) {
  return each(x, [](Number v) { return std::exp(v); });
}
Matrix relu(const Matrix& x) {
  return each(x, [](Number v) { return v.real() > 0 ? v : 0; });
}

Matrix times(const Matrix& a, const Matrix& b) { return a.cwiseProduct(b); }
Matrix dot(const Matrix& a, const Matrix& b) { return a.lazyProduct(b); }
Matrix block(const Matrix& all, Index index, Index width) {
  return all.middleCols(index * width, width);
}
/// A row or a column, repeated.
Matrix like(const Matrix& x, const Matrix& part) {
  return part.replicate(x.rows() / part.rows(), x.cols() / part.cols());
}
Matrix folded(const Matrix& flat, Index rows) {
  return Eigen::Map<const Matrix>(flat.data(), rows, flat.size() / rows);
}
Matrix beside(const Matrix& a, const Matrix& b) {
  Matrix both(a.rows(), a.cols() + b.cols());
  both << a, b;
  return both;
}
Matrix blend(const Matrix& update, const Matrix& before, const Matrix& candidate) {
  return tanh(candidate) + times(logistic(update), before - tanh(candidate));
}

Matrix gru(const Matrix& x, const Matrix& h, const Map& gates, const Map& candidate) {
  const Matrix both = gates(beside(x, h));
  return blend(block(both, 0, h.cols()), h,
               candidate(beside(x, times(logistic(block(both, 1, h.cols())), h))));
}

/// One run of a cell. Each method is one kind's step, and returns its output.
class Run {
 public:
  Run(const Weights& weights, Index hidden, int hops)
      : weights_(weights), hidden_(hidden), hops_(hops) {}

  Matrix gconv_gru(const Snapshot& graph, const Matrix& x) {
    return filtered_gru(chebyshev_terms(graph, hops_), x);
  }
  Matrix dcrnn(const Snapshot& graph, const Matrix& x) {
    return filtered_gru(diffusion_terms(graph, hops_), x);
  }

  Matrix gconv_lstm(const Snapshot& graph, const Matrix& x) {
    const std::vector<Matrix> terms = chebyshev_terms(graph, hops_);
    return lstm("", products("", terms, x, terms, state("h", x)), at("peepholes"));
  }

  Matrix gc_lstm(const Snapshot& graph, const Matrix& x) {
    return lstm("", products("", chebyshev_terms(graph, 0), x, chebyshev_terms(graph, hops_),
                             state("h", x)));
  }

  Matrix tgcn(const Snapshot& graph, const Matrix& x) {
    Matrix& h = state("h", x);
    return h = gru(x, h, convolution("gates", graph), convolution("candidate", graph));
  }

  Matrix a3tgcn(const Snapshot& graph, const Matrix& x) {
    const Matrix h = tgcn(graph, x);
    const Matrix weight = like(h, exp(dot(tanh(linear("attention")(h)), at("score"))));
    state("weighted", x) += times(weight, h);
    state("total", x) += weight;
    return state("weighted", x).cwiseQuotient(state("total", x));
  }

  Matrix evolve_o(const Snapshot& graph, const Matrix& x) { return evolve(graph, x, evolving()); }

  Matrix evolve_h(const Snapshot& graph, const Matrix& x) {
    const Matrix& p = at("direction");
    const Matrix scores = dot(x, p) / std::sqrt(times(p, p).sum());
    std::vector<Index> order(x.rows());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](Index a, Index b) { return scores(a).real() > scores(b).real(); });
    Matrix summary = Matrix::Zero(hidden_, x.cols());
    for (Index i = 0; i < std::min(hidden_, x.rows()); ++i)
      summary.row(i) = x.row(order[i]) * std::tanh(scores(order[i]));
    return evolve(graph, x, summary);
  }

  Matrix agcrn(const Snapshot& /*graph*/, const Matrix& x) {
    const Matrix& nodes = at("embedding.weight");
    Matrix a = exp(relu(dot(nodes, nodes.transpose())));
    a = a.cwiseQuotient(like(a, a.rowwise().sum()));
    const Matrix identity = Matrix::Identity(a.rows(), a.rows());
    const std::vector<Matrix> terms = {identity, a, 2 * dot(a, a) - identity};
    const auto pooled = [&](const std::string& name) {
      return [&, name](const Matrix& in) {
        Matrix y = dot(nodes, at(name + ".bias"));
        for (Index d = 0; d < nodes.cols(); ++d) {
          y += times(like(y, nodes.col(d)),
                     filter(terms, in, folded(at(name + ".weight").row(d), 3 * in.cols())));
        }
        return y;
      };
    };
    Matrix& h = state("h", x);
    return h = gru(x, h, pooled("gates"), pooled("candidate"));
  }

  Matrix lrgcn(const Snapshot& graph, const Matrix& x) {
    const auto relational = [&](const std::string& name, const Matrix& in) {
      Matrix y = dot(in, at(name + ".root"));
      const Matrix by_type = dot(at(name + ".mix"), at(name + ".bases"));
      for (int type = 0; type < by_type.rows(); ++type) {
        const Matrix into = adjacency(graph, type).transpose();
        y += dot(dot(dot(degrees(into, -1), into), in), folded(by_type.row(type), in.cols()));
      }
      return y;
    };
    Matrix all(x.rows(), 0);
    for (const std::string gate : {"i", "g", "f", "o"})
      all = beside(all, relational("x_" + gate, x) + relational("h_" + gate, state("h", x)));
    return lstm("", all + like(all, at("bias")));
  }

  Matrix dygrencoder(const Snapshot& graph, const Matrix& x) {
    const Matrix counts = (adjacency(graph, 0) + adjacency(graph, 1)).transpose();
    const Matrix mean = dot(degrees(counts, -1), adjacency(graph).transpose());
    Matrix z = beside(x, Matrix::Zero(x.rows(), hidden_ - x.cols()));
    for (const int round : {0, 1}) {
      const Matrix weight = at("rounds").middleRows(round * hidden_, hidden_);
      const Matrix m = linear("from_messages")(dot(mean, dot(z, weight)));
      const Matrix own = linear("from_nodes")(z);
      z = blend(block(m + own, 1, hidden_), z,
                block(m, 2, hidden_) +
                    times(logistic(block(m + own, 0, hidden_)), block(own, 2, hidden_)));
    }
    return plain_lstm("lstm.", graph, z);
  }

  /// As in training.
  Matrix mpnn_lstm(const Snapshot& graph, const Matrix& x) {
    const auto hop = [&](const std::string& number, const Matrix& in) -> Matrix {
      Matrix y = relu(convolution("gcn_" + number, graph)(in));
      y -= like(y, y.colwise().mean());
      const Matrix deviation =
          each(times(y, y).colwise().mean(), [](Number v) { return std::sqrt(v + 1e-5); });
      return times(y, like(y, at("norm_" + number + ".scale").cwiseQuotient(deviation))) +
             like(y, at("norm_" + number + ".shift"));
    };
    const Matrix first = hop("1", x);
    const Matrix lower = plain_lstm("lstm_1.", graph, beside(first, hop("2", first)));
    return beside(beside(lower, plain_lstm("lstm_2.", graph, lower)), x);
  }

 private:
  [[nodiscard]] const Matrix& at(const std::string& name) const {
    return weights_.at("cell." + name);
  }
  Matrix& state(const std::string& name, const Matrix& x) {
    return state_.try_emplace(name, Matrix::Zero(x.rows(), hidden_)).first->second;
  }
  Matrix& evolving() { return state_.try_emplace("w", at("start")).first->second; }

  [[nodiscard]] Map linear(const std::string& name) const {
    return [this, name](const Matrix& x) -> Matrix {
      const Matrix y = dot(x, at(name + ".weight"));
      return y + like(y, at(name + ".bias"));
    };
  }
  [[nodiscard]] Map convolution(const std::string& name, const Snapshot& graph) const {
    return
        [map = linear(name), a = gcn_terms(graph)[0]](const Matrix& x) { return map(dot(a, x)); };
  }
  [[nodiscard]] Matrix products(const std::string& stem, const std::vector<Matrix>& on_x,
                                const Matrix& x, const std::vector<Matrix>& on_h,
                                const Matrix& h) const {
    const Matrix y =
        filter(on_x, x, at(stem + "input_weight")) + filter(on_h, h, at(stem + "state_weight"));
    return y + like(y, at(stem + "bias"));
  }

  Matrix filtered_gru(const std::vector<Matrix>& terms, const Matrix& x) {
    Matrix& h = state("h", x);
    const Matrix gates = products("", terms, x, terms, h);
    const Matrix reset = times(logistic(block(gates, 1, hidden_)), h);
    return h = blend(block(gates, 0, hidden_), h,
                     block(products("", terms, x, terms, reset), 2, hidden_));
  }

  Matrix lstm(const std::string& stem, const Matrix& all, const Matrix& peepholes = {}) {
    Matrix& c = state(stem + "c", all);
    const auto gate = [&](Index index, Index peephole) {
      const Matrix own = block(all, index, hidden_);
      return logistic(
          peepholes.size() == 0 ? own : Matrix(own + times(like(c, peepholes.row(peephole)), c)));
    };
    c = Matrix(times(gate(2, 1), c) + times(gate(0, 0), tanh(block(all, 1, hidden_))));
    return state(stem + "h", all) = times(gate(3, 2), tanh(c));
  }

  Matrix plain_lstm(const std::string& stem, const Snapshot& graph, const Matrix& x) {
    const std::vector<Matrix> none = chebyshev_terms(graph, 0);
    return lstm(stem, products(stem, none, x, none, state(stem + "h", x)));
  }

  Matrix evolve(const Snapshot& graph, const Matrix& x, const Matrix& input) {
    evolving() = gru(input, evolving(), linear("gates"), linear("candidate"));
    return relu(dot(dot(gcn_terms(graph)[0], x), evolving().transpose()));
  }

  const Weights& weights_;
  Index hidden_;
  int hops_;
  Weights state_;
};

}  // namespace

Matrix unroll(const std::string& kind, const std::vector<Snapshot>& graphs, const Weights& weights,
              Index hidden, int hops) {
  static const std::map<std::string, Matrix (Run::*)(const Snapshot&, const Matrix&)> steps = {
      {"a3tgcn", &Run::a3tgcn},         {"agcrn", &Run::agcrn},
      {"dcrnn", &Run::dcrnn},           {"dygrencoder", &Run::dygrencoder},
      {"evolvegcn-h", &Run::evolve_h},  {"evolvegcn-o", &Run::evolve_o},
      {"gc-lstm", &Run::gc_lstm},       {"gconv-gru", &Run::gconv_gru},
      {"gconv-lstm", &Run::gconv_lstm}, {"lrgcn", &Run::lrgcn},
      {"mpnn-lstm", &Run::mpnn_lstm},   {"tgcn", &Run::tgcn}};
  Run run(weights, hidden, hops);
  const Index nodes = graphs[0].nodes();
  Matrix all;
  for (Index step = 0; step < std::ssize(graphs); ++step) {
    const Matrix y =
        (run.*steps.at(kind))(graphs[step], weights.at("x").middleRows(step * nodes, nodes));
    all.conservativeResize(all.rows() + nodes, y.cols());
    all.bottomRows(nodes) = y;
  }
  return all;
}

}  // namespace halograph::test::dense
