#pragma once

#include <optional>

#include <halograph/core/op.hpp>

/// Strides and split axes.
namespace halograph {

/// Where a tensor's elements lie in its buffer.
struct Layout {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
};

struct RawTensor {
  [[nodiscard]] static Layout layout(const Tensor& x) { return {x.shape_, x.strides(), x.offset_}; }
  /// A constant on the buffer of `x`.
  [[nodiscard]] static Tensor with_layout(const Tensor& x, Layout layout, Sharding sharding);
  /// A contiguous `x` under a shape with as many elements.
  [[nodiscard]] static Tensor with_shape(const Tensor& x, Shape shape, Sharding sharding);
  /// Whether autograd knows nothing of it.
  [[nodiscard]] static bool is_constant(const Tensor& x) { return !x.slot_; }
  [[nodiscard]] static GradientSlot* slot(const Tensor& x) { return x.slot_.get(); }
  [[nodiscard]] static Tensor on(Buffer buffer, Shape shape, Sharding sharding, Dtype dtype);
  [[nodiscard]] static Tensor with_slot_of(Tensor values, const Tensor& source);
  /// Throws for a pending tensor.
  [[nodiscard]] static std::byte* data(const Tensor& x);
  /// A result within `fuse`, which has no elements. A negative offset of its own marks it.
  [[nodiscard]] static Tensor pending(Context& ctx, Shape shape, Sharding sharding);
  [[nodiscard]] static bool same_elements(const Tensor& a, const Tensor& b);
};

[[nodiscard]] std::int64_t bytes_of(const Context& ctx, Dtype dtype);
/// Throws if a `Sharding` has no bit for some axis.
void require_axes(const Shape& shape);
[[nodiscard]] Shape contiguous_strides(const Shape& shape);
/// The strides that give the same elements in the same order under `shape`, if there are any.
[[nodiscard]] std::optional<Shape> strides_as(const Tensor& x, const Shape& shape);
/// Reals as a matrix of the axes before `split` by the rest, if a `kernels::Map` can read that.
[[nodiscard]] std::optional<kernels::View> as_matrix(const Tensor& x, int split);
/// The same for any reals, which become contiguous if they must.
[[nodiscard]] kernels::View as_operand(Tensor& x, int split);
/// The shape that all broadcast to.
[[nodiscard]] Shape joint_shape(std::string_view op, const std::vector<Tensor>& inputs);
/// A view with that shape, and the sharding of `x`.
[[nodiscard]] Tensor repeated(const Tensor& x, const Shape& shape);

/// From 0 up to `axes`, which is by default those of `x`. Throws if there is no such axis.
[[nodiscard]] int axis_of(std::string_view op, const Tensor& x, int axis, int axes = -1);
/// An axis's bit in a `Sharding`.
[[nodiscard]] inline std::uint32_t bit_of(int axis, int axes) { return 1U << (axes - 1 - axis); }
[[nodiscard]] inline bool is_split_along(const Tensor& x, int axis) {
  return ((x.sharding().shard_axes | x.sharding().replica_axes) & bit_of(axis, x.ndim())) != 0;
}
void require_whole_axis(std::string_view op, const Tensor& x, int axis);
/// After `count` axes of `x` from `first` on have become `replacements` axes, which are split if
/// any of those was.
[[nodiscard]] Sharding with_axes_replaced(const Tensor& x, int first, int count, int replacements);
/// Fills in an extent of -1. Throws unless the shape then has as many elements as `x`.
[[nodiscard]] Shape with_extent_inferred(const Tensor& x, Shape shape);
[[nodiscard]] Sharding after_reshape(const Tensor& x, const Shape& shape);
/// Throws if a sum over the ranks along those of `bits` would rest on a guess.
void require_known_split(std::string_view op, const Tensor& x, std::uint32_t bits = ~0U);
/// Throws if `x` has one row on this shard, which is to be repeated to `shape`.
void require_rows_kept(std::string_view op, const Tensor& x, const Shape& shape);
/// `x`, whose last axis is now known to be whole, unless that is its only split one.
[[nodiscard]] Tensor with_whole_channels(const Tensor& x);
/// Of the axes in `bits`, those that are split. Throws if they share a split with another axis.
[[nodiscard]] Sharding split_among(std::string_view op, const Tensor& x, std::uint32_t bits);

/// The sum or maximum of this rank's contiguous reals over the axes in `bits`.
void reduce_into(const Tensor& x, std::uint32_t bits, bool maximum, kernels::Destination to);
[[nodiscard]] Tensor max_over_parts(const Tensor& x, Sharding parts);

/// From a rank's part of a gradient to the job's, for a tensor that is split so. Collective.
[[nodiscard]] Tensor completed_gradient(const Tensor& part, Sharding sharding);
/// And back: of the ranks that hold a tensor alike, the first takes all of its gradient.
[[nodiscard]] Tensor own_part_of_gradient(const Tensor& all, Sharding sharding);

}  // namespace halograph
