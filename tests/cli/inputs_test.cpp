#include <halograph/datasets/fetch.hpp>

#include "cli/program.hpp"
#include "datasets/loopback_server.hpp"

namespace halograph::test {
namespace {

class Inputs : public Program {};
HALOGRAPH_TEST_ON(Inputs, "cpu");

TEST_P(Inputs, SizesThatAreOnlyClaimedAreRefusedWithin2GiB) {
#ifdef __SANITIZE_ADDRESS__
  // Its shadow memory takes more addresses than any cap allows.
  const std::string cap =
      "ASAN_OPTIONS=$ASAN_OPTIONS:hard_rss_limit_mb=2048:max_allocation_size_mb=2048";
#else
  const std::string cap = "ulimit -v 2097152 &&";
#endif
  const std::string prepare = cap + " halograph prepare -o data.h5 ";
  const std::string signals = prepare + "--correlation 1 --signals ";
  folder.write("huge.npy", npy("<f4", "(1000000000000, 207)", "1234"));
  folder.write("large.npy", npy("<f4", "(40000, 40000)", "1234"));
  folder.write(
      "huge.mtx",
      "%%MatrixMarket matrix coordinate pattern general\n1000000000000 1000000000000 1\n1 1\n");
  folder.write("huge.json", R"({"X": [[1, 2]], "edges": [[0, 1000000000000]]})");
  folder.write("deep.json", std::string(1'000'000, '['));
  folder.write("stray.csv",
               "time,a\n2024-01-01 00:00:00,1\n2024-01-01 00:00:01,2\n2056-01-01 00:00:00,3\n");
  EXPECT_TRUE(fails(signals + "huge.npy", {"huge.npy", "limit"}));
  EXPECT_TRUE(fails(signals + "large.npy", {"large.npy", "cut short"}));
  EXPECT_TRUE(fails(prepare + "--adjacency large.npy", {"large.npy", "cut short"}));
  EXPECT_TRUE(fails(prepare + "--adjacency huge.mtx", {"line 2", "1000000000"}));
  EXPECT_TRUE(fails(prepare + "--pgt huge.json", {"edge 0"}));
  EXPECT_TRUE(fails(prepare + "--pgt deep.json", {"limit"}));
  EXPECT_TRUE(fails(signals + "stray.csv", {"line 4", "2056"}));
  succeed("yes 0,0 | head -c 40000000 | gzip > endless.gz");
  for (const std::string& start : {signals, prepare + "--edges ", prepare + "--pgt "}) {
    EXPECT_TRUE(fails(start + "endless.gz", {"endless.gz", "expands"}));
  }
  // In an edge list, a number is only a name.
  succeed("echo 0 1000000000000 > far.txt && " + prepare + "--edges far.txt");
  EXPECT_EQ(json("halograph inspect data.h5")["nodes"], 2);
}

TEST_P(Inputs, InspectTellsWhatWasUnderstood) {
  folder.write("s.csv", "time,a,b,c\n2024-01-01,1,x,2\n2024-01-02,3,4,5\n");
  folder.write("e.csv", "source,target\na,b\na,b\n");
  succeed(
      "cat s.csv | halograph prepare --signals /dev/stdin --missing-value x --edges e.csv -o "
      "data.h5");
  EXPECT_TRUE(
      mentions(succeed("halograph inspect data.h5"),
               {"3, 1 isolated", "0 to 1", "2 of 1d", "2024-01-02", "16.7% missing", "Merged 1"}));
}

TEST_P(Inputs, AMistypedNameGetsTheValidOnes) {
  EXPECT_TRUE(
      fails("halograph prepare --signal speeds.csv -o data.h5", {"--signal:", "--signals"}));
  EXPECT_TRUE(
      fails("halograph prepare --signals speeds.csv --time-column tme --correlation 1 -o data.h5",
            {"'tme'", "'time'"}));
  EXPECT_TRUE(
      fails("halograph fetch chikenpox --mirror http://127.0.0.1", {"chikenpox", "chickenpox"}));
  EXPECT_TRUE(
      mentions(succeed("halograph prepare --help"), {"Examples", "halograph prepare --events"}));
}

TEST_P(Inputs, FetchPreparesAPublicSet) {
  HALOGRAPH_NEEDS_REAL_DATA();
  const LoopbackServer server("/" + public_set("chickenpox").commit + "/dataset/chickenpox.json",
                              read_file(real_data("pgt/chickenpox.json")));
  const std::string fetch =
      "XDG_CACHE_HOME=$PWD halograph fetch chickenpox --mirror " + server.url();
  EXPECT_TRUE(mentions(succeed(fetch), {"/halograph/chickenpox.json"}));
  succeed(fetch + " -o data.h5");
  EXPECT_EQ(json("halograph inspect data.h5")["steps"], 521);
  EXPECT_EQ(server.requests(), 1);
}

TEST_P(Inputs, FilesWithoutTheOptionalPartsStillOpen) {
  sample(folder, "dataset-1.h5");
  sample(folder, "model-1.h5");
  const auto data = json("halograph inspect dataset-1.h5");
  EXPECT_EQ(data["edges"], 2);
  EXPECT_EQ(data["observed"], 119);
  const double mae =
      json("halograph evaluate model-1.h5 dataset-1.h5 --report r.html" + devices())["mae"];
  EXPECT_TRUE(agree(Values{mae}, Values{1.53746017}));
}

TEST_P(Inputs, FilesWithTheOptionalPartsStillOpen) {
  sample(folder, "dataset-1-full.h5");
  sample(folder, "model-1-full.h5");
  EXPECT_TRUE(mentions(
      succeed("halograph inspect dataset-1-full.h5"),
      {"rail, road", "longitude", "2 shards", "13:00:00+02:00", "359 observed", "Remarks"}));
  const auto scores =
      json("halograph evaluate model-1-full.h5 dataset-1-full.h5" + devices({2, 1}));
  EXPECT_TRUE(agree(
      Values{scores["mae"], scores["quantiles"][0]["pinball"], scores["quantiles"][1]["pinball"]},
      Values{1.78151399, 0.45387862, 0.60574558}));
}

TEST_P(Inputs, AFreshTableIsReadAsTheTrainingOneWas) {
  succeed(
      R"(echo 'Time;Id;Temp' > old.csv; for d in $(seq 1 31); do for n in a b; do echo "$d/01/2024;$n;$d,5"; done; done >> old.csv)");
  succeed("halograph prepare --signals old.csv --node-column id --correlation 1 -o data.h5");
  succeed(train + "--epochs 1 -o model.h5" + devices());
  succeed(
      R"(echo 'TEMP,Remarks,ID,TIME' > new.csv; for d in 4 3 2 1; do for n in b a; do echo "$d,ok,$n,0$d/02/2024"; done; done >> new.csv)");
  const std::string forecast =
      "halograph forecast model.h5 new.csv --steps 1 -o next.csv" + devices();
  succeed(forecast);
  EXPECT_EQ(succeed("cut -d, -f1,2 next.csv | xargs"),
            "time,node 2024-02-05T00:00:00,a 2024-02-05T00:00:00,b\n");
  succeed("sed -i 's|04/02|07/02|; s|03/02|05/02|; s|02/02|03/02|' new.csv");
  EXPECT_TRUE(fails(forecast, {"2d", "1d"}));
}

TEST_P(Inputs, TheFlagsThatARefusalNamesSettleIt) {
  folder.write("s.csv", "time,a,b\n0,1,2\n1,3,4\n3,5,6\n");
  folder.write("e.csv", "line,here,there\nred,a,b\n");
  std::string prepare = "halograph prepare --signals s.csv --combine sum --edges e.csv -o data.h5";
  EXPECT_TRUE(fails(prepare, {"--absent zero"}));
  prepare += " --absent zero";
  EXPECT_TRUE(fails(prepare, {"--source-column and --target-column"}));
  succeed(prepare + " --source-column here --target-column there");
  const nlohmann::json data = json("halograph inspect data.h5");
  EXPECT_EQ(data["observed"], 8);
  EXPECT_EQ(data["edges"], 1);
}

TEST_P(Inputs, NoScoreIsOfStepsThatTheGraphWasMadeFrom) {
  succeed("(echo a,b; for i in $(seq 100); do echo $((i % 7)),$((i % 5)); done) > s.csv");
  const std::string prepare = "halograph prepare --signals s.csv --correlation 1 ";
  const std::string flags = " --epochs 1 --split 0.5,0.1" + devices();
  succeed(prepare + "-o data.h5 && cp data.h5 late.h5");
  EXPECT_TRUE(fails(train + "-o model.h5" + flags, {"--correlation-share 0.5"}));
  EXPECT_TRUE(fails("halograph backtest data.h5 --folds 2" + flags, {"--correlation-share 0.5"}));
  succeed(prepare + "--correlation-share 0.5 -o data.h5");
  succeed(train + "-o model.h5" + flags);
  succeed("halograph evaluate model.h5 data.h5" + devices());
  EXPECT_TRUE(fails("halograph evaluate model.h5 late.h5" + devices(),
                    {"test part", "--correlation-share 0.6"}));
}

TEST_P(Inputs, MissingValuesMayBeAList) {
  folder.write("s.csv", "time,a,b\n0,0,4\n1,-1,6\n");
  folder.write("e.csv", "source,target\n");
  const std::string prepare =
      "halograph prepare --signals s.csv --edges e.csv -o data.h5 --missing-value ";
  succeed(prepare + "0,-1");
  EXPECT_EQ(json("halograph inspect data.h5")["observed"], 2);
  EXPECT_TRUE(fails(prepare + "0,4", {"one number or two"}));
}

TEST_P(Inputs, ANewSequenceGetsTheGraphThatAllShare) {
  std::string table = "run,time,node,y,price\n";
  for (int row = 0; row < 200; ++row) {
    table += std::to_string(row / 20) + "," + std::to_string(row / 2 % 10) +
             (row % 2 == 0 ? ",a," : ",b,") + std::to_string(row % 7) + ",1\n";
  }
  folder.write("runs.csv", table);
  folder.write("e.csv", "source,target\na,b\n");
  folder.write("new.csv", "run,time,node,y,price\nnew,0,a,1,1\nnew,0,b,2,1\n");
  succeed(
      "halograph prepare --signals runs.csv --node-column node --sequence-column run --edges e.csv "
      "-o data.h5");
  succeed(train + "--model tgcn --targets y --epochs 1 -o model.h5");
  const nlohmann::json model = json("halograph inspect model.h5");
  EXPECT_EQ(model["targets"].dump(), R"(["y"])");
  EXPECT_TRUE(model["hops"].is_null());
  EXPECT_TRUE(mentions(succeed("halograph forecast model.h5 new.csv -o next.csv"), {"1 sequence"}));
  EXPECT_TRUE(fails("halograph forecast model.h5 data.h5 --start 2024-01-01 -o next.csv",
                    {"is a dataset", "--start"}));
}

}  // namespace
}  // namespace halograph::test
