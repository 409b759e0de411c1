#include "cpu/arithmetic.hpp"
#include "elements.hpp"

namespace halograph::kernels::cpu {

/// A row at a time, since finding its seed costs more than a draw.
template <class T>
void Arithmetic<T>::operator()(const Dropout& op) const {
  const std::int64_t runs = DropoutMask::runs_for(op.in.cols);
  const T scale = 1 / static_cast<T>(1 - op.rate);
  const auto drop_in_rows = [op, runs, scale](std::int64_t row, std::int64_t end) {
    const Dropout own = op;
    const DropoutMask mask(static_cast<float>(own.rate), own.keys);
    for (; row < end; ++row) {
      const RowDraws draws = mask.row(row);
      for (std::int64_t run = 0; run < runs; ++run) {
        mask.draw_run(draws, runs, run, [&](int k, bool keeps) {
          const std::int64_t col = run + k * runs;
          if (col >= own.in.cols) return;
          const auto at = [&](const View& view, T otherwise) {
            return view.data != nullptr ? view.row<T>(row)[col] : otherwise;
          };
          put(own.out, row, col,
              at(own.addend, 0) +
                  after_dropout(scale * own.in.row<T>(row)[col], keeps, at(own.gate, 1)));
        });
      }
    }
  };
  in_parallel(threads, op.in.rows, grain_for(op.in.cols), drop_in_rows);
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
