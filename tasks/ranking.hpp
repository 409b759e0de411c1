#pragma once

#include <algorithm>
#include <optional>
#include <vector>

/// Measures of how well scores put things in order. Equal scores share their ranks.
namespace halograph {

/// How many of the ascending `scores` lie below `score`, with half of those that equal it.
template <class Score>
[[nodiscard]] double count_below(const std::vector<Score>& scores, const Score& score) {
  const auto [first, last] = std::equal_range(scores.begin(), scores.end(), score);
  return static_cast<double>(first - scores.begin()) + static_cast<double>(last - first) / 2;
}

/// The chance that a positive scores above a negative. None unless there are both.
template <class Score>
[[nodiscard]] std::optional<double> area_under_roc(const std::vector<Score>& positives,
                                                   const std::vector<Score>& ascending_negatives) {
  if (positives.empty() || ascending_negatives.empty()) return std::nullopt;
  double below = 0;
  for (const Score& score : positives) below += count_below(ascending_negatives, score);
  return below / static_cast<double>(positives.size()) /
         static_cast<double>(ascending_negatives.size());
}

}  // namespace halograph
