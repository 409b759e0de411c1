#include "datasets/stored.hpp"
#include "forecast/waves.hpp"

// What model and stream files keep of the data.
namespace halograph::test {
namespace {

class StoredData : public OnDevices {
 protected:
  /// The edge from node 1 comes twice.
  static Snapshot featured(std::vector<float> features) {
    return {4,
            {{NodeId{1}, NodeId{3}}, {NodeId{2}, NodeId{0}}, {NodeId{1}, NodeId{3}}},
            EdgeFeatures{2, std::move(features)}};
  }

  const Folder folder;
};
HALOGRAPH_TEST_ON(StoredData, "cpu");

TEST_P(StoredData, EdgeFeaturesKeepTheirNamesAndOrder) {
  Dataset dataset = waves({unchanged}, 60);
  dataset.edge_features = {"dx", "dy"};
  dataset.sequences[0].graphs = {featured({1, 2, 3, 4, 5, 6})};
  save_model(train(dataset, brief("dcrnn", on(), 1)).model, folder / "model.h5");
  const TrainedModel model = load_model(folder / "model.h5");
  EXPECT_EQ(model.data.edge_features, dataset.edge_features);
  const std::vector<float> given{1, 2, 3, 4, 5, 6};
  EXPECT_EQ(model.data.sequences[0].graphs[0].given_features().values, given);

  Forecaster stream(model, {on().devices, Precision::fp32});
  push_all(stream, dataset);
  stream.save(folder / "stream.h5");
  const Hdf5File file = Hdf5File::open(folder / "stream.h5", {"halograph stream", 2});
  EXPECT_EQ(file.read<float>("graph/features"), given);
  Forecaster resumed(model, {on().devices, Precision::fp32});
  resumed.load(folder / "stream.h5");
  EXPECT_TRUE(agree(resumed.forecast().values, stream.forecast().values, 0));

  dataset.edge_features = {"dy", "dx"};
  EXPECT_EQ(values_of(forecast(model, dataset, {3}, {on()})).size(), 12);
  dataset.edge_features = {"dx", "speed"};
  EXPECT_TRUE(
      refuses([&] { std::ignore = forecast(model, dataset, {3}, {on()}); }, {"edge feature 'dy'"}));
}

TEST_P(StoredData, AModelListsManySequencesInFewBytes) {
  TrainedModel model = train(independent_series(20), brief("dcrnn", on(), 1)).model;
  std::vector<Sequence>& sequences = model.data.sequences;
  for (int i = 20; i < 5000; ++i)
    sequences.emplace_back(Sequence(sequences[i % 20])).name = std::to_string(i);
  save_model(model, folder / "model.h5");
  EXPECT_LT(std::filesystem::file_size(folder / "model.h5"), 50 * 5000);
  const Sequence last = load_model(folder / "model.h5").data.sequences.at(4999);
  EXPECT_EQ(std::tie(last.name, last.node_ids),
            std::tie(sequences.back().name, sequences.back().node_ids));
  EXPECT_TRUE(last.graphs == sequences.back().graphs);
}

TEST_P(StoredData, ListedReadingsHaveOneChecksumOnAnyGrid) {
  Dataset dataset = series_with(churning_readings(40, 45, 0).first);
  const auto facts = [&](const LaunchOptions& launch) {
    return train(dataset, brief("dcrnn", launch, 1)).model.run.facts;
  };
  const Facts alone = facts(on());
  EXPECT_EQ(facts(on({2, 2})), alone);
  dataset.sequences[0].readings = dataset.sequences[0].readings.with_features({1, 0});
  EXPECT_NE(facts(on()), alone);
}

}  // namespace
}  // namespace halograph::test
