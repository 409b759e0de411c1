#pragma once

#include <array>
#include <cstdint>
#include <variant>

#include <halograph/kernels/array_ops.hpp>
#include <halograph/kernels/map_ops.hpp>
#include <halograph/kernels/product_ops.hpp>
#include <halograph/kernels/resident_ops.hpp>
#include <halograph/kernels/view.hpp>
#include <halograph/kernels/window_ops.hpp>

/// Everything that a back end computes. An op is a plain value that holds all of its arguments, so
/// two equal lists of ops do the same work: step replay rests on that. No op adds floating-point
/// numbers in an order that varies between runs. Each has a `name`, for profilers, and lists the
/// `memory` that it reads and writes.
namespace halograph::kernels {

/// From contiguous `[nodes, count, steps, batch, channels]` to `[steps, nodes, batch, width]`: each
/// row gets its `count * channels` terms, then ones. With `reversed`, `terms` gets `stacked`'s
/// elements.
struct StackTerms {
  static constexpr const char* name = "stack terms";
  Destination terms;
  View stacked;
  std::int32_t steps = 0;
  std::int32_t batch = 0;
  std::int32_t count = 0;
  std::int32_t channels = 0;
  bool reversed = false;

  void memory(const auto& list) const { list(terms, stacked); }
  bool operator==(const StackTerms&) const = default;
};

/// For a prediction p, a target t, their difference e and a parameter a.
enum class Penalty {
  absolute,
  squared,
  huber,     ///< e e / 2 while |e| <= a, and linear beyond
  pinball,   ///< (1 - a) e above the target, and -a e below it
  logistic,  ///< The cross-entropy of the logit p against the probability t
  product,   ///< -p t
};

/// Contiguous operands of equal size. No target means 0, and no mask means all observed.
struct Residuals {
  Penalty penalty = Penalty::absolute;
  View prediction;
  View target;
  View mask;
  double parameter = 0;

  bool operator==(const Residuals&) const = default;
};

/// Writes two numbers: the sum of the observed elements' penalties, and their count.
struct MaskedLoss {
  static constexpr const char* name = "loss";
  Residuals residuals;
  View totals;

  void memory(const auto& list) const { list(residuals, totals); }
  bool operator==(const MaskedLoss&) const = default;
};

/// The gradient of MaskedLoss's sum for the prediction, times the number in `upstream`.
struct MaskedLossGradient {
  static constexpr const char* name = "loss gradient";
  Residuals residuals;
  View upstream;
  Destination out;

  void memory(const auto& list) const { list(residuals, upstream, out); }
  bool operator==(const MaskedLossGradient&) const = default;
};

/// out = alpha A in + beta addend, on features of `batch` rows a node. `addend` is optional.
/// The features may all be bfloat16, in whole runs of 16 bytes.
struct SparseProduct {
  static constexpr const char* name = "sparse product";
  Csr matrix;
  std::int64_t batch = 1;
  View in;
  Destination out;
  double alpha = 1;
  View addend;
  double beta = 0;

  void memory(const auto& list) const { list(matrix, in, out, addend); }
  bool operator==(const SparseProduct&) const = default;
};

/// For each entry (r, c) of `pattern`, the dot product of node r of `left` and node c of `right`.
/// The operands are contiguous.
struct SampledProduct {
  static constexpr const char* name = "sampled product";
  Csr pattern;
  const std::int32_t* row_of = nullptr;  ///< For each entry.
  std::int64_t batch = 1;
  View left;
  View right;
  View out;

  void memory(const auto& list) const { list(pattern, row_of, left, right, out); }
  bool operator==(const SampledProduct&) const = default;
};

/// The operands of graph attention. For each head, a target takes the mean of its sources' values,
/// weighted by the softmax of leaky_relu(the source's score + the target's score).
struct Attention {
  std::int64_t batch = 1;
  std::int32_t heads = 1;
  double slope = 0;
  View values;         ///< `[sources, batch, heads * channels]`
  View source_scores;  ///< `[sources, batch, heads]`
  View target_scores;  ///< `[targets, batch, heads]`
  View own;            ///< Added to each target's mean.
  View out;
  View log_sums;  ///< `[targets, batch, heads]`: of the softmax's terms.

