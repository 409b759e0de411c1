#include <halograph/nn/own_weights.hpp>
#include <halograph/tasks/forecast/open_model.hpp>

#include "forecast/series.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

/// What a model has for each node: its parameters and its profile.
class OwnRowsOfNodes : public OnDevices {
 protected:
  static constexpr int nodes = 50;

  static Dataset series(int count) {
    return series_of(random_floats(std::int64_t{30} * count, 1), {random_graph(count, 130, 2)});
  }

  Folder folder;
  Dataset dataset = series(nodes);
};
HALOGRAPH_TEST_ON(OwnRowsOfNodes, "cpu", "gpu");

TEST_P(OwnRowsOfNodes, StayInAnOpenedModelsFileAndGiveTheSameResults) {
  const JobOptions job{.launch = on({3, 1}), .batch_size = 8};
  TrainOptions options{.model = {.hidden = 4, .size = {2, 1}, .members = 1},
                       .epochs = 1,
                       .job = job,
                       .output = folder / "model.h5"};
  const auto whole = std::make_shared<TrainedModel>(train(dataset, options).model);
  const auto opened = std::make_shared<TrainedModel>(open_model(options.output));
  ASSERT_EQ(whole->scaler.nodes.size(), nodes);
  EXPECT_TRUE(opened->scaler.nodes.empty());
  int of_nodes = 0;
  for (const Weight& weight : opened->weights) {
    const bool has_rows = weight.shape.size() == 3 && weight.shape[0] == nodes;
    EXPECT_EQ(weight.values.empty(), has_rows) << weight.name;
    of_nodes += has_rows ? 1 : 0;
  }
  EXPECT_GT(of_nodes, 0);
  EXPECT_EQ(opened->parameter_count(), whole->parameter_count());

  for (const Dataset& data : {dataset, series(nodes + 3)}) {
    const auto results = [&](const std::shared_ptr<TrainedModel>& model) {
      const Evaluation scored = evaluate(*model, data, job, Detail::by_node);
      const Training tuned = train(data, {.epochs = 1, .job = job, .from = model});
      return std::tuple(scores_of(scored.model), tuned.model.weights, tuned.model.run.facts,
                        forecast(*model, data, {1}, job).sequences[0].readings.read_all());
    };
    EXPECT_TRUE(results(opened) == results(whole));
  }
}

TEST_P(OwnRowsOfNodes, AreTakenFromAFileABlockAtATime) {
  constexpr std::int64_t channels = 20'000;
  const std::vector<float> values = random_floats(nodes * channels, 3);
  const auto read = [&](std::int64_t first, std::int64_t count) {
    EXPECT_LT(count, nodes / 3);
    return std::vector(values.begin() + first * channels,
                       values.begin() + (first + count) * channels);
  };
  launch(on({3, 1}), [&](Context& ctx) {
    const NodeEmbedding embedding(Placement(ctx, dataset.sequences[0].graphs), channels);
    write_weights(embedding, {{.name = embedding.parameters()[0].name,
                               .shape = {nodes, 1, channels},
                               .stored = std::make_shared<StoredValues>(StoredValues{read})}});
    EXPECT_TRUE(read_weights(embedding)[0].values == values);
  });
}

TEST_P(OwnRowsOfNodes, AreAllThatOtherRanksGetOfAFittedScaler) {
  launch(on({3, 2}), [&](Context& ctx) {
    const Scaler whole = Windows(ctx, dataset, {.window = 2, .horizon = 1}).scaler();
    const Windows windows(ctx, dataset, {.window = 2, .horizon = 1, .profiles_on_main_rank = true});
    const Scaler& own = windows.scaler();
    ASSERT_EQ(std::ssize(own.nodes), ctx.is_main() ? nodes : windows.nodes());
    EXPECT_EQ(own.mean, whole.mean);
    EXPECT_EQ(own.scale, whole.scale);
    EXPECT_EQ(own.features.at(0).spread, whole.features.at(0).spread);
    for (std::size_t row = 0; row < own.nodes.size(); ++row) {
      const auto id = std::ranges::find(whole.node_ids, own.node_ids[row]);
      EXPECT_EQ(own.nodes[row].mean, whole.nodes.at(id - whole.node_ids.begin()).mean);
    }
  });
}

}  // namespace
}  // namespace halograph::test
