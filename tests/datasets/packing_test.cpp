#include <random>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/edge_order.hpp>

#include "datasets/stored.hpp"

// Many sequences, and long runs of snapshots, in one file.
namespace halograph::test {
namespace {

/// With edges in no order, some of them repeated, and at times types, weights or absent nodes.
Snapshot random_snapshot(int nodes, int channels, std::mt19937& random, int most_edges = 12) {
  const bool plain = random() % 2 == 0;
  std::vector<Edge> edges(random() % most_edges);
  EdgeFeatures features{channels};
  for (Edge& edge : edges) {
    edge = {static_cast<NodeId>(random() % nodes), static_cast<NodeId>(random() % nodes),
            plain ? 1 : 0.1 * (random() % 9), plain ? 0 : static_cast<int>(random() % 3)};
    for (int k = 0; k < channels; ++k) features.values.push_back(random() % 100);
  }
  const Snapshot graph(nodes, edges, features);
  std::vector<std::uint8_t> present(nodes);
  for (std::uint8_t& flag : present) flag = random() % 3 != 0;
  return random() % 3 == 0 ? graph.with_present(present) : graph;
}

/// Sequences of every kind that a file tells apart.
Dataset random_dataset(unsigned seed, int count) {
  std::mt19937 random(seed);
  const int channels = seed % 2 * 2;
  Dataset dataset{.features = {"u", "v"}, .independent = true};
  if (channels > 0) dataset.edge_features = {"dx", "dy"};
  for (int i = 0; i < count; ++i) {
    const int steps = 1 + random() % 9;
    const int nodes = 1 + random() % 6;
    Sequence sequence{.start = static_cast<int>(random() % 9) - 4};
    for (int node = 0; node < nodes; ++node)
      sequence.node_ids.push_back(std::to_string(node + i % 2));
    std::vector<double> values(steps * nodes * 2);
    const double level = random() % 2 * 4e9;
    for (double& value : values) value = random() % 9 == 0 ? NAN : level + random() % 99;
    sequence.readings = random() % 3 == 0
                            ? churning_readings(steps, nodes, i % 2 == 0 ? 0 : NAN).first
                            : Readings(steps, nodes, 2, values);
    for (int step = random() % 2 == 0 ? 1 : steps; step > 0; --step) {
      const bool repeat = !sequence.graphs.empty() && random() % 3 == 0;
      sequence.graphs.push_back(repeat ? sequence.graphs.back()
                                       : random_snapshot(nodes, channels, random));
    }
    if (random() % 3 == 0)
      sequence.locations = {{sequence.node_ids.size(), {NAN, i % 3 * 1.5}}, i % 2 == 0};
    if (i > 0 && random() % 4 == 0) sequence = dataset.sequences[random() % i];
    sequence.name = "run " + std::to_string(i);
    dataset.sequences.push_back(sequence);
  }
  return dataset;
}

void expect_same(const Sequence& a, const Sequence& b) {
  EXPECT_EQ(std::tie(a.name, a.node_ids, a.start), std::tie(b.name, b.node_ids, b.start));
  EXPECT_EQ(testing::PrintToString(a.locations.points), testing::PrintToString(b.locations.points));
  EXPECT_EQ(a.locations.geographic, b.locations.geographic);
  EXPECT_EQ(a.readings.sparse(), b.readings.sparse());
  EXPECT_TRUE(same_bits(a.readings.read_all<double>(), b.readings.read_all<double>()));
  const std::vector some{static_cast<NodeId>(a.nodes() - 1), static_cast<NodeId>(a.nodes() / 2)};
  const Range late{a.steps() / 2, a.steps()};
  EXPECT_TRUE(same_bits(a.readings.read<double>(some, late), b.readings.read<double>(some, late)));
  ASSERT_TRUE(a.graphs == b.graphs);
  for (std::size_t step = 0; step < a.graphs.size(); ++step) {
    EXPECT_EQ(a.graphs.read(step).given_edges(), b.graphs.read(step).given_edges());
    EXPECT_EQ(a.graphs.read(step).given_features().values,
              b.graphs.read(step).given_features().values);
    EXPECT_EQ(a.graphs.size_of(step).types, b.graphs.size_of(step).types);
  }
  ASSERT_EQ(a.partition.has_value(), b.partition.has_value());
  if (a.partition && b.partition) {
    EXPECT_TRUE(a.partition->same_rows(*b.partition));
    EXPECT_EQ(a.partition->by(), b.partition->by());
  }
}

class Packing : public testing::Test {
 protected:
  Dataset stored(const Dataset& dataset) const {
    save_dataset(dataset, path);
    return load_dataset(path);
  }

