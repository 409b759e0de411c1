#include "import/split_doubles.hpp"

#include <algorithm>
#include <utility>

namespace halograph {
namespace {

/// How many doubles lie between a value and its float. Beyond a float's range, it counts as 0.
std::int32_t rest_of(double value) {
  const std::uint64_t rest =
      std::bit_cast<std::uint64_t>(value) -
      std::bit_cast<std::uint64_t>(static_cast<double>(static_cast<float>(value)));
  const auto high = static_cast<std::uint32_t>((rest + (1U << 31U)) >> 32U);
  return high == 0 ? static_cast<std::int32_t>(rest) : 0;
}

}  // namespace

void SplitDoubles::copy(std::size_t first, std::span<double> out) const {
  std::copy_n(floats_.data() + first, out.size(), out.begin());
  for (std::size_t at = first; at < std::min(rests_.size(), first + out.size()); ++at)
    out[at - first] = joined(floats_[at], rests_[at]);
}

void SplitDoubles::append(std::span<const double> values, std::size_t series) {
  constexpr std::size_t always_exact = std::size_t{1} << 24U;
  const std::size_t first = size();
  floats_.insert(floats_.end(), values.begin(), values.end());
  if (series > 0 && first > always_exact) {
    if (!tally_) tally_.emplace(series);
    for (std::size_t at = 0; at < values.size(); at += series)
      tally_->add(values.subspan(at, series));
    if (!tally_->needs_doubles()) return;
  }
  write(first, values);
}

void SplitDoubles::write(std::size_t first, std::span<const double> values) {
  std::ranges::copy(values, floats_.data() + first);
  if (rests_.size() < first + values.size()) {
    const bool floats =
        std::ranges::all_of(values, [](double value) { return rest_of(value) == 0; });
    if (floats && rests_.size() <= first) return;
    extend_rests(first + values.size());
  }
  std::ranges::transform(values, rests_.data() + first,
                         [](double value) { return rest_of(value); });
}

bool SplitDoubles::has_any(std::size_t column, std::size_t width) const {
  for (std::size_t at = column; at < size(); at += width) {
    if (!std::isnan(floats_[at])) return true;
  }
  return false;
}

void SplitDoubles::keep_columns(std::size_t width, const std::vector<std::size_t>& columns) {
  const std::size_t kept = columns.size();
  if (kept == width && std::is_sorted(columns.begin(), columns.end())) return;
  rearrange(size() / width * kept,
            [&](std::size_t i) { return i / kept * width + columns[i % kept]; });
}

Reals SplitDoubles::into_reals(bool doubles) && {
  SplitDoubles own = std::move(*this);
  if (!doubles) return std::move(own.floats_);
  std::vector<double> values(own.size());
  own.copy(0, values);
  return values;
}

Readings SplitDoubles::into_readings(std::int64_t steps, std::int64_t nodes,
                                     std::int64_t features) && {
  const auto doubles = [&] {
    RoundingTally tally(nodes * features);
    std::vector<double> values(nodes * features);
    for (std::size_t first = 0; first < size(); first += values.size()) {
      copy(first, values);
      tally.add(values);
    }
    return tally.needs_doubles();
  };
  const bool needed = !rests_.empty() && doubles();
  return {steps, nodes, features, std::move(*this).into_reals(needed)};
}

Readings SplitDoubles::into_readings(ListedReadings lists, std::int64_t nodes,
                                     std::int64_t features, double unlisted) && {
  // A run of steps without an entry counts like one such step.
  const auto doubles = [&] {
    RoundingTally tally(nodes * features);
    const std::vector<double> gap(features, unlisted);
    std::vector<double> values(features);
    std::vector<std::int64_t> next_step(nodes);
    for (std::int64_t step = 0; step < lists.steps(); ++step) {
      for (std::int64_t entry = lists.offsets[step]; entry < lists.offsets[step + 1]; ++entry) {
        const std::int32_t node = number(lists.nodes[entry]);
        if (std::exchange(next_step[node], step + 1) < step) tally.add(gap, node * features);
        copy(entry * features, values);
        tally.add(values, node * features);
      }
    }
    for (std::int64_t node = 0; node < nodes; ++node) {
      if (next_step[node] < lists.steps()) tally.add(gap, node * features);
    }
    return tally.needs_doubles();
  };
  const bool needed = !rests_.empty() && doubles();
  lists.values = std::move(*this).into_reals(needed);
  return Readings::from_lists(nodes, features, std::move(lists), unlisted);
}

}  // namespace halograph
