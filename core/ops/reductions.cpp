#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "ops/fusion.hpp"

namespace halograph {
namespace {

using kernels::Destination;
using kernels::View;

/// Over the middle axis of `[outer, count, inner]`. A long one is folded in several rounds, which
/// keeps a device busy and rounding small.
void reduce_middle(Context& ctx, View in, std::int64_t outer, std::int64_t count,
                   std::int64_t inner, bool maximum, Destination to) {
  constexpr std::int64_t longest = 128;
  if (outer == 1 && !maximum)
    return ctx.run(kernels::ColumnSum{{in.data, count, inner, inner, in.element_bytes}, to.flat()});
  if (count <= longest) return ctx.run(kernels::Reduce{in, to, count, inner, 1, maximum});
  const Tensor parts = Tensor::empty(ctx, {outer, (count + longest - 1) / longest, inner});
  ctx.run(kernels::Reduce{in, {parts.view()}, count, inner, parts.dim(1), maximum});
  reduce_middle(ctx, parts.view(), outer, parts.dim(1), inner, maximum, to);
}

/// Some axes of a tensor, and what is left without them.
struct Reduction {
  Reduction(std::string_view op, const Tensor& x, const AxisList& axes) : kept(x.shape()) {
    context_of(op, x);
    for (const int given : axes) {
      const int axis = axis_of(op, x, given);
      if ((bits & bit_of(axis, x.ndim())) != 0)
        throw Error(fmt::format("{}: axis {} is given twice", op, given));
      bits |= bit_of(axis, x.ndim());
      count *= std::exchange(kept[axis], 1);
    }
    require_known_split(op, x, bits);
    parts = std::ssize(axes) == x.ndim() ? x.sharding() : split_among(op, x, bits);
    left = {x.sharding().shard_axes & ~parts.shard_axes,
            x.sharding().replica_axes & ~parts.replica_axes, x.sharding().guessed};
  }

  [[nodiscard]] Tensor finish(Tensor y, bool keepdim) const {
    y = y.with_sharding(left);
    const int axes = y.ndim();
    for (int axis = axes - 1; axis >= 0 && !keepdim; --axis) {
      if ((bits & bit_of(axis, axes)) != 0) y = squeeze(y, axis);
    }
    return y;
  }

  Shape kept;  ///< With extents of 1 for the axes.
  std::uint32_t bits = 0;
  std::int64_t count = 1;  ///< On this rank.
  Sharding parts;
  Sharding left;
};

AxisList all_axes(const Tensor& x) {
  std::vector<int> axes(x.ndim());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor total(const Tensor& given, const Reduction& over) {
  const Tensor x = dense(given);
  Result result("sum", {x}, over.kept);
  reduce_into(x, over.bits, false, {result.view()});
  const Tensor own =
      result.with_backward([d_x = Gradient(x), shape = x.shape()](const Tensor& upstream) {
        d_x.add(repeated(upstream, shape));
      });
  return sum_over_parts(own, over.parts);
}

}  // namespace

void reduce_into(const Tensor& x, std::uint32_t bits, bool maximum, Destination to) {
  // The last run of axes comes first. Those of extent 1 belong to any run.
  const int axes = x.ndim();
  const auto chosen = [&](int axis) { return (bits & bit_of(axis, axes)) != 0; };
  Shape shape = x.shape();
  std::int64_t outer = 1;
  std::int64_t count = 1;
  std::int64_t inner = 1;
  int axis = axes - 1;
  for (; axis >= 0 && (!chosen(axis) || shape[axis] == 1); --axis) inner *= shape[axis];
  for (; axis >= 0 && (chosen(axis) || shape[axis] == 1); --axis)
    count *= std::exchange(shape[axis], 1);
  bool more = false;
  for (; axis >= 0; --axis) {
    outer *= shape[axis];
    more = more || (chosen(axis) && shape[axis] != 1);
  }
  if (!more) return reduce_middle(x.context(), x.view(), outer, count, inner, maximum, to);
  const Tensor partial = Tensor::empty(x.context(), shape);
  reduce_middle(x.context(), x.view(), outer, count, inner, maximum, {partial.view()});
  reduce_into(partial, bits, maximum, to);
}

Tensor sum(const Tensor& x, const AxisList& axes, bool keepdim) {
  const Reduction over("sum", x, axes);
  return over.finish(total(x, over), keepdim);
}

Tensor mean(const Tensor& x, const AxisList& axes, bool keepdim) {
  const Reduction over("mean", x, axes);
  const Tensor sums = over.finish(total(x, over), keepdim);
  const auto count = static_cast<double>(over.count);
  if ((over.parts.shard_axes | over.parts.replica_axes) == 0) return sums / count;
  return sums / sum_over_parts(Tensor::full(x.context(), {}, count), over.parts);
}

Tensor max(const Tensor& x, const AxisList& axes, bool keepdim) {
  const Reduction over("max", x, axes);
  const Unfused at_once(x.context());
  const Tensor own = Tensor::empty(x.context(), over.kept, over.left);
  reduce_into(dense(x), over.bits, true, {own.view()});
  const Tensor highest = max_over_parts(own, over.parts);
  if (!Gradient(x).wanted()) return over.finish(highest, keepdim);
  // The gradient is that of the mean of the elements that reach it.
  const Tensor reached = (x == highest).to(Dtype::real);
  const Tensor shares = mean_of(total(x * reached, over), total(reached, over));
  return over.finish(with_gradient_of(highest, shares), keepdim);
}

Tensor min(const Tensor& x, const AxisList& axes, bool keepdim) {
  std::ignore = Reduction("min", x, axes);
  const Unfused at_once(x.context());
  return -max(-x, axes, keepdim);
}

Tensor sum(const Tensor& x) { return sum(x, all_axes(x)); }
Tensor mean(const Tensor& x) { return mean(x, all_axes(x)); }
Tensor max(const Tensor& x) { return max(x, all_axes(x)); }
Tensor min(const Tensor& x) { return min(x, all_axes(x)); }

Tensor argmax(const Tensor& x, int axis, bool keepdim) {
  axis = axis_of("argmax", x, axis);
  require_whole_axis("argmax", x, axis);
  const std::int64_t count = x.dim(axis);
  if (count < 1 || count > 1 << 24)
    throw Error(
        fmt::format("argmax: the axis has {} elements, but must have 1 to 16,777,216", count));
  Shape shape(x.ndim() - axis, 1);
  shape[0] = count;
  const Unfused at_once(x.context());
  const Tensor values = x.detach();
  // A NaN counts as the highest, and is the only thing unequal to itself.
  const Tensor found = (values == max(values, axis, true)) + (values != x.detach());
  const Tensor positions = where(found, arange(x.context(), count).reshape(shape), HUGE_VAL);
  return min(positions, axis, keepdim).to(Dtype::int64);
}

}  // namespace halograph
