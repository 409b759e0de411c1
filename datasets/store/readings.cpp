#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include <halograph/core/tensor.hpp>
#include <halograph/datasets/readings.hpp>
#include <halograph/graph/host_arrays.hpp>

#include "store/boxes.hpp"

namespace halograph {
namespace {

std::int64_t size_of(const Reals& values) {
  return std::visit([](const auto& all) { return std::ssize(all); }, values);
}

void require_count(std::int64_t steps, std::int64_t nodes, std::int64_t features,
                   std::int64_t count) {
  if (count == element_count({steps, nodes, features})) return;
  throw Error(fmt::format("readings of {} steps, {} nodes and {} features were given {} values",
                          steps, nodes, features, count));
}

template <class T>
void require_in_range(const std::vector<T>& values) {
  int beyond = 0;
  for (const T value : values)
    beyond |= std::abs(value) > std::numeric_limits<float>::max() ? 1 : 0;
  if (beyond != 0)
    throw Error("a reading is infinite or beyond 3.4e38: use NaN for one that is missing");
}

void require_offsets(const std::vector<std::int64_t>& offsets) {
  if (offsets.empty() || offsets[0] != 0 || !std::ranges::is_sorted(offsets))
    throw Error("the offsets of listed readings must start at 0, and never fall");
}

/// Of `[..., features]`, these features in this order.
Reals pick_features(const Reals& values, std::size_t features,
                    const std::vector<std::size_t>& order) {
  const auto pick = [&]<class T>(const std::vector<T>& whole) -> Reals {
    std::vector<T> part;
    part.reserve(whole.size() / std::max<std::size_t>(features, 1) * order.size());
    for (std::size_t first = 0; first < whole.size(); first += features) {
      for (const std::size_t feature : order) part.push_back(whole[first + feature]);
    }
    return part;
  };
  return std::visit(pick, values);
}

/// Gives node i the number `renumbered[i]`, and puts each step's entries in order again.
ListedReadings renumber(const ListedReadings& lists, const std::vector<NodeId>& renumbered,
                        std::int64_t features) {
  std::vector<std::pair<NodeId, std::int64_t>> entries(lists.nodes.size());
  for (std::int64_t i = 0; i < std::ssize(entries); ++i)
    entries[i] = {renumbered[number(lists.nodes[i])], i};
  for (std::int64_t step = 0; step < lists.steps(); ++step)
    std::sort(entries.begin() + lists.offsets[step], entries.begin() + lists.offsets[step + 1]);
  ListedReadings result = lists;
  const auto move = [&]<class T>(std::vector<T>& values) {
    const auto& given = std::get<std::vector<T>>(lists.values);
    for (std::int64_t i = 0; i < std::ssize(entries); ++i) {
      result.nodes[i] = entries[i].first;
      std::copy_n(given.begin() + entries[i].second * features, features,
                  values.begin() + i * features);
    }
  };
  std::visit(move, result.values);
  return result;
}

}  // namespace

void ListedReadings::validate(std::int64_t node_count, std::int64_t features) const {
  require_offsets(offsets);
  if (offsets.back() != std::ssize(nodes) || size_of(values) != std::ssize(nodes) * features) {
    throw Error(fmt::format("{} listed readings of {} features were given {} nodes and {} values",
                            offsets.back(), features, nodes.size(), size_of(values)));
  }
  for (std::int64_t step = 0; step < steps(); ++step) {
    std::int32_t last = -1;
    for (const NodeId node : nodes_at(step)) {
      if (number(node) <= last || number(node) >= node_count) {
        throw Error(fmt::format("a step lists node {}, but its nodes must ascend within 0 to {}",
                                number(node), node_count - 1));
      }
      last = number(node);
    }
  }
  std::visit([](const auto& all) { require_in_range(all); }, values);
}

Readings::Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features,
                   std::vector<double> values)
    : steps_(steps), nodes_(nodes), features_(features) {
  require_count(steps, nodes, features, std::ssize(values));
  require_in_range(values);
  const bool doubles = needs_doubles(values, steps > 0 ? nodes * features : 0);
  hold(doubles ? Reals(std::move(values)) : Reals(reals_as<float>(std::move(values))));
}

Readings::Readings(std::int64_t steps, std::int64_t nodes, std::int64_t features, Reader reader)
    : steps_(steps), nodes_(nodes), features_(features) {
  reader_ = [=, reader = std::move(reader)](std::span<const NodeId> some, Range wanted) -> Reals {
    Reals all = reader(some);
    require_count(steps, std::ssize(some), features, size_of(all));
    if (wanted.size() == steps) return all;
    return rows_of(all, std::ssize(some) * features, wanted);
  };
}

