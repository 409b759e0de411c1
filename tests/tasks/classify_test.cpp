#include <cmath>
#include <random>

#include <halograph/tasks/classify/classify.hpp>

#include "tasks/task_test.hpp"

namespace halograph::test {
namespace {

using Sequences = std::vector<std::vector<Frame>>;

/// Ragged sequences in which nodes come and go. Every label is the class of its sequence, which the
/// first frame alone shows, and the first node is in all frames.
Sequences marked(TargetsOf targets, int count, unsigned seed) {
  std::mt19937 random(seed);
  Sequences sequences(count);
  for (int i = 0; i < count; ++i) {
    const auto label = static_cast<float>(i % 3);
    sequences[i].resize(1 + random() % 3);
    for (int step = 0; Frame & frame : sequences[i]) {
      const std::size_t nodes = 2 + random() % 3;
      frame = {.x = std::vector<float>(nodes, step == 0 ? 101 + label : 100),
               .edge_index = {0, 1, 1, 0},
               .edge_features = {1, 2}};
      for (std::size_t node = 0; node < nodes; ++node)
        frame.node_ids.push_back(std::to_string(node * (step + 1)));
      ++step;
      if (targets == TargetsOf::sequences && step < std::ssize(sequences[i])) continue;
      frame.y = {label};
      if (targets == TargetsOf::nodes) frame.y.resize(nodes, NAN);
      if (targets == TargetsOf::edges) frame.y.push_back(label);
    }
  }
  return sequences;
}

std::vector<float> flat(const SequenceLoader::Outputs& outputs) {
  std::vector<float> all;
  for (const auto& steps : outputs) {
    for (const auto& step : steps) all.insert(all.end(), step.begin(), step.end());
  }
  return all;
}

/// Its logits are its inputs.
struct Echo : Network {
  Predictions operator()(const Batch& batch, State& /*state*/) const override {
    return batch.inputs.x(0);
  }
};

class Classification : public TaskTest {
 protected:
  static constexpr std::array levels = {TargetsOf::nodes, TargetsOf::edges, TargetsOf::graphs,
                                        TargetsOf::sequences};

  static Classifier fit(TargetsOf targets, const LaunchOptions& launch,
                        const TrainerOptions& trainer = {.epochs = 2}) {
    return train_classifier(marked(targets, 19, 1), marked(targets, 6, 2),
                            {{1, 3, targets, 1, 8}, trainer, {.launch = launch, .batch_size = 6}});
  }
};
HALOGRAPH_TEST_ON(Classification, "cpu", "gpu");

TEST_P(Classification, LearnsWhatOnlyTheFirstFrameShows) {
  for (const TargetsOf targets : levels) {
    const Classifier model = fit(targets, on(), {.epochs = 30, .learning_rate = 0.03});
    EXPECT_GT(evaluate(model, marked(targets, 30, 3), {on()}).accuracy, 0.85)
        << static_cast<int>(targets);
  }
}

TEST_P(Classification, AGridEqualsOneRank) {
  for (const TargetsOf targets : levels) {
    const Classifier one = fit(targets, exactly_on(), {.epochs = 1});
    EXPECT_TRUE(agree(values_of(fit(targets, exactly_on({2, 2}), {.epochs = 1}).trained.weights),
                      values_of(one.trained.weights), tolerance()));
    const Sequences test = marked(targets, 5, 3);
    EXPECT_TRUE(agree(flat(classify(one, test, {on({2, 2})})), flat(classify(one, test, {on()}))));
  }
}

TEST_P(Classification, ResumesToTheSameBitsAndLoads) {
  const TrainerOptions kept{.epochs = 2, .output = folder / "model.h5", .resume = true};
  EXPECT_THROW(std::ignore = fit(TargetsOf::graphs, on(), stopping_after(5, kept)), FitStopped);
  EXPECT_TRUE(
      refuses([&] { std::ignore = fit(TargetsOf::nodes, on(), kept); }, {"`targets` was graphs"}));
  std::ignore = fit(TargetsOf::graphs, on(), kept);
  const Sequences test = marked(TargetsOf::graphs, 5, 3);
  EXPECT_EQ(classify(load_classifier(kept.output), test, {on()}),
            classify(fit(TargetsOf::graphs, on()), test, {on()}));
}

TEST_P(Classification, ScoresANetworkOfYourOwn) {
  const auto echo = [](Context& /*ctx*/) { return std::make_unique<Echo>(); };
  const Classifier model{{.inputs = 2, .targets = TargetsOf::nodes, .network = echo},
                         {{0, 0}, {1, 1}}};
  Sequences test = {{{.x = {0, -2, 0, 1, 0, 1, 0, 3, 0, -1, 0, 9}, .y = {0, 0, 1, 1, 1, NAN}}}};
  const ClassScores scores = evaluate(model, test, {on()});
  EXPECT_EQ(scores.count, 5);
  EXPECT_DOUBLE_EQ(scores.accuracy, 0.6);
  EXPECT_DOUBLE_EQ(scores.commonest, 0.6);
  EXPECT_DOUBLE_EQ(scores.auc.value_or(NAN), (1.5 + 2 + 1) / 6);

  test[0][0].y[0] = 2;
  EXPECT_TRUE(refuses([&] { std::ignore = evaluate(model, test, {on()}); },
                      {"sequence 0, snapshot 0", "label 2", "0 to 1"}));
  test[0][0].y = {0};
  EXPECT_TRUE(refuses([&] { std::ignore = evaluate(model, test, {on()}); }, {"needs 6"}));
  test[0][0].y.clear();
  EXPECT_TRUE(
      refuses([&] { std::ignore = train_classifier(test, {}, {model.settings}); }, {"no label"}));
}

TEST_P(Classification, TheExampleTellsSpreadingFromChance) {
  double accuracy = NAN;
  std::sscanf(shell(folder, "classify " + on({1, 2}).devices).out.c_str(), "accuracy %lf",
              &accuracy);
  EXPECT_GT(accuracy, 0.8);
}

}  // namespace
}  // namespace halograph::test
