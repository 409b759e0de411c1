#pragma once

#include <halograph/datasets/hdf5_file.hpp>
#include <halograph/datasets/scaler.hpp>
#include <halograph/kernels/forecast_kernels.hpp>

#include "forecast/scores/seasons.hpp"

namespace halograph {

class SeriesReader;

/// What the baselines take from the training part, so that a model can forecast as they do.
struct Rules {
  std::int64_t season = 0;      ///< Of `seasonal_naive`, or 0.
  std::int64_t period = 1;      ///< Of the historical averages.
  std::int64_t first_slot = 0;  ///< A time at which a period begins.
  /// Step numbers do not say where in a period a fresh table starts. So without dates an average is
  /// of this many earlier periods of the data at hand, and none is kept.
  std::int64_t repeats = 0;
  std::vector<double> resting{};  ///< For each target. NaN if it does not mostly rest.
  /// `[nodes, targets, period]`, for the scaler's nodes. If it has none, one row serves all.
  std::vector<double> averages{};
  /// `[nodes, targets]`, or none: how far each has drifted from its averages in training. It is 0
  /// for one that often does, since a model then learns to follow it.
  std::vector<double> leeways{};

  /// The first four, which need no readings. `season` is as in `Windows::Options`.
  [[nodiscard]] static Rules plan(const Dataset& dataset, const std::vector<int>& season,
                                  bool idle);
  /// `places` is from `places_in`, for the reader's scaler. Collective.
  [[nodiscard]] static Rules fit(const SeriesReader& reader, std::span<const std::int32_t> places);

  /// The steps before a window that they may read, also over a change of the clocks.
  [[nodiscard]] std::int64_t reach() const {
    return kernels::recent_steps + std::max(season + (season + 11) / 12, repeats * period);
  }
  [[nodiscard]] Seasons along(const Cadence& cadence, std::int64_t start,
                              std::int64_t steps) const {
    return {cadence, start, steps, season, period, first_slot};
  }
  /// With the averages and the leeways of the scaler's nodes at these places, in that order.
  [[nodiscard]] Rules of_places(std::span<const std::int32_t> places) const;

  void write(Hdf5File& file) const;
  [[nodiscard]] static std::shared_ptr<const Rules> read(const Hdf5File& file, std::int64_t nodes,
                                                         std::int64_t targets);
};

/// The steps before a window that its lags and any rules may read.
[[nodiscard]] inline std::int64_t look_back(const Channels& channels, const Rules* rules) {
  return std::max(channels.lag_reach(), rules != nullptr ? rules->reach() : 0);
}

}  // namespace halograph
