#include "forecast/scores/baselines.hpp"

#include <algorithm>

namespace halograph {
namespace {

/// In steps, or 0.
std::int64_t season_of(const Cadence& cadence) {
  if (cadence.clock == Clock::index) return 0;
  const auto steps_in = [&](std::int64_t span) {
    return span > cadence.step && span % cadence.step == 0 ? span / cadence.step : 0;
  };
  if (cadence.spacing != Spacing::fixed) return steps_in(12);
  for (const int days : {1, 7, 364}) {
    if (const std::int64_t steps = steps_in(days * microseconds_a_day)) return steps;
  }
  return 0;
}

std::int64_t clock_shift(const LocalSeries& series, std::int64_t step) {
  const Cadence& cadence = series.cadence();
  if (cadence.zone.empty() || cadence.spacing != Spacing::fixed) return 0;
  const auto offset = [&](std::int64_t time) { return cadence.on_the_wall(time) - time; };
  return (offset(series.time_of(step)) - offset(series.time_of(0))) / cadence.step;
}

}  // namespace

std::vector<std::string> Baselines::names(const Dataset& dataset, Part part, WindowSize size) {
  const std::int64_t season = season_of(dataset.cadence);
  std::int64_t all = 0;
  std::int64_t early = 0;
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    const Range origins = origins_in(dataset, i, part, size);
    all += origins.size();
    early += std::clamp<std::int64_t>(season - origins.begin, 0, origins.size());
  }
  // The first few forecasts of an independent sequence may fall back on the last value.
  if (season == 0 || 20 * early > all) return {"last_value", "historical_average"};
  return {"last_value", "historical_average", "seasonal_naive"};
}

Baselines::Baselines(const LocalSeries& series, const Scaler& scaler, std::int64_t training_steps)
    : series_(series),
      scaler_(scaler),
      season_(season_of(series.cadence())),
      period_(season_ > 0 && season_ <= training_steps ? season_ : 1) {
  const Cadence& cadence = series.cadence();
  // Given three weeks, weekdays are kept apart.
  const bool daily =
      cadence.spacing == Spacing::fixed && period_ * cadence.step == microseconds_a_day;
  if (daily && training_steps >= 21 * period_) period_ *= 7;
  for (std::int64_t step = 0; step < series.steps(); ++step)
    shifts_.push_back(clock_shift(series, step));

  const std::int64_t cells = series.nodes() * series.features();
  averages_.resize(period_ * cells);
  std::vector<std::pair<double, double>> sums(period_);
  for (std::int64_t cell = 0; cell < cells; ++cell) {
    std::fill(sums.begin(), sums.end(), std::pair(0.0, 0.0));
    std::pair<double, double> all;
    for (std::int64_t step = 0; step < training_steps; ++step) {
      if (!series.observed(step, cell)) continue;
      for (auto* sum : {&all, &sums[slot_of(step)]})
        *sum = {sum->first + series.latest(step, cell), sum->second + 1};
    }
    const double overall =
        all.second > 0 ? all.first / all.second : scaler.mean[cell % series.features()];
    for (std::int64_t slot = 0; slot < period_; ++slot) {
      const auto [total, count] = sums[slot];
      averages_[slot * cells + cell] = count > 0 ? total / count : overall;
    }
  }
}

double Baselines::latest(std::int64_t step, std::int64_t cell) const {
  const double value = series_.latest(step, cell);
  return std::isnan(value) ? scaler_.mean[cell % series_.features()] : value;
}

std::int64_t Baselines::slot_of(std::int64_t step) const {
  return (step + shifts_[step] + period_) % period_;
}

std::int64_t Baselines::a_season_before(std::int64_t step, std::int64_t origin) const {
  for (std::int64_t near = step - season_; season_ > 0 && near >= 0; near -= season_) {
    const std::int64_t same = near + shifts_[step] - shifts_[near];
    if (same >= 0 && same < origin) return same;
  }
  return origin - 1;
}

std::array<double, 3> Baselines::operator()(std::int64_t origin, std::int64_t ahead,
                                            std::int64_t cell) const {
  const std::int64_t step = origin + ahead;
  return {latest(origin - 1, cell),
          averages_[slot_of(step) * series_.nodes() * series_.features() + cell],
          latest(a_season_before(step, origin), cell)};
}

}  // namespace halograph
