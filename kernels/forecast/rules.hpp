#pragma once

#include <halograph/kernels/forecast_kernels.hpp>

#include "elements/windows.hpp"
#include "forecast/new_level.hpp"

/// `RuleForecasts`, an element at a time.
namespace halograph::kernels {

/// NaN if the rule has no forecast of `step` from the readings up to `last`.
HALOGRAPH_ANYWHERE double rule_forecast(const RuleForecasts& op, const WindowCell& cell,
                                        std::int64_t rule, std::int64_t step, std::int64_t last) {
  const Channels& channels = op.batch.channels;
  const auto [node, target] = split(cell.cell(), channels.features);
  if (rule == 0) return cell.value(last);
  if (rule == 3) return op.notes.resting[target];
  if (rule == 2) {
    if (op.season == 0) return NAN;
    for (std::int64_t near = step - op.season; cell.has(near) || near > last; near -= op.season) {
      const std::int64_t same = near + cell.clocks_moved(near, step);
      // What fills a gap may be older than the steps that a forecast is given.
      if (same <= last && cell.has(same)) return cell.observed(same) ? cell.value(same) : NAN;
    }
    return cell.observed(last) ? cell.value(last) : NAN;
  }
  if (op.repeats == 0) {
    const std::int64_t first = op.notes.first_averages[cell.time_row(step)];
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

/// The reading so many steps before the window's last, beside a rule's forecast of it. Either may
/// be NaN.
HALOGRAPH_ANYWHERE RecentReading recent_reading(const RuleForecasts& op, const WindowCell& cell,
                                                std::int64_t rule, int back) {
  std::int64_t step = op.step - back;
  // A wild reading has announced the next one, which therefore counts twice.
  if (back > 0 && (cell.mark(step) & Mark::belief_bits) > Mark::believed) ++step;
  if (!cell.observed(step)) return {};
  return {cell.value(step), rule_forecast(op, cell, rule, step, step - 1), -1.0 * back};
}

HALOGRAPH_ANYWHERE double drift_from(const RuleForecasts& op, const WindowCell& cell,
                                     std::int64_t rule) {
  return drift_of([&](int back) { return recent_reading(op, cell, rule, back).off(); });
}

/// The steps for which a series has been 0, if it was never near 0 in training and has not lately
/// come back from there. One 0 alone is more often a fault of the sensor.
HALOGRAPH_ANYWHERE int steps_switched_off(const RuleForecasts& op, const WindowCell& cell) {
  const CellScale& usual = cell.scale();
  if (!usual.own || usual.lowest <= -most_spreads ||
      usual.centre + usual.lowest * usual.spread <= usual.change / 2)
    return 0;
  int steps = 0;
  int zeros = 0;  // A gap repeats the last reading.
  for (; steps < recent_steps && cell.value(op.step - steps) == 0; ++steps)
    zeros += cell.observed(op.step - steps) ? 1 : 0;
  for (int back = steps; steps > 0 && back < recent_steps; ++back) {
    if (cell.observed(op.step - back) && cell.value(op.step - back) == 0) return 0;
  }
  return zeros > 1 ? steps : 0;
}

/// Whether a known covariate that has one value in most of the window has another at its end, as
/// in a promotion. The networks know when that is over.
HALOGRAPH_ANYWHERE bool is_announced(const RuleForecasts& op, const WindowCell& cell) {
  const Channels& channels = op.batch.channels;
  const std::int64_t first = op.step + 1 - op.batch.window;
  for (std::int64_t k = channels.covariates - channels.known_covariates;
       k < channels.covariates && cell.has(first); ++k) {
    const float usual = cell.covariates(first)[k];
    std::int64_t alike = 0;
    for (std::int64_t step = first; step <= op.step; ++step)
      alike += cell.covariates(step)[k] == usual ? 1 : 0;
    if (cell.covariates(op.step)[k] != usual && 2 * alike > op.batch.window) return true;
  }
  return false;
}

HALOGRAPH_ANYWHERE NewLevel new_level_of(const RuleForecasts& op, const WindowCell& cell) {
  constexpr std::int64_t average = 1;
  if (is_announced(op, cell)) return {};
  if (const int steps = steps_switched_off(op, cell); steps > 0)
    return {.sureness = 1, .noise = cell.scale().change / static_cast<double>(steps)};
  const double leeway = op.notes.bounds[cell.stored_cell()].leeway;
  const double sureness = leeway > 0 ? within(drift_from(op, cell, average) / leeway - 1, 0, 1) : 0;
  if (sureness == 0) return {};
  RecentReading readings[recent_steps];
  int count = 0;
  for (int back = 0; back < recent_steps; ++back) {
    readings[count] = recent_reading(op, cell, average, back);
    if (!std::isnan(readings[count].off())) ++count;
  }
  NewLevel found = NewLevel::best_fit(readings, count, leeway);
  found.sureness = sureness;
  return found;
}

/// An element is one baseline, or last the new level, for one target of one row.
HALOGRAPH_ANYWHERE std::int64_t element_count(const RuleForecasts& op) {
  return op.rows * (RuleForecasts::baselines + 1) * op.batch.channels.targets;
}

template <class T>
HALOGRAPH_ANYWHERE void compute_element(const RuleForecasts& op, std::int64_t i) {
  constexpr double leeway_in_units = 4;
  const Channels& channels = op.batch.channels;
  const Split line = split(i, channels.targets);
  const auto [row, rule] = split(line.quotient, RuleForecasts::baselines + 1);
  const WindowCell cell(op.batch, row, line.remainder);
  const CellFrame& frame = op.frames[row * channels.features + line.remainder];
  const std::int64_t first = (row * RuleForecasts::rules + rule) * channels.outputs();
  const auto write = [&](std::int64_t output, double change, double trust) {
    const bool given = frame.unit > 0 && !std::isnan(change);
    const std::int64_t at = first + output + line.remainder;
    reinterpret_cast<T*>(op.values)[at] = given ? within(change / frame.unit, -1e3, 1e3) : 0;
    reinterpret_cast<T*>(op.mask)[at] = given ? trust : 0;
  };
  if (rule == RuleForecasts::baselines) {
    const NewLevel level = new_level_of(op, cell);
    for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead) {
      const auto time = static_cast<double>(1 + ahead);
      const double average =
          level.gain == 0 ? 0 : rule_forecast(op, cell, 1, op.step + 1 + ahead, op.step);
      const double change = level.sureness > 0 ? level.at(average, time) - frame.anchor : NAN;
      write(channels.output(ahead, 0), change, level.sureness);
      write(channels.outputs() + channels.output(ahead, 0),
            std::isnan(change) ? NAN : level.deviation(time), level.sureness);
    }
    return;
  }
  // A jump widens its own window's unit. So does a spike, after which a series comes to rest.
  const CellScale& usual = cell.scale();
  const double unit = usual.own && frame.anchor != usual.rest
                          ? within(usual.gain * usual.change, 0, frame.unit)
                          : frame.unit;
  const double drift = rule == 0 ? 0 : drift_from(op, cell, rule);
  const double trust = drift > 0 ? within(2 - drift / (leeway_in_units * unit), 0, 1) : 1;
  for (std::int64_t ahead = 0; ahead < channels.horizon; ++ahead) {
    write(channels.output(ahead, 0),
          rule_forecast(op, cell, rule, op.step + 1 + ahead, op.step) - frame.anchor, trust);
  }
}

}  // namespace halograph::kernels
