#pragma once

#include <string_view>
#include <vector>

#include <halograph/core/tensor.hpp>

/// Differentiable dense ops. Shapes never broadcast, except where an op says so.
namespace halograph {

/// One of the kernels' formulas, on inputs of equal shape. `op` names it in errors.
[[nodiscard]] Tensor elementwise(std::string_view op, kernels::Formula formula,
                                 const std::vector<Tensor>& inputs, double a = 0, double b = 0);

[[nodiscard]] Tensor operator+(const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor operator-(const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor operator*(const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor operator/(const Tensor& a, const Tensor& b);
[[nodiscard]] Tensor exp(const Tensor& x);
[[nodiscard]] Tensor log(const Tensor& x);
/// 1 / sqrt(x + epsilon).
[[nodiscard]] Tensor inverse_root(const Tensor& x, double epsilon);
/// x / count, and 0 where the count is 0. The count is a constant.
[[nodiscard]] Tensor mean_of(const Tensor& x, const Tensor& count);
/// `y` where a flag is 0, and `x` where it is anything else, as with a loss's mask. Each flag rules
/// an equal run of the elements.
[[nodiscard]] Tensor choose(const Tensor& flags, const Tensor& x, const Tensor& y);

/// scale * x + shift.
[[nodiscard]] Tensor affine(const Tensor& x, double scale, double shift);
[[nodiscard]] inline Tensor operator-(const Tensor& x) { return affine(x, -1, 0); }
[[nodiscard]] inline Tensor operator+(const Tensor& x, double y) { return affine(x, 1, y); }
[[nodiscard]] inline Tensor operator+(double x, const Tensor& y) { return affine(y, 1, x); }
[[nodiscard]] inline Tensor operator-(const Tensor& x, double y) { return affine(x, 1, -y); }
[[nodiscard]] inline Tensor operator-(double x, const Tensor& y) { return affine(y, -1, x); }
[[nodiscard]] inline Tensor operator*(const Tensor& x, double y) { return affine(x, y, 0); }
[[nodiscard]] inline Tensor operator*(double x, const Tensor& y) { return affine(y, x, 0); }
[[nodiscard]] inline Tensor operator/(const Tensor& x, double y) { return affine(x, 1 / y, 0); }

/// `[..., in]` times `[in, out]`, plus `bias` (`[out]`) on every row if it is given.
[[nodiscard]] Tensor matmul(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// `[count, rows, in]` times `[count, in, out]`: a product for each index of the first axis.
[[nodiscard]] Tensor matmul_each(const Tensor& x, const Tensor& weights);

/// Repeats `x` along its axes of extent 1, and along any leading axes that it lacks. With three or
/// more axes the result is features, of which each replica holds other samples.
[[nodiscard]] Tensor broadcast(const Tensor& x, const Shape& shape);
/// To the shape of `like`, and spread as that is. Use it beside a parameter of nodes or edges.
[[nodiscard]] Tensor broadcast_like(const Tensor& x, const Tensor& like);
/// Along one axis of this rank's elements, which keeps an extent of 1.
[[nodiscard]] Tensor sum_along(const Tensor& x, int axis);
/// Along the last axis.
[[nodiscard]] Tensor softmax(const Tensor& x);
[[nodiscard]] Tensor log_softmax(const Tensor& x);

/// The sum of all elements. For a split tensor that means every rank's, and is collective.
[[nodiscard]] Tensor sum(const Tensor& x);
/// The elementwise sum of every rank's `x`, all of one shape. Collective.
[[nodiscard]] Tensor sum_over_ranks(const Tensor& x);

/// `x[index]`, without a copy.
[[nodiscard]] Tensor select(const Tensor& x, std::int64_t index);
/// `x[first : first + count]`, without a copy.
[[nodiscard]] Tensor slice(const Tensor& x, std::int64_t first, std::int64_t count);
/// `x[..., first : first + count]`.
[[nodiscard]] Tensor slice_channels(const Tensor& x, std::int64_t first, std::int64_t count);
/// Joins along the first axis.
[[nodiscard]] Tensor concat(const std::vector<Tensor>& parts);
/// Joins along the last axis.
[[nodiscard]] Tensor concat_channels(const std::vector<Tensor>& parts);
/// Joins along a new first axis.
[[nodiscard]] Tensor stack(const std::vector<Tensor>& parts);
/// `[a, b, ...]` to `[b, a, ...]`.
[[nodiscard]] Tensor swap_axes(const Tensor& x);

}  // namespace halograph
