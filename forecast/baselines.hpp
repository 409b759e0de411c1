#pragma once

#include "local_series.hpp"

namespace halograph {

/// Forecasts of one series by rules that need no model.
///
/// A season is a day for steps within a day, a week for daily steps, and a year for weekly or
/// monthly ones. Step numbers have none.
class Baselines {
 public:
  /// `last_value`, `historical_average` and, where there is a season, `seasonal_naive`.
  [[nodiscard]] static std::vector<std::string> names(const Cadence& cadence);

  /// The series' first `training_steps` are in the training part.
  Baselines(const LocalSeries& series, const Scaler& scaler, const Cadence& cadence,
            std::int64_t training_steps);

  /// Each rule's forecast of step `origin + ahead` from the steps before `origin`, in that order.
  [[nodiscard]] std::array<double, 3> operator()(std::int64_t origin, std::int64_t ahead,
                                                 std::int64_t cell) const;

 private:
  [[nodiscard]] std::int64_t slot_of(std::int64_t step) const;
  /// The latest step before `origin` at the same point of the season as `step`, or else `origin -
  /// 1`.
  [[nodiscard]] std::int64_t a_season_before(std::int64_t step, std::int64_t origin) const;

  const LocalSeries& series_;
  std::int64_t season_;
  std::int64_t period_;               ///< Of the averages.
  std::vector<std::int64_t> shifts_;  ///< Each step's `clock_shift`.
  std::vector<float> averages_;       ///< `[period, cells]`
};

}  // namespace halograph
