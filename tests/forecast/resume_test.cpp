#include <atomic>

#include "forecast/series.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

namespace fs = std::filesystem;

Outcome outcome_of(const TrainedModel& model) {
  Outcome outcome;
  for (const Weight& weight : model.weights)
    outcome["weights"].insert(outcome["weights"].end(), weight.values.begin(), weight.values.end());
  for (const auto& [training, validation, weighted] : model.history)
    outcome["losses"].insert(outcome["losses"].end(), {training, validation, weighted});
  return outcome;
}

class Resume : public OnDevices {
 protected:
  /// The default model has dropout, parameters on the shards and a moving average.
  [[nodiscard]] TrainOptions small(Grid grid = {}, const std::string& name = "default") const {
    return {.model = {.name = name, .hidden = 8, .hops = 1, .size = {3, 2}, .members = 1},
            .epochs = 3,
            .job = {.launch = on(grid), .batch_size = 16},
            .output = output,
            .resume = true};
  }

  /// Stops after about that many updates.
  static void interrupt(const Dataset& data, TrainOptions options, int updates) {
    std::atomic<int> asked = 0;
    const int ranks = survey(options.job.launch).ranks;
    options.checkpoint_every = {};
    options.stop = [&] { return ++asked >= updates * ranks; };
    EXPECT_TRUE(refuses([&] { std::ignore = train(data, options); }, {"stopped", "`resume`"}));
  }

  static Outcome uninterrupted(const Dataset& data, TrainOptions options) {
    options.output.clear();
    options.resume = false;
    return outcome_of(train(data, options).model);
  }

  const Dataset dataset = simulate_traffic({.side = 3, .days = 1});
  const Folder folder;
  const fs::path output = folder / "model.h5";
  const fs::path checkpoint = folder / "model.h5.checkpoint";
};
HALOGRAPH_TEST_ON(Resume, "cpu", "gpu", "two_gpus");

TEST_P(Resume, GivesTheBitsOfAnUninterruptedRun) {
  for (const Dataset& data : {dataset, changing_series(80, 7), independent_series(40)}) {
    for (const std::string name : {"default", "mpnn-lstm"}) {
      TrainOptions options = small({2, 2}, name);
      options.model.carry_state = name != "default";
      options.job.batch_size = 8;
      options.model.quantiles = {0.1, 0.9};
      interrupt(data, options, 2);
      interrupt(data, options, 4);
      EXPECT_FALSE(fs::exists(output));
      const Training resumed = train(data, options);
      EXPECT_TRUE(options.model.carry_state || resumed.resumed_from == 6);
      EXPECT_TRUE(agree(outcome_of(load_model(output)), uninterrupted(data, options), 0)) << name;
      EXPECT_FALSE(fs::exists(checkpoint));
      fs::remove(output);
    }
  }
}

TEST_P(Resume, OnAnotherGridAgreesToRounding) {
  interrupt(dataset, small({3, 1}), 6);
  EXPECT_EQ(load_model(checkpoint).best_epoch, 1);
  Dataset partitioned = dataset;
  partition_dataset(partitioned, 2, PartitionBy::edges);
  const Training resumed = train(partitioned, small({2, 2}));
  EXPECT_EQ(resumed.resumed_from, 6);
  EXPECT_TRUE(agree(outcome_of(resumed.model), uninterrupted(dataset, small()), 1e-4));
}

TEST_P(Resume, OtherDataOrSettingsAreRefusedByName) {
  interrupt(dataset, small(), 2);
  const std::string before = read_file(checkpoint);
  const std::map<std::string, std::function<void(Dataset&, TrainOptions&)>> changes = {
      {"`hidden` was 8, but is now 4", [](Dataset&, TrainOptions& o) { o.model.hidden = 4; }},
      {"`epochs` was 3, but is now 9", [](Dataset&, TrainOptions& o) { o.epochs = 9; }},
      {"`seed` was 0", [](Dataset&, TrainOptions& o) { o.job.launch.seed = 1; }},
      {"`batch_size` was 16", [](Dataset&, TrainOptions& o) { o.job.batch_size = 8; }},
      {"`learning_rate`", [](Dataset&, TrainOptions& o) { o.learning_rate = 1; }},
      {"number of nodes was 9",
       [](Dataset& d, TrainOptions&) {
         d = simulate_traffic({2, 1});
       }},
      {"data's edges",
       [](Dataset& d, TrainOptions&) { d.sequences[0].graphs = {Snapshot(9, {})}; }},
      {"data's readings", [](Dataset& d, TrainOptions&) {
         std::vector<float> values = d.sequences[0].readings.read_all();
         values[5] = 1;
         d.sequences[0].readings = {96, 9, 1, values};
       }}};
  for (const auto& [cause, change] : changes) {
    Dataset data = dataset;
    TrainOptions options = small();
    change(data, options);
    EXPECT_TRUE(
        refuses([&] { std::ignore = train(data, options); }, {"model.h5.checkpoint", cause}));
  }
  EXPECT_EQ(read_file(checkpoint), before);
}

