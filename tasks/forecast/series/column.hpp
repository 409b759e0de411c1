#pragma once

#include <optional>
#include <span>
#include <vector>

#include <halograph/graph/ids.hpp>

#include "forecast/series/track.hpp"

namespace halograph {

/// One cell's readings, from step 0 until `end`.
struct Column {
  NodeId node{};
  std::int64_t feature = 0;
  std::int64_t end = 0;
  /// If set, `values` has an entry only for the `steps` in which the node is active, and all others
  /// hold this. Otherwise it has one for each step.
  std::optional<double> idle{};
  std::span<const std::int32_t> steps{};
  std::vector<double> values{};

  [[nodiscard]] std::int64_t entries() const { return std::ssize(values); }
  [[nodiscard]] std::int64_t step_of(std::int64_t entry) const {
    return idle ? steps[entry] : entry;
  }
  /// How many entries lie before `step`.
  [[nodiscard]] std::int64_t entries_before(std::int64_t step) const {
    return idle ? std::ranges::lower_bound(steps, step) - steps.begin() : std::min(step, end);
  }
  /// The values in order, with at most `most` of each run of idle steps.
  [[nodiscard]] std::vector<double> with_idle_steps(std::int64_t most) const;
};

/// A column, and what a track made of each of its entries.
class JudgedColumn : public Column {
 public:
  /// The arguments after the first are those of `Track::take`.
  JudgedColumn(Column column, Track track, const Extent& plausible, bool known);

  /// Whether the idle steps are readings, of 0.
  [[nodiscard]] bool idle_is_observed() const { return idle == 0.0; }
  [[nodiscard]] Belief belief(std::int64_t entry) const { return beliefs_[entry]; }
  /// The last reading before `origin` that is scored, or NaN.
  [[nodiscard]] double latest_before(std::int64_t origin) const {
    return idle ? among_idle(latest_, origin) : latest_[origin - 1];
  }
  /// Of a column with idle steps: the same of those that a model reads.
  [[nodiscard]] double believed_before(std::int64_t origin) const {
    return among_idle(believed_, origin);
  }
  /// The step's reading if it is scored, or else NaN.
  [[nodiscard]] double truth(std::int64_t step) const;
  /// Of a column with idle steps: whether the node is active in the `window` steps before `origin`.
  [[nodiscard]] bool active_before(std::int64_t origin, std::int64_t window) const {
    return entries_before(origin) > entries_before(origin - window);
  }
  /// After the last entry.
  [[nodiscard]] const Track& track() const { return track_; }

 private:
  [[nodiscard]] double among_idle(const std::vector<double>& after, std::int64_t origin) const;

  Track track_;
  // After each entry.
  std::vector<Belief> beliefs_;
  std::vector<double> latest_;
  std::vector<double> believed_;
};

}  // namespace halograph
