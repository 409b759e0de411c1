#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

using Exported = std::vector<Prediction>;

class Backtesting : public OnDevices {
 protected:
  /// With intervals, seasonal lags, two targets and each kind of member.
  static TrainOptions full(const std::string& name = "default", Grid grid = {}) {
    TrainOptions options = brief(name, on(grid), 1);
    options.model.quantiles = {0.1, 0.9};
    options.model.season = {10};
    if (name == "default") options.model.members = 3;
    return options;
  }

  /// From step `first` on, the readings are others: larger, negative, missing or absurd.
  static Dataset gappy(int first = INT32_MAX) {
    const auto edit = [first](int step, int node, double value) -> double {
      if (step >= first) return std::array{1e3 * value, -value, std::nan(""), 1e9}.at(node);
      return (step * 7 + node * 3) % 11 < 2 ? NAN : value;
    };
    return waves(
        {edit, [&](int step, int node, double value) { return edit(step, 3 - node, 2 * value); }},
        150);
  }

  static Exported exported(const TrainedModel& model, const Dataset& dataset, const JobOptions& job,
                           Evaluation* scores = nullptr) {
    Exported all;
    const Evaluation found = evaluate(model, dataset, job, Detail::totals,
                                      {.take = [&](const Prediction& one) { all.push_back(one); }});
    if (scores != nullptr) *scores = found;
    return all;
  }

  static Exported backtested(const Dataset& dataset, const TrainOptions& options, int folds,
                             Evaluation* scores = nullptr) {
    Exported all;
    const Backtest found =
        backtest(dataset, {options, folds, Detail::by_node, {.take = [&](const Prediction& one) {
                             all.push_back(one);
                           }}});
    if (scores != nullptr) *scores = found.evaluation;
    return all;
  }

  static Values values_until(const Exported& all, std::int64_t origin = INT64_MAX) {
    Values values;
    for (const Prediction& one : all) {
      if (one.origin <= origin) values.insert(values.end(), one.values.begin(), one.values.end());
    }
    return values;
  }

  /// The count, the MAE and the coverage, from the predictions alone.
  static Values rescored(const Exported& all, std::size_t targets) {
    Values sums(3);
    for (const Prediction& one : all) {
      for (std::size_t i = 0; i < one.truth.size(); ++i) {
        if (std::isnan(one.truth[i])) continue;
        const double* own = &one.values[i / targets * 3 * targets + i % targets];
        sums[0] += 1;
        sums[1] += std::abs(*own - one.truth[i]);
        sums[2] += one.truth[i] >= own[targets] && one.truth[i] <= own[2 * targets] ? 1 : 0;
      }
    }
    return {sums[0], sums[1] / sums[0], sums[2] / sums[0]};
  }

  static void expect_scores(const Exported& all, const Evaluation& scores, std::size_t targets) {
    const Values found = rescored(all, targets);
    EXPECT_EQ(found[0], scores.model.overall().count);
    EXPECT_NEAR(found[1], scores.model.overall().mae().value(), 1e-9);
    EXPECT_NEAR(found[2], scores.coverage().value(), 1e-12);
  }

  const Folder folder;
};
HALOGRAPH_TEST_ON(Backtesting, "cpu", "gpu");

TEST_P(Backtesting, ASplitIsStoredAndFollowed) {
  Dataset dataset = waves({unchanged}, 100);
  const Dataset longer = waves({unchanged}, 200);
  for (const auto& [first, second, in_longer] :
       {std::tuple("0.5", "0.1", "120"), std::tuple("50", "60", "60")}) {
    dataset.split = read_split(dataset.cadence, first, second);
    save_model(train(dataset, brief("dcrnn", on(), 1)).model, folder / "model.h5");
    const TrainedModel model = load_model(folder / "model.h5");
    EXPECT_EQ(model.run.trained_until, 50);
    EXPECT_EQ(evaluate(model, waves({unchanged}, 100), {on()}).from, "60");
    EXPECT_EQ(evaluate(model, longer, {on()}).from, in_longer);
  }
  dataset.split = {0.9, 0.2};
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, full()); }, {"`split`", "at most 1"}));
  dataset.split = {.times = {{60, 50}}};
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, full()); }, {"`split`", "order"}));
}

