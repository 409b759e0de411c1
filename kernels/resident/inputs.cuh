#pragma once

#include <halograph/kernels/resident_ops.hpp>

#include "fused/fragments.cuh"

namespace halograph::kernels::cuda {

/// A slab of the inputs, for a tile's rows. Channels past the last repeat it: their weights are 0.
template <class OwnTile>
__device__ __forceinline__ void load_inputs(Fragment (&to)[2], const ResidentProduct& op,
                                            const OwnTile& tile, int slab) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int channel = min(16 * slab + 8 * (i / 2), op.shape.inputs - 8) + 2 * lane_t();
    float2 pair = {1, 1};
    if (op.inputs != nullptr) {
      pair = *reinterpret_cast<const float2*>(
          op.inputs + tile.row(i % 2, 0, 0).row * op.shape.inputs + channel);
    }
    to[i / 2][2 * (i % 2)] = pair.x;
    to[i / 2][2 * (i % 2) + 1] = pair.y;
  }
}

}  // namespace halograph::kernels::cuda
