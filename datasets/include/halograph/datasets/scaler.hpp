#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace halograph {

/// Count, mean and spread of one feature's observed readings. Parts of the data add up.
struct Moments {
  std::int64_t count = 0;
  double mean = 0;
  double squares = 0;  ///< The sum of squared distances from the mean.

  void merge(const Moments& other);
};

/// Adds `[..., features]` readings to one Moments for each feature, skipping NaN.
void add_readings(std::vector<Moments>& features, std::span<const float> readings);
void add_readings(std::vector<Moments>& features, std::span<const double> readings);

/// Standardises each feature: (x - mean) / scale.
struct Scaler {
  std::vector<double> mean;
  std::vector<double> scale;  ///< The standard deviation, or 1 for a constant feature.

  [[nodiscard]] static Scaler from(const std::vector<Moments>& features);

  [[nodiscard]] float apply(float value, std::size_t feature) const {
    return static_cast<float>((value - mean[feature]) / scale[feature]);
  }
  [[nodiscard]] double undo(float value, std::size_t feature) const {
    return value * scale[feature] + mean[feature];
  }
};

}  // namespace halograph
