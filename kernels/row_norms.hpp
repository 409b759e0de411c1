#pragma once

#include <cmath>

#include "elements/access.hpp"

/// Softmax and layer norm of one row, for both back ends. The threads of a `Team` share the row:
/// `team.each(f)` calls f for this thread's columns, and `sum` and `max` join all threads' values.
namespace halograph::kernels {

template <class T>
struct RowMoments {
  T mean;
  T shrink;  ///< 1 over the standard deviation.
};

template <class T, class Team>
HALOGRAPH_ANYWHERE RowMoments<T> moments_of(const T* x, std::int64_t cols, double epsilon,
                                            const Team& team) {
  T sum = 0;
  team.each([&](std::int64_t i) { sum += x[i]; });
  const T mean = team.sum(sum) / static_cast<T>(cols);
  T squares = 0;
  team.each([&](std::int64_t i) { squares += (x[i] - mean) * (x[i] - mean); });
  return {mean, 1 / std::sqrt(team.sum(squares) / static_cast<T>(cols) + static_cast<T>(epsilon))};
}

template <class T, class Team>
HALOGRAPH_ANYWHERE void compute_row(const NormaliseRows& op, std::int64_t row, const Team& team) {
  const T* x = op.in.row<T>(row);
  T* y = op.out.row<T>(row);
  if (op.kind == RowNorm::layer_norm) {
    const RowMoments<T> moments = moments_of(x, op.in.cols, op.epsilon, team);
    return team.each([&](std::int64_t i) {
      T value = (x[i] - moments.mean) * moments.shrink;
      if (op.scale.data != nullptr) value *= op.scale.row<T>(0)[i];
      y[i] = op.shift.data != nullptr ? value + op.shift.row<T>(0)[i] : value;
    });
  }
  T highest = -HUGE_VALF;
  team.each([&](std::int64_t i) { highest = x[i] > highest ? x[i] : highest; });
  highest = team.max(highest);
  T sum = 0;
  team.each([&](std::int64_t i) { sum += y[i] = std::exp(x[i] - highest); });
  sum = team.sum(sum);
  if (op.kind == RowNorm::softmax) return team.each([&](std::int64_t i) { y[i] /= sum; });
  const T logarithm = std::log(sum);
  team.each([&](std::int64_t i) { y[i] = x[i] - highest - logarithm; });
}

template <class T, class Team>
HALOGRAPH_ANYWHERE void layer_norm_gradient(const NormaliseRowsGradient& op, std::int64_t row,
                                            const Team& team) {
  const T* x = op.saved.row<T>(row);
  const T* g = op.upstream.row<T>(row);
  const RowMoments<T> moments = moments_of(x, op.saved.cols, op.epsilon, team);
  const auto normal = [&](std::int64_t i) { return (x[i] - moments.mean) * moments.shrink; };
  const auto scaled = [&](std::int64_t i) {
    return op.scale.data != nullptr ? g[i] * op.scale.row<T>(0)[i] : g[i];
  };
  T plain = 0;
  T along = 0;
  team.each([&](std::int64_t i) {
    plain += scaled(i);
    along += scaled(i) * normal(i);
  });
  plain = team.sum(plain) / static_cast<T>(op.saved.cols);
  along = team.sum(along) / static_cast<T>(op.saved.cols);
  team.each([&](std::int64_t i) {
    if (op.for_scale.data != nullptr) op.for_scale.row<T>(row)[i] = g[i] * normal(i);
    if (op.out.view.data != nullptr)
      put(op.out, row, i, (scaled(i) - plain - normal(i) * along) * moments.shrink);
  });
}

template <class T, class Team>
HALOGRAPH_ANYWHERE void compute_row(const NormaliseRowsGradient& op, std::int64_t row,
                                    const Team& team) {
  if (op.kind == RowNorm::layer_norm) return layer_norm_gradient<T>(op, row, team);
  const T* y = op.saved.row<T>(row);
  const T* g = op.upstream.row<T>(row);
  const bool plain = op.kind == RowNorm::softmax;
  T sum = 0;
  team.each([&](std::int64_t i) { sum += plain ? g[i] * y[i] : g[i]; });
  sum = team.sum(sum);
  team.each([&](std::int64_t i) {
    put(op.out, row, i, plain ? y[i] * (g[i] - sum) : g[i] - std::exp(y[i]) * sum);
  });
}

}  // namespace halograph::kernels
