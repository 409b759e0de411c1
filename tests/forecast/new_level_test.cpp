#include <numeric>

#include "forecast/blends.hpp"

// Series that do after training what they never did in it.
namespace halograph::test {
namespace {

class NewLevels : public Blends {
 protected:
  /// The pattern, which from step `from` on is changed by `edit`. That gets the steps since then.
  [[nodiscard]] Dataset changed(int from, const Edit& edit, int steps = 300) const {
    return weekly(waves({[&](int step, int node, double value) {
                          const double usual = pattern(step, node, value);
                          return step < from ? usual : edit(step - from, node, usual);
                        }},
                        steps));
  }

  [[nodiscard]] TrainedModel steady_model() const {
    TrainOptions options = untaught();
    options.model.quantiles = {0.1, 0.9};
    return train(changed(0, unchanged), options).model;
  }
};
HALOGRAPH_TEST_ON(NewLevels, "cpu", "gpu");

TEST_P(NewLevels, AnAverageFollowsANewLevel) {
  TrainOptions options = all_kinds();
  options.learning_rate = 1e-9;
  const TrainedModel model = train(weekly(waves({pattern}, 200)), options).model;
  const Edit raised = [&](int step, int node, double value) {
    return pattern(step, node, value) + (step >= 196 ? 200 : 0);
  };
  for (const double value : values_of(forecast(model, weekly(waves({raised}, 200)), {3}, {on()})))
    EXPECT_GT(value, 190);
}

TEST_P(NewLevels, AModerateShiftAfterValidationIsFollowed) {
  const auto shifted = [&](double by, int from, int until) {
    return waves({[=, this](int step, int node, double value) {
                   return pattern(step, node, value) + (step >= from && step < until ? by : 0);
                 }},
                 300);
  };
  TrainOptions options = all_kinds({2, 1});
  options.model.members = 1;
  options.model.season = {7};
  options.learning_rate = 1e-9;
  const auto rise = [](const TrainedModel& model, const Dataset& after, const Dataset& before) {
    Values rises = values_of(forecast(model, after, {3}, {on()}));
    const Values usual = values_of(forecast(model, before, {3}, {on()}));
    std::ranges::transform(rises, usual, rises.begin(), std::minus());
    return rises;
  };
  for (const bool dated : {true, false}) {
    const auto data = [&](double by, int from, int until = 300) {
      return dated ? weekly(shifted(by, from, until)) : shifted(by, from, until);
    };
    options.refit = false;
    const TrainedModel model = train(data(0, 0), options).model;
    for (const double by : {-8.0, 8.0}) {
      for (const double found : rise(model, data(by, 280), data(0, 0))) EXPECT_NEAR(found, by, 2);
    }
    for (const double found : rise(model, data(20, 298, 299), data(0, 0))) EXPECT_NEAR(found, 0, 3);
    options.refit = true;
    const TrainedModel again = train(data(12, 250), options).model;
    const Values usual = values_of(forecast(model, data(0, 0), {3}, {on()}));
    const Values found = values_of(forecast(again, data(12, 250), {3}, {on()}));
    for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], usual[i] + 12, 2.5);
  }
}

TEST_P(NewLevels, ASeriesThatIsSwitchedOffStaysAtZero) {
  const TrainedModel model = steady_model();
  const Edit off = [](int /*since*/, int /*node*/, double /*value*/) { return 0; };
  for (const int from : {298, 297, 290, 250}) {
    const Values next = values_of(forecast(model, changed(from, off), {3}, {on()}));
    for (std::size_t i = 0; i < next.size(); i += 3) EXPECT_NEAR(next[i], 0, 1e-4) << from;
  }
  const Edit once = [](int since, int /*node*/, double /*value*/) { return since == 0 ? 0 : NAN; };
  for (const int from : {299, 298, 297}) {
    const Values glitch = values_of(forecast(model, changed(from, once), {3}, {on()}));
    for (std::size_t i = 0; i < glitch.size(); i += 3) EXPECT_GT(glitch[i], 5) << from;
  }

  // One that has come back before is expected to again.
  const Edit sundays = [](int since, int /*node*/, double value) {
    return since % 7 == 0 ? 0 : value;
  };
  const Values open = values_of(forecast(model, changed(292, sundays), {3}, {on()}));
  for (std::size_t i = 0; i < open.size(); i += 3) EXPECT_GT(open[i], 5);
}

