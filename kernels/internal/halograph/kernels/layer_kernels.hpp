#pragma once

#include <algorithm>
#include <cstdint>

#include <halograph/kernels/user_kernel.hpp>

/// The kernels of single layers. They come in as a user's do, through `run_kernel`. One that has
/// several results writes them one after another into its output.
namespace halograph::kernels {

/// Scaled dot-product attention along the second axis, with `heads` side by side in the last.
///
///     inputs    queries `[outer, length, inner, width]`
///               keys and values, side by side: `[outer, others, inner, 2 width]`
///               `[outer, others, inner]`, 0 for a key that takes no part. Empty if all do
///               for the gradient: the first call's output, and the result's gradient
///     numbers   heads, causal, whether tensor cores may be used, and host threads
///     output    the result, then for each query and head the log of its softmax's denominator.
///               For the gradient: the queries', the keys' and values', and then one number of
///               working memory for each query and head
[[nodiscard]] Kernel attention_kernel(bool gradient);

/// Looks up each row of `Cadence::calendar` in a table of the day's slots and in one of weekdays.
///
///     inputs    `[..., 4]`, and the two tables
///               For the gradient: that of the result, the first table, and the first call's output
///     output    both vectors of each row, then both slots of each.
///               For the gradient: those of the two tables
[[nodiscard]] Kernel calendar_kernel(bool gradient);

// The next two run on a GPU alone, and contain a dropout that draws as the op does. Their first
// input is `[..., nodes, batch, channels]`. After the inputs that are listed come the `step` and
// the `node_keys` of `RandomKeys`. After one number of their own come the rate, the seed's high and
// low 32 bits, `first_sample` and `sample_stride`. Each block writes its *share* of any sum over
// rows.

inline constexpr int layer_tile_rows = 32;

/// How many blocks take these rows. It depends on the shape alone, so sums have a fixed order.
[[nodiscard]] constexpr std::int64_t blocks_for_tiles(std::int64_t rows, std::int64_t most) {
  const std::int64_t tiles =
      std::max<std::int64_t>((rows + layer_tile_rows - 1) / layer_tile_rows, 1);
  const std::int64_t each = (tiles + most - 1) / most;
  return (tiles + each - 1) / each;
}

/// y = x + dropout(relu(x W + a)) V + b in TF32.
///
///     inputs    x, W and V. Then a and b, or for the gradient the first call's output and y's
///     number    whether to keep the hidden values
///     output    y, then any hidden values.
///               For the gradient: that of x, then `mlp_parts` shares of those of W, V, a and b
[[nodiscard]] Kernel mlp_kernel(bool gradient);
[[nodiscard]] bool mlp_fits(int gpu, std::int64_t channels, std::int64_t hidden);
[[nodiscard]] constexpr std::int64_t mlp_parts(std::int64_t rows) {
  return blocks_for_tiles(rows, 132);
}

/// The first three inputs and the output of each stage of `norm_kernel`. After z always come
/// `norm_words` for each row, which say what was dropped.
enum class NormStage {
  layer_values,         ///< residual, x: z and y.
  batch_sums,           ///< residual, x: z, and shares. The moments are the running mean.
  batch_values,         ///< z, the running mean and variance: y, the moments, and how those move.
  layer_gradients,      ///< z, y's gradient: those of the residual and x, and shares.
  batch_gradient_sums,  ///< z, y's gradient: shares.
  batch_gradients,      ///< z, y's gradient: those of the residual and x.
};

/// y = norm(z), for z = residual + dropout(x). Its number is a `NormStage`, and its further inputs
/// are the scale, the shift, a batch's moments, and the sum of all shares of the stage before.
[[nodiscard]] Kernel norm_kernel();
inline constexpr int widest_norm = 256;
inline constexpr int norm_words = 8;
[[nodiscard]] constexpr std::int64_t norm_parts(std::int64_t rows) {
  return blocks_for_tiles(rows, 1056);
}
/// The size of a share: two sums for each channel, and the number of rows four times.
[[nodiscard]] constexpr std::int64_t norm_share(std::int64_t channels) { return 2 * channels + 4; }

}  // namespace halograph::kernels
