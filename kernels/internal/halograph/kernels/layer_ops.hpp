#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include <halograph/kernels/ops.hpp>

/// Ops that only a GPU with fused kernels runs. Their callers have plain ops for other devices.
/// They travel as a user's kernel does, so the list of all ops need not know them.
///
/// Their products take operands as 16-bit floats, which have the 11 bits that TF32 has, in half the
/// room and at twice the speed. A power of two first brings the largest element of a row, or of a
/// whole weight or matrix, near the top of their range. Elements down to 2^-28 of that one keep all
/// 11 bits. Sums are in fp32.
namespace halograph::kernels {

/// What the norm layers add to a variance.
constexpr double norm_epsilon = 1e-5;

/// Where the sum of all blocks' shares of a gradient goes. Without data it is dropped.
struct Total {
  Total() = default;
  Total(const Destination& to, std::int64_t elements)
      : data(reinterpret_cast<float*>(to.view.data)),
        count(static_cast<std::int32_t>(elements)),
        accumulate(to.accumulate ? 1 : 0) {}

  float* data = nullptr;
  std::int32_t count = 0;  ///< A multiple of 4.
  std::int32_t accumulate = 0;
};
using Totals = std::array<Total, 4>;

/// Arrays of `[steps, nodes, batch, cols]` with the same strides. A node's samples are contiguous.
struct Parts {
  static constexpr int most = 16;

  std::array<float*, most> data{};
  std::int32_t count = 0;
  std::int32_t cols = 0;
  std::int64_t step_stride = 0;
  std::int64_t node_stride = 0;
};

enum class Gate : std::int32_t { none, tanh, linear };

/// Many rows times a weight so small that it stays in shared memory: y = norm(gate(x W + b)), where
/// x and y may each lie in several parts. The gradient is one kernel, which needs nothing saved.
///
/// W is `[in.count * in.cols, out.cols]`, with twice the columns for a gate. For several parts of y
/// it has one such matrix after another, and only the first part has a bias. A linear gate adds the
/// last part of x to its first half.
struct NarrowProduct {
  static constexpr const char* name = "narrow product";
  static void launch(const KernelCall& call);

  std::int32_t steps = 1;  ///< Of y.
  std::int32_t rows = 0;   ///< In a step.
  std::int32_t batch = 1;
  std::int32_t dilation = 0;  ///< If set, x's parts are taps of one array, so many steps apart.
  Parts in;
  Parts out;  ///< y or its gradient, in runs of 16 bytes.
  const float* weight = nullptr;
  const float* bias = nullptr;   ///< Optional.
  const float* scale = nullptr;  ///< Optional, with a gate: of a layer norm, as is the next.
  const float* shift = nullptr;
  Gate gate = Gate::none;

  std::int32_t backward = 0;
  std::array<float*, Parts::most> d_in{};  ///< Laid out as `in`, and each optional.
  std::array<std::int32_t, Parts::most> accumulate{};
  Totals totals{};  ///< For the weight, the bias, the scale and the shift.

  /// Sends a part's gradient there. Do so for the last part first, which is written first.
  void send_gradient(int part, const Destination& to) {
    d_in.at(part) = reinterpret_cast<float*>(to.view.data);
    accumulate.at(part) = to.accumulate ? 1 : 0;
  }
  /// Whether there are kernels for its widths, and the GPU has the shared memory for them.
  [[nodiscard]] bool fits(int gpu) const;
};

/// What each stage of `AddAndNorm` reads and writes.
enum class NormStage : std::int32_t {
  layer_values,         ///< From the residual and x: z and y.
  batch_sums,           ///< From the residual and x: z, and its totals.
  batch_spread,         ///< From z and those `sums`: the totals of z less its mean, and the square.
  batch_values,         ///< From z and those `sums`: y and the moments. The running ones move.
  layer_gradients,      ///< From z and y's gradient: those of the residual and x, and totals.
  batch_gradient_sums,  ///< From z and y's gradient: totals.
  batch_gradients,      ///< From those two and their `sums`: the residual's and x's gradients.
};

/// y = norm(z), for z = residual + dropout(x) and contiguous rows. The dropout draws as its op
/// does.
struct AddAndNorm {
  static constexpr const char* name = "add and norm";
  static void launch(const KernelCall& call);
  static constexpr int widest = 256;
  static constexpr int words_a_row = 8;

