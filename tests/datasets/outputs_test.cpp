#include <atomic>
#include <barrier>
#include <cmath>
#include <thread>

#include <halograph/datasets/csv_writer.hpp>
#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/outputs.hpp>
#include <halograph/datasets/simulate.hpp>
#include <halograph/datasets/visible_text.hpp>

#include "support/compare.hpp"
#include "support/files.hpp"
#include "support/without_locks.hpp"

namespace halograph::test {
namespace {

namespace fs = std::filesystem;

class Outputs : public testing::Test {
 protected:
  /// One feature of the nodes a and b, with no graph, as a forecast is.
  static Dataset pairs_of(Reals values, std::int64_t steps) {
    return {.features = {"v"},
            .sequences = {{.node_ids = {"a", "b"}, .readings = {steps, 2, 1, std::move(values)}}}};
  }

  std::string table_of(const Dataset& dataset) {
    write_long_table(dataset, folder / "table.csv");
    return read_file(folder / "table.csv");
  }

  [[nodiscard]] std::ptrdiff_t file_count() const {
    return std::distance(fs::directory_iterator(folder.path()), {});
  }

  testing::AssertionResult is_taken(const std::string& name) {
    return refuses([&] { OutputClaim(folder / name, OutputKind::hdf5); }, {name, "another run"});
  }

  const Dataset small = pairs_of(std::vector<float>{1, 2}, 1);
  const std::string small_table = "time,node,v\n0,a,1\n0,b,2\n";
  Folder folder;
};

TEST_F(Outputs, ATableHasAllStoredDigitsAndNothingForWhatIsMissing) {
  EXPECT_EQ(
      table_of(pairs_of(
          std::vector<double>{4000000240, 1000000000.125, NAN, NAN, NAN, 1e17, 0.1, -1e-7}, 4)),
      "time,node,v\n0,a,4000000240\n0,b,1000000000.125\n2,a,\n2,b,100000000000000000\n"
      "3,a,0.1\n3,b,-1e-07\n");
  EXPECT_EQ(table_of(pairs_of(std::vector<float>{1.17F, 4000000256.0F, 1e30F, -0.5F}, 2)),
            "time,node,v\n0,a,1.17\n0,b,4000000256\n1,a,1e+30\n1,b,-0.5\n");
}

TEST_F(Outputs, AnInconsistentDatasetIsNotWritten) {
  Dataset more_ids = small;
  more_ids.sequences[0].node_ids.emplace_back("c");
  EXPECT_TRUE(refuses([&] { table_of(more_ids); }, {"3 node ids", "readings for 2"}));
  Dataset more_features = small;
  more_features.features.emplace_back("w");
  EXPECT_TRUE(refuses([&] { table_of(more_features); }, {"2 features"}));
  Dataset two = small;
  two.sequences.push_back(small.sequences[0]);
  EXPECT_TRUE(refuses([&] { table_of(two); }, {"independent"}));
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Outputs, ANameThatSaysAnotherFormatIsRefused) {
  for (const std::string name : {"z.parquet", "z.XLSX", "z.json", "z.csv.gz", "z.h5", "z.tsv"})
    EXPECT_TRUE(refuses([&] { write_long_table(small, folder / name); }, {name, "CSV", ".csv"}));
  const Dataset dataset = simulate_traffic({.side = 2, .days = 1});
  EXPECT_TRUE(refuses([&] { save_dataset(dataset, folder / "d.csv"); }, {"d.csv", "HDF5"}));
  EXPECT_TRUE(refuses([&] { save_dataset(dataset, "/dev/null"); }, {"not a regular file"}));
  EXPECT_EQ(file_count(), 0);
  fs::create_symlink("z.parquet", folder / "link");
  EXPECT_TRUE(refuses([&] { write_long_table(small, folder / "link"); }, {"z.parquet"}));
  for (const std::string name : {"plain", "run.2024-01-01", "z.txt", "z.parquet.CSV"}) {
    write_long_table(small, folder / name);
    EXPECT_EQ(read_file(folder / name), small_table);
  }
}

TEST_F(Outputs, AFeatureThatIsNamedLikeAKeyGetsAColumnOfItsOwn) {
  Dataset travel = small;
  travel.features = {"time"};
  EXPECT_EQ(table_of(travel), "time,node,time_value\n0,a,1\n0,b,2\n");
}

TEST_F(Outputs, LinksAreFollowedToAFileThatNeedNotExist) {
  fs::create_directory(folder / "inner");
  fs::create_symlink("inner/second.csv", folder / "first.csv");
  fs::create_symlink("../real.csv", folder / "inner/second.csv");
  write_long_table(small, folder / "first.csv");
  EXPECT_TRUE(fs::is_symlink(folder / "first.csv"));
  EXPECT_TRUE(fs::is_symlink(folder / "inner/second.csv"));
  EXPECT_EQ(read_file(folder / "real.csv"), small_table);
  fs::create_symlink("loop", folder / "loop");
  EXPECT_TRUE(refuses([&] { write_long_table(small, folder / "loop"); }, {"loop", "links"}));
}

TEST_F(Outputs, AFileHasOneClaimAtATimeUnderAnyName) {
  fs::create_symlink("model.h5", folder / "link.h5");
  {
    const OutputClaim claim(folder / "model.h5", OutputKind::hdf5);
    EXPECT_TRUE(is_taken("model.h5"));
    EXPECT_TRUE(is_taken("link.h5"));
    EXPECT_NO_THROW(OutputClaim(folder / "other.h5", OutputKind::hdf5));
  }
  EXPECT_NO_THROW(OutputClaim(folder / "model.h5", OutputKind::hdf5));
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Outputs, OfClaimsMadeAtOnceExactlyOneHolds) {
  constexpr int runs = 4;
  std::atomic<int> held = 0;
  std::barrier together(runs);
  const auto try_to_claim = [&] {
    OutputClaim claim;
    together.arrive_and_wait();
    const auto take = [&] { claim = OutputClaim(folder / "model.h5", OutputKind::hdf5); };
    if (!refuses(take, {"another run"})) ++held;
    together.arrive_and_wait();
  };
  std::vector<std::thread> threads(runs);
  for (std::thread& thread : threads) thread = std::thread(try_to_claim);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(held, 1);
}

TEST_F(Outputs, AFileSystemWithoutLocksStillHasClaimsAndOpensFiles) {
  OutputClaim claim;
  const bool pretended = without_locks([&] {
    claim = OutputClaim(folder / "data.h5", OutputKind::hdf5);
    EXPECT_TRUE(is_taken("data.h5"));
    save_dataset(simulate_traffic({.side = 2, .days = 1}), folder / "data.h5");
    EXPECT_EQ(load_dataset(folder / "data.h5").nodes(), 4);
  });
  if (!pretended) GTEST_SKIP() << "needs seccomp";
  // As from another machine, which does have locks.
  EXPECT_TRUE(is_taken("data.h5"));
  claim = {};
  EXPECT_EQ(file_count(), 1);
}

TEST(VisibleText, SpellsOutControlsAndKeepsTheRest) {
  EXPECT_EQ(visible_text("\x1b[2J\r\a\x7f"), R"(\x1b[2J\x0d\x07\u007f)");
  EXPECT_EQ(visible_text("\xc2\x9b|\x9b|\xe2\x82"), R"(\u009b|\x9b|\xe2\x82)");
  // The last letter's second byte is that of a control code.
  EXPECT_EQ(visible_text("Zürich\t東京\nś"), "Zürich\t東京\nś");
}

}  // namespace
}  // namespace halograph::test
