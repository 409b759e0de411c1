#pragma once

#include <vector>

#include <halograph/core/context.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/tasks/forecast/metrics.hpp>

namespace halograph {

/// This rank's share of the errors of each node of a part, in each target.
class NodeTally {
 public:
  struct Sums {
    std::int64_t count = 0;
    double error = 0;
    std::int64_t covered = 0;
    std::array<double, baseline_names.size()> baseline_errors{};

    void merge(const Sums& other);
  };

  NodeTally(const Dataset& dataset, Part part, std::int64_t targets);

  [[nodiscard]] Sums& of(std::size_t sequence, NodeId node, std::int64_t target) {
    return sums_[(starts_[sequence] + number(node)) * targets_ + target];
  }

  void merge(const NodeTally& other);

  /// Joins all ranks' tallies, and chooses the nodes to trace. Their lists are empty. Collective.
  [[nodiscard]] std::vector<FeatureDetail> gather(Context& ctx) const;

 private:
  [[nodiscard]] std::vector<NodeScore> rank_nodes(Context& ctx, std::int64_t target) const;

  std::int64_t targets_;
  std::vector<std::int64_t> starts_;  ///< Of each sequence's nodes.
  std::vector<Sums> sums_;
};

/// Joins the scores that each node has in several stretches, from the highest error down.
[[nodiscard]] std::vector<NodeScore> join_scores(const std::vector<NodeScore>& parts);

}  // namespace halograph
