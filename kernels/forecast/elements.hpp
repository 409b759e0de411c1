#pragma once

#include <halograph/kernels/forecast_kernels.hpp>
#include <halograph/kernels/layer_ops.hpp>

#include "elements/windows.hpp"
#include "forecast/analogues.hpp"
#include "forecast/rules.hpp"

/// The ops of forecast_kernels.hpp, an element at a time.
namespace halograph::kernels {

/// An op in the form that `as_kernel` takes, which has no padding.
template <class Op>
struct ForecastCall {
  static constexpr const char* name = Op::name;
  static void launch(const KernelCall& call);

  std::array<std::byte, sizeof(Op)> op{};
  std::int32_t doubles = 0;
  std::int32_t threads = 1;
};

/// NaN if the step has no reading to score.
HALOGRAPH_ANYWHERE double truth_at(const SeriesNotes& notes, const WindowCell& cell,
                                   std::int64_t step) {
  const int belief = cell.mark(step) & Mark::belief_bits;
  if (belief != Mark::doubted) return belief == Mark::believed ? cell.value(step) : NAN;
  const auto index_of = [&](std::int64_t i) { return notes.doubted[i].index; };
  return notes.doubted[last_at_most(notes.doubted_count, cell.index(step), index_of)].value;
}

/// For a cell that has no unit, and so is forecast as its last reading: the deviation of that
/// forecast's errors, if it goes on to move as it has in the window.
HALOGRAPH_ANYWHERE double deviation_in_window(const InDataUnits& op, const WindowCell& cell) {
  // Of the difference of two normal readings, in their mean distances from the mean.
  constexpr double per_distance = 1.77;
  const auto change = [&](std::int64_t back) {
    return cell.value(op.step - back) - cell.value(op.step);
  };
  double sum = 0;
  std::int64_t count = 0;
  for (; count < op.batch.window && !std::isnan(change(count)); ++count) sum += change(count);
  double distances = 0;
  for (std::int64_t back = 0; back < count; ++back)
    distances += std::abs(change(back) - sum / static_cast<double>(count));
  return count > 0 ? per_distance * distances / static_cast<double>(count) : 0;
}

/// An element is one output of one row, with its quantiles.
HALOGRAPH_ANYWHERE std::int64_t element_count(const InDataUnits& op) {
  return op.rows * op.batch.channels.outputs();
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const InDataUnits& op, std::int64_t i) {
  const Channels& channels = op.batch.channels;
  const std::int64_t outputs = channels.outputs();
  const std::int64_t blocks = 1 + op.quantiles.count;
  const auto [taken, output] = split(i, outputs);
  const auto [ahead, target] = split(output, channels.targets);
  const std::int64_t row = op.first_row + taken * op.row_stride;
  const WindowCell cell(op.batch, row, target);
  const CellFrame& frame = op.frames[row * channels.features + target];
  const T* given = reals<T>(op.prediction) + row * blocks * outputs + output;
  const double deviation = frame.unit == 0 && blocks > 1 ? deviation_in_window(op, cell) : 0;
  const auto plain = [&](std::int64_t block) {
    const double value = frame.anchor + frame.unit * given[block * outputs];
    return deviation > 0 && block > 0 ? value + deviation * op.deviations[block - 1] : value;
  };
  const CellBounds bounds =
      op.bounded ? op.notes.bounds[cell.stored_cell()].after(cell.mark(op.step)) : CellBounds();
  const SampleUse use = op.uses != nullptr ? op.uses[cell.sample()] : SampleUse();
  const double middle = use.factors < 0 ? 0 : op.quantiles.centre(plain, bounds.low, bounds.high);
  const bool by_step = op.nodes != nullptr;
  double* out = op.values +
                (by_step ? (ahead * op.rows + op.nodes[taken]) * blocks * channels.targets + target
                         : taken * blocks * outputs + output);
  for (std::int64_t block = 0; block < blocks; ++block) {
    double value = plain(block);
    if (use.factors >= 0 && block > 0) {
      const std::int64_t own = cell.cell() / channels.features * channels.targets + target;
      value = op.quantiles.stretched(block - 1, value, middle, op.factors + use.factors + 2 * own);
    }
    // No bound may hide that a model has failed.
    out[block * (by_step ? channels.targets : outputs)] =
        std::isfinite(value) ? within(value, bounds.low, bounds.high) : value;
  }
  if (op.truth != nullptr)
    op.truth[i] = use.scored ? truth_at(op.notes, cell, op.step + 1 + ahead) : NAN;
}

/// An element is one column of one group.
HALOGRAPH_ANYWHERE std::int64_t element_count(const SumErrors& op) {
  return op.groups * op.columns;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const SumErrors& op, std::int64_t i) {
  const auto [group, column] = split(i, op.columns);
  ErrorSums sums = op.accumulate ? op.errors[i] : ErrorSums();
  for (std::int64_t row = group; row < op.rows; row += op.groups) {
    for (std::int64_t output = column; output < op.outputs; output += op.columns) {
      const double truth = op.truth[row * op.outputs + output];
      if (std::isnan(truth)) continue;
      const double* values = op.values + row * (1 + op.levels) * op.outputs + output;
      add_error(sums, values[0], truth);
      if (op.levels > 1 && truth >= values[op.outputs] && truth <= values[op.levels * op.outputs])
        ++sums.covered;
      for (std::int64_t k = 0; op.quantiles != nullptr && k < op.levels; ++k)
        add_quantile_error(op.quantiles[i * op.levels + k], values[(k + 1) * op.outputs], truth);
    }
  }
  op.errors[i] = sums;
}

}  // namespace halograph::kernels
