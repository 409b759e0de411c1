#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

#include <halograph/datasets/profile.hpp>
#include <halograph/datasets/scaler.hpp>

namespace halograph {
namespace {

struct Levels {
  double centre = 0;
  double spread = 0;
  Extent range;
};

/// Leaves out the wild values, and pulls in those far from the core.
Levels levels_of(std::vector<double> values) {
  const UsualRange usual = usual_range(values);
  const double reach = reach_of(usual.whole);
  std::erase_if(values, [&](double value) { return usual.whole.distance(value) > reach; });
  const auto [low, high] = std::ranges::minmax(values);
  if (low == high) return {low, 0, {low, high}};
  const Extent& core = usual.core;
  for (double& value : values) {
    if (core.width() > 0)
      value = std::clamp(value, core.low - core.width(), core.high + core.width());
  }
  std::vector<Moments> moments(1);
  add_readings(moments, values);
  return {moments[0].mean,
          std::sqrt(moments[0].squares / static_cast<double>(values.size())),
          {low, high}};
}

/// The mean distance between values that are `lag` apart. Each counts as at most `cap`.
double mean_change(const std::vector<double>& values, std::size_t lag, double cap) {
  double sum = 0;
  for (std::size_t i = lag; i < values.size(); ++i)
    sum += std::min(std::abs(values[i] - values[i - lag]), cap);
  return sum / static_cast<double>(values.size() - lag);
}

void measure_changes(const std::vector<double>& values, int window, int horizon, Profile& profile) {
  std::vector<double> changes;
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (values[i] == values[i - 1]) continue;
    if (changes.empty())
      profile.waking = i >= std::min<std::size_t>(window, values.size() / 2) ? 1 : 0;
    changes.push_back(std::abs(values[i] - values[i - 1]));
  }
  if (changes.empty()) return;
  profile.moving = static_cast<double>(changes.size()) / static_cast<double>(values.size() - 1);
  const double cap = usual_range(changes).whole.high;
  profile.change = mean_change(values, 1, cap);
  const auto over = [&](std::size_t lag) {
    lag = std::min(lag, values.size() - 1);
    return mean_change(values, lag, cap * static_cast<double>(lag));
  };
  profile.stride =
      std::max(profile.change, (profile.change + over((horizon + 1) / 2) + over(horizon)) / 3);
}

double swings_in(const std::vector<double>& values, std::size_t window, double centre) {
  std::vector<double> sums;
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    sum += values[i] - (i < window ? centre : values[i - window]);
    if (i + 1 >= window) sums.push_back(sum);
  }
  const double squares = std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0);
  const double margin = std::sqrt(squares / static_cast<double>(sums.size() + 1)) / 4;
  double swings = 0;
  double side = 0;
  for (const double offset : sums) {
    if (std::abs(offset) <= margin) continue;
    swings += offset * side < 0 ? 1 : 0;
    side = std::copysign(1, offset);
  }
  return swings;
}

double rest_of(std::vector<double> values, const Profile& profile) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  double error = 0;
  for (const double value : values) error += std::abs(value - *middle);
  const bool most = 2 * std::count(values.begin(), values.end(), *middle) > std::ssize(values);
  return most && error < profile.stride * profile.count ? *middle : HUGE_VAL;
}

double longest_gap_in(std::span<const double> series, int window) {
  std::int64_t longest = 0;
  std::int64_t last = -1;
  for (std::int64_t step = 0; step < std::ssize(series); ++step) {
    if (std::isnan(series[step])) continue;
    if (last >= 0) longest = std::max(longest, step - last - 1);
    last = step;
  }
  const bool ended = std::ssize(series) - last - 1 > longest + window;
  return ended ? 0 : static_cast<double>(longest);
}

/// Of the positive ones, or 0. For an even count it is the geometric mean of the middle two.
template <class Field>
double median_of(const std::vector<Profile>& profiles, const Field& field) {
  std::vector<double> values;
  for (const Profile& profile : profiles) {
    if (std::invoke(field, profile) > 0) values.push_back(std::invoke(field, profile));
  }
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end());
  return std::sqrt(values[values.size() / 2]) * std::sqrt(values[(values.size() - 1) / 2]);
}

}  // namespace

double reach_of(const Extent& range) {
  // A series that has never moved gives no measure but its own size.
  return range.width() > 0 ? wild_widths * range.width() : 1e4 * std::max(std::abs(range.low), 1.0);
}

Profile profile_of(std::span<const double> series, int window, int horizon) {
  std::vector<double> values;
  values.reserve(series.size());
  std::copy_if(series.begin(), series.end(), std::back_inserter(values),
               [](double value) { return !std::isnan(value); });
  if (values.empty()) return {};
  const Levels levels = levels_of(values);
  std::erase_if(values, [&](double value) { return levels.range.distance(value) > 0; });
  const auto count = static_cast<double>(values.size());
  Profile profile{.count = count,
                  .centre = levels.centre,
                  .spread = levels.spread,
                  .range = levels.range,
                  .longest_gap = longest_gap_in(series, window),
                  .mean = std::accumulate(values.begin(), values.end(), 0.0) / count};
  measure_changes(values, window, horizon, profile);
  profile.swings = swings_in(values, window, levels.centre);
  if (profile.moving > 0 && profile.moving < 0.75) profile.rest = rest_of(values, profile);
  const double top = levels.range.high;
  int arrivals = 0;
  for (std::size_t i = 1; i < values.size(); ++i)
    arrivals += values[i] == top && values[i - 1] < top;
  if ((top == 1 || top == 100) && arrivals >= 3) profile.ceiling = top;
  if (top <= 0 && levels.range.low < 0) profile.ceiling = 0;
  return profile;
}

Profile pooled(std::vector<Profile> profiles) {
  std::erase_if(profiles, [](const Profile& profile) { return profile.count == 0; });
  if (profiles.empty()) return {};
  // Sorted, so that sums are the same on any grid.
  std::ranges::sort(profiles, {},
                    [](const Profile& one) { return std::tuple(one.centre, one.mean, one.count); });
  Profile all{.range = profiles[0].range};
  std::vector<double> centres;
  for (const Profile& one : profiles) {
    centres.push_back(one.centre);
    all.count += one.count;
    all.mean += one.count * one.mean;
    all.waking += one.waking;
    all.range = {std::min(all.range.low, one.range.low), std::max(all.range.high, one.range.high)};
  }
  all.mean /= all.count;
  all.waking /= static_cast<double>(profiles.size());
  const Levels levels = levels_of(std::move(centres));
  all.centre = levels.centre;
  all.spread = std::hypot(levels.spread, median_of(profiles, &Profile::spread));
  all.swings =
      median_of(profiles, [](const Profile& one) { return one.change > 0 ? one.swings + 1 : 0; });
  all.swings = std::max(all.swings - 1, 0.0);
  const auto rests_at_zero = [](const Profile& one) { return one.rest == 0; };
  if (2 * std::ranges::count_if(profiles, rests_at_zero) > std::ssize(profiles)) all.rest = 0;
  all.moving = median_of(profiles, &Profile::moving);
  all.change = median_of(profiles, &Profile::change);
  all.stride =
      all.change * median_of(profiles, [](const Profile& one) { return one.stride / one.change; });
  if (std::ranges::any_of(profiles,
                          [&](const Profile& one) { return one.ceiling == all.range.high; }))
    all.ceiling = all.range.high;
  if (all.range.high <= 0 && all.range.low < 0) all.ceiling = 0;
  return all;
}

}  // namespace halograph
