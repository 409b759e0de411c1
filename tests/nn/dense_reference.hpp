#pragma once

#include <Eigen/Dense>
#include <complex>

#include <halograph/graph/snapshot.hpp>

#include "support/compare.hpp"

/// The layers' documented equations on dense float64 matrices, sharing no code with the layers.
/// Numbers are complex, so that a tiny imaginary step gives a derivative to full precision.
namespace halograph::test::dense {

using Number = std::complex<double>;
using Matrix = Eigen::Matrix<Number, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Weights = std::map<std::string, Matrix>;

Matrix matrix(const Values& values, Eigen::Index rows);
Values real_part(const Matrix& values);

/// Row = source. With a type, 1 for each edge of that type.
Matrix adjacency(const Snapshot& graph, int type = -1);
/// The diagonal matrix of the row sums to a power, with 0 where a sum is 0.
Matrix degrees(const Matrix& a, double power);

/// The matrices that give each of a filter's terms.
std::vector<Matrix> chebyshev_terms(const Snapshot& graph, int hops);
std::vector<Matrix> diffusion_terms(const Snapshot& graph, int hops);
std::vector<Matrix> gcn_terms(const Snapshot& graph);

/// The sum of term k times x times the k-th block of the weight's rows.
Matrix filter(const std::vector<Matrix>& terms, const Matrix& x, const Matrix& weight);
Matrix attention(const Snapshot& graph, const Matrix& x, const Weights& weights);

/// Each step's output, one below another, for the cell of `every_cell()` with that name. The inputs
/// are under `x`, likewise.
Matrix unroll(const std::string& kind, const std::vector<Snapshot>& graphs, const Weights& weights,
              Eigen::Index hidden, int hops = 2);

/// The gradient of `total` for each of `weights`.
Outcome gradients(Weights weights, const std::function<Number(const Weights&)>& total);

}  // namespace halograph::test::dense
