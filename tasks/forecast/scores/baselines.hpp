#pragma once

#include "forecast/scores/seasons.hpp"
#include "forecast/scores/sums.hpp"
#include "forecast/series/series_reader.hpp"

namespace halograph {

/// Scores the rules that need no model on one part of one sequence, a cell at a time. They are the
/// baselines, and what stands in for the model where a node is idle throughout a window.
///
/// Idle steps of 0 are scored in closed form, so a cell costs what its entries do.
class Baselines {
 public:
  /// Whether the part's forecasts have a season behind them, as `seasonal_naive` needs.
  [[nodiscard]] static bool reach_a_season(const SeriesReader& reader, Part part);
  /// For each target: the value at which over half of the nodes rested in training, or else 0.
  [[nodiscard]] static std::vector<double> resting_values(const SeriesReader& reader);
  /// The forecast from `origin` for a node that is idle before it.
  [[nodiscard]] static double at_rest(const SeriesReader& reader, const JudgedColumn& column,
                                      std::int64_t origin);

  /// A `period` takes the place of that of the historical averages.
  Baselines(const SeriesReader& reader, std::size_t sequence, Part part, std::vector<double> levels,
            std::vector<double> resting, std::int64_t period = 0);

  /// The steps that are forecast.
  [[nodiscard]] Range steps() const { return steps_; }
  /// An output is a step of the horizon. Any thread may call it.
  [[nodiscard]] ScoreSums score(const JudgedColumn& column) const;
  /// The historical average in each slot.
  [[nodiscard]] std::vector<double> averages(const JudgedColumn& column) const;
  /// How far each reading of the training part lies above its slot's average, or NaN.
  [[nodiscard]] std::vector<double> distances(const JudgedColumn& column,
                                              std::span<const double> averages) const;

 private:
  class Averages;
  /// One forecast of one step.
  struct Case {
    std::int32_t step = 0;
    std::int32_t ahead = 0;
  };

  /// The steps of the horizon at which `step` is forecast.
  [[nodiscard]] Range aheads_of(std::int64_t step) const;
  /// The last reading before `origin`, or the training mean.
  [[nodiscard]] double latest_before(const JudgedColumn& column, std::int64_t origin) const;
  void add_entries(const JudgedColumn& column, const Averages& averages, ScoreSums& sums) const;
  void add_idle_steps(const JudgedColumn& column, const Averages& averages, ScoreSums& sums) const;
  void add_rest(const JudgedColumn& column, ScoreSums& sums) const;

  const SeriesReader& reader_;
  std::vector<double> levels_;
  std::vector<double> resting_;
  WindowSize size_;
  Range origins_;
  Range steps_;
  std::int64_t training_steps_;
  Seasons seasons_;
  // The rest is for idle steps of 0.
  std::vector<std::int64_t> slot_steps_;   ///< The training steps in each slot.
  std::vector<std::int64_t> empty_slots_;  ///< Those that have none.
  std::vector<std::int64_t> slot_cases_;   ///< `[period, horizon]`
  /// The cases in which the seasonal rule repeats each step.
  std::vector<std::vector<Case>> repeated_in_;
};

}  // namespace halograph
