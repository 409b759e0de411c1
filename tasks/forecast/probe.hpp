#pragma once

#include <halograph/core/op.hpp>
#include <halograph/kernels/backend.hpp>
#include <halograph/models/settings.hpp>
#include <halograph/parallel/cost.hpp>

namespace halograph {

/// Goes through one step of a model on a small graph, with a back end that only counts. So
/// estimates follow the layers as they change, and take no memory to make.
struct Probe {
  struct Rank {
    kernels::BackendOptions backend;
    Recompute recompute = Recompute::never;
    /// Whether a batch has one graph, with an order of the rows that was made for it to be tiled.
    bool one_ordered_graph = false;
  };
  struct Counts {
    double peak = 0;
    double weights = 0;  ///< In bytes, as the peak is.
    bool fused = false;  ///< Whether a cell is fused, and not resident.
    bool tiled = false;  ///< Whether the model reads the graph in tiles.
    double kernels = 0;
    Traffic traffic{};
  };

  const ModelSettings& settings;
  std::int64_t features = 0;
  bool training = false;
  Rank rank;
  /// Of the real graph, since a small one takes other kernels.
  std::int64_t nodes = INT64_MAX;

  /// On the first of that many shards.
  [[nodiscard]] Counts run(const Snapshot& snapshot, std::int64_t windows, int shards = 1) const;
};

}  // namespace halograph
