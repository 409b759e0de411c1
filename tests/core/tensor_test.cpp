#include <cmath>

#include "support/scenarios.hpp"

#include <halograph/core/op.hpp>
#include <halograph/parallel/lone_rank.hpp>

namespace halograph::test {
namespace {

TEST(Comparison, FailsOnNanAndOnAnotherSize) {
  EXPECT_TRUE(agree(Values{1, 2}, Values{1, 2.00001}));
  EXPECT_FALSE(agree(Values{1, 2}, Values{1, 2.0001}));
  EXPECT_FALSE(agree(Values{NAN}, Values{1}));
  EXPECT_FALSE(agree(Values{NAN}, Values{NAN}));
  EXPECT_FALSE(agree(Values{1}, Values{INFINITY}));
  EXPECT_FALSE(agree(Values{1}, Values{1, 1}));
}

class TensorValues : public OnDevices {};
HALOGRAPH_TEST_ON(TensorValues, "cpu", "gpu");

TEST_P(TensorValues, OpsGiveTheirValues) {
  launch(on(), [](Context& ctx) {
    const Tensor a = Tensor::from(ctx, {2, 3}, {1, -2, 3, 4, 5, -6});
    const Tensor w = Tensor::from(ctx, {3, 1}, {1, 10, 100});
    const auto holds = [](const Tensor& x, const Values& expected) {
      return agree(x.to_vector<double>(), expected, 1e-6);
    };
    EXPECT_TRUE(holds(matmul(a, w, Tensor::full(ctx, {1}, 0.5)), {281.5, -545.5}));
    EXPECT_TRUE(holds(a * a / (a + a) - 1, {-0.5, -2, 0.5, 1, 1.5, -4}));
    EXPECT_TRUE(holds(relu(a), {1, 0, 3, 4, 5, 0}));
    EXPECT_TRUE(holds(transpose(a), {1, 4, -2, 5, 3, -6}));
    EXPECT_TRUE(holds(concat_channels({slice_channels(a, 2, 1), a}), {3, 1, -2, 3, -6, 4, 5, -6}));
    EXPECT_TRUE(holds(stack({select(a, 1), select(a, 0)}), {4, 5, -6, 1, -2, 3}));
    EXPECT_TRUE(holds(sum(a), {5}));
    const Tensor x = Tensor::from(ctx, {3}, {-200, 1, 200});
    EXPECT_TRUE(holds(sigmoid(x), {0, 0.7310585786, 1}));
    EXPECT_TRUE(holds(tanh(x), {-1, 0.7615941560, 1}));
    EXPECT_TRUE(holds(exp(slice(x, 0, 2)), {0, 2.7182818285}));
  });
}

TEST_P(TensorValues, ShapesBroadcastButNeverInALoss) {
  launch(on(), [](Context& ctx) {
    const Tensor column = Tensor::from(ctx, {3, 1}, {1, 2, 3});
    const Tensor row = Tensor::from(ctx, {3}, {1, 2, 3});
    EXPECT_TRUE(refuses([&] { std::ignore = masked_mse(column, {row}); }, {"[3, 1]", "[3]"}));
    EXPECT_TRUE(refuses([&] { std::ignore = masked_mae(row, {row, column}); }, {"[3, 1]", "[3]"}));
    EXPECT_TRUE(agree((column + row).to_vector<double>(), {2, 3, 4, 3, 4, 5, 4, 5, 6}));
    EXPECT_TRUE(refuses([&] { std::ignore = slice(row, 0, 2) + row; }, {"+", "[2]", "[3]"}));
    EXPECT_TRUE(refuses([&] { std::ignore = matmul(column, column); }, {"matmul", "[3, 1]"}));
    EXPECT_EQ(masked_mse(column.reshape({3}), {row}).item(), 0);
  });
}

TEST_P(TensorValues, WhatLiesUnderAMaskChangesNothing) {
  launch(on(), [](Context& ctx) {
    const Tensor y = Tensor::from(ctx, {4}, {12, 1, 1, 16}).with_gradient();
    const Target target{Tensor::from(ctx, {4}, {10, NAN, INFINITY, 20}),
                        Tensor::from(ctx, {4}, {1, 0, 0, 1})};
    EXPECT_EQ(backward(ctx, [&] { return masked_mae(y, target); }).item(), 3);
    EXPECT_EQ(y.grad().to_vector(), (std::vector<float>{0.5, 0, 0, -0.5}));
    const Target none{target.values, Tensor::zeros(ctx, {4})};
    EXPECT_EQ(backward(ctx, [&] { return masked_mse(y, none); }).item(), 0);
    EXPECT_EQ(y.grad().to_vector(), std::vector<float>(4));
  });
}

TEST_P(TensorValues, FeaturesPassOnlyThroughAPlacement) {
  launch(on(), [](Context& ctx) {
    const Placement nodes(ctx, {Snapshot(2, {})});
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = nodes.gather(Tensor::from(ctx, {2, 1, 1}, {1, 2}));
        },
        {"scatter"}));
    EXPECT_TRUE(refuses(
        [&] {
          std::ignore = Tensor::zeros(ctx, {2, 1, 1}).to_vector();
        },
        {"gather"}));
  });
}

TEST(Contexts, AnOpOnTwoNamesBoth) {
  const auto first = make_lone_rank(kernels::make_backend({}), {.rank = 0, .grid = {2, 1}});
  const auto second = make_lone_rank(kernels::make_backend({}), {.rank = 1, .grid = {2, 1}});
  EXPECT_TRUE(
      refuses([&] { std::ignore = Tensor::zeros(*first, {2}) + Tensor::zeros(*second, {2}); },
              {"rank 0 (cpu)", "rank 1 (cpu)"}));
}

TEST_P(TensorValues, OneThatOutlivesItsLaunchSaysSo) {
  Tensor kept;
  launch(on(), [&](Context& ctx) { kept = Tensor::zeros(ctx, {2}); });
  EXPECT_TRUE(refuses([&] { std::ignore = kept.to_vector(); }, {"after its launch had ended"}));
}

TEST_P(TensorValues, AMemoryLimitIsKeptAndIdleBlocksMakeRoom) {
  LaunchOptions options = on();
  options.memory_limit = std::size_t{64} << 20U;
  launch(options, [&](Context& ctx) {
    for (const std::int64_t millions : {1, 2, 3, 5, 7}) {
      EXPECT_EQ(sum(Tensor::full(ctx, {millions << 20}, 2)).item(), millions << 21);
      EXPECT_LE(ctx.memory().reserved, options.memory_limit);
    }
    EXPECT_TRUE(refuses([&] { std::ignore = Tensor::empty(ctx, {1 << 25}); },
                        {"out of memory", "128 MiB", "limit of 64 MiB"}));
  });
}

}  // namespace
}  // namespace halograph::test
