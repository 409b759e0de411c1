#pragma once

#include <optional>
#include <span>
#include <vector>

#include <halograph/core/tensor.hpp>
#include <halograph/graph/partition.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Which part of the features lives on this rank: its shard's nodes, and of a batch every
/// `replicas`-th sample. Snapshots that pass state to each other share one placement.
/// Copies share it.
class Placement {
 public:
  /// Partitions the snapshots over the context's shards: with `Partition::balanced` where that
  /// pays, and otherwise with `Partition::quick`. Collective.
  Placement(Context& ctx, const std::vector<Snapshot>& snapshots,
            PartitionBy by = PartitionBy::nodes);
  /// This uses no device and is not collective, so any thread may call it.
  Placement(Context& ctx, Partition nodes);

  /// The parts' rows one after another, for a batch that is a disjoint union. `samples` holds each
  /// part's position in the global batch. A joined placement has no partition of its own.
  [[nodiscard]] static Placement join(Context& ctx, const std::vector<Placement>& parts,
                                      const std::vector<std::int64_t>& samples);
  /// Of a joined placement: its first `count` parts.
  [[nodiscard]] Placement first_parts(std::int64_t count) const;
  /// Where pooled features lie: one node for each graph, on the first shard.
  [[nodiscard]] Placement pooled() const;

  [[nodiscard]] Context& context() const { return anchor_.context(); }
  [[nodiscard]] bool joined() const { return !partition_; }
  /// The placements that it joins, or else itself alone.
  [[nodiscard]] std::span<const Placement> parts() const;
  /// Whether it is, or is the first parts of, a union of several graphs.
  [[nodiscard]] bool joins_several() const;
  [[nodiscard]] const Partition& partition() const;
  /// This rank's nodes, in the order of its rows.
  [[nodiscard]] std::span<const NodeId> nodes() const {
    return partition().owned(context().shard());
  }
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  /// That of features on it.
  [[nodiscard]] Sharding sharding() const {
    return joined() ? Sharding::union_features() : Sharding::features();
  }
  /// The mean over the shards, so the same on all of them.
  [[nodiscard]] std::int64_t mean_rows() const { return mean_rows_; }
  /// Whether a row means the same node in both.
  [[nodiscard]] bool same_rows(const Placement& other) const;
  /// An int64 on the device for each row, which is the same for its node on any grid.
  [[nodiscard]] const Buffer& row_keys() const;

  /// This rank's part of `values`: the whole graph's `[..., nodes, batch, channels]`, in the
  /// user's node order.
  template <class T = float>
  [[nodiscard]] Tensor scatter(const std::vector<T>& values, const Shape& shape) const;
  /// The reverse of `scatter`, on every rank. Collective.
  template <class T = float>
  [[nodiscard]] std::vector<T> gather(const Tensor& features) const;

  /// Throws unless `features` is this context's `[..., rows(), batch, channels]`, with that many
  /// axes if `axes` is given.
  void require_features(std::string_view op, const Tensor& features, std::size_t axes = 0) const;

 private:
  friend class Pooling;
  struct Shared;

  Placement() = default;
  [[nodiscard]] std::shared_ptr<Pooling>& pooling() const;

  std::optional<Partition> partition_;
  std::int64_t rows_ = 0;
  std::int64_t mean_rows_ = 0;
  Buffer anchor_;  ///< It has no bytes, and knows whether the launch has ended.
  std::int64_t part_count_ = 1;
  std::shared_ptr<Shared> shared_;
};

/// How many of a batch's samples a replica takes: `replica`, `replica + replicas` and so on.
[[nodiscard]] constexpr std::int64_t samples_of(int replica, int replicas, std::int64_t batch) {
  return (batch + replicas - 1 - replica) / replicas;
}

}  // namespace halograph
