#include <cmath>
#include <cstdint>
#include <optional>

#include <halograph/datasets/usual_range.hpp>

namespace halograph {
namespace {

UsualRange without_strays(std::span<double> values) {
  const std::int64_t count = std::ssize(values);
  const std::int64_t tail = std::max(std::min<std::int64_t>(3, (count + 3) / 8), count / 100);
  const auto low = values.begin() + tail;
  const auto high = values.end() - 1 - tail;
  std::nth_element(values.begin(), high, values.end());
  std::nth_element(values.begin(), low, high);
  const Extent core{*low, *high};

  // The tails' values outside the core, side by side, from the nearest to the furthest.
  const auto moved = std::swap_ranges(high + 1, values.end(), low);
  const auto outside =
      std::partition(values.begin(), moved, [&](double value) { return core.distance(value) > 0; });
  const std::span<double> rest(values.begin(), outside);
  std::sort(rest.begin(), rest.end(),
            [&](double a, double b) { return core.distance(a) < core.distance(b); });

  // A series that is nearly always the same, such as rare events, has a flat core. Its other
  // values then give the width, if there are several.
  const bool events = core.width() == 0 && rest.size() >= 3;
  const double first_width = events ? core.distance(rest[(rest.size() - 1) / 2]) : 0;
  Extent whole = core;
  for (const double value : rest) {
    if (whole.distance(value) > wild_widths * std::max(whole.width(), first_width)) break;
    whole = {std::min(whole.low, value), std::max(whole.high, value)};
  }
  return {core, whole};
}

/// An end of `whole` that lies alone, far from all between the two ends. 0 is exempt, since it is
/// the real reading of whatever is switched off.
std::optional<double> lone_end(std::span<const double> values, const Extent& whole) {
  Extent inner{HUGE_VAL, -HUGE_VAL};
  for (const double value : values) {
    if (value > whole.low && value < whole.high)
      inner = {std::min(inner.low, value), std::max(inner.high, value)};
  }
  if (!(inner.width() > 0)) return std::nullopt;
  for (const double end : {whole.high, whole.low}) {
    const double widths = looks_like_a_code(end) ? wild_widths : wild_widths * wild_widths;
    if (end != 0 && inner.distance(end) > widths * inner.width()) return end;
  }
  return std::nullopt;
}

}  // namespace

bool looks_like_a_code(double value) {
  const double size = std::abs(value);
  const auto is_power = [](double number, double base) {
    return std::abs(number / std::pow(base, std::round(std::log(number) / std::log(base))) - 1) <
           1e-12;
  };
  if (size < 99) return false;
  // Floats hold 999.9 only roughly.
  const bool nines =
      is_power(size + 1, 10) || (size < 1e5 && is_power(std::round(size * 10) + 1, 10));
  return nines || (size > 3e4 && (is_power(size, 2) || is_power(size + 1, 2)));
}

UsualRange usual_range(std::span<double> values) {
  constexpr int most_codes = 4;
  UsualRange usual = without_strays(values);
  for (int i = 0; i < most_codes; ++i) {
    const std::optional<double> code = lone_end(values, usual.whole);
    if (!code) break;
    const auto codes =
        std::partition(values.begin(), values.end(), [&](double value) { return value != *code; });
    values = values.first(codes - values.begin());
    usual = without_strays(values);
  }
  return usual;
}

Extent plausible_range(std::span<double> values) {
  const Extent usual = usual_range(values).whole;
  // A flat series shows nothing of how far it can move, except by its size.
  if (usual.width() == 0) return usual.widened(1e4 * std::max(std::abs(usual.low), 1.0));
  // The range of a few readings may be narrow by chance.
  return usual.widened((values.size() < 30 ? 1000 : plausible_widths) * usual.width());
}

}  // namespace halograph
