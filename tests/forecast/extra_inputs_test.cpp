#include "forecast/deployed.hpp"

// Covariates, node features and seasonal lags.
namespace halograph::test {
namespace {

class ReadingExtraInputs : public Deployed {};
HALOGRAPH_TEST_ON(ReadingExtraInputs, "cpu", "gpu");

TEST_P(ReadingExtraInputs, AFreshTableGetsItsCovariatesFromItsColumnsOrAnotherTable) {
  const auto rows = [](int first, int end, bool readings, bool covariate, int blank_from = 999) {
    std::string text = std::string("time") + (readings ? ",a,b" : "") + (covariate ? ",fair" : "");
    for (int step = first; step < end; ++step) {
      const int fair = step * step % 7 % 2;
      text += "\n" + std::to_string(step);
      if (readings && step >= blank_from) text += ",,";
      if (readings && step < blank_from)
        text += "," + std::to_string(step % 5 + 9 * fair) + "," + std::to_string(step % 3);
      if (covariate) text += fair == 1 ? ",yes" : ",no";
    }
    return text + "\n";
  };
  TrainOptions options = brief("dcrnn", on(), 1);
  options.known = {"fair"};
  Notes notes;
  const auto fair = folder.write("fair.csv", rows(0, 120, false, true));
  const auto plain = folder.write("plain.csv", rows(0, 90, true, false));
  const auto mixed = folder.write("mixed.csv", rows(0, 90, true, true));
  const Dataset whole = prepare({.signals = plain, .correlation = 1, .covariates = fair}, notes);
  const TrainedModel beside = train(whole, options).model;
  const Values expected = ahead(beside, whole, 18);
  const auto last = folder.write("last.csv", rows(84, 90, true, false));
  EXPECT_TRUE(agree(ahead(beside, load_data_for(beside, last, notes, {}, fair), 18), expected));
  EXPECT_TRUE(refuses([&] { std::ignore = load_data_for(beside, last, notes); },
                      {"`covariates`", "'fair'"}));

  const TrainedModel within =
      train(prepare({.signals = mixed, .correlation = 1, .covariate_columns = {"fair"}}, notes),
            options)
          .model;
  const auto further = folder.write("further.csv", rows(84, 108, true, true, 90));
  EXPECT_TRUE(agree(ahead(within, load_data_for(within, further, notes), 18), expected));
  EXPECT_TRUE(agree(ahead(within, load_data_for(within, last, notes, {}, fair), 18), expected));
  EXPECT_TRUE(refuses([&] { std::ignore = load_data_for(within, last, notes); }, {"fair"}));
  EXPECT_TRUE(refuses([&] { ahead(within, load_data_for(within, mixed, notes)); }, {"'fair'"}));
}

TEST_P(ReadingExtraInputs, KnownCovariatesAndNodeFeaturesReachTheModel) {
  Dataset dataset = with_holidays();
  // So that the model has no embeddings, and only its features tell a node's kind.
  dataset.sequences[0].graphs = std::vector(400, Snapshot(4, {}));
  TrainOptions options = brief("default", on(), 6);
  const double blind = mae(train(dataset, options).model, dataset);
  options.known = {"holiday"};
  save_model(train(dataset, options).model, folder / "model.h5");
  const TrainedModel model = load_model(folder / "model.h5");
  const double informed = mae(model, dataset);
  EXPECT_LT(informed, 0.4 * blind);

  options.known = {"holidays"};
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"'holidays'", "sky"}));

  // Columns and categories are matched by name.
  dataset.node_features[0].categories = {"SHOP", "Office"};
  EXPECT_EQ(mae(model, dataset), informed);
  dataset.node_features[0].categories = {"office", "shop"};
  EXPECT_GT(mae(model, dataset), 2 * informed);
  dataset.covariates[0].name = "feast";
  EXPECT_TRUE(refuses([&] { mae(model, dataset); }, {"covariate 'holiday'"}));
}

TEST_P(ReadingExtraInputs, TheDefaultModelLearnsAHolidayInFewUpdates) {
  const Dataset dataset = with_holidays();
  TrainOptions options = brief("default", on(), 3);
  options.learning_rate = 0;
  options.model.size.horizon = 6;
  const double blind = mae(train(dataset, options).model, dataset);
  options.known = {"holiday"};
  EXPECT_LT(mae(train(dataset, options).model, dataset), 0.7 * blind);
}

