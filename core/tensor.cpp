#include <fmt/format.h>
#include <fmt/ranges.h>

#include "autograd/gradient_slot.hpp"
#include "layout.hpp"

namespace halograph {
namespace {

/// Calls `use` with a zero of the type that reals or integers have on the host.
template <class Use>
auto with_host_type(const Tensor& tensor, const Use& use) {
  if (tensor.dtype() == Dtype::int64) return use(std::int64_t{});
  return tensor.context().precision() == Precision::fp64 ? use(double{}) : use(float{});
}

bool is_stored_as_on_host(const Tensor& tensor) {
  return tensor.is_contiguous() &&
         (tensor.dtype() == Dtype::real || tensor.dtype() == Dtype::int64);
}

template <class Given>
void upload(const Tensor& tensor, std::span<const Given> values) {
  Context& ctx = tensor.context();
  if (std::ssize(values) != tensor.size()) {
    throw Error(fmt::format("a tensor of shape {} takes {} values, but {} were given",
                            to_string(tensor.shape()), tensor.size(), values.size()));
  }
  const Shape strides = tensor.strides();
  for (int axis = 0; axis < tensor.ndim() && !tensor.is_contiguous(); ++axis) {
    if (strides[axis] == 0 && tensor.dim(axis) > 1)
      throw Error("assign: a tensor that was broadcast repeats its elements");
  }
  const Dtype dtype = tensor.dtype() == Dtype::int64 ? Dtype::int64 : Dtype::real;
  const Tensor staged =
      is_stored_as_on_host(tensor) ? tensor : Tensor::empty(ctx, tensor.shape(), {}, dtype);
  with_host_type(staged, [&]<class Stored>(Stored) {
    if constexpr (std::is_same_v<Stored, Given>) {
      ctx.upload(RawTensor::data(staged), std::as_bytes(values));
    } else {
      const std::vector<Stored> converted(values.begin(), values.end());
      ctx.upload(RawTensor::data(staged), std::as_bytes(std::span(converted)));
    }
  });
  if (!is_stored_as_on_host(tensor)) copy_into(staged, tensor);
}

}  // namespace

void require_axes(const Shape& shape) {
  constexpr std::size_t most = 24;
  if (shape.size() > most)
    throw Error(fmt::format("a tensor may have {} axes, but not {}", most, shape.size()));
}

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

Tensor RawTensor::on(Buffer buffer, Shape shape, Sharding sharding, Dtype dtype) {
  require_axes(shape);
  Tensor tensor;
  tensor.buffer_ = std::move(buffer);
  tensor.shape_ = std::move(shape);
  tensor.sharding_ = sharding;
  tensor.dtype_ = dtype;
  return tensor;
}

Tensor Tensor::empty(Context& ctx, Shape shape, std::optional<Sharding> sharding, Dtype dtype) {
  Buffer buffer(ctx, element_count(shape) * bytes_of(ctx, dtype));
  if (!sharding) sharding = shape.size() >= 3 ? Sharding{4, 2, 3} : Sharding::whole();
  return RawTensor::on(std::move(buffer), std::move(shape), *sharding, dtype);
}

Tensor Tensor::full(Context& ctx, Shape shape, double value, std::optional<Sharding> sharding) {
  Tensor tensor = empty(ctx, std::move(shape), sharding);
  ctx.run(kernels::fill(tensor.view().flat(), value));
  return tensor;
}

Tensor Tensor::zeros(Context& ctx, Shape shape, std::optional<Sharding> sharding) {
  return full(ctx, std::move(shape), 0, sharding);
}

Shape Tensor::strides() const { return is_contiguous() ? contiguous_strides(shape_) : strides_; }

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
void Tensor::assign_rows(std::span<const std::int64_t> values) const { upload(*this, values); }

template <class T>
std::vector<T> Tensor::rows_to_vector() const {
  const bool integers = dtype_ == Dtype::int64 || std::is_integral_v<T>;
  const Tensor staged = to(integers ? Dtype::int64 : Dtype::real).contiguous();
  return with_host_type(staged, [&]<class Stored>(Stored) -> std::vector<T> {
    std::vector<Stored> values(size());
    context().download(std::as_writable_bytes(std::span(values)), RawTensor::data(staged));
    if constexpr (std::is_same_v<Stored, T>) {
      return values;
    } else {
      return {values.begin(), values.end()};
    }
  });
}
template std::vector<float> Tensor::rows_to_vector() const;
template std::vector<double> Tensor::rows_to_vector() const;
template std::vector<std::int64_t> Tensor::rows_to_vector() const;

void Tensor::require_whole(const char* op) const {
  if (!is_split()) return;
  throw Error(fmt::format(
      "{}: a tensor of shape {} is split over the ranks by nodes or samples, in an "
      "order of their own, even on one device. "
      "Placement::scatter and Placement::gather go from and to yours{}",
      op, to_string(shape_),
      sharding().guessed != 0 ? ". If it is meant to be whole, make it with Sharding::whole()"
                              : ""));
}

double Tensor::item() const {
  if (size() != 1) {
    throw Error(fmt::format("item: needs one element, but the shape is {}", to_string(shape_)));
  }
  require_whole("item");
  return rows_to_vector<double>()[0];
}

Tensor Tensor::reshape(Shape shape) const {
  shape = with_extent_inferred(*this, std::move(shape));
  require_axes(shape);
  const Sharding sharding = after_reshape(*this, shape);
  std::optional<Shape> steps = is_contiguous() ? std::nullopt : strides_as(*this, shape);
  Tensor tensor =
      steps ? with_gradient_of(RawTensor::with_layout(*this, {shape, *steps, offset_}, sharding),
                               *this)
            : contiguous();
  tensor.shape_ = std::move(shape);
  tensor.sharding_ = sharding;
  return tensor;
}

Tensor Tensor::contiguous() const {
  if (is_contiguous()) return *this;
  const Tensor copy = empty(context(), shape_, sharding_, dtype_);
  copy_into(*this, copy);
  return with_gradient_of(copy, *this);
}

Tensor Tensor::to(Dtype dtype) const {
  if (dtype == dtype_) return *this;
  const Tensor copy = empty(context(), shape_, sharding_, dtype);
  copy_into(*this, copy);
  return dtype == Dtype::real || dtype == Dtype::bf16 ? with_gradient_of(copy, *this) : copy;
}

Tensor Tensor::with_sharding(Sharding sharding) const {
  Tensor tensor = *this;
  tensor.sharding_ = sharding;
  return tensor;
}

Tensor Tensor::with_gradient() const {
  if (dtype_ == Dtype::int64 || dtype_ == Dtype::flag)
    throw Error("with_gradient: integers and flags have no gradient");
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
  return (reached ? slot_->values.reshape(shape_) : zeros(context(), shape_))
      .with_sharding(sharding_);
}

kernels::View Tensor::view() const {
  if (!defined()) return {};
  if (!is_contiguous() || dtype_ != Dtype::real)
    throw Error("this op needs contiguous reals: see contiguous() and to()");
  std::int64_t rows = 1;
  for (std::size_t axis = 0; axis + 1 < shape_.size(); ++axis) rows *= shape_[axis];
  const std::int64_t cols = shape_.empty() ? 1 : shape_.back();
  return {RawTensor::data(*this), rows, cols, cols, context().element_bytes()};
}

}  // namespace halograph
