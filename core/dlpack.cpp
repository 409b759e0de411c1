#include <dlpack/dlpack.h>
#include <fmt/format.h>

#include <halograph/core/borrow.hpp>

#include "layout.hpp"

namespace halograph {
namespace {

/// Kernels load four floats at a time.
constexpr std::uintptr_t alignment = 16;

struct Lent {
  Tensor tensor;
  Shape shape;
  Shape strides;
  DLManagedTensor managed{};
};

DLDevice device_of(const Context& ctx) {
  return ctx.device().is_gpu() ? DLDevice{kDLCUDA, ctx.device().gpu} : DLDevice{kDLCPU, 0};
}

DLDataType type_of(const Context& ctx, Dtype dtype) {
  // The last is DLPack's code for booleans, which older headers lack.
  constexpr std::array<std::uint8_t, 4> codes = {kDLFloat, kDLBfloat, kDLInt, 6};
  return {codes.at(static_cast<int>(dtype)), static_cast<std::uint8_t>(8 * bytes_of(ctx, dtype)),
          1};
}

Dtype dtype_of(const Context& ctx, DLDataType given) {
  for (const Dtype dtype : {Dtype::real, Dtype::bf16, Dtype::int64, Dtype::flag}) {
    const DLDataType type = type_of(ctx, dtype);
    if (given.code == type.code && given.bits == type.bits && given.lanes == 1) return dtype;
  }
  throw Error(fmt::format("from_dlpack: the tensor must hold float{}, bfloat16, int64 or booleans",
                          8 * ctx.element_bytes()));
}

std::string name_of(DLDevice device) {
  if (device.device_type == kDLCPU) return Device{}.name();
  if (device.device_type == kDLCUDA) return Device{device.device_id}.name();
  return fmt::format("a device of DLPack's type {}", static_cast<int>(device.device_type));
}

void require_device(const Context& ctx, DLDevice device) {
  const DLDevice own = device_of(ctx);
  if (device.device_type == own.device_type &&
      (own.device_type == kDLCPU || device.device_id == own.device_id))
    return;
  throw Error(fmt::format("from_dlpack: the tensor is on {}, but the context is {}",
                          name_of(device), ctx.name()));
}

bool is_contiguous(const DLTensor& tensor) {
  std::int64_t stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0 && tensor.strides != nullptr; --axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

Tensor whole(const char* op, Tensor tensor) {
  if (!tensor.is_split()) return tensor;
  throw Error(fmt::format(
      "{0}: features of shape {1} lie in each rank's own order of nodes, even on one device. Use "
      "rows_{0}, with rows in the order of Placement::nodes()",
      op, to_string(tensor.shape())));
}

}  // namespace

DLManagedTensor* rows_to_dlpack(const Tensor& tensor) {
  Context& ctx = tensor.context();
  ctx.synchronize();
  auto* lent = new Lent{tensor.detach(), tensor.shape(), tensor.strides()};
  lent->managed = {{RawTensor::data(tensor), device_of(ctx), static_cast<int>(lent->shape.size()),
                    type_of(ctx, tensor.dtype()), lent->shape.data(), lent->strides.data(), 0},
                   lent,
                   [](DLManagedTensor* self) { delete static_cast<Lent*>(self->manager_ctx); }};
  return &lent->managed;
}

Tensor rows_from_dlpack(Context& ctx, DLManagedTensor* tensor) {
  if (tensor == nullptr) throw Error("from_dlpack: the tensor is null");
  const std::shared_ptr<DLManagedTensor> loan(tensor, [](DLManagedTensor* managed) {
    if (managed->deleter != nullptr) managed->deleter(managed);
  });
  ctx.synchronize();
  const DLTensor& given = tensor->dl_tensor;
  const Shape shape(given.shape, given.shape + given.ndim);
  require_device(ctx, given.device);
  const Dtype dtype = dtype_of(ctx, given.dtype);
  const Sharding sharding = shape.size() >= 3 ? Sharding::features() : Sharding::whole();
  if (element_count(shape) == 0) return Tensor::empty(ctx, shape, sharding, dtype);
  std::byte* data = static_cast<std::byte*>(given.data) + given.byte_offset;
  if (!is_contiguous(given) || reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
    throw Error(fmt::format(
        "from_dlpack: the tensor of shape {} must be contiguous and start at a multiple of {} "
        "bytes: give a copy of it",
        to_string(shape), alignment));
  }
  return RawTensor::on(Buffer(ctx, data, loan), shape, sharding, dtype);
}

Tensor borrow(Context& ctx, const DLManagedTensor& tensor) {
  const DLTensor& given = tensor.dl_tensor;
  const Shape shape(given.shape, given.shape + given.ndim);
  require_device(ctx, given.device);
  if (dtype_of(ctx, given.dtype) != Dtype::real) throw Error("the tensor must hold reals");
  if (given.data == nullptr && element_count(shape) > 0) throw Error("the tensor has no memory");
  const Buffer memory(ctx, static_cast<std::byte*>(given.data) + given.byte_offset, nullptr);
  Tensor all = RawTensor::on(memory, shape, Sharding::whole(), Dtype::real);
  if (given.strides == nullptr) return all;
  return RawTensor::with_layout(all, {shape, {given.strides, given.strides + given.ndim}},
                                Sharding::whole());
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  return rows_to_dlpack(whole("to_dlpack", tensor));
}

Tensor from_dlpack(Context& ctx, DLManagedTensor* tensor) {
  return local(rows_from_dlpack(ctx, tensor));
}

}  // namespace halograph
