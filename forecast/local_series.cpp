#include "local_series.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

namespace halograph {

LocalSeries::LocalSeries(std::int64_t nodes, Channels channels, Scaler scaler, Cadence cadence,
                         std::int64_t start)
    : nodes_(nodes),
      channels_(channels),
      scaler_(std::move(scaler)),
      cadence_(std::move(cadence)),
      start_(start),
      cells_(nodes * features()) {}

void LocalSeries::append(std::vector<float> readings, std::int64_t steps) {
  const std::int64_t first = std::ssize(values_);
  if (first == 0) {
    values_ = std::move(readings);
  } else {
    values_.insert(values_.end(), readings.begin(), readings.end());
  }
  observed_.resize(values_.size(), 1);
  for (std::int64_t i = first; i < std::ssize(values_); ++i) {
    if (!std::isnan(values_[i])) continue;
    observed_[i] = 0;
    values_[i] =
        i < cells_ ? static_cast<float>(scaler_.mean[i % features()]) : values_[i - cells_];
  }
  steps_ += steps;
}

void LocalSeries::cut(std::int64_t steps) {
  steps_ = steps;
  values_.resize(steps * cells_);
  observed_.resize(values_.size());
}

std::int64_t LocalSeries::clock_shift(std::int64_t step) const {
  if (cadence_.zone.empty() || cadence_.spacing != Spacing::fixed) return 0;
  const auto offset = [&](std::int64_t time) { return cadence_.on_the_wall(time) - time; };
  return (offset(cadence_.advance(start_, step)) - offset(start_)) / cadence_.step;
}

std::array<float, Channels::harmonics> LocalSeries::harmonics(std::int64_t step) const {
  // Which of the calendar's angles, and its multiple.
  constexpr std::array<std::pair<std::size_t, int>, Channels::harmonics / 2> multiples = {
      {{0, 2}, {0, 3}, {0, 4}, {0, 6}, {0, 8}, {0, 12}, {1, 2}, {1, 3}}};
  const std::array<float, 4> time = calendar(step);
  std::array<float, Channels::harmonics> values{};
  auto* next = values.begin();
  for (const auto& [angle, times] : multiples) {
    const std::complex<double> turned =
        std::pow(std::complex<double>(time[2 * angle + 1], time[2 * angle]), times);
    *next++ = static_cast<float>(turned.imag());
    *next++ = static_cast<float>(turned.real());
  }
  return values;
}

void LocalSeries::write_signals(std::int64_t step, float* out, std::int64_t stride) const {
  const std::int64_t width = features();
  for (std::int64_t node = 0; node < nodes_; ++node, out += stride) {
    for (std::int64_t feature = 0; feature < width; ++feature) {
      out[feature] = scaler_.apply(latest(step, node * width + feature), feature);
      out[width + feature] = observed(step, node * width + feature) ? 1 : 0;
    }
  }
}

void LocalSeries::write_inputs(std::int64_t step, float* out) const {
  const std::int64_t channels = channels_.inputs();
  write_signals(step, out, channels);
  const std::array<float, 4> time = calendar(step);
  for (std::int64_t node = 0; node < nodes_; ++node) {
    std::copy(time.begin(), time.end(), out + node * channels + 2 * features());
  }
}

void LocalSeries::write_targets(std::int64_t step, float* out) const {
  const std::int64_t width = features();
  for (std::int64_t node = 0; node < nodes_; ++node) {
    for (std::int64_t ahead = step + 1; ahead <= step + channels_.horizon; ++ahead) {
      for (std::int64_t feature = 0; feature < channels_.targets; ++feature) {
        const std::int64_t cell = node * width + feature;
        *out++ =
            observed(ahead, cell) ? scaler_.apply(latest(ahead, cell), feature) : std::nanf("");
      }
    }
  }
}

void LocalSeries::write_ahead(std::int64_t step, float* out) const {
  const auto first = harmonics(step + 1);
  std::vector<std::array<float, 4>> times;
  for (std::int64_t i = 1; i <= channels_.horizon; ++i) times.push_back(calendar(step + i));
  const std::int64_t known = channels_.known;
  for (std::int64_t node = 0; node < nodes_; ++node) {
    out = std::copy(first.begin(), first.end(), out);
    for (std::int64_t i = 0; i < channels_.horizon; ++i, out += 2 * known) {
      out = std::copy(times[i].begin(), times[i].end(), out);
      const std::int64_t at = step + 1 + i;
      for (std::int64_t k = 0; k < known; ++k) {
        const std::int64_t feature = features() - known + k;
        const std::int64_t cell = node * features() + feature;
        out[k] = at < steps_ ? scaler_.apply(latest(at, cell), feature) : 0;
        out[known + k] = observed(at, cell) ? 1 : 0;
      }
    }
  }
}

}  // namespace halograph