TEST_P(NewLevels, AnOutageInTrainingHidesNoLaterShift) {
  const Edit outage = [](int since, int /*node*/, double value) {
    return since < 4 ? 0 : value + 100;
  };
  const auto data = [&](double shift) {
    return weekly(waves({[&](int step, int node, double value) {
                          return outage(step >= 100 ? step - 100 : 4, node,
                                        pattern(step, node, value) + (step >= 280 ? shift : 0));
                        }},
                        300));
  };
  const TrainedModel model = train(data(0), untaught()).model;
  const Values usual = values_of(forecast(model, data(0), {3}, {on()}));
  const Values found = values_of(forecast(model, data(15), {3}, {on()}));
  for (std::size_t i = 0; i < found.size(); ++i) EXPECT_NEAR(found[i], usual[i] + 15, 4);
}

TEST_P(NewLevels, AKnownPromotionIsNone) {
  const auto data = [&](int promoted_from) {
    Dataset dataset =
        changed(promoted_from, [](int /*since*/, int /*node*/, double value) { return value + 8; });
    dataset.covariates = {{"promotion"}};
    for (int step = 0; step < 310; ++step)
      dataset.sequences[0].covariates.push_back(
          step == 50 || (step >= promoted_from && step < 300) ? 1 : 0);
    return dataset;
  };
  TrainOptions options = untaught();
  options.known = {"promotion"};
  const TrainedModel model = train(data(300), options).model;
  const Values usual = values_of(forecast(model, data(300), {3}, {on()}));
  const Values found = values_of(forecast(model, data(298), {3}, {on()}));
  const auto sum = [](const Values& all) { return std::accumulate(all.begin(), all.end(), 0.0); };
  EXPECT_LT(sum(found) - sum(usual), 4.0 * static_cast<double>(found.size()));
}

TEST_P(NewLevels, EachFormIsFollowedWithinItsIntervals) {
  const TrainedModel model = steady_model();
  const std::map<std::string, Edit> forms = {
      {"shifted", [](int /*since*/, int /*node*/, double value) { return value + 15; }},
      {"scaled", [](int /*since*/, int /*node*/, double value) { return value * 2; }},
      {"flat",
       [this](int since, int node, double /*value*/) { return 50 + draws[since * 4 + node]; }},
      {"sloped", [](int since, int /*node*/, double value) { return value + since; }}};
  for (const auto& [form, edit] : forms) {
    const Dataset dataset = changed(230, edit);
    EXPECT_LT(over_best_baseline(model, dataset), 1) << form;
    EXPECT_NEAR(coverage_of(model, dataset), 0.82, 0.08) << form;
  }
}

TEST_P(NewLevels, ASpikeIsForgottenOnceAReadingIsBack) {
  const TrainedModel model = steady_model();
  const Values usual = values_of(forecast(model, changed(0, unchanged), {3}, {on()}));
  const Edit spike = [](int since, int /*node*/, double value) {
    return value + (since % 3 < 2 && since < 5 ? 20 : 0);
  };
  const Values found = values_of(forecast(model, changed(294, spike), {3}, {on()}));
  for (std::size_t i = 0; i < found.size(); i += 3) EXPECT_NEAR(found[i], usual[i], 1);
}

TEST_P(NewLevels, AStreamAndAnyGridFollowAlike) {
  const TrainedModel model = steady_model();
  const Dataset dataset = changed(280, [](int since, int node, double value) {
    return since % 5 == 3 ? NAN : (node == 0 ? 0 : value + node * since);
  });
  const Values expected = values_of(forecast(model, dataset, {3}, {on()}));
  EXPECT_TRUE(agree(values_of(forecast(model, dataset, {3}, {on({2, 2})})), expected, 1e-4));
  Forecaster stream(model, {on().devices, Precision::fp32});
  push_all(stream, dataset);
  EXPECT_TRUE(agree(stream.forecast().values, expected, 1e-4));
}

TEST_P(NewLevels, ANodeThatFirstMovesAfterTrainingGetsIntervals) {
  const Dataset dataset = waves({[](int step, int node, double value) {
    return node == 3 && step >= 220 ? value : (node % 2 == 1 ? 20 : value);
  }});
  for (const std::string name : {"default", "dcrnn"}) {
    TrainOptions options = brief(name, on(), 1);
    options.model.quantiles = {0.1, 0.9};
    const TrainedModel model = train(dataset, options).model;
    EXPECT_GT(coverage_of(model, dataset), 0.75) << name;
    // A step has each node's forecast and its two quantiles.
    const Values next = values_of(forecast(model, dataset, {3}, {on({2, 1})}));
    EXPECT_EQ(Values(&next[3], &next[6]), Values(3, 20)) << name;
    EXPECT_NEAR(next[9], values_of(dataset).back(), 1e-5) << name;
    EXPECT_LT(next[10], next[9] - 1) << name;
    EXPECT_GT(next[11], next[9] + 1) << name;
    Forecaster stream(model, {on().devices, Precision::fp32});
    push_all(stream, dataset);
    EXPECT_TRUE(agree(stream.forecast().values, next, 1e-4)) << name;
  }
}

}  // namespace
}  // namespace halograph::test