  const Folder folder;
  const std::filesystem::path path = folder / "data.h5";
};

TEST_F(Packing, KeepsEverySequenceAsItWas) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Dataset dataset = random_dataset(seed, seed < 8 ? 1 : 300);
    Dataset loaded = stored(dataset);
    for (const bool partitioned : {false, true}) {
      if (partitioned) {
        for (Dataset* either : {&dataset, &loaded})
          partition_dataset(*either, 2, seed % 4 < 2 ? PartitionBy::nodes : PartitionBy::edges);
        loaded = stored(loaded);
      }
      EXPECT_EQ(loaded.edge_features, dataset.edge_features);
      ASSERT_EQ(loaded.sequences.size(), dataset.sequences.size());
      for (std::size_t i = 0; i < loaded.sequences.size(); ++i)
        expect_same(loaded.sequences[i], dataset.sequences[i]);
    }
  }
}

TEST_F(Packing, SmallSequencesCostLittleMoreThanTheirReadings) {
  constexpr int count = 3000;
  std::vector<Edge> all_pairs;
  all_pairs.reserve(36);
  for (int i = 0; i < 36; ++i) all_pairs.push_back({NodeId{i / 6}, NodeId{i % 6}, 0.5});
  for (const Snapshots& graphs :
       {Snapshots{Snapshot(6, {})}, Snapshots(std::vector(10, Snapshot(6, all_pairs)))}) {
    Dataset dataset = series_with({10, 6, 1, std::vector<float>(60)});
    dataset.independent = true;
    dataset.sequences[0].graphs = graphs;
    dataset.sequences.resize(count, Sequence(dataset.sequences[0]));
    for (int i = 0; i < count; ++i) dataset.sequences[i].name = std::to_string(i);
    dataset.sequences[7].name.assign(1000, 'x');
    const std::int64_t read = bytes_read_by([&] { std::ignore = stored(dataset); });
    EXPECT_LT(std::filesystem::file_size(path), 1.25 * 240 * count);
    EXPECT_LT(read, 60 * count);
    for (const int i : {7, count - 1})
      expect_same(load_dataset(path).sequences.at(i), dataset.sequences[i]);
  }
}

TEST_F(Packing, SnapshotsStayInTheFileUntilTheyAreUsed) {
  std::mt19937 random(1);
  Dataset dataset = series_with({400, 50, 1, std::vector<float>(400 * 50)});
  dataset.sequences[0].graphs.clear();
  for (int step = 0; step < 400; ++step)
    dataset.sequences[0].graphs.push_back(random_snapshot(50, 1, random, 500));
  const Snapshots& given = dataset.sequences[0].graphs;
  save_dataset(dataset, path);
  const std::int64_t little = std::filesystem::file_size(path) / 10;
  Dataset loaded;
  EXPECT_LT(bytes_read_by([&] { loaded = load_dataset(path); }), little);
  Snapshots& graphs = loaded.sequences[0].graphs;
  EXPECT_LT(bytes_read_by([&] { EXPECT_EQ(graphs.read(333), given[333]); }), little);
  EXPECT_EQ(graphs.size_of(7).edges, given[7].edges().size());
  EXPECT_EQ(summarise(loaded).edges, summarise(dataset).edges);
  partition_dataset(loaded, 2, PartitionBy::nodes);
  save_dataset(loaded, path);
  EXPECT_FALSE(graphs.in_memory());

  const Snapshots copy = graphs;
  const std::vector<Snapshot>& as_vector = graphs;
  EXPECT_TRUE(as_vector == given.all());
  graphs[0] = Snapshot(50, {});
  graphs.push_back(given[0]);
  EXPECT_EQ(graphs.size(), 401);
  EXPECT_TRUE(graphs.read(0).edges().empty());
  EXPECT_TRUE(copy == given);
}

TEST(SnapshotRuns, ServeAsAVector) {
  Sequence sequence{.graphs = {Snapshot(1, {}), Snapshot(2, {})}};
  const Sequence& constant = sequence;
  std::vector<Snapshot> copy(sequence.graphs);
  copy = sequence.graphs;
  copy = constant.graphs;
  EXPECT_TRUE(copy == sequence.graphs);
  EXPECT_EQ(std::span<const Snapshot>(constant.graphs).size(), 2);
  sequence.graphs.insert(sequence.graphs.end(), copy.begin(), copy.end());
  sequence.graphs.erase(sequence.graphs.begin());
  const std::vector<Snapshot> moved = std::move(sequence.graphs);
  EXPECT_EQ(moved, (std::vector{copy[1], copy[0], copy[1]}));
  sequence.graphs = {};
  sequence.graphs.assign(4, copy[1]);
  EXPECT_EQ(sequence.graphs.at(3).nodes(), 2);
}

