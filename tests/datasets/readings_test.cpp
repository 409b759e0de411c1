#include <sys/resource.h>

#include <bit>
#include <csignal>
#include <future>
#include <numeric>
#include <random>

#include <halograph/datasets/dataset_file.hpp>

#include "datasets/stored.hpp"

namespace halograph::test {
namespace {

/// Compares boxes of `readings` with those of `all`, which is `[steps, nodes, features]`.
void expect_boxes(const Readings& readings, const std::vector<double>& all, unsigned seed) {
  std::mt19937 random(seed);
  const std::int64_t features = readings.features();
  for (int round = 0; round < 12; ++round) {
    const std::int64_t first = random() % readings.steps();
    const Range steps{first, std::min<std::int64_t>(first + random() % 20, readings.steps())};
    // A run of nodes, a few scattered ones, or many with repeats.
    std::vector<NodeId> nodes;
    nodes.reserve(readings.nodes());
    for (std::int64_t i = 0; i < (round % 3 == 1 ? 3 : readings.nodes() / 2); ++i)
      nodes.push_back(static_cast<NodeId>((round % 3 == 0 ? i + 1 : random()) % readings.nodes()));
    std::vector<double> expected;
    for (std::int64_t step = steps.begin; step < steps.end; ++step) {
      for (const NodeId node : nodes) {
        for (std::int64_t k = 0; k < features; ++k)
          expected.push_back(all[(step * readings.nodes() + number(node)) * features + k]);
      }
    }
    ASSERT_TRUE(same_bits(readings.read<double>(nodes, steps), expected)) << round;
  }
}

TEST(Boxes, AreTheSameInMemoryAndInAFileFromAnyThread) {
  const Folder folder;
  for (const auto& [steps, nodes, features] :
       std::vector<std::array<int, 3>>{{5, 3, 2}, {9001, 5, 1}, {21, 9001, 1}, {19, 2501, 3}}) {
    std::vector<double> all(steps * nodes * features);
    std::iota(all.begin(), all.end(), features == 3 ? 4e9 : 0);
    Dataset dataset = series_with({steps, nodes, features, all});
    EXPECT_EQ(dataset.sequences[0].readings.holds_doubles(), features == 3);
    expect_boxes(dataset.sequences[0].readings, all, 0);
    for (const bool partitioned : {false, true}) {
      std::vector<std::int32_t> owners(nodes);
      for (int node = 0; node < nodes; ++node) owners[node] = node % 2;
      if (partitioned)
        dataset.sequences[0].partition.emplace(dataset.sequences[0].graphs, 2, owners);
      save_dataset(dataset, folder / "data.h5");
      const Readings stored = load_dataset(folder / "data.h5").sequences[0].readings;
      auto other = std::async(std::launch::async, [&] { expect_boxes(stored, all, 1); });
      expect_boxes(stored, all, 2);
      other.get();
      EXPECT_TRUE(same_bits(stored.read_all<double>(), all));
      // HDF5's own reader agrees with the checksums.
      const Hdf5File file = Hdf5File::open(folder / "data.h5", dataset_format);
      EXPECT_EQ(file.read<double>("sequences/0/values") == all, !partitioned);
    }
  }
}

// Its sums are modulo 65535, where 0 has two forms.
TEST(Checksums, AreThoseOfHdf5AtTheirExtremes) {
  const Folder folder;
  for (const std::uint32_t bits : {0U, 0xffffU, 0xfffe0001U, 0xffffffffU}) {
    const std::vector all(3 * 40'001, std::bit_cast<float>(bits));
    save_dataset(series_with({40'001, 3, 1, all}), folder / "data.h5");
    const Hdf5File file = Hdf5File::open(folder / "data.h5", dataset_format);
    EXPECT_EQ(std::bit_cast<std::uint32_t>(file.read<float>("sequences/0/values").back()), bits);
  }
}

TEST(Boxes, CostWhatTheyAskForInAFile) {
  const Folder folder;
  std::vector<float> all(256 * 20'000);
  std::iota(all.begin(), all.end(), 0);
  save_dataset(series_with({256, 20'000, 1, all}), folder / "data.h5");
  const Readings stored = load_dataset(folder / "data.h5").sequences[0].readings;
  EXPECT_LT(bytes_read_by([&] { std::ignore = stored.read_steps({101, 125}); }), 33 * 80'000);
  const std::vector ends{NodeId{19'999}, NodeId{0}};
  EXPECT_LT(bytes_read_by([&] { std::ignore = stored.read(ends, {8, 16}); }), 3 << 16);
}

TEST(Boxes, OutsideTheReadingsAreRefused) {
  const Readings readings(2, 1, 1, std::vector<float>{1, 2});
  for (const Range steps : {Range{-1, 1}, Range{1, 3}, Range{2, 1}})
    EXPECT_TRUE(refuses([&] { std::ignore = readings.read_steps(steps); }, {"have 2 steps"}));
}

TEST(Boxes, ComeFromAReaderOfAllStepsToo) {
  const Readings all(3, 2, 1, std::vector<float>{1, 2, 3, 4, 5, 6});
  const Readings readings(3, 2, 1, [&](std::span<const NodeId> nodes) { return all.read(nodes); });
  EXPECT_EQ(readings.read(std::vector{NodeId{1}}, {1, 3}), (std::vector<float>{4, 6}));
}

TEST(SparseReadings, ReadLikeDenseOnesAndStaySparseInViews) {
  for (const double unlisted : {0.0, std::nan("")}) {
    const auto [readings, all] = churning_readings(40, 50, unlisted);
    expect_boxes(readings, all, 3);
    const Readings dense(40, 50, 2, all);
    std::vector<NodeId> order;
    order.reserve(50);
    for (int node = 0; node < 50; ++node) order.push_back(NodeId{node * 7 % 50});
    const Readings view = readings.with_node_order(order).with_features({1});
    EXPECT_TRUE(view.sparse());
    EXPECT_EQ(view.count_listed({3, 9}), std::ssize(readings.listed({3, 9}).nodes));
    EXPECT_TRUE(same_bits(view.read_all<double>(), dense.with_features({1}).read<double>(order)));
    EXPECT_TRUE(
        same_bits(dense.with_node_order(order).read_all<double>(), dense.read<double>(order)));
    EXPECT_EQ(dense.listed({3, 5}).offsets, (std::vector<std::int64_t>{0, 50, 100}));
  }
}

TEST(SparseReadings, BlocksFollowTheLists) {
  const auto never = [](Range /*steps*/) { return ListedReadings(); };
  const std::vector<Range> blocks =
      Readings::from_lists(1 << 30, 1, {0, 5, 5, 1 << 20, 1 << 21, (1 << 21) + 1}, never, 0)
          .blocks({1, 5});
  std::vector<std::int64_t> marks;
  for (const Range block : blocks) marks.insert(marks.end(), {block.begin, block.end});
  EXPECT_EQ(marks, (std::vector<std::int64_t>{1, 3, 3, 4, 4, 5}));
}

TEST(SparseReadings, ListsThatDoNotFitAreRefused) {
  const auto make = [](const ListedReadings& lists, double unlisted = 0) {
    return [=] { std::ignore = Readings::from_lists(3, 1, lists, unlisted); };
  };
  const std::vector<float> two{1, 2};
  EXPECT_TRUE(refuses(make({{0, 2}, {NodeId{1}, NodeId{1}}, two}), {"node 1", "ascend"}));
  EXPECT_TRUE(refuses(make({{0, 2}, {NodeId{1}, NodeId{3}}, two}), {"node 3", "0 to 2"}));
  EXPECT_TRUE(refuses(make({{0, 3, 2}, {NodeId{0}, NodeId{1}}, two}), {"offsets"}));
  EXPECT_TRUE(refuses(make({{0, 1}, {NodeId{0}}, two}), {"2 values"}));
  EXPECT_TRUE(refuses(make({}, 1), {"0 or NaN"}));
}

/// While it lives, a write beyond that size fails as it does on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit before_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

TEST(Saving, ThatFailsMidwayLeavesTheOldFileAndNothingElse) {
  const Folder folder;
  const std::filesystem::path path = folder / "data.h5";
  const Dataset dataset = series_with({300, 1000, 1, std::vector<float>(300'000, 1)});
  save_dataset(dataset, path);
  const std::string old = read_file(path);
  for (const std::size_t room :
       {std::size_t{0}, std::size_t{3000}, old.size() / 2, old.size() - 1}) {
    const FileSizeLimit limit(room);
    EXPECT_TRUE(refuses([&] { save_dataset(dataset, path); }, {"data.h5", "too large"}));
  }
  const auto fail_late = [](std::span<const NodeId> nodes, Range steps) {
    if (steps.begin > 0) throw Error("the source has gone");
    return std::vector<float>(nodes.size() * steps.size());
  };
  EXPECT_TRUE(refuses(
      [&] {
        save_dataset(series_with({3000, 1000, 1, fail_late}), path);
      },
      {"has gone"}));
  EXPECT_TRUE(read_file(path) == old);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  save_dataset(load_dataset(path), path);
  EXPECT_TRUE(read_file(path) == old);
}

}  // namespace
}  // namespace halograph::test
