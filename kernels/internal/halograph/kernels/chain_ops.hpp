#pragma once

#include <halograph/kernels/layer_ops.hpp>
#include <halograph/kernels/tile_ops.hpp>

/// Ops like those of layer_ops.hpp that take rows through several products without leaving the
/// chip. They leave each product's operands behind as scaled halves, and one more kernel finds the
/// matrices' gradients from those.
namespace halograph::kernels {

/// Whether a GPU has the shared memory for them.
[[nodiscard]] bool runs_chains(int gpu);

/// How many runs of 16 hold so many rows or columns.
[[nodiscard]] constexpr int sixteens(int count) { return groups_for(count, 16); }

/// The room for a matrix of so many blocks of 16 x 16, as halves with its scale and a bias.
[[nodiscard]] constexpr std::int64_t packed_bytes(int down, int across) {
  return 128 * (1 + groups_for(across, 2)) + std::int64_t{512} * down * across;
}
/// The room for 16 rows of so many blocks, as halves with their scales.
[[nodiscard]] constexpr std::int64_t factor_bytes(int across) {
  return 128 + std::int64_t{512} * across;
}

/// Several times x = x + dropout(relu(x W + a)) V + b, and then perhaps a last linear layer.
/// The dropouts draw as their op does.
struct ResidualBlocks {
  static constexpr const char* name = "residual MLPs";
  static void launch(const KernelCall& call);
  static constexpr int most = 4;
  static constexpr int widest = 128;
  /// The backward pass takes so many times 16 rows at once, which bounds its `factors`.
  static constexpr int slab = 4224;

  struct Layer {
    const float* weight = nullptr;
    const float* bias = nullptr;
    std::int32_t inputs = 0;  ///< A multiple of 4, as is the next.
    std::int32_t outputs = 0;
  };

  /// Some of x's columns. All but the last part have a multiple of 16.
  struct Part {
    float* data = nullptr;  ///< Optional for a gradient.
    std::int64_t node_stride = 0;
    std::int32_t sample_stride = 0;
    std::int32_t cols = 0;
  };

  std::int32_t rows = 0;
  std::int32_t count = 0;  ///< Of the layers: two for each block, and any last one.
  std::array<Layer, 2 * most + 1> layers{};
  std::array<std::uint32_t, most> rates{};  ///< The bits of floats.
  std::array<RandomKeys, most> keys{};
  std::int64_t batch = 1;
  std::array<Part, widest / 16> x{};  ///< Or where its gradient goes.
  float* y = nullptr;                 ///< Contiguous. Or its gradient.
  std::byte* packed = nullptr;
  std::byte* saved = nullptr;  ///< Null if no gradient will be taken.

  std::byte* factors = nullptr;                    ///< Set for the gradient.
  std::array<Total, 2 * (2 * most + 1)> totals{};  ///< For each layer's weight and bias.

  static constexpr std::int64_t layer_bytes = packed_bytes(widest / 16, widest / 16);
  /// Each weight and its transpose.
  [[nodiscard]] std::int64_t packed_size() const { return 2 * layer_bytes * count; }
  /// Each layer's input, and a bit for each hidden value.
  [[nodiscard]] std::int64_t saved_size() const {
    return sixteens(rows) * (factors_of(&Layer::inputs) + 2 * widest * (count / 2));
  }
  /// The gradient of each layer's output.
  [[nodiscard]] std::int64_t factors_size() const {
    return std::clamp(sixteens(rows), 1, slab) * factors_of(&Layer::outputs);
  }
  [[nodiscard]] std::int64_t factors_of(std::int32_t Layer::*side) const {
    std::int64_t bytes = 0;
    for (int i = 0; i < count; ++i) bytes += factor_bytes(sixteens(layers.at(i).*side));
    return bytes;
  }
};

/// Puts the weights of a dense graph, and their transpose, in the form that `DenseHops` reads.
struct PackLinks {
  static constexpr const char* name = "pack links";
  static void launch(const KernelCall& call);

  const float* weights = nullptr;  ///< `[nodes, nodes]`
  std::int64_t nodes = 0;
  std::byte* packed = nullptr;

  /// Of each of the two.
  [[nodiscard]] constexpr std::int64_t size() const {
    const int blocks = sixteens(static_cast<int>(nodes));
    return packed_bytes(blocks, 2 * groups_for(blocks, 2));
  }
};

/// y = A x W[0] + A A x W[1] + ..., for a dense graph A and contiguous `[nodes, batch, channels]`.
/// All of a sample's nodes share a scale.
struct DenseHops {
  static constexpr const char* name = "dense hops";
  static void launch(const KernelCall& call);
  static constexpr int most_hops = 4;
  static constexpr int widest = 32;

  PackLinks links;
  std::int32_t batch = 0;
  std::int32_t hops = 0;
  std::int32_t inputs = 0;  ///< A multiple of 4, as is the next.
  std::int32_t outputs = 0;
  const float* x = nullptr;
  const float* weight = nullptr;
  float* out = nullptr;  ///< y, or the gradient of x, which is optional.
  std::byte* packed = nullptr;
  std::byte* saved = nullptr;  ///< Null unless A's gradient will be taken, as is the next.
  std::byte* factors = nullptr;

  const float* upstream = nullptr;  ///< Set for the gradient.
  std::int64_t accumulate = 0;
  Total d_weight;
  Total d_links;  ///< Its rows are filled up to a multiple of 4 or 8.

  /// Whether A has room in shared memory, and no size is past its limit.
  [[nodiscard]] bool fits(int gpu) const;

  static constexpr std::int64_t hop_bytes = packed_bytes(widest / 16, widest / 16);
  [[nodiscard]] std::int64_t packed_size() const { return 2 * hop_bytes * hops; }
  /// Of `saved`, and of `factors`: what each hop reads, with a row for each channel.
  [[nodiscard]] std::int64_t saved_size() const {
    return factor_bytes(sixteens(static_cast<int>(links.nodes))) * batch * hops * (widest / 16);
  }
};

}  // namespace halograph::kernels