  NormStage stage{};
  std::int32_t cols = 0;
  std::int64_t rows = 0;
  std::int32_t turned_steps = 0;  ///< If set, x and its gradient are `[nodes, so many, batch]`.
  std::uint32_t rate = 0;         ///< The bits of a float.
  RandomKeys keys;                ///< They always have the nodes and the batch.
  const float* scale = nullptr;
  const float* shift = nullptr;
  float* z = nullptr;
  std::uint32_t* kept = nullptr;    ///< A bit for each element.
  std::array<float*, 2> running{};  ///< A batch norm's mean and variance.
  float* moments = nullptr;  ///< The batch's mean and variance, and the mean by the first sums.

  std::array<const float*, 2> in{};
  std::array<float*, 2> out{};
  /// Two sums for each channel, and the number of rows four times. For the gradient, the sums are
  /// the shift's and the scale's.
  Totals totals{};
  const float* sums = nullptr;  ///< All ranks' totals of the stage before.
};

/// Copies a contiguous matrix into scaled halves, with zeros that fill it to `to`'s size.
struct ToHalves {
  static constexpr const char* name = "to halves";
  static void launch(const KernelCall& call);
  /// The `factors` are three groups of 16 bytes. Each has a factor, then 0 and 1. The first undoes
  /// the scale, and the others also that of each partner.
  static constexpr int group = 4;

  View from;
  View to;  ///< Contiguous, with a multiple of 8 columns.
  float* factors = nullptr;
  std::array<const float*, 2> partners{};  ///< Optional: the `factors` of other such matrices.
};

/// Puts the operands of several products `a b'` side by side, so that one product gives their sum.
/// Each `a` is brought to the largest of the products' scales.
struct JoinHalves {
  static constexpr const char* name = "join halves";
  static void launch(const KernelCall& call);
  static constexpr int most = 16;

  struct Product {
    std::array<const std::byte*, 2> operands{};
    std::int64_t cols = 0;
    const float* factors = nullptr;  ///< The group for this pair.
  };

  std::array<Product, most> products{};
  std::int64_t count = 0;
  std::array<View, 2> to{};  ///< They have the operands' rows.
  float* factors = nullptr;  ///< Gets the group for those two.
};

/// A `Gemm` of two such matrices, into floats.
struct HalfProduct {
  static constexpr const char* name = "product of halves";
  static void launch(const KernelCall& call);

  View a;
  View b;
  View out;
  const float* factors = nullptr;  ///< The group for this pair.
  Transposed transposed = Transposed::neither;
  std::int32_t accumulate = 0;
};

template <class LayerOp>
using WordsOf = std::array<std::uint32_t, sizeof(LayerOp) / 4>;

/// The op's words are the call's numbers, so equal ops give equal calls.
template <class LayerOp>
[[nodiscard]] UserKernel as_kernel(const LayerOp& op) {
  static_assert(std::has_unique_object_representations_v<LayerOp>);
  const auto words = std::bit_cast<WordsOf<LayerOp>>(op);
  return {{.name = LayerOp::name, .cuda = LayerOp::launch},
          {.output = {.bytes = sizeof op}, .numbers = {words.begin(), words.end()}}};
}

template <class LayerOp>
[[nodiscard]] LayerOp op_of(const KernelCall& call) {
  WordsOf<LayerOp> words{};
  std::ranges::transform(call.numbers, words.begin(),
                         [](double word) { return static_cast<std::uint32_t>(word); });
  return std::bit_cast<LayerOp>(words);
}

}  // namespace halograph::kernels
