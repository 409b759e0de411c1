#pragma once

#include <Eigen/Core>

#include <halograph/kernels/view.hpp>

namespace halograph::kernels::cpu {

/// A view as an Eigen matrix of `Stored`.
template <class Stored>
auto matrix(const View& view) {
  using Matrix = Eigen::Matrix<Stored, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(view.row<Stored>(0), view.rows, view.cols,
                                                     Eigen::OuterStride<>(view.stride));
}

/// Calls `visit` with a zero of the view's type: bfloat16 or T. Doubles are never stored narrower.
template <class T, class Visit>
void with_storage(bool bf16, const Visit& visit) {
  if constexpr (std::is_same_v<T, float>) {
    if (bf16) return visit(Eigen::bfloat16());
  }
  visit(T());
}

}  // namespace halograph::kernels::cpu
