#include "cpu/arithmetic.hpp"
#include "row_norms.hpp"

namespace halograph::kernels::cpu {
namespace {

struct OneThread {
  std::int64_t cols;

  void each(const auto& work) const {
    for (std::int64_t i = 0; i < cols; ++i) work(i);
  }
  [[nodiscard]] static auto sum(auto value) { return value; }
  [[nodiscard]] static auto max(auto value) { return value; }
};

template <class T>
void each_row(int threads, const auto& op, const View& shape) {
  in_parallel(threads, shape.rows, grain_for(shape.cols), [&](std::int64_t row, std::int64_t end) {
    for (; row < end; ++row) compute_row<T>(op, row, OneThread{shape.cols});
  });
}

}  // namespace

template <class T>
void Arithmetic<T>::operator()(const NormaliseRows& op) const {
  each_row<T>(threads, op, op.in);
}

template <class T>
void Arithmetic<T>::operator()(const NormaliseRowsGradient& op) const {
  each_row<T>(threads, op, op.saved);
}

template <class T>
void Arithmetic<T>::operator()(const SortKeys& op) const {
  std::sort(op.out, std::copy_n(op.in, op.count, op.out));
}

template <class T>
void Arithmetic<T>::operator()(const UserKernel& op) const {
  op.kernel.cpu(op.call);
}

HALOGRAPH_INSTANTIATE(NormaliseRows);
HALOGRAPH_INSTANTIATE(NormaliseRowsGradient);
HALOGRAPH_INSTANTIATE(SortKeys);
HALOGRAPH_INSTANTIATE(UserKernel);

}  // namespace halograph::kernels::cpu
