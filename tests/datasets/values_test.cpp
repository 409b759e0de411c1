#include "datasets/reading.hpp"

// The digits of readings, wild readings, and columns that hold no readings.
namespace halograph::test {
namespace {

class ReadValues : public Reading {
 protected:
  /// With -1 for a reading that is missing.
  static Values exact(const Dataset& dataset) {
    Values all = dataset.sequences.at(0).readings.read_all<double>();
    for (double& value : all) value = std::isnan(value) ? -1 : value;
    return all;
  }

  static bool holds_floats(const Dataset& dataset) {
    return std::holds_alternative<std::vector<float>>(*dataset.sequences[0].readings.share_all());
  }

  template <class T>
  Dataset array(const std::string& type, const std::vector<T>& cells,
                const TableLayout& layout = {}) {
    const std::string bytes(reinterpret_cast<const char*>(cells.data()), cells.size() * sizeof(T));
    const std::string shape = "(" + std::to_string(cells.size()) + ",)";
    return read_signals(folder.write("x.npy", npy(type, shape, bytes)), layout, {}, notes);
  }

  /// `time,a,b` for 200 steps.
  static std::string table(const std::function<double(int)>& a,
                           const std::function<double(int)>& b) {
    std::ostringstream text;
    text.precision(17);
    text << "time,a,b\n";
    for (int step = 0; step < 200; ++step) text << step << ',' << a(step) << ',' << b(step) << '\n';
    return text.str();
  }

