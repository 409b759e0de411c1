#include <span>

#include "attention.hpp"
#include "cpu/arithmetic.hpp"
#include "cpu/storage.hpp"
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

/// Calls `work(row, team)` for each head of each row of some nodes.
template <class T>
void each_head(int threads, const Attention& of, std::int64_t nodes, bool wide, const auto& work) {
  constexpr int width = 16;
  const std::int64_t channels = of.values.cols / of.heads;
  in_parallel(threads, nodes * of.batch * of.heads, grain_for(8 * channels),
              [&](std::int64_t index, std::int64_t end) {
                for (; wide && index < end; ++index)
                  work(AttentionRow<T, width>(of, index), OneThread{channels / width});
                for (; index < end; ++index)
                  work(AttentionRow<T, 1>(of, index), OneThread{channels});
              });
}

template <class From, class To>
void copy_rows(const Copies::Copy& copy, std::int64_t first, std::int64_t last) {
  using Sum = std::conditional_t<std::is_same_v<To, double>, double, float>;
  const View& to = copy.to.view;
  for (std::int64_t row = first; row < last; ++row) {
    To* out = to.row<To>(row);
    const auto put_all = [&](const auto& value_at) {
      for (std::int64_t i = 0; copy.to.accumulate && i < to.cols; ++i)
        out[i] = static_cast<To>(static_cast<Sum>(out[i]) + value_at(i));
      for (std::int64_t i = 0; !copy.to.accumulate && i < to.cols; ++i)
        out[i] = static_cast<To>(value_at(i));
    };
    if (copy.from.data == nullptr) {
      put_all([&](std::int64_t) { return static_cast<Sum>(copy.value); });
    } else {
      put_all([in = copy.from.row<From>(row)](std::int64_t i) { return static_cast<Sum>(in[i]); });
    }
  }
}

}  // namespace

template <class T>
void Arithmetic<T>::operator()(const Copies& op) const {
  for (const Copies::Copy& copy : std::span(op.copies).first(op.count)) {
    with_storage<T>(copy.from.is_bf16(), [&]<class From>(From) {
      with_storage<T>(copy.to.view.is_bf16(), [&]<class To>(To) {
        in_parallel(threads, copy.to.view.rows, grain_for(copy.to.view.cols),
                    [&](auto first, auto last) { copy_rows<From, To>(copy, first, last); });
      });
    });
  }
}

template <class T>
void Arithmetic<T>::operator()(const Attend& op) const {
  each_head<T>(threads, op.of, op.by_target.rows,
               has_runs_of(16, op.of, {op.of.values, op.of.own, op.of.out}),
               [&](const auto& row, OneThread team) { row.attend(op.by_target, team); });
}

template <class T>
void Arithmetic<T>::operator()(const AttendGradient& op) const {
  const bool wide = has_runs_of(16, op.of, {op.of.values, op.upstream, op.d_values, op.d_own});
  each_head<T>(threads, op.of, op.by_target.rows, wide,
               [&](const auto& row, OneThread team) { row.to_target(op, team); });
  each_head<T>(threads, op.of, op.by_source.rows, wide,
               [&](const auto& row, OneThread team) { row.to_source(op, team); });
}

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
  std::sort(op.keys, op.keys + op.count);
}

template <class T>
void Arithmetic<T>::operator()(const UserKernel& op) const {
  op.kernel.cpu(op.call);
}

HALOGRAPH_INSTANTIATE(NormaliseRows);
HALOGRAPH_INSTANTIATE(NormaliseRowsGradient);
HALOGRAPH_INSTANTIATE(Copies);
HALOGRAPH_INSTANTIATE(Attend);
HALOGRAPH_INSTANTIATE(AttendGradient);
HALOGRAPH_INSTANTIATE(SortKeys);
HALOGRAPH_INSTANTIATE(UserKernel);

}  // namespace halograph::kernels::cpu
