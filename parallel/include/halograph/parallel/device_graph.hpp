#pragma once

#include <memory>

#include <halograph/graph/filter.hpp>
#include <halograph/graph/normalise.hpp>
#include <halograph/graph/shard.hpp>
#include <halograph/parallel/placement.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// This rank's shard of one snapshot, ready for layers. Every rank passes the same snapshot.
/// Each normalisation is built on the device when it is first used. Copies share all of it.
class DeviceGraph {
 public:
  DeviceGraph(Placement placement, Snapshot snapshot);
  /// The disjoint union of `parts`, on a placement that joins theirs in the same order. Its
  /// matrices are put together on the device from the parts' own.
  [[nodiscard]] static DeviceGraph join(Placement placement, std::vector<DeviceGraph> parts);

  [[nodiscard]] Context& context() const { return placement().context(); }
  [[nodiscard]] const Placement& placement() const;
  /// The remapped `edge_index` and the halo plans.
  [[nodiscard]] const Shard& shard() const;
  /// `[rows, 1]`: 1 for a node that is present and 0 for one that is not. Undefined if all are.
  [[nodiscard]] const Tensor& presence() const;

  /// The whole snapshot. A union has none, and throws.
  [[nodiscard]] const Snapshot& snapshot() const;
  /// How many types of edges it may have.
  [[nodiscard]] int types() const;
  /// The edges of one type alone, each with a weight of 1.
  [[nodiscard]] const DeviceGraph& relation(int type) const;

  // These are for the library's own ops.
  [[nodiscard]] const EdgeLists& edge_lists() const;
  [[nodiscard]] const DeviceHalo& source_halo() const;
  [[nodiscard]] const DeviceHalo& target_halo() const;
  [[nodiscard]] const Propagator& propagator(Normalisation normalisation,
                                             bool transposed = false) const;
  /// False for a union of graphs that have halos. The same on all shards.
  [[nodiscard]] bool has_tiles() const;
  [[nodiscard]] const TiledFilter& tiled(Filter filter, bool transposed) const;

  /// Whether the two are copies of one.
  bool operator==(const DeviceGraph&) const = default;

 private:
  struct Data;
  explicit DeviceGraph(std::shared_ptr<Data> data) : data_(std::move(data)) {}

  std::shared_ptr<Data> data_;
};

/// One hop of message passing on `[..., nodes, batch, channels]`. Differentiable, and collective
/// over the shards of a replica.
[[nodiscard]] Tensor propagate(const DeviceGraph& graph, Normalisation normalisation,
                               const Tensor& x);

}  // namespace halograph