  bool operator==(const Attention&) const = default;
};

struct Attend {
  static constexpr const char* name = "attention";
  Csr by_target;
  Attention of;

  void memory(const auto& list) const { list(by_target, of.values, of.out, of.log_sums); }
  bool operator==(const Attend&) const = default;
};

/// It stores nothing for an edge: a pass over the targets and one over the sources each find the
/// softmax again. It does not read `of.own` or `of.out`.
struct AttendGradient {
  static constexpr const char* name = "attention gradient";
  Csr by_target;
  Csr by_source;
  Attention of;
  View upstream;
  View means;  ///< Working memory, like `of.log_sums`.
  View d_values;
  View d_source_scores;
  View d_target_scores;
  View d_own;

  void memory(const auto& list) const {
    list(by_target, by_source, of.values, upstream, means, d_values);
  }
  bool operator==(const AttendGradient&) const = default;
};

/// Raises each node of `out` to the maximum of the nodes of `in` that `slots` lists for it.
struct RowMaximum {
  static constexpr const char* name = "row maximum";
  Csr slots;
  std::int64_t batch = 1;
  View in;
  View out;

  void memory(const auto& list) const { list(slots, in, out); }
  bool operator==(const RowMaximum&) const = default;
};

/// For each group of nodes and each sample, copies the `count` rows of `in` whose first column is
/// highest to `top`, `[groups * count, batch, channels]`, in that order. The second column
/// settles a tie. With `d_in`, it copies the other way instead, and writes 0 to the rows that were
/// not chosen.
struct TopRows {
  static constexpr const char* name = "top rows";
  View in;
  const std::int32_t* starts = nullptr;  ///< Each group's first node, and one past the last.
  std::int64_t groups = 0;
  std::int64_t batch = 1;
  std::int64_t count = 0;
  View top;
  Destination d_in{};

  void memory(const auto& list) const { list(in, starts, top, d_in); }
  bool operator==(const TopRows&) const = default;
};

/// Copies node `nodes[i]` of `in` to node i of `out`.
struct PackHalo {
  static constexpr const char* name = "pack halo";
  const std::int32_t* nodes = nullptr;
  std::int64_t batch = 1;
  View in;
  View out;

  void memory(const auto& list) const { list(nodes, in, out); }
  bool operator==(const PackHalo&) const = default;
};

/// The adjoint of PackHalo: adds to each node of `out` the nodes of `in` that `slots` lists for it.
struct UnpackHalo {
  static constexpr const char* name = "unpack halo";
  Csr slots;  ///< Has no weights.
  std::int64_t batch = 1;
  View in;
  View out;

  void memory(const auto& list) const { list(slots, in, out); }
  bool operator==(const UnpackHalo&) const = default;
};

/// One matrix's place in a ConcatCsr.
struct CsrSegment {
  Csr matrix;
  std::int32_t first_row = 0;
  std::int32_t first_entry = 0;
  std::int32_t row_shift = 0;  ///< Added to its row ids.
  std::int32_t column_shift = 0;
};

/// Joins sorted matrices into one, in a single pass. After their shift, row ids and columns go
/// through the maps, where these are given.
struct ConcatCsr {
  static constexpr const char* name = "join CSR";
  const CsrSegment* segments = nullptr;
  std::int32_t count = 0;
  std::int32_t rows = 0;
  std::int32_t entries = 0;
  std::int32_t* offsets = nullptr;
  std::int32_t* columns = nullptr;
  std::byte* weights = nullptr;
  std::int32_t* row_ids = nullptr;  ///< Optional.
  const std::int32_t* row_map = nullptr;
  const std::int32_t* column_map = nullptr;

