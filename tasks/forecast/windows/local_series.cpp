#include "forecast/windows/local_series.hpp"

#include <algorithm>

namespace halograph {

LocalSeries::LocalSeries(Channels channels, Cadence cadence, std::int64_t start, Cells cells)
    : channels_(channels),
      cadence_(std::move(cadence)),
      start_(start),
      cells_(std::move(cells)),
      needs_changes_(std::ranges::any_of(
          cells_.scales, [](const auto& scale) { return scale.gain > 0 && !scale.own; })),
      signed_(channels.features) {}

/// Turns the next step's readings in `values` into what a model reads.
template <class T>
void LocalSeries::take_step(std::vector<T>& values) {
  std::int64_t at = index(steps_, 0);
  for (std::int64_t cell = 0, feature = 0; cell < cells(); ++cell, ++at) {
    Track& track = cells_.tracks[cell];
    const Belief belief =
        track.take(values[at], cells_.plausible[feature], channels_.is_known(feature));
    if (belief == Belief::doubted) doubted_[{cell, steps_}] = values[at];
    const bool still_doubted =
        belief != Belief::believed && at >= cells() && (marks_[at - cells()] & in_doubt) != 0;
    values[at] = static_cast<T>(track.last);
    marks_[at] = static_cast<std::uint8_t>(belief) |
                 (belief == Belief::doubted || still_doubted ? in_doubt : 0) |
                 (track.floored ? floored : 0) | (track.range.high > track.ceiling ? 0 : capped);
    if (needs_changes_) changes_[at] = track.recent_change();
    if (++feature == features()) feature = 0;
  }
  ++steps_;
}

void LocalSeries::start_with_past() {
  std::vector<double> values;
  for (const Track& track : cells_.tracks) values.push_back(track.last);
  values_ = std::move(values);
  marks_.resize(cells());
  if (needs_changes_) changes_.resize(cells());
  steps_ = 1;
}

void LocalSeries::append(Reals readings, std::int64_t steps) {
  const auto join = [&]<class T>(std::vector<T>& values) {
    const std::vector<T> more = reals_as<T>(std::move(readings));
    values.insert(values.end(), more.begin(), more.end());
  };
  if (steps_ == 0) {
    values_ = std::move(readings);
  } else {
    std::visit(join, values_);
  }
  marks_.resize(index(steps_ + steps, 0));
  if (needs_changes_) changes_.resize(marks_.size());
  std::visit(
      [&](auto& values) {
        for (std::int64_t i = 0; i < steps; ++i) take_step(values);
      },
      values_);
}

LocalSeries LocalSeries::tail(std::int64_t count) const {
  LocalSeries last(channels_, cadence_, start_, cells_);
  last.signed_ = signed_;
  last.bounds_ = bounds_;
  last.doubted_ = doubted_;
  last.first_step_ = std::max(steps_ - count, first_step_);
  last.steps_ = steps_;
  const std::int64_t first = index(last.first_step_, 0);
  last.values_ = std::visit(
      [&](const auto& all) { return std::vector<double>(all.begin() + first, all.end()); },
      values_);
  last.marks_.assign(marks_.begin() + first, marks_.end());
  if (needs_changes_) last.changes_.assign(changes_.begin() + first, changes_.end());
  return last;
}

bool LocalSeries::has_target(std::int64_t step) const {
  for (std::int64_t cell = 0; cell < cells(); ++cell) {
    if (cell % features() < channels_.targets && observed(step, cell)) return true;
  }
  return false;
}

Extent LocalSeries::bounds(std::int64_t step, std::int64_t cell) const {
  if (bounds_) return *bounds_;
  const std::uint8_t mark = marks_[index(step, cell)];
  return {(mark & floored) != 0 && signed_[cell % features()] == 0 ? 0 : -HUGE_VAL,
          (mark & capped) != 0 ? track(cell).ceiling : HUGE_VAL};
}

std::vector<std::uint8_t> LocalSeries::signed_features() const {
  std::vector<std::uint8_t> found(features());
  for (std::int64_t cell = 0; cell < cells(); ++cell) {
    if (!track(cell).floored) found[cell % features()] = 1;
  }
  return found;
}

}  // namespace halograph
