#pragma once

#include <array>

#include <halograph/kernels/view.hpp>

/// The pointwise arithmetic of recurrent cells. ops.hpp says what an op is.
///
/// A cell's arrays are `[nodes, batch, hidden]`. Those of `std::byte` are in its *storage*, which
/// is bfloat16 or reals.
namespace halograph::kernels {

/// A float, or a double under `Precision::fp64`.
struct Real;

[[nodiscard]] inline Real* as_reals(const View& view) { return reinterpret_cast<Real*>(view.data); }

/// The order of a cell's gates, in its weights' columns and in `CellArrays::gates`.
namespace gru {
enum Gate { update, reset, candidate };
}
namespace lstm {
enum Gate { input, candidate, forget, output };
}

/// What only an LSTM has.
struct MemoryArrays {
  const Real* before = nullptr;
  Real* after = nullptr;
  const Real* d_after = nullptr;  ///< None stands for zeros.
  Real* d_before = nullptr;
  bool accumulate = false;  ///< Into `d_before`.
  /// Optional `[3, hidden]`: the memory's weights in the input, forget and output gates.
  const Real* peepholes = nullptr;
  /// `[3, hidden]` for each `CellMap::rows_together` rows, which each step adds to.
  Real* d_peepholes = nullptr;

  bool operator==(const MemoryArrays&) const = default;
};

/// What a cell's step reads and writes. Going backward, each gate gives way to the gradient of its
/// product.
struct CellArrays {
  const Real* before = nullptr;
  const Real* presence = nullptr;  ///< A flag for each node, or none.
  Real* after = nullptr;
  std::byte* stored_before = nullptr;
  std::byte* stored_after = nullptr;  ///< Left out where that is `after` itself.
  std::array<std::byte*, 4> gates{};  ///< One that nothing will read may be left out.
  /// From one row of a gate to the next. All other arrays are contiguous.
  std::array<std::int32_t, 4> gate_strides{};
  /// Forward: a GRU's reset state. Backward: the state's gradient so far.
  std::byte* carried = nullptr;
  const Real* d_after = nullptr;
  Real* d_before = nullptr;
  bool accumulate = false;  ///< Into `d_before`.
  /// If set, a GRU state's gradient is not written, but goes on through the step before's blend.
  std::byte* earlier_update = nullptr;
  std::byte* earlier_candidate = nullptr;
  std::byte* earlier_before = nullptr;  ///< None if that step began from zeros.
  std::array<std::int32_t, 2> earlier_strides{};
  MemoryArrays memory{};

  bool operator==(const CellArrays&) const = default;
};

/// A piece of a cell's arithmetic. kernels/cell_arithmetic.hpp has the formulas.
enum class Stage {
  // These finish the products of some gates.
  gru_start,  ///< A whole step from a state of zeros.
  gru_gates,
  gru_blend,
  lstm,
  // These finish the gradient of what a product's weights multiplied.
  gru_candidate_back,
  last_back,    ///< Adds to the state's gradient, and completes it.
  plain,        ///< Writes or adds a product to `d_before`.
  inputs_back,  ///< From a state of zeros, only the inputs' weights have a gradient.
  // These take no product.
  gru_back,   ///< From `d_after` to the gradients of the update gate and the candidate.
  lstm_back,  ///< From `d_after` to the gradients of all gates and of the memory.
};

constexpr bool runs_backward(Stage stage) { return stage >= Stage::gru_candidate_back; }

/// Applies a stage's arithmetic to products that are already in memory.
struct CellMap {
  static constexpr const char* name = "cell arithmetic";
  static constexpr int rows_together = 8;
  Stage stage = Stage::gru_back;
  bool bf16 = false;  ///< Whether that is the storage.
  std::int32_t hidden = 0;
  std::int64_t nodes = 0;
  std::int64_t batch = 0;
  CellArrays arrays;
  /// In the storage, with the stage's gates side by side. It may be the gates themselves.
  View products{};

  [[nodiscard]] constexpr std::int64_t rows() const { return nodes * batch; }
  void memory(const auto& list) const { list(arrays, products); }
  bool operator==(const CellMap&) const = default;
};

}  // namespace halograph::kernels
