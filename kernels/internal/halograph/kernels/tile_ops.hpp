#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include <halograph/kernels/cell_ops.hpp>

/// Graph filters, fused with their products and with cells' arithmetic. These ops work on tiles of
/// 16 neighbouring rows, whose sources overlap so much that a tile's sparse product is a small
/// dense one, fit for tensor cores.
///
/// Arrays of `std::byte` are contiguous `[nodes, batch, channels]`, of bfloat16 if the op says so
/// and otherwise of floats. Counts of channels are multiples of 8.
namespace halograph::kernels {

inline constexpr int tile_rows = 16;
inline constexpr int block_sources = 8;
inline constexpr int most_terms = 7;

/// How many groups of `size` it takes to hold `count`.
template <class Integer>
constexpr Integer groups_for(Integer count, std::type_identity_t<Integer> size) {
  return (count + size - 1) / size;
}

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

/// A filter's terms, in order, for some rows.
struct Terms {
  TileRows rows;
  std::int32_t channels = 0;
  bool bf16 = false;
  std::int32_t count = 0;
  std::array<TileTerm, most_terms> each{};
  /// Those with a matrix then come in pairs that gather from the same arrays, with no addend. In
  /// each tile, the second's sources begin with those to which the first gives a weight.
  bool paired = false;

  void add(const TileTerm& term) { each.at(count++) = term; }
  bool operator==(const Terms&) const = default;
};

/// Writes out one or two terms.
struct TileHop {
  static constexpr const char* name = "hop";
  Terms terms;
  std::array<std::byte*, 2> out{};

  void memory(const auto& list) const { list(terms, out[0], out[1]); }
  bool operator==(const TileHop&) const = default;
};

/// The weights of gates that are each `inputs * W + sum(term[k] * U[k])`.
///
/// They are packed in *panels*. A panel gives one *chunk* of a product's channels, and is a run of
/// *slabs* of 16 rows: any for the inputs, and then each term's for each chunk that goes in. Each
/// gate's panels come first, and then those of the transposed product, which take all gates in
/// turn.
struct GateShape {
  std::int32_t gates = 0;
  std::int32_t hidden = 0;  ///< A gate's channels.
  std::int32_t terms = 0;
  std::int32_t inputs = 0;         ///< A multiple of 8: the input's terms, then ones for the bias.
  std::int32_t channels = hidden;  ///< A term's.

  /// Whether a GateBackward could take it.
  [[nodiscard]] constexpr bool is_narrow() const {
    return (hidden == 32 || hidden == 64) && channels == hidden && inputs <= hidden;
  }
  [[nodiscard]] constexpr std::int32_t chunk() const {
    return hidden > 32 || channels > 32 ? 64 : 32;
  }
  [[nodiscard]] constexpr std::int32_t gate_chunks() const { return groups_for(hidden, chunk()); }
  [[nodiscard]] constexpr std::int32_t term_chunks() const { return groups_for(channels, chunk()); }
  [[nodiscard]] constexpr std::int32_t input_slabs() const { return groups_for(inputs, 16); }
  [[nodiscard]] constexpr std::int32_t chunk_slabs() const { return terms * chunk() / 16; }

  /// The first slab of a panel.
  [[nodiscard]] constexpr std::int32_t panel(int gate, int index) const {
    return (gate * gate_chunks() + index) * (input_slabs() + term_chunks() * chunk_slabs());
  }
  /// Where a gate's slabs start in a panel of the transposed product.
  [[nodiscard]] constexpr std::int32_t transposed_panel(int gate, int index) const {
    return panel(gates, 0) + (index * gates + gate) * gate_chunks() * chunk_slabs();
  }
  [[nodiscard]] constexpr std::int32_t slabs() const { return transposed_panel(0, term_chunks()); }
  /// In floats, as is the next.
  [[nodiscard]] constexpr std::int64_t packed_size() const {
    return std::int64_t{slabs()} * 16 * chunk();
  }
  [[nodiscard]] constexpr std::int64_t part_size() const {
    return std::int64_t{gates} * (1 + terms) * hidden * hidden;
  }

  bool operator==(const GateShape&) const = default;
};

struct PackGates {
  static constexpr const char* name = "pack gates";
  GateShape shape;
  bool bf16 = false;
  View input_weight;
  View state_weight;
  View bias;
  std::byte* packed = nullptr;
  bool resident = false;  ///< Whether it packs them for a ResidentProduct.

  void memory(const auto& list) const { list(input_weight, state_weight, bias, packed); }
  bool operator==(const PackGates&) const = default;
};

/// Some of a cell's gates.
struct Gates {
  std::int32_t first = 0;
  std::int32_t count = 1;
  std::int32_t apart = 1;  ///< From one to the next.

  [[nodiscard]] constexpr std::int32_t at(int index) const { return first + index * apart; }
  bool operator==(const Gates&) const = default;
};

/// Takes the last hop of a filter, multiplies its terms by weights and applies a stage's
/// arithmetic, with nothing between read from memory.
struct TileProduct {
  static constexpr const char* name = "fused product";
  Stage stage = Stage::plain;
  GateShape shape;
  Gates gates;
  /// Then the terms are those of the gates' gradients, side by side, over the transposed graph. The
  /// product is the gradient of what was filtered on the way forward.
  bool transposed = false;
  Terms terms;                    ///< None stand for zeros.
  const float* inputs = nullptr;  ///< None stand for ones.
  const std::byte* packed = nullptr;
  View addend;   ///< Optional `[rows, all gates * hidden]`, added to the products.
  View operand;  ///< Optional: gets the terms and then the inputs, side by side.
  CellArrays arrays;

  void memory(const auto& list) const { list(terms, inputs, packed, addend, operand, arrays); }
  bool operator==(const TileProduct&) const = default;
};

/// A transposed TileProduct for a narrow cell. Its terms also give the weights' gradient, so the
/// forward pass need keep none.
struct GateBackward {
  static constexpr const char* name = "gate backward";
  Stage stage = Stage::last_back;
  GateShape shape;
  Gates gates;
  Terms terms;  ///< Of the gates' gradients, side by side. Those after the last are zero.
  const float* inputs = nullptr;
  const std::byte* packed = nullptr;
  CellArrays arrays;
  float* parts = nullptr;  ///< It adds the weights' gradient here.
  std::int32_t part_count = 0;

  void memory(const auto& list) const { list(terms, inputs, packed, arrays, parts); }
  bool operator==(const GateBackward&) const = default;
};

/// Adds up the parts of the gradient that those left, in a fixed order.
struct SumGateParts {
  static constexpr const char* name = "sum gate parts";
  GateShape shape;
  bool bf16 = false;
  const float* parts = nullptr;
  std::int32_t part_count = 0;
  Destination input_weight;
  Destination state_weight;
  Destination bias;

  void memory(const auto& list) const { list(parts, input_weight, state_weight, bias); }
  bool operator==(const SumGateParts&) const = default;
};

}  // namespace halograph::kernels
