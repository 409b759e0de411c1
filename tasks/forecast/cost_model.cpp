#include "forecast/cost_model.hpp"

#include <algorithm>

#include <halograph/parallel/placement.hpp>

#include "forecast/windows/window_graphs.hpp"

namespace halograph {
namespace {

/// A training step takes as long as moving the bytes that it keeps this many times. The benchmark's
/// workloads give 10 to 25.
constexpr double passes = 16;
constexpr double share_of_forward_pass = 1.0 / 3;
/// The largest shard over the mean.
constexpr double imbalance = 1.03;
/// A GPU takes as long for fewer rows as for these: 64 on each of an H100's multiprocessors.
constexpr double rows_that_fill_a_gpu = 132 * 64;

/// Cut in two, each half has one more node at each depth of its halo.
Snapshot chain_of(std::int32_t nodes, std::int64_t edge_channels) {
  std::vector<Edge> edges;
  for (std::int32_t node = 1; node < nodes; ++node) {
    edges.insert(edges.end(), {{NodeId{node - 1}, NodeId{node}}, {NodeId{node}, NodeId{node - 1}}});
  }
  return {nodes, edges, {edge_channels, std::vector<float>(edges.size() * edge_channels)}};
}

}  // namespace

CostModel::CostModel(const Dataset& dataset, const ModelSettings& settings, bool training,
                     const Probe::Rank& rank, std::int64_t widest)
    : training_(training),
      // On the CPU, fused kernels only stand in for a GPU's.
      least_rows_(rank.backend.device.is_gpu() || rank.backend.kernels == Kernels::fused
                      ? rows_that_fill_a_gpu
                      : 0),
      nodes_(static_cast<double>(
          std::min(widest, dataset.nodes() / std::ssize(dataset.sequences) + 1))) {
  constexpr std::int32_t few = 32;
  constexpr std::int64_t windows = 4;
  const Snapshot chain = chain_of(few, edge_channels_of(dataset));
  Probe probe{settings, std::ssize(dataset.features), true, rank};
  probe.rank.recompute = Recompute::never;
  kept_a_node_ =
      (probe.run(chain, 2 * windows).peak - probe.run(chain, windows).peak) / (few * windows);

  probe.training = training;
  probe.rank.recompute = rank.recompute;
  kernels_alone_ = probe.run(chain, windows).kernels;
  const Probe::Counts half = probe.run(chain, windows, 2);
  const Probe::Counts wide = probe.run(chain_of(2 * few, chain.edge_channels()), windows, 2);
  kernels_of_a_shard_ = half.kernels;
  rounds_ = half.traffic.rounds;
  sums_ = half.traffic.sums;
  const auto received = static_cast<double>(half.traffic.halo_bytes);
  const double remote = std::max(static_cast<double>(wide.traffic.halo_bytes) - received, 0.0);
  bytes_a_remote_node_ = remote / (few / 2.0) / windows;
  bytes_a_halo_row_ = std::max(received - remote, 0.0) / windows;
  weights_ = 2 * half.weights - wide.weights;
  node_weights_ = (wide.weights - half.weights) / (few / 2.0) * nodes_;
}

StepCost CostModel::step(const JobPlan& plan, double halo) const {
  const auto [shards, replicas] = plan.grid;
  const auto windows = static_cast<double>(samples_of(0, replicas, plan.batch_size));
  const double own = shards == 1 ? nodes_ : imbalance * nodes_ / shards;
  const double remote = nodes_ - nodes_ / shards;
  const double again = plan.recompute == Recompute::always ? share_of_forward_pass : 0;
  StepCost cost{shards == 1 ? kernels_alone_ : kernels_of_a_shard_,
                passes * (training_ ? 1 + again : share_of_forward_pass) * kept_a_node_ *
                    std::max(own * windows, least_rows_)};
  cost.traffic = {
      .rounds = shards == 1 ? 0 : rounds_,
      .halo_bytes =
          static_cast<std::size_t>(windows * (bytes_a_halo_row_ * std::min(halo * nodes_, remote) +
                                              bytes_a_remote_node_ * remote)),
      .sums = sums_,
      .summed_bytes =
          training_ ? static_cast<std::size_t>(weights_ + (replicas > 1 ? node_weights_ : 0)) : 0};
  return cost;
}

}  // namespace halograph