Readings Readings::from_lists(std::int64_t nodes, std::int64_t features, ListedReadings lists,
                              double unlisted) {
  lists.validate(nodes, features);
  const auto all = std::make_shared<const ListedReadings>(std::move(lists));
  const auto list = [all, features](Range steps) -> ListedReadings {
    const Range entries{all->offsets[steps.begin], all->offsets[steps.end]};
    return {offsets_of(all->offsets, steps),
            {all->nodes.begin() + entries.begin, all->nodes.begin() + entries.end},
            rows_of(all->values, features, entries)};
  };
  return from_lists(nodes, features, all->offsets, list, unlisted);
}

Readings Readings::from_lists(std::int64_t nodes, std::int64_t features,
                              std::vector<std::int64_t> offsets, Lister lister, double unlisted) {
  require_offsets(offsets);
  if (unlisted != 0 && !std::isnan(unlisted))
    throw Error(fmt::format("readings that are not listed must be 0 or NaN, not {}", unlisted));
  Readings readings;
  readings.steps_ = std::ssize(offsets) - 1;
  readings.nodes_ = nodes;
  readings.features_ = features;
  readings.sparse_ = std::make_shared<const Sparse>(
      Sparse{std::move(offsets), std::move(lister), unlisted == 0 ? 0 : std::nan("")});
  return readings;
}

void Readings::hold(Reals values) {
  require_count(steps_, nodes_, features_, size_of(values));
  std::visit([](const auto& all) { require_in_range(all); }, values);
  in_memory_ = std::make_shared<const Reals>(std::move(values));
}

void Readings::require_steps(Range steps) const {
  if (steps.begin >= 0 && steps.begin <= steps.end && steps.end <= steps_) return;
  throw Error(fmt::format("cannot read from step {} up to step {}: the readings have {} steps",
                          steps.begin, steps.end, steps_));
}

bool Readings::holds_doubles() const {
  return std::holds_alternative<std::vector<double>>(read_stored({}, {}));
}

Reals Readings::read_stored(std::span<const NodeId> nodes, Range steps) const {
  require_steps(steps);
  for (const NodeId node : nodes) {
    if (number(node) >= 0 && number(node) < nodes_) continue;
    throw Error(
        fmt::format("cannot read node {}: the readings have {} nodes", number(node), nodes_));
  }
  if (sparse_) return spread(nodes, steps);
  if (reader_) {
    Reals box = reader_(nodes, steps);
    require_count(steps.size(), std::ssize(nodes), features_, size_of(box));
    return box;
  }
  const auto pick = [&]<class T>(const std::vector<T>& all) -> Reals {
    const std::int64_t width = std::ssize(nodes) * features_;
    std::vector<T> box = large_vector<T>(steps.size() * width);
    for_each_range(steps.size(), std::ssize(box), [&](std::int64_t first, std::int64_t last) {
      pick_nodes<T>(std::span(all).subspan((steps.begin + first) * nodes_ * features_), {0, nodes_},
                    features_, nodes,
                    std::span(box).subspan(first * width, (last - first) * width));
    });
    return box;
  };
  return in_memory_ ? std::visit(pick, *in_memory_) : Reals();
}

Reals Readings::spread(std::span<const NodeId> nodes, Range steps) const {
  std::vector<std::pair<NodeId, std::int64_t>> columns(nodes.size());
  for (std::int64_t i = 0; i < std::ssize(nodes); ++i) columns[i] = {nodes[i], i};
  if (!std::ranges::is_sorted(columns)) std::ranges::sort(columns);
  Reals result = listed({}).values;
  const auto fill = [&]<class T>(std::vector<T>& box) {
    box.assign(steps.size() * nodes.size() * features_, static_cast<T>(unlisted()));
    if (box.empty()) return;
    for (const Range block : blocks(steps)) {
      const ListedReadings lists = listed(block);
      const T* entry = std::get<std::vector<T>>(lists.values).data();
      for (std::int64_t step = block.begin; step < block.end; ++step) {
        T* row = &box[(step - steps.begin) * nodes.size() * features_];
        auto column = columns.begin();
        for (const NodeId node : lists.nodes_at(step - block.begin)) {
          column = std::lower_bound(column, columns.end(), std::pair(node, std::int64_t{0}));
          for (; column != columns.end() && column->first == node; ++column)
            std::copy_n(entry, features_, row + column->second * features_);
          entry += features_;
        }
      }
    }
  };
  std::visit(fill, result);
  return result;
}

