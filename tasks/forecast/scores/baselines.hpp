#pragma once

#include "forecast/windows/local_series.hpp"

namespace halograph {

/// Forecasts of one series by rules that need no model.
///
/// A season is a day for steps within a day, a week for daily steps, and a year for weekly or
/// monthly ones. Step numbers have none.
class Baselines {
 public:
  /// `last_value`, `historical_average` and, where the part's forecasts have a season behind them,
  /// `seasonal_naive`.
  [[nodiscard]] static std::vector<std::string> names(const Dataset& dataset, Part part,
                                                      WindowSize size);

  /// The series' first `training_steps` are in the training part.
  Baselines(const LocalSeries& series, const Scaler& scaler, std::int64_t training_steps);

  /// Each rule's forecast of step `origin + ahead` from the steps before `origin`, in that order.
  [[nodiscard]] std::array<double, 3> operator()(std::int64_t origin, std::int64_t ahead,
                                                 std::int64_t cell) const;

 private:
  [[nodiscard]] std::int64_t slot_of(std::int64_t step) const;
  /// The latest step before `origin` at the same point of the season as `step`, or else `origin -
  /// 1`.
  [[nodiscard]] std::int64_t a_season_before(std::int64_t step, std::int64_t origin) const;

  /// The last reading at or before `step`, or the training mean.
  [[nodiscard]] double latest(std::int64_t step, std::int64_t cell) const;

  const LocalSeries& series_;
  const Scaler& scaler_;
  std::int64_t season_;
  std::int64_t period_;               ///< Of the averages.
  std::vector<std::int64_t> shifts_;  ///< The whole steps by which the clocks have gone forward.
  std::vector<double> averages_;      ///< `[period, cells]`
};

}  // namespace halograph
