#pragma once

#include "fused/fragments.cuh"

/// Products that sum over rows, which lie in different warps. Each warp puts its 16 rows in shared
/// memory as a slab, laid out as packed weights are.
namespace halograph::kernels::cuda {

/// A slab for each warp, of some fragments each.
template <class Arithmetic>
class RowSlabs {
 public:
  using Quad = typename Arithmetic::Quad;

  /// They start that many quads into the block's shared memory.
  __device__ RowSlabs(int first, int fragments) : first_(first), quads_(32 * fragments) {}

  __device__ Quad* slab(int index) const {
    return reinterpret_cast<Quad*>(shared_memory()) + first_ + index * quads_;
  }
  __device__ unsigned slab_bytes() const { return quads_ * sizeof(Quad); }

  /// A column's two rows lie together. Lanes take their two columns in opposite orders where they
  /// would otherwise meet in a bank.
  __device__ void write(int index, const Fragment& f) const {
    using Half = std::conditional_t<sizeof(Quad) == 16, uint2, std::uint32_t>;
    constexpr int in_column = 16 / sizeof(Half);
    const int run = lane_g() / in_column;
    const bool swaps = run % 2 != 0;
    const Quad quad = Arithmetic::quad(swaps ? f[1] : f[0], swaps ? f[3] : f[2],
                                       swaps ? f[0] : f[1], swaps ? f[2] : f[3]);
    const auto* columns = reinterpret_cast<const Half*>(&quad);
    Half* to = reinterpret_cast<Half*>(slab(warp()) + 32 * index) +
               (8 * run + 2 * lane_t()) * in_column + lane_g() % in_column;
    to[swaps ? in_column : 0] = columns[0];
    to[swaps ? 0 : in_column] = columns[1];
  }

 private:
  int first_;
  int quads_;
};

/// Four warps begin `left' * right`, over the first `count` slabs. Each gets the rows for two of
/// `left`'s fragments, which mean nothing if it has no such fragments.
template <class Rows, class Arithmetic>
__device__ __forceinline__ void begin_outer_product(Rows& sum, const RowSlabs<Arithmetic>& left,
                                                    const RowSlabs<Arithmetic>& right, int count) {
  using Quad = typename Arithmetic::Quad;
  sum = {};
#if HALOGRAPH_WARP_GROUPS
  const SharedSlab lefts(left.slab(0));
  const SharedSlab rights(right.slab(0));
  const unsigned left_bytes = __shfl_sync(~0U, left.slab_bytes(), 0);
  pin(sum.at);
  begin_group_products();
#pragma unroll 1
  for (int i = 0; i < count; ++i) {
    group_outer<sizeof(Quad) == 8>(sum.at, lefts.after(i * left_bytes),
                                   rights.after(i * right.slab_bytes()));
  }
  commit_group_products();
#else
  if (64 * (warp() % 4) * sizeof(Quad) >= left.slab_bytes()) return;
  Rows sums[1] = {};
#pragma unroll 2
  for (int i = 0; i < count; ++i) {
    const Quad* own = left.slab(i) + 64 * (warp() % 4);
    const uint4 a = load_four_runs(own);
    Quad operands[2];
    if constexpr (sizeof(Quad) == 16) {
      const uint4 b = load_four_runs(own + 32);
      operands[0] = {a.x, b.x, a.y, b.y};
      operands[1] = {a.z, b.z, a.w, b.w};
    } else {
      operands[0] = {a.x, a.z};
      operands[1] = {a.y, a.w};
    }
    Rows::template add_products<1>(sums, operands, right.slab(i));
  }
  sum = sums[0];
#endif
}

template <class Rows>
__device__ __forceinline__ void finish_outer_product([[maybe_unused]] Rows& sum) {
#if HALOGRAPH_WARP_GROUPS
  await_group_products();
  pin(sum.at);
#endif
}

}  // namespace halograph::kernels::cuda
