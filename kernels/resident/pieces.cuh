#pragma once

#include <halograph/kernels/resident_ops.hpp>

#include "resident/halves.cuh"

/// A piece has four words for each lane. They are its four squares of 8 by 8, each transposed, as
/// either operand of a product over its rows needs them: the first 8 channels' upper and lower
/// rows, and then the others'.
namespace halograph::kernels::cuda {

constexpr int piece_words = PieceCounts::piece_bytes / sizeof(uint4);

__device__ __forceinline__ std::uint32_t transposed(std::uint32_t square) {
  HALOGRAPH_FROM_AMPERE(asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(square));)
  return square;
}

template <class Bytes>
__device__ __forceinline__ Bytes* tops_in(Bytes* pieces, const PieceCounts& counts) {
  return pieces + counts.all() * PieceCounts::piece_bytes;
}

/// From that index on, among all of the op's.
template <int Count>
__device__ __forceinline__ void write_pieces(const ResidentProduct& op, std::int64_t first,
                                             const Operand<Count>& operand) {
  uint4* own = reinterpret_cast<uint4*>(op.pieces) + first * piece_words + lane();
#pragma unroll
  for (int i = 0; i < Count / 2; ++i) {
    const Half::Quad* pair = operand.quads + 2 * i;
    __stcs(own + i * piece_words, {transposed(pair[0].x), transposed(pair[0].y),
                                   transposed(pair[1].x), transposed(pair[1].y)});
  }
  if (lane() < Count / 2)
    reinterpret_cast<std::int16_t*>(tops_in(op.pieces, op.counts))[first + lane()] = operand.top;
}

}  // namespace halograph::kernels::cuda
