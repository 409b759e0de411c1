#include <cstring>

#include <halograph/datasets/own_graphs.hpp>

#include "forecast/series.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class OwnGraphs : public OnDevices {
 protected:
  /// Saved with a partition, and loaded again.
  Dataset stored(const Snapshot& graph, PartitionBy by = PartitionBy::nodes) {
    return stored_run({graph}, by);
  }

  Dataset stored_run(const std::vector<Snapshot>& graphs, PartitionBy by = PartitionBy::nodes) {
    Dataset dataset = series_of(random_floats(std::int64_t{steps} * graphs[0].nodes(), 1), graphs);
    std::ignore = partition_dataset(dataset, shards, by);
    save_dataset(dataset, file);
    return load_dataset(file);
  }

  static TrainOptions training(const std::string& model, int hidden = 32) {
    return {.model = {.name = model, .hidden = hidden, .size = {2, 1}, .members = 1},
            .epochs = 1,
            .job = {.launch = fused_on({shards, 1}), .batch_size = 8}};
  }

  static Dataset in_memory(Dataset dataset) {
    std::ignore = dataset.sequences[0].graphs.all();
    return dataset;
  }

  /// A ring whose edges have two types. Some steps repeat, some differ from the one before in one
  /// edge alone, and some lack a node.
  static std::vector<Snapshot> changing_ring(double first_weight = 1) {
    constexpr int nodes = 60;
    std::vector<Snapshot> graphs;
    for (int step = 0; step < steps; ++step) {
      std::vector<Edge> edges;
      for (int node = 0; node < nodes; ++node) {
        for (const int apart : {1, 2 + step / 5 % 2, nodes - 1})
          edges.push_back({NodeId{node}, NodeId{(node + apart) % nodes}, 0.5 + node % 3, node % 2});
      }
      edges[0].weight = step == 0 ? first_weight : 1;
      if (step % 5 >= 2) edges[90].weight = 7;
      std::vector<std::uint8_t> present(nodes, 1);
      if (step % 5 == 4) present[step] = 0;
      graphs.push_back(Snapshot(nodes, edges).with_present(present));
    }
    return graphs;
  }

  /// The whole graphs come first in the file, and their checksum then fails.
  [[nodiscard]] Dataset with_whole_graphs_damaged() const {
    std::string bytes = read_file(file);
    bytes.at(bytes.find({reinterpret_cast<const char*>(&marked), sizeof marked})) ^= 1;
    return load_dataset(folder.write("damaged.h5", bytes));
  }

  static constexpr double marked = 1.2345678912345;
  static constexpr int steps = 20;
  static constexpr int shards = 3;
  Folder folder;
  std::filesystem::path file = folder / "data.h5";
};
HALOGRAPH_TEST_ON(OwnGraphs, "cpu", "gpu");

TEST_P(OwnGraphs, GiveTheBitsThatTheWholeGraphDoes) {
  for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
    const Dataset dataset = stored(random_graph(60, 130, 2), by);
    ASSERT_NE(stored_split(dataset.sequences[0]), nullptr);
    ASSERT_EQ(stored_split(in_memory(dataset).sequences[0]), nullptr);
    for (const char* name : {"dcrnn", "tgcn", "lrgcn", "default"}) {
      const TrainOptions options = training(name);
      const TrainedModel own = train(dataset, options).model;
      const TrainedModel whole = train(in_memory(dataset), options).model;
      EXPECT_TRUE(own.weights == whole.weights) << name;
      EXPECT_EQ(own.run.facts, whole.run.facts) << name;
      EXPECT_EQ(
          forecast(own, dataset, {1}, options.job).sequences[0].readings.read_all(),
          forecast(own, in_memory(dataset), {1}, options.job).sequences[0].readings.read_all());
    }
  }
}

