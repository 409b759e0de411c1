#pragma once

#include <halograph/kernels/tile_ops.hpp>

#include "cells/definitions.hpp"

namespace halograph {

/// How a staged cell runs. The same on all shards.
struct CellPath {
  std::int64_t hidden = 0;
  /// Its `hidden` also counts any channels that pad the cell's own, and stay 0.
  kernels::GateShape shape{};
  /// Empty if each stage is one kernel. Otherwise it is hops, a library product and arithmetic.
  std::string_view why_not_fused{};
  /// Of a fused cell: whether the inputs are multiplied beforehand, as wide ones must be.
  bool projects = false;
  /// Of a fused cell: whether its backward kernels also find the weights' gradient, so that it
  /// keeps no hops.
  bool narrow = false;
  bool resident = false;  ///< Of a fused cell: whether each sample stays in shared memory.
  bool hops = false;
  bool tiles = false;  ///< Whether the first step takes its hops in tiles.

  [[nodiscard]] bool fused() const { return why_not_fused.empty(); }
  [[nodiscard]] std::int64_t width() const { return shape.hidden; }
  /// Such as "fused, with hops in tiles".
  [[nodiscard]] std::string describe() const;
};

[[nodiscard]] CellPath choose_path(const Stages& stages, const Steps& steps);

}  // namespace halograph
