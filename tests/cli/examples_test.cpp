#include "cli/program.hpp"

namespace halograph::test {
namespace {

double last_number(const std::string& text) { return std::stod(text.substr(text.rfind(' '))); }

/// The model's MAE over the best baseline's, from the verdict in `text`.
double against_baselines(const std::string& text) {
  double first = NAN;
  double second = NAN;
  std::sscanf(text.c_str() + text.find("its MAE"), "its MAE is %lf, against %lf", &first, &second);
  return text.find("The model beats") != std::string::npos ? first / second : second / first;
}

class Examples : public Program {};
HALOGRAPH_TEST_ON(Examples, "cpu", "gpu");

TEST_P(Examples, TrafficHalvesTheLastValuesError) {
  double model = 0;
  double baseline = 0;
  const std::string scores = succeed("traffic " + on({2, 1}).devices);
  ASSERT_EQ(std::sscanf(scores.c_str(), "test MAE %lf, last value %lf", &model, &baseline), 2);
  EXPECT_LT(model, baseline / 2);
}

TEST_P(Examples, TheOthersLearn) {
  EXPECT_LT(last_number(succeed("ragged_batches " + on({1, 3}).devices)), 0.01);
  EXPECT_LT(against_baselines(succeed("epidemic " + on({1, 2}).devices)), 0.7);
  for (const std::string name : {"own_cell ", "halo_layer "})
    EXPECT_LT(against_baselines(succeed(name + on({2, 1}).devices)), 1.5) << name;
  EXPECT_LT(last_number(succeed("streaming " + on().devices)), 3);
  EXPECT_LT(last_number(succeed("dcrnn_paper " + on().devices)), 60);
}

TEST_P(Examples, TheLargeGraphRunsUnderMpirun) {
  const bool gpu = GetParam() == "gpu";
  const std::string text = succeed(mpirun(2, gpu) + "large_graph " + (gpu ? "auto" : "cpu"));
  EXPECT_TRUE(mentions(text, {"shard 1 has 4"}));
  EXPECT_LT(against_baselines(text), 1);
}

TEST_P(Examples, EachTakesADatasetFile) {
  succeed("halograph prepare --signals speeds.csv --edges streets.csv -o data.h5");
  const std::string arguments = " " + on().devices + " data.h5";
  for (const std::string name : {"traffic", "epidemic", "own_cell", "halo_layer", "streaming"})
    EXPECT_TRUE(mentions(succeed(name + arguments), {"MAE"})) << name;
  EXPECT_TRUE(mentions(succeed("ragged_batches" + arguments), {"epoch 10"}));
  const std::string trained = succeed("large_graph" + arguments + " saved.h5");
  EXPECT_EQ(succeed("large_graph" + arguments + " saved.h5"), trained);
}

}  // namespace
}  // namespace halograph::test
