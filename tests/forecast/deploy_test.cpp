#include "forecast/deployed.hpp"

namespace halograph::test {
namespace {

class Deploy : public Deployed {};
HALOGRAPH_TEST_ON(Deploy, "cpu", "gpu");

TEST_P(Deploy, ARefitLearnsWhatOnlyTheEndShows) {
  // The waves turn over every five steps, and from step 240 on every other step.
  const Edit faster = [](int step, int /*node*/, double value) {
    return step < 240 ? value : 20 + 3.0 * (step % 2);
  };
  const Dataset dataset = waves({faster});
  TrainOptions options = brief("dcrnn", on(), 9);
  options.model.quantiles = {0.1, 0.9};
  TrainedModel plain = train(dataset, options).model;
  options.refit = true;
  options.output = folder / "model.h5";
  std::ignore = train(dataset, options);
  EXPECT_FALSE(std::filesystem::exists(folder / "model.h5.first"));
  const TrainedModel refitted = load_model(options.output);
  EXPECT_NEAR(refitted.validation_mae().value(), plain.validation_mae().value(), 1e-9);
  EXPECT_TRUE(refuses([&] { mae(refitted, dataset); }, {"all before 300", "backtest"}));
  const Dataset later = waves({faster}, 340);
  plain.data.split = refitted.data.split;
  EXPECT_LT(mae(refitted, later), 0.7 * mae(plain, later));
  const auto stretch = [](const TrainedModel& model) {
    return std::ranges::find(model.weights, "stretch", &Weight::name)->values;
  };
  EXPECT_EQ(stretch(refitted), stretch(plain));
}

TEST_P(Deploy, ARefitResumesInEitherRun) {
  const Dataset dataset = waves({unchanged}, 120);
  TrainOptions options = brief("dcrnn", on(), 4);
  options.refit = true;
  options.output = folder / "whole.h5";
  const Training whole = train(dataset, options);
  ASSERT_EQ(whole.model.history.size(), 2);
  options.resume = true;
  for (const int stop_after : {2, 5}) {
    options.output = folder / (std::to_string(stop_after) + ".h5");
    int epochs = 0;
    options.progress = [&](const Progress& progress) { epochs += progress.loss ? 1 : 0; };
    options.stop = [&] { return epochs == stop_after; };
    EXPECT_THROW(std::ignore = train(dataset, options), Stopped);
    EXPECT_FALSE(std::filesystem::exists(options.output));
    options.stop = {};
    EXPECT_GT(train(dataset, options).resumed_from, 0);
    EXPECT_EQ(epochs, 6);
    EXPECT_EQ(read_file(options.output), read_file(folder / "whole.h5"));
    EXPECT_EQ(train(dataset, options).model.weights, whole.model.weights);
  }
  options.refit = false;
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"cannot resume"}));
}

TEST_P(Deploy, ARefitResumesBesideLastWeeksModel) {
  const Dataset dataset = waves({unchanged}, 120);
  TrainOptions options = brief("dcrnn", on(), 4);
  options.refit = true;
  const Training whole = train(dataset, options);
  options.output = folder / "model.h5";
  std::ignore = train(waves({unchanged}, 100), options);
  const std::string deployed = read_file(options.output);
  int epochs = 0;
  options.progress = [&](const Progress& progress) { epochs += progress.loss ? 1 : 0; };
  options.stop = [&] { return epochs == 2; };
  EXPECT_THROW(std::ignore = train(dataset, options), Stopped);
  EXPECT_EQ(read_file(options.output), deployed);
  options.stop = {};
  options.resume = true;
  EXPECT_EQ(train(dataset, options).model.weights, whole.model.weights);
  EXPECT_EQ(epochs, 6);
}

