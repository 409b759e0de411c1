#include <algorithm>
#include <cmath>

#include <halograph/forecast/metrics.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {
namespace {

std::optional<double> mean(double sum, std::int64_t count) {
  if (count == 0) return std::nullopt;
  return sum / static_cast<double>(count);
}

}  // namespace

void Errors::add(double prediction, double target) {
  const double error = std::abs(prediction - target);
  ++count;
  absolute += error;
  squared += error * error;
  if (target == 0) return;
  ++nonzero;
  relative += error / std::abs(target);
}

void Errors::merge(const Errors& other) {
  count += other.count;
  nonzero += other.nonzero;
  absolute += other.absolute;
  squared += other.squared;
  relative += other.relative;
}

std::optional<double> Errors::mae() const { return mean(absolute, count); }

std::optional<double> Errors::rmse() const {
  const std::optional<double> square = mean(squared, count);
  return square ? std::optional(std::sqrt(*square)) : std::nullopt;
}

std::optional<double> Errors::mape() const { return mean(100 * relative, nonzero); }

Errors Scores::overall() const {
  Errors all;
  for (const Errors& step : by_horizon) all.merge(step);
  return all;
}

std::string Baseline::label() const {
  std::string words = name;
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

const Scores& Evaluation::baseline(const std::string& name) const {
  std::string known;
  for (const Baseline& candidate : baselines) {
    if (candidate.name == name) return candidate.scores;
    known += (known.empty() ? "" : ", ") + candidate.name;
  }
  throw Error("there is no baseline '" + name + "': the baselines are " + known);
}

}  // namespace halograph
