#include "impute/tracks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <halograph/datasets/names.hpp>
#include <halograph/datasets/split.hpp>

namespace halograph {
namespace {

/// A node with fewer readings takes the units of all nodes.
constexpr double fewest_readings = 8;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    sum += value;
    ++count;
  }
  [[nodiscard]] double value() const { return count > 0 ? sum / count : 0; }
};

/// Calls `visit(step, track, reading)` for the readings of some steps, in order of time.
template <class Visit>
void each_reading(const Sequence& sequence, Range steps, const Visit& visit) {
  const std::int64_t tracks = sequence.nodes() * sequence.readings.features();
  if (steps.size() == 0) return;
  for (const Range block : sequence.readings.blocks(steps)) {
    const std::vector<double> values = reals_as<double>(sequence.readings.read_steps(block));
    auto value = values.begin();
    for (std::int64_t step = block.begin; step < block.end; ++step) {
      for (std::int64_t track = 0; track < tracks; ++track, ++value) {
        if (!std::isnan(*value)) visit(step, track, *value);
      }
    }
  }
}

}  // namespace

ImputerUnits fit_units(const Dataset& dataset) {
  const std::int64_t features = std::ssize(dataset.features);
  const std::int64_t pooled = dataset.independent ? 0 : dataset.nodes() * features;
  const auto in_training = [&](const auto& visit) {
    for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
      each_reading(dataset.sequences[i], steps_in(dataset, i, Part::train),
                   [&](std::int64_t /*step*/, std::int64_t track, double reading) {
                     if (pooled > 0) visit(track, reading);
                     visit(pooled + track % features, reading);
                   });
    }
  };
  std::vector<Mean> levels(pooled + features);
  std::vector<Mean> spreads(levels.size());
  ImputerUnits units{.lowest = std::vector<double>(features, HUGE_VAL)};
  in_training([&](std::int64_t row, double reading) {
    levels[row].add(reading);
    if (row >= pooled) units.lowest[row - pooled] = std::min(units.lowest[row - pooled], reading);
  });
  in_training([&](std::int64_t row, double reading) {
    spreads[row].add(std::abs(reading - levels[row].value()));
  });
  for (std::int64_t row = 0; row < std::ssize(levels); ++row) {
    const std::int64_t all = pooled + row % features;
    if (levels[all].count == 0) {
      throw Error(
          fmt::format("'{}' has no reading in the training part", dataset.features[all - pooled]));
    }
    const bool own = levels[row].count >= fewest_readings && spreads[row].sum > 0;
    units.centre.push_back(levels[levels[row].count > 0 ? row : all].value());
    units.scale.push_back(spreads[all].sum > 0 ? spreads[own ? row : all].value() : 1);
  }

  std::vector<Mean> changes(features);
  for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
    std::vector<double> last(dataset.sequences[i].nodes() * features, NAN);
    each_reading(dataset.sequences[i], steps_in(dataset, i, Part::train),
                 [&](std::int64_t /*step*/, std::int64_t track, double reading) {
                   const double change = std::abs(reading - last[track]);
                   const double scale = units.scale[pooled > 0 ? track : track % features];
                   if (!std::isnan(change)) changes[track % features].add(change / scale);
                   last[track] = reading;
                 });
  }
  for (const Mean& change : changes) units.change.push_back(std::clamp(change.value(), 1e-3, 1.0));
  return units;
}

double typical_scale(const ImputerUnits& units, std::int64_t feature) {
  const std::int64_t features = std::ssize(units.change);
  const std::int64_t own = std::max(std::ssize(units.scale) - features, features);
  Mean scale;
  for (std::int64_t at = feature; at < own; at += features) scale.add(units.scale[at]);
  return scale.value();
}

std::vector<std::int32_t> rows_in(const Imputer& model, const Sequence& sequence) {
  if (model.data.independent) return std::vector<std::int32_t>(sequence.nodes());
  const std::vector<std::string>& known = model.data.sequences[0].node_ids;
  std::vector<std::int32_t> rows = match_names(sequence.node_ids, known, false);
  std::ranges::replace(rows, -1, static_cast<std::int32_t>(known.size()));
  return rows;
}

Tracks::Tracks(const Imputer& model, const Sequence& sequence) : steps(sequence.steps()) {
  const std::int64_t features = sequence.readings.features();
  for (const std::int32_t row : rows_in(model, sequence)) {
    std::copy_n(&model.units.centre[row * features], features, std::back_inserter(centre));
    std::copy_n(&model.units.scale[row * features], features, std::back_inserter(scale));
  }
  values.assign(count() * steps, NAN);
  each_reading(sequence, {0, steps}, [&](std::int64_t step, std::int64_t track, double reading) {
    // The bound keeps sums of such values finite as floats.
    values[track * steps + step] =
        static_cast<float>(std::clamp((reading - centre[track]) / scale[track], -1e15, 1e15));
  });
}

std::vector<Tracks> tracks_of(const Imputer& model, const Dataset& dataset) {
  std::vector<Tracks> tracks;
  tracks.reserve(dataset.sequences.size());
  for (const Sequence& sequence : dataset.sequences) tracks.emplace_back(model, sequence);
  return tracks;
}

}  // namespace halograph
