#pragma once

#include <halograph/kernels/forecast_kernels.hpp>
#include <halograph/tasks/forecast/metrics.hpp>

namespace halograph {

using kernels::add_error;

/// The errors of some forecasts, each of `outputs` values.
struct ScoreSums {
  // The forecasters: the model, and then each baseline.
  static constexpr std::int64_t model = 0;
  static constexpr std::int64_t last_value = 1;
  static constexpr std::int64_t average = 2;
  static constexpr std::int64_t seasonal = 3;
  static constexpr std::int64_t resting = 4;
  static constexpr std::int64_t forecasters = 5;

  ScoreSums(std::int64_t output_count, const std::vector<double>& levels)
      : outputs(output_count), errors(forecasters * outputs) {
    quantiles.reserve(levels.size());
    for (const double level : levels) quantiles.push_back({level});
  }

  [[nodiscard]] Errors& of(std::int64_t forecaster, std::int64_t output) {
    return errors[forecaster * outputs + output];
  }
  [[nodiscard]] Errors overall(std::int64_t forecaster) const {
    Errors all;
    for (std::int64_t i = 0; i < outputs; ++i) all.merge(errors[forecaster * outputs + i]);
    return all;
  }

  /// The outputs of `other` are every `stride`-th of these, from `first` on.
  void merge(const ScoreSums& other, std::int64_t first = 0, std::int64_t stride = 1) {
    for (std::int64_t who = 0; who < forecasters; ++who) {
      for (std::int64_t i = 0; i < other.outputs; ++i)
        of(who, first + i * stride).merge(other.errors[who * other.outputs + i]);
    }
    for (std::size_t k = 0; k < quantiles.size(); ++k) quantiles[k].merge(other.quantiles[k]);
    absurd += other.absurd;
  }

  std::int64_t outputs;
  std::vector<Errors> errors;
  std::vector<QuantileScore> quantiles;
  std::int64_t absurd = 0;    ///< The readings that were left out.
  std::int64_t restless = 0;  ///< Of one cell: the targets that are not the resting value.
};

}  // namespace halograph
