#include <numeric>

#include "forecast/blends.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class Blending : public Blends {};
HALOGRAPH_TEST_ON(Blending, "cpu", "gpu");

TEST_P(Blending, ARuleTakesOverFromNetworksThatHaveNotLearned) {
  Values walks(4);
  Values seasons(4 * 17);
  const std::map<std::string, Edit> cases = {
      {"historical_average",
       [&](int step, int node, double /*value*/) { return 10 * node + draws[step * 4 + node]; }},
      {"last_value",
       [&](int step, int node, double /*value*/) { return walks[node] += draws[step * 4 + node]; }},
      {"seasonal_naive", [&](int step, int node, double /*value*/) {
         return seasons[step % 17 * 4 + node] += draws[step * 4 + node] * (step < 17 ? 20 : 1);
       }}};
  for (const auto& [rule, edit] : cases) {
    const Dataset dataset = waves({edit}, 1500);
    TrainOptions options = all_kinds();
    options.model.members = 1;
    options.model.season = {rule == "seasonal_naive" ? 17 : 0};
    // Too fast where the untrained network would be right, and otherwise too slow.
    options.learning_rate = rule == "last_value" ? 1 : 1e-9;
    const TrainedModel model = train(dataset, options).model;
    const auto shares = shares_of(model);
    // On a steady level, the two are one rule.
    EXPECT_GT(shares.at(rule) + (rule == "historical_average" ? shares.at("usual_level") : 0), 0.6)
        << rule;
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
  options.model.season = {10};
  const auto shares = shares_of(train(waves({unchanged}, 100), options).model);
  EXPECT_FALSE(shares.contains("median_season_of_10"));
  for (const std::string rule : baseline_names) EXPECT_TRUE(shares.contains(rule));
}

TEST_P(Blending, TheRulesOfABatchAreTheBaselines) {
  Dataset dated = weekly(waves({pattern, rare}, 500));
  // The clocks go forward in the test part.
  dated.cadence = {Clock::utc, Spacing::fixed, microseconds_a_day / 24, "Europe/Paris"};
  dated.sequences[0].start = (19'813 * 24 - 450) * dated.cadence.step;
  Dataset changing = dated;
  changing.cadence.zone.clear();
  changing.sequences[0].graphs = changing_series(500, 4).sequences[0].graphs;
  for (const auto& [dataset, residence] :
       {std::pair(dated, Residence::device), std::pair(dated, Residence::file),
        std::pair(changing, Residence::host)}) {
    launch(on({2, 2}), [&dataset = dataset, residence = residence](Context& ctx) {
      const int horizon = dataset.regular() ? 12 : 26;
      const Windows windows(
          ctx, dataset, {.window = 4, .horizon = horizon, .residence = residence, .rules = true});
      for (std::int64_t rule = 0; rule < 4; ++rule) {
        const Evaluation found = windows.evaluate(Part::test, [&](const Batch& batch) {
          return slice_channels(batch.rules.values, rule * windows.outputs(), windows.outputs());
        });
        // Only the second target rests.
        for (const TargetScore& target : std::span(found.by_target).subspan(rule == 3 ? 1 : 0))
          EXPECT_NEAR(*target.errors[0].mae(), *target.errors.at(rule + 1).mae(), 1e-5) << rule;
      }
    });
  }
}

TEST_P(Blending, NoBaselineWinsOnAFixedPatternUnderAnyLoss) {
  const Dataset undated = waves({pattern}, 400);
  for (const LossKind loss : {LossKind::mae, LossKind::mse, LossKind::poisson}) {
    for (const Dataset& dataset : {weekly(undated), undated}) {
      TrainOptions options = all_kinds();
      options.model.members = 1;
      options.model.loss = loss;
      options.model.season = {7};
      const Evaluation found = evaluate(train(dataset, options).model, dataset, {on()});
      EXPECT_FALSE(mentions(found.verdict(), {"baseline wins"})) << found.verdict();
      EXPECT_TRUE(mentions(found.verdict(), {loss == LossKind::mae ? "MAE" : "RMSE"}));
    }
  }
}

TEST_P(Blending, EachTargetHasItsOwnShares) {
  Values walks(4);
  const Edit walk = [&](int step, int node, double /*value*/) {
    return walks[node] += draws[5999 - step * 4 - node];
  };
  const Dataset dataset = weekly(waves({pattern, walk}, 800));
  TrainOptions options = all_kinds();
  options.model.members = 1;
  options.learning_rate = 1e-9;
  const TrainedModel model = train(dataset, options).model;
  EXPECT_GT(shares_of(model, 0).at("historical_average"), 0.6);
  EXPECT_LT(shares_of(model, 1).at("historical_average"), 0.1);
  for (const TargetScore& target : evaluate(model, dataset, {on()}).by_target) {
    for (const Errors& baseline : std::span(target.errors).subspan(1))
      EXPECT_LT(target.errors[0].mae().value(), 1.01 * baseline.mae().value());
  }
}

TEST_P(Blending, TheLastValueGivesWayToTheAverageAlongTheHorizon) {
  Values levels(4);
  const Edit returning = [&](int step, int node, double /*value*/) {
    return levels[node] = 0.8 * levels[node] + draws[step * 4 + node];
  };
  const Dataset dataset = waves({returning}, 1500);
  TrainOptions options = all_kinds();
  options.model = {.hidden = 2, .size = {6, 12}, .members = 1, .season = {0}};
  options.learning_rate = 1e-9;
  const TrainedModel model = train(dataset, options).model;
  const auto to_the_mean = [&](int step) {
    const auto shares = shares_of(model, step);
    return shares.at("historical_average") + shares.at("usual_level");
  };
  EXPECT_LT(to_the_mean(0), 0.4);
  EXPECT_GT(to_the_mean(11), 0.7);
  EXPECT_LT(over_best_baseline(model, dataset), 0.99);
}

TEST_P(Blending, EveryShardHasTheSameRulesEvenWithoutNodes) {
  // Three of the four nodes rest at 5.
  const Edit resting = [this](int step, int node, double value) {
    return node == 3 ? value : 5 + (draws[step * 4 + node] > 0.8 ? 1 : 0);
  };
  const Dataset dataset = weekly(waves({resting}, 120));
  const auto forecast_after = [&](Grid grid) {
    TrainOptions options = all_kinds(grid);
    options.model.members = 1;
    const TrainedModel model = train(dataset, options).model;
    return Outcome{{"validation", {model.validation_mae().value()}},
                   {"forecast", values_of(forecast(model, dataset, {}, {on(grid)}))}};
  };
  EXPECT_TRUE(agree(forecast_after({5, 1}), forecast_after({}), 1e-4));
}

TEST_P(Blending, AStreamAndALaterTableGetTheSameAverages) {
  const Folder folder;
  for (const bool dated : {true, false}) {
    const Dataset dataset = dated ? weekly(waves({pattern}, 200)) : waves({pattern}, 200);
    TrainOptions options = all_kinds();
    options.model.members = 1;
    options.model.season = {7};
    options.model.quantiles = {0.1, 0.9};
    options.learning_rate = 1e-9;
    save_model(train(dataset, options).model, folder / "model.h5");
    const TrainedModel model = load_model(folder / "model.h5");
    EXPECT_GT(shares_of(model).at("historical_average"), 0.6);
    const Values expected = values_of(forecast(model, dataset, {3}, {on()}));

    // Its times start anew, which without dates must not move the pattern.
    Forecaster stream(model, {on().devices, Precision::fp32});
    const Values all = values_of(dataset);
    for (std::int64_t step = 3; step < 200; ++step) {
      stream.push(dataset.cadence.advance(0, dated ? step : step - 3),
                  Values(all.begin() + step * 4, all.begin() + step * 4 + 4));
      if (stream.ready()) std::ignore = stream.forecast();
    }
    const Values found = stream.forecast().values;
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t i = 0; i < found.size(); i += dated ? 1 : 3)
      EXPECT_NEAR(found[i], expected[i], 1e-4) << dated;
  }
}

TEST_P(Blending, APartOfASeasonJudgesSteadyData) {
  const Dataset dataset = waves({[&](int step, int node, double /*value*/) {
                                  return 30 * draws[5000 + step % 52] + draws[step * 4 + node];
                                }},
                                156);
  TrainOptions options = all_kinds({2, 1});
  options.model.members = 1;
  options.model.season = {52};
  options.learning_rate = 1e-9;
  EXPECT_LT(over_best_baseline(train(dataset, options).model, dataset), 1.25);
}

TEST_P(Blending, LastSeasonDoesNotWinOnAFewReadingsByChance) {
  // Over the validation part, the season before last is a little further off than the last.
  const Dataset dataset =
      waves({[&](int step, int node, double /*value*/) {
              const bool odd = step >= 15 && step < 32;
              return 30 * draws[5000 + step % 52] + draws[step * 4 + node] + (odd ? 1.2 : 0);
            }},
            170);
  TrainOptions options = untaught();
  options.model.season = {52};
  const auto shares = shares_of(train(dataset, options).model);
  EXPECT_GT(shares.at("historical_average"), 0.6);
}

TEST_P(Blending, TheEndOfTrainingStandsInForAnOutageInValidation) {
  for (const int read : {0, 3}) {
    const Dataset dataset = weekly(waves({[&](int step, int node, double value) {
      return step >= 210 + read && step < 240
                 ? NAN
                 : pattern(step, node, value) + 2 * draws[5999 - step * 4 - node];
    }}));
    TrainOptions options = untaught({read == 0 ? 1 : 2, read == 0 ? 1 : 2});
    options.model.quantiles = {0.1, 0.9};
    const TrainedModel model = train(dataset, options).model;
    EXPECT_LT(over_best_baseline(model, dataset), 1.02) << read;
    EXPECT_NEAR(coverage_of(model, dataset), 0.8, 0.07) << read;
  }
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
