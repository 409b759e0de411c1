#include "forecast/series/local_series.hpp"

#include <algorithm>
#include <mutex>

#include <halograph/graph/host_threads.hpp>

namespace halograph {

namespace {

static_assert(static_cast<int>(Belief::believed) == kernels::Mark::believed &&
              static_cast<int>(Belief::doubted) == kernels::Mark::doubted);

bool needs_change(const kernels::CellScale& scale) { return scale.gain > 0 && !scale.own; }

}  // namespace

LocalSeries::LocalSeries(Channels channels, Cadence cadence, std::int64_t start, Cells cells,
                         std::int64_t first_step)
    : channels_(channels),
      cadence_(std::move(cadence)),
      start_(start),
      cells_(std::move(cells)),
      needs_changes_(std::ranges::any_of(scales(), needs_change)),
      signed_(channels.features),
      first_step_(first_step),
      steps_(first_step) {}

/// Turns some nodes' readings after the last step into what a model reads.
template <class T>
LocalSeries::Doubted LocalSeries::take(std::vector<T>& values, Range rows, std::int64_t steps) {
  Doubted doubted;
  const std::int64_t count = features();
  for (std::int64_t step = steps_; step < steps_ + steps; ++step) {
    std::int64_t at = index(step, rows.begin * count);
    for (std::int64_t cell = rows.begin * count, feature = 0; cell < rows.end * count;
         ++cell, ++at) {
      Track& track = cells_.tracks[cell];
      const Belief belief =
          track.take(values[at], cells_.plausible[feature], channels_.is_known(feature));
      const bool doubts = !std::isnan(track.peak);
      if (doubts && (belief == Belief::doubted || step == first_step_))
        doubted[{cell, step}] = track.peak;
      values[at] = static_cast<T>(track.last);
      marks_[at] = static_cast<std::uint8_t>(belief) | (doubts ? Mark::in_doubt : 0) |
                   (track.floored ? Mark::floored : 0) |
                   (track.range.high > track.ceiling ? 0 : Mark::capped);
      if (needs_changes_ && needs_change(scales()[cell])) changes_[at] = track.recent_change();
      if (++feature == count) feature = 0;
    }
  }
  return doubted;
}

void LocalSeries::start_with_past() {
  std::vector<double> values;
  values.reserve(cells_.tracks.size());
  for (const Track& track : cells_.tracks) values.push_back(track.last);
  values_ = std::move(values);
  marks_.resize(cells());
  if (needs_changes_) changes_.resize(cells());
  ++steps_;
}

void LocalSeries::append(Reals readings, std::int64_t steps) {
  const auto join = [&]<class T>(std::vector<T>& values) {
    const std::vector<T> more = reals_as<T>(std::move(readings));
    values.insert(values.end(), more.begin(), more.end());
  };
  if (steps_ == first_step_) {
    values_ = std::move(readings);
  } else {
    std::visit(join, values_);
  }
  marks_.resize(index(steps_ + steps, 0));
  if (needs_changes_) changes_.resize(marks_.size());
  std::mutex mutex;
  for_each_range(nodes(), steps * cells(), [&](std::int64_t first, std::int64_t last) {
    const auto take_rows = [&](auto& values) { return take(values, {first, last}, steps); };
    Doubted doubted = std::visit(take_rows, values_);
    const std::lock_guard lock(mutex);
    doubted_.merge(doubted);
  });
  steps_ += steps;
}

void LocalSeries::keep_last(std::int64_t count) {
  const std::int64_t first = steps_ - count;
  if (first <= first_step_) return;
  // Of each cell, the doubted reading that the first step may still rest on stays.
  for (auto old = doubted_.begin(); old != doubted_.end();) {
    const auto [cell, step] = old->first;
    const auto next = std::next(old);
    const bool replaced = next != doubted_.end() && next->first <= std::pair(cell, first);
    if (step < first && (replaced || (marks_[index(first, cell)] & Mark::in_doubt) == 0))
      doubted_.erase(old);
    old = next;
  }
  const auto drop = [dropped = index(first, 0)](auto& values) {
    if (!values.empty()) values.erase(values.begin(), values.begin() + dropped);
  };
  std::visit(drop, values_);
  drop(marks_);
  drop(changes_);
  first_step_ = first;
}

LocalSeries LocalSeries::of_rows(std::span<const NodeId> rows) const {
  const auto pick = [&](const auto& values) {
    return pick_rows(values, nodes(), features(), rows);
  };
  LocalSeries some(channels_, cadence_, start_, cells_.of_rows(rows), first_step_);
  some.signed_ = signed_;
  some.bounds_ = bounds_;
  some.weekday_ = weekday_;
  some.covariates_ = covariates_;
  some.last_seen_ = last_seen_;
  some.steps_ = steps_;
  some.values_ = std::visit([&](const auto& values) { return Reals(pick(values)); }, values_);
  some.marks_ = pick(marks_);
  if (some.needs_changes_) some.changes_ = pick(changes_);
  for (std::int64_t cell = 0; !doubted_.empty() && cell < some.cells(); ++cell) {
    const std::int64_t own = number(rows[cell / features()]) * features() + cell % features();
    for (auto one = doubted_.lower_bound({own, INT64_MIN});
         one != doubted_.end() && one->first.first == own; ++one)
      some.doubted_[{cell, one->first.second}] = one->second;
  }
  return some;
}

bool LocalSeries::has_target(std::int64_t step) const {
  for (std::int64_t cell = 0; cell < cells(); ++cell) {
    if (cell % features() < channels_.targets && observed(step, cell)) return true;
  }
  return false;
}

Extent LocalSeries::bounds(std::int64_t step, std::int64_t cell) const {
  const kernels::CellBounds found = bounds(cell).after(marks_[index(step, cell)]);
  return {found.low, found.high};
}

kernels::CellBounds LocalSeries::bounds(std::int64_t cell) const {
  const std::int64_t feature = cell % features();
  const bool has_leeway =
      rules() != nullptr && !rules()->leeways.empty() && feature < channels_.targets;
  const std::int64_t place = has_leeway ? (*cells_.places)[cell / features()] : -1;
  const auto leeway =
      static_cast<float>(place < 0 ? 0 : rules()->leeways[place * channels_.targets + feature]);
  if (bounds_) return {bounds_->low, bounds_->high, true, leeway};
  return {signed_[feature] == 0 ? 0 : -HUGE_VAL, track(cell).ceiling, false, leeway};
}

std::vector<std::uint8_t> LocalSeries::signed_features() const {
  std::vector<std::uint8_t> found(features());
  for (std::int64_t cell = 0; cell < cells(); ++cell) {
    if (!track(cell).floored) found[cell % features()] = 1;
  }
  return found;
}

}  // namespace halograph
