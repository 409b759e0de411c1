#include <Eigen/Core>
#include <cstring>

#include "cpu/arithmetic.hpp"
#include "cpu/storage.hpp"
#include "elements.hpp"

namespace halograph::kernels::cpu {
namespace {

/// One sample of one node, over `Width` channels from `col`, summed in registers.
template <class T, class Stored, int Width>
void multiply_run(const SparseProduct& op, std::int64_t row, std::int64_t sample,
                  std::int64_t col) {
  using Vector = Eigen::Array<T, Width, 1>;
  const Csr& matrix = op.matrix;
  const auto at = [&](const View& view, std::int64_t node) {
    return Eigen::Array<Stored, Width, 1>::Map(view.row<Stored>(node * op.batch + sample) + col);
  };
  Vector sum = Vector::Zero();
  for (std::int32_t entry = matrix.offsets[row]; entry < matrix.offsets[row + 1]; ++entry) {
    const T weight = matrix.weights == nullptr ? T(1) : reals<T>(matrix.weights)[entry];
    sum += weight * at(op.in, matrix.columns[entry]).template cast<T>();
  }
  const std::int64_t node = matrix.row_ids == nullptr ? row : matrix.row_ids[row];
  sum *= static_cast<T>(op.alpha);
  if (op.addend.data != nullptr)
    sum += static_cast<T>(op.beta) * at(op.addend, node).template cast<T>();
  if (op.out.accumulate) sum += at(op.out.view, node).template cast<T>();
  at(op.out.view, node) = sum.template cast<Stored>();
}

}  // namespace

template <class T>
void Arithmetic<T>::operator()(const SparseProduct& op) const {
  const std::int64_t cols = op.out.view.cols;
  with_storage<T>(op.in.is_bf16(), [&]<class S>(S) {
    const auto multiply_rows = [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t row = first; row < last; ++row) {
        for (std::int64_t sample = 0; sample < op.batch; ++sample) {
          std::int64_t col = 0;
          for (; col + 32 <= cols; col += 32) multiply_run<T, S, 32>(op, row, sample, col);
          for (; col + 4 <= cols; col += 4) multiply_run<T, S, 4>(op, row, sample, col);
          for (; col < cols; ++col) multiply_run<T, S, 1>(op, row, sample, col);
        }
      }
    };
    in_parallel(threads, op.matrix.rows, grain_for(4 * op.batch * cols), multiply_rows);
  });
}

template <class T>
void Arithmetic<T>::operator()(const SampledProduct& op) const {
  const std::int64_t width = op.batch * op.left.cols;
  const auto node = [&](const View& view, std::int64_t index) {
    return Eigen::Map<const Eigen::Vector<T, Eigen::Dynamic>>(view.row<T>(index * op.batch), width);
  };
  in_parallel(threads, op.pattern.entries, grain_for(width),
              [&](std::int64_t first, std::int64_t last) {
                for (std::int64_t i = first; i < last; ++i)
                  op.out.row<T>(0)[i] =
                      node(op.left, op.row_of[i]).dot(node(op.right, op.pattern.columns[i]));
              });
}

template <class T>
void Arithmetic<T>::operator()(const PackHalo& op) const {
  if (op.out.size() == 0) return;
  in_parallel(threads, op.out.rows, grain_for(op.out.cols),
              [&](std::int64_t first, std::int64_t last) {
                for (std::int64_t row = first; row < last; ++row) {
                  const std::int64_t source = op.nodes[row / op.batch] * op.batch + row % op.batch;
                  std::memcpy(op.out.some_rows(row, 1).data, op.in.some_rows(source, 1).data,
                              op.out.cols * op.out.element_bytes);
                }
              });
}

template <class T>
void Arithmetic<T>::operator()(const UnpackHalo& op) const {
  (*this)(SparseProduct{.matrix = op.slots, .batch = op.batch, .in = op.in, .out = {op.out, true}});
}

HALOGRAPH_INSTANTIATE(SparseProduct);
HALOGRAPH_INSTANTIATE(SampledProduct);
HALOGRAPH_INSTANTIATE(PackHalo);
HALOGRAPH_INSTANTIATE(UnpackHalo);

}  // namespace halograph::kernels::cpu
