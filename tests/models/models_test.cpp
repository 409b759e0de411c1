#include <set>

#include "forecast/series.hpp"
#include "support/cells.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

/// Taken before any test registers one of its own.
const std::vector<std::string> ready_models = model_names();
/// These read a whole window at once, and have no state.
const std::set<std::string> window_models = {"graph-wavenet", "staeformer", "stgcn", "stid"};

class Models : public OnDevices {
 protected:
  static TrainOptions small(const std::string& name, Grid grid = {}, int epochs = 1) {
    return {.model = {.name = name, .hidden = 4, .size = {3, 2}},
            .epochs = epochs,
            .job = {on(grid), {}, 8}};
  }

  static Outcome use(const TrainedModel& model, const Dataset& dataset, Grid grid = {}) {
    const std::vector<float> future =
        forecast(model, dataset, {3}, {on(grid)}).sequences[0].readings.read_all();
    return {{"scores", scores_of(evaluate(model, dataset, {on(grid)}).model)},
            {"forecast", {future.begin(), future.end()}}};
  }
};
HALOGRAPH_TEST_ON(Models, "cpu", "gpu");

TEST_P(Models, EachTrainsAndReloadsToTheSameResultsOnAnyGrid) {
  const Folder folder;
  for (const std::string& name : ready_models) {
    for (const Dataset& dataset :
         {series_of(random_floats(150, 1), {with_two_types(random_graph(5, 9, 1))}),
          changing_series(30, 5)}) {
      TrainOptions options = small(name, {2, 2});
      options.model.layers = dataset.regular() ? 2 : 1;
      options.model.carry_state = !dataset.regular() && !window_models.contains(name);
      const TrainedModel trained = train(dataset, options).model;
      save_model(trained, folder / "model.h5");
      const Outcome expected = use(trained, dataset);
      EXPECT_TRUE(agree(use(load_model(folder / "model.h5"), dataset), expected, 0)) << name;
      EXPECT_TRUE(agree(use(trained, dataset, {2, 2}), expected)) << name;
    }
  }
}

TEST_P(Models, ACellCanHaveSeveralMembers) {
  const Dataset dataset = series_of(random_floats(60, 1), {graph_of(2, {{0, 1, 1}})});
  TrainOptions options = small("dcrnn");
  const std::size_t one = train(dataset, options).model.parameter_count();
  options.model.members = 2;
  EXPECT_EQ(train(dataset, options).model.parameter_count(), 2 * one);
}

TEST_P(Models, WhatIsLearnedOfANodeFollowsItsId) {
  const std::vector<float> values = random_floats(60, 1);
  std::vector<float> swapped = values;
  for (std::size_t i = 0; i < swapped.size(); i += 2) std::swap(swapped[i], swapped[i + 1]);
  const Dataset dataset = series_of(values, {graph_of(2, {{0, 1, 1}})});
  Dataset other = series_of(swapped, {graph_of(2, {{1, 0, 1}})});
  other.sequences[0].node_ids = {"n1", "n0"};
  for (const std::string name : {"default", "agcrn"}) {
    const TrainedModel model = train(dataset, small(name)).model;
    EXPECT_TRUE(agree(use(model, other).at("scores"), use(model, dataset).at("scores"))) << name;
    EXPECT_TRUE(refuses([&] { use(model, independent_series(20)); }, {"independent"})) << name;
  }
  EXPECT_TRUE(refuses([] { std::ignore = train(independent_series(20), small("agcrn")); },
                      {"agcrn", "independent"}));
}

TEST_P(Models, QuantilesNeverCrossAndCoverTheirShare) {
  const Dataset noise = series_of(random_floats(6000, 1), {random_graph(20, 30, 1)});
  TrainOptions options = small("default", {}, 6);
  options.model.quantiles = {0.9, 0.1, 0.5, 0.4};
  options.model.members = 2;
  const TrainedModel model = train(noise, options).model;
  EXPECT_NEAR(evaluate(model, noise, {on({2, 1})}).coverage().value_or(NAN), 0.8, 0.05);
  const Dataset future = forecast(model, noise, {5}, {on()});
  EXPECT_EQ(future.features, (std::vector<std::string>{"value", "value_q0.1", "value_q0.4",
                                                       "value_q0.5", "value_q0.9"}));
  const std::vector<float> values = future.sequences[0].readings.read_all();
  ASSERT_EQ(values.size(), 5 * 20 * 5);
  for (auto row = values.begin(); row != values.end(); row += 5) {
    EXPECT_TRUE(row[1] <= row[2] && row[2] <= row[3] && row[3] <= row[4] && row[3] == row[0]);
  }
  options.model.quantiles = {0.1, 90};
  EXPECT_TRUE(refuses([&] { std::ignore = train(noise, options); }, {"between 0 and 1", "90"}));
}

