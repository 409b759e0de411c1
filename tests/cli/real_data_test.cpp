#include "cli/program.hpp"

namespace halograph::test {
namespace {

class RealJobs : public Program {
 protected:
  void SetUp() override {
    HALOGRAPH_NEEDS_REAL_DATA();
    Program::SetUp();
  }

  static std::string file(const std::string& name) { return "'" + real_data(name).string() + "'"; }
};
HALOGRAPH_TEST_ON(RealJobs, "cpu", "gpu");

TEST_P(RealJobs, MetrLaGivesItsCountsAndItsBaseline) {
  succeed("xz -dc " + file("metr-la") + "/metr-la.part?.csv.xz > la.csv");
  succeed("halograph prepare --signals la.csv --missing-value 0 -o la.h5 --adjacency " +
          file("metr-la/adj_mx.npy"));
  const auto data = json("halograph inspect la.h5");
  EXPECT_EQ(data["steps"], 34'272);
  EXPECT_EQ(data["edges"], 1'722);
  EXPECT_EQ(data["observed"], 6'519'002);
  EXPECT_NEAR(data["mean"][0], 58.4597, 5e-5);

  succeed(
      "halograph train la.h5 --model dcrnn --hidden 4 --hops 0 --window 1 --epochs 1 -o model.h5" +
      devices());
  const auto baseline = json("halograph evaluate model.h5 la.h5" +
                             devices({2, 1}))["baselines"]["last_value"]["by_horizon"];
  // Computed apart, with NumPy in float64.
  EXPECT_NEAR(baseline[2]["mae"], 3.49891, 1e-5);
  EXPECT_NEAR(baseline[5]["mae"], 4.20635, 1e-5);
  EXPECT_NEAR(baseline[11]["mae"], 5.38045, 1e-5);
}

TEST_P(RealJobs, ChangingGraphsTrainOnATwoByTwoGrid) {
  for (const std::string& source :
       {"--pgt " + file("pgt/england_covid.json"), "--pgt " + file("pgt/twitter_tennis_rg17.json"),
        "--step 1d --events " + file("events/CollegeMsg.txt")}) {
    succeed("halograph prepare -o data.h5 " + source);
    const std::string common = train + "--members 1 --epochs 1 --precision fp32 -o model.h5";
    const auto score = [&](Grid grid) -> double {
      succeed(common + devices(grid));
      return json("halograph evaluate model.h5 data.h5 --precision fp32" + devices(grid))["mae"];
    };
    EXPECT_TRUE(agree(Values{score({2, 2})}, Values{score({1, 1})}, 1e-3)) << source;
  }
}

}  // namespace
}  // namespace halograph::test