TEST_P(OwnGraphs, ServeEveryNormalisationAndLayersOnEdges) {
  std::vector<Edge> edges = random_graph(400, 900, 3).edges();
  // A hub rules out tiles, so a shard's own graph ends at its nodes' neighbours.
  for (int node = 1; node < 400; ++node) edges.push_back({NodeId{0}, NodeId{node}, 0.5, 1});
  const Snapshot graph(400, edges, {1, random_floats(std::ssize(edges), 4)});
  for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
    const Sequence series = stored(graph, by).sequences[0];
    EXPECT_FALSE(stored_split(series)->deep_halos);
    launch(on({shards, 1}), [&](Context& ctx) {
      const Placement placement(ctx, series.partition.value());
      const std::shared_ptr<const OwnGraph> part = own_graph_reader(series, ctx.shard())(0);
      EXPECT_LT(part->edges.edges().size(), edges.size() * 3 / 4);
      const DeviceGraph own(placement, part, nullptr);
      const DeviceGraph whole(placement, graph);
      const Tensor x = placement.scatter(random_floats(400, 5), {400, 1, 1});
      for (int i = 0; i <= static_cast<int>(Normalisation::pgt_gcn); ++i) {
        const auto normalisation = static_cast<Normalisation>(i);
        EXPECT_EQ(placement.gather(propagate(own, normalisation, x)),
                  placement.gather(propagate(whole, normalisation, x)))
            << i;
        for (const int type : {0, 1, 5}) {
          EXPECT_EQ(placement.gather(propagate(own.relation(type), normalisation, x)),
                    placement.gather(propagate(whole.relation(type), normalisation, x)))
              << i << " of type " << type;
        }
      }
      const auto messages = [&](const DeviceGraph& on) {
        return gather_edges(on, at_sources(on, x) * on.edge_features());
      };
      EXPECT_EQ(messages(own), messages(whole));
      EXPECT_EQ(own.shard().edges, whole.shard().edges);
      EXPECT_EQ(own.relation(1).shard().edges, whole.relation(1).shard().edges);
    });
  }
}

TEST_P(OwnGraphs, AJobOnTheStoredShardsNeverReadsTheWholeGraph) {
  std::vector<Edge> edges = random_graph(60, 130, 2).edges();
  edges[0].weight = marked;
  for (const std::vector<Snapshot>& graphs : {{Snapshot(60, edges)}, changing_ring(marked)}) {
    std::ignore = stored_run(graphs);
    const Dataset dataset = with_whole_graphs_damaged();
    for (const char* name : {"default", "lrgcn"}) {
      TrainOptions options = training(name, 8);
      const TrainedModel model = train(dataset, options).model;
      EXPECT_GT(evaluate(model, dataset, options.job).model.overall().mae().value(), 0);
      EXPECT_EQ(forecast(model, dataset, {2}, options.job).sequences[0].steps(), 2);
      options.job.launch = on();
      EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"damaged.h5"}));
    }
  }
}

TEST_P(OwnGraphs, OfAChangingGraphGiveTheBitsThatTheWholeOnesDo) {
  for (const PartitionBy by : {PartitionBy::nodes, PartitionBy::edges}) {
    const Dataset dataset = stored_run(changing_ring(), by);
    ASSERT_NE(stored_split(dataset.sequences[0]), nullptr);
    EXPECT_LT(own_graph_reader(dataset.sequences[0], 1)(4)->edges.edges().size(), 180 / 2);
    for (const char* name : {"dcrnn", "lrgcn"}) {
      const TrainOptions options = training(name, 4);
      EXPECT_TRUE(train(dataset, options).model.weights ==
                  train(in_memory(dataset), options).model.weights)
          << name;
    }
    launch(on({shards, 2}), [&](Context& ctx) {
      const auto sums = [&](const Dataset& data) {
        const Windows windows(ctx, data, {.window = 3, .horizon = 1, .residence = Residence::file});
        const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 2, .name = "cell"});
        Values found;
        for (const Batch& batch : windows.in_order(Part::train))
          found.push_back(sum(cell.unroll(batch.inputs).back()).item());
        return found;
      };
      EXPECT_EQ(sums(dataset), sums(in_memory(dataset)));
    });
  }
}

TEST_P(OwnGraphs, OfAChangingGraphAreLeftOutWhereMostEdgesCross) {
  std::vector<Snapshot> graphs(steps);
  for (int step = 0; step < steps; ++step) graphs[step] = random_graph(300, 300, step);
  const Sequence series = stored_run(graphs).sequences[0];
  EXPECT_EQ(stored_split(series), nullptr);
  EXPECT_EQ(series.partition.value().shards(), shards);
}

