#include <fmt/format.h>
#include <fmt/ranges.h>

#include <halograph/core/autograd.hpp>
#include <halograph/core/tensor.hpp>

#include "autograd/gradient_slot.hpp"

namespace halograph {
namespace {

template <class Stored, class Given>
void upload_as(const Tensor& tensor, std::span<const Given> values) {
  if constexpr (std::is_same_v<Stored, Given>) {
    tensor.context().upload(tensor.view().data, std::as_bytes(values));
  } else {
    const std::vector<Stored> converted(values.begin(), values.end());
    upload_as<Stored>(tensor, std::span(converted));
  }
}

template <class Given>
void upload(const Tensor& tensor, std::span<const Given> values) {
  const bool doubles = tensor.context().precision() == Precision::fp64;
  if (std::ssize(values) != tensor.size()) {
    throw Error(fmt::format("a tensor of shape {} takes {} values, but {} were given",
                            to_string(tensor.shape()), tensor.size(), values.size()));
  }
  doubles ? upload_as<double>(tensor, values) : upload_as<float>(tensor, values);
}

template <class Stored, class Wanted>
std::vector<Wanted> download_as(const Tensor& tensor) {
  std::vector<Stored> values(tensor.size());
  tensor.context().download(std::as_writable_bytes(std::span(values)), tensor.view().data);
  if constexpr (std::is_same_v<Stored, Wanted>) {
    return values;
  } else {
    return {values.begin(), values.end()};
  }
}

}  // namespace

std::int64_t element_count(const Shape& shape) {
  constexpr std::int64_t most = std::int64_t{1} << 56;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > most) {
      throw Error(fmt::format("{} is not a possible shape", to_string(shape)));
    }
  }
  return count;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

Tensor Tensor::empty(Context& ctx, Shape shape) {
  Buffer buffer(ctx, element_count(shape) * ctx.element_bytes());
  return on(std::move(buffer), std::move(shape));
}

Tensor Tensor::on(Buffer buffer, Shape shape) {
  Tensor tensor;
  tensor.buffer_ = std::move(buffer);
  tensor.spread_ = shape.size() >= 3 ? Spread::by_rank : Spread::whole;
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::full(Context& ctx, Shape shape, double value) {
  Tensor tensor = empty(ctx, std::move(shape));
  ctx.run(kernels::fill(tensor.view().flat(), value));
  return tensor;
}

Tensor Tensor::zeros(Context& ctx, Shape shape) { return full(ctx, std::move(shape), 0); }

Context& Tensor::context() const { return buffer_.context(); }

std::int64_t Tensor::dim(int axis) const {
  const std::int64_t index = axis < 0 ? axis + std::ssize(shape_) : axis;
  if (index < 0 || index >= std::ssize(shape_)) {
    throw Error(fmt::format("a tensor of shape {} has no axis {}", to_string(shape_), axis));
  }
  return shape_[index];
}

void Tensor::assign_rows(std::span<const float> values) const { upload(*this, values); }
void Tensor::assign_rows(std::span<const double> values) const { upload(*this, values); }

template <class T>
std::vector<T> Tensor::rows_to_vector() const {
  return context().precision() == Precision::fp64 ? download_as<double, T>(*this)
                                                  : download_as<float, T>(*this);
}
template std::vector<float> Tensor::rows_to_vector() const;
template std::vector<double> Tensor::rows_to_vector() const;

void Tensor::require_whole(const char* op) const {
  if (!is_split()) return;
  throw Error(fmt::format(
      "{}: features of shape {} lie in each rank's own order of nodes, even on one device. "
      "Placement::scatter and Placement::gather go from and to yours",
      op, to_string(shape_)));
}

double Tensor::item() const {
  if (size() != 1) {
    throw Error(fmt::format("item: needs one element, but the shape is {}", to_string(shape_)));
  }
  require_whole("item");
  return rows_to_vector<double>()[0];
}

Tensor Tensor::reshape(Shape shape) const {
  if (element_count(shape) != size()) {
    throw Error(fmt::format("reshape: {} and {} hold different numbers of elements",
                            to_string(shape_), to_string(shape)));
  }
  Tensor tensor = *this;
  tensor.shape_ = std::move(shape);
  return tensor;
}

Tensor Tensor::as(Spread spread) const {
  Tensor tensor = *this;
  tensor.spread_ = spread;
  return tensor;
}

Tensor Tensor::with_gradient() const {
  Tensor tensor = *this;
  tensor.slot_ = std::make_shared<GradientSlot>(GradientSlot{.ctx = &context(), .leaf = true});
  return tensor;
}

Tensor Tensor::detach() const {
  Tensor tensor = *this;
  tensor.slot_ = nullptr;
  return tensor;
}

Tensor Tensor::grad() const {
  if (!slot_ || !slot_->leaf) {
    throw Error("grad: only parameters and tensors from with_gradient() keep their gradient");
  }
  const bool reached = slot_->values.defined() && slot_->pass == context().tape().pass;
  return (reached ? slot_->values.reshape(shape_) : zeros(context(), shape_)).as(spread_);
}

kernels::View Tensor::view() const {
  if (!defined()) return {};
  std::int64_t rows = 1;
  for (std::size_t axis = 0; axis + 1 < shape_.size(); ++axis) rows *= shape_[axis];
  const std::int64_t cols = shape_.empty() ? 1 : shape_.back();
  const std::int64_t bytes = context().element_bytes();
  return {buffer_.data() + offset_ * bytes, rows, cols, cols, bytes};
}

}  // namespace halograph
