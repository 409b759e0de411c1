#include <rapidcheck.h>

#include <algorithm>

#include "forecast/waves.hpp"

namespace halograph::test {
namespace {

const std::vector<std::string> models = {"default", "dcrnn"};

class Units : public OnDevices {
 protected:
  static TrainedModel trained(const std::string& name, const Dataset& dataset, Grid grid = {}) {
    return train(dataset, brief(name, on(grid))).model;
  }

  static Values next(const TrainedModel& model, const Dataset& dataset, int steps = 3) {
    return values_of(forecast(model, dataset, {steps}, {on()}));
  }

  /// For each node, its test error in the first target over that of its last value.
  static Values skill(const TrainedModel& model, const Dataset& dataset) {
    const Evaluation scores = evaluate(model, dataset, {on()}, Detail::by_node);
    Values ratios(dataset.nodes(), NAN);
    for (const NodeScore& node : scores.features.at(0).nodes)
      ratios.at(node.node) = node.mae / node.baseline_mae;
    return ratios;
  }

  static testing::AssertionResult all_below(const Values& values, double limit) {
    if (std::ranges::all_of(values, [&](double value) { return value < limit; }))
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << testing::PrintToString(values);
  }

  /// The waves are learned to about a tenth of the last value's error.
  static constexpr double learned = 0.25;
};
HALOGRAPH_TEST_ON(Units, "cpu", "gpu");

Edit one_cell(int at, double wild) {
  return [=](int step, int node, double value) { return step == at && node == 1 ? wild : value; };
}

TEST_P(Units, WildCellsHardlyMoveTrainingOrTheChoiceOfEpoch) {
  const Dataset clean = waves({unchanged});
  const Dataset dirty = waves({[](int step, int node, double value) {
    const std::map<int, double> cells = {
        {40, 4294967295}, {81, 999999}, {122, 1e30}, {223, 9.97e36}};
    return cells.contains(step) && node == step % 4 ? cells.at(step) : value;
  }});
  for (const std::string& name : models) {
    // With a season, its average would be right from the start, and all epochs would tie.
    TrainOptions options = brief(name, on());
    options.model.season = {0};
    const TrainedModel wanted = train(clean, options).model;
    const TrainedModel found = train(dirty, options).model;
    EXPECT_TRUE(agree(found.scaler.scale, wanted.scaler.scale, 0.02));
    EXPECT_TRUE(agree(skill(found, dirty), skill(wanted, clean), 0.2)) << name;
    EXPECT_GE(found.best_epoch, wanted.best_epoch - 1);
  }
}

TEST_P(Units, AWildCellInTheWindowHardlyMovesAForecast) {
  for (const std::string& name : models) {
    const TrainedModel model = trained(name, waves({unchanged}));
    for (const double wild : {200.0, -999999.0, 1e30}) {
      for (const int at : {297, 299}) {
        const Values without = next(model, waves({one_cell(at, NAN)}));
        EXPECT_TRUE(agree(next(model, waves({one_cell(at, wild)})), without)) << wild;
      }
    }
    const Evaluation scores = evaluate(model, waves({one_cell(280, 1e30)}), {on()});
    EXPECT_LT(scores.model.overall().mae().value_or(NAN), 1);
    EXPECT_TRUE(mentions(scores.scope(), {"Left out 1 reading"}));
  }
}

TEST_P(Units, ACodeForAFaultIsLeftOutHoweverOftenItComes) {
  for (const double code : {-9999.0, 999.9, 77777.0}) {
    const auto failing = [](double shown) {
      return waves({[=](int step, int node, double value) {
        return (step + node) % 13 == 0 || (step >= 100 && step < 130) ? shown : value;
      }});
    };
    EXPECT_TRUE(agree(next(trained("dcrnn", failing(code)), failing(code)),
                      next(trained("dcrnn", failing(NAN)), failing(NAN))))
        << code;
  }
}

TEST_P(Units, TwoAbsurdReadingsAreNoShiftButASwitchOffIs) {
  const auto ending = [](double first, double second) {
    return waves({[=](int step, int node, double value) {
      return node > 0 || step < 298 ? 1e4 + value : (step == 298 ? first : second);
    }});
  };
  const TrainedModel model = trained("dcrnn", ending(NAN, NAN));
  EXPECT_TRUE(agree(next(model, ending(4294967295, 4294967290)), next(model, ending(NAN, NAN))));
  EXPECT_LT(next(model, ending(0, 0))[0], 100);
}

TEST_P(Units, ARareEventIsNotForecastToLast) {
  const Dataset rare = waves(
      {[](int step, int node, double value) { return (step + 6 * node) % 23 == 0 ? value : 0; }});
  for (const std::string& name : models) EXPECT_LT(next(trained(name, rare), rare)[4], 4) << name;
}

TEST_P(Units, ANodeThatFirstMovesAfterTrainingIsNamedAndHarmsNoOther) {
  const Dataset dataset =
      waves({[](int step, int node, double x) { return node == 3 && step < 250 ? 0 : x; }});
  const TrainedModel model = trained("default", dataset);
  const Values found = skill(model, dataset);
  EXPECT_TRUE(all_below({found.begin(), found.end() - 1}, learned));
  EXPECT_NEAR(found[3], 1, 0.01);
  std::string told;
  std::ignore = forecast(model, dataset, {},
                         {.launch = on(), .tell = [&](const std::string& line) { told += line; }});
  EXPECT_TRUE(mentions(told, {"first moved after the training part", "n3."}));
}

TEST_P(Units, PeaksAndLevelShiftsAreFollowed) {
  for (const std::string& name : models) {
    const TrainedModel model = trained(name, waves({unchanged}));
    for (const double shift : {30.0, 1e3, 1e9}) {
      const Dataset shifted = waves({[=](int step, int node, double value) {
        return value + (node == 0 && step >= 297 ? shift : 0);
      }});
      EXPECT_NEAR(next(model, shifted)[0], 20 + shift, 15) << name << shift;
    }
  }
}

TEST_P(Units, AFeatureThatFirstMovesAfterTrainingDoesNoHarmAndIsNamed) {
  const auto from_to = [](double before, double after) -> Edit {
    return [=](int step, int /*node*/, double /*value*/) { return step < 250 ? before : after; };
  };
  const Dataset dataset =
      waves({unchanged, from_to(0, 5000), from_to(9.99, 12.99), from_to(NAN, 7)});
  for (const std::string& name : models) {
    std::string told;
    TrainOptions options = brief(name, on());
    options.known = {"c"};
    options.job.tell = [&](const std::string& line) { told += line; };
    const TrainedModel model = train(dataset, options).model;
    EXPECT_EQ(model.targets(), std::vector<std::string>{"a"});
    EXPECT_TRUE(mentions(told, {"'c' never changes", "b, d"}));
    EXPECT_TRUE(all_below(skill(model, dataset), learned)) << name;
  }
}

TEST_P(Units, EachNodeIsForecastAsAmongItsLikeOnAnyGrid) {
  const Dataset mixed = waves({[](int /*step*/, int node, double value) {
    return std::array{value * 1e5, 1.17 + value / 1e3, 80'000 + value, -value}.at(node);
  }});
  for (const std::string& name : models) {
    EXPECT_TRUE(all_below(skill(trained(name, mixed), mixed), learned)) << name;
    EXPECT_TRUE(all_below(skill(trained(name, mixed, {2, 2}), mixed), learned)) << name;
  }
}

TEST_P(Units, ScalingOrShiftingOneNodeLeavesAllAboutAsGood) {
  setenv("RC_PARAMS", "seed=1 max_success=60", 0);
  const auto within = [](int least, int most) {
    return *rc::gen::resize(100, rc::gen::inRange(least, most + 1));
  };
  const Dataset plain = waves({unchanged}, 120);
  std::vector<TrainedModel> before;
  std::vector<Values> usual;
  usual.reserve(models.size());
  for (const std::string& name : models)
    usual.push_back(skill(before.emplace_back(trained(name, plain)), plain));
  EXPECT_TRUE(rc::check([&] {
    const int which = within(0, 1);
    const int chosen = within(0, 3);
    const bool scales = within(0, 1) == 0;
    const double factor = scales ? std::pow(10, within(-12, 12) / 2.0) : 1;
    const double shift = scales ? 0 : std::pow(10, within(0, 18) / 2.0);
    const Dataset changed = waves(
        {[=](int /*step*/, int node, double x) { return node == chosen ? x * factor + shift : x; }},
        120);
    const Values found = skill(trained(models[which], changed), changed);
    for (std::size_t node = 0; node < found.size(); ++node)
      RC_ASSERT(std::abs(found[node] - usual[which][node]) < 0.02);
    // A model that was trained before the change can see it only if it leaves the usual range.
    if (shift >= 10 || factor != 1)
      RC_ASSERT(static_cast<bool>(all_below(skill(before[which], changed), 1)));
  }));
}

TEST_P(Units, AConstantIsForecastAsItself) {
  const Dataset dataset =
      waves({[](int /*step*/, int node, double value) { return node == 2 ? 0.25 : value * 1e4; }});
  for (const std::string& name : model_names()) {
    const Values found = next(train(dataset, brief(name, on(), 1)).model, dataset, 7);
    for (std::size_t i = 2; i < found.size(); i += 4) EXPECT_EQ(found[i], 0.25) << name;
  }
}

TEST_P(Units, SequencesAndNewNodesOfAnySizeAreForecastAlike) {
  const auto sized = [](double factor) {
    return waves({[=](int /*step*/, int node, double x) { return x * factor * (1 + node); }}, 40);
  };
  Dataset runs{.features = {"a"}, .independent = true};
  for (int i = 0; i < 10; ++i) {
    runs.sequences.push_back(sized(std::pow(10, i * 3 % 7 - 3)).sequences[0]);
    runs.sequences.back().name = std::to_string(i);
  }
  for (const std::string& name : models) {
    const TrainedModel model = trained(name, runs);
    for (const double factor : {1e-6, 1e6}) {
      Forecaster stream(model, {on().devices, Precision::fp32, 1, {"w", "x", "y", "z"}});
      push_all(stream, sized(factor));
      const Values truth = values_of(sized(factor));
      // The waves repeat after ten steps.
      EXPECT_TRUE(agree(stream.forecast().values, Values(&truth[30 * 4], &truth[33 * 4]), 0.08))
          << name << factor;
    }
  }
}

TEST_P(Units, LargeCountersKeepTheirDigits) {
  const Dataset counters =
      waves({[](int step, int node, double) { return 4e9 + node + 4 * step; }});
  const Dataset raised = waves({[](int, int, double value) { return 1e9 + value; }});
  for (const std::string& name : models) {
    EXPECT_TRUE(all_below(skill(trained(name, raised), raised), learned)) << name;
    const TrainedModel model = trained(name, counters);
    const Scores last = evaluate(model, counters, {on()}).baseline("last_value");
    EXPECT_TRUE(agree(scores_of(last), {4, 4, 8, 8, 12, 12}));
    Forecaster stream(model, {on().devices, Precision::fp32});
    push_all(stream, counters);
    EXPECT_NEAR(stream.forecast().at(2, 3), 4e9 + 3 + 4 * 302, 1) << name;
    EXPECT_NEAR(next(model, counters).back(), 4e9 + 3 + 4 * 302, 1) << name;
  }
}

TEST_P(Units, AProgramOfYourOwnGetsBoundedInputsAndTheDatasUnitsBack) {
  const Dataset dataset = waves({[](int step, int node, double value) {
    return step == 260 ? 1e30 : value * std::pow(1e3, node - 1);
  }});
  launch(on({2, 1}), [&](Context& ctx) {
    const Windows windows(ctx, dataset, {.window = 4, .horizon = 1, .batch_size = 1});
    const Values all = values_of(dataset);
    for (const Batch& batch : windows.in_order(Part::test)) {
      for (const float input : batch.inputs.stacked().rows_to_vector())
        ASSERT_LE(std::abs(input), 10);
      const std::int64_t step = batch.plan.windows[0].origin();
      const Values found = windows.in_data_units(batch, batch.target().values);
      for (std::size_t row = 0; row < found.size() && step != 260; ++row)
        ASSERT_NEAR(found[row] / all[step * 4 + number(windows.placement().nodes()[row])], 1, 1e-6);
    }
    EXPECT_TRUE(refuses([&] { std::ignore = windows.scaler().undo(0, 0); }, {"in_data_units"}));
  });
}

}  // namespace
}  // namespace halograph::test
