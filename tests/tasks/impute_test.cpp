#include <algorithm>
#include <cmath>
#include <random>

#include <halograph/tasks/impute/impute.hpp>

#include "tasks/task_test.hpp"

namespace halograph::test {
namespace {

constexpr int sensors = 5;

Snapshot ring(int hop) {
  std::vector<Edge> edges;
  edges.reserve(sensors);
  for (int node = 0; node < sensors; ++node)
    edges.push_back({NodeId{node}, NodeId{(node + hop) % sensors}});
  return {sensors, edges};
}

/// All nodes share one noise, so neighbours tell what interpolation cannot. A tenth is missing.
Sequence noise(int steps, unsigned seed, double level = 50) {
  std::mt19937 random(seed);
  std::vector<double> values;
  for (int step = 0; step < steps; ++step) {
    const auto shared = static_cast<double>(random() % 100) / 8;
    for (int node = 0; node < sensors; ++node)
      values.push_back(random() % 10 == 0 ? NAN : level + node + shared);
  }
  return {.node_ids = {"a", "b", "c", "d", "e"},
          .readings = {steps, sensors, 1, values},
          .graphs = {ring(1)}};
}

Dataset series(int steps = 60, double level = 50) {
  return {.features = {"level"}, .sequences = {noise(steps, 1, level)}};
}

Dataset with_readings(Dataset dataset, const std::function<void(std::vector<double>&)>& change) {
  Readings& readings = dataset.sequences[0].readings;
  std::vector<double> values = readings.read_all<double>();
  change(values);
  readings = {readings.steps(), sensors, 1, values};
  return dataset;
}

/// Node e is absent from step 7.
Dataset changing() {
  Dataset dataset = with_readings(series(), [](auto& values) { values[7 * sensors + 4] = NAN; });
  dataset.sequences[0].graphs.clear();
  for (int step = 0; step < 60; ++step) {
    const Snapshot graph = ring(1 + step % 3);
    dataset.sequences[0].graphs.push_back(step == 7 ? graph.with_present({1, 1, 1, 1, 0}) : graph);
  }
  return dataset;
}

Dataset ragged() {
  Dataset dataset{.features = {"level"}, .independent = true};
  for (int i = 0; i < 10; ++i)
    dataset.sequences.emplace_back(noise(2 + 3 * i % 7, i)).name = std::to_string(i);
  return dataset;
}

Values readings_of(const Dataset& dataset) {
  Values all;
  for (const Sequence& sequence : dataset.sequences) {
    for (const double value : sequence.readings.read_all<double>())
      all.push_back(std::isnan(value) ? -1 : value);
  }
  return all;
}

class Imputation : public TaskTest {
 protected:
  static ImputerOptions small(Grid grid = {}) {
    return {
        {.window = 4, .hidden = 4}, {.epochs = 2}, {.launch = exactly_on(grid), .batch_size = 7}};
  }
};
HALOGRAPH_TEST_ON(Imputation, "cpu", "gpu");

TEST_P(Imputation, BeatsInterpolationWithFusedCells) {
  const Dataset dataset = series(120);
  const JobOptions job{.launch = fused_on(), .batch_size = 8};
  const ImputerTraining run = train_imputer(
      dataset, {{.window = 4, .hidden = 16}, {.epochs = 6, .learning_rate = 0.02}, job});
  EXPECT_TRUE(run.fit.path.starts_with("fused")) << run.fit.path;
  for (const GapScores& scores : evaluate(run.model, dataset, job))
    EXPECT_LT(scores.all.model.absolute, scores.all.interpolation.absolute / 2) << scores.gaps;
}

TEST_P(Imputation, AGridEqualsOneRank) {
  for (const Dataset& dataset : {series(), changing(), ragged()}) {
    const Imputer one = train_imputer(dataset, small()).model;
    const Imputer four = train_imputer(dataset, small({2, 2})).model;
    EXPECT_TRUE(
        agree(values_of(four.trained.weights), values_of(one.trained.weights), tolerance()));
    const JobOptions lone_windows{.launch = on({2, 2}), .batch_size = 3};
    EXPECT_TRUE(agree(readings_of(impute(one, dataset, lone_windows)),
                      readings_of(impute(one, dataset, {on()}))));
  }
}

TEST_P(Imputation, KeepsReadingsAndFillsAllButAbsentNodes) {
  for (const Dataset& dataset : {series(60, 1e9 + 0.1), changing(), ragged()}) {
    const Values given = readings_of(dataset);
    const Values filled =
        readings_of(impute(train_imputer(dataset, small()).model, dataset, {on()}));
    ASSERT_EQ(filled.size(), given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      const bool absent = dataset.sequences[0].graphs.size() > 1 && i == 7 * sensors + 4;
      if (given[i] >= 0 || absent)
        EXPECT_EQ(filled[i], given[i]);
      else
        EXPECT_NEAR(filled[i], std::ranges::max(given), 20);
    }
  }
}

TEST_P(Imputation, FillsEachFeatureInItsOwnUnitsAndInTheDatasOrder) {
  Dataset dataset = series();
  const Values first = dataset.sequences[0].readings.read_all<double>();
  const Values second = noise(60, 2, -5000).readings.read_all<double>();
  Values both;
  for (std::size_t i = 0; i < first.size(); ++i) both.insert(both.end(), {first[i], second[i]});
  dataset.features = {"level", "depth"};
  dataset.sequences[0].readings = {60, sensors, 2, both};
  const Imputer model = train_imputer(dataset, small({2, 1})).model;
  const Dataset filled = impute(model, with_features(dataset, {"depth", "level"}), {on()});
  EXPECT_EQ(filled.features[0], "depth");
  const Values values = readings_of(filled);
  for (std::size_t i = 0; i < values.size(); ++i)
    ASSERT_NEAR(values[i], i % 2 == 0 ? -4992 : 58, 15);
  const GapScores scores = evaluate(model, dataset, {on()})[0];
  EXPECT_EQ(scores.features[0].model.count + scores.features[1].model.count,
            scores.all.model.count);
  EXPECT_LT(scores.features[1].model.mae().value_or(NAN), 8);
}

TEST_P(Imputation, FillsALateOrANewNodeInItsOwnUnits) {
  const Dataset dataset = with_readings(series(100), [](auto& values) {
    for (int step = 0; step < 100; ++step) values[step * sensors] *= step < 80 ? NAN : 1e-3;
  });
  ImputerOptions options = small();
  options.trainer.learning_rate = 0.02;
  const Imputer model = train_imputer(dataset, options).model;
  Dataset renamed = dataset;
  renamed.sequences[0].node_ids[0] = "new";
  // This one knows the node, at a thousand times the size.
  const Imputer before = train_imputer(series(100), options).model;
  for (const Dataset& filled : {impute(model, dataset, {on()}), impute(model, renamed, {on()}),
                                impute(before, dataset, {on()})}) {
    const Values values = readings_of(filled);
    for (int step = 0; step < 100; ++step) ASSERT_NEAR(values[step * sensors], 0.056, 0.015);
  }
}

TEST_P(Imputation, TrustsItselfOnALateNodeAsFarAsThatNodeBearsOut) {
  ImputerOptions options = small();
  options.trainer.epochs = 12;
  options.trainer.learning_rate = 0.02;
  const auto late = [](bool follows_the_others) {
    return with_readings(series(200), [=](auto& values) {
      for (int step = 0; step < 200; ++step) {
        double& own = values[step * sensors];
        own = step < 160 ? NAN : follows_the_others ? own : 50 + 4 * std::sin(step / 4.0);
      }
    });
  };
  const Imputer model = train_imputer(late(true), options).model;
  const auto ratio = [&](const Dataset& truth) {
    const Dataset given = with_readings(truth, [](auto& values) {
      for (int step = 162; step < 200; step += 5) values[step * sensors] = NAN;
    });
    const GapScores scores = evaluate_against(model, given, truth, {on()});
    return scores.all.model.mae().value_or(NAN) / scores.all.interpolation.mae().value_or(NAN);
  };
  EXPECT_LT(ratio(late(false)), 1.1);
  EXPECT_LT(ratio(late(true)), 0.8);
}

TEST_P(Imputation, ANodeAtANewLevelIsFilledThereAndHarmsNoOther) {
  const Imputer model = train_imputer(series(200), small()).model;
  const auto errors = [&](double gain, double shift) {
    const Dataset truth = with_readings(series(200), [=](auto& values) {
      for (int step = 0; step < 200; ++step)
        values[step * sensors] = gain * values[step * sensors] + shift;
    });
    const Dataset given = with_readings(truth, [](auto& values) {
      for (int cell = 160 * sensors; cell < 200 * sensors; cell += 7) values[cell] = NAN;
    });
    return evaluate_against(model, given, truth, {on()}).all.model.mae().value_or(NAN);
  };
  const double usual = errors(1, 0);
  for (const double shift : {1e5, -200.0}) EXPECT_LT(errors(1, shift), 1.05 * usual) << shift;
  EXPECT_LT(errors(0, 5), usual);
}

TEST_P(Imputation, KeepsAFaultsCodeButDoesNotReadIt) {
  const auto with = [](double code) {
    return with_readings(series(), [=](auto& values) {
      for (int step = 20; step < 25; ++step) values[step * sensors] = step < 22 ? code : NAN;
    });
  };
  const Imputer model = train_imputer(with(NAN), small()).model;
  Values expected = readings_of(impute(model, with(NAN), {on()}));
  for (const double code : {65535.0, -9999.0, 1234567.0}) {
    EXPECT_TRUE(train_imputer(with(code), small()).model.trained.weights == model.trained.weights);
    expected[20 * sensors] = expected[21 * sensors] = code;
    EXPECT_EQ(readings_of(impute(model, with(code), {on()})), expected);
  }
  // What is scored is what was filled, and a true value counts however far off it is.
  EXPECT_EQ(evaluate_against(model, with(9999), series(), {on()}).all.model.count, 3);
  EXPECT_GT(evaluate_against(model, with(NAN), with(9999), {on()}).all.model.absolute, 19'000);
}

TEST_P(Imputation, TrainingReadsNothingPastItsPart) {
  ImputerOptions options = small();
  options.trainer.epochs = 1;
  const Dataset other = with_readings(
      series(), [](auto& values) { std::fill(values.begin() + 42 * sensors, values.end(), 7); });
  EXPECT_TRUE(train_imputer(series(), options).model.trained.weights ==
              train_imputer(other, options).model.trained.weights);
}

TEST_P(Imputation, ScoresAgainstTrueValuesAtTheirOwnTimes) {
  const Dataset given = with_readings(series(), [](auto& values) {
    for (int step = 0; step < 4; ++step)
      values[(50 + step) * sensors] = step == 0 ? 50 : (step == 3 ? 56 : NAN);
  });
  const Dataset truth{.features = {"level"},
                      .sequences = {{.node_ids = {"a"},
                                     .start = 50,
                                     .readings = {3, 1, 1, Values{0, 53, 58}},
                                     .graphs = {Snapshot(1, {})}}}};
  const Imputer model = train_imputer(given, small()).model;
  const GapScores scores = evaluate_against(model, given, truth, {on()});
  const Values filled = readings_of(impute(model, given, {on()}));
  EXPECT_EQ(scores.all.model.count, 2);
  EXPECT_NEAR(scores.all.interpolation.absolute, 1 + 4, 1e-4);
  EXPECT_NEAR(scores.all.model.absolute,
              std::abs(filled[51 * sensors] - 53) + std::abs(filled[52 * sensors] - 58), 1e-4);
  EXPECT_TRUE(refuses([&] { std::ignore = evaluate_against(model, given, given, {on()}); },
                      {"no reading that the data lacks"}));
}

TEST_P(Imputation, ResumesToTheSameBitsAndLoads) {
  ImputerOptions options = small();
  options.job.launch = on();
  const Imputer whole = train_imputer(series(), options).model;
  options.trainer = {.epochs = 2, .output = folder / "model.h5", .resume = true};
  EXPECT_THROW(std::ignore = train_imputer(
                   series(), {options.model, stopping_after(7, options.trainer), options.job}),
               FitStopped);
  EXPECT_TRUE(
      refuses([&] { std::ignore = train_imputer(series(61), options); }, {"cannot resume"}));
  EXPECT_EQ(train_imputer(series(), options).fit.resumed_from, 7);
  const Imputer loaded = load_imputer(folder / "model.h5");
  EXPECT_TRUE(loaded.trained.weights == whole.trained.weights);
  EXPECT_EQ(readings_of(impute(loaded, series(), {on()})),
            readings_of(impute(whole, series(), {on()})));
}

TEST_P(Imputation, MatchesNodesByIdAndNamesMistakes) {
  const Imputer model = train_imputer(series(), small()).model;
  Dataset turned = series();
  Sequence& own = turned.sequences[0];
  own.node_ids = {"b", "c", "d", "e", "a"};
  own.readings =
      own.readings.with_node_order({NodeId{1}, NodeId{2}, NodeId{3}, NodeId{4}, NodeId{0}});
  Values expected = readings_of(impute(model, series(), {on()}));
  for (auto step = expected.begin(); step != expected.end(); step += sensors)
    std::rotate(step, step + 1, step + sensors);
  EXPECT_TRUE(agree(readings_of(impute(model, turned, {on()})), expected));
  own.node_ids[0] = "new";
  EXPECT_GT(std::ranges::min(readings_of(impute(model, turned, {on()}))), 40);

  EXPECT_TRUE(refuses([&] { std::ignore = evaluate(model, series(48), {on()}); },
                      {"trained or validated on"}));
  Dataset longer = series(100);
  longer.correlated_steps = 70;
  EXPECT_TRUE(refuses([&] { std::ignore = evaluate(model, longer, {on()}); },
                      {"first 70 steps", "--correlation-share 0.48"}));
  EXPECT_TRUE(
      refuses([&] { std::ignore = impute(model, ragged(), {on()}); }, {"independent sequences"}));
  EXPECT_TRUE(
      refuses([&] { std::ignore = train_imputer(series(), {{.window = 1}}); }, {"`window` is 1"}));
  const Dataset blank =
      with_readings(series(), [](auto& values) { std::fill_n(values.begin(), 42 * sensors, NAN); });
  EXPECT_TRUE(
      refuses([&] { std::ignore = train_imputer(blank, small()); }, {"'level' has no reading"}));
}

TEST_P(Imputation, WorksFromTheCommandLine) {
  std::string table = "time,a,b\n";
  for (int step = 0; step < 100; ++step)
    table += std::to_string(step) + (step == 5 ? ",," : ",0.1,") + std::to_string(step % 7) + "\n";
  folder.write("in.csv", table);
  folder.write("edges.csv", "source,target\na,b\n");
  const std::string where = " --devices " + on().devices;
  const std::string train =
      "halograph train data.h5 --task impute --window 4 --hidden 4 --epochs 1 -o m.h5" + where;
  const Exit exit =
      shell(folder, "halograph prepare --signals in.csv --edges edges.csv -o data.h5 && " + train +
                        " && halograph evaluate m.h5 data.h5 --json" + where +
                        " && halograph impute m.h5 in.csv -o out.csv" + where);
  EXPECT_TRUE(mentions(exit.out + exit.err, {"\"blocks\":{\"mae\"", "\"interpolation\"",
                                             "199 reading(s) as they were, and 1 gap(s)"}));
  EXPECT_TRUE(mentions(read_file(folder / "out.csv"),
                       {"time,node,", "\n4,a,0.1\n4,b,4\n5,a,", "\n99,b,1\n"}));
  folder.write("cents.csv", "time,a,b\n0,1002520.64,1\n1,,2\n2,1165660.27,0.1\n3,837920.81,4\n");
  EXPECT_TRUE(mentions(shell(folder, "halograph impute m.h5 cents.csv -o -" + where).out,
                       {"\n0,a,1002520.64\n", "\n2,a,1165660.27\n2,b,0.1\n3,a,837920.81\n"}));
  EXPECT_TRUE(
      mentions(shell(folder, train + " --horizon 2").err, {"--horizon is for forecasting"}));
  EXPECT_TRUE(
      mentions(shell(folder, "halograph forecast m.h5 data.h5 -o f.csv").err, {"task 'impute'"}));
}

}  // namespace
}  // namespace halograph::test
