#pragma once

#include <halograph/kernels/forecast_kernels.hpp>
#include <halograph/kernels/layer_ops.hpp>

#include "elements/windows.hpp"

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

/// NaN if the rule has no forecast of `step` from the readings up to `last`.
HALOGRAPH_ANYWHERE double rule_forecast(const RuleForecasts& op, const WindowCell& cell,
                                        std::int64_t rule, std::int64_t step, std::int64_t last) {
  const Channels& channels = op.batch.channels;
  const auto [node, target] = split(cell.cell(), channels.features);
  if (rule == 0) return cell.value(last);
  if (rule == 3) return op.notes.resting[target];
  if (rule == 2) {
    if (!op.seasonal) return NAN;
    while (step > last) step -= op.notes.steps[cell.time_row(step)].season;
    // What fills a gap may be older than the steps that a forecast is given.
    return cell.observed(step) ? cell.value(step) : NAN;
  }
  if (op.repeats == 0) {
    const std::int64_t first = op.notes.steps[cell.time_row(step)].averages;
    return op.notes.averages[first + node * channels.targets + target];
  }
  while (step > last) step -= op.period;
  double sum = 0;
  double count = 0;
  for (std::int64_t i = 0; i < op.repeats && cell.has(step); ++i, step -= op.period) {
    if (!cell.observed(step)) continue;
    sum += cell.value(step);
    ++count;
  }
  return count > 0 ? sum / count : NAN;
}

/// How far the last two readings both lie to one side of a rule. They may be at a new level.
HALOGRAPH_ANYWHERE double distance_from_rule(const RuleForecasts& op, const WindowCell& cell,
                                             std::int64_t rule) {
  double nearest = NAN;
  for (std::int64_t step = op.step; step > op.step - op.batch.window; --step) {
    const int belief = cell.mark(step) & Mark::belief_bits;
    // A wild reading before one that was believed has announced that one.
    if (belief > Mark::believed && !std::isnan(nearest)) break;
    if (belief != Mark::believed) continue;
    const double off = cell.value(step) - rule_forecast(op, cell, rule, step, step - 1);
    if (std::isnan(off)) continue;
    if (!std::isnan(nearest))
      return off * nearest > 0 ? within(std::abs(off), 0, std::abs(nearest)) : 0;
    nearest = off;
  }
  return std::isnan(nearest) ? 0 : std::abs(nearest);
}

/// How far the historical averages are off, and how surely that is more than they ever were in
/// training. A spike is in only one half of the drift, and so counts for nothing.
struct NewLevel {
  NewLevel() = default;
  HALOGRAPH_ANYWHERE NewLevel(const RuleForecasts& op, const WindowCell& cell) {
    const double leeway = op.notes.bounds[cell.stored_cell()].leeway;
    if (leeway == 0) return;
    const Drift drift = Drift::of(op.batch.window, [&](std::int64_t back) -> double {
      const std::int64_t step = op.step - back;
      return cell.observed(step) ? cell.value(step) - rule_forecast(op, cell, 1, step, step - 1)
                                 : NAN;
    });
    if (drift.latest * drift.before <= 0) return;
    // The earlier half may still be partly at the old level.
    shift = within(drift.mean(), drift.latest - leeway, drift.latest + leeway);
    const double least = within(std::abs(drift.latest), 0, std::abs(drift.before));
    sureness = within(least / leeway - 1, 0, 1);
  }

  double shift = 0;
  double sureness = 0;
};

/// An element is one rule for one target of one row.
HALOGRAPH_ANYWHERE std::int64_t element_count(const RuleForecasts& op) {
  return op.rows * RuleForecasts::rules * op.batch.channels.targets;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const RuleForecasts& op, std::int64_t i) {
  constexpr double leeway_in_units = 4;
  const Channels& channels = op.batch.channels;
  const auto [line, target] = split(i, channels.targets);
  const auto [row, rule] = split(line, RuleForecasts::rules);
  const WindowCell cell(op.batch, row, target);
  const CellFrame& frame = op.frames[row * channels.features + target];
  // A jump widens its own window's unit. So does a spike, after which a series comes to rest.
  const CellScale& usual = cell.scale();
  const double unit = usual.own && frame.anchor != usual.rest
                          ? within(usual.gain * usual.change, 0, frame.unit)
                          : frame.unit;
  const bool moved = rule == RuleForecasts::rules - 1;
  const NewLevel level = moved ? NewLevel(op, cell) : NewLevel();
  const double off = rule == 0 || moved ? 0 : distance_from_rule(op, cell, rule);
  const double trust =
      moved ? level.sureness : (off > 0 ? within(2 - off / (leeway_in_units * unit), 0, 1) : 1);
  for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead) {
    const double value =
        moved && trust == 0
            ? NAN
            : rule_forecast(op, cell, moved ? 1 : rule, op.step + 1 + ahead, op.step) + level.shift;
    const bool given = frame.unit > 0 && !std::isnan(value);
    const std::int64_t at = line * channels.outputs() + channels.output(ahead, target);
    reinterpret_cast<T*>(op.values)[at] =
        given ? within((value - frame.anchor) / frame.unit, -1e3, 1e3) : 0;
    reinterpret_cast<T*>(op.mask)[at] = given ? trust : 0;
  }
}

/// NaN if the step has no reading to score.
HALOGRAPH_ANYWHERE double truth_at(const SeriesNotes& notes, const WindowCell& cell,
                                   std::int64_t step) {
  const int belief = cell.mark(step) & Mark::belief_bits;
  if (belief != Mark::doubted) return belief == Mark::believed ? cell.value(step) : NAN;
  const auto index_of = [&](std::int64_t i) { return notes.doubted[i].index; };
  return notes.doubted[last_at_most(notes.doubted_count, cell.index(step), index_of)].value;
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
  const auto plain = [&](std::int64_t block) {
    return frame.anchor + frame.unit * given[block * outputs];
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