TEST_P(ReadingExtraInputs, AStreamTakesAFarCodeInACovariateForNoValue) {
  Dataset dataset = with_holidays(100);
  dataset.layout.missing_values = {-999, 1};
  const TrainedModel model = train(dataset, brief("dcrnn", on(), 1)).model;
  const auto after = [&](double last) {
    Forecaster stream(model, device());
    const Values& all = dataset.sequences[0].covariates;
    for (int step = 0; step < 100; ++step)
      stream.set_covariates(step, {step == 99 ? last : all[2 * step], all[2 * step + 1]});
    push_all(stream, dataset);
    return stream.forecast().values;
  };
  const Values without = after(std::nan(""));
  EXPECT_EQ(after(-999), without);
  EXPECT_TRUE(differ(after(-998), without, 0));
  EXPECT_TRUE(differ(after(1), without, 0));
}

TEST_P(ReadingExtraInputs, CovariatesAreReadNoFurtherThanTheyAreKnown) {
  const Dataset dataset = with_holidays(100);
  for (const bool carry : {false, true}) {
    TrainOptions options = brief("dcrnn", on({2, 1}), 1);
    options.known = {"holiday"};
    options.model.carry_state = carry;
    options.model.quantiles = {0.2, 0.8};
    const TrainedModel model = train(dataset, options).model;
    const Values expected = ahead(model, dataset, 6);
    EXPECT_TRUE(agree(ahead(model, dataset, 6, {2, 2}), expected));
    const auto flipped = [&](int step, int column) {
      Dataset other = dataset;
      double& value = other.sequences[0].covariates[2 * step + column];
      value = 1 - value;
      return ahead(model, other, 6);
    };
    EXPECT_EQ(flipped(100, 1), expected);
    EXPECT_TRUE(differ(flipped(99, 1), expected, 0));
    EXPECT_TRUE(differ(flipped(105, 0), expected, 0));
    EXPECT_TRUE(refuses([&] { ahead(model, dataset, 7); }, {"'holiday'", "100 to 108", "for 6"}));

    Forecaster stream(model, device());
    const Values& all = dataset.sequences[0].covariates;
    for (int step = 0; step < 106; ++step)
      stream.set_covariates(step, {all[2 * step], all[2 * step + 1]});
    EXPECT_TRUE(refuses([&] { stream.set_covariates(0, {0, 2}); }, {"'sky'", "2 categories"}));
    push_all(stream, dataset);
    stream.save(folder / "stream.h5");
    Forecaster loaded(model, device());
    loaded.load(folder / "stream.h5");
    EXPECT_TRUE(agree(loaded.forecast(6).values, expected)) << carry;
  }
}

TEST_P(ReadingExtraInputs, SeasonalLagsShowWhatAWindowCannot) {
  const Values pattern = random_values(4 * 25, 2);
  const Dataset dataset =
      waves({[&](int step, int node, double value) {
              return (step + node) % 17 == 0 ? NAN : value / 10 + 5 * pattern[step % 25 * 4 + node];
            }},
            500);
  TrainOptions options = brief("dcrnn", on(), 4);
  const double blind = mae(train(dataset, options).model, dataset);
  options.model.season = {25, 2};
  const TrainedModel model = train(dataset, options).model;
  const Evaluation scores = evaluate(model, dataset, {on()});
  EXPECT_LT(scores.model.overall().mae().value(), 0.4 * blind);
  EXPECT_LT(scores.baseline("historical_average").overall().mae().value(), 0.3);
  Forecaster stream(model, device());
  push_all(stream, dataset);
  EXPECT_TRUE(agree(stream.forecast(30).values, ahead(model, dataset, 30, {2, 1})));
}

TEST_P(ReadingExtraInputs, ExtraInputsAreTheSameWhereverTheSeriesResides) {
  const Dataset dataset = with_holidays(150);
  TrainOptions options = brief("dcrnn", on(), 1);
  options.known = {"holiday"};
  options.model.season = {4, 10};
  const ExtraInputs extra = train(dataset, options).model.settings.extra;
  launch(on({2, 1}), [&](Context& ctx) {
    const auto bits = [&](Residence residence) {
      const Windows windows(ctx, dataset,
                            {.window = 2,
                             .horizon = 3,
                             .batch_size = 7,
                             .ahead = true,
                             .residence = residence,
                             .extra = extra});
      std::vector<float> all;
      for (const Batch& batch : windows.train(0)) {
        for (const Tensor& part : {batch.inputs.x(1), batch.ahead[0]})
          std::ranges::copy(part.rows_to_vector(), std::back_inserter(all));
      }
      return all;
    };
    const std::vector<float> resident = bits(Residence::device);
    EXPECT_TRUE(bits(Residence::host) == resident);
    EXPECT_TRUE(bits(Residence::file) == resident);
  });
}

}  // namespace
}  // namespace halograph::test
