#pragma once

#include <cstdint>
#include <vector>

#include <halograph/kernels/error.hpp>

namespace HALOGRAPH_PUBLIC halograph {

/// Shards split the graph and replicas split the batch. Rank = replica * shards + shard.
struct Grid {
  int shards = 1;
  int replicas = 1;

  [[nodiscard]] int ranks() const { return shards * replicas; }
};

/// Which axes of a tensor are split over the grid. Each is a set of bits, with bit 0 for the last
/// axis. With no bits the tensor is *whole*: every rank holds the same.
struct Sharding {
  std::uint32_t shard_axes = 0;    ///< Each shard holds its own nodes, or edges, of these.
  std::uint32_t replica_axes = 0;  ///< Each replica holds its own samples of these.
  /// Bit 0 says that `shard_axes` was only guessed from a shape, and bit 1 that `replica_axes` was.
  /// A guess gives way to any operand that knows, and nothing is summed over the ranks on a guess.
  std::uint32_t guessed = 0;

  [[nodiscard]] static constexpr Sharding whole() { return {}; }
  /// `[..., nodes, batch, channels]`.
  [[nodiscard]] static constexpr Sharding features() { return {4, 2}; }
  /// The same on a union of graphs. Replicas hold different graphs, and so split the nodes too.
  [[nodiscard]] static constexpr Sharding union_features() { return {4, 6}; }
  /// `[..., nodes, 1, channels]`, which replicas hold alike, such as a parameter for each node.
  [[nodiscard]] static constexpr Sharding nodes() { return {4, 0}; }

  bool operator==(const Sharding&) const = default;
};

/// What `launch` throws in the other processes when one has failed. The message holds the cause.
class PeerFailure : public Error {
 public:
  using Error::Error;
};

/// Where each shard's nodes start in a send and a receive buffer; `shards + 1` entries each.
struct Routes {
  std::vector<std::int64_t> send;
  std::vector<std::int64_t> receive;
};

}  // namespace halograph
