#include "cpu/arithmetic.hpp"
#include "elements.hpp"

namespace halograph::kernels::cpu {

/// A row at a time, since finding its seed costs more than a draw.
template <class T>
void Arithmetic<T>::operator()(const Dropout& op) const {
  const std::int64_t runs = DropoutMask::runs_for(op.in.cols);
  in_parallel(threads, op.in.rows, grain_for(op.in.cols), [&](std::int64_t row, std::int64_t end) {
    for (const Dropout own = op; row < end; ++row) drop_in_row<T>(own, row, 0, runs);
  });
}

template <class T>
void Arithmetic<T>::operator()(const MaskedLoss& op) const {
  double sum = 0;
  std::int64_t count = 0;
  for (std::int64_t i = 0; i < op.residuals.prediction.size(); ++i) {
    if (!observed<T>(op.residuals, i)) continue;
    sum += penalty<T>(op.residuals, i).value;
    ++count;
  }
  op.totals.row<T>(0)[0] = static_cast<T>(sum);
  op.totals.row<T>(0)[1] = static_cast<T>(count);
}

template <class T>
void Arithmetic<T>::operator()(const Update& op) const {
  for (std::int64_t index = 0; index < op.slot_count; ++index) {
    const ParameterSlot slot = op.slots[index];
    const UpdateStep<T> step(op, slot);
    in_parallel(threads, slot.size, grain_for(1), [&](std::int64_t first, std::int64_t last) {
      for (std::int64_t i = first; i < last; ++i) step.update(i);
    });
  }
}

HALOGRAPH_INSTANTIATE(Dropout);
HALOGRAPH_INSTANTIATE(MaskedLoss);
HALOGRAPH_INSTANTIATE(Update);

}  // namespace halograph::kernels::cpu