TEST(Sample, OfALongRunIsBoundedAndSpread) {
  struct Large : Snapshots::Source {
    [[nodiscard]] SnapshotSize size_of(std::size_t /*index*/) const override {
      return {.edges = 400'000};
    }
    [[nodiscard]] Snapshot read(std::size_t index) const override {
      return {static_cast<std::int64_t>(index), {}};
    }
  };
  EXPECT_EQ(Snapshots(std::make_shared<Large>(), 7).sample().size(), 7);
  const std::vector<Snapshot> some = Snapshots(std::make_shared<Large>(), 1000).sample();
  ASSERT_EQ(some.size(), 10);
  EXPECT_EQ(some.back().nodes(), 900);
}

TEST_F(Packing, EdgeFeaturesMustFitTheirNamesAndEachOther) {
  Dataset dataset = series_with({2, 1, 1, std::vector<float>(2)});
  dataset.sequences[0].graphs = {Snapshot(1, {Edge()}, {1, {5}}), Snapshot(1, {})};
  dataset.validate();
  dataset.edge_features = {"dx", "dy"};
  EXPECT_TRUE(refuses([&] { dataset.validate(); }, {"graph 0", "1 edge feature", "has 2"}));
  dataset.edge_features.clear();
  dataset.sequences[0].graphs[1] = Snapshot(1, {Edge()});
  EXPECT_TRUE(refuses([&] { dataset.validate(); }, {"graph 1", "0 edge feature", "has 1"}));
}

TEST_F(Packing, EdgesAreRenumberedAsTheyAreRead) {
  const auto graph = [](int type, std::vector<float> features) {
    return Snapshot(3, {{NodeId{0}, NodeId{1}, 1, type}, {NodeId{1}, NodeId{0}, 2, 1 - type}},
                    EdgeFeatures{3, std::move(features)})
        .with_present({1, 1, 0});
  };
  Dataset dataset = series_with({2, 3, 1, std::vector<float>(6)});
  dataset.sequences[0].graphs = std::vector(2, graph(0, {1, 2, 3, 4, 5, 6}));
  for (const Dataset& either : {dataset, stored(dataset)}) {
    const Snapshots changed = with_edge_order(either.sequences[0].graphs, {{1, 0}, {2, 0, 1}});
    EXPECT_EQ(changed.in_memory(), either.sequences[0].graphs.in_memory());
    EXPECT_EQ(changed.read(1), graph(1, {3, 1, 2, 6, 4, 5}));
  }
}

TEST_F(Packing, AFlippedBitIsRefusedByNameOrDoesNoHarm) {
  const Dataset dataset = random_dataset(1, 30);
  save_dataset(dataset, path);
  const std::string whole = read_file(path);
  std::size_t refused = 0;
  for (std::size_t place = 0; place < whole.size(); place += 101) {
    std::string bytes = whole;
    bytes[place] = static_cast<char>(bytes[place] ^ (1 << (place % 8)));
    try {
      const Dataset loaded = load_dataset(folder.write("bad.h5", bytes));
      std::ignore = summarise(loaded);
      for (std::size_t i = 0; i < dataset.sequences.size(); ++i)
        expect_same(loaded.sequences.at(i), dataset.sequences[i]);
    } catch (const Error& fault) {
      ASSERT_TRUE(mentions(fault.what(), {"bad.h5"})) << place;
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 101 / 2);
}

TEST_F(Packing, ArraysThatDoNotFitEachOtherAreRefusedByName) {
  if (shell(folder, "/usr/bin/python3 -c 'import h5py'").status != 0)
    GTEST_SKIP() << "needs python3-h5py";
  Dataset dataset = random_dataset(1, 30);
  partition_dataset(dataset, 2, PartitionBy::nodes);
  save_dataset(dataset, path);
  // Each array is made shorter, and each of whole numbers gets one that is too large or too small.
  folder.write("edit.py", R"(
import h5py, shutil
names = []
h5py.File('data.h5').visititems(lambda n, a: names.append(n) if '/' in n and hasattr(a, 'shape') else None)
for n in set(names) - {'sequences/start'}:
    a = h5py.File('data.h5')[n][:]
    if n.startswith('table') or len(a) == 0: continue
    edits = [a[:-1]]
    for wrong in (2**31 - 1, -2) if a.dtype.kind == 'i' else ():
        edits.append(a.copy())
        edits[-1][0] = wrong
    for i, edit in enumerate(edits):
        with h5py.File(shutil.copy('data.h5', f"bad-{n.replace('/', '-')}-{i}.h5"), 'r+') as f:
            del f[n]
            f[n] = edit
)");
  ASSERT_EQ(shell(folder, "/usr/bin/python3 edit.py").err, "");
  int edits = 0;
  for (const std::filesystem::path& bad : std::filesystem::directory_iterator(folder.path())) {
    if (!bad.filename().string().starts_with("bad")) continue;
    EXPECT_TRUE(refuses([&] { std::ignore = summarise(load_dataset(bad)); }, {bad, "damaged"}))
        << bad;
    ++edits;
  }
  EXPECT_GT(edits, 50);
}

}  // namespace
}  // namespace halograph::test
