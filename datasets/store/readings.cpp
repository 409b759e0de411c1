#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include <halograph/core/tensor.hpp>
#include <halograph/datasets/readings.hpp>

#include "store/rounding.hpp"

namespace halograph {
namespace {

void require_count(std::int64_t steps, std::int64_t nodes, std::int64_t features,
                   std::int64_t count) {
  if (count == element_count({steps, nodes, features})) return;
  throw Error(fmt::format("readings of {} steps, {} nodes and {} features were given {} values",
                          steps, nodes, features, count));
}

template <class T>
void require_in_range(const std::vector<T>& values) {
  const auto too_large = [](T value) {
    return std::abs(value) > std::numeric_limits<float>::max();
  };
  if (std::any_of(values.begin(), values.end(), too_large))
    throw Error("a reading is infinite or beyond 3.4e38: use NaN for one that is missing");
}

}  // namespace

RoundingTally::RoundingTally(std::int64_t series)
    : last_(series, std::nan("")), changes_(series), spoilt_(series) {}

void RoundingTally::add_step(std::span<const double> values) {
  constexpr double always = std::numeric_limits<double>::infinity();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double value = values[i];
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

bool needs_doubles(std::span<const double> values, std::int64_t series) {
  RoundingTally tally(series);
  for (std::int64_t first = 0; series > 0 && first + series <= std::ssize(values); first += series)
    tally.add_step(values.subspan(first, series));
  return tally.needs_doubles();
}

Readings::Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features,
                   std::vector<double> values)
    : steps_(steps), nodes_(nodes), features_(features) {
  require_count(steps, nodes, features, std::ssize(values));
  require_in_range(values);
  const bool doubles = needs_doubles(values, steps > 0 ? nodes * features : 0);
  hold(doubles ? Reals(std::move(values)) : Reals(reals_as<float>(std::move(values))));
}

void Readings::hold(Reals values) {
  std::visit(
      [&](const auto& all) {
        require_count(steps_, nodes_, features_, std::ssize(all));
        require_in_range(all);
      },
      values);
  in_memory_ = std::make_shared<const Reals>(std::move(values));
}

Reals Readings::read_stored(std::span<const NodeId> nodes) const {
  for (const NodeId node : nodes) {
    if (number(node) >= 0 && number(node) < nodes_) continue;
    throw Error(
        fmt::format("cannot read node {}: the readings have {} nodes", number(node), nodes_));
  }
  const auto pick = [&]<class T>(const std::vector<T>& all) -> Reals {
    std::vector<T> part(steps_ * nodes.size() * features_);
    auto next = part.begin();
    for (std::int64_t step = 0; step < steps_; ++step) {
      for (const NodeId node : nodes)
        next =
            std::copy_n(all.begin() + (step * nodes_ + number(node)) * features_, features_, next);
    }
    return part;
  };
  if (in_memory_) return std::visit(pick, *in_memory_);
  Reals part = reader_(nodes);
  std::visit(
      [&](auto& all) { require_count(steps_, std::ssize(nodes), features_, std::ssize(all)); },
      part);
  return part;
}

std::vector<NodeId> Readings::nodes_from(std::int64_t first, std::int64_t count) {
  std::vector<NodeId> nodes(count);
  for (std::int64_t i = 0; i < count; ++i) nodes[i] = NodeId{static_cast<std::int32_t>(first + i)};
  return nodes;
}

std::shared_ptr<const Reals> Readings::share_all() const {
  return in_memory_ ? in_memory_
                    : std::make_shared<const Reals>(read_stored(nodes_from(0, nodes_)));
}

void Readings::each_run(const std::function<bool(std::int64_t, const Reals&)>& visit) const {
  constexpr std::int64_t most_values = 1 << 23;
  const std::int64_t run = std::max<std::int64_t>(most_values / (steps_ * features_ + 1), 1);
  for (std::int64_t first = 0; first < nodes_; first += run) {
    if (!visit(first, read_stored(nodes_from(first, std::min(run, nodes_ - first))))) return;
  }
}

}  // namespace halograph
