#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <halograph/core/context.hpp>

namespace halograph {

using Shape = std::vector<std::int64_t>;

[[nodiscard]] std::int64_t element_count(const Shape& shape);
/// Such as "[207, 64, 2]".
[[nodiscard]] std::string to_string(const Shape& shape);

struct GradientSlot;

/// What a tensor's elements differ with.
enum class Spread {
  whole,     ///< Every rank holds the same.
  by_shard,  ///< Replicas hold the same, as with a parameter for each node.
  by_rank,
};

/// A contiguous array of reals on one rank, in the context's precision. Copies share the elements.
///
/// Features are `[nodes, batch, channels]`, or `[steps, nodes, batch, channels]`, and each rank
/// holds its own nodes and samples. So a tensor made with three or more axes is *split* over the
/// ranks, as is everything computed from it. Any other, such as a weight, is the same on all.
class Tensor {
 public:
  /// An undefined tensor.
  Tensor() = default;

  /// The elements are not set.
  [[nodiscard]] static Tensor empty(Context& ctx, Shape shape);
  /// On the elements that `buffer` holds.
  [[nodiscard]] static Tensor on(Buffer buffer, Shape shape);
  [[nodiscard]] static Tensor full(Context& ctx, Shape shape, double value);
  [[nodiscard]] static Tensor zeros(Context& ctx, Shape shape);
  /// Row-major. It refuses three or more axes: features come from `Placement::scatter`.
  template <class T = float>
  [[nodiscard]] static Tensor from(Context& ctx, Shape shape, const std::vector<T>& values) {
    Tensor tensor = from_rows(ctx, std::move(shape), values);
    tensor.require_whole("Tensor::from");
    return tensor;
  }
  /// This rank's part of some features, with rows in the order of `Placement::nodes()`.
  template <class T = float>
  [[nodiscard]] static Tensor from_rows(Context& ctx, Shape shape, const std::vector<T>& values) {
    Tensor tensor = empty(ctx, std::move(shape));
    tensor.assign_rows(std::span(values));
    return tensor;
  }

  [[nodiscard]] bool defined() const { return buffer_.defined(); }
  [[nodiscard]] Context& context() const;
  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// A negative axis counts from the end.
  [[nodiscard]] std::int64_t dim(int axis) const;
  [[nodiscard]] std::int64_t size() const { return element_count(shape_); }
  [[nodiscard]] Spread spread() const { return spread_; }
  [[nodiscard]] bool is_split() const { return spread_ != Spread::whole; }
  /// The same elements, said to be spread so.
  [[nodiscard]] Tensor as(Spread spread) const;

  /// Overwrites the elements, in every copy of this tensor. It refuses a split tensor.
  template <class T>
  void assign(const std::vector<T>& values) const {
    require_whole("assign");
    assign_rows(std::span(values));
  }
  /// As float or double. Waits for the device. It refuses a split tensor: see `Placement::gather`.
  template <class T = float>
  [[nodiscard]] std::vector<T> to_vector() const {
    require_whole("to_vector");
    return rows_to_vector<T>();
  }
  /// The same for this rank's part of any tensor, with rows in the order of `Placement::nodes()`.
  void assign_rows(std::span<const float> values) const;
  void assign_rows(std::span<const double> values) const;
  template <class T = float>
  [[nodiscard]] std::vector<T> rows_to_vector() const;
  /// The only element of a tensor that is not split, such as a loss.
  [[nodiscard]] double item() const;

  /// The same elements and gradient under another shape.
  [[nodiscard]] Tensor reshape(Shape shape) const;
  /// The same elements, as a tensor that `backward` finds the gradient of.
  [[nodiscard]] Tensor with_gradient() const;
  /// The same elements, as a constant.
  [[nodiscard]] Tensor detach() const;
  /// The gradient that the latest backward pass left: zeros if it did not reach this tensor.
  [[nodiscard]] Tensor grad() const;

  /// The elements as a matrix whose columns are the last axis. Empty if undefined.
  [[nodiscard]] kernels::View view() const;

 private:
  friend class Gradient;
  friend struct GradientWatch;
  friend class Result;

  void require_whole(const char* op) const;

  Buffer buffer_;
  std::int64_t offset_ = 0;
  Shape shape_;
  Spread spread_ = Spread::whole;
  std::shared_ptr<GradientSlot> slot_;
};

}  // namespace halograph
