#include "forecast/scores/baselines.hpp"

#include <algorithm>
#include <map>

#include "forecast/series/node_profiles.hpp"

namespace halograph {
namespace {

/// Adds the errors of `times` forecasts of a target of 0, but does not count them.
void add_misses(Errors& errors, double forecast, std::int64_t times = 1) {
  errors.absolute += static_cast<double>(times) * std::abs(forecast);
  errors.squared += static_cast<double>(times) * forecast * forecast;
}

Seasons seasons_of(const SeriesReader& reader, std::size_t sequence, std::int64_t training_steps,
                   std::int64_t period) {
  const Cadence& cadence = reader.dataset().cadence;
  const Sequence& own = reader.dataset().sequences[sequence];
  const std::vector<int>& given = reader.options().season;
  return {cadence,
          own.start,
          own.steps(),
          Seasons::length(cadence, given),
          period > 0 ? period : Seasons::period(cadence, training_steps, given),
          own.start};
}

}  // namespace

/// One cell's mean in each slot of the training part.
class Baselines::Averages {
 public:
  Averages(const Baselines& rules, const JudgedColumn& column) : all_slots_(!column.idle) {
    const std::int64_t entries = column.entries_before(rules.training_steps_);
    const auto slot_of = [&](std::int64_t entry) {
      return rules.seasons_.slot_of(column.step_of(entry));
    };
    if (!all_slots_) {
      slots_ = rules.empty_slots_;
      for (std::int64_t entry = 0; entry < entries; ++entry) slots_.push_back(slot_of(entry));
      std::ranges::sort(slots_);
      slots_.erase(std::unique(slots_.begin(), slots_.end()), slots_.end());
    }
    means_.resize(all_slots_ ? rules.seasons_.period() : slots_.size());
    // With idle steps of 0, each step counts until an entry shows that it has no reading.
    const std::int64_t counted = column.idle_is_observed() ? 1 : 0;
    std::vector<std::int64_t> counts(means_.size());
    for (std::size_t i = 0; counted > 0 && i < slots_.size(); ++i)
      counts[i] = rules.slot_steps_[slots_[i]];
    std::int64_t count = counted * rules.training_steps_;
    double total = 0;
    for (std::int64_t entry = 0; entry < entries; ++entry) {
      const std::int64_t i = index_of(slot_of(entry));
      const std::int64_t observed = is_observed(column.belief(entry)) ? 1 : 0;
      counts[i] += observed - counted;
      count += observed - counted;
      if (observed == 0) continue;
      means_[i] += column.values[entry];
      total += column.values[entry];
    }
    const double overall = count > 0 ? total / static_cast<double>(count)
                                     : rules.reader_.scaler().mean[column.feature];
    for (std::size_t i = 0; i < means_.size(); ++i)
      means_[i] = counts[i] > 0 ? means_[i] / static_cast<double>(counts[i]) : overall;
    other_ = counted > 0 ? 0 : overall;
  }

  /// Of a column with idle steps: the slots that have a mean of their own.
  [[nodiscard]] const std::vector<std::int64_t>& slots() const { return slots_; }
  /// A slot's place among those, or -1.
  [[nodiscard]] std::int64_t index_of(std::int64_t slot) const {
    if (all_slots_) return slot;
    const auto found = std::ranges::lower_bound(slots_, slot);
    return found != slots_.end() && *found == slot ? found - slots_.begin() : -1;
  }
  [[nodiscard]] double operator()(std::int64_t slot) const {
    const std::int64_t i = index_of(slot);
    return i < 0 ? other_ : means_[i];
  }

 private:
  bool all_slots_;
  std::vector<std::int64_t> slots_;
  std::vector<double> means_;
  double other_ = 0;
};

bool Baselines::reach_a_season(const SeriesReader& reader, Part part) {
  const Dataset& dataset = reader.dataset();
  const WindowSize size = reader.options().size;
  const std::int64_t season = Seasons::length(dataset.cadence, reader.options().season);
  std::int64_t all = 0;
  std::int64_t early = 0;
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    const Range origins = origins_in(dataset, i, part, size);
    all += origins.size();
    early += std::clamp<std::int64_t>(season - origins.begin, 0, origins.size());
  }
  // The first few forecasts of an independent sequence may fall back on the last value.
  return season > 0 && 20 * early <= all;
}

std::vector<double> Baselines::resting_values(const SeriesReader& reader) {
  std::vector<double> values(reader.channels().targets);
  // Idle steps of 0 are scored in closed form, for which the value must be 0.
  if (reader.options().idle == 0.0) return values;
  for (std::size_t target = 0; target < values.size(); ++target) {
    std::map<double, std::int64_t> nodes_at;
    std::int64_t nodes = 0;
    each_profiles(reader.scaler(), [&](std::span<const Profile> profiles) {
      for (std::size_t i = target; i < profiles.size(); i += reader.channels().features) {
        const Profile& own = profiles[i];
        if (own.count == 0) continue;
        ++nodes;
        const double rest = own.range.width() == 0 ? own.centre : own.rest;
        if (std::isfinite(rest)) ++nodes_at[rest];
      }
    });
    for (const auto& [value, count] : nodes_at) {
      if (2 * count > nodes) values[target] = value;
    }
  }
  return values;
}

