#include <algorithm>
#include <numeric>

#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

/// A forecast is given only where it means something, and stays within what the data can be.
class Meaning : public OnDevices {
 protected:
  TrainedModel trained(const Dataset& dataset, const std::string& name = "dcrnn",
                       const std::vector<double>& quantiles = {}) {
    TrainOptions options = brief(name, on(), 1);
    options.model.quantiles = quantiles;
    options.job.tell = job().tell;
    return train(dataset, options).model;
  }

  JobOptions job(Grid grid = {}) {
    return {.launch = on(grid), .tell = [this](const std::string& line) { told += line + '\n'; }};
  }

  /// Also checks that a stream gives the same, and leaves the same values blank.
  Values next(const TrainedModel& model, const Dataset& dataset, int steps) {
    Values all = values_of(forecast(model, dataset, {steps}, job({2, 1})));
    Forecaster stream(model, {on().devices, Precision::fp32});
    push_all(stream, dataset);
    const auto marked = [](Values values) {
      std::ranges::replace_if(
          values, [](double value) { return std::isnan(value); }, -1);
      return values;
    };
    EXPECT_TRUE(agree(marked(stream.forecast(steps).values), marked(all)));
    return all;
  }

  static Dataset every(std::int64_t step, Dataset dataset) {
    dataset.cadence = {Clock::local, Spacing::fixed, step};
    // A Monday.
    dataset.sequences[0].start = 19'723 * microseconds_a_day;
    return dataset;
  }

  /// A letter for each step of node 0: `x` for a number, and `-` for a blank.
  static std::string pattern(const Values& values) {
    std::string text;
    for (std::size_t i = 0; i < values.size(); i += 4) text += std::isnan(values[i]) ? '-' : 'x';
    return text;
  }

  std::string told;
};
HALOGRAPH_TEST_ON(Meaning, "cpu", "gpu");

TEST_P(Meaning, CountsStayAboveZeroAndSharesBelowTheirCeiling) {
  const Dataset dataset = waves(
      {[](int /*step*/, int node, double x) {
        return std::array{std::max(x - 20, 0.0), std::min(x + 82, 100.0), -x / 100, x - 20}.at(
            node);
      }},
      96);
  for (const std::string name : {"default", "dcrnn"}) {
    const Values values = next(trained(dataset, name, {0.01, 0.99}), dataset, 30);
    std::array<Extent, 4> ranges{};
    for (std::size_t i = 0; i < values.size(); ++i) {
      ASSERT_TRUE(std::isfinite(values[i]));
      Extent& range = ranges.at(i / 3 % 4);
      range = {std::min(range.low, values[i]), std::max(range.high, values[i])};
    }
    EXPECT_EQ(ranges[0].low, 0);
    EXPECT_EQ(ranges[1].high, 100);
    EXPECT_EQ(ranges[2].high, 0);
    EXPECT_LT(ranges[3].low, 0);
  }
}

TEST_P(Meaning, GivenBoundsReplaceThoseOfTheReadingsAndAreSaved) {
  const Dataset dataset = waves({unchanged}, 60);
  TrainOptions options = brief("dcrnn", on(), 1);
  options.model.bounds = {19.5, 20.5};
  const Folder folder;
  save_model(train(dataset, options).model, folder / "m.h5");
  for (const double value : next(load_model(folder / "m.h5"), dataset, 6))
    EXPECT_NEAR(value, 20, 0.5);
  EXPECT_TRUE(
      refuses([&] { save_dataset(dataset, folder / "m.h5"); }, {"holds a halograph model"}));
  options.model.bounds = {0, 1};
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"wholly outside"}));
  options.model.bounds = {2, 1};
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"lower bound"}));
}

TEST_P(Meaning, ASilentNodeIsNamedAndOneThatHasEndedIsBlank) {
  // Both have been silent for 20 steps, and node 2 has come back from 30.
  const Dataset dataset = waves({[](int step, int node, double value) {
                                  const bool silent = (step >= 100 && node >= 2) ||
                                                      (node == 2 && step >= 20 && step < 50);
                                  return silent ? NAN : value;
                                }},
                                120);
  const Values values = next(trained(dataset), dataset, 5);
  for (std::size_t i = 0; i < values.size(); ++i) EXPECT_EQ(std::isnan(values[i]), i % 4 == 3);
  EXPECT_TRUE(mentions(told, {"are blank: n3.", "rest on older ones: n2."}));
}

