#pragma once

#include <map>
#include <optional>
#include <vector>

#include <halograph/core/op.hpp>
#include <halograph/datasets/calendar.hpp>
#include <halograph/kernels/forecast_kernels.hpp>
#include <halograph/models/channels.hpp>

#include "forecast/series/attributes.hpp"
#include "forecast/series/scaling.hpp"

namespace halograph {

/// Some steps of some nodes of one sequence, on the host, as a model reads them: wild readings are
/// left out, and each gap is filled by the reading before it. A `cell` is `row * features +
/// feature`.
class LocalSeries {
 public:
  using Doubted = std::map<std::pair<std::int64_t, std::int64_t>, double>;  ///< By cell and step.

  /// `start` is the time of the sequence's step 0, and `cells` are as they were before
  /// `first_step`.
  LocalSeries(Channels channels, Cadence cadence, std::int64_t start, Cells cells,
              std::int64_t first_step = 0);

  /// Of an empty series: adds a step that stands for all that its tracks have taken.
  void start_with_past();
  /// Takes `[steps, nodes, features]` in the data's units, with NaN where one is missing.
  void append(Reals readings, std::int64_t steps);
  /// Forgets all but the last `count` steps.
  void keep_last(std::int64_t count);
  /// From now on it keeps all digits of what it takes.
  void use_doubles() { values_ = reals_as<double>(std::move(values_)); }
  /// A copy of the nodes at these positions, in that order.
  [[nodiscard]] LocalSeries of_rows(std::span<const NodeId> rows) const;

  [[nodiscard]] const Channels& channels() const { return channels_; }
  /// It holds the steps from `first_step()` until `steps()`.
  [[nodiscard]] std::int64_t first_step() const { return first_step_; }
  [[nodiscard]] std::int64_t steps() const { return steps_; }
  [[nodiscard]] std::int64_t cells() const { return std::ssize(cells_.tracks); }
  [[nodiscard]] std::int64_t nodes() const { return cells() / features(); }
  [[nodiscard]] std::int64_t features() const { return channels_.features; }
  [[nodiscard]] const Cadence& cadence() const { return cadence_; }
  [[nodiscard]] std::int64_t time_of(std::int64_t step) const {
    return cadence_.advance(start_, step);
  }
  /// After the last step.
  [[nodiscard]] const Track& track(std::int64_t cell) const { return cells_.tracks[cell]; }

  /// Nothing past the end has a reading.
  [[nodiscard]] Belief belief(std::int64_t step, std::int64_t cell) const {
    return step < steps_ ? static_cast<Belief>(marks_[index(step, cell)] & Mark::belief_bits)
                         : Belief::missing;
  }
  /// Whether the step has a reading to score.
  [[nodiscard]] bool observed(std::int64_t step, std::int64_t cell) const {
    return is_observed(belief(step, cell));
  }
  [[nodiscard]] bool has_target(std::int64_t step) const;
  /// The last such reading at or before `step`, or NaN.
  [[nodiscard]] double latest(std::int64_t step, std::int64_t cell) const {
    const std::int64_t at = index(step, cell);
    if ((marks_[at] & Mark::in_doubt) != 0)
      return std::prev(doubted_.upper_bound({cell, step}))->second;
    const auto* floats = std::get_if<std::vector<float>>(&values_);
    return floats != nullptr ? (*floats)[at] : std::get<std::vector<double>>(values_)[at];
  }

  /// What a forecast that follows `step` must lie within.
  [[nodiscard]] Extent bounds(std::int64_t step, std::int64_t cell) const;
  /// What those are found from.
  [[nodiscard]] kernels::CellBounds bounds(std::int64_t cell) const;
  /// For each feature, 1 if any of its cells may be below 0.
  [[nodiscard]] std::vector<std::uint8_t> signed_features() const;
  /// Lets all cells of the features that have a 1 be below 0.
  void allow_signs(std::vector<std::uint8_t> features) { signed_ = std::move(features); }
  [[nodiscard]] const std::vector<std::uint8_t>& signs() const { return signed_; }
  /// Replaces the bounds that the readings suggest.
  void set_bounds(const std::optional<Extent>& bounds) { bounds_ = bounds; }

  void show_weekday(bool shown) { weekday_ = shown; }
  /// As `Cadence::calendar` gives it, but for a weekday that is not shown.
  [[nodiscard]] std::array<float, Channels::calendar> calendar(std::int64_t step) const {
    const auto all = cadence_.calendar(time_of(step));
    return weekday_ ? all : std::array{all[0], all[1], 0.0F, 0.0F};
  }

  void set_covariates(std::shared_ptr<const Covariates> given) { covariates_ = std::move(given); }
  /// Null if there are none.
  [[nodiscard]] const Covariates* covariates() const { return covariates_.get(); }
  /// Later steps keep the last one's covariates, but for those that are known in advance.
  void hold_covariates() { last_seen_ = steps_ - 1; }
  /// Adds a step's channels of them.
  void append_covariates(std::int64_t step, std::vector<float>& out) const {
    if (covariates_) covariates_->append(step, std::min(step, last_seen_), out);
  }

  /// The arrays of `kernels::StoredSeries`. `changes` is empty if no cell needs it.
  [[nodiscard]] const Reals& values() const { return values_; }
  [[nodiscard]] const std::vector<std::uint8_t>& marks() const { return marks_; }
  [[nodiscard]] const std::vector<float>& changes() const { return changes_; }
  [[nodiscard]] const std::vector<kernels::CellScale>& scales() const { return *cells_.scales; }
  [[nodiscard]] std::span<const float> statics() const {
    return cells_.statics ? *cells_.statics : std::span<const float>();
  }
  [[nodiscard]] const Doubted& doubted() const { return doubted_; }
  /// Null if there are none.
  [[nodiscard]] const Rules* rules() const { return cells_.rules.get(); }
  /// The historical average of a row's target in a slot, or NaN for a node that is new.
  [[nodiscard]] double average(std::int64_t row, std::int64_t target, std::int64_t slot) const {
    const std::int64_t place = (*cells_.places)[row];
    if (place < 0) return NAN;
    return rules()->averages[(place * channels_.targets + target) * rules()->period + slot];
  }

 private:
  using Mark = kernels::Mark;

  [[nodiscard]] std::int64_t index(std::int64_t step, std::int64_t cell) const {
    return (step - first_step_) * cells() + cell;
  }
  template <class T>
  [[nodiscard]] Doubted take(std::vector<T>& values, Range rows, std::int64_t steps);

  Channels channels_;
  Cadence cadence_;
  std::int64_t start_;
  Cells cells_;
  bool needs_changes_;
  std::vector<std::uint8_t> signed_;
  std::optional<Extent> bounds_;
  std::shared_ptr<const Covariates> covariates_;
  bool weekday_ = true;
  std::int64_t last_seen_ = INT64_MAX;
  std::int64_t first_step_;
  std::int64_t steps_;
  Reals values_;
  std::vector<std::uint8_t> marks_;
  std::vector<float> changes_;
  Doubted doubted_;
};

/// The steps of a series that some window needs.
struct Slice {
  std::shared_ptr<const LocalSeries> series;
  Range steps;  ///< It may reach past the series' end.
};

}  // namespace halograph