double Baselines::at_rest(const SeriesReader& reader, const JudgedColumn& column,
                          std::int64_t origin) {
  double value = column.believed_before(origin);
  if (std::isnan(value)) value = reader.scaler().mean[column.feature];
  const std::optional<Extent>& bounds = reader.options().bounds;
  return bounds ? std::clamp(value, bounds->low, bounds->high) : value;
}

Baselines::Baselines(const SeriesReader& reader, std::size_t sequence, Part part,
                     std::vector<double> levels, std::vector<double> resting, std::int64_t period)
    : reader_(reader),
      levels_(std::move(levels)),
      resting_(std::move(resting)),
      size_(reader.options().size),
      origins_(origins_in(reader.dataset(), sequence, part, size_)),
      steps_{origins_.begin, std::min(origins_.end - 1 + size_.horizon,
                                      reader.dataset().sequences[sequence].steps())},
      training_steps_(steps_in(reader.dataset(), sequence, Part::train).size()),
      seasons_(seasons_of(reader, sequence, training_steps_, period)) {
  if (reader.options().idle != 0.0) return;
  slot_steps_.resize(seasons_.period());
  for (std::int64_t step = 0; step < training_steps_; ++step) ++slot_steps_[seasons_.slot_of(step)];
  for (std::int64_t slot = 0; slot < seasons_.period(); ++slot) {
    if (slot_steps_[slot] == 0) empty_slots_.push_back(slot);
  }
  slot_cases_.resize(seasons_.period() * size_.horizon);
  repeated_in_.resize(steps_.end);
  for (auto step = static_cast<std::int32_t>(steps_.begin); step < steps_.end; ++step) {
    const Range aheads = aheads_of(step);
    for (auto ahead = static_cast<std::int32_t>(aheads.begin); ahead < aheads.end; ++ahead) {
      ++slot_cases_[seasons_.slot_of(step) * size_.horizon + ahead];
      repeated_in_[seasons_.a_season_before(step, step - ahead)].push_back({step, ahead});
    }
  }
}

Range Baselines::aheads_of(std::int64_t step) const {
  return {std::max<std::int64_t>(step - origins_.end + 1, 0),
          std::min<std::int64_t>(step - origins_.begin + 1, size_.horizon)};
}

double Baselines::latest_before(const JudgedColumn& column, std::int64_t origin) const {
  const double value = column.latest_before(origin);
  return std::isnan(value) ? reader_.scaler().mean[column.feature] : value;
}

/// Most rules forecast a step alike from each origin, so its error is found once for all of them.
void Baselines::add_entries(const JudgedColumn& column, const Averages& averages,
                            ScoreSums& sums) const {
  std::array<Errors, ScoreSums::forecasters> at_every_ahead{};
  const std::int64_t end = column.entries_before(steps_.end);
  for (std::int64_t entry = column.entries_before(steps_.begin); entry < end; ++entry) {
    if (column.belief(entry) == Belief::absurd) ++sums.absurd;
    if (!is_observed(column.belief(entry))) continue;
    const std::int64_t step = column.step_of(entry);
    const double truth = column.values[entry];
    const Range aheads = aheads_of(step);
    const auto add_each = [&](std::int64_t rule, const auto& forecast_from) {
      for (std::int64_t ahead = aheads.begin; ahead < aheads.end; ++ahead)
        add_error(sums.of(rule, ahead), forecast_from(step - ahead), truth);
    };
    const auto add_alike = [&](std::int64_t rule, double forecast) {
      if (aheads.size() == size_.horizon) return add_error(at_every_ahead[rule], forecast, truth);
      add_each(rule, [forecast](std::int64_t /*origin*/) { return forecast; });
    };
    add_each(ScoreSums::last_value,
             [&](std::int64_t origin) { return latest_before(column, origin); });
    add_alike(ScoreSums::average, averages(seasons_.slot_of(step)));
    add_alike(ScoreSums::resting, resting_[column.feature]);
    if (truth != resting_[column.feature]) sums.restless += aheads.size();
    const std::int64_t repeated = seasons_.a_season_before(step, step - aheads.begin);
    if (repeated <= step - aheads.end) {
      add_alike(ScoreSums::seasonal, latest_before(column, repeated + 1));
      continue;
    }
    add_each(ScoreSums::seasonal, [&](std::int64_t origin) {
      return latest_before(column, seasons_.a_season_before(step, origin) + 1);
    });
  }
  for (std::int64_t rule = ScoreSums::average; rule < ScoreSums::forecasters; ++rule) {
    for (std::int64_t ahead = 0; ahead < size_.horizon; ++ahead)
      sums.of(rule, ahead).merge(at_every_ahead[rule]);
  }
}

