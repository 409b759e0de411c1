#include <cmath>

#include <halograph/datasets/moments.hpp>
#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/kernels/error.hpp>

namespace halograph {

void Moments::merge(const Moments& other) {
  if (other.count == 0) return;
  const double gap = other.mean - mean;
  const double share = static_cast<double>(other.count) / static_cast<double>(count + other.count);
  squares += other.squares + gap * gap * static_cast<double>(count) * share;
  mean += gap * share;
  count += other.count;
}

namespace {

void require_fixed(const Scaler& scaler) {
  if (scaler.fixed()) return;
  throw Error(
      "this scaler gives each node its own units in each window: convert a prediction with "
      "Windows::in_data_units");
}

template <class T>
void add_each(std::vector<Moments>& features, std::span<const T> readings) {
  for (std::size_t feature = 0; feature < features.size(); ++feature) {
    const auto each = [&](const auto& visit) {
      for (std::size_t i = feature; i < readings.size(); i += features.size()) {
        if (!std::isnan(readings[i])) visit(static_cast<double>(readings[i]));
      }
    };
    Moments part;
    each([&](double value) {
      part.mean += value;
      ++part.count;
    });
    if (part.count == 0) continue;
    part.mean /= static_cast<double>(part.count);
    each([&](double value) { part.squares += (value - part.mean) * (value - part.mean); });
    features[feature].merge(part);
  }
}

}  // namespace

void add_readings(std::vector<Moments>& features, std::span<const float> readings) {
  add_each(features, readings);
}

void add_readings(std::vector<Moments>& features, std::span<const double> readings) {
  add_each(features, readings);
}

void add_readings(std::vector<Moments>& features, const Readings& readings, Range steps) {
  for (const Range block : readings.blocks(steps)) {
    std::visit([&](const auto& values) { add_readings(features, values); },
               readings.sparse() ? readings.listed(block).values : readings.read_steps(block));
  }
  if (std::isnan(readings.unlisted())) return;
  const std::int64_t others = steps.size() * readings.nodes() - readings.count_listed(steps);
  for (Moments& feature : features) feature.merge({others, readings.unlisted()});
}

Scaler Scaler::from(const std::vector<Moments>& moments) {
  Scaler scaler;
  for (const Moments& feature : moments) {
    const double deviation =
        feature.count > 0 ? std::sqrt(feature.squares / static_cast<double>(feature.count)) : 0;
    scaler.mean.push_back(feature.mean);
    // Anything smaller is rounding in the sums.
    scaler.scale.push_back(deviation > 1e-10 * std::abs(feature.mean) ? deviation : 1);
  }
  return scaler;
}

Scaler Scaler::standard(const Dataset& dataset) {
  dataset.validate();
  require_signals(dataset);
  std::vector<Moments> moments(dataset.features.size());
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i)
    add_readings(moments, dataset.sequences[i].readings, steps_in(dataset, i, Part::train));
  return from(moments);
}

float Scaler::apply(float value, std::size_t feature) const {
  require_fixed(*this);
  return static_cast<float>((value - mean.at(feature)) / scale.at(feature));
}

double Scaler::undo(float value, std::size_t feature) const {
  require_fixed(*this);
  return value * scale.at(feature) + mean.at(feature);
}

}  // namespace halograph