TEST_P(Models, AFeatureKnownInAdvanceIsUsed) {
  // Sales follow a random price. The last `blank` steps have a price alone.
  const std::vector<float> prices = random_floats(1206, 1);
  const auto shop = [&](int steps, int blank) {
    std::vector<float> values;
    for (int i = 0; i < 3 * steps; ++i)
      values.insert(values.end(), {prices[i], i % 7 < 3 ? NAN : 1.0F * (i % 7),
                                   i < 3 * (steps - blank) ? 10 - 4 * prices[i] : NAN});
    Dataset dataset = series_of(std::vector<float>(3), {Snapshot(3, {})});
    dataset.features = {"price", "other", "sales"};
    dataset.sequences[0].readings = {steps, 3, 3, values};
    return dataset;
  };
  TrainOptions options = small("default", {}, 10);
  options.targets = {"sales"};
  options.known = {"price"};
  const TrainedModel model = train(shop(400, 0), options).model;
  const Evaluation scores = evaluate(model, shop(400, 0), {on()}, Detail::by_node);
  EXPECT_LT(scores.model.overall().mae().value_or(NAN), 0.3);
  EXPECT_EQ(scores.features.size(), 1);
  EXPECT_TRUE(mentions(scores.verdict(), {"beats every baseline"}));

  const Dataset future = forecast(model, shop(402, 4), {4}, {on({2, 1})});
  EXPECT_EQ(future.features, std::vector<std::string>{"sales"});
  EXPECT_EQ(future.sequences[0].start, 398);
  const std::vector<float> sales = future.sequences[0].readings.read_all();
  ASSERT_EQ(sales.size(), 12);
  for (int i = 0; i < 12; ++i) EXPECT_NEAR(sales[i], 10 - 4 * prices[3 * 398 + i], 1) << i;
  EXPECT_TRUE(refuses([&] { std::ignore = forecast(model, shop(400, 1), {}, {on()}); },
                      {"price", "2 step(s)", "has 1"}));
  Dataset unpriced = shop(402, 4);
  std::vector<float> values = unpriced.sequences[0].readings.read_all();
  std::string told;
  const auto without_price = [&](int node) {
    values[(399 * 3 + node) * 3] = NAN;
    unpriced.sequences[0].readings = {402, 3, 3, values};
    const auto keep = [&](const std::string& sentence) { told += sentence; };
    std::ignore = forecast(model, unpriced, {}, {.launch = on({2, 1}), .tell = keep});
  };
  without_price(0);
  without_price(2);
  EXPECT_TRUE(mentions(told, {"1 node(s) lack", "2 node(s) lack"}));
  EXPECT_TRUE(refuses([&] { without_price(1); }, {"price", "has 1"}));
  options.targets = {"sale"};
  EXPECT_TRUE(refuses([&] { std::ignore = train(shop(400, 0), options); }, {"'sale'", "sales"}));
}

TEST_P(Models, BaselinesHaveTheirValuesAndMayWin) {
  // Four steps a day: 0, 10, 20 and 30, plus 1 for each day. Days 0 to 6 are for training.
  std::vector<float> values;
  for (int day = 0; day < 10; ++day) {
    for (const float usual : {0.0F, 10.0F, 20.0F, 30.0F})
      values.push_back(usual + static_cast<float>(day));
  }
  Dataset dataset = series_of(values, {Snapshot(1, {})});
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day / 4};
  TrainOptions options = small("tgcn");
  options.model.size = {2, 1};
  const Evaluation scores = evaluate(train(dataset, options).model, dataset, {on()});
  EXPECT_EQ(scores.baseline("seasonal_naive").overall().mae(), 1);
  EXPECT_EQ(scores.baseline("historical_average").overall().mae(), 5.5);
  EXPECT_TRUE(mentions(scores.verdict(), {"seasonal naive baseline wins"}));
}

TEST_P(Models, BaselinesFollowTheClocksOfATimeZone) {
  // The hour on Berlin's clocks, for 20 days. They went forward at step 17 * 24 + 1, in the test
  // part.
  std::vector<float> hours(20 * 24);
  for (int step = 0; step < 20 * 24; ++step)
    hours[step] = static_cast<float>((step + (step > 17 * 24 ? 2 : 1)) % 24);
  Dataset dataset = series_of(hours, {Snapshot(1, {})});
  dataset.cadence = {Clock::utc, Spacing::fixed, microseconds_a_day / 24, "Europe/Berlin"};
  dataset.sequences[0].start = 19'796 * microseconds_a_day;  // 2024-03-14
  const Evaluation scores = evaluate(train(dataset, small("tgcn")).model, dataset, {on()});
  EXPECT_EQ(scores.baseline("historical_average").overall().mae(), 0);
  // The one miss is the hour that the day before did not have.
  EXPECT_EQ(scores.baseline("seasonal_naive").by_horizon[0].absolute, 1);
}

TEST_P(Models, SeveralTargetsAreScoredApartAndUnreadNodesAreNamed) {
  std::vector<float> values;
  for (int step = 0; step < 40; ++step)
    values.insert(values.end(), {1.0F * step, 100.0F * step, NAN, NAN});
  Dataset dataset = series_of(std::vector<float>(2), {Snapshot(2, {})});
  dataset.features = {"small", "large"};
  dataset.sequences[0].node_ids = {"live", "dead"};
  dataset.sequences[0].readings = {40, 2, 2, values};
  const TrainedModel model = train(dataset, small("dcrnn")).model;
  const Evaluation scores = evaluate(model, dataset, {on({2, 1})});
  EXPECT_EQ(scores.by_target.at(0).errors.at(1).mae(), 1.5);
  EXPECT_EQ(scores.by_target.at(1).errors.at(1).mae(), 150);
  EXPECT_TRUE(mentions(scores.verdict(), {"small: The", "large: The"}));

  std::string told;
  const JobOptions job{.launch = on({2, 2}),
                       .tell = [&](const std::string& text) { told += text; }};
  std::ignore = forecast(model, dataset, {}, job);
  EXPECT_TRUE(mentions(told, {"1 node(s) have no usable reading", "dead"}));
  dataset.sequences[0].readings = {40, 2, 2, std::vector<float>(160, NAN)};
  EXPECT_TRUE(refuses([&] { std::ignore = forecast(model, dataset, {}, job); }, {"no reading"}));
}

}  // namespace
}  // namespace halograph::test
