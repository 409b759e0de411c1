#pragma once

#include "layers/packing.cuh"

/// Gradients of matrices, from the operands that other kernels have left as scaled halves.
namespace halograph::kernels::cuda {

/// A matrix in *tiles* of 16 rows, each of `factor_bytes`. A block's quarters follow one another.
struct Factors {
  [[nodiscard]] __host__ __device__ Factors from(std::int64_t tile) const {
    return {data + tile * factor_bytes(chunks), chunks};
  }
  /// Of the powers of two that the first tile's rows were divided by.
  [[nodiscard]] __device__ int* exponents() const { return reinterpret_cast<int*>(data); }
  [[nodiscard]] __device__ std::uint32_t* block(int index) const {
    return reinterpret_cast<std::uint32_t*>(data + factor_bytes(index));
  }
  __device__ __forceinline__ void write(int index, uint4 left) const {
    write_quarters(block(index), left);
  }

  std::byte* data;
  int chunks;
};

/// `left' * right`, and the sums of `right`'s columns. Those need `left` to have at most 8 chunks.
struct OuterSum {
  Factors left;
  Factors right;
  int cols;  ///< Of the product, a multiple of 4.
  Total product;
  Total column_sums;  ///< Optional.
};

/// Over so many tiles. All must take equally many blocks of 128 x 128.
void add_outer_sums(std::span<const OuterSum> sums, int tiles, Queue queue);

}  // namespace halograph::kernels::cuda
