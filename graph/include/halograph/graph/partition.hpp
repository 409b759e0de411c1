#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <halograph/graph/snapshot.hpp>

namespace HALOGRAPH_PUBLIC halograph {

enum class PartitionBy {
  nodes,  ///< An edge goes to its target's owner.
  edges,  ///< An edge goes to the owner of its end of lower degree, which spreads a hub's edges.
};

/// One owner for each node, and through that for each edge of any snapshot on those nodes.
/// It never changes; copies share it.
class Partition {
 public:
  /// Cuts few edges, while balancing nodes and edges, over the union of the snapshots.
  /// The same graph always gives the same result.
  [[nodiscard]] static Partition balanced(const std::vector<Snapshot>& snapshots, int shards,
                                          PartitionBy by = PartitionBy::nodes);

  /// Takes each node's shard as given. `snapshots` supply the degrees and the order of the rows.
  Partition(const std::vector<Snapshot>& snapshots, int shards, std::vector<std::int32_t> owners,
            PartitionBy by = PartitionBy::nodes);

  [[nodiscard]] int shards() const { return static_cast<int>(data_->starts.size()) - 1; }
  [[nodiscard]] std::int32_t nodes() const { return static_cast<int>(data_->owners.size()); }
  [[nodiscard]] PartitionBy by() const { return data_->by; }
  [[nodiscard]] const std::vector<std::int32_t>& owners() const { return data_->owners; }

  [[nodiscard]] int owner(NodeId node) const { return data_->owners[number(node)]; }
  /// Always the owner of one of its ends.
  [[nodiscard]] int owner(const Edge& edge) const;

  [[nodiscard]] GlobalId global(NodeId node) const { return data_->globals[number(node)]; }
  [[nodiscard]] NodeId original(GlobalId node) const { return data_->originals[number(node)]; }
  /// The row of a node on its owner.
  [[nodiscard]] LocalId local(NodeId node) const {
    return LocalId{number(global(node)) - data_->starts[owner(node)]};
  }
  /// A shard's nodes, in the order of its rows, which keeps neighbours close in memory.
  [[nodiscard]] std::span<const NodeId> owned(int shard) const;
  /// Whether every row of every shard is the same node in both.
  [[nodiscard]] bool same_rows(const Partition& other) const {
    return data_ == other.data_ ||
           (data_->starts == other.data_->starts && data_->originals == other.data_->originals);
  }

 private:
  struct Data {
    PartitionBy by = PartitionBy::nodes;
    std::vector<std::int32_t> owners;
    std::vector<std::int64_t> degrees;
    std::vector<std::int32_t> starts;
    std::vector<GlobalId> globals;
    std::vector<NodeId> originals;
  };

  std::shared_ptr<const Data> data_;
};

}  // namespace halograph