TEST_P(Deploy, AnAbandonedRefitDoesNotBlockTheNext) {
  TrainOptions options = brief("dcrnn", on(), 4);
  options.refit = true;
  options.output = folder / "model.h5";
  int left = 0;
  options.progress = [&](const Progress& progress) { left -= progress.loss ? 1 : 0; };
  options.stop = [&] { return left == 0; };
  for (const auto& [steps, epochs] : {std::pair(120, 5), {130, 2}}) {
    left = epochs;
    EXPECT_THROW(std::ignore = train(waves({unchanged}, steps), options), Stopped);
  }
  options.stop = {};
  options.resume = true;
  EXPECT_GT(train(waves({unchanged}, 130), options).resumed_from, 0);
}

TEST_P(Deploy, AWarmStartTellsFreshStepsFromOldOnesOfTheSameNumbers) {
  std::string told;
  const TrainOptions options{
      .epochs = 1,
      .job = {.launch = on(), .tell = [&](const std::string& said) { told += said; }},
      .from =
          std::make_shared<TrainedModel>(train(waves({unchanged}), brief("dcrnn", on(), 1)).model)};
  const Edit higher = [](int /*step*/, int /*node*/, double value) { return value + 1; };
  EXPECT_EQ(train(waves({higher}, 100), options).model.run.trained_until, 70);
  EXPECT_EQ(told.find("flatters"), std::string::npos);
  EXPECT_EQ(train(waves({unchanged}, 100), options).model.run.trained_until, 210);
  EXPECT_TRUE(mentions(told, {"flatters"}));
}

TEST_P(Deploy, AnOriginInTheValidationPartIsNoTest) {
  Dataset dataset = waves({unchanged}, 100);
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
  const TrainedModel model = train(dataset, brief("dcrnn", on(), 1)).model;
  for (const int day : {75, 80}) {
    std::string told;
    const JobOptions job{.launch = on(), .tell = [&](const std::string& said) { told += said; }};
    std::ignore = forecast(model, dataset, {}, job, day * microseconds_a_day);
    EXPECT_EQ(told.find("no test") != std::string::npos, day == 75) << told;
  }
}

TEST_P(Deploy, AKnownFeatureIsNotNeededAtClosedTimes) {
  const Edit weekdays = [](int step, int /*node*/, double value) {
    return step % 7 < 5 ? value : NAN;
  };
  Dataset dataset = waves({weekdays, weekdays}, 103);
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
  TrainOptions options = brief("dcrnn", on(), 1);
  options.known = {"b"};
  const TrainedModel model = train(dataset, options).model;
  // The second runs on past the end of the data.
  for (const int day : {95, 102}) {
    const Values next =
        values_of(forecast(model, dataset, {3}, {on({2, 1})}, day * microseconds_a_day));
    ASSERT_EQ(next.size(), 12);
    for (int i = 0; i < 12; ++i) EXPECT_EQ(std::isfinite(next[i]), i < 4) << day;
  }
  EXPECT_TRUE(refuses(
      [&] { std::ignore = forecast(model, dataset, {6}, {on()}, 102 * microseconds_a_day); },
      {"needs b"}));

  // A Monday's forecast starts on that day, and is the one that is scored.
  const std::int64_t monday = 98 * microseconds_a_day;
  Values scored;
  const auto keep = [&](const Prediction& one) {
    if (one.origin == monday) scored = one.values;
  };
  std::ignore = evaluate(model, dataset, {on()}, Detail::totals, {.take = keep});
  EXPECT_TRUE(agree(values_of(forecast(model, dataset, {}, {on()}, monday)), scored));

  options.model.size.horizon = 2;
  const Values after_friday = values_of(forecast(
      train(dataset, options).model, data_before(dataset, 96 * microseconds_a_day, 1), {}, {on()}));
  ASSERT_EQ(after_friday.size(), 16);
  for (int i = 0; i < 16; ++i) EXPECT_EQ(std::isfinite(after_friday[i]), i >= 8);
}

