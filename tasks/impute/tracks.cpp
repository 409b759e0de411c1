#include "impute/tracks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <halograph/datasets/names.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/datasets/usual_range.hpp>

#include "forecast/series/scaling.hpp"

namespace halograph {
namespace {

/// A node with fewer readings takes the units of all nodes.
constexpr double readings_for_own_units = 8;
/// In scales from its centre. Training has hardly seen a track stay further off.
constexpr double furthest_level = 3;

struct Mean {
  double sum = 0;
  double count = 0;

  void add(double value) {
    sum += value;
    ++count;
  }
  [[nodiscard]] double value() const { return count > 0 ? sum / count : 0; }
};

/// Blanks the readings that are far out. Those beside another, different one stay: codes for a
/// fault repeat exactly, but readings at a new level do not.
void blank_faults(std::span<double> series) {
  std::vector<double> known;
  std::ranges::copy_if(series, std::back_inserter(known), [](double x) { return !std::isnan(x); });
  if (known.empty()) return;
  const Extent range = plausible_range(known);
  const auto is_far = [&](double value) { return range.distance(value) > 0; };
  for (auto first = series.begin();
       (first = std::find_if(first, series.end(), is_far)) != series.end();) {
    const std::span run(first, std::find_if(first, series.end(), [&](double value) {
                          return !std::isnan(value) && !is_far(value);
                        }));
    const bool varies = std::ranges::any_of(run, [start = *first](double value) {
      return std::abs(value - start) > 0 && !looks_like_a_code(value);
    });
    for (double& value : run) value = varies && !looks_like_a_code(value) ? value : NAN;
    first += std::ssize(run);
  }
}

/// Calls `visit(track, readings)` with each track's readings in some steps.
template <class Visit>
void each_track(const Sequence& sequence, Range steps, const Visit& visit) {
  if (steps.size() == 0) return;
  const std::int64_t features = sequence.readings.features();
  const std::int64_t block = 1 + (std::int64_t{1} << 22U) / (steps.size() * features);
  const std::vector<NodeId> nodes = all_nodes(sequence.nodes());
  std::vector<double> series(steps.size());
  for (std::int64_t first = 0; first < sequence.nodes(); first += block) {
    const auto some = std::span(nodes).subspan(first, std::min(block, sequence.nodes() - first));
    const std::vector<double> values = sequence.readings.read<double>(some, steps);
    const std::int64_t width = std::ssize(some) * features;
    for (std::int64_t track = 0; track < width; ++track) {
      for (std::int64_t step = 0; step < steps.size(); ++step)
        series[step] = values[step * width + track];
      visit(first * features + track, std::span(series));
    }
  }
}

/// Of one or more tracks' readings.
struct Habits {
  Mean level;
  Mean spread;  ///< The distance from the level, once all have been added to that.
  Mean change;  ///< From one reading to the next.