TEST(Cuts, TimesAreReadOnTheDatasClock) {
  const Cadence local{Clock::local, Spacing::fixed, microseconds_a_day};
  const Cadence berlin{Clock::utc, Spacing::fixed, microseconds_a_day, "Europe/Berlin"};
  const auto again = [](const Cadence& cadence, const char* text) {
    return cadence.format(read_time(cadence, text));
  };
  EXPECT_EQ(again(local, "2024-03-01"), "2024-03-01T00:00:00");
  EXPECT_EQ(again(local, "2024-03-01 08:30"), "2024-03-01T08:30:00");
  EXPECT_EQ(again(berlin, "2024-07-01T08:30"), "2024-07-01T08:30:00+02:00");
  EXPECT_EQ(again(berlin, "2024-07-01T08:30:00Z"), "2024-07-01T10:30:00+02:00");
  EXPECT_TRUE(refuses([&] { again(local, "2024-03-01T08:30+01:00"); }, {"offset"}));
  EXPECT_TRUE(refuses([&] { again(local, "2024-02-30"); }, {"not a time"}));
  EXPECT_TRUE(refuses([&] { again(Cadence(), "2024-03-01"); }, {"step number"}));
  EXPECT_EQ(read_split(Cadence(), "1", "0"), (Split{1, 0}));
}

TEST_P(Backtesting, ExportedPredictionsGiveTheScoresOnAnyGrid) {
  for (const auto& [dataset, carry] :
       {std::pair(gappy(), false), std::pair(gappy(), true),
        std::pair(changing_series(90, 5), false), std::pair(independent_series(20), false)}) {
    TrainOptions options = full("dcrnn");
    options.model.carry_state = carry;
    const TrainedModel model = train(dataset, options).model;
    Evaluation scores;
    const Exported one = exported(model, dataset, {on()}, &scores);
    expect_scores(one, scores, dataset.features.size());
    const Exported four = exported(model, dataset, {on({2, 2}), {}, carry ? 0 : 5}, &scores);
    expect_scores(four, scores, dataset.features.size());
    EXPECT_TRUE(agree(values_until(four), values_until(one)));
  }
}

TEST_P(Backtesting, IdleNodesAreExportedToo) {
  ListedReadings lists;
  std::vector<float> values;
  for (int step = 0; step < 120; ++step) {
    if (step % 20 < 9) {
      lists.nodes.push_back(NodeId{step / 4 % 12});
      values.push_back(static_cast<float>(1 + step % 3));
    }
    lists.offsets.push_back(std::ssize(values));
  }
  lists.values = values;
  Dataset dataset = series_of(std::vector<float>(12), {random_graph(12, 20, 1)});
  dataset.sequences[0].readings = Readings::from_lists(12, 1, lists, 0);
  const TrainedModel model = train(dataset, full("dcrnn")).model;
  ASSERT_TRUE(model.settings.idle);
  Evaluation scores;
  const Exported all = exported(model, dataset, {on({2, 1})}, &scores);
  ASSERT_EQ(all.size(), 22);
  for (std::size_t i = 0; i < all.size(); ++i) EXPECT_EQ(all[i].origin, 96 + i);
  expect_scores(all, scores, 1);
  expect_scores(backtested(dataset, full("dcrnn"), 2, &scores), scores, 1);
}

TEST_P(Backtesting, NoLaterReadingChangesAnExportedPrediction) {
  for (const bool carry : {false, true}) {
    TrainOptions options = full();
    options.model.carry_state = carry;
    const TrainedModel model = train(gappy(), options).model;
    const Exported before = exported(model, gappy(), {on()});
    for (const int origin : {120, 127, 128, 140}) {
      const Exported after = exported(model, gappy(origin), {on()});
      EXPECT_TRUE(agree(values_until(after, origin), values_until(before, origin), 0)) << origin;
      EXPECT_TRUE(differ(values_until(after, origin + 2), values_until(before, origin + 2), 0));
    }
  }
}

