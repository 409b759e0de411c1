#pragma once

#include <array>
#include <cstdint>

#include <halograph/kernels/cell_ops.hpp>

/// The ops of fused recurrent cells. They work on tiles of 16 neighbouring rows, whose sources
/// overlap so much that a tile's sparse product is a small dense one, fit for tensor cores.
///
/// Arrays of `std::byte` are contiguous `[nodes, batch, hidden]` in the back end's *storage*:
/// bfloat16 under `Precision::bf16`, and otherwise float.
namespace halograph::kernels {

inline constexpr int tile_rows = 16;
inline constexpr int block_sources = 8;
inline constexpr int most_terms = 5;

inline constexpr int block_entries = tile_rows * block_sources;

/// Where an entry lies in its block. This is the order in which tensor cores take an operand.
constexpr int entry_of(int row, int slot) {
  return 16 * (row % 8) + 4 * (slot / 2) + 2 * (slot % 2) + row / 8;
}

/// Tensor cores read 11 bits of a weight, which is what a half has. So a GPU's blocks hold halves,
/// scaled so that normalised weights down to 1e-8 keep all of those bits. The CPU's hold floats.
inline constexpr float half_weight_scale = 8192;

/// The columns that 16 rows use, in dense blocks of eight.
struct alignas(16) Tile {
  const std::int32_t* sources = nullptr;
  const std::byte* weights = nullptr;
  std::int32_t block_count = 0;
  std::int32_t first_row = 0;
  std::int32_t rows = 0;
};

/// The rows that an op computes. All of its matrices are cut into tiles alike.
struct TileRows {
  const Tile* tiles = nullptr;           ///< May be left out if no term has a matrix.
  const std::int32_t* chosen = nullptr;  ///< If set, only these tiles.
  std::int32_t count = 0;
  std::int32_t owned = 0;  ///< Sources from here on are rows of a term's `received`.
  std::int32_t batch = 0;

  bool operator==(const TileRows&) const = default;
};

/// `source`; or with a matrix, `matrix * source`; or with an addend too, twice that less `addend`.
struct TileTerm {
  const std::byte* source = nullptr;
  const Tile* matrix = nullptr;
  const std::byte* received = nullptr;
  const std::byte* addend = nullptr;

  bool operator==(const TileTerm&) const = default;
};

/// Writes out sums of terms, `hidden` channels wide. That is at least 32, in whole runs of 16
/// bytes.
struct TileHop {
  static constexpr const char* name = "hop";
  TileRows rows;
  std::int32_t hidden = 0;
  std::int32_t stride = 0;  ///< From one row to the next, in all of its arrays.
  bool bf16 = false;        ///< Whether they hold that, whatever the back end's storage.
  std::int32_t count = 0;
  std::array<TileTerm, most_terms> terms{};
  std::array<float, most_terms> factors{};
  /// Set for the last term of each sum. No term with a matrix may read one of these.
  std::array<std::byte*, most_terms> out{};

  void add(const TileTerm& term, float factor = 1, std::byte* ends_at = nullptr) {
    terms.at(count) = term;
    factors.at(count) = factor;
    out.at(count++) = ends_at;
  }
  void memory(const auto& list) const {
    list(rows);
    for (int i = 0; i < count; ++i) list(terms[i], out[i]);
  }
  bool operator==(const TileHop&) const = default;
};

/// A cell whose gates are each `inputs * W + sum(term[k] * U[k])`.
struct GateShape {
  std::int32_t gates = 0;
  std::int32_t hidden = 0;
  std::int32_t terms = 0;
  std::int32_t inputs = 0;  ///< A multiple of 8: the input's terms, then ones for the bias.

  [[nodiscard]] constexpr bool fits_tiles() const {
    return (hidden == 32 || hidden == 64) && terms <= most_terms && inputs <= hidden;
  }
  [[nodiscard]] constexpr std::int32_t input_slabs() const { return (inputs + 15) / 16; }
  /// In floats, as is the next.
  [[nodiscard]] constexpr std::int64_t packed_size() const {
    return std::int64_t{gates} * (16 * input_slabs() + 2 * terms * hidden) * hidden;
  }
  [[nodiscard]] constexpr std::int64_t part_size() const {
    return std::int64_t{gates} * (1 + terms) * hidden * hidden;
  }

  bool operator==(const GateShape&) const = default;
};

/// Lays a cell's parameters out as its stages read them.
struct PackGates {
  static constexpr const char* name = "pack gates";
  GateShape shape;
  View input_weight;
  View state_weight;
  View bias;
  std::byte* packed = nullptr;

  void memory(const auto& list) const { list(input_weight, state_weight, bias, packed); }
  bool operator==(const PackGates&) const = default;
};

/// Adds up the parts of the gradient that backward stages left, in a fixed order.
struct SumGateParts {
  static constexpr const char* name = "sum gate parts";
  GateShape shape;
  const float* parts = nullptr;
  std::int32_t part_count = 0;
  Destination input_weight;
  Destination state_weight;
  Destination bias;

  void memory(const auto& list) const { list(parts, input_weight, state_weight, bias); }
  bool operator==(const SumGateParts&) const = default;
};

/// Takes the last hop of a filter, multiplies its terms by a gate's weights and applies the gate's
/// arithmetic, with nothing between written to memory.
///
/// A backward stage filters the *gradient* of the gate's product over the transposed graph. The
/// same terms then give the state's gradient and the weights', so no forward term is kept.
struct GateStage {
  static constexpr const char* name = "stage";
  Stage stage = Stage::gru_gates;
  std::int32_t gate = 0;  ///< The first that it takes.
  GateShape shape;
  TileRows rows;
  std::int32_t term_count = 0;  ///< Those after it are zero.
  std::array<TileTerm, most_terms> terms{};
  const float* inputs = nullptr;
  const float* addend = nullptr;  ///< Optional `[rows, gates, hidden]`, added to the products.
  const std::byte* packed = nullptr;
  CellArrays arrays;
  float* parts = nullptr;  ///< A backward stage adds the weights' gradient here.
  std::int32_t part_count = 0;

  void memory(const auto& list) const {
    list(rows, inputs, addend, packed, arrays, parts);
    for (const TileTerm& term : terms) list(term);
  }
  bool operator==(const GateStage&) const = default;
};

}  // namespace halograph::kernels
