#include <atomic>

#include "forecast/series.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class WindowModels : public OnDevices {
 protected:
  static TrainOptions small(const std::string& name, Grid grid = {}) {
    TrainOptions options{.model = {.name = name, .hidden = 4, .size = {4, 2}, .layers = 1},
                         .epochs = 2,
                         .job = {.launch = on(grid), .batch_size = 7}};
    if (name == "staeformer") options.model.options = {{"adaptive", 4}, {"feed_forward", 8}};
    return options;
  }

  static Dataset hourly(Dataset dataset) {
    dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day / 24};
    return dataset;
  }

  static Values losses_of(const TrainedModel& model) {
    Values losses;
    for (const auto& epoch : model.history)
      losses.insert(losses.end(), {epoch.training, epoch.validation});
    return losses;
  }

  const std::vector<std::string> names = {"graph-wavenet", "staeformer", "stgcn", "stid"};
  const Dataset fixed = hourly(series_of(random_floats(250, 1), {random_graph(5, 9, 1)}));
};
HALOGRAPH_TEST_ON(WindowModels, "cpu", "gpu");

TEST_P(WindowModels, TrainAlikeOnAnyGridWithTheirDropout) {
  for (const std::string& name : names) {
    for (const Dataset& dataset : {fixed, hourly(changing_series(36, 5))}) {
      EXPECT_TRUE(agree(losses_of(train(dataset, small(name, {2, 2})).model),
                        losses_of(train(dataset, small(name)).model)))
          << name;
    }
  }
}

TEST_P(WindowModels, OnlyRoundingPartsTheShardsOfATransformer) {
  if (GetParam() != "cpu") GTEST_SKIP() << "only the CPU has float64";
  // In float32 the rounding of a gradient that cancels can become a step of Adam's.
  const auto losses = [&](int shards) {
    TrainOptions options = small("staeformer");
    options.learning_rate = 0.01;
    options.job.launch = {
        .devices = shards == 1 ? "cpu" : "cpu,cpu", .shards = shards, .precision = Precision::fp64};
    return losses_of(train(hourly(changing_series(36, 5)), options).model);
  };
  EXPECT_TRUE(agree(losses(2), losses(1), 1e-8));
}

TEST_P(WindowModels, AShortSequenceIsForecastAlikeInAnyBatch) {
  const Dataset runs = independent_series(60);
  const TrainedModel model = train(runs, small("stgcn", {2, 2})).model;
  const auto scores = [&](Grid grid, int batch_size) {
    return scores_of(evaluate(model, runs, {on(grid), {}, batch_size}).model);
  };
  EXPECT_TRUE(agree(scores({2, 2}, 16), scores({}, 1)));
}

TEST_P(WindowModels, ResumeToTheSameBits) {
  const Folder folder;
  for (const std::string& name : names) {
    TrainOptions options = small(name);
    const TrainedModel whole = train(fixed, options).model;
    options.output = folder / (name + ".h5");
    options.resume = true;
    options.checkpoint_every = {};
    std::atomic<int> asked = 0;
    options.stop = [&] { return ++asked == 7; };
    EXPECT_TRUE(refuses([&] { std::ignore = train(fixed, options); }, {"stopped"})) << name;
    const TrainedModel resumed = train(fixed, options).model;
    EXPECT_TRUE(agree(losses_of(resumed), losses_of(whole), 0)) << name;
    for (std::size_t i = 0; i < whole.weights.size(); ++i)
      EXPECT_EQ(resumed.weights.at(i).values, whole.weights[i].values) << whole.weights[i].name;
  }
}

TEST_P(WindowModels, ReadWhatIsKnownInAdvance) {
  std::vector<float> values;
  for (const float price : random_floats(400, 1))
    values.insert(values.end(), {price, 10 - 4 * price});
  Dataset shop = series_of(std::vector<float>(2), {Snapshot(2, {})});
  shop.features = {"price", "sales"};
  shop.sequences[0].readings = {200, 2, 2, values};
  TrainOptions options = small("stgcn");
  options.known = {"price"};
  options.model.hidden = 16;
  options.epochs = 8;
  options.learning_rate = 0.01;
  // Without the price, no forecast has an error below 2.
  EXPECT_LT(evaluate(train(shop, options).model, shop, {on()}).model.overall().mae().value_or(NAN),
            0.7);
}

TEST_P(WindowModels, FitTheDataOrSayWhyNot) {
  EXPECT_EQ(train(fixed, small("stid")).model.settings.get<int>("day_slots"), 24);
  const auto refused = [](const Dataset& dataset, const TrainOptions& options,
                          const std::vector<std::string>& parts) {
    return refuses([&] { std::ignore = train(dataset, options); }, parts);
  };
  EXPECT_TRUE(refused(independent_series(40), small("stid"), {"stid", "independent"}));
  TrainOptions options = small("staeformer");
  options.model.carry_state = true;
  EXPECT_TRUE(refused(fixed, options, {"`carry_state`", "no state"}));
  options = small("staeformer");
  options.model.set("heads", 3);
  EXPECT_TRUE(refused(fixed, options, {"`heads`", "16"}));
}

}  // namespace
}  // namespace halograph::test
