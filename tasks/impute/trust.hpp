#pragma once

#include <map>

#include "impute/gap_windows.hpp"

namespace halograph {

/// How much of a model's correction to the interpolated value each track gets.
///
/// Training has not shown how an unfamiliar track follows its neighbours, so the correction may do
/// it harm. Some of its readings are hidden and filled, and it gets the share, from 0 to 1, that
/// would have restored those best. Any other track gets all of it.
class Trust {
 public:
  /// It keeps a reference to the tracks. Collective.
  Trust(const GapWindows& windows, const std::vector<Tracks>& tracks, const Predictor& predict);

  [[nodiscard]] float value_of(const GapWindows::Filled& gap) const;

 private:
  using TrackId = std::pair<std::int64_t, std::int64_t>;  ///< Its sequence, and its number there.
  [[nodiscard]] TrackId track_of(const GapWindows::Filled& gap) const;

  const std::vector<Tracks>& tracks_;
  std::map<TrackId, float> shares_;
};

}  // namespace halograph
