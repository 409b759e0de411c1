#include <sstream>

#include <halograph/train/trained_weights.hpp>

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

Values weights_in(const std::filesystem::path& file) {
  Values values;
  for (const Weight& weight : load_trained_weights(file).weights)
    values.insert(values.end(), weight.values.begin(), weight.values.end());
  return values;
}

/// The number after the last `separator` of each line.
Values last_column(const std::string& text, char separator) {
  Values values;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);)
    values.push_back(std::stod(line.substr(line.rfind(separator) + 1)));
  return values;
}

class Examples : public Program {
 protected:
  static inline const std::string own_training =
      "own_model train data.h5 --model gru-gcn --depth 1 --window 4 --horizon 2 --batch-size 4 "
      "--precision fp32 ";
};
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
  EXPECT_LT(last_number(succeed("dcrnn_paper " + on().devices)), 7);
}

TEST_P(Examples, OwnOpIsReplayedAndGivesTheSameOnOneRankAndOnFour) {
  const auto figures = [&](Grid grid) {
    Values found(2, NAN);
    const std::string text =
        succeed("own_op " + on(grid).devices + " " + std::to_string(grid.shards));
    std::sscanf(text.c_str(), "test MAE %lf %lf steps", &found[0], &found[1]);
    return found;
  };
  const Values one = figures({1, 1});
  EXPECT_LT(one[0], 4);
  EXPECT_GT(one[1], 30);
  EXPECT_NEAR(figures({2, 2})[0], one[0], 1e-4 * one[0]);
}

TEST_P(Examples, OwnModelGivesTheSameOnOneRankAndOnFour) {
  prepare();
  succeed(own_training + "--epochs 3 -o one.h5" + devices());
  succeed(own_training + "--epochs 3 -o four.h5" + devices({2, 2}));
  EXPECT_TRUE(agree(weights_in(folder / "four.h5"), weights_in(folder / "one.h5"), 1e-4));
  const std::string evaluate = "own_model evaluate one.h5 data.h5 --precision fp32";
  const double mae = json(evaluate + " --report report.html" + devices())["mae"];
  EXPECT_NEAR(json(evaluate + devices({2, 2}))["mae"], mae, 1e-5 * mae);
  EXPECT_TRUE(mentions(read_file(folder / "report.html"), {"gru-gcn", "depth", "dropout"}));
}

TEST_P(Examples, OwnModelIsKilledResumedSavedAndServed) {
  prepare();
  const std::string run = own_training + "--epochs 12" + devices();
  succeed(run + " -o whole.h5");
  EXPECT_EQ(shell(folder, run + " -o model.h5 --checkpoint-every 0 & while kill -0 $! && ! test -e "
                                "model.h5.checkpoint; do sleep 0.005; done; kill -KILL $!; wait $!")
                .status,
            137);
  const Exit other = shell(folder, run + " --dropout 0.2 -o model.h5 --resume");
  EXPECT_TRUE(mentions(other.err, {"own_model: ", "--dropout was 0.1, but is now 0.2"}));
  EXPECT_GT(json(run + " -o model.h5 --resume")["resumed_from_step"], 0);
  EXPECT_TRUE(read_file(folder / "model.h5") == read_file(folder / "whole.h5"));

  // Both run on the same devices, and print six digits or more.
  const Values served = last_column(succeed("own_model serve model.h5 data.h5"), ' ');
  const std::string table = succeed("own_model forecast model.h5 data.h5 --steps 1 -o -");
  EXPECT_EQ(served.size(), 9);
  EXPECT_TRUE(
      agree(served, last_column(table.substr(table.find('\n') + 1), ','), fused_tolerance()));
}

TEST_P(Examples, OwnModelsOptionsAreFlagsAndAnyProgramDescribesItsFile) {
  prepare();
  EXPECT_TRUE(mentions(succeed("own_model train --help"), {"--depth", "16 for gru-gcn"}));
  EXPECT_TRUE(fails(own_training + "--dropout 1 -o model.h5", {"--dropout is 1", "at most 0.9"}));
  EXPECT_TRUE(fails("own_model train data.h5 --depth 1 -o model.h5", {"default takes no --depth"}));
  succeed(own_training + "--epochs 1 -o model.h5" + devices());
  EXPECT_EQ(json("halograph inspect model.h5")["options"].dump(),
            R"({"depth":1,"dropout":0.1,"hidden":16})");
  EXPECT_TRUE(
      mentions(succeed("halograph inspect model.h5"), {"gru-gcn", "not registered", "depth"}));
  for (const std::string use :
       {"evaluate model.h5 data.h5", "forecast model.h5 data.h5 -o next.csv"})
    EXPECT_TRUE(fails("halograph " + use, {"no model 'gru-gcn'", "register_model"}));
}

TEST_P(Examples, OwnTaskGivesTheSameOnOneRankAndOnFour) {
  const std::string one = succeed("own_task " + on().devices + " 1 one.h5");
  const std::string four = succeed("own_task " + on({2, 2}).devices + " 2 four.h5");
  // Guessing gives about 0.69.
  EXPECT_LT(last_number(one), 0.1);
  EXPECT_NEAR(last_number(four), last_number(one), fused_tolerance());
  EXPECT_TRUE(
      agree(weights_in(folder / "four.h5"), weights_in(folder / "one.h5"), 10 * fused_tolerance()));
  EXPECT_EQ(succeed("own_task " + on().devices + " 1 one.h5"), one);
  EXPECT_EQ(json("halograph inspect one.h5")["task"], "rumours");
  EXPECT_TRUE(mentions(succeed("halograph inspect one.h5"), {"rumours", "learning_rate 0.03"}));
}

TEST_P(Examples, TrajectoriesBeatsConstantVelocityAndGivesTheSameOnOneRankAndOnFour) {
  const auto errors = [&](Grid grid) {
    Values found(4, NAN);
    const std::string text = succeed("trajectories " + on(grid).devices);
    std::sscanf(text.c_str(),
                "model: mean error %lf m, final error %lf m "
                "constant velocity: mean error %lf m, final error %lf m",
                &found[0], &found[1], &found[2], &found[3]);
    return found;
  };
  const Values one = errors({1, 1});
  const Values four = errors({2, 2});
  EXPECT_LT(one[0], one[2] / 2);
  EXPECT_LT(one[1], one[3] / 2);
  // It prints millimetres.
  for (std::size_t i = 0; i < one.size(); ++i) EXPECT_NEAR(four[i], one[i], 0.002) << i;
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
