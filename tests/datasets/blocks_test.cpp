#include <fmt/format.h>

#include <random>
#include <thread>

#include <halograph/datasets/memory_file.hpp>
#include <halograph/graph/host_threads.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

/// Tables so large that they are read in several blocks, on that many threads.
class Blocks : public Reading, public testing::WithParamInterface<int> {
 protected:
  Blocks() { set_host_threads(GetParam()); }
  ~Blocks() override { set_host_threads(before_); }

 private:
  int before_ = host_threads();
};

TEST_P(Blocks, RepeatedCellsThatDifferLateKeepTheirValues) {
  const std::vector<std::pair<std::string, float>> cells = {{"1", 1},
                                                            {"10", 10},
                                                            {"", -1},
                                                            {"NA", -1},
                                                            {"\"2.5\"", 2.5},
                                                            {"0.0000001", 1e-7F},
                                                            {"0.0000002", 2e-7F},
                                                            {"0.000000000000001", 1e-15F},
                                                            {"0.000000000000002", 2e-15F},
                                                            {"0.000000000000000000001", 1e-21F},
                                                            {"0.000000000000000000002", 2e-21F},
                                                            {"0.00000000000000000000001", 1e-23F},
                                                            {"0.00000000000000000000002", 2e-23F}};
  std::mt19937 random(1);
  std::string table = "a,b,c\n";
  Floats expected;
  while (expected.size() < 240'000) {
    const auto& [text, value] = cells[random() % cells.size()];
    table += fmt::format("7,{},{}\n", text, expected.size() % 900);
    expected.insert(expected.end(), {7, value, static_cast<float>(expected.size() % 900)});
  }
  EXPECT_EQ(values(read_alone(table)), expected);
  EXPECT_TRUE(refuses([&] { read_alone(table + "7,10x,1\n" + table.substr(6)); },
                      {"line 80002:", "'10x'"}));
}

TEST_P(Blocks, TheFirstOfSeveralFaultsIsTold) {
  std::string rows;
  for (int row = 0; row < 100'000; ++row) rows += "1.25,2.25,3.25\n";
  const std::string table = fmt::format("a,b,c\n{0}1,2,3,4\n{0}1,2\n{0}", rows);
  EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 100002:", "4 cells"}));
}

TEST_P(Blocks, ProgressIsToldOnTheCallingThread) {
  std::string table = "a,b\n";
  for (int row = 0; row < 300'000; ++row) table += "1.125,2.125\n";
  std::vector<std::thread::id> tellers;
  const auto tell = [&](const std::string&, double) {
    tellers.push_back(std::this_thread::get_id());
  };
  EXPECT_EQ(read(table, "source,target\n", {.progress = tell}).sequences[0].steps(), 300'000);
  ASSERT_FALSE(tellers.empty());
  EXPECT_EQ(tellers, std::vector(tellers.size(), std::this_thread::get_id()));
}

TEST_P(Blocks, AFrameReadsAsItsTextDoes) {
  constexpr std::int64_t rows = 120'000;
  const Ids names = {"north", "south", "east"};
  std::vector<std::int64_t> steps;
  std::vector<std::int32_t> nodes;
  std::vector<double> levels;
  std::string table = "step,node,level\n";
  for (std::int64_t row = 0; row < rows; ++row) {
    const bool blank = row % 10'007 == 5;
    steps.push_back(blank ? WholeColumn::missing : row / 3);
    nodes.push_back(blank ? -1 : static_cast<std::int32_t>(row % 3));
    levels.push_back(blank || row % 11 == 0 ? std::nan("") : static_cast<double>(row % 97) / 4);
    table += blank ? ",,\n" : fmt::format("{},{},{}\n", row / 3, names[row % 3], levels.back());
  }
  const MemoryFile::Content content =
      MemoryTable{rows,
                  {WholeColumn{{steps.data()}}, CodedColumn{{nodes.data()}, names},
                   Strided<double>{levels.data()}},
                  {"step", "node", "level"}};
  const MemoryFile frame("frame", content);
  const auto read_frame = [&] {
    return read_signals("frame", {.node_column = "node"}, std::nullopt, notes);
  };
  EXPECT_EQ(values(read_frame()), values(read_alone(table, {.node_column = "node"})));
  nodes[100'000] = -1;
  EXPECT_TRUE(refuses(read_frame, {"line 100002:", "no node id"}));
}

INSTANTIATE_TEST_SUITE_P(Threads, Blocks, testing::Values(1, 5));

}  // namespace
}  // namespace halograph::test
