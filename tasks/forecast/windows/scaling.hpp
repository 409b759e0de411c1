#pragma once

#include <halograph/datasets/scaler.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/kernels/window_ops.hpp>
#include <halograph/parallel/placement.hpp>

#include "forecast/windows/track.hpp"

/// Fitting a scaler, and applying it to some nodes.
namespace halograph {

/// Measures the training part. `placements` and `readings` are this shard's, for each sequence.
/// Collective, and the same on any grid.
[[nodiscard]] Scaler fit_scaler(const Dataset& dataset, const std::vector<Placement>& placements,
                                const std::vector<Reals>& readings, WindowSize size);

/// Throws unless its parts fit each other and that many features.
void require_scaler(const Scaler& scaler, std::size_t features);

/// What a scaler knows of some nodes before their first reading.
struct Cells {
  std::vector<kernels::CellScale> scales;  ///< `[nodes, features]`
  std::vector<Track> tracks;               ///< `[nodes, features]`
  std::vector<Extent> plausible;           ///< For each feature.
};

/// For the nodes of `ids` that `rows` lists, in that order.
[[nodiscard]] Cells cells_of(const Scaler& scaler, const std::vector<std::string>& ids,
                             std::span<const NodeId> rows);

}  // namespace halograph
