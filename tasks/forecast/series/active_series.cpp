#include "forecast/series/active_series.hpp"

#include <algorithm>
#include <numeric>

namespace halograph {
namespace {

/// Calls `visit(step, node, features)` where a node is active, by step and then by node.
template <class Visit>
void each_active(const Readings& readings, double idle, const Visit& visit) {
  const auto look = [&](Range steps, const ListedReadings& lists) {
    const std::vector<double> values = reals_as<double>(lists.values);
    for (std::int64_t i = 0; i < steps.size(); ++i) {
      for (std::int64_t at = lists.offsets[i]; at < lists.offsets[i + 1]; ++at) {
        const auto features =
            std::span(values).subspan(at * readings.features(), readings.features());
        if (is_active(features, idle)) visit(steps.begin + i, lists.nodes[at], features);
      }
    }
  };
  if (!readings.sparse() || std::isnan(readings.unlisted()) == std::isnan(idle)) {
    for (const Range steps : readings.blocks({0, readings.steps()}))
      look(steps, readings.listed(steps));
    return;
  }
  // What is not listed is active too.
  for (std::int64_t step = 0; step < readings.steps(); ++step) {
    look({step, step + 1}, {{0, readings.nodes()},
                            all_nodes(readings.nodes()),
                            readings.read_steps({step, step + 1})});
  }
}

}  // namespace

std::vector<std::int32_t> count_active(const Readings& readings, double idle, int window) {
  std::vector<std::int32_t> counts(readings.steps() + 1);
  // For each node, the first step in which it is not yet counted.
  std::vector<std::int64_t> counted(readings.nodes());
  each_active(readings, idle, [&](std::int64_t step, NodeId node, std::span<const double>) {
    std::int64_t& until = counted[number(node)];
    ++counts[std::max(step, until)];
    until = std::min(step + window, readings.steps());
    --counts[until];
  });
  std::partial_sum(counts.begin(), counts.end(), counts.begin());
  counts.pop_back();
  return counts;
}

ActiveSeries::ActiveSeries(const Readings& readings, double idle)
    : features_(readings.features()),
      idle_(idle),
      step_starts_(readings.steps() + 1),
      node_starts_(readings.nodes() + 1) {
  std::vector<double> by_step;
  each_active(readings, idle, [&](std::int64_t step, NodeId node, std::span<const double> values) {
    ++step_starts_[step + 1];
    ++node_starts_[number(node) + 1];
    nodes_.push_back(node);
    by_step.insert(by_step.end(), values.begin(), values.end());
  });
  std::partial_sum(step_starts_.begin(), step_starts_.end(), step_starts_.begin());
  std::partial_sum(node_starts_.begin(), node_starts_.end(), node_starts_.begin());
  steps_.resize(nodes_.size());
  values_.resize(by_step.size());
  std::vector<std::int64_t> next = node_starts_;
  for (std::int32_t step = 0; step < readings.steps(); ++step) {
    for (std::int64_t at = step_starts_[step]; at < step_starts_[step + 1]; ++at) {
      const std::int64_t entry = next[number(nodes_[at])]++;
      steps_[entry] = step;
      std::copy_n(by_step.begin() + at * features_, features_, values_.begin() + entry * features_);
    }
  }
}

double ActiveSeries::bytes_an_entry(std::int64_t features) {
  // The values are held twice while they are put in the order of the nodes.
  constexpr double cell = 2 * sizeof(double) + static_cast<double>(sizeof(Track)) / spacing;
  return sizeof(NodeId) + sizeof(std::int32_t) + cell * static_cast<double>(features);
}

std::vector<NodeId> ActiveSeries::nodes_in(Range steps) const {
  std::vector<NodeId> found;
  std::vector<NodeId> more;
  for (std::int64_t step = steps.begin; step < steps.end; ++step) {
    more.clear();
    std::set_union(found.begin(), found.end(), nodes_.begin() + step_starts_[step],
                   nodes_.begin() + step_starts_[step + 1], std::back_inserter(more));
    found.swap(more);
  }
  return found;
}

std::int64_t ActiveSeries::count_in(Range steps) const {
  return step_starts_[steps.end] - step_starts_[steps.begin];
}

std::int64_t ActiveSeries::entry_at(NodeId node, std::int64_t step) const {
  return std::lower_bound(steps_.begin() + node_starts_[number(node)],
                          steps_.begin() + node_starts_[number(node) + 1], step) -
         steps_.begin();
}

std::vector<double> ActiveSeries::read(std::span<const NodeId> nodes, Range steps) const {
  std::vector<double> box(steps.size() * nodes.size() * features_, idle_);
  for (std::int64_t row = 0; row < std::ssize(nodes); ++row) {
    const std::int64_t end = entry_at(nodes[row], steps.end);
    for (std::int64_t entry = entry_at(nodes[row], steps.begin); entry < end; ++entry) {
      const std::int64_t line = (steps_[entry] - steps.begin) * std::ssize(nodes) + row;
      std::copy_n(values_.begin() + entry * features_, features_, box.begin() + line * features_);
    }
  }
  return box;
}

Column ActiveSeries::column(NodeId node, std::int64_t feature, std::int64_t end) const {
  const std::int64_t first = node_starts_[number(node)];
  Column column{.node = node, .feature = feature, .end = end, .idle = idle_};
  column.steps = std::span(steps_).subspan(first, entry_at(node, end) - first);
  column.values.resize(column.steps.size());
  for (std::int64_t i = 0; i < std::ssize(column.values); ++i)
    column.values[i] = values_[(first + i) * features_ + feature];
  return column;
}

void ActiveSeries::take(std::int64_t step, std::int64_t entry, const Cells& cells,
                        Track* tracks) const {
  for (std::int64_t k = 0; k < features_; ++k) {
    tracks[k].take_idle(idle_, steps_[entry] - step, cells.plausible[k], channels_.is_known(k));
    tracks[k].take(values_[entry * features_ + k], cells.plausible[k], channels_.is_known(k));
  }
}

void ActiveSeries::find_waypoints(Cells all, const Channels& channels) {
  channels_ = channels;
  waypoints_.reserve(steps_.size() / spacing * features_);
  for (std::size_t node = 0; node + 1 < node_starts_.size(); ++node) {
    Track* tracks = &all.tracks[node * features_];
    std::int64_t step = 0;
    for (std::int64_t entry = node_starts_[node]; entry < node_starts_[node + 1]; ++entry) {
      take(step, entry, all, tracks);
      step = steps_[entry] + 1;
      if ((entry + 1) % spacing == 0)
        waypoints_.insert(waypoints_.end(), tracks, tracks + features_);
    }
  }
}

void ActiveSeries::advance(std::span<const NodeId> nodes, std::int64_t step, Cells& cells) const {
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    Track* tracks = &cells.tracks[row * features_];
    const std::int64_t end = entry_at(nodes[row], step);
    std::int64_t entry = node_starts_[number(nodes[row])];
    std::int64_t next = 0;
    if (end / spacing * spacing > entry) {
      entry = end / spacing * spacing;
      std::copy_n(waypoints_.begin() + (entry / spacing - 1) * features_, features_, tracks);
      next = steps_[entry - 1] + 1;
    }
    for (; entry < end; next = steps_[entry++] + 1) take(next, entry, cells, tracks);
    for (std::int64_t k = 0; k < features_; ++k)
      tracks[k].take_idle(idle_, step - next, cells.plausible[k], channels_.is_known(k));
  }
}

}  // namespace halograph