TEST_P(Backtesting, NorDoesOneInABacktest) {
  const Exported before = backtested(gappy(), full(), 2);
  // The second fold starts at 134.
  for (const int origin : {120, 133, 134}) {
    const Exported after = backtested(gappy(origin), full(), 2);
    EXPECT_TRUE(agree(values_until(after, origin), values_until(before, origin), 0)) << origin;
    EXPECT_TRUE(differ(values_until(after), values_until(before), 0));
  }
}

TEST_P(Backtesting, FoldsCoverWhatEvaluateScores) {
  const Dataset dataset = gappy();
  Evaluation plain;
  const Exported once = exported(train(dataset, full()).model, dataset, full().job, &plain);
  EXPECT_TRUE(agree(values_until(backtested(dataset, full(), 1)), values_until(once), 0));

  Evaluation scores;
  const Exported thrice = backtested(dataset, full(), 3, &scores);
  expect_scores(thrice, scores, 2);
  ASSERT_EQ(scores.folds.size(), 3);
  EXPECT_EQ(scores.folds[1].from, "129");
  EXPECT_TRUE(
      agree(scores_of(scores.baseline("last_value")), scores_of(plain.baseline("last_value"))));
  EXPECT_TRUE(agree(values_until(thrice, 128), values_until(once, 128)));
  EXPECT_TRUE(differ(values_until(thrice, 129), values_until(once, 129)));
  double error = 0;
  for (const NodeScore& node : scores.features[1].nodes)
    error += node.mae * static_cast<double>(node.count);
  EXPECT_NEAR(error, scores.by_target[1].errors[0].absolute, 1e-6);
  EXPECT_TRUE(agree(values_until(backtested(dataset, full("default", {2, 2}), 3)),
                    values_until(thrice), 1e-4));
  EXPECT_TRUE(refuses([&] { backtested(dataset, full(), 29); }, {"`folds`", "1 to 28"}));
  EXPECT_TRUE(refuses([&] { backtested(independent_series(20), full(), 2); }, {"one series"}));
}

TEST_P(Backtesting, AForecastAsOfATimeIsTheOneThatWasScored) {
  for (const std::vector<std::string>& known : {std::vector<std::string>(), {"b"}}) {
    TrainOptions options = full();
    options.known = known;
    const Dataset dataset = gappy();
    const TrainedModel model = train(dataset, options).model;
    const Exported all = exported(model, dataset, {on()});
    for (const std::size_t i : {0, 13, 27}) {
      const Dataset future = forecast(model, dataset, {}, {on({2, 1})}, all[i].origin);
      EXPECT_EQ(future.sequences[0].start, all[i].origin);
      EXPECT_TRUE(agree(values_of(future), all[i].values)) << i;
    }
    EXPECT_TRUE(refuses([&] { std::ignore = forecast(model, dataset, {}, {on()}, 151); },
                        {"`origin`", "150"}));
  }
}

TEST_P(Backtesting, TheTableHasARowForEachOriginStepAndNode) {
  const Dataset dataset = gappy();
  const TrainedModel model = train(dataset, full("dcrnn")).model;
  std::ignore = evaluate(model, dataset, {on()}, Detail::totals, {folder / "all.csv"});
  const std::string table = read_file(folder / "all.csv");
  EXPECT_TRUE(table.starts_with(
      "origin,time,node,step,a,a_true,b,b_true,a_q0.1,b_q0.1,a_q0.9,b_q0.9\n120,120,n0,1,"));
  EXPECT_TRUE(mentions(table, {"\n147,149,n3,3,"}));
  EXPECT_EQ(std::ranges::count(table, '\n'), 1 + 28 * 3 * 4);
}

}  // namespace
}  // namespace halograph::test
