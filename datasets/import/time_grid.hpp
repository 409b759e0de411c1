#pragma once

#include <map>
#include <optional>

#include "import/times.hpp"

namespace halograph {

/// `--step`, such as `5min`, `1d`, `3mo` or a bare number of steps. A duration has the local clock.
std::optional<Cadence> parse_step(const std::string& text);
/// Whether it is a whole number of days or of months.
bool counts_days(const Cadence& step);

/// The last step at or before `time`.
std::int64_t step_at(const Cadence& cadence, std::int64_t start, std::int64_t time);

/// Turns the times of one file into steps.
class TimeGrid {
 public:
  /// Each of `groups` lists one sequence's times, as indices into `times`.
  /// With `step`, times are floored to it. Otherwise they must lie on a grid: `expected`, or else
  /// the one that they show.
  TimeGrid(std::filesystem::path path, Times times, std::vector<std::vector<std::int32_t>> groups,
           const std::optional<Cadence>& step, const std::optional<Cadence>& expected);

  [[nodiscard]] const Cadence& cadence() const { return cadence_; }
  [[nodiscard]] std::int64_t time(std::int32_t index) const { return times_.values[index]; }
  [[nodiscard]] std::int64_t instant(std::int32_t index) const { return times_.instant(index); }
  [[nodiscard]] std::int64_t start(std::size_t group) const { return spans_[group].start; }
  [[nodiscard]] std::int64_t start(std::size_t group, std::int64_t step) const {
    return cadence_.advance(start(group), step);
  }
  [[nodiscard]] std::int64_t steps(std::size_t group) const { return spans_[group].steps; }
  [[nodiscard]] std::int64_t step_of(std::size_t group, std::int32_t index) const {
    return steps_.empty() ? step_at(cadence_, start(group), time(index)) : steps_[index];
  }

  /// For sums: leaves out each first or last step whose times cover less of it than usual.
  /// `step_of` is then out of range for their times. The times of `events` fall by chance, even
  /// where they are so many that they seem to keep a pace.
  void drop_partial_ends(Notes& notes, bool events = false);

 private:
  struct Span {
    std::int64_t start = 0;
    std::int64_t steps = 0;
  };

  /// How often each gap lies between neighbouring times.
  [[nodiscard]] std::map<std::int64_t, std::int64_t> gaps_in(Spacing spacing) const;
  [[nodiscard]] Cadence infer() const;
  [[nodiscard]] Span span_of(const std::vector<std::int32_t>& group, bool floored) const;
  [[nodiscard]] std::int64_t floor_to_grid(std::int64_t time) const;
  [[nodiscard]] bool evenly_spaced(const std::vector<std::int32_t>& group) const;
  void require_spacing() const;
  void require_no_stray(const std::vector<std::int32_t>& group, const Span& span) const;

  std::filesystem::path path_;
  Times times_;
  std::vector<std::vector<std::int32_t>> groups_;  ///< Each in order of time, without repeats.
  Cadence cadence_;
  std::vector<Span> spans_;
  std::vector<std::int64_t> steps_;  ///< Of each time, if there is one group.
};

}  // namespace halograph