  void memory(const auto& list) const {
    list(segments, offsets, columns, weights, row_ids, row_map, column_map);
  }
  bool operator==(const ConcatCsr&) const = default;
};

/// One array's place in a ConcatFloats. Without values it is all NaN.
struct FloatSegment {
  const float* values = nullptr;
  std::int64_t first = 0;
};

/// Joins arrays of floats into contiguous reals, with 0 for NaN.
struct ConcatFloats {
  static constexpr const char* name = "join floats";
  const FloatSegment* segments = nullptr;
  std::int64_t count = 0;
  View out;
  View mask;  ///< Optional: gets 0 for NaN, and otherwise 1.

  void memory(const auto& list) const { list(segments, out, mask); }
  bool operator==(const ConcatFloats&) const = default;
};

/// Zeroes elements at `rate` and scales up the rest. It is its own adjoint.
struct Dropout {
  static constexpr const char* name = "dropout";
  View in;
  Destination out;
  double rate = 0;
  RandomKeys keys;
  View gate{};    ///< Optional: elements are also zeroed where this is not positive.
  View addend{};  ///< Optional: it is added to the result.

  void memory(const auto& list) const { list(in, out, keys.step, keys.node_keys, gate, addend); }
  bool operator==(const Dropout&) const = default;
};

/// Writes 1 with probability decay / (decay + exp(step / decay)), and otherwise 0.
struct SamplingDraw {
  static constexpr const char* name = "sampling draw";
  View out;
  double decay = 0;
  std::uint64_t seed = 0;
  const std::int64_t* step = nullptr;

  void memory(const auto& list) const { list(out, step); }
  bool operator==(const SamplingDraw&) const = default;
};

struct Increment {
  static constexpr const char* name = "increment";
  std::int64_t* counter = nullptr;
  std::int64_t* before = nullptr;  ///< Optional: gets the count as it was.

  void memory(const auto& list) const { list(counter, before); }
  bool operator==(const Increment&) const = default;
};

/// One parameter, and where its gradient and moments lie in the flat buffers.
struct ParameterSlot {
  std::byte* values = nullptr;
  std::int64_t offset = 0;
  std::int64_t size = 0;
  double rate_factor = 1;
  double weight_decay = 0;
};

enum class Rule {
  adam,
  momentum,  ///< The first moment is `beta1` times itself, plus the gradient.
};

/// An optimiser's step, with decoupled weight decay, on gradients clipped to a norm. What changes
/// between steps is read from device memory.
struct Update {
  static constexpr const char* name = "update";
  Rule rule = Rule::adam;
  const ParameterSlot* slots = nullptr;
  std::int64_t slot_count = 0;
  std::int64_t largest_slot = 0;
  View gradients;
  View first_moments;
  View second_moments;
  View averages;  ///< Of the parameters. Optional.
  View learning_rate;
  View squared_norm;  ///< Of the gradients. Read only if `clip_norm` is positive.
  const std::int64_t* step = nullptr;
  double beta1 = 0;
  double beta2 = 0;
  double epsilon = 0;
  double clip_norm = 0;
  double average_decay = 0;

  void memory(const auto& list) const {
    list(slots, gradients, first_moments, second_moments, averages, learning_rate, squared_norm,
         step);
  }
  bool operator==(const Update&) const = default;
};

using Op =
    std::variant<Map, MapGradient, MapProgram, GemmList, StridedCopy, Copies, Attend,
                 AttendGradient, Reduce, Take, TakeKeys, SortKeys, TakeGradient, NormaliseRows,
                 NormaliseRowsGradient, Random, Arange, UserKernel, Gemm, ManyGemms, ColumnSum,
                 MaskedLoss, MaskedLossGradient, SparseProduct, SampledProduct, RowMaximum, TopRows,
                 PackHalo, UnpackHalo, ConcatCsr, ConcatFloats, FrameWindows, GatherWindows,
                 Dropout, SamplingDraw, Increment, Update, StackTerms, TileHop, PackGates,
                 TileProduct, GateBackward, CellMap, SumGateParts, ResidentProduct, SumPieces>;

[[nodiscard]] inline Map copy(View from, Destination to) { return {.in = {from}, .out = to}; }

[[nodiscard]] inline Map fill(View view, double value) {
  return {.formula = Formula::constant, .out = {view}, .a = value};
}

}  // namespace halograph::kernels
