#include <numeric>

#include <halograph/models/blend.hpp>

#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class Blending : public OnDevices {
 protected:
  static TrainOptions all_kinds(Grid grid = {}, int epochs = 1) {
    TrainOptions options = brief("default", on(grid), epochs);
    options.model.members = 3;
    options.job.batch_size = 32;
    return options;
  }

  static std::map<std::string, double> shares_of(const TrainedModel& model) {
    const Weight& weight = *std::ranges::find(model.weights, Blend::shares_name, &Weight::name);
    std::map<std::string, double> shares;
    for (const std::string& name : Blend::names(model.settings))
      shares.emplace(name, weight.values.at(shares.size()));
    return shares;
  }

  static double over_best_baseline(const TrainedModel& model, const Dataset& dataset) {
    const Evaluation scores = evaluate(model, dataset, {on()});
    double best = HUGE_VAL;
    for (const auto& baseline : scores.baselines)
      best = std::min(best, baseline.scores.overall().mae().value());
    return scores.model.overall().mae().value() / best;
  }

  const Values draws = random_values(4 * 1500, 11);
};
HALOGRAPH_TEST_ON(Blending, "cpu", "gpu");

TEST_P(Blending, ARuleTakesOverFromNetworksThatHaveNotLearned) {
  Values walks(4);
  Values seasons(4 * 17);
  const std::map<std::string, Edit> cases = {
      {"usual_level",
       [&](int step, int node, double /*value*/) { return 10 * node + draws[step * 4 + node]; }},
      {"no_change",
       [&](int step, int node, double /*value*/) { return walks[node] += draws[step * 4 + node]; }},
      {"last_season_of_17", [&](int step, int node, double /*value*/) {
         return seasons[step % 17 * 4 + node] += draws[step * 4 + node] * (step < 17 ? 20 : 1);
       }}};
  for (const auto& [rule, edit] : cases) {
    const Dataset dataset = waves({edit}, 1500);
    TrainOptions options = all_kinds();
    options.model.members = 1;
    options.model.season = {rule == "last_season_of_17" ? 17 : 0};
    // Too fast where the untrained network would be right, and otherwise too slow.
    options.learning_rate = rule == "no_change" ? 1 : 1e-9;
    const TrainedModel model = train(dataset, options).model;
    EXPECT_GT(shares_of(model).at(rule), 0.6) << rule;
    EXPECT_LT(over_best_baseline(model, dataset), 1.02) << rule;
  }
}

TEST_P(Blending, SharesAddUpAndGiveTheValidationError) {
  Dataset dataset = waves({unchanged}, 200);
  std::string told;
  TrainOptions options = all_kinds({}, 2);
  options.job.tell = [&](const std::string& sentence) { told += sentence; };
  TrainedModel model = train(dataset, options).model;
  EXPECT_TRUE(mentions(told, {"a blend of", "%"}));
  double total = 0;
  for (const auto& [name, share] : shares_of(model)) {
    EXPECT_GE(share, 0) << name;
    total += share;
  }
  EXPECT_NEAR(total, 1, 1e-6);

  // The validation part is scored as if it were new.
  const double reported = model.validation_mae().value();
  model.run = {};
  model.data.split = {.times = {{100, 140}}};
  EXPECT_NEAR(evaluate(model, data_before(dataset, 160), {on()}).model.overall().mae().value(),
              reported, 1e-5);
}

TEST_P(Blending, MeansTakeNoShareOfAMedian) {
  TrainOptions options = all_kinds();
  options.model.loss = LossKind::poisson;
  options.model.quantiles = {0.1, 0.9};
  const auto shares = shares_of(train(waves({unchanged}, 100), options).model);
  EXPECT_EQ(shares.size(), 3);
  EXPECT_TRUE(shares.contains("member_3"));
}

TEST_P(Blending, ItTrainsAlikeOnAnyGrid) {
  const Edit other = [](int step, int node, double value) {
    return (step + node) % 9 == 0 ? NAN : value * value;
  };
  for (const Dataset& dataset : {waves({unchanged, other}, 120), independent_series(30)}) {
    const auto forecast_after = [&](Grid grid) {
      TrainOptions options = all_kinds(grid);
      options.model.quantiles = {0.1, 0.9};
      return values_of(forecast(train(dataset, options).model, dataset, {5}, {on(grid)}));
    };
    EXPECT_TRUE(agree(forecast_after({2, 2}), forecast_after({}), 1e-4));
  }
}

TEST_P(Blending, ARefitKeepsTheSharesOfValidation) {
  const Dataset dataset = waves({unchanged}, 120);
  TrainOptions options = all_kinds();
  const auto before = shares_of(train(dataset, options).model);
  options.refit = true;
  EXPECT_EQ(shares_of(train(dataset, options).model), before);
}

TEST(DefaultModel, IsSizedToTheDataAndTheDevice) {
  const auto sized = [](int steps, bool cpu) {
    ModelSettings settings{.size = {12, 12}, .season = {24}, .sized_for_cpu = cpu};
    find_model("default").fit_to_data(
        settings, series_of(std::vector<float>(std::size_t{500} * steps), {Snapshot(500, {})}));
    return with_defaults(settings);
  };
  EXPECT_EQ(sized(100, true).all_options(), sized(100, false).all_options());
  const ModelSettings on_cpu = sized(3000, true);
  const ModelSettings on_gpu = sized(3000, false);
  EXPECT_LT(on_cpu.get<int>("width"), on_gpu.get<int>("width"));
  EXPECT_LT(recipe_of(on_cpu, 33).epochs, recipe_of(on_gpu, 33).epochs);
}

}  // namespace
}  // namespace halograph::test
