#include <halograph/core/op.hpp>
#include <halograph/nn/activations.hpp>

#include "support/devices.hpp"
#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensors&)>;

class Fusion : public OnDevices {
 protected:
  /// The results and all gradients must be those of the same ops one by one, in float64.
  static void expect_same(const std::vector<Shape>& shapes, const Function& function) {
    const auto scenario = [&](bool fused) {
      return [&, fused](Context& ctx) {
        Tensors x;
        for (const Shape& shape : shapes) {
          x.push_back(Tensor::from(ctx, shape, random_values(element_count(shape), x.size() + 1))
                          .with_gradient());
        }
        Tensors y;
        backward(ctx, [&] {
          y = fused ? fuse(ctx, [&] { return function(x); }) : function(x);
          Tensor loss = sum(x[0] * x[0]);
          for (const Tensor& each : y) loss = loss + sum(sin(each + loss.detach() / 7));
          return loss;
        });
        Outcome found;
        for (const Tensor& each : y)
          found["y" + std::to_string(found.size())] = each.to_vector<double>();
        for (const Tensor& each : x)
          found["d" + std::to_string(found.size())] = each.grad().to_vector<double>();
        return found;
      };
    };
    EXPECT_TRUE(agree(run(on(), scenario(true)), run_alone(scenario(false), Precision::fp64), 1e-4))
        << to_string(shapes[0]);
  }
};
HALOGRAPH_TEST_ON(Fusion, "cpu", "gpu");

TEST_P(Fusion, AnOpThatNoGradientReachesGivesNoNan) {
  expect_same({{40}}, [](const Tensors& x) {
    const Tensor root = sqrt(x[0] * 0);
    return Tensors{where(root < 1, x[0], 0), x[0] * (root + 1).detach()};
  });
}

TEST_P(Fusion, ExtremesOfItsInputsMayBeTaken) {
  expect_same({{5, 8}}, [](const Tensors& x) {
    return Tensors{exp(x[0] - max(x[0], -1, true)) * min(x[0], 0, true) + argmax(x[0], 1, true)};
  });
}

TEST_P(Fusion, EveryFormulaMatchesItsOwnOp) {
  for (const Shape& shape : {Shape{5, 8}, Shape{3, 7}, Shape{}, Shape{0, 4}}) {
    expect_same({shape, shape}, [](const Tensors& x) {
      const Tensor positive = abs(x[0]) + 0.5;
      return Tensors{relu(x[0]) * leaky_relu(x[1], 0.1) - softplus(x[0]) / positive,
                     sigmoid(x[0]) + tanh(x[1]) * exp(x[0]) + log(positive),
                     sqrt(positive) * rsqrt(positive, 1) + pow(positive, 1.5)};
    });
    expect_same({shape, shape}, [](const Tensors& x) {
      return Tensors{sin(x[0]) * cos(x[1]) + clamp(x[0], -0.3, 0.4) + gelu(x[1]) * silu(x[0]),
                     maximum(x[0], x[1]) * minimum(x[0], x[1]) + mean_of(x[0], abs(x[1]) + 1),
                     where(x[0] * 2 > x[1], x[0] * x[0], 3)};
    });
  }
}

TEST_P(Fusion, OperandsBroadcastAndResultsMayDifferInShape) {
  for (const std::int64_t channels : {8, 5}) {
    expect_same({{3, 4, channels}, {3, 4, 1}, {channels}, {4, 1}, {channels, 4, 3}},
                [](const Tensors& x) {
                  const Tensor share = sigmoid(x[1] + x[3]);
                  const Tensor mixed = x[0] + share * (x[2] - transpose(x[4], 0, 2));
                  return Tensors{mixed, share, x[2], mixed, tanh(mixed)};
                });
  }
}

TEST_P(Fusion, SlicesOfChannelsGetTheirGradients) {
  // They cover the tensor, leave a gap, overlap, repeat, and meet the whole of it.
  const std::vector<std::array<int, 3>> cases = {{0, 4, 4}, {4, 0, 4}, {0, 5, 3},
                                                 {1, 2, 4}, {2, 2, 4}, {0, 0, 8}};
  for (const auto& each : cases) {
    const auto part = [&](const Tensor& all, int i) {
      return slice_channels(all, each[i], each[2]);
    };
    expect_same({{6, 1}, {6, 8}}, [&](const Tensors& x) {
      const Tensor y = part(x[1], 0) * tanh(part(x[1], 1));
      return Tensors{each[2] == 8 ? y * x[1] : y};
    });
    expect_same({{6, 8}}, [&](const Tensors& x) {
      return Tensors{part(x[0], 0) * part(x[0], 1),
                     exp(part(x[0], 1).contiguous().reshape({each[2], 6}))};
    });
  }
}

TEST_P(Fusion, DetachedValuesAreConstants) {
  expect_same({{4, 4}, {4, 4}}, [](const Tensors& x) {
    const Tensor both = x[0] * x[1];
    return Tensors{both * both.detach() + x[1].detach() * x[1], both.detach()};
  });
}

TEST_P(Fusion, ItStoresNothingBetweenItsOps) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::full(ctx, {1 << 14}, 1);
    const std::size_t before = ctx.memory().peak;
    const Tensor y = fuse(ctx, [&] {
      // One within another is part of it.
      return fuse(ctx, [&] { return (x + 1) * (x + 2); }) * (x + 3);
    });
    EXPECT_EQ(ctx.memory().peak - before, x.size() * sizeof(float));
    EXPECT_EQ(y.to_vector(), std::vector<float>(x.size(), 24));
  });
}

TEST_P(Fusion, OtherUsesOfItsResultsAreRefused) {
  launch(on(), [](Context& ctx) {
    const Tensor x = Tensor::full(ctx, {3, 3}, 1);
    Tensor escaped;
    const std::vector<std::function<Tensor()>> misuses = {
        [&] { return matmul(x + 1, x); },         [&] { return sum(escaped = x + 1); },
        [&] { return transpose(x + 1) * x; },     [&] { return slice(x + 1, 1, 1); },
        [&] { return (x + 1).reshape({9}) * 2; }, [&] { return escaped * (x + 1); }};
    for (const auto& misuse : misuses)
      EXPECT_TRUE(refuses([&] { std::ignore = fuse(ctx, misuse); }, {"fuse", "Return it"}));
    EXPECT_TRUE(refuses([&] { std::ignore = escaped.to_vector(); }, {"fuse", "Return it"}));
    const auto longest = [&] {
      Tensor y = x;
      for (int i = 0; i < 33; ++i) y = y + 1;
      return y;
    };
    EXPECT_TRUE(refuses([&] { std::ignore = fuse(ctx, longest); }, {"32 ops", "33"}));
    EXPECT_EQ(longest().to_vector(), std::vector<float>(9, 34));
  });
}

}  // namespace
}  // namespace halograph::test