TEST_P(Meaning, CodesAndTheCalendarAreNoTargets) {
  Dataset dataset = every(microseconds_a_day,
                          waves({[](int, int node, double) { return 47'001 + 2 * node; }, unchanged,
                                 [](int step, int, double) { return step < 31 ? 1 : 2; }},
                                59));
  dataset.features = {"fips", "cases", "month"};
  EXPECT_EQ(forecast(trained(dataset), dataset, {}, job()).features,
            std::vector<std::string>{"cases"});
  EXPECT_TRUE(mentions(told, {"within a node in the training part: fips", "the calendar: month"}));
}

TEST_P(Meaning, TimesThatNeverHaveReadingsGetNoForecast) {
  // It ends on a Friday.
  const Dataset weekdays =
      every(microseconds_a_day,
            waves({[](int step, int, double value) { return step % 7 < 5 ? value : NAN; }}, 54));
  const TrainedModel daily = trained(weekdays);
  EXPECT_EQ(pattern(next(daily, weekdays, 10)), "--xxxxx--x");
  EXPECT_TRUE(mentions(told, {"4 step(s) have no forecast"}));

  // It ends at closing time, so the usual forecast goes on to the next morning.
  const Dataset shop =
      every(microseconds_a_day / 24, waves({[](int step, int, double value) {
                                             return step % 24 >= 9 && step % 24 <= 16 ? value : NAN;
                                           }},
                                           4 * 24 + 17));
  EXPECT_EQ(pattern(values_of(forecast(trained(shop), shop, {}, job()))),
            std::string(16, '-') + "xxx");
}

TEST_P(Meaning, IntervalsWidenPastTheHorizon) {
  const Dataset dataset = waves({unchanged}, 60);
  const Values values = next(trained(dataset, "dcrnn", {0.1, 0.9}), dataset, 12);
  const auto width = [&](int step) { return values[step * 12 + 2] - values[step * 12 + 1]; };
  EXPECT_GT(width(5), 1.2 * width(2));
  EXPECT_GT(width(11), 1.2 * width(5));
}

TEST_P(Meaning, IntervalsHoldForSmallAndLargeStates) {
  HALOGRAPH_NEEDS_REAL_DATA();
  Notes notes;
  const Dataset flu = prepare({.signals = real_data("formats/state360.txt"),
                               .adjacency = real_data("formats/state-adj.txt")},
                              notes);
  const TrainedModel model =
      train(flu, {.model = {.name = "dcrnn", .hidden = 8, .quantiles = {0.1, 0.9}},
                  .epochs = 3,
                  .job = {on()}})
          .model;
  const Values truth = values_of(flu);
  const std::int64_t states = flu.nodes();
  Values covered(states);
  double each = 0;
  launch(on(), [&](Context& ctx) {
    const Windows windows(ctx, flu,
                          {.batch_size = 1, .scaler = model.scaler, .quantiles = {0.1, 0.9}});
    const auto network = make_model(windows.placement(), model.settings, 1);
    write_weights(*network, model.weights);
    const Predictor predict = predictor_of(*network);
    for (const Batch& batch : windows.in_order(Part::test)) {
      const Values found = windows.in_data_units(batch, predict(batch)[0]);
      for (std::int64_t i = 0; i < states * 12; ++i) {
        const std::int64_t state = number(windows.placement().nodes()[i / 12]);
        const double value = truth[(batch.plan.windows[0].origin() + i % 12) * states + state];
        const double* row = &found[i / 12 * 36 + i % 12];
        covered[state] += row[12] <= value && value <= row[24] ? 1 : 0;
      }
      each += 12;
    }
  });
  std::vector<int> by_size(states);
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::sort(by_size, {}, [&](int state) { return model.scaler.nodes[state].mean; });
  for (std::int64_t quarter = 0; quarter < 4; ++quarter) {
    const std::int64_t first = quarter * states / 4;
    const std::int64_t end = (quarter + 1) * states / 4;
    double share = 0;
    for (std::int64_t i = first; i < end; ++i)
      share += covered[by_size[i]] / each / static_cast<double>(end - first);
    EXPECT_NEAR(share, 0.8, 0.08) << quarter;
  }
}

TEST_P(Meaning, AnEvaluationSaysWhatItScoredAndOmitsWhatItCannot) {
  const Dataset dataset = every(microseconds_a_day / 96, waves({unchanged}, 40));
  const Evaluation scores = evaluate(trained(dataset), dataset, job());
  EXPECT_EQ(scores.scope(),
            "Scored 72 forecast(s) of the steps from 2024-01-01T08:00:00 to 2024-01-01T09:45:00.");
  EXPECT_TRUE(refuses([&] { std::ignore = scores.baseline("seasonal_naive"); }, {"no baseline"}));
}

TEST_P(Meaning, UndatedReadingsThatItTrainedOnAreNoTest) {
  const TrainedModel model = trained(waves({unchanged}, 200));
  EXPECT_TRUE(refuses(
      [&] {
        std::ignore = evaluate(model, waves({unchanged}, 100), job({2, 1}));
      },
      {"readings that the model has trained"}));
  EXPECT_GT(evaluate(model, waves({unchanged}, 260), job()).model.overall().count, 0);
}

TEST(Verdict, CallsATieATie) {
  const auto scores = [](double mae) { return Scores{{Errors{.count = 1, .absolute = mae}}}; };
  EXPECT_TRUE(
      mentions(Evaluation{scores(62.46), {{"last_value", scores(62.47)}}}.verdict(), {"tie"}));
  EXPECT_TRUE(
      mentions(Evaluation{scores(60), {{"last_value", scores(62.47)}}}.verdict(), {"beats"}));
}

}  // namespace
}  // namespace halograph::test
