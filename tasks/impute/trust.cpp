#include "impute/trust.hpp"

#include <algorithm>

namespace halograph {
namespace {

/// A trial hides one reading in so many. Short data gets a trial for each.
constexpr int trial_folds = 4;
constexpr std::int64_t steps_for_one_trial = 2000;

/// The share of a correction that would have restored one reading, and that correction's size.
using Trial = std::pair<float, float>;

/// The weighted median, which gives the least absolute error.
float best_share(std::vector<Trial> trials) {
  std::ranges::sort(trials);
  double left = 0;
  for (const auto& [share, size] : trials) left += size / 2;
  for (const auto& [share, size] : trials) {
    if ((left -= size) <= 0) return std::clamp(share, 0.0F, 1.0F);
  }
  return 1;
}

/// Hides a fold of each unfamiliar track that has gaps. Returns the steps that this spans.
Range hide_fold(Tracks& tracks, int fold) {
  Range span{tracks.steps, 0};
  for (const std::int64_t track : tracks.unfamiliar) {
    if (std::ranges::none_of(tracks[track], [](float value) { return std::isnan(value); }))
      continue;
    for (std::int64_t step = (track + fold) % trial_folds; step < tracks.steps;
         step += trial_folds) {
      if (!std::isnan(std::exchange(tracks.values[track * tracks.steps + step], NAN)))
        span = {std::min(span.begin, step), std::max(span.end, step + 1)};
    }
  }
  return span.end > 0 ? span : Range{};
}

}  // namespace

Trust::Trust(const GapWindows& windows, const std::vector<Tracks>& tracks, const Predictor& predict)
    : tracks_(tracks) {
  if (std::ranges::all_of(tracks, [](const Tracks& own) { return own.unfamiliar.empty(); })) return;
  std::map<TrackId, std::vector<Trial>> trials;
  for (int fold = 0; fold < trial_folds; ++fold) {
    std::vector<Tracks> rest = tracks;
    std::vector<Range> steps;
    steps.reserve(rest.size());
    for (Tracks& own : rest) {
      const Range span = hide_fold(own, fold);
      steps.push_back(fold == 0 || span.size() < steps_for_one_trial ? span : Range{});
    }
    windows.fill(rest, steps, predict, [&](const GapWindows::Filled& gap) {
      const float correction = gap.value - gap.line;
      const float share = (tracks[gap.sequence].values[gap.cell] - gap.line) / correction;
      if (std::isfinite(share)) trials[track_of(gap)].emplace_back(share, std::abs(correction));
    });
  }
  for (auto& [track, own] : trials) shares_[track] = best_share(std::move(own));
}

float Trust::value_of(const GapWindows::Filled& gap) const {
  const auto found = shares_.find(track_of(gap));
  return found == shares_.end() ? gap.value : gap.line + found->second * (gap.value - gap.line);
}

Trust::TrackId Trust::track_of(const GapWindows::Filled& gap) const {
  return {gap.sequence, gap.cell / tracks_[gap.sequence].steps};
}

}  // namespace halograph
