#pragma once

#include <halograph/datasets/dataset.hpp>
#include <halograph/train/job.hpp>

#include "forecast/probe.hpp"

namespace halograph {

/// Estimates what a step asks of its busiest rank, on any grid.
class CostModel {
 public:
  /// `widest` is from `most_nodes`.
  CostModel(const Dataset& dataset, const ModelSettings& settings, bool training,
            const Probe::Rank& rank, std::int64_t widest);

  /// `halo` is the share of the nodes that a shard receives in one hop.
  [[nodiscard]] StepCost step(const JobPlan& plan, double halo) const;

 private:
  bool training_;
  double least_rows_;
  double nodes_;  ///< Of a mean window.
  double kernels_alone_ = 0;
  double kernels_of_a_shard_ = 0;
  std::int64_t rounds_ = 0;
  std::int64_t sums_ = 0;
  // For each window.
  double kept_a_node_ = 0;  ///< The bytes that the backward pass needs.
  double bytes_a_halo_row_ = 0;
  double bytes_a_remote_node_ = 0;  ///< For layers that read all nodes.
  // In bytes.
  double weights_ = 0;
  double node_weights_ = 0;
};

}  // namespace halograph