TEST_P(Resume, AFinishedRunIsNotTrainedAgain) {
  const Training first = train(dataset, small());
  EXPECT_EQ(first.resumed_from, 0);
  TrainOptions options = small();
  options.progress = [](const Progress&) { ADD_FAILURE(); };
  const auto written = fs::last_write_time(output);
  const Training second = train(dataset, options);
  EXPECT_EQ(fs::last_write_time(output), written);
  EXPECT_EQ(second.resumed_from, first.model.run.updates);
  EXPECT_TRUE(agree(outcome_of(second.model), outcome_of(first.model), 0));
}

TEST_P(Resume, ALossThatTurnsNanNamesItsStepAndKeepsTheBestModel) {
  // At this rate the weight decay alone multiplies each weight by -2 at every step.
  TrainOptions options = small({2, 1}, "dcrnn");
  options.epochs = 200;
  options.learning_rate = 300;
  options.resume = false;
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); },
                      {"NaN", "at step", "last good", "model.h5"}));
  EXPECT_TRUE(
      all_finite({{"scores", scores_of(evaluate(load_model(output), dataset, {on()}).model)}}));
  const std::string kept = read_file(output);
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"model.h5.last-good"}));
  options.learning_rate = 1e38;
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"NaN", "in epoch 1"}));
  EXPECT_EQ(read_file(output), kept);
  fs::remove(checkpoint);
  EXPECT_EQ(train(dataset, small()).resumed_from, 0);
}

TEST_P(Resume, ALoopOfYourOwnGoesOnFromItsCheckpoint) {
  const auto until = [&](int last, const fs::path& path, std::int64_t hidden = 8,
                         double decay = 0) -> Scenario {
    return [=, this](Context& ctx) {
      Windows windows(ctx, dataset, {.window = 3, .horizon = 1, .batch_size = 16});
      const Agcrn cell(windows.placement(), {windows.inputs(), hidden});
      const Linear head(ctx, hidden, 1);
      const Modules model{cell, head};
      Adam adam(model, {.learning_rate = 0.01, .average_decay = decay});
      for (int epoch = load_checkpoint(path, model, adam); epoch < last; ++epoch) {
        for (const Batch& batch : windows.train(epoch)) {
          adam.step([&] {
            const Tensor h = dropout(windows.placement(), cell.unroll(batch.inputs).back(), 0.3);
            return masked_mse(head(h), batch.target());
          });
        }
        save_checkpoint(path, model, adam, epoch + 1);
      }
      return outcome_of({.weights = read_weights(model)});
    };
  };
  run(on({2, 1}), until(1, output));
  fs::copy(output, folder / "copy");
  const Outcome whole = run(on({2, 1}), until(2, folder / "other"));
  EXPECT_TRUE(agree(run(on({2, 1}), until(2, output)), whole, 0));
  EXPECT_TRUE(agree(run(on({1, 2}), until(2, folder / "copy")), whole));
  EXPECT_TRUE(refuses([&] { run(on(), until(3, output, 4)); }, {"cannot resume", "shape"}));
  EXPECT_TRUE(refuses([&] { run(on(), until(3, output, 8, 0.5)); }, {"without an average_decay"}));
}

TEST_P(Resume, TakesDefaultsThatAreSpelledOut) {
  TrainOptions options = small();
  options.job.launch.precision = Precision::automatic;
  interrupt(dataset, options, 2);
  options.job.launch.precision =
      survey(options.job.launch).device.is_gpu() ? Precision::tf32 : Precision::fp32;
  options.targets = dataset.features;
  EXPECT_GT(train(dataset, options).resumed_from, 0);
}

}  // namespace
}  // namespace halograph::test
