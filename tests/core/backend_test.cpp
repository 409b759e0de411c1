#include <dlfcn.h>

#include <cmath>
#include <future>

#include <halograph/core/op.hpp>

#include "forecast/series.hpp"
#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

class Contracts : public OnDevices {};
HALOGRAPH_TEST_ON(Contracts, "cpu", "gpu");

TEST_P(Contracts, ChooseTakesAnyFlagButZeroAsSet) {
  launch(on(), [](Context& ctx) {
    const Tensor flags = Tensor::from<float>(ctx, {5}, {0, 0.5, 1, 2, -1});
    const Tensor x = Tensor::full(ctx, {5}, 3).with_gradient();
    const Tensor y = Tensor::full(ctx, {5}, 10).with_gradient();
    EXPECT_EQ(choose(flags, x, y).to_vector<double>(), (Values{10, 3, 3, 3, 3}));
    backward(ctx, [&] { return sum(choose(flags, x, y)); });
    EXPECT_EQ(x.grad().to_vector<double>(), (Values{0, 1, 1, 1, 1}));
    EXPECT_EQ(y.grad().to_vector<double>(), (Values{1, 0, 0, 0, 0}));
  });
}

TEST_P(Contracts, ThinAndBatchedProductsMatchTheCpu) {
  const std::vector<std::pair<Shape, Shape>> shapes = {
      {{1, 1}, {1, 1}},         {{700, 64}, {64, 12}},
      {{3001, 100}, {100, 16}}, {{257, 3}, {3, 127}},
      {{0, 5}, {5, 2}},         {{65, 17}, {17, 17}},
      {{5, 33, 9}, {5, 9, 20}}, {{70'000, 8, 8}, {70'000, 8, 8}}};
  for (const auto& pair : shapes) {
    if (GetParam() == "cpu" && pair.first[0] > 10'000) continue;
    const Scenario scenario = [&](Context& ctx) {
      const auto random = [&](const Shape& shape, int seed) {
        return Tensor::from(ctx, shape, random_values(element_count(shape), seed)).with_gradient();
      };
      const Tensor a = random(pair.first, 1);
      const Tensor b = random(pair.second, 2);
      const Tensor bias = random({b.dim(-1)}, 3);
      Tensor y;
      backward(ctx, [&] { return sum(sin(y = matmul(a, b, bias))) + sum(matmul(a, b)); });
      return Outcome{{"y", y.to_vector<double>()},
                     {"a", a.grad().to_vector<double>()},
                     {"b", b.grad().to_vector<double>()}};
    };
    EXPECT_TRUE(
        agree(run(on(), scenario), run({.devices = "cpu", .precision = Precision::fp64}, scenario)))
        << to_string(pair.first);
  }
}

TEST_P(Contracts, EachOfManyProductsAddsTheBias) {
  launch(on(), [](Context& ctx) {
    const Tensor a = Tensor::from<float>(ctx, {2, 1}, {2, 3});
    const Tensor b = Tensor::from<float>(ctx, {2, 2}, {1, 2, 3, 4});
    const Tensor bias = Tensor::from<float>(ctx, {2}, {100, 200});
    const Tensor out = Tensor::full(ctx, {2, 2}, 1);
    const auto first = [](const Tensor& all) { return slice(all, 0, 1).view(); };
    const auto products = [&](bool accumulate) {
      ctx.run(kernels::ManyGemms{
          {.a = first(a), .b = first(b), .out = {first(out), accumulate}, .bias = bias.view()},
          2,
          {1, 2, 2}});
      return out.to_vector<double>();
    };
    EXPECT_EQ(products(true), (Values{103, 205, 110, 213}));
    EXPECT_EQ(products(false), (Values{102, 204, 109, 212}));
  });
}

/// A thread's current device is that of its current context. A new thread has none, so one GPU is
/// enough to see a change.
class CurrentDevice : public OnDevices {
 protected:
  static void* current_context() {
    static const auto get = reinterpret_cast<int (*)(void**)>(
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetCurrent"));
    void* context = nullptr;
    EXPECT_EQ(get(&context), 0);
    return context;
  }

  static void on_new_thread(const char* what, const std::function<void()>& work) {
    std::async(std::launch::async, [&] {
      work();
      EXPECT_EQ(current_context(), nullptr) << what;
    }).get();
  }
};
HALOGRAPH_TEST_ON(CurrentDevice, "gpu", "two_gpus");

TEST_P(CurrentDevice, IsLeftAsItWasByEveryCall) {
  const Dataset dataset = series_of(random_floats(120, 1), {random_graph(3, 4, 1)});
  TrainedModel model;
  on_new_thread("train", [&] {
    model = train(dataset, {.model = {.name = "dcrnn", .hidden = 32, .size = {2, 1}},
                            .epochs = 1,
                            .job = {.launch = on()}})
                .model;
  });
  const ForecasterOptions options{.device = GetParam() == "gpu" ? "cuda:0" : "cuda:1"};
  std::optional<Forecaster> service;
  const auto use = [&] {
    for (int step = 0; step < 2; ++step) service->push(service->next_time().value_or(0), {1, 2, 3});
    EXPECT_TRUE(std::isfinite(service->forecast().at(0, 0)));
  };
  on_new_thread("construction", [&] { service.emplace(model, options); });
  on_new_thread("use", use);
  on_new_thread("destruction", [&] { service.reset(); });

  Tensor kept;
  launch(on(), [&](Context& ctx) {
    void* const own = current_context();
    EXPECT_NE(own, nullptr);
    service.emplace(model, options);
    use();
    service.reset();
    EXPECT_EQ(current_context(), own);
    kept = Tensor::zeros(ctx, {4});
  });
  on_new_thread("the end of a tensor", [&] { kept = {}; });
}

}  // namespace
}  // namespace halograph::test
