#pragma once

#include <halograph/nn/module.hpp>
#include <halograph/parallel/device_graph.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// A learned vector for each node, which lies on that node's shard. Parameter: `weight`.
class NodeEmbedding : public Module {
 public:
  /// The values start uniform in [-bound, bound].
  NodeEmbedding(const Placement& placement, std::int64_t channels, const std::string& name = "",
                double bound = 1);

  /// `[rows, batch, channels]` on its placement, or on a union of copies of that.
  [[nodiscard]] Tensor operator()(const Placement& rows, std::int64_t batch) const;

  /// `[this shard's nodes, 1, channels]`
  [[nodiscard]] const Tensor& weight() const { return weight_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  /// Throws unless `rows` is its placement, or a union of copies of that.
  void require_nodes(const Placement& rows) const;

 private:
  Placement placement_;
  Tensor weight_;
};

/// Propagation on one fixed graph with a learned weight for each edge, which lies on that edge's
/// shard: y[t] += weight x[s]. The parameter `weight` starts as `Normalisation::walk_in`'s.
class LearnedEdges : public Module {
 public:
  explicit LearnedEdges(DeviceGraph graph, const std::string& name = "");

  /// On `[nodes, batch, channels]`. Collective over the shards of a replica.
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

 private:
  DeviceGraph graph_;
  Tensor weight_;
};

}  // namespace halograph
