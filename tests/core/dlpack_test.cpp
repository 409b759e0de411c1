#include <dlpack/dlpack.h>

#include <utility>

#include <halograph/core/dlpack.hpp>
#include <halograph/core/op.hpp>

#include "support/devices.hpp"

namespace halograph::test {
namespace {

/// A producer's description of `owner`'s elements, which counts its deletions.
struct Offer {
  explicit Offer(const Tensor& owner) : shape(owner.shape()) {
    const Device device = owner.context().device();
    managed = {{owner.view().data,
                {device.is_gpu() ? kDLCUDA : kDLCPU, std::max(device.gpu, 0)},
                static_cast<int>(shape.size()),
                {kDLFloat, 32, 1},
                shape.data(),
                nullptr,
                0},
               this,
               [](DLManagedTensor* self) { ++static_cast<Offer*>(self->manager_ctx)->deleted; }};
  }

  Shape shape;
  DLManagedTensor managed{};
  int deleted = 0;
};

class Dlpack : public OnDevices {};
HALOGRAPH_TEST_ON(Dlpack, "cpu", "gpu");

TEST_P(Dlpack, ATensorIsSharedAndOutlivesItsLaunch) {
  DLManagedTensor* lent = nullptr;
  launch(on(), [&](Context& ctx) {
    const Tensor doubled = 2 * Tensor::from(ctx, {2, 2}, std::vector<float>{1, 2, 3, 4});
    lent = to_dlpack(doubled);
    EXPECT_EQ(lent->dl_tensor.data, doubled.view().data);
  });
  EXPECT_EQ(lent->dl_tensor.device.device_type, GetParam() == "cpu" ? kDLCPU : kDLCUDA);
  launch(on(), [&](Context& ctx) {
    const Tensor taken = from_dlpack(ctx, lent);
    EXPECT_EQ(taken.view().data, lent->dl_tensor.data);
    EXPECT_EQ(taken.shape(), (Shape{2, 2}));
    EXPECT_EQ((taken + 1).to_vector<double>(), (Values{3, 5, 7, 9}));
  });
}

TEST_P(Dlpack, BorrowedMemoryIsReturnedOnlyAfterTheWorkOnIt) {
  launch(on(), [&](Context& ctx) {
    const Tensor owner = Tensor::full(ctx, {4, 1, 2}, 3);
    Offer offer(owner);
    Tensor taken = rows_from_dlpack(ctx, &offer.managed);
    Tensor total;
    ctx.step([&] {
      total = sum(std::exchange(taken, {}));
      EXPECT_EQ(offer.deleted, 0);
    });
    EXPECT_EQ(total.item(), 24);
    EXPECT_EQ(offer.deleted, 1);
  });
}

TEST_P(Dlpack, AnEmptyPartIsSplitAsAnyOther) {
  launch(on(), [](Context& ctx) {
    const Tensor none = Tensor::zeros(ctx, {3, 0, 2}, Sharding::features());
    EXPECT_EQ(sum(rows_from_dlpack(ctx, rows_to_dlpack(none))).item(), 0);
  });
}

TEST_P(Dlpack, WhatWouldBeMisreadIsRefusedAndReturned) {
  launch(on(), [&](Context& ctx) {
    const Tensor owner = Tensor::zeros(ctx, {4, 4});
    Shape by_columns = {1, 4};
    const std::map<std::string, std::function<void(DLTensor&)>> faults = {
        {"cuda:9",
         [](DLTensor& tensor) {
           tensor.device = {kDLCUDA, 9};
         }},
        {"float32", [](DLTensor& tensor) { tensor.dtype.code = kDLInt; }},
        {"contiguous", [&](DLTensor& tensor) { tensor.strides = by_columns.data(); }},
        {"16 bytes", [](DLTensor& tensor) { tensor.byte_offset = 4; }}};
    for (const auto& [cause, spoil] : faults) {
      Offer offer(owner);
      spoil(offer.managed.dl_tensor);
      EXPECT_TRUE(refuses([&] { std::ignore = from_dlpack(ctx, &offer.managed); }, {cause}));
      EXPECT_EQ(offer.deleted, 1);
    }
    const Tensor features = Tensor::zeros(ctx, {4, 1, 2});
    EXPECT_TRUE(refuses([&] { std::ignore = to_dlpack(features); }, {"rows_to_dlpack"}));
    EXPECT_FALSE(from_dlpack(ctx, rows_to_dlpack(features)).is_split());
    EXPECT_EQ(from_dlpack(ctx, to_dlpack(arange(ctx, 2))).to_vector<std::int64_t>()[1], 1);
  });
}

}  // namespace
}  // namespace halograph::test
