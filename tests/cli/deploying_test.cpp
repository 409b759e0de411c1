#include "cli/program.hpp"

namespace halograph::test {
namespace {

class Deploying : public Program {
 protected:
  /// The mean of |value - value_true| in a table of predictions.
  double mae_in(const std::string& name) {
    return std::stod(
        succeed("awk -F, 'NR > 1 && $6 != \"\" { e += $5 > $6 ? $5 - $6 : $6 - $5; n++ } "
                "END { printf \"%.9f\", e / n }' " +
                name));
  }
};
HALOGRAPH_TEST_ON(Deploying, "cpu", "gpu");

TEST_P(Deploying, TheSplitTheLossAndTheSeasonAreKept) {
  prepare();
  const nlohmann::json run =
      json(train + "--epochs 1 --split 0.5,0.25 --loss poisson --season 8 -o model.h5" + devices());
  EXPECT_GT(run["validation_mae"], 0);
  EXPECT_TRUE(mentions(run["path"], {"fus"}));
  const nlohmann::json model = json("halograph inspect model.h5");
  EXPECT_EQ(model["split"], "0.5,0.25");
  EXPECT_EQ(model["loss"], "poisson");
  EXPECT_EQ(model["lags"], nlohmann::json({8}));
  const std::string from = json("halograph evaluate model.h5 data.h5" + devices())["from"];
  EXPECT_TRUE(from.ends_with("T18:00:00")) << from;

  const std::string day = from.substr(0, 11);
  succeed("halograph train data.h5 --from model.h5 --epochs 1 --split " + day + "12:00," + day +
          "20:00 -o warm.h5" + devices());
  EXPECT_EQ(json("halograph evaluate warm.h5 data.h5" + devices())["from"], day + "20:00:00");
  succeed("halograph train data.h5 --from warm.h5 --epochs 1 --refit -o warm.h5" + devices());
  EXPECT_TRUE(fails("halograph evaluate warm.h5 data.h5", {"trained or validated", "backtest"}));
  EXPECT_TRUE(fails(train + "--split 0.5 -o bad.h5", {"--split", "two"}));
  EXPECT_TRUE(fails(train + "--split 0.8,0.3 -o bad.h5", {"--split", "at most 1"}));
  EXPECT_TRUE(fails(train + "--season 1 -o bad.h5", {"--season", "2 steps"}));
  EXPECT_TRUE(fails(train + "--from model.h5 --hops 1 -o bad.h5", {"--hops", "--from"}));
  EXPECT_TRUE(
      fails("halograph train data.h5 --from model.h5 --loss mae -o bad.h5", {"--loss", "differs"}));
}

TEST_P(Deploying, AWarmStartTakesItsModelsOwnOptions) {
  prepare();
  const std::string brief = "halograph train data.h5 --epochs 1 --dropout 0.15" + devices();
  succeed(brief + " --model stid --hidden 4 --layers 1 -o old.h5");
  succeed(brief + " --from old.h5 -o new.h5");
  EXPECT_EQ(json("halograph inspect new.h5")["model"], "stid");
  EXPECT_TRUE(fails("halograph train data.h5 --from old.h5 --model default -o bad.h5",
                    {"--model", "differs"}));
}

TEST_P(Deploying, AFreshTableMayLabelItsHoursOtherwise) {
  succeed(
      "awk 'BEGIN { print \"time,a,b\"; for (i = 0; i < 60; i++) printf \"2024-03-%02d "
      "%02d:00,%d,%d\\n\", 1 + i / 24, i % 24, i % 5, i % 7 }' > load.csv");
  succeed("halograph prepare --signals load.csv --hour-ending --correlation 1 -o data.h5");
  succeed(train + "--epochs 1 -o model.h5" + devices());
  const std::string next = "halograph forecast model.h5 load.csv --steps 1 -o -" + devices();
  EXPECT_TRUE(mentions(succeed(next), {"2024-03-03T11:00"}));
  EXPECT_TRUE(mentions(succeed(next + " --hour-starting"), {"2024-03-03T12:00"}));
}

TEST_P(Deploying, FeaturesMayHaveCommasOrBeNamedLikeTheKeys) {
  std::string table = "hour,shop,\"price, USD\",step\n";
  for (int i = 0; i < 120; ++i)
    table += std::to_string(i / 2) + (i % 2 == 0 ? ",a," : ",b,") + std::to_string(i % 7) + ".5," +
             std::to_string(i % 11) + ".5\n";
  std::ignore = folder.write("shops.csv", table);
  succeed(
      "halograph prepare --signals shops.csv --time-column hour --node-column shop --correlation 1 "
      "-o data.h5");
  succeed(train + "--epochs 1 --targets step --known '\"price, USD\"' -o model.h5" + devices());
  EXPECT_TRUE(succeed("halograph evaluate model.h5 data.h5 --predictions -" + devices())
                  .starts_with("origin,time,node,step,step_value,step_true\n"));
}

TEST_P(Deploying, PredictionsGiveThePrintedScoresAlsoFromSeveralProcesses) {
  prepare();
  succeed(train + "--epochs 1 --quantiles 0.1,0.9 -o model.h5" + devices());
  const std::string evaluate = "halograph evaluate model.h5 data.h5 --predictions ";
  const nlohmann::json scores = json(evaluate + "one.csv" + devices());
  EXPECT_NEAR(mae_in("one.csv"), scores["mae"], 1e-5);
  EXPECT_EQ(succeed(evaluate + "-" + devices()), read_file(folder / "one.csv"));
  succeed(mpirun(2) + evaluate + "two.csv --devices cpu --shards 2");
  EXPECT_NEAR(mae_in("two.csv"), scores["mae"], 1e-2);

  const std::string from = scores["from"];
  const std::string next =
      succeed("halograph forecast model.h5 speeds.csv -o - --origin " + from + devices());
  EXPECT_TRUE(next.starts_with("time,node,value,value_q0.1,value_q0.9\n" + from + ",r0c0,"))
      << next;
  EXPECT_TRUE(fails("halograph forecast model.h5 data.h5 -o - --origin noon", {"'noon'"}));
}

TEST_P(Deploying, ABacktestPrintsAndShowsItsFolds) {
  prepare();
  const nlohmann::json scores = json(
      "halograph backtest data.h5 --model dcrnn --hidden 8 --window 4 --horizon 3 --epochs 1 "
      "--refit "
      "--quantiles 0.1,0.9 --folds 2 --predictions folds.csv --report report.html" +
      devices());
  ASSERT_EQ(scores["folds"].size(), 2);
  EXPECT_EQ(scores["folds"][0]["count"].get<int>() + scores["folds"][1]["count"].get<int>(),
            scores["count"]);
  EXPECT_NEAR(mae_in("folds.csv"), scores["mae"], 1e-5);
  const std::string page = read_file(folder / "report.html");
  EXPECT_TRUE(mentions(page, {"Each fold", scores["folds"][1]["from"], "Coverage by horizon",
                              "class=\"band\"", "Highest ratios", "on all of the data"}));
  EXPECT_EQ(page.find("nan"), std::string::npos);
}

}  // namespace
}  // namespace halograph::test