Reals Readings::read_steps(Range steps) const {
  if (!in_memory_) return read_stored(nodes_from(0, nodes_), steps);
  require_steps(steps);
  return rows_of(*in_memory_, nodes_ * features_, steps);
}

std::shared_ptr<const Reals> Readings::share_all() const {
  return in_memory_ ? in_memory_ : std::make_shared<const Reals>(read_steps({0, steps_}));
}

double Readings::unlisted() const { return sparse_ ? sparse_->unlisted : std::nan(""); }

ListedReadings Readings::listed(Range steps) const {
  require_steps(steps);
  if (sparse_) {
    ListedReadings lists = sparse_->lister(steps);
    lists.validate(nodes_, features_);
    if (lists.offsets != offsets_of(sparse_->offsets, steps))
      throw Error("the lists of sparse readings do not have the offsets that were announced");
    return lists;
  }
  ListedReadings lists{.values = read_steps(steps)};
  const std::vector<NodeId> all = nodes_from(0, nodes_);
  for (std::int64_t step = 0; step < steps.size(); ++step) {
    lists.nodes.insert(lists.nodes.end(), all.begin(), all.end());
    lists.offsets.push_back(std::ssize(lists.nodes));
  }
  return lists;
}

std::int64_t Readings::count_listed(Range steps) const {
  require_steps(steps);
  return sparse_ ? sparse_->offsets[steps.end] - sparse_->offsets[steps.begin]
                 : steps.size() * nodes_;
}

std::vector<Range> Readings::blocks(Range steps) const {
  require_steps(steps);
  const std::int64_t length = block_steps(nodes_ * features_);
  const auto end_from = [&](std::int64_t first) -> std::int64_t {
    if (!sparse_) return (first / length + 1) * length;
    const std::vector<std::int64_t>& offsets = sparse_->offsets;
    const std::int64_t last_entry = offsets[first] + block_values / (features_ + 1);
    return std::lower_bound(offsets.begin() + first + 1, offsets.end(), last_entry) -
           offsets.begin();
  };
  std::vector<Range> runs;
  for (std::int64_t first = steps.begin; first < steps.end; first = runs.back().end)
    runs.push_back({first, std::min(end_from(first), steps.end)});
  return runs;
}

Readings Readings::with_features(const std::vector<std::size_t>& order) const {
  for (const std::size_t feature : order) {
    if (feature < static_cast<std::size_t>(features_)) continue;
    throw Error(fmt::format("there is no feature {} among {}", feature, features_));
  }
  if (!sparse_) {
    return {steps_, nodes_, std::ssize(order),
            [all = *this, order](std::span<const NodeId> nodes, Range steps) {
              return pick_features(all.read_stored(nodes, steps), all.features(), order);
            }};
  }
  const auto list = [all = *this, order](Range steps) {
    ListedReadings lists = all.listed(steps);
    lists.values = pick_features(lists.values, all.features(), order);
    return lists;
  };
  return from_lists(nodes_, std::ssize(order), sparse_->offsets, list, unlisted());
}

Readings Readings::with_node_order(std::vector<NodeId> order) const {
  std::vector<NodeId> places(nodes_, NodeId{-1});
  for (std::int32_t i = 0; i < std::ssize(order); ++i) {
    if (number(order[i]) >= 0 && number(order[i]) < nodes_) places[number(order[i])] = NodeId{i};
  }
  if (std::ssize(order) != nodes_ || std::ranges::count(places, NodeId{-1}) > 0)
    throw Error(fmt::format("an order of {} nodes must have each of them once", nodes_));
  if (are_consecutive(order)) return *this;
  if (sparse_) {
    const auto list = [all = *this, places = std::move(places)](Range steps) {
      return renumber(all.listed(steps), places, all.features());
    };
    return from_lists(nodes_, features_, sparse_->offsets, list, unlisted());
  }
  return {steps_, nodes_, features_,
          [all = *this, order = std::move(order)](std::span<const NodeId> nodes, Range steps) {
            std::vector<NodeId> given(nodes.size());
            for (std::size_t i = 0; i < nodes.size(); ++i) given[i] = order[number(nodes[i])];
            return all.read_stored(given, steps);
          }};
}

}  // namespace halograph
