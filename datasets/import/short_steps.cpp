#include "import/short_steps.hpp"

#include <algorithm>
#include <cmath>

#include "store/civil.hpp"

namespace halograph {
namespace {

constexpr std::int64_t week = 7 * microseconds_a_day;

/// The time from one row to the next where none is absent, or 0 if the gaps show none.
std::int64_t pace_of(std::vector<std::int64_t> gaps) {
  const std::int64_t count = std::ssize(gaps);
  if (count < 4) return 0;
  std::nth_element(gaps.begin(), gaps.begin() + count / 2, gaps.end());
  const std::int64_t middle = gaps[count / 2];
  // Months differ in length by a tenth.
  const auto even = [&](std::int64_t gap) { return std::abs(gap - middle) <= middle / 8; };
  if (3 * std::ranges::count_if(gaps, even) >= 2 * count) return middle;
  // Where many rows are absent, the others still lie on their grid.
  const std::int64_t least = std::ranges::min(gaps);
  const bool on_grid = count >= 20 && 3 * std::ranges::count(gaps, least) >= count &&
                       std::ranges::all_of(gaps, [&](auto gap) { return gap % least == 0; });
  return on_grid ? least : 0;
}

/// The times of the week at which a node has rows, such as working days or opening hours.
class WeeklySlots {
 public:
  WeeklySlots(const std::vector<StepRows>& steps, const TimeGrid& grid, std::int64_t pace)
      : cadence_(grid.cadence()), pace_(pace) {
    const std::int64_t span =
        grid.time(steps.back().back().time) - grid.time(steps.front().front().time);
    // In less time, a hole would pass for a time that never has a row.
    if (cadence_.clock == Clock::index || span < 5 * week / 2 || week % pace != 0 ||
        pace < 60 * microseconds_a_second)
      return;
    used_.resize(week / pace);
    for (const StepRows rows : steps) {
      for (const SignalRows::Record& row : rows) used_[slot_of(grid.time(row.time))] = true;
    }
  }

  /// Whether more than `count` of them may lie from `begin` up to `end`.
  [[nodiscard]] bool more_than(std::int64_t count, std::int64_t begin, std::int64_t end) const {
    if (used_.empty()) return true;
    for (std::int64_t time = begin; time < end && count >= 0; time += pace_)
      count -= used_[slot_of(time)] ? 1 : 0;
    return count < 0;
  }

 private:
  [[nodiscard]] std::size_t slot_of(std::int64_t time) const {
    const std::int64_t wall = cadence_.on_the_wall(time);
    return (wall - floor_div(wall, week) * week) / pace_;
  }

  const Cadence& cadence_;
  std::int64_t pace_;
  std::vector<bool> used_;  ///< Empty if the rows do not show them.
};

}  // namespace

std::vector<bool> short_steps(const std::vector<StepRows>& steps, const TimeGrid& grid,
                              std::size_t sequence) {
  std::vector<std::int64_t> gaps;
  std::vector<std::int64_t> counts;
  for (const StepRows rows : steps) {
    const std::int64_t before = std::ssize(gaps);
    for (std::size_t i = 1; i < rows.size(); ++i) {
      const std::int64_t gap = grid.instant(rows[i].time) - grid.instant(rows[i - 1].time);
      if (gap > 0) gaps.push_back(gap);
    }
    counts.push_back(std::ssize(gaps) - before + 1);
  }
  std::vector<bool> marks(steps.size());
  const std::int64_t pace = pace_of(std::move(gaps));
  if (pace == 0) return marks;

  const WeeklySlots slots(steps, grid, pace);
  const std::int64_t fullest = std::ranges::max(counts);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::int32_t first = steps[i].front().time;
    const std::int32_t last = steps[i].back().time;
    const std::int64_t step = grid.step_of(sequence, first);
    const std::int64_t begin = grid.start(sequence, step);
    const std::int64_t end = grid.start(sequence, step + 1);
    const std::int64_t clock_change =
        grid.instant(last) - grid.instant(first) - (grid.time(last) - grid.time(first));
    const std::int64_t room = (end - begin + clock_change + pace / 4) / pace;
    marks[i] = counts[i] < std::min(fullest, room) && slots.more_than(counts[i], begin, end);
  }
  return marks;
}

}  // namespace halograph