TEST_P(OwnGraphs, AJobSaysWhetherItUsesThem) {
  const Dataset dataset = stored(random_graph(60, 130, 2));
  const auto told = [](const Dataset& data, JobOptions job) {
    std::string all;
    job.tell = [&](const std::string& sentence) { all += sentence; };
    std::ignore = choose_launch(data, {.name = "tgcn", .hidden = 2, .size = {2, 1}}, job);
    return all;
  };
  const LaunchOptions same = on({shards, 1});
  EXPECT_TRUE(mentions(told(dataset, {same}), {"3 shard(s) by nodes", "only its own graph"}));
  EXPECT_TRUE(mentions(told(in_memory(dataset), {same}), {"is used", "the whole graph"}));
  EXPECT_TRUE(mentions(told(dataset, {same, PartitionBy::edges}), {"not used", "`by`"}));
  EXPECT_TRUE(mentions(told(dataset, {on({2, 1})}), {"not used", "2 shard(s) x 1"}));
  EXPECT_EQ(told(dataset, {on()}), "");
}

TEST_P(OwnGraphs, AreStillReadOnceTheWholeOnesAreInMemory) {
  const Dataset dataset = stored_run(changing_ring(), PartitionBy::nodes);
  launch(on({shards, 1}), [&](Context& ctx) {
    const Windows windows(ctx, dataset, {.window = 3, .horizon = 1, .residence = Residence::file});
    const GConvGru cell(ctx, {.inputs = windows.inputs(), .hidden = 2});
    const auto total = [&] {
      double found = 0;
      for (const Batch& batch : windows.in_order(Part::train))
        found += sum(cell.unroll(batch.inputs).back()).item();
      return found;
    };
    const double before = total();
    EXPECT_EQ(dataset.sequences[0].graphs[0].nodes(), 60);
    EXPECT_EQ(total(), before);
  });
}

TEST_P(OwnGraphs, AreLeftOutWhereTheDegreesOfManyTypesWouldOutweighTheGraph) {
  const Snapshot plain = random_graph(600, 3000, 2);
  for (const int types : {2, 1000}) {
    std::vector<Edge> edges(plain.edges().begin(), plain.edges().end());
    for (int i = 0; i < std::ssize(edges); ++i) edges[i].type = i % types;
    const Sequence series = stored({plain.nodes(), edges}).sequences[0];
    EXPECT_TRUE(series.partition.has_value());
    EXPECT_EQ(stored_split(series) != nullptr, types == 2);
    EXPECT_LT(std::filesystem::file_size(file), 2'000'000);
  }
}

TEST_P(OwnGraphs, AModelFileGetsTheWholeGraph) {
  const Snapshot graph = random_graph(60, 130, 2);
  TrainOptions options = training("dcrnn", 2);
  options.output = folder / "model.h5";
  std::ignore = train(stored(graph), options);
  EXPECT_EQ(load_model(options.output).data.sequences[0].graphs[0], graph);
}

TEST_P(OwnGraphs, AreNotUsedOnceTheGraphOrThePartitionIsAnother) {
  const Dataset dataset = stored(random_graph(60, 130, 2));
  Dataset changed = dataset;
  changed.sequences[0].graphs[0] = random_graph(60, 130, 3);
  EXPECT_EQ(stored_split(changed.sequences[0]), nullptr);
  save_dataset(changed, folder / "changed.h5");
  const Sequence again = load_dataset(folder / "changed.h5").sequences[0];
  EXPECT_EQ(own_graph_reader(again, 0)(0)->whole(), changed.sequences[0].graphs[0]);
  EXPECT_TRUE(stored_split(again)->tiles);

  changed = dataset;
  changed.sequences[0].partition = Partition::quick({random_graph(60, 130, 2)}, shards);
  EXPECT_EQ(stored_split(changed.sequences[0]), nullptr);
}

}  // namespace
}  // namespace halograph::test
