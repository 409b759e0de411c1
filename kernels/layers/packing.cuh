#pragma once

#include <halograph/kernels/chain_ops.hpp>

#include "layers/halves.cuh"

/// Matrices as scaled halves, in the form of a product's right operand. Rows and columns are in the
/// order of places.
namespace halograph::kernels::cuda {

/// The left operand that is a right one's transpose, and the other way round.
__device__ __forceinline__ uint4 other_side(uint4 operand) {
  return {operand.x, operand.z, operand.y, operand.w};
}

__device__ __forceinline__ void write_quarters(std::uint32_t* block, uint4 operand) {
  std::uint32_t* own = block + lane();
  own[0] = operand.x, own[32] = operand.y, own[64] = operand.z, own[96] = operand.w;
}

/// The layout of `packed_bytes`.
struct PackedMatrix {
  /// What the matrix was divided by.
  [[nodiscard]] __device__ float& scale() const { return *reinterpret_cast<float*>(data); }
  [[nodiscard]] __device__ float* bias() const { return reinterpret_cast<float*>(data + 128); }
  /// Its quarters follow one another, so a row of blocks is also a slab for a group's product.
  [[nodiscard]] __device__ std::uint32_t* block(int down, int col) const {
    return reinterpret_cast<std::uint32_t*>(data + packed_bytes(down, across)) + 128 * col;
  }
  /// From shared memory.
  [[nodiscard]] __device__ __forceinline__ uint4 operand(int down, int col) const {
    return load_four_runs(block(down, col));
  }

  std::byte* data;
  int across;
};

/// A contiguous matrix or its transpose, which zeros fill up to so many blocks.
struct Packing {
  const float* matrix;
  const float* bias;  ///< Optional.
  int rows;           ///< As it is stored.
  int cols;
  bool transposed;
  int down;
  PackedMatrix to;
  bool left = false;  ///< Each block is then stored as its `other_side`.
};

constexpr int most_packings = 18;
void pack(std::span<const Packing> packings, Queue queue);

}  // namespace halograph::kernels::cuda
