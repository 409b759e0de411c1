#include <halograph/datasets/dataset_file.hpp>

#include "cli/program.hpp"

// The files of tests/inputs, each of which is modelled on a kind of public file.
namespace halograph::test {
namespace {

class RealWorld : public Program {
 protected:
  /// Prepares with `flags`, or if there is `advice`, is refused with it and then follows it.
  /// Gives such as "2 nodes, 6 of 1d from 2024-01-01T00:00:00, mean 3.333".
  std::string read(const std::string& kind, const std::string& flags,
                   const std::string& advice = "", const std::string& argument = "") {
    const std::string command = command_for(kind, flags);
    if (!advice.empty()) {
      EXPECT_TRUE(fails(command, {advice}));
    }
    succeed(command + " " + advice + " " + argument);
    const Dataset dataset = load_dataset(folder / "d.h5");
    const DatasetSummary summary = summarise(dataset);
    std::ostringstream text;
    text.precision(4);
    text << summary.nodes << " nodes, ";
    if (summary.mean.empty()) return text.str() + std::to_string(summary.edges) + " edges";
    text << summary.steps << " of " << dataset.cadence.describe() << " from "
         << dataset.cadence.format(dataset.sequences[0].start) << ", mean " << summary.mean[0];
    EXPECT_EQ(summary.observed, summary.cells) << kind;
    return text.str();
  }

  std::string signals(const std::string& kind, const std::string& flags = "",
                      const std::string& advice = "", const std::string& file = "in.csv") {
    return read(kind, "--correlation 1 --signals " + file + " " + flags, advice);
  }

