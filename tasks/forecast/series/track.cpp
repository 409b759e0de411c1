#include "forecast/series/track.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include <halograph/datasets/profile.hpp>

namespace halograph {
namespace {

/// How often a series that had never moved must repeat an absurd reading to be believed.
constexpr int longest_doubt = 12;
/// No node is this many times as far from the others as they are wide.
constexpr double beyond_any_node = 1e12;

}  // namespace

Belief Track::judge(double value, const Extent& plausible, bool known) const {
  const double off = range.distance(value);
  if (!std::isnan(range.low) && off == 0) return Belief::believed;
  const bool ripe = profiled || changes == enough_changes;
  const double reach = std::max(reach_of(range), ripe ? 0 : reach_of({range.low, range.low}));
  const double off_others = plausible.distance(value) / reach_of(plausible);
  if (looks_like_a_code(value) && (ripe ? off > reach : off_others > 1)) return Belief::absurd;
  if (std::isnan(last) && (guessed || std::isnan(range.low)))
    return off_others > beyond_any_node ? Belief::absurd : Belief::believed;
  if (off <= reach || (off_others == 0 && !profiled)) return Belief::believed;
  // A second wild reading in a row shows that the level has shifted.
  if (off_others == 0 || value == 0 || off <= wild_widths * reach)
    return known || doubts > 0 ? Belief::believed : Belief::doubted;
  // An absurd one takes three, which must differ: a fault repeats itself to the digit.
  const bool follows = doubts > 1 && value != doubted && std::abs(value - doubted) < off / 2;
  return follows || (doubts >= longest_doubt && range.width() == 0) ? Belief::believed
                                                                    : Belief::absurd;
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
  peak = NAN;
  doubts = 0;
}

Belief Track::take_any(double value, const Extent& plausible, bool known) {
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
    if (belief == Belief::doubted) peak = value;
    doubts = std::min(doubts + 1, longest_doubt);
  }
  return belief;
}

void Track::take_idle(double value, std::int64_t count, const Extent& plausible, bool known) {
  if (std::isnan(value)) {
    silence = static_cast<std::int32_t>(
        std::min<std::int64_t>(silence + count, std::numeric_limits<std::int32_t>::max()));
    return;
  }
  // Once the value is believed, its repeats show nothing new.
  while (count-- > 0 && take(value, plausible, known) != Belief::believed) {
  }
}

bool Track::judges_like(const Track& other) const {
  const auto same = [](double a, double b) {
    return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
  };
  return same(last, other.last) && same(range.low, other.range.low) &&
         same(range.high, other.range.high) && same(peak, other.peak) && doubts == other.doubts &&
         (doubts == 0 || doubted == other.doubted) && floored == other.floored &&
         changes == other.changes && recent == other.recent;
}

float Track::recent_change() const {
  if (changes == 0) return 0;
  // A sorting network, since the branches of a search would be hard to predict.
  constexpr std::array<std::pair<int, int>, 16> swaps = {{{0, 6},
                                                          {2, 3},
                                                          {4, 5},
                                                          {0, 2},
                                                          {1, 4},
                                                          {3, 6},
                                                          {0, 1},
                                                          {2, 5},
                                                          {3, 4},
                                                          {1, 2},
                                                          {4, 6},
                                                          {2, 3},
                                                          {4, 5},
                                                          {1, 2},
                                                          {3, 4},
                                                          {5, 6}}};
  static_assert(enough_changes == 7);
  std::array<float, enough_changes> sizes{};
  for (int i = 0; i < enough_changes; ++i) sizes[i] = i < changes ? recent[i] : HUGE_VALF;
  for (const auto& [low, high] : swaps) {
    const float lesser = std::min(sizes[low], sizes[high]);
    sizes[high] = std::max(sizes[low], sizes[high]);
    sizes[low] = lesser;
  }
  return sizes[(changes - 1) / 2];
}

}  // namespace halograph