  void add_level(std::span<const double> series) {
    double last = NAN;
    for (const double reading : series) {
      if (std::isnan(reading)) continue;
      level.add(reading);
      if (!std::isnan(last)) change.add(std::abs(reading - last));
      last = reading;
    }
  }
  void add_spread(std::span<const double> series) {
    for (const double reading : series) {
      if (!std::isnan(reading)) spread.add(std::abs(reading - level.value()));
    }
  }
};

/// A centre and a scale from the readings of a track, which is at that place among the model's
/// units. Only if the model has none for it, or expects quite another level or size of changes.
std::optional<std::pair<double, double>> own_units(const ImputerUnits& units, std::int64_t place,
                                                   std::span<const double> series) {
  const std::pair learned(units.centre[place], units.scale[place]);
  const std::int64_t features = std::ssize(units.change);
  const std::int64_t pooled = std::ssize(units.scale) - features;
  Habits own;
  own.add_level(series);
  own.add_spread(series);
  const bool unknown =
      pooled > features && learned.second == units.scale[pooled + place % features];
  const double expected = learned.second * units.change[place % features];
  const bool unlike = own.change.count >= readings_for_own_units && own.change.sum > 0 &&
                      std::abs(std::log10(own.change.value() / expected)) > 1;
  const bool stuck = own.change.count >= readings_for_own_units && own.change.sum == 0;
  if (own.level.count == 0) return std::nullopt;
  if (!unknown && !unlike && !stuck) {
    const bool moved =
        std::abs(own.level.value() - learned.first) > furthest_level * learned.second;
    return moved ? std::optional(std::pair(own.level.value(), learned.second)) : std::nullopt;
  }
  // Readings that never change show nothing of their scale but their size.
  const double size = std::max(std::abs(own.level.value()), 1e-6 * learned.second);
  return std::pair{own.level.value(),
                   own.change.sum > 0 ? own.spread.value() : std::min(learned.second, size / 10)};
}

}  // namespace

ImputerUnits fit_units(const Dataset& dataset) {
  const std::int64_t features = std::ssize(dataset.features);
  const std::int64_t pooled = dataset.independent ? 0 : dataset.nodes() * features;
  const auto in_training = [&](const auto& visit) {
    for (std::size_t i = 0; i < dataset.sequences.size(); ++i) {
      each_track(dataset.sequences[i], steps_in(dataset, i, Part::train),
                 [&](std::int64_t track, std::span<double> series) {
                   blank_faults(series);
                   if (pooled > 0) visit(track, series);
                   visit(pooled + track % features, series);
                 });
    }
  };
  std::vector<Habits> rows(pooled + features);
  ImputerUnits units{.lowest = std::vector<double>(features, HUGE_VAL)};
  in_training([&](std::int64_t row, std::span<const double> series) {
    rows[row].add_level(series);
    double& lowest = units.lowest[row % features];
    for (const double reading : series) lowest = std::min(lowest, reading);
  });
  in_training([&](std::int64_t row, auto series) { rows[row].add_spread(series); });
  std::vector<Mean> changes(features);
  for (std::int64_t row = 0; row < std::ssize(rows); ++row) {
    const Habits& own = rows[row];
    const Habits& all = rows[pooled + row % features];
    if (all.level.count == 0) {
      throw Error(fmt::format("'{}' has no reading in the training part",
                              dataset.features[row % features]));
    }
    const bool enough = own.level.count >= readings_for_own_units && own.spread.sum > 0;
    units.centre.push_back((own.level.count > 0 ? own : all).level.value());
    units.scale.push_back(all.spread.sum > 0 ? (enough ? own : all).spread.value() : 1);
    if (pooled > 0 && row >= pooled) continue;
    changes[row % features].sum += own.change.sum / units.scale.back();
    changes[row % features].count += own.change.count;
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

Tracks::Tracks(const Sequence& sequence)
    : steps(sequence.steps()),
      values(steps * sequence.nodes() * sequence.readings.features(), NAN),
      centre(sequence.nodes() * sequence.readings.features()),
      scale(centre.size()),
      negative(centre.size()) {}

void Tracks::set(std::int64_t track, std::int64_t step, double reading) {
  if (reading < 0) negative[track] = true;
  // The bound keeps sums of such values finite as floats.
  values[track * steps + step] =
      static_cast<float>(std::clamp((reading - centre[track]) / scale[track], -1e15, 1e15));
}

std::vector<Tracks> training_tracks(const Imputer& model, const Dataset& dataset) {
  const std::int64_t features = std::ssize(dataset.features);
  std::vector<Tracks> all(dataset.sequences.begin(), dataset.sequences.end());
  for (std::size_t i = 0; i < all.size(); ++i) {
    Tracks& tracks = all[i];
    for (std::int64_t track = 0; track < tracks.count(); ++track) {
      const std::int64_t place = dataset.independent ? track % features : track;
      tracks.centre[track] = model.units.centre[place];
      tracks.scale[track] = model.units.scale[place];
    }
    for (const Part part : {Part::train, Part::validation}) {
      const Range steps = steps_in(dataset, i, part);
      each_track(dataset.sequences[i], steps, [&](std::int64_t track, std::span<double> series) {
        blank_faults(series);
        for (std::int64_t step = steps.begin; step < steps.end; ++step)
          tracks.set(track, step, series[step - steps.begin]);
      });
    }
  }
  return all;
}

std::vector<Tracks> tracks_of(const Imputer& model, const Dataset& dataset, const Hide& hide) {
  const std::int64_t features = std::ssize(dataset.features);
  std::vector<Tracks> all(dataset.sequences.begin(), dataset.sequences.end());
  for (std::size_t i = 0; i < all.size(); ++i) {
    Tracks& tracks = all[i];
    const Sequence& sequence = dataset.sequences[i];
    const std::vector<std::int32_t> rows = rows_in(model, sequence);
    each_track(sequence, {0, tracks.steps}, [&](std::int64_t track, std::span<double> series) {
      if (hide) hide(i, track, series);
      blank_faults(series);
      const std::int64_t place = rows[track / features] * features + track % features;
      const auto own = own_units(model.units, place, series);
      if (own) tracks.unfamiliar.push_back(track);
      std::tie(tracks.centre[track], tracks.scale[track]) =
          own.value_or(std::pair(model.units.centre[place], model.units.scale[place]));
      for (std::int64_t step = 0; step < tracks.steps; ++step)
        tracks.set(track, step, series[step]);
    });
  }
  return all;
}

}  // namespace halograph
