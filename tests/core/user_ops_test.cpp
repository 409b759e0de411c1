#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

/// a x y, with no CUDA function.
constexpr Kernel product{"product", [](const KernelCall& call) {
                           const auto x = call.inputs[0].as<const float>();
                           const auto y = call.inputs[1].as<const float>();
                           const auto out = call.output.as<float>();
                           for (std::size_t i = 0; i < out.size(); ++i)
                             out[i] = static_cast<float>(call.numbers[0]) * x[i] * y[i % y.size()];
                         }};

Tensor scaled_product(const Tensor& x, const Tensor& weight, double a) {
  return custom_gradient(
      run_kernel(product, {x, weight}, x.shape(), {a}), {x, weight}, [=](const Tensor& upstream) {
        return std::vector{run_kernel(product, {upstream, weight}, x.shape(), {a}),
                           a * sum(upstream * x, {0, 1})};
      });
}

class UserOps : public OnDevices {};
HALOGRAPH_TEST_ON(UserOps, "cpu", "gpu");

TEST_P(UserOps, TrainAsTheLibrarysOwnDoInReplayedStepsOnAnyGrid) {
  const auto training = [](bool own) -> Scenario {
    return [own](Context& ctx) {
      const Placement nodes(ctx, {random_graph(6, 9, 1)});
      const Tensor x = nodes.scatter(random_values(54, 1), {6, 3, 3});
      const Linear layer(ctx, 3, 3, "layer");
      const Tensor& bias = layer.parameter("layer.bias");
      Sgd sgd({layer}, {.learning_rate = 0.1});
      Outcome outcome;
      for (int step = 0; step < 8; ++step) {
        const double a = step < 5 ? 2 : 3;
        const auto loss = [&] {
          return masked_mse(own ? scaled_product(layer(x), bias, a) : a * layer(x) * bias, x);
        };
        outcome["losses"].push_back(sgd.step(loss).item());
      }
      if (ctx.grid().ranks() == 1) {
        EXPECT_GE(ctx.step_counts().replayed, 4);
      }
      return outcome;
    };
  };
  for (const Grid grid : launchable({{1, 1}, {2, 2}}))
    EXPECT_TRUE(agree(run(on(grid), training(true)), run_alone(training(false)))) << describe(grid);
}

TEST_P(UserOps, MisuseIsAnError) {
  const auto fails = [](const std::function<Tensor(const Tensor&)>& op, const std::string& why) {
    const auto body = [&](Context& ctx) {
      const Tensor x = Tensor::zeros(ctx, {2, 1, 3}, Sharding::features()).with_gradient();
      std::ignore = backward(ctx, [&] { return sum(op(x)); }).item();
    };
    return refuses([&] { launch(on(), body); }, {why});
  };
  EXPECT_TRUE(fails(
      [](const Tensor& x) {
        return run_kernel(product, {x, x}, {3}, {1});
      },
      "must keep it"));
  EXPECT_TRUE(fails(
      [](const Tensor& x) {
        return x + run_kernel(product, {x, x > 0}, x.shape(), {1});
      },
      "another type"));
  EXPECT_TRUE(fails(
      [](const Tensor& x) {
        return custom_gradient(x, {x}, [](const Tensor& g) { return std::vector{sum(g)}; });
      },
      "its gradient has []"));
}

}  // namespace
}  // namespace halograph::test
