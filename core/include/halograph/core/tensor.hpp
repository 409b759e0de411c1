#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <halograph/core/context.hpp>

namespace HALOGRAPH_PUBLIC halograph {

using Shape = std::vector<std::int64_t>;

[[nodiscard]] std::int64_t element_count(const Shape& shape);
/// Such as "[207, 64, 2]".
[[nodiscard]] std::string to_string(const Shape& shape);

/// An array on one rank's device. Copies, slices and transposes share the elements.
///
/// A tensor is whole, like a weight, or *split* over the ranks along the axes that `sharding()`
/// names. Features are `[..., nodes, batch, channels]`, and each rank holds its own nodes and
/// samples. `shape()` is that of this rank's part.
class Tensor {
 public:
  /// An undefined tensor.
  Tensor() = default;

  // Without a sharding, these make a whole tensor of up to two axes. One of more is guessed to be
  // features, until it meets a tensor that knows.

  /// The elements are not set.
  [[nodiscard]] static Tensor empty(Context& ctx, Shape shape,
                                    std::optional<Sharding> sharding = {},
                                    Dtype dtype = Dtype::real);
  [[nodiscard]] static Tensor full(Context& ctx, Shape shape, double value,
                                   std::optional<Sharding> sharding = {});
  [[nodiscard]] static Tensor zeros(Context& ctx, Shape shape,
                                    std::optional<Sharding> sharding = {});
  /// This rank's part of some features, with rows in the order of `Placement::nodes()`.
  template <class T = float>
  [[nodiscard]] static Tensor from_rows(Context& ctx, const Shape& shape,
                                        const std::vector<T>& values,
                                        std::optional<Sharding> sharding = {}) {
    if (!sharding && shape.size() >= 3) sharding = Sharding::features();
    Tensor tensor =
        empty(ctx, shape, sharding, std::is_same_v<T, std::int64_t> ? Dtype::int64 : Dtype::real);
    tensor.assign_rows(std::span(values));
    return tensor;
  }
  /// A whole tensor, from floats, doubles or `std::int64_t` in row-major order. Features come from
  /// `Placement::scatter`.
  template <class T = float>
  [[nodiscard]] static Tensor from(Context& ctx, const Shape& shape, const std::vector<T>& values) {
    return from_rows(ctx, shape, values, Sharding::whole());
  }

  [[nodiscard]] bool defined() const { return buffer_.defined(); }
  [[nodiscard]] Context& context() const;
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// A negative axis counts from the end.
  [[nodiscard]] std::int64_t dim(int axis) const;
  [[nodiscard]] int ndim() const { return static_cast<int>(shape_.size()); }
  [[nodiscard]] std::int64_t size() const { return element_count(shape_); }
  [[nodiscard]] Dtype dtype() const { return dtype_; }
  /// For each axis, the elements from one index to the next.
  [[nodiscard]] Shape strides() const;
  [[nodiscard]] bool is_contiguous() const { return strides_.empty(); }
  [[nodiscard]] Sharding sharding() const { return sharding_; }
  [[nodiscard]] bool is_split() const {
    return (sharding_.shard_axes | sharding_.replica_axes) != 0;
  }

  /// Overwrites the elements, in every copy of this tensor. It refuses a split tensor.
  template <class T>
  void assign(const std::vector<T>& values) const {
    require_whole("assign");
    assign_rows(std::span(values));
  }
  /// As float, double or `std::int64_t`. Waits for the device. It refuses a split tensor: see
  /// `Placement::gather`.
  template <class T = float>
  [[nodiscard]] std::vector<T> to_vector() const {
    require_whole("to_vector");
    return rows_to_vector<T>();
  }
  /// The same for this rank's part of any tensor, with rows in the order of `Placement::nodes()`.
  void assign_rows(std::span<const float> values) const;
  void assign_rows(std::span<const double> values) const;
  void assign_rows(std::span<const std::int64_t> values) const;
  template <class T = float>
  [[nodiscard]] std::vector<T> rows_to_vector() const;
  /// The only element of a whole tensor, such as a loss.
  [[nodiscard]] double item() const;

  // These keep the gradient, and copy only if they must.

  /// The same elements under another shape, of which one extent may be -1. Where this rank's
  /// extents do not show which new axis a split one became, it marks all that it could be, and ops
  /// along only some of those throw. `flatten`, `unflatten` and `unsqueeze` leave no doubt about
  /// other axes.
  [[nodiscard]] Tensor reshape(Shape shape) const;
  /// In row-major order without gaps.
  [[nodiscard]] Tensor contiguous() const;
  /// Integers and flags have no gradient.
  [[nodiscard]] Tensor to(Dtype dtype) const;
  /// The same elements, said to be split so. Nothing moves, and nothing checks that it is true.
  [[nodiscard]] Tensor with_sharding(Sharding sharding) const;

  /// The same elements, as a tensor that `backward` finds the gradient of.
  [[nodiscard]] Tensor with_gradient() const;
  /// The same elements, as a constant.
  [[nodiscard]] Tensor detach() const;
  /// The gradient that the latest backward pass left: zeros if it did not reach this tensor.
  [[nodiscard]] Tensor grad() const;

  /// For the library's own ops: contiguous reals as a matrix whose columns are the last axis.
  [[nodiscard]] kernels::View view() const;

 private:
  friend class Gradient;
  friend struct GradientWatch;
  friend struct RawTensor;
  friend class Result;

  void require_whole(const char* op) const;

  Buffer buffer_;
  std::int64_t offset_ = 0;
  Shape shape_;
  Shape strides_;  ///< Empty if it is contiguous.
  Dtype dtype_ = Dtype::real;
  Sharding sharding_;
  std::shared_ptr<GradientSlot> slot_;
};

/// Prints the shape and this rank's elements, with the middle of long axes left out. Waits for the
/// device.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace halograph
