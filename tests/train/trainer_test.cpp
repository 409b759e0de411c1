#include <atomic>

#include "support/files.hpp"
#include "support/scenarios.hpp"

namespace halograph::test {
namespace {

namespace fs = std::filesystem;

struct Variant {
  std::string name = "copy";
  Facts facts = {{"the data", "first"}};
  int truncate = 0;
  /// If given, these stand for the validation losses, and the last one repeats.
  Values script{};
  double leeway = 0;
  int batch_size = 4;
};

std::vector<std::vector<Frame>> sequences_of(int count) {
  std::vector<std::vector<Frame>> sequences(count);
  for (int i = 0; i < 4 * count; ++i) {
    const std::vector<float> x = random_floats(4, i);
    sequences[i / 4].push_back({.x = x, .edge_index = {0, 1, 2, 1, 2, 3}, .y = x});
  }
  return sequences;
}

/// Learns to repeat its input.
class Copy : public Task {
 public:
  Copy(Context& ctx, const Variant& variant)
      : variant_(variant),
        loader_(ctx, sequences_of(12), {1, 1, variant.batch_size, variant.truncate}),
        cell_(ctx, {.inputs = 1, .hidden = 4}),
        head_(ctx, 4, 1) {}

  [[nodiscard]] TaskInfo info() const override {
    return {
        variant_.name, {.learning_rate = 0.05, .epochs = 4}, variant_.facts, [](Hdf5File& file) {
          file.set("mine/answer", 42);
        }};
  }
  [[nodiscard]] const Module& model() const override { return model_; }
  [[nodiscard]] Batches training_batches(int epoch) const override {
    return loader_.shuffled(epoch);
  }
  [[nodiscard]] Tensor loss(const Batch& batch, State& state) const override {
    EXPECT_EQ(state.empty(), !batch.continues());
    State own = state;
    std::vector<Tensor> outputs;
    for (const Tensor& h : cell_.unroll(batch.inputs, own)) outputs.push_back(head_(h));
    if (variant_.truncate > 0) state = own;
    return masked_mse(outputs, batch.targets);
  }
  [[nodiscard]] std::optional<Validation> validate() const override {
    const Values& script = variant_.script;
    const double real = mean_loss(loader_.in_order()).value_or(Validation{NAN}).loss;
    return Validation{script.empty() ? real : script[std::min(epoch_++, script.size() - 1)], real,
                      variant_.leeway};
  }

 private:
  Variant variant_;
  SequenceLoader loader_;
  GConvGru cell_;
  Linear head_;
  Modules model_{cell_, head_};
  mutable std::size_t epoch_ = 0;
};

class OwnTask : public OnDevices {
 protected:
  static FitResult fit(const TrainerOptions& options, Grid grid = {}, const Variant& variant = {}) {
    return Trainer(options).fit(on(grid),
                                [&](Context& ctx) { return std::make_unique<Copy>(ctx, variant); });
  }

  /// Stops after that many updates, with a checkpoint from the last that carried no state on.
  void interrupt(int updates, Grid grid = {}, const Variant& variant = {}) const {
    std::atomic<int> asked = 0;
    TrainerOptions options = kept;
    options.checkpoint_every = {};
    options.stop = [&] { return ++asked > (updates - 1) * grid.ranks(); };
    EXPECT_THROW(fit(options, grid, variant), FitStopped);
  }

  const Folder folder;
  const TrainerOptions kept{.output = folder / "model.h5", .resume = true};
};
HALOGRAPH_TEST_ON(OwnTask, "cpu", "gpu");

TEST_P(OwnTask, ALaterEpochIsKeptWithinTheLeewayOfTheLowestLoss) {
  const Variant noisy{.script = {3, 1, 1.05, 1.1, 1.15}, .leeway = 0.1};
  EXPECT_EQ(fit({.epochs = 5}, {}, noisy).best.best_epoch, 4);
}

TEST_P(OwnTask, StopsEarlyAndKeepsTheWeightsOfTheBestEpoch) {
  const TrainedWeights best = fit({.epochs = 20}, {}, {.script = {3, 1, 2}}).best;
  EXPECT_EQ(best.best_epoch, 2);
  ASSERT_EQ(best.history.size(), 7);
  EXPECT_LT(best.history[6].validation, best.history[1].validation);
  launch(on(), [&](Context& ctx) {
    const Copy task(ctx, {});
    write_weights(task.model(), best.weights);
    EXPECT_NEAR(task.validate().value_or(Validation{NAN}).loss, best.history[1].validation, 1e-6);
  });
}

TEST_P(OwnTask, TheValidationLossDoesNotDependOnTheBatchSize) {
  const auto loss_with = [](int batch_size) {
    double loss = NAN;
    launch(on(), [&](Context& ctx) {
      loss = Copy(ctx, {.batch_size = batch_size}).validate().value_or(Validation{NAN}).loss;
    });
    return loss;
  };
  EXPECT_NEAR(loss_with(11), loss_with(12), 1e-6);
}

TEST_P(OwnTask, ValidationWithoutTargetsKeepsTheLastEpoch) {
  EXPECT_EQ(fit({.epochs = 8}, {}, {.script = {0}}).best.best_epoch, 8);
}

TEST_P(OwnTask, AStopBeforeTheFirstCheckpointSaysSo) {
  TrainerOptions options = kept;
  options.stop = [] { return true; };
  EXPECT_TRUE(refuses([&] { fit(options, {}, {.truncate = 2}); }, {"before its first checkpoint"}));
}

TEST_P(OwnTask, ResumesToTheBitsOfAnUninterruptedRun) {
  // An epoch has 3 updates, or 6 of which every other one carries its state on.
  for (const int truncate : {0, 2}) {
    const Variant variant{.truncate = truncate};
    interrupt(truncate == 0 ? 8 : 9, {2, 2}, variant);
    EXPECT_EQ(fit(kept, {2, 2}, variant).resumed_from, 8);
    EXPECT_TRUE(load_trained_weights(kept.output).weights == fit({}, {2, 2}, variant).best.weights);
    EXPECT_EQ(Hdf5File::open(kept.output, model_format).number("mine/answer"), 42);
    EXPECT_FALSE(fs::exists(folder / "model.h5.checkpoint"));
    fs::remove(kept.output);
  }
}

TEST_P(OwnTask, AnotherTasksRunIsRefused) {
  interrupt(2);
  EXPECT_TRUE(
      refuses([&] { fit(kept, {}, {.name = "other"}); }, {"task was copy, but is now other"}));
  EXPECT_TRUE(refuses(
      [&] {
        fit(kept, {}, {.facts = {{"the data", "second"}}});
      },
      {"the data was first, but is now second"}));
  EXPECT_TRUE(refuses([&] { std::ignore = load_model(folder / "model.h5.checkpoint"); },
                      {"task 'copy'", "not for forecasting"}));
}

TEST_P(OwnTask, MistakesAreNamed) {
  EXPECT_TRUE(refuses([&] { fit({.learning_rate = -1}); }, {"`learning_rate` must be positive"}));
  EXPECT_TRUE(refuses([&] { fit({.resume = true}); }, {"`resume` needs an `output`"}));
  EXPECT_TRUE(refuses([&] { fit({}, {}, {.facts = {{"`seed`", "1"}}}); }, {"two", "`seed`"}));
  EXPECT_TRUE(refuses([&] { fit({}, {}, {.script = {1, NAN}}); }, {"validation loss", "epoch 2"}));
}

}  // namespace
}  // namespace halograph::test