  static double wave(int step) { return 50 + 10 * std::sin(step / 5.0); }
};

TEST_F(ReadValues, EveryReaderKeepsTheDigitsThatMatter) {
  const Values counts = {4'000'000'001, 4'000'000'005, 4'000'000'009};
  EXPECT_EQ(exact(read_alone("time,a\n0,4000000001\n1,4000000005\n2,4000000009\n")), counts);
  EXPECT_EQ(exact(read_alone("time,id,v\n2,a,4000000009\n0,a,4000000001\n1,a,4000000005\n",
                             {.node_column = "id"})),
            counts);
  EXPECT_EQ(exact(read_alone("time,a\n0,4000000000\n0,1\n1,4000000005\n2,4000000009\n",
                             {.combine = Combine::sum})),
            counts);
  EXPECT_EQ(exact(array<double>("<f8", counts)), counts);
  EXPECT_EQ(exact(array<std::int64_t>("<i8", {counts.begin(), counts.end()})), counts);
  const auto json =
      folder.write("x.json", R"({"X": [[4000000001], [4000000005], [4000000009]], "edges": []})");
  EXPECT_EQ(exact(prepare({.pgt = json}, notes)), counts);
  EXPECT_EQ(exact(with(&Sources::events, "source,target,weight,step\na,a,4000000000,0\na,a,1,0\n",
                       "", {.layout = {.step = "1"}})),
            Values(2, counts[0]));
  const Values frame = exact(read_signals(sample(folder, "pandas-cet.h5"), {}, {}, notes));
  EXPECT_EQ(Values(frame.begin(), frame.begin() + 3), (Values{counts[0], 1e9 + 0.25, 1.5}));
}

TEST_F(ReadValues, OneSeriesThatNeedsDoublesKeepsAllDigitsOfAll) {
  const auto late = [](int step) { return step < 100 ? 1e6 : 1e6 + wave(step) / 1000; };
  Values expected;
  for (int step = 0; step < 200; ++step) expected.insert(expected.end(), {-wave(step), late(step)});
  EXPECT_EQ(exact(read_alone(table([](int step) { return -wave(step); }, late))), expected);
}

TEST_F(ReadValues, OrdinaryOnesStayFloats) {
  EXPECT_TRUE(holds_floats(read_alone(table(wave, wave))));
  EXPECT_TRUE(holds_floats(read_alone(table(wave, [](int i) { return i % 2 ? 0.3 : 0.1 + 0.2; }))));
}

TEST_F(ReadValues, AMissingValueMatchesAFloatButNotItsNeighbours) {
  const TableLayout layout{.missing_values = {4'294'967'295, -999.9, 9.96921e36}};
  EXPECT_EQ(exact(read_alone("a\n4294967294\n4294967295\n4294967296\n", layout)),
            (Values{4'294'967'294, -1, 4'294'967'296}));
  EXPECT_EQ(exact(array<float>("<f4", {4'294'967'295.F, -999.9F, 9.96921e36F, 2}, layout)),
            (Values{-1, -1, -1, 2}));
  EXPECT_EQ(exact(array<double>("<f8", {4'294'967'296, -999.9F, 9.969209968386869e36}, layout)),
            (Values{4'294'967'296, -1, -1}));
  const Values frame = exact(read_signals(sample(folder, "pandas-cet.h5"), layout, {}, notes));
  EXPECT_EQ(Values(frame.begin() + 3, frame.begin() + 7), (Values{-1, 1e9 + 0.5, -1, 0x1p32}));
}

TEST_F(ReadValues, CorrelationIsNotThrownByLevelsScalesOrAWildCell) {
  const auto weight = [&](const std::function<double(int)>& b) {
    const auto file = folder.write("s.csv", table(wave, b));
    const Dataset dataset = prepare({.signals = file, .correlation = 1}, notes);
    return dataset.sequences[0].graphs[0].edges().at(0).weight;
  };
  EXPECT_NEAR(weight([](int step) { return 1e12 + wave(step); }), 1, 1e-5);
  EXPECT_NEAR(weight([](int step) { return 1e-30 * wave(step); }), 1, 1e-5);
  EXPECT_NEAR(weight([](int step) { return step == 31 ? 1e30 : wave(step); }), 1, 1e-3);
}

TEST_F(ReadValues, AWildOneIsNamedAndKept) {
  const auto b = [](int step) { return step == 70 ? 4'294'967'295 : wave(step); };
  EXPECT_EQ(exact(read_alone(table(wave, b)))[141], 4'294'967'295);
  EXPECT_TRUE(noted("on line 72, node 'b' reads 4294967295. They were kept"));
  EXPECT_TRUE(noted("--missing-value"));

  std::string rows = "time,id,u,v\n";
  for (int step = 0; step < 600; ++step) {
    rows += std::to_string(step) + ",n," + std::to_string(wave(step)) + "," +
            std::to_string(step % 150 == 9 ? -9999 : wave(step)) + "\n";
  }
  read_alone(rows, {.node_column = "id", .step = "3"});
  EXPECT_TRUE(noted("4 reading(s)"));
  EXPECT_TRUE(noted("on line 311, node 'n' in column 'v' reads -9999; and 1 more"));

  array<float>("<f4", {5, 7, 6, 9.97e36F, 4, 8, 5, 6});
  EXPECT_TRUE(noted("in row 3 (counted from 0), node '0' reads 9.97e+36"));
}

TEST_F(ReadValues, AFrequentCodeIsNamedToo) {
  read_alone(table(wave, [](int step) { return step % 20 == 7 ? -9999 : wave(step); }));
  EXPECT_TRUE(noted("10 reading(s)"));
  EXPECT_TRUE(noted("on line 9, node 'b' reads -9999"));
}

TEST_F(ReadValues, RareEventsPeaksAndLevelShiftsAreNotWild) {
  read_alone(table([](int step) { return step == 70 ? 300 : 0; },
                   [](int step) { return wave(step) + (step > 150 ? 1e6 : 0); }));
  read_alone(table([](int) { return 7; }, [](int step) { return std::exp(step / 10.0); }));
  EXPECT_EQ(notes, Notes());
}

TEST_F(ReadValues, OnlyOneOfTheRealSetsHasAWildOne) {
  HALOGRAPH_NEEDS_REAL_DATA();
  const auto is_wild = [&](const char* name, const TableLayout& layout) {
    notes.clear();
    std::ignore = read_signals(real_data(name), layout, {}, notes);
    return noted("far outside");
  };
  for (const char* name : {"formats/state360.txt", "forecast/melbourne-counts.csv.xz",
                           "impute/pm25_ground.csv.xz", "pems-bay/pems-bay-26.csv.xz"})
    EXPECT_FALSE(is_wild(name, {})) << name;
  EXPECT_TRUE(is_wild("formats/nyc-weather.csv", {.node_column = "origin"}));
  EXPECT_TRUE(noted("line 1011, node 'EWR' in column 'wind_speed' reads 1048.36058."));
}

TEST_F(ReadValues, AnEmptyFeatureIsLeftOutAlsoOfAFreshTable) {
  const Dataset dataset =
      read_alone("time,id,spare,fips,v\n0,a,,7,1\n1,a,NA,7,2\n", {.node_column = "id"});
  EXPECT_EQ(dataset.features, (Ids{"fips", "v"}));
  EXPECT_EQ(exact(dataset), (Values{7, 1, 7, 2}));
  EXPECT_TRUE(noted("empty column(s) 'spare'"));
  const auto fresh = folder.write("fresh.csv", "time,id,spare,fips,v\n2,a,5,7,\n");
  EXPECT_EQ(exact(read_signals(fresh, dataset.layout, dataset.cadence, notes)), (Values{7, -1}));
}

TEST_F(ReadValues, AnEmptyColumnIsANodeOnlyIfTheGraphHasIt) {
  const std::string signals = "time,a,dead,b\n0,1,,2\n1,2,,4\n2,3,,5\n3,4,,9\n4,5,,9\n5,6,,9\n";
  const auto nodes = [&](std::filesystem::path Sources::*kind, const std::string& graph) {
    return with(kind, graph, signals).sequences[0].node_ids;
  };
  const Ids all = {"a", "dead", "b"};
  const Ids live = {"a", "b"};
  EXPECT_EQ(nodes(&Sources::edges, "source,target\na,dead\n"), all);
  EXPECT_EQ(nodes(&Sources::adjacency, "0,1,0\n0,0,0\n0,0,0\n"), all);
  EXPECT_EQ(nodes(&Sources::coordinates, "id,x,y\na,0,0\nb,0,1\ndead,1,1\n"), all);
  EXPECT_FALSE(noted("empty column"));
  EXPECT_EQ(nodes(&Sources::edges, "source,target\na,b\n"), live);
  EXPECT_EQ(nodes(&Sources::adjacency, "0,1\n0,0\n"), live);
  EXPECT_EQ(nodes(&Sources::coordinates, "id,x,y\na,0,0\nb,0,1\n"), live);
  EXPECT_TRUE(noted("empty column(s) 'dead'"));

  const Dataset dataset = prepare({.signals = folder / "signals.csv", .correlation = 1}, notes);
  EXPECT_EQ(exact(dataset), (Values{1, 2, 2, 4, 3, 5, 4, 9, 5, 9, 6, 9}));
  const auto fresh = folder.write("fresh.csv", "time,a,dead,b\n6,,3,8\n");
  EXPECT_EQ(exact(read_signals(fresh, dataset.layout, dataset.cadence, notes)), (Values{-1, 8}));
}

TEST_F(ReadValues, ANodeThatIsNamedLikeTheCalendarStays) {
  EXPECT_EQ(read_alone("MI,MN,MO,WI\n7,0,0.5,3\n31,1,4.5,2\n28,0,9.5,4\n").sequences[0].node_ids,
            (Ids{"MI", "MN", "MO", "WI"}));
  EXPECT_EQ(read_alone("date,MN,MO\n2024-01-01,0,1\n2024-01-02,0,1\n").nodes(), 2);
  EXPECT_EQ(read_alone("step,day,night\n0,12,3\n1,25,4\n2,21,5\n", {.time_column = "step"}).nodes(),
            2);
  EXPECT_EQ(read_alone("step,mo,a\n2,1,3\n0,11,4\n1,12,5\n3,2,6\n").sequences[0].node_ids,
            Ids{"a"});
}

TEST_F(ReadValues, TheCalendarIsNoNode) {
  const std::string signals =
      "date,year,a,Weekday,day,night\n2024-01-01,2024,1,0,40,3\n2024-01-02,2024,2,1,9,4\n";
  const Dataset dataset = read_alone(signals);
  EXPECT_EQ(dataset.sequences[0].node_ids, (Ids{"a", "day", "night"}));
  EXPECT_EQ(exact(dataset), (Values{1, 40, 3, 2, 9, 4}));
  EXPECT_TRUE(noted("'year', 'Weekday', which hold the calendar"));
  EXPECT_EQ(exact(read_signals(folder / "signals.csv", dataset.layout, dataset.cadence, notes)),
            exact(dataset));
  EXPECT_EQ(read_alone(signals, {.value_columns = {"year", "a"}}).nodes(), 2);
  EXPECT_EQ(read_alone("year,month,hour,a\n2024,2,0,5\n2024,2,1,6\n", {.time_column = "hour"})
                .sequences[0]
                .node_ids,
            Ids{"a"});
}

}  // namespace
}  // namespace halograph::test
