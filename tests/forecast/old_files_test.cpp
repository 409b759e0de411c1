#include "forecast/waves.hpp"
#include "support/files.hpp"

// The numbers are those that the release which wrote each sample gave.
namespace halograph::test {
namespace {

class Version1 : public OnDevices {
 protected:
  const Folder folder;
  const Dataset dataset = load_dataset(sample(folder, "dataset-1.h5"));
};
HALOGRAPH_TEST_ON(Version1, "cpu", "gpu");

TEST_P(Version1, AModelForecastsAsItDidButNotBelowZero) {
  const TrainedModel model = load_model(sample(folder, "model-1.h5"));
  save_model(model, folder / "again.h5");
  for (const TrainedModel& either : {model, load_model(folder / "again.h5")}) {
    // The last was -0.09.
    EXPECT_TRUE(agree(values_of(forecast(either, dataset, {2}, {on({2, 1})})),
                      {3.911629, 4.529263, 0.6864439, 3.871457, 3.740335, 0}));
  }
}

TEST_P(Version1, ARunResumesToTheSameModel) {
  sample(folder, "run-1.h5.checkpoint");
  const ModelSettings settings{"dcrnn", 2, 1, {4, 2}, true, 1, {0.1, 0.9}};
  TrainOptions options{.model = settings,
                       .epochs = 3,
                       .job = {.launch = {.devices = "cpu"}, .batch_size = 2},
                       .output = folder / "run-1.h5",
                       .resume = true};
  TrainOptions other = options;
  other.learning_rate = 1;
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, other); }, {"`learning_rate` was 0.005"}));
  const Training training = train(dataset, options);
  EXPECT_EQ(training.resumed_from, 4);
  EXPECT_TRUE(agree(
      values_of(forecast(training.model, dataset, {2}, {on()})),
      {3.810955, 3.147278, 4.409611, 4.133488, 3.689543, 4.673464, 0.7062485, 0.1853152, 1.129392,
       3.739155, 3.127323, 4.20896, 4.169191, 3.632396, 4.847027, 0.7411777, 0.3436936, 1.226854}));
}

TEST_P(Version1, AStreamGoesOn) {
  Forecaster stream(load_model(sample(folder, "run-1.h5.checkpoint")),
                    {on().devices, Precision::fp32});
  stream.load(sample(folder, "stream-1.h5"));
  stream.push(stream.next_time().value_or(0), {1, NAN, 3});
  EXPECT_TRUE(agree(
      stream.forecast().values,
      {0.7957804, 0.04537614, 1.376832, 2.033763, 1.566508, 2.585385, 3.363811, 2.927163, 3.847134,
       0.692169, 0.09382044, 1.088446, 2.059443, 1.509025, 2.703426, 3.429114, 2.96404, 4.057848}));
}

TEST_P(Version1, AProgramsCheckpointResumesWithTheStandardScaler) {
  const std::filesystem::path checkpoint = sample(folder, "checkpoint-1.h5");
  const auto resume = [&](const std::optional<Scaler>& scaler) {
    return run(on(), [&](Context& ctx) {
      const Windows windows(ctx, dataset,
                            {.window = 4, .horizon = 1, .batch_size = 8, .scaler = scaler});
      const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 2});
      const Linear head(ctx, 2, windows.outputs());
      const Modules model{cell, head};
      Adam adam(model);
      const auto predict = [&](const Batch& batch) {
        return head(cell.unroll(batch.inputs).back());
      };
      for (const Batch& batch : windows.train(load_checkpoint(checkpoint, model, adam)))
        adam.step([&] { return masked_mae(predict(batch), batch.target()); });
      return Outcome{{"loss", {windows.loss(Part::test, predict).value_or(NAN)}}};
    });
  };
  EXPECT_TRUE(agree(resume(Scaler::standard(dataset)), {{"loss", {0.88177967}}}));
  EXPECT_TRUE(refuses([&] { resume({}); }, {"Scaler::standard"}));
}

}  // namespace
}  // namespace halograph::test
