#include <halograph/train/job.hpp>
#include <halograph/train/options.hpp>

#include "support/compare.hpp"

namespace halograph::test {
namespace {

TEST(Options, AFrontEndRespellsOnlyTheNamesThatItKnows) {
  const auto spell = [](const std::string& name) { return name == "rate" ? "--rate" : ""; };
  EXPECT_EQ(respell_options("lower `rate`, or run `halograph prepare`", spell),
            "lower --rate, or run `halograph prepare`");
  EXPECT_EQ(respell_options("node a`b: lower `rate`, `other` or `rate", spell),
            "node a`b: lower --rate, `other` or `rate");
}

TEST(Options, AValueMustHaveTheTypeAndRangeOfItsOption) {
  const Option depth{"depth", 2, "", 1, 8};
  const Option rate{"rate", 0.5, "", 0, 1};
  const Option pool{.name = "pool", .value = "sum", .choices = {"sum", "max"}};
  EXPECT_EQ(depth.parse("08"), OptionValue(8));
  EXPECT_EQ(rate.checked(1), OptionValue(1.0));
  EXPECT_EQ(rate.parse(format_value(1.0 / 3)), OptionValue(1.0 / 3));
  EXPECT_EQ(pool.parse("max"), OptionValue("max"));
  for (const auto& [option, text, rule] : {std::tuple(depth, "9", "at most 8"),
                                           {depth, "0", "at least 1"},
                                           {depth, "2.5", "a whole number"},
                                           {depth, "99999999999", "a whole number"},
                                           {rate, "nan", "finite"},
                                           {rate, "", "a number"},
                                           {pool, "mean", "one of sum, max"}}) {
    try {
      std::ignore = option.parse(text);
      ADD_FAILURE() << text << " was taken";
    } catch (const OptionError& fault) {
      EXPECT_EQ(fault.option(), option.name);
      EXPECT_TRUE(mentions(fault.what(), {text, rule}));
    }
  }
}

TEST(PlanOfAnyTask, TakesMoreShardsBeforeASmallerBatch) {
  const auto estimate = [](JobPlan& plan) {
    plan.bytes = (1000 + 10 * plan.batch_size) / plan.grid.shards;
  };
  const auto plan = [&](std::size_t memory) {
    const JobPlan found = plan_job({100, 32, estimate}, {}, {.ranks = 2, .memory = memory});
    return std::pair(found.grid.shards, found.batch_size);
  };
  EXPECT_EQ(plan(1320), std::pair(1, 32));
  EXPECT_EQ(plan(660), std::pair(2, 32));
  EXPECT_EQ(plan(659), std::pair(2, 16));
  EXPECT_TRUE(refuses([&] { plan(500); }, {"needs about", "a smaller model"}));
  EXPECT_TRUE(refuses([&] { std::ignore = plan_job({0, 32, estimate}, {}, {}); }, {"samples"}));
}

}  // namespace
}  // namespace halograph::test