TEST_P(Deploy, AWarmStartKeepsWhatWasLearnedAndWhatWasSeen) {
  const Dataset old = ring({0, 1, 2, 3, 4, 5});
  const Dataset grown = ring({0, 1, 2, 3, 4, 5, 6});
  // Without seasons, since a rule on those needs no training.
  TrainOptions cold = brief("default", on(), 4);
  cold.model.season = {0};
  const auto earlier = std::make_shared<TrainedModel>(train(old, cold).model);
  TrainOptions options{.epochs = 1, .job = {on(), {}, 64}, .from = earlier};
  const TrainedModel warm = train(grown, options).model;
  EXPECT_EQ(warm.settings.hidden, 8);
  cold.epochs = 1;
  cold.job = options.job;
  EXPECT_LT(mae(warm, grown), 0.5 * mae(train(grown, cold).model, grown));
  options.job.launch = on({2, 2});
  EXPECT_TRUE(agree(ahead(train(grown, options).model, grown), ahead(warm, grown), 1e-4));

  Dataset early = old;
  early.split = {0.4, 0.1};
  const TrainedModel tainted = train(early, options).model;
  EXPECT_TRUE(refuses([&] { mae(tainted, old); }, {"trained or validated"}));
  options.model.hidden = 16;
  EXPECT_TRUE(refuses([&] { std::ignore = train(grown, options); }, {"`hidden`", "`from`"}));
}

TEST_P(Deploy, ABacktestFromAModelThatHasSeenItsFoldsIsRefusedBeforeAnyTraining) {
  Dataset dataset = waves({unchanged}, 100);
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
  const TrainOptions options{
      .job = {.launch = on(), .tell = [](const std::string& said) { ADD_FAILURE() << said; }},
      .from = std::make_shared<TrainedModel>(train(dataset, brief("dcrnn", on(), 1)).model)};
  dataset.split = {0.4, 0.1};
  EXPECT_TRUE(refuses([&] { std::ignore = backtest(dataset, {options, 2}); }, {"later `split`"}));
}

TEST_P(Deploy, MeansAddUpToTotalsWhereMediansFallShort) {
  const Values draws = random_values(4 * 1200, 9);
  const Dataset counts =
      waves({[&](int step, int node, double /*value*/) {
              const double mean = 0.7 + 0.4 * std::sin(2 * std::numbers::pi * step / 10);
              return std::floor(-mean * 2 * std::log((1 - draws[step * 4 + node]) / 2));
            }},
            1200);
  for (const LossKind loss : {LossKind::mae, LossKind::mse, LossKind::poisson}) {
    TrainOptions options = brief("dcrnn", on(), 4);
    options.job.batch_size = 32;
    options.model.loss = loss;
    options.model.quantiles = {0.5};
    save_model(train(counts, options).model, folder / "model.h5");
    double forecast = 0;
    double median = 0;
    double truth = 0;
    const auto add = [&](const Prediction& one) {
      for (std::size_t i = 0; i < one.truth.size(); ++i) {
        forecast += one.values[2 * i];
        median += one.values[2 * i + 1];
        truth += one.truth[i];
      }
    };
    std::ignore =
        evaluate(load_model(folder / "model.h5"), counts, {on()}, Detail::totals, {.take = add});
    EXPECT_LT(median, 0.7 * truth) << name_of(loss);
    if (loss != LossKind::mae) {
      EXPECT_NEAR(forecast / truth, 1, 0.1) << name_of(loss);
    }
  }
}

TEST_P(Deploy, OtherLossesAreTheSameOnAnyGrid) {
  const Dataset dataset = waves({unchanged}, 100);
  TrainOptions options = brief("dcrnn", on(), 1);
  for (const LossKind loss : {LossKind::mse, LossKind::poisson}) {
    options.model.loss = loss;
    options.job.launch = on();
    const TrainedModel one = train(dataset, options).model;
    options.job.launch = on({2, 2});
    EXPECT_TRUE(agree(ahead(train(dataset, options).model, dataset), ahead(one, dataset), 1e-4));
  }
  const Dataset below =
      waves({[](int /*step*/, int /*node*/, double value) { return value - 20; }});
  EXPECT_TRUE(refuses([&] { std::ignore = train(below, options); }, {"`loss`", "counts", "'a'"}));
}

