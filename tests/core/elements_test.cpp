#include <sstream>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using Integers = std::vector<std::int64_t>;

class Elements : public OnDevices {};
HALOGRAPH_TEST_ON(Elements, "cpu", "gpu");

TEST_P(Elements, KeepTheirTypeThroughViewsAndConvertOnRequest) {
  launch(on(), [](Context& ctx) {
    const std::int64_t large = (std::int64_t{1} << 60) + 1;
    const Tensor integers = Tensor::from(ctx, {2, 2}, Integers{large, -2, 3, 0});
    EXPECT_EQ(concat({transpose(integers), integers}).to_vector<std::int64_t>(),
              (Integers{large, 3, -2, 0, large, -2, 3, 0}));
    const Tensor reals = Tensor::from(ctx, {4}, Values{1.00390625, 1.01171875, -2.75, 0});
    EXPECT_TRUE(agree(reals.to(Dtype::bf16).to_vector<double>(), {1, 1.015625, -2.75, 0}, 0));
    EXPECT_EQ(reals.to(Dtype::int64).to_vector<std::int64_t>(), (Integers{1, 1, -2, 0}));
    EXPECT_EQ((reals <= 0).dtype(), Dtype::flag);
    EXPECT_EQ(sum(reals <= 0).item(), 2);
    EXPECT_TRUE(agree((arange(ctx, 4) * reals.to(Dtype::flag)).to_vector<double>(), {0, 1, 2, 0}));
  });
}

TEST_P(Elements, ViewsShareThem) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::zeros(ctx, {2, 3});
    const Tensor column = select(x, 1, -1);
    EXPECT_EQ(column.strides(), Shape{3});
    column.assign(Values{5, 6});
    EXPECT_TRUE(agree(x.to_vector<double>(), {0, 0, 5, 0, 0, 6}));
    EXPECT_TRUE(refuses([&] { broadcast(column, {2, 2}).assign(Values(4)); }, {"repeats"}));
  });
}

TEST_P(Elements, NaNIsNeverHidden) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::from(ctx, {3}, Values{1, NAN, 3});
    const Tensor zero = zeros_like(x);
    for (const Tensor& y : {maximum(x, zero), maximum(zero, x), minimum(zero, x), clamp(x, 0, 2),
                            softmax(x), take(zero, Tensor::from(ctx, {3}, Integers{0, 3, -3}))})
      EXPECT_TRUE(std::isnan(y.to_vector()[1]));
    EXPECT_TRUE(std::isnan(max(x).item()));
    EXPECT_EQ(argmax(x, 0).item(), 1);
    EXPECT_EQ((x != x * 1).to_vector<std::int64_t>(), (Integers{0, 1, 0}));
    EXPECT_EQ(sum(where(x > 0, x, 0)).item(), 4);
  });
}

TEST_P(Elements, LongAxesAreReducedAndEqualMaximaShareTheGradient) {
  launch(on(), [](Context& ctx) {
    const Tensor x = clamp(arange(ctx, 60'000).reshape({2, 30'000}), 0, 59'998).with_gradient();
    ForwardPass pass(ctx, [&] { return std::vector{max(x, 1)}; });
    EXPECT_TRUE(agree(pass.outputs()[0].to_vector<double>(), {29'999, 59'998}, 0));
    EXPECT_TRUE(agree(mean(x, 1).to_vector<double>(), {14'999.5, 44'999.5}));
    const Tensor gradient = pass.gradients({Tensor::full(ctx, {2}, 1)}, {x})[0];
    EXPECT_TRUE(
        agree(slice_channels(gradient, 29'997, 3).to_vector<double>(), {0, 0, 1, 0, 0.5, 0.5}));
  });
}

TEST_P(Elements, ArePrinted) {
  launch(on(), [](Context& ctx) {
    std::ostringstream text;
    text << arange(ctx, 18).reshape({2, 9}) / 4;
    EXPECT_EQ(text.str(),
              "real [2, 9]\n[[0, 0.25, 0.5, ..., 1.5, 1.75, 2],\n [2.25, 2.5, 2.75, ..., 3.75, 4, "
              "4.25]]");
  });
}

}  // namespace
}  // namespace halograph::test
