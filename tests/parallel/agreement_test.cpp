#include <halograph/parallel/agreement.hpp>

#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

TEST(Launch, RanksThatHoldOtherFactsAllGetTheFirstDifferences) {
  launch({.devices = "cpu,cpu,cpu"}, [](Context& ctx) {
    EXPECT_NO_THROW(require_same_on_all_ranks(ctx, {{"the seed", "1"}, {"a name", ""}}));
    const std::string own = ctx.rank() == 2 ? "7" : "5";
    const auto differ = [&] {
      require_same_on_all_ranks(ctx, {{"a", "0"}, {"b", own}, {"c", own}, {"d", own}, {"e", own}});
    };
    EXPECT_TRUE(refuses(differ, {"job: b is 5 on rank 0, but 7 on rank 2; c is 5",
                                 "d is 5 on rank 0, but 7 on rank 2. Give"}));
    std::vector<std::pair<std::string, std::string>> uneven = {{"a", "0"}};
    if (ctx.rank() == 1) uneven.emplace_back("extra", "1");
    EXPECT_TRUE(refuses([&] { require_same_on_all_ranks(ctx, uneven); },
                        {"extra is not given on rank 0, but 1 on rank 1"}));
  });
  EXPECT_EQ(process_count(), 1);
}

/// Run as threads, whose steps are not replayed, and by processes_test.cpp as processes.
class Disagreement : public OnDevices {
 protected:
  /// `change` gets the optimiser before each of six equal steps.
  static void train(const std::function<AdamOptions(Context&)>& options,
                    const std::function<void(Optimiser&)>& change) {
    launch(on({1, 2}), [&](Context& ctx) {
      const Linear layer(ctx, 2, 1);
      const Tensor x = Tensor::full(ctx, {1, 1, 2}, 1, Sharding::features());
      Adam adam({layer}, options(ctx));
      while (adam.updates() < 6) {
        change(adam);
        adam.step([&] { return sum(layer(x)); });
      }
    });
  }
};
HALOGRAPH_TEST_ON(Disagreement, "cpu", "gpu");

TEST_P(Disagreement, OnAnOptimisersSettingsIsAnError) {
  const auto options = [](Context& ctx) { return AdamOptions{.weight_decay = 0.5 * ctx.rank()}; };
  EXPECT_TRUE(refuses([&] { train(options, [](Optimiser& /*adam*/) {}); },
                      {"weight_decay for parameter 1 is 0 on rank 0, but 0.5 on rank 1"}));
}

TEST_P(Disagreement, OnALaterLearningRateIsAnError) {
  const auto on_main_alone = [](Optimiser& adam) {
    if (adam.updates() == 4 && adam.context().is_main()) adam.set_learning_rate(0.25);
  };
  EXPECT_TRUE(refuses([&] { train([](Context& /*ctx*/) { return AdamOptions(); }, on_main_alone); },
                      {"learning rate is 0.25 on rank 0, but 0.001 on rank 1"}));
}

}  // namespace
}  // namespace halograph::test