/// Each rule forecasts 0 too, unless it repeats an entry or has a mean from some.
void Baselines::add_idle_steps(const JudgedColumn& column, const Averages& averages,
                               ScoreSums& sums) const {
  const std::int64_t horizon = size_.horizon;
  const auto is_idle = [&](std::int64_t step) {
    return step < steps_.end && !std::ranges::binary_search(column.steps, step);
  };
  std::vector<std::int64_t> active_cases(averages.slots().size() * horizon);
  for (std::int64_t entry = 0; entry < column.entries_before(steps_.end); ++entry) {
    const std::int64_t step = column.steps[entry];
    const double value = latest_before(column, step + 1);
    const bool ends_window = step + 1 >= origins_.begin && step + 1 < origins_.end;
    for (std::int64_t ahead = 0; ends_window && ahead < horizon; ++ahead) {
      if (is_idle(step + 1 + ahead)) add_misses(sums.of(ScoreSums::last_value, ahead), value);
    }
    for (const Case& one : repeated_in_[step]) {
      if (is_idle(one.step)) add_misses(sums.of(ScoreSums::seasonal, one.ahead), value);
    }
    const std::int64_t slot = averages.index_of(seasons_.slot_of(step));
    const Range aheads = aheads_of(step);
    for (std::int64_t ahead = aheads.begin; slot >= 0 && ahead < aheads.end; ++ahead)
      ++active_cases[slot * horizon + ahead];
  }
  auto active = active_cases.begin();
  for (const std::int64_t slot : averages.slots()) {
    const double mean = averages(slot);
    for (std::int64_t ahead = 0; ahead < horizon; ++ahead)
      add_misses(sums.of(ScoreSums::average, ahead), mean,
                 slot_cases_[slot * horizon + ahead] - *active++);
  }
  for (std::int64_t ahead = 0; ahead < horizon; ++ahead) {
    const std::int64_t first = std::min(origins_.begin + ahead, steps_.end);
    const std::int64_t end = std::min(origins_.end + ahead, steps_.end);
    const std::int64_t entries = column.entries_before(end) - column.entries_before(first);
    for (std::int64_t rule = ScoreSums::last_value; rule < ScoreSums::forecasters; ++rule)
      sums.of(rule, ahead).count += end - first - entries;
  }
}

/// Goes through each run of origins at which the node has been idle for a window.
void Baselines::add_rest(const JudgedColumn& column, ScoreSums& sums) const {
  const std::int64_t has_interval = levels_.size() > 1 ? 1 : 0;
  const auto add_run = [&](Range origins) {
    const double forecast = at_rest(reader_, column, origins.begin);
    for (std::int64_t ahead = 0; ahead < size_.horizon; ++ahead) {
      const Range steps{std::min(origins.begin + ahead, steps_.end),
                        std::min(origins.end + ahead, steps_.end)};
      const Range entries{column.entries_before(steps.begin), column.entries_before(steps.end)};
      for (std::int64_t entry = entries.begin; entry < entries.end; ++entry) {
        if (!is_observed(column.belief(entry))) continue;
        sums.of(ScoreSums::model, ahead).add(forecast, column.values[entry]);
        for (QuantileScore& quantile : sums.quantiles) quantile.add(forecast, column.values[entry]);
        if (forecast == column.values[entry])
          sums.of(ScoreSums::model, ahead).covered += has_interval;
      }
      const std::int64_t zeros = column.idle_is_observed() ? steps.size() - entries.size() : 0;
      add_misses(sums.of(ScoreSums::model, ahead), forecast, zeros);
      sums.of(ScoreSums::model, ahead).count += zeros;
      if (forecast == 0) sums.of(ScoreSums::model, ahead).covered += has_interval * zeros;
      for (QuantileScore& quantile : sums.quantiles) {
        QuantileScore one{quantile.level};
        one.add(forecast, 0);
        quantile.merge({one.level, zeros, zeros * one.below,
                        static_cast<double>(zeros) * one.pinball, zeros * one.level_with});
      }
    }
  };
  std::int64_t first = origins_.begin;
  for (std::int64_t entry = column.entries_before(first - size_.window); first < origins_.end;
       ++entry) {
    const std::int64_t step = entry < column.entries() ? column.steps[entry] : origins_.end;
    if (step >= first) add_run({first, std::min(step + 1, origins_.end)});
    first = std::max(first, step + size_.window + 1);
  }
}

std::vector<double> Baselines::averages(const JudgedColumn& column) const {
  const Averages averages(*this, column);
  std::vector<double> all(seasons_.period());
  for (std::int64_t slot = 0; slot < std::ssize(all); ++slot) all[slot] = averages(slot);
  return all;
}

std::vector<double> Baselines::distances(const JudgedColumn& column,
                                         std::span<const double> averages) const {
  std::vector<double> all(training_steps_);
  for (std::int64_t step = 0; step < training_steps_; ++step)
    all[step] = column.truth(step) - averages[seasons_.slot_of(step)];
  return all;
}

ScoreSums Baselines::score(const JudgedColumn& column) const {
  ScoreSums sums(size_.horizon, levels_);
  const Averages averages(*this, column);
  add_entries(column, averages, sums);
  if (column.idle_is_observed()) add_idle_steps(column, averages, sums);
  if (column.idle) add_rest(column, sums);
  return sums;
}

}  // namespace halograph
