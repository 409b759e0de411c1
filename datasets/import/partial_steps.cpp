#include <halograph/kernels/random.hpp>

#include "import/times.hpp"
#include "store/civil.hpp"

// Steps that the rows cover only in part, so that their sums would be too low.
namespace halograph {
namespace {

constexpr std::int64_t week = 7 * microseconds_a_day;

/// What that many tenths of the values do not exceed, or of a sample if they are very many.
std::int64_t usual(std::span<const std::int64_t> all, int tenths = 9) {
  const std::size_t stride = all.size() / 100'000 + 1;
  std::vector<std::int64_t> values(all.size() / stride);
  // An even stride could keep meeting the same place in a cycle.
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = all[i * stride + kernels::mix(i, 0) % stride];
  const auto place = values.begin() + std::ssize(values) * tenths / 10;
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

/// The time from one row to the next where none is absent, or 0 if the gaps show none.
std::int64_t pace_of(const std::vector<std::int64_t>& gaps) {
  const std::int64_t count = std::ssize(gaps);
  if (count < 4) return 0;
  const std::int64_t middle = usual(gaps, 5);
  // Months differ in length by a tenth.
  const auto even = [&](std::int64_t gap) { return std::abs(gap - middle) <= middle / 8; };
  if (3 * std::ranges::count_if(gaps, even) >= 2 * count) return middle;
  // Where many rows are absent, the others still lie on their grid.
  const std::int64_t least = std::ranges::min(gaps);
  const bool on_grid = count >= 20 && 3 * std::ranges::count(gaps, least) >= count &&
                       std::ranges::all_of(gaps, [&](auto gap) { return gap % least == 0; });
  return on_grid ? least : 0;
}

}  // namespace

void TimeGrid::drop_partial_ends(Draft& draft, bool events) {
  Texts dropped;
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    Span& span = spans_[group];
    const auto begin = [&](std::int64_t step) { return cadence.advance(span.start, step); };
    // For each step with rows: how long after its start they begin, and before its end they stop.
    std::vector<std::int64_t> late;
    std::vector<std::int64_t> early;
    std::vector<std::int64_t> gaps;
    std::int64_t end = span.start;
    std::int64_t previous = 0;
    const Ascending& own = groups_[group];
    reserve_mapped(gaps, own.size());
    for (const std::int64_t now : own) {
      if (now >= end) {
        const std::int64_t step = step_at(cadence, span.start, now);
        end = begin(step + 1);
        late.push_back(now - begin(step));
        early.emplace_back();
      } else {
        gaps.push_back(now - previous);
      }
      early.back() = end - now;
      previous = now;
    }
    // Among so few steps, the other end has to show what is usual, too.
    const int few = late.size() < 4 ? 1 : 0;
    const auto uneven = [&](std::int64_t a, std::int64_t b) { return b - a != own[1] - own[0]; };
    const bool rough = few != 0 && std::ranges::adjacent_find(own, uneven) != own.end();
    if (late.size() < 2 || gaps.size() < (rough ? 10U : 1U)) continue;
    // A step is whole, too, if it has no room for one more row.
    const std::int64_t gap = usual(gaps);
    // Rows at odd times start a little later or stop a little earlier by chance.
    const std::int64_t length = begin(1) - begin(0);
    std::int64_t chance = events ? length / 100 : 0;
    if (rough) {
      chance = length / 4;
    } else if (3 * std::ranges::count(gaps, usual(gaps, 5)) < 2 * std::ssize(gaps)) {
      chance = std::clamp(2 * gap, length / 100, length / 10);
    }
    const bool first = late.front() >= gap &&
                       late.front() - chance > usual({late.begin() + 1, late.end() - 1 + few});
    const bool last = early.back() > gap &&
                      early.back() - chance > usual({early.begin() + 1 - few, early.end() - 1});
    if (first) dropped.push_back(cadence.format(span.start));
    if (last) dropped.push_back(cadence.format(begin(span.steps - 1)));

    span = {begin(first ? 1 : 0), span.steps - (first ? 1 : 0) - (last ? 1 : 0)};
  }
  if (!dropped.empty())
    draft.note("Left out the step(s) at {}: the rows cover only a part, so a sum would be too low.",
               shown(dropped));
}

std::vector<bool> TimeGrid::short_steps(std::size_t group, const std::vector<Codes>& steps) const {
  std::vector<std::int64_t> gaps;
  std::vector<std::int64_t> counts;
  for (const Codes& times : steps) {
    const std::int64_t before = std::ssize(gaps);
    for (std::size_t i = 1; i < times.size(); ++i) {
      const std::int64_t gap = instant(times[i]) - instant(times[i - 1]);
      if (gap > 0) gaps.push_back(gap);
    }
    counts.push_back(std::ssize(gaps) - before + 1);
  }
  std::vector<bool> marks(steps.size());
  const std::int64_t pace = pace_of(gaps);
  if (pace == 0) return marks;

  // The times of the week that ever have a row, such as working days or opening hours. In less
  // than two and a half weeks, a hole would pass for one that never has.
  const bool weekly = cadence.clock != Clock::index && week % pace == 0 &&
                      pace >= 60 * microseconds_a_second &&
                      time(steps.back().back()) - time(steps.front().front()) >= 5 * week / 2;
  std::vector<bool> used(weekly ? week / pace : 0);
  const auto slot_of = [&](std::int64_t at) {
    return (cadence.on_the_wall(at) % week + week) % week / pace;
  };
  for (std::size_t i = 0; weekly && i < steps.size(); ++i) {
    for (const std::int32_t index : steps[i]) used[slot_of(time(index))] = true;
  }
  const std::int64_t fullest = std::ranges::max(counts);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto shift = [&](std::int32_t index) { return instant(index) - time(index); };
    const std::int64_t clock_change = shift(steps[i].back()) - shift(steps[i].front());
    const std::int64_t begin = start(group, step_of(group, steps[i][0]));
    const std::int64_t end = start(group, step_of(group, steps[i][0]) + 1);
    if (counts[i] >= std::min(fullest, (end - begin + clock_change + pace / 4) / pace)) continue;
    std::int64_t slots = 0;
    for (std::int64_t at = begin; weekly && at < end; at += pace)
      slots += used[slot_of(at)] ? 1 : 0;
    marks[i] = !weekly || slots > counts[i];
  }
  return marks;
}

}  // namespace halograph
