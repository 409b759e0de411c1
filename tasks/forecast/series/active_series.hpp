#pragma once

#include <halograph/kernels/channels.hpp>

#include "forecast/series/column.hpp"
#include "forecast/series/scaling.hpp"

/// A node is *active* in a step if any of its features is not the *idle* value, which is 0 or NaN.
namespace halograph {

/// Of one node's features in one step.
template <class T>
[[nodiscard]] bool is_active(std::span<const T> features, double idle) {
  return std::ranges::any_of(
      features, [idle](T value) { return std::isnan(idle) ? !std::isnan(value) : value != idle; });
}

/// For each step, how many nodes are active in the `window` steps that end with it.
[[nodiscard]] std::vector<std::int32_t> count_active(const Readings& readings, double idle,
                                                     int window);

/// One sequence's readings where nodes are active, by step and by node. Its memory and time follow
/// those, and not steps x nodes. Any thread may call the `const` members.
class ActiveSeries {
 public:
  ActiveSeries(const Readings& readings, double idle);

  /// What it holds for each active node of each step, with that many features.
  [[nodiscard]] static double bytes_an_entry(std::int64_t features);

  /// The nodes that are active in any of the steps, ascending.
  [[nodiscard]] std::vector<NodeId> nodes_in(Range steps) const;
  /// The active nodes of each of the steps, added up.
  [[nodiscard]] std::int64_t count_in(Range steps) const;
  /// `[steps, nodes, features]`
  [[nodiscard]] std::vector<double> read(std::span<const NodeId> nodes, Range steps) const;
  /// Of the steps before `end`.
  [[nodiscard]] Column column(NodeId node, std::int64_t feature, std::int64_t end) const;

  /// Notes the tracks now and then along each node's readings. `all` are before step 0.
  void find_waypoints(Cells all, const Channels& channels);
  /// Moves the nodes' tracks from before step 0 to before `step`, from the nearest waypoints.
  void advance(std::span<const NodeId> nodes, std::int64_t step, Cells& cells) const;

 private:
  /// The entries from one waypoint to the next.
  static constexpr std::int64_t spacing = 16;

  /// The node's first entry at or after `step`.
  [[nodiscard]] std::int64_t entry_at(NodeId node, std::int64_t step) const;
  /// Takes the idle steps from `step` on, and then the entry. `tracks` are of its node.
  void take(std::int64_t step, std::int64_t entry, const Cells& cells, Track* tracks) const;

  std::int64_t features_;
  double idle_;
  std::vector<std::int64_t> step_starts_;  ///< In `nodes_`.
  std::vector<NodeId> nodes_;
  // An entry is one active step of one node. They are ordered by node, and then by step.
  std::vector<std::int64_t> node_starts_;
  std::vector<std::int32_t> steps_;
  std::vector<double> values_;    ///< `[entries, features]`
  std::vector<Track> waypoints_;  ///< `[entries / spacing, features]`, each after its last entry.
  Channels channels_;
};

}  // namespace halograph
