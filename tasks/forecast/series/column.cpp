#include "forecast/series/column.hpp"

namespace halograph {

std::vector<double> Column::with_idle_steps(std::int64_t most) const {
  if (!idle) return values;
  std::vector<double> series;
  std::int64_t next = 0;
  for (std::int64_t entry = 0; entry < entries(); next = steps[entry++] + 1) {
    series.insert(series.end(), std::min(steps[entry] - next, most), *idle);
    series.push_back(values[entry]);
  }
  series.insert(series.end(), std::min(end - next, most), *idle);
  return series;
}

JudgedColumn::JudgedColumn(Column column, Track track, const Extent& plausible, bool known)
    : Column(std::move(column)),
      track_(track),
      beliefs_(entries()),
      latest_(entries()),
      believed_(idle ? entries() : 0) {
  std::int64_t next = 0;
  for (std::int64_t entry = 0; entry < entries(); next = step_of(entry++) + 1) {
    if (idle) track_.take_idle(*idle, steps[entry] - next, plausible, known);
    beliefs_[entry] = track_.take(values[entry], plausible, known);
    latest_[entry] = track_.latest();
    if (idle) believed_[entry] = track_.last;
  }
}

double JudgedColumn::among_idle(const std::vector<double>& after, std::int64_t origin) const {
  const std::int64_t entry = entries_before(origin) - 1;
  if (idle_is_observed() && (entry < 0 || steps[entry] < origin - 1)) return 0;
  return entry < 0 ? NAN : after[entry];
}

double JudgedColumn::truth(std::int64_t step) const {
  if (step >= end) return NAN;
  const std::int64_t entry = entries_before(step);
  if (entry == entries() || step_of(entry) != step) return idle.value_or(NAN);
  return is_observed(beliefs_[entry]) ? values[entry] : NAN;
}

}  // namespace halograph
