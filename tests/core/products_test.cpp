#include <halograph/core/op.hpp>

#include "support/devices.hpp"
#include "support/scenarios.hpp"

// Lists of products. With fused kernels, the gradients of a weight's uses wait for one another.
namespace halograph::test {
namespace {

using Tensors = std::vector<Tensor>;
using Product = std::function<Tensor(const Tensors&)>;

class Products : public OnDevices {
 protected:
  static Scenario through(const std::vector<Shape>& shapes, const Product& function) {
    return [=](Context& ctx) {
      Tensors x;
      for (const Shape& shape : shapes) {
        x.push_back(Tensor::from(ctx, shape, random_values(element_count(shape), x.size() + 1))
                        .with_gradient());
      }
      Tensor y;
      backward(ctx, [&] {
        y = function(x);
        return sum(y * Tensor::from(ctx, y.shape(), random_values(y.size(), 99)));
      });
      Outcome found = {{"y", y.to_vector<double>()}};
      for (const Tensor& each : x)
        found["d" + std::to_string(found.size())] = each.grad().to_vector<double>();
      return found;
    };
  }

  static void expect_same(const std::vector<Shape>& shapes, const Product& function,
                          const Product& plain, double tolerance = fused_tolerance()) {
    SCOPED_TRACE(to_string(shapes.front()) + " " + to_string(shapes.back()));
    const Outcome expected = run_alone(through(shapes, plain), Precision::fp64);
    const Outcome found = run(fused_on(), through(shapes, function));
    EXPECT_TRUE(agree(found, expected, tolerance));
    EXPECT_TRUE(agree(run(fused_on(), through(shapes, function)), found, 0));
    EXPECT_TRUE(agree(run(on(), through(shapes, function)), expected));
  }
};
HALOGRAPH_TEST_ON(Products, "cpu", "gpu");

TEST_P(Products, OneOfAnyShapeMatchesFloat64) {
  const auto linear = [](const Tensors& x) { return matmul(x[0], x[1], x[2]); };
  // Thin ones keep the precision of fp32.
  const std::vector<std::array<std::int64_t, 3>> thin = {
      {1, 1, 1}, {1500, 64, 12}, {2100, 2, 70}, {3, 1100, 33}, {0, 5, 2}, {4, 0, 3}, {5, 3, 0}};
  for (const auto& [rows, in, out] : thin)
    expect_same({{rows, in}, {in, out}, {out}}, linear, linear, 1e-5);
  const std::vector<std::array<std::int64_t, 3>> others = {
      {65, 17, 17}, {1100, 66, 64}, {1030, 36, 132}, {67, 67, 1100}};
  for (const auto& [rows, in, out] : others)
    expect_same({{rows, in}, {in, out}, {out}}, linear, linear);
}

TEST_P(Products, PartsNeedNotBeJoined) {
  // The weight has more uses, and a product more parts, than one launch takes.
  const auto unrolled = [](bool joins) {
    return [joins](const Tensors& x) {
      Tensor h = x[0];
      for (int step = 0; step < 9; ++step) {
        const Tensors parts = {h, x[1], x[1], h * 0.5, x[1].detach(), x[1]};
        const Tensor bias = x[2].ndim() == 2 ? x[3] : Tensor();
        h = h + 0.02 * (joins ? matmul(concat_channels(parts), x[2], bias)
                              : concat_matmul(parts, x[2], bias));
      }
      return h * sum(x[2] * x[2]);
    };
  };
  expect_same({{130, 20}, {130, 3}, {52, 20}, {20}}, unrolled(false), unrolled(true));
  expect_same({{2, 9, 68}, {2, 9, 4}, {152, 68}, {68}}, unrolled(false), unrolled(true));
  expect_same({{3, 130, 20}, {3, 130, 3}, {3, 52, 20}}, unrolled(false), unrolled(true));
  expect_same({{0, 4}, {0, 1}, {12, 4}, {4}}, unrolled(false), unrolled(true));
}

TEST_P(Products, AWeightsGradientWaitsForAllOfItsUses) {
  launch(fused_on(), [](Context& ctx) {
    const Tensor weight = Tensor::full(ctx, {1, 1}, 2).with_gradient();
    double between = -1;
    backward(ctx, [&] {
      const Tensor first = matmul(Tensor::full(ctx, {1, 1}, 3), weight);
      ctx.tape().entries.emplace_back([&] { between = weight.grad().item(); });
      return matmul(first, weight);
    });
    EXPECT_EQ(between, 0);
    EXPECT_EQ(weight.grad().item(), 12);
  });
}

TEST_P(Products, AMatrixOnTheLeftMayBeShared) {
  const auto hops = [](const Tensors& x) {
    return matmul(x[0], matmul(x[0], x[1])) + sum(matmul(x[0], x[2]), 1, true);
  };
  expect_same({{35, 35}, {35, 1040}, {35, 50}}, hops, hops);
}

TEST_P(Products, SingleRowsMayShareAMatrix) {
  const auto shared = [](const Tensors& x) { return matmul(x[0], x[1]); };
  const auto by_elements = [](const Tensors& x) { return sum(transpose(x[0]) * x[1], -2, true); };
  for (const Shape& shape : {Shape{1, 3, 2, 20}, Shape{3, 2, 20}, Shape{70, 1, 2, 20}})
    expect_same({{70, 3, 1, 2}, shape}, shared, by_elements);
  expect_same({{0, 3, 1, 2}, {3, 2, 20}}, shared, by_elements);
}

TEST_P(Products, PartsThatDoNotFitAreRefused) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::zeros(ctx, {3, 2});
    const auto with = [&](const Tensor& second) {
      return [&, second] { std::ignore = concat_matmul({x, second}, Tensor::zeros(ctx, {4, 1})); };
    };
    EXPECT_TRUE(refuses(with(Tensor::zeros(ctx, {2, 2})), {"[3, 2]", "[2, 2]"}));
    EXPECT_TRUE(refuses(with(Tensor::zeros(ctx, {3, 1})), {"[3, 3]", "[4, 1]"}));
    EXPECT_TRUE(refuses(with(Tensor()), {"undefined"}));
  });
}

}  // namespace
}  // namespace halograph::test
