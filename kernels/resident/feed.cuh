#pragma once

#include <utility>

#include "fused/barrier.cuh"
#include "resident/halves.cuh"
#include "resident/plan.hpp"

namespace halograph::kernels::cuda {

/// Streams the weights of all of a launch's stages through a ring of buffers. The block's last warp
/// fills them, since it is the likeliest to have no tile.
template <int Chunk>
class ResidentFeed {
 public:
  using Rows = Rows16<Half, Chunk>;

  /// The whole block calls it, and meets before `start`.
  __device__ explicit ResidentFeed(const ResidentLaunch& launch)
      : launch_(launch), fills_(warp() == blockDim.x / 32 - 1) {
    if (threadIdx.x >= most_buffers) return;
    if (threadIdx.x == 0) shared().next = {};
    shared().filled[threadIdx.x].expect(32);
    shared().read[threadIdx.x].expect(blockDim.x / 32);
  }

  /// One buffer stays behind where there are enough, so that the warps need not keep in step.
  __device__ void start() {
    for (int i = 0; fills_ && i < max(launch_.buffers - 2, 1); ++i) fill();
  }

  /// Adds the product of a term in halves, or of a slab of the inputs in TF32, and the next
  /// weights.
  template <class Arithmetic, int Panels, int Count>
  __device__ __forceinline__ void multiply(Rows (&sums)[Panels],
                                           const typename Arithmetic::Quad (&quads)[Count]) {
    using Weights = Rows16<Arithmetic, Chunk>;
    constexpr int slabs = std::min(Count / 2, buffer_slabs / Panels);
#pragma unroll
    for (int first = 0; first < Count; first += 2 * slabs) {
      if (fills_) fill();
      shared().filled[buffer_].await(parity_);
      Weights::template add_products<slabs>(
          sums, quads + first, reinterpret_cast<const typename Weights::Quad*>(held(buffer_)),
          slabs * Weights::slab_quads);
      __syncwarp();
      if (lane() == 0) shared().read[buffer_].arrive();
      advance(buffer_, parity_);
    }
  }

 private:
  /// What is fetched next, and where to.
  struct Cursor {
    int stage;
    int pass;
    int slab;
    int buffer;
    int parity;
  };
  struct Shared {
    Barrier filled[most_buffers];
    Barrier read[most_buffers];
    Cursor next;
  };

  __device__ static Shared& shared() {
    __shared__ Shared one;
    return one;
  }
  __device__ static std::byte* held(int buffer) {
    return reinterpret_cast<std::byte*>(shared_memory()) + buffer * buffer_bytes(Chunk);
  }
  __device__ void advance(int& buffer, int& parity) const {
    if (++buffer < launch_.buffers) return;
    buffer = 0;
    parity ^= 1;
  }

  /// Only a launch's last stage can be without weights. A panel past the last repeats that.
  __device__ void fill() {
    Cursor next = shared().next;
    if (next.stage == launch_.count) return;
    const StagePlan& plan = launch_.stages[next.stage].plan;
    const int all = plan.term_slabs + 2 * plan.input_slabs;
    if (all == 0) return;
    // A slab of the inputs counts as two of halves.
    const bool inputs = next.slab >= plan.term_slabs;
    const PanelPlaces& places = inputs ? plan.of_inputs : plan.of_terms;
    const int slabs = inputs || plan.panels == 4 ? 2 : Rows::slabs;
    constexpr int slab_bytes = buffer_bytes(Chunk) / buffer_slabs;
    const std::byte* first =
        places.first + (next.slab - (inputs ? plan.term_slabs : 0)) * slab_bytes;
    shared().read[next.buffer].await(next.parity ^ 1);
    shared().filled[next.buffer].arrive_after_copying(
        plan.panels, slabs * slab_bytes, [&](int panel) {
          const int index = next.pass * plan.panels + panel;
          return std::pair(
              held(next.buffer) + panel * slabs * slab_bytes,
              first + (index & (plan.gates - 1)) * places.gates_apart +
                  min(index >> plan.gates / 2, plan.out_chunks - 1) * places.chunks_apart);
        });
    advance(next.buffer, next.parity);
    next.slab += slabs;
    if (next.slab == all) {
      next.slab = 0;
      next.pass = next.pass + 1 < plan.passes ? next.pass + 1 : 0;
      if (next.pass == 0) ++next.stage;
    }
    __syncwarp();
    if (lane() == 0) shared().next = next;
    __syncwarp();
  }

  const ResidentLaunch& launch_;
  bool fills_;
  int buffer_ = 0;
  int parity_ = 0;
};

}  // namespace halograph::kernels::cuda
