#include "forecast/windows/track.hpp"

#include <algorithm>
#include <limits>

#include <halograph/datasets/profile.hpp>

namespace halograph {
namespace {

/// An absurd reading that repeats to the digit is a device's code for a fault, until it lasts.
constexpr int longest_doubt = 12;

}  // namespace

Belief Track::judge(double value, const Extent& plausible, bool known) const {
  const double off = range.distance(value);
  if (!(off > 0)) return Belief::believed;
  const bool ripe = profiled || changes == enough_changes;
  const double reach = std::max(reach_of(range), ripe ? 0 : reach_of({range.low, range.low}));
  const bool like_others = plausible.distance(value) == 0;
  if (off <= reach || (like_others && !profiled)) return Belief::believed;
  // A second wild reading in a row shows that the level has shifted.
  if (like_others || off <= wild_widths * reach)
    return known || doubts > 0 ? Belief::believed : Belief::doubted;
  const bool follows = doubts > 0 && value != doubted && std::abs(value - doubted) < off / 2;
  return follows || doubts >= longest_doubt ? Belief::believed : Belief::absurd;
}

void Track::believe(double value) {
  const auto change = static_cast<float>(std::min(std::abs(value - last), 1e38));
  if (!profiled && change > 0) {
    std::shift_right(recent.begin(), recent.end(), 1);
    recent[0] = change;
    changes = std::min(changes + 1, enough_changes);
  }
  if (!(value >= range.low)) range.low = value;
  if (!(value <= range.high)) range.high = value;
  floored = floored && value >= 0;
  last = value;
  doubts = 0;
}

Belief Track::take(double value, const Extent& plausible, bool known) {
  const Belief belief = std::isnan(value) ? Belief::missing : judge(value, plausible, known);
  if (belief == Belief::missing || belief == Belief::absurd) {
    silence += silence < std::numeric_limits<std::int32_t>::max() ? 1 : 0;
  } else {
    if (!std::isnan(last)) longest_gap = std::max(longest_gap, silence);
    silence = 0;
  }
  if (belief == Belief::believed) {
    believe(value);
  } else if (belief != Belief::missing) {
    doubted = value;
    ++doubts;
  }
  return belief;
}

float Track::recent_change() const {
  if (changes == 0) return 0;
  std::array<float, enough_changes> sizes = recent;
  auto* const middle = sizes.begin() + (changes - 1) / 2;
  std::nth_element(sizes.begin(), middle, sizes.begin() + changes);
  return *middle;
}

}  // namespace halograph
