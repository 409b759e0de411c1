#pragma once

#include <halograph/kernels/tile_ops.hpp>

/// The tile ops for a graph so small that a sample's rows fit in a GPU's shared memory. Samples do
/// not read each other's rows, so one launch can take many stages in a row.
///
/// Products are taken in float16, whose 11 bits are those of TF32. Each operand is first scaled by
/// a power of two that suits its largest value.
namespace halograph::kernels {

/// What one product leaves for the weights' gradient, in *pieces* of one tile's rows by 16
/// channels. For each tile of each sample there are the pieces of the inputs, of each chunk's
/// terms, and of the gates' gradients. All of their exponents follow.
struct PieceCounts {
  static constexpr int piece_bytes = tile_rows * 16 * 2;

  std::int32_t tasks = 0;
  std::int32_t operand = 0;
  std::int32_t gates = 0;

  /// From `zeros` the operand is the inputs alone.
  [[nodiscard]] static constexpr PieceCounts of(const GateShape& shape, int gate_count, bool zeros,
                                                int tasks) {
    return {tasks, shape.input_slabs() + (zeros ? 0 : shape.term_chunks() * shape.chunk_slabs()),
            gate_count * shape.gate_chunks() * shape.chunk() / 16};
  }
  [[nodiscard]] constexpr std::int32_t each() const { return operand + gates; }
  [[nodiscard]] constexpr std::int64_t all() const { return std::int64_t{tasks} * each(); }
  [[nodiscard]] constexpr std::int64_t bytes() const {
    return all() * (piece_bytes + std::int64_t{sizeof(std::int16_t)});
  }
  bool operator==(const PieceCounts&) const = default;
};

/// Its terms are all of a filter's, from one shard, even if the weights leave out the first. At
/// `Stage::inputs_back` it only writes that one's pieces.
struct ResidentProduct : TileProduct {
  static constexpr const char* name = "resident product";
  std::byte* pieces = nullptr;  ///< Optional, and in place of `operand`.
  PieceCounts counts{};

  void memory(const auto& list) const { list(terms, inputs, packed, addend, pieces, arrays); }
  bool operator==(const ResidentProduct&) const = default;
};

/// Adds the weights' gradient of some such products to `sums`, which has a row for each of the
/// terms' channels and then of the inputs', and all gates side by side.
struct SumPieces {
  static constexpr const char* name = "sum pieces";
  static constexpr int most = 48;
  GateShape shape;
  Gates gates;
  PieceCounts counts;
  View sums;
  std::int32_t count = 0;
  std::array<const std::byte*, most> pieces{};

  void memory(const auto& list) const {
    list(sums);
    for (const std::byte* each : pieces) list(each);
  }
  bool operator==(const SumPieces&) const = default;
};

}  // namespace halograph::kernels
