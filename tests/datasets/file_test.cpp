#include <halograph/datasets/atomic_file.hpp>
#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/simulate.hpp>
#include <halograph/datasets/split.hpp>
#include <halograph/kernels/error.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

using DatasetFile = Reading;

TEST_F(DatasetFile, KeepsEverythingWithOrWithoutAPartition) {
  Dataset dataset =
      read("run,id,time,v,w\nz,é,5,1,\nz,b,5,2,7\nz,c,5,2,7\ny,c,0,3,8\ny,c,1,4,9\nz,é,6,6,0.1\n",
           "sequence,time,source,target,weight\ny,1,c,c,0.1\nz,5,c,é,2\n",
           {.layout = {.node_column = "id", .sequence_column = "run", .missing_values = {9}}});
  for (const int shards : {0, 2}) {
    if (shards > 0) partition_dataset(dataset, shards, PartitionBy::edges);
    save_dataset(dataset, folder / "data.h5");
    const Dataset loaded = load_dataset(folder / "data.h5");
    EXPECT_EQ(loaded.features, dataset.features);
    EXPECT_EQ(loaded.cadence, dataset.cadence);
    EXPECT_EQ(loaded.layout.missing_values, Values{9});
    ASSERT_EQ(loaded.sequences.size(), 2);
    for (std::size_t i = 0; i < 2; ++i) {
      const Sequence& before = dataset.sequences[i];
      const Sequence& after = loaded.sequences[i];
      EXPECT_EQ(std::tie(after.name, after.node_ids, after.start),
                std::tie(before.name, before.node_ids, before.start));
      EXPECT_EQ(values(loaded, i), values(dataset, i));
      EXPECT_EQ(edges_of(loaded, i), edges_of(dataset, i));
      EXPECT_EQ(after.partition.has_value(), shards > 0);
      if (after.partition && before.partition) {
        EXPECT_EQ(after.partition->owners(), before.partition->owners());
      }
    }
    EXPECT_FALSE(loaded.sequences[0].graphs[1].is_present(NodeId{0}));
  }
}

TEST_F(DatasetFile, ADamagedOrForeignOneIsRefusedByName) {
  save_dataset(simulate_traffic({.days = 1}), folder / "whole.h5");
  std::string bytes = read_file(folder / "whole.h5");
  const auto load = [&](const std::string& content) {
    return
        [this, content] { std::ignore = summarise(load_dataset(folder.write("bad.h5", content))); };
  };
  EXPECT_TRUE(refuses(load(bytes.substr(0, bytes.size() / 2)), {"bad.h5"}));
  EXPECT_TRUE(refuses(load("time,a\n"), {"bad.h5", "not an HDF5 file"}));
  const float reading = simulate_traffic({.days = 1}).sequences[0].readings.read_all()[0];
  bytes.at(bytes.find(std::string(reinterpret_cast<const char*>(&reading), sizeof reading))) ^= 1;
  EXPECT_TRUE(refuses(load(bytes), {"bad.h5", "damaged"}));

  Hdf5File::create(folder / "newer.h5", {dataset_format.name, 99}, [](Hdf5File& /*file*/) {});
  EXPECT_TRUE(
      refuses([&] { std::ignore = load_dataset(folder / "newer.h5"); }, {"version 99", "upgrade"}));
}

TEST_F(DatasetFile, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const auto path = folder.write("out", "old");
  const auto fail_midway = [](std::ostream& out) {
    out << "half" << std::flush;
    throw Error("stop");
  };
  EXPECT_TRUE(refuses([&] { write_atomically(path, fail_midway); }, {"stop"}));
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

Dataset series_of(int steps) {
  return {.features = {"v"},
          .sequences = {{.node_ids = {"a"},
                         .readings = {steps, 1, 1, std::vector<float>(steps)},
                         .graphs = {Snapshot(1, {})}}}};
}

TEST(Split, AWindowBelongsToThePartThatHoldsItsTargets) {
  const Dataset dataset = series_of(109);
  const auto ends = [&](Part part) {
    const std::vector<Window> windows = windows_in(dataset, part, {12, 3});
    return std::pair(windows.front().origin(), windows.back().origin());
  };
  EXPECT_EQ(ends(Part::train), std::pair(12, 73));
  EXPECT_EQ(ends(Part::validation), std::pair(76, 84));
  EXPECT_EQ(ends(Part::test), std::pair(87, 106));
}

TEST(Split, DefaultSizesShrinkButGivenOnesDoNot) {
  EXPECT_EQ(fit_window_size(series_of(1000), {0, 0}), (WindowSize{12, 12}));
  EXPECT_EQ(fit_window_size(series_of(61), {0, 0}), (WindowSize{12, 6}));
  EXPECT_TRUE(refuses(
      [] {
        std::ignore = fit_window_size(series_of(30), {12, 12});
      },
      {"too few", "21 of the 30"}));
}

}  // namespace
}  // namespace halograph::test
