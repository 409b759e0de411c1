#pragma once

#include <cmath>
#include <functional>
#include <span>

#include <halograph/tasks/impute/impute.hpp>

/// Readings in an imputer's units, and the straight lines across their gaps.
namespace halograph {

/// From the training part alone. Throws if a feature has no reading there.
[[nodiscard]] ImputerUnits fit_units(const Dataset& dataset);
/// The mean of the nodes' scales.
[[nodiscard]] double typical_scale(const ImputerUnits& units, std::int64_t feature);

/// One sequence's readings. A *track* is one feature of one node, with NaN in its gaps.
struct Tracks {
  /// With no readings yet.
  explicit Tracks(const Sequence& sequence);

  [[nodiscard]] std::int64_t count() const { return std::ssize(centre); }
  /// Track `node * features + feature`.
  [[nodiscard]] std::span<const float> operator[](std::int64_t track) const {
    return std::span(values).subspan(track * steps, steps);
  }
  [[nodiscard]] double in_data_units(std::int64_t track, float value) const {
    return centre[track] + scale[track] * value;
  }
  /// From the data's units.
  void set(std::int64_t track, std::int64_t step, double reading);

  std::int64_t steps = 0;
  std::vector<float> values;  ///< `[tracks, steps]`
  std::vector<double> centre;
  std::vector<double> scale;
  std::vector<bool> negative;  ///< Whether a track has such a reading.
  /// The tracks that have units of their own, since training saw nothing like them.
  std::vector<std::int64_t> unfamiliar;
};

// These take data with the model's features, in their order. Readings that look like faults become
// gaps.

/// The training and the validation part, in the model's units.
[[nodiscard]] std::vector<Tracks> training_tracks(const Imputer& model, const Dataset& dataset);

/// Sets some of a track's readings to NaN.
using Hide = std::function<void(std::size_t sequence, std::int64_t track, std::span<double>)>;
/// For filling gaps. A track that the model's units do not fit gets some from its own readings.
[[nodiscard]] std::vector<Tracks> tracks_of(const Imputer& model, const Dataset& dataset,
                                            const Hide& hide = {});

/// For each of a sequence's nodes, its row in the model's tables: the last one if it is new.
[[nodiscard]] std::vector<std::int32_t> rows_in(const Imputer& model, const Sequence& sequence);

/// A track's nearest readings on either side of a step. A distance of 0 means that there is none.
struct Bridge {
  float before = 0;
  float after = 0;
  std::int32_t since = 0;
  std::int32_t until = 0;

  /// On the line between the two, or else the one that there is, or else the track's centre.
  [[nodiscard]] float interpolated() const {
    if (since == 0 || until == 0) return since > 0 ? before : after;
    return before +
           (after - before) * static_cast<float>(since) / static_cast<float>(since + until);
  }
};

/// Sets a bridge for each of `steps`, from the readings `read(step)` that lie `within`.
template <class Read>
void find_bridges(Range steps, Range within, const Read& read, std::vector<Bridge>& bridges) {
  bridges.assign(steps.size(), {});
  const auto sweep = [&](std::int64_t first, std::int64_t way, float Bridge::*value,
                         std::int32_t Bridge::*distance) {
    float nearest = NAN;
    std::int64_t at = first;
    while (std::isnan(nearest) && (at -= way) >= within.begin && at < within.end)
      nearest = read(at);
    for (std::int64_t step = first; step >= steps.begin && step < steps.end; step += way) {
      if (!std::isnan(nearest)) {
        bridges[step - steps.begin].*value = nearest;
        bridges[step - steps.begin].*distance = static_cast<std::int32_t>((step - at) * way);
      }
      if (const float own = read(step); !std::isnan(own)) {
        nearest = own;
        at = step;
      }
    }
  };
  sweep(steps.begin, 1, &Bridge::before, &Bridge::since);
  sweep(steps.end - 1, -1, &Bridge::after, &Bridge::until);
}

}  // namespace halograph