  [[nodiscard]] std::string command_for(const std::string& kind, const std::string& flags) const {
    return "cd '" HALOGRAPH_INPUTS "/" + kind + "' && halograph prepare -o " +
           (folder / "d.h5").string() + " " + flags;
  }
};
HALOGRAPH_TEST_ON(RealWorld, "cpu");

TEST_P(RealWorld, TimesAcrossTheColumns) {
  for (const char* flags : {"", "--node-column area", "--times-across"})
    EXPECT_EQ(signals("dates-across", flags),
              "2 nodes, 6 of 1d from 2024-01-01T00:00:00, mean 3.333");
  EXPECT_EQ(signals("years-across-numeric-ids", "", "--times-across"),
            "5 nodes, 8 of 1 from 2011, mean 360.9");
}

TEST_P(RealWorld, LinesThatAreNoRows) {
  EXPECT_EQ(signals("footer-row"), "2 nodes, 5 of 1d from 2024-01-01T00:00:00, mean 24.66");
  EXPECT_TRUE(mentions(succeed("halograph inspect d.h5"), {"'EOF'", "line 7"}));
  EXPECT_EQ(signals("format-row", "--node-column gauge", "--skip-lines 3", "in.txt"),
            "2 nodes, 4 of 1d from 2024-01-01T00:00:00, mean 43.5");
}

TEST_P(RealWorld, AFileMayHaveItsOwnFlags) {
  folder.write("load.csv", "time,a\n2024-01-01 01:00,1\n2024-01-01 02:00,2\n");
  folder.write("rain.csv", "time;rain\n2024-01-01 00:00;1,250\n2024-01-01 01:00;2\n");
  const std::string command =
      "halograph prepare --signals load.csv --hour-ending --correlation 1 --covariates rain.csv -o "
      "d.h5 --read-as covariates ";
  EXPECT_TRUE(fails(command + "--hour-starting", {"--read-as covariates '--decimal"}));
  succeed(command + "'--hour-starting --decimal comma'");
  EXPECT_EQ(load_dataset(folder / "d.h5").sequences[0].covariates, (std::vector{1.25, 2.0}));
}

TEST_P(RealWorld, WaysToWriteTimes) {
  EXPECT_EQ(signals("iso-weeks"), "2 nodes, 6 of 1w from 2024-01-01T00:00:00, mean 24.67");
  EXPECT_EQ(signals("year-and-day-of-year"),
            "2 nodes, 24 of 1d from 2023-12-20T00:00:00, mean 22.97");
  for (const char* flags : {"", "--step 1mo"})
    EXPECT_EQ(signals("offset-months-shifted", flags),
              "2 nodes, 36 of 1 month from 2020-01-01T00:00:00, mean 22.5");
  const std::string hours = "2 nodes, 6 of 1h from 2024-02-09T00:00:00, mean 12.83";
  for (const char* flags : {"", "--time-column year,month,day,hour",
                            "--time-column 3,2,1,4 --time-format '%d %m %Y %H'"})
    EXPECT_EQ(signals("time-in-several-columns", flags), hours);
  for (const char* flags : {"", "--time-column Date,Period"})
    EXPECT_EQ(signals("time-in-several-columns", flags, "", "periods.csv"), hours);
}

TEST_P(RealWorld, HoursThatAreLabelledByTheirEnd) {
  const auto hours = [&](const char* file) {
    return signals("hour-ending-clock-changes", "--time-zone America/Chicago", "--hour-ending",
                   file);
  };
  EXPECT_EQ(hours("in.csv"), "2 nodes, 6 of 1h from 2023-03-11T23:00:00-06:00, mean 24.67");
  EXPECT_EQ(hours("autumn.csv"), "2 nodes, 6 of 1h from 2023-11-04T23:00:00-05:00, mean 24.67");
  EXPECT_EQ(signals("hour-ending-clock-changes", "", "--combine mean", "autumn.csv"),
            "2 nodes, 5 of 1h from 2023-11-05T00:00:00, mean 24.6");
}

TEST_P(RealWorld, NodesAndRepeatedReadings) {
  EXPECT_TRUE(
      mentions(signals("node-of-two-columns", "--node-column shop,item"), {"4 nodes, 4 of 1d"}));
  EXPECT_EQ(signals("two-instruments", "--node-column site --value-columns dust", "--combine mean"),
            "2 nodes, 6 of 1d from 2024-01-01T00:00:00, mean 13");
  EXPECT_EQ(
      read("array-with-id-list", "--signals x.npy --distances roads.csv", "--node-ids", "ids.txt"),
      "3 nodes, 8 of 1 from 0, mean 47.96");
  EXPECT_EQ(json("halograph inspect d.h5")["edges"], 2);
}

TEST_P(RealWorld, Trips) {
  const std::string three = "3 nodes, 3 of 1h from 2024-05-01T07:00:00, mean ";
  EXPECT_EQ(read("trips-blank-endpoint", "--events in.csv --step 1h", "--drop-blank-ends"),
            three + "0.5556");
  EXPECT_TRUE(mentions(succeed("halograph inspect d.h5"), {"Dropped 1 row(s)"}));
  for (const std::string file : {"in.csv", "in2.csv"})
    EXPECT_EQ(read("trips-id-and-name", "--step 1h --events " + file), three + "0.6667");
  EXPECT_EQ(read("trips-wrong-endpoints", "--events in.csv --step 1h", "--unweighted"),
            three + "0.6667");
  EXPECT_EQ(read("trips-wrong-endpoints", "--trips in.csv --step 1h"), three + "0.6667");
}

TEST_P(RealWorld, GraphsAlone) {
  for (const std::string flags : {"", "--place-columns 'Site Name,3,4'"})
    EXPECT_EQ(
        read("coordinates-prefixed-names", "--coordinates places.csv --neighbours 1 " + flags),
        "3 nodes, 3 edges");
  EXPECT_EQ(read("road-distances-cut", "--distances roads.csv"), "12 nodes, 11 edges");
}

TEST_P(RealWorld, OtherFormatsAreNamed) {
  for (const auto& [file, name, way] :
       std::vector<std::array<std::string, 3>>{{"x.mat", "MATLAB", "loadmat"},
                                               {"x.nc", "NetCDF", "xarray"},
                                               {"x.arrow", "Arrow", "read_feather"},
                                               {"x.npz", "Git LFS", "git lfs pull"},
                                               {"g.graphml", "GraphML", "networkx"},
                                               {"ev.json", "JSON", "read_json"}}) {
    for (const std::string flags : {"--correlation 1 --signals ", "--edges "})
      EXPECT_TRUE(fails(command_for("unnamed-formats", flags + file), {name, way}));
  }
}

TEST_P(RealWorld, AModelReadsAFreshTableByTheStoredSchema) {
  succeed(
      R"((echo 'day,h,shop,item,sold,price'; echo ',,,,kg,EUR'; for h in $(seq 0 23); do for d in 1 2; do for i in x y; do echo "$d|1|24,$h,n,$i,$h,$d"; done; done; done) > s.csv)");
  succeed(
      "halograph prepare --signals s.csv --time-column day,h --time-format '%d|%m|%y %H' "
      "--skip-lines 2 "
      "--node-column shop,item --covariate-columns price --correlation 1 -o data.h5");
  succeed(train + "--epochs 1 -o model.h5" + devices());
  EXPECT_TRUE(mentions(succeed("halograph inspect model.h5"), {"time 'day', 'h' as %d|%m|%y %H"}));
  succeed("halograph forecast model.h5 s.csv --steps 1 -o next.csv" + devices());
  EXPECT_EQ(succeed("cut -d, -f1,2 next.csv | xargs"),
            "time,node 2024-01-03T00:00:00,n/x 2024-01-03T00:00:00,n/y\n");
}

}  // namespace
}  // namespace halograph::test
