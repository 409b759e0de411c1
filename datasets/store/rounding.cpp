#include "store/rounding.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include <halograph/datasets/readings.hpp>

namespace halograph {

RoundingTally::RoundingTally(std::int64_t series)
    : last_(series, std::nan("")), changes_(series), spoilt_(series) {}

void RoundingTally::add(std::span<const double> values, std::size_t first) {
  constexpr double always = std::numeric_limits<double>::infinity();
  for (std::size_t i = first; i < first + values.size(); ++i) {
    const double value = values[i - first];
    const double last = last_[i];
    const double rounding = std::abs(value - static_cast<float>(value));
    const double change = std::abs(value - last);
    const double changed = change > arithmetic_noise * std::abs(value) ? 1 : 0;
    const double lost_unit = std::abs(value) < 0x1p53 ? always : 0;
    changes_[i] += changed;
    spoilt_[i] += (1000 * rounding > change ? changed : 0) + (rounding >= 0.5 ? lost_unit : 0);
    last_[i] = std::isnan(value) ? last : value;
  }
}

bool RoundingTally::needs_doubles() const {
  for (std::size_t i = 0; i < spoilt_.size(); ++i) {
    // A few tiny changes come about by chance.
    if (spoilt_[i] > changes_[i] / 4 && spoilt_[i] >= std::min(changes_[i], 3.0)) return true;
  }
  return false;
}

bool loses_digits(std::span<const double> values, Digits digits) {
  return digits == Digits::all && std::ranges::any_of(values, [](double value) {
           const auto rounded = static_cast<float>(value);
           if (!(std::abs(value - rounded) > 0)) return false;
           std::array<char, 32> text{};
           double written = 0;
           std::from_chars(text.begin(), std::to_chars(text.begin(), text.end(), rounded).ptr,
                           written);
           return written != value;
         });
}

bool needs_doubles(std::span<const double> values, std::int64_t series) {
  const auto is_float = [](double value) {
    return !(std::abs(value - static_cast<float>(value)) > 0);
  };
  if (std::ranges::all_of(values, is_float)) return false;
  RoundingTally tally(series);
  for (std::int64_t first = 0; series > 0 && first + series <= std::ssize(values); first += series)
    tally.add(values.subspan(first, series));
  return tally.needs_doubles();
}

}  // namespace halograph