TEST_P(Deploy, SensorsAreAddedAndRetired) {
  const Dataset old = ring({0, 1, 2, 3, 4, 6, 7, 8, 9, 10});
  const Dataset changed = ring({0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  for (const std::string name : {"default", "dcrnn", "agcrn"}) {
    const TrainedModel model = train(old, brief(name, on(), 3)).model;
    const auto before = maes(model, old);
    for (const auto& [id, error] : maes(model, changed))
      EXPECT_LT(error, id == "s5" ? 1.5 * before.at("s4") : 1.2 * before.at(id)) << name << id;
    ForecasterOptions options = device();
    options.node_ids = changed.sequences[0].node_ids;
    options.graph = changed.sequences[0].graphs[0];
    Forecaster stream(model, options);
    push_all(stream, changed);
    EXPECT_TRUE(agree(stream.forecast().values, ahead(model, changed, 3, {2, 1}))) << name;
  }
}

TEST_P(Deploy, ANewSensorHearsItsNeighboursAndMovesNoOtherForecast) {
  const Dataset old = data_before(ring({0, 1, 2, 4}), 80);
  // Its edges take the place of an old one.
  const Dataset grown = data_before(ring({0, 1, 2, 3, 4}), 80);
  // `[steps, 5 nodes, forecast and 2 quantiles]`, split into the new node's part and the rest.
  const auto part = [](const Values& all, bool of_new) {
    Values some;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if ((i / 3 % 5 == 3) == of_new) some.push_back(all[i]);
    }
    return some;
  };
  const auto exported = [](const TrainedModel& model, const Dataset& dataset, Grid grid) {
    Values all;
    const auto add = [&](const Prediction& one) {
      all.insert(all.end(), one.values.begin(), one.values.end());
    };
    std::ignore = evaluate(model, dataset, {on(grid)}, Detail::totals, {.take = add});
    return all;
  };
  for (const auto& [name, carry] :
       {std::pair("default", false), {"default", true}, {"agcrn", false}, {"evolvegcn-o", true}}) {
    SCOPED_TRACE(name);
    TrainOptions options = brief(name, on(), 1);
    options.model.hops = ModelSettings::unset;
    options.model.carry_state = carry;
    options.model.quantiles = {0.1, 0.9};
    const TrainedModel model = train(old, options).model;
    const Values next = ahead(model, grown, 7, {2, 2});
    EXPECT_TRUE(agree(part(next, false), ahead(model, old, 7)));
    EXPECT_TRUE(agree(part(exported(model, grown, {2, 2}), false), exported(model, old, {})));

    // After so little training, the last of these hardly heeds any input.
    Dataset alone = grown;
    alone.sequences[0].graphs = {Snapshot(5, {})};
    if (name != std::string("evolvegcn-o")) {
      EXPECT_TRUE(differ(part(ahead(model, alone, 7), true), part(next, true)));
    }

    ForecasterOptions serving = device();
    serving.node_ids = grown.sequences[0].node_ids;
    serving.graph = grown.sequences[0].graphs[0];
    Forecaster stream(model, serving);
    push_all(stream, grown);
    stream.save(folder / "stream.h5");
    Forecaster loaded(model, serving);
    loaded.load(folder / "stream.h5");
    EXPECT_TRUE(agree(loaded.forecast(7).values, next));
    EXPECT_TRUE(
        refuses([&] { loaded.push(80, Values(5, 20), Snapshot(5, {})); }, {"cannot change"}));
  }
}

TEST_P(Deploy, ATableMayLackASensorOrHaveANewOne) {
  const TrainedModel model = train(ring({0, 1, 2}), brief("default", on(), 1)).model;
  const auto read = [&](const std::string& header, const std::string& row) {
    std::string text = "time," + header + "\n";
    for (int step = 0; step < 8; ++step)
      text += std::to_string(step) + "," + row + std::to_string(step) + "\n";
    Notes notes;
    return load_data_for(model, folder.write("fresh.csv", text), notes);
  };
  std::string told;
  const JobOptions job{.launch = on(),
                       .tell = [&](const std::string& sentence) { told += sentence; }};
  const Dataset fewer = forecast(model, read("s2,s1", "20,2"), {}, job);
  EXPECT_EQ(fewer.sequences[0].node_ids, (std::vector<std::string>{"s1", "s2"}));
  const Dataset more = forecast(model, read("new,s0,s1,s2", "20,21,22,2"), {}, job);
  EXPECT_EQ(more.sequences[0].node_ids.back(), "new");
  EXPECT_TRUE(all_finite({{"fewer", values_of(fewer)}, {"more", values_of(more)}}));
  EXPECT_TRUE(mentions(told, {"not in the data: s0.", "neighbours: new."}));
  EXPECT_TRUE(refuses([&] { read("s1,s2,s3", "20,21,2"); }, {"'s0'", "'s3'", "prepare"}));
}

TEST_P(Deploy, AWideModelReadsTheLongTablesThatAreWritten) {
  const Dataset dataset = data_before(ring({0, 1, 2}), 60);
  const TrainedModel model = train(dataset, brief("dcrnn", on(), 1)).model;
  write_long_table(dataset, folder / "long.csv");
  Notes notes;
  EXPECT_TRUE(
      agree(ahead(model, load_data_for(model, folder / "long.csv", notes)), ahead(model, dataset)));
  const auto other = folder.write("other.csv", "time,node,speed\n0,s0,1\n");
  EXPECT_TRUE(refuses([&] { std::ignore = load_data_for(model, other, notes); }, {"node ids"}));
}

TEST_P(Deploy, EachNodesIntervalsStayCalibrated) {
  // After training, one node's noise doubles and another's halves.
  const Values noise = random_values(3 * 4 * 2000, 4);
  const Dataset whole =
      waves({[&](int step, int node, double /*value*/) {
              const double* three = &noise[3 * (step * 4 + node)];
              return 20 + (three[0] + three[1] + three[2]) *
                              (step < 400 ? 1 : std::array{2.0, 0.5, 1.0, 1.0}.at(node));
            }},
            2000);
  Dataset dataset = whole;
  dataset.split = {.times = {{300, 400}}};
  TrainOptions options = brief("dcrnn", on(), 3);
  options.model.quantiles = {0.1, 0.5, 0.9};
  TrainedModel model = train(dataset, options).model;
  const auto coverage = [&] {
    Values shares(4);
    const Evaluation scores = evaluate(model, whole, {on()}, Detail::by_node);
    for (const NodeScore& node : scores.features[0].nodes) shares[node.node] = node.coverage;
    return shares;
  };
  for (const double share : coverage()) EXPECT_NEAR(share, 0.8, 0.04);

  Forecaster stream(model, device());
  push_all(stream, data_before(whole, 601));
  stream.save(folder / "early.h5");
  Forecaster later(model, device());
  later.load(folder / "early.h5");
  const Values all = values_of(whole);
  for (int step = 601; step < 901; ++step) {
    later.push(step, Values(all.begin() + 4 * step, all.begin() + 4 * step + 4));
    if (step % 100 > 1) continue;
    EXPECT_TRUE(agree(later.forecast(5).values,
                      values_of(forecast(model, whole, {5}, {on({2, 2})}, step + 1))))
        << step;
  }
  later.save(folder / "late.h5");
  EXPECT_EQ(std::filesystem::file_size(folder / "late.h5"),
            std::filesystem::file_size(folder / "early.h5"));

  model.run.trained_until.reset();
  const Values fixed = coverage();
  EXPECT_LT(fixed[0], 0.65);
  EXPECT_GT(fixed[1], 0.92);
}

}  // namespace
}  // namespace halograph::test
