#pragma once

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

}  // namespace halograph::kernels
