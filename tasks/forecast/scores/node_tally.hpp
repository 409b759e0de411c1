#pragma once

#include <span>
#include <vector>

#include <halograph/core/context.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/tasks/forecast/metrics.hpp>

#include "forecast/windows/local_series.hpp"

namespace halograph {

/// The errors of this rank's nodes of one sequence, and their forecasts at the first and the last
/// horizon. Which nodes are typical or worst shows only at the end, so all are kept until then.
/// `cell` is `row * features + feature`.
class NodeTally {
 public:
  NodeTally(std::span<const NodeId> nodes, const LocalSeries& series, Range origins, int horizon);

  void keep(std::int64_t origin, std::int64_t ahead, std::int64_t cell, double forecast);
  void add(std::int64_t cell, double error, double baseline_error);

  /// Joins all ranks' tallies, one for each sequence. Collective.
  [[nodiscard]] static std::vector<FeatureDetail> gather(Context& ctx,
                                                         const std::vector<NodeTally>& tallies);

 private:
  struct Sums {
    std::int64_t count = 0;
    double error = 0;
    double baseline_error = 0;
  };

  [[nodiscard]] static std::vector<NodeScore> rank_nodes(Context& ctx,
                                                         const std::vector<NodeTally>& tallies,
                                                         std::int64_t feature);
  [[nodiscard]] double offset(std::int64_t cell) const;
  void fill(Context& ctx, std::int64_t feature, Trace& trace) const;

  std::span<const NodeId> nodes_;
  const LocalSeries& series_;
  std::int64_t features_;
  Range origins_;
  int horizon_;
  std::vector<Sums> sums_;
  /// `[origins, 2, cells]`, NaN at other replicas' origins. Each is less the cell's `offset`, so
  /// that a float holds its digits.
  std::vector<float> forecasts_;
};

}  // namespace halograph
