#include "rollout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace halograph {

std::vector<double> in_data_units(const std::vector<float>& predicted, const Scaler& scaler,
                                  const Channels& channels) {
  const std::int64_t targets = channels.targets;
  const std::int64_t rows = std::ssize(predicted) / channels.outputs();
  std::vector<double> values(predicted.size());
  for (std::int64_t i = 0; i < std::ssize(predicted); ++i) {
    const double value = scaler.undo(predicted[i], i % targets);
    if (!std::isfinite(value)) throw Error("the model's forecast is not a finite number");
    values[(i / targets % channels.horizon * rows + i / channels.outputs()) * targets +
           i % targets] = value;
  }
  return values;
}

std::vector<float> next_readings(const std::vector<double>& forecasts, const Placement& placement,
                                 const LocalSeries& given, std::int64_t origin) {
  const Channels& channels = given.channels();
  const std::int64_t nodes = placement.partition().nodes();
  const std::int64_t width =
      std::ssize(forecasts) / std::max<std::int64_t>(channels.horizon * nodes, 1);
  std::vector<float> mine;
  for (std::int64_t step = 0; step < channels.horizon; ++step) {
    std::int64_t cell = 0;
    for (const NodeId node : placement.nodes()) {
      const auto row = forecasts.begin() + (step * nodes + number(node)) * width;
      mine.insert(mine.end(), row, row + channels.targets);
      for (std::int64_t feature = channels.targets; feature < channels.features; ++feature) {
        const bool known = feature >= channels.features - channels.known &&
                           given.observed(origin + step, cell + feature);
        mine.push_back(known ? given.latest(origin + step, cell + feature) : std::nanf(""));
      }
      cell += channels.features;
    }
  }
  return mine;
}

std::vector<std::string> forecast_columns(const TrainedModel& model) {
  std::vector<std::string> columns = model.targets();
  const std::int64_t targets = std::ssize(columns);
  for (const double level : model.settings.quantiles) {
    for (std::int64_t i = 0; i < targets; ++i)
      columns.push_back(fmt::format("{}_q{}", columns[i], level));
  }
  return columns;
}

}  // namespace halograph
