#pragma once

#include <halograph/forecast/trained_model.hpp>

#include "local_series.hpp"

/// From a model's predictions to a forecast, and back to its next inputs.
namespace halograph {

/// `[nodes, blocks, horizon, targets]`, standardised, to `[horizon, nodes, blocks, targets]` in the
/// data's units.
[[nodiscard]] std::vector<double> in_data_units(const std::vector<float>& predicted,
                                                const Scaler& scaler, const Channels& channels);

/// This shard's readings for a horizon from `origin` on: the forecasts, and what `given` knows.
[[nodiscard]] std::vector<float> next_readings(const std::vector<double>& forecasts,
                                               const Placement& placement, const LocalSeries& given,
                                               std::int64_t origin);

/// The targets, and then such as `speed_q0.1` for each quantile.
[[nodiscard]] std::vector<std::string> forecast_columns(const TrainedModel& model);

/// The steps that a model goes through to forecast `steps`.
[[nodiscard]] inline std::int64_t whole_horizons(std::int64_t steps, const Channels& channels) {
  return (steps + channels.horizon - 1) / channels.horizon * channels.horizon;
}

}  // namespace halograph
