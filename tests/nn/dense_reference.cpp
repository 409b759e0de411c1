#include "nn/dense_reference.hpp"

namespace halograph::test::dense {

Matrix adjacency(const Snapshot& graph, int type) {
  Matrix a = Matrix::Zero(graph.nodes(), graph.nodes());
  for (const Edge& edge : graph.edges()) {
    if (type < 0 || edge.type == type)
      a(number(edge.source), number(edge.target)) += type < 0 ? edge.weight : 1;
  }
  return a;
}

Matrix degrees(const Matrix& a, double power) {
  Matrix d = Matrix::Zero(a.rows(), a.rows());
  for (Eigen::Index i = 0; i < a.rows(); ++i) {
    const double total = a.row(i).sum().real();
    if (total > 0) d(i, i) = std::pow(total, power);
  }
  return d;
}

namespace {

Matrix scaled_at_both_ends(const Matrix& a) {
  return degrees(a.transpose(), -0.5) * a.transpose() * degrees(a, -0.5);
}

}  // namespace

Matrix matrix(const Values& values, Eigen::Index rows) {
  Matrix result(rows, std::ssize(values) / rows);
  std::copy(values.begin(), values.end(), result.data());
  return result;
}

Values real_part(const Matrix& values) {
  Values result;
  for (Eigen::Index i = 0; i < values.size(); ++i) result.push_back(values(i).real());
  return result;
}

std::vector<Matrix> chebyshev_terms(const Snapshot& graph, int hops) {
  Matrix a = adjacency(graph);
  a.diagonal().setZero();
  const Matrix laplacian = -scaled_at_both_ends(a);
  std::vector<Matrix> terms = {Matrix::Identity(a.rows(), a.rows()), laplacian};
  for (int k = 2; k <= hops; ++k) {
    terms.push_back(Matrix(2 * laplacian * terms[k - 1] - terms[k - 2]));
  }
  terms.resize(hops + 1);
  return terms;
}

std::vector<Matrix> diffusion_terms(const Snapshot& graph, int hops) {
  const Matrix a = adjacency(graph);
  std::vector<Matrix> terms = {Matrix::Identity(a.rows(), a.rows())};
  for (const Matrix& direction : {a, Matrix(a.transpose())}) {
    Matrix power = terms[0];
    for (int k = 1; k <= hops; ++k)
      terms.push_back(power = degrees(direction, -1) * direction * power);
  }
  return terms;
}

std::vector<Matrix> gcn_terms(const Snapshot& graph) {
  Matrix a = adjacency(graph);
  for (Eigen::Index i = 0; i < a.rows(); ++i) a(i, i) = a(i, i) == Number(0) ? 1 : a(i, i);
  return {scaled_at_both_ends(a)};
}

Matrix filter(const std::vector<Matrix>& terms, const Matrix& x, const Matrix& weight) {
  Matrix y = Matrix::Zero(x.rows(), weight.cols());
  for (Eigen::Index k = 0; k < std::ssize(terms); ++k) {
    y += terms[k] * x * weight.middleRows(k * x.cols(), x.cols());
  }
  return y;
}

Matrix attention(const Snapshot& graph, const Matrix& x, const Weights& weights) {
  const Matrix& source = weights.at("conv.source");
  const Eigen::Index width = source.cols();
  const Matrix z = x * weights.at("conv.weight");
  Matrix y =
      x * weights.at("conv.root.weight") + weights.at("conv.root.bias").replicate(x.rows(), 1);
  for (Eigen::Index head = 0; head < source.rows(); ++head) {
    const Matrix own = z.middleCols(head * width, width);
    const Matrix from = own * source.transpose();
    const Matrix to = own * weights.at("conv.target").transpose();
    Matrix shares = Matrix::Zero(x.rows(), x.rows());
    for (const Edge& edge : graph.edges()) {
      const Number score = from(number(edge.source), head) + to(number(edge.target), head);
      shares(number(edge.target), number(edge.source)) +=
          std::exp(score.real() > 0 ? score : 0.2 * score);
    }
    for (Eigen::Index row = 0; row < x.rows(); ++row) {
      if (shares.row(row).sum() != Number(0)) shares.row(row) /= shares.row(row).sum();
    }
    y.middleCols(head * width, width) += shares * own;
  }
  return y;
}

Outcome gradients(Weights weights, const std::function<Number(const Weights&)>& total) {
  constexpr double step = 1e-30;
  Outcome outcome;
  for (auto& entry : weights) {
    Matrix& weight = entry.second;
    for (Eigen::Index i = 0; i < weight.size(); ++i) {
      weight(i).imag(step);
      outcome[entry.first].push_back(total(weights).imag() / step);
      weight(i).imag(0);
    }
  }
  return outcome;
}

}  // namespace halograph::test::dense
