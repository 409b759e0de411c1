#include <fmt/format.h>

#include <halograph/datasets/dataset_file.hpp>
#include <halograph/graph/host_threads.hpp>

#include "datasets/reading.hpp"

// Roles that flags give to columns, and the reader that follows them.
namespace halograph::test {
namespace {

using Schemas = Reading;

TEST_F(Schemas, AnyTimeCanBeGivenItsPattern) {
  for (const auto& [pattern, first, second] : std::vector<std::array<std::string, 3>>{
           {"%d/%m/%y %H", "31/12/23 00", "1/1/24 0"},
           {"%Y%m%d %H%M", "20231230 2400", "20240101 0"},
           {"%y%m%d", "231231", "240101"},
           {"%Y.%j", "2023.365", "2024.1"},
           {"%G%V%u", "2023527", "2024011"},
           {"%Y %U %w", "2023 53 0", "2024 0 1"},
           {"%a %B %e %I%p %Y", "Sun December 31 12am 2023", "Monday jan 1 12AM 2024"},
           {"%F_%T.%f", "2023-12-30_24:00:00.0", "2024-01-01_00:00:00.000"}}) {
    const std::string table = fmt::format("when;a\n{};1\n{};2\n", first, second);
    EXPECT_EQ(span_of(read_alone(table, {.time_column = "when", .time_pattern = pattern})),
              "2 of 1d from 2023-12-31T00:00:00")
        << pattern;
  }
  EXPECT_EQ(span_of(read_alone("time,a\n202352,1\n202401,2\n", {.time_pattern = "%G%V"})),
            "2 of 1w from 2023-12-25T00:00:00");
  EXPECT_TRUE(refuses([&] { read_alone("time,a\n2023-W52,1\n2023-W53,2\n"); }, {"line 3"}));
  EXPECT_TRUE(refuses([&] { read_alone("time,a\n1,1\n", {.time_pattern = "%K"}); }, {"%K", "%Y"}));
  EXPECT_TRUE(
      refuses([&] { read_alone("time,a\n31,1\n", {.time_pattern = "%m"}); }, {"line 2", "'%m'"}));
}

TEST_F(Schemas, PeriodsOfADayRunOnThroughAChangeOfTheClocks) {
  std::string table = "date,period,a\n";
  for (int period = 1; period <= 50; ++period) table += fmt::format("2024-10-27,{},1\n", period);
  EXPECT_EQ(span_of(read_alone(table + "2024-10-28,1,1\n", {.time_zone = "Europe/London"})),
            "51 of 30min from 2024-10-27T00:00:00+01:00");
}

TEST_F(Schemas, TheLastHourOfADayBelongsToThatDay) {
  std::string table = "date,hour,a\n";
  for (int hour = 0; hour < 48; ++hour)
    table += fmt::format("2024-01-0{},{},{}\n", hour / 24 + 1, hour % 24 + 1, hour / 24);
  EXPECT_EQ(
      values(read_alone(table, {.time_column = "date,hour", .step = "1d", .hour_ending = true})),
      (Floats{0, 1}));
}

TEST_F(Schemas, TimesMayRunAcross) {
  const Dataset places =
      read_alone("State,Country,Lat,1/31/20,2/1/20\n,Chad,15.4,1,2\nBali,Indonesia,-8.3,3,\n",
                 {.node_column = "State,Country", .date_order = DateOrder::month_first});
  EXPECT_EQ(places.sequences[0].node_ids, (Ids{"Bali/Indonesia", "Chad"}));
  EXPECT_EQ(values(places), (Floats{3, 1, -1, 2}));
  EXPECT_EQ(span_of(read_alone("id,Q4 2011,Q1 2012\na,1,2\n")),
            "2 of 3 months from 2011-10-01T00:00:00");
  EXPECT_EQ(span_of(read_alone("id,iso3,d_1,d_2\na,x,1,2\n", {.times_across = true})),
            "2 of 1 from 1");
  EXPECT_EQ(
      span_of(read_alone("id,Y2011,Y2012\na,1,2\n", {.time_pattern = "%Y", .times_across = true})),
      "2 of 12 months from 2011-01-01T00:00:00");
  EXPECT_EQ(span_of(read_alone("Source,Bank\nland,code,1960,1961\nChad,TD,1,2\n",
                               {.times_across = true})),
            "2 of 1 from 1960");
  const TableLayout by_first{.time_column = "1", .times_across = true};
  const Dataset months = read_alone("year,Jan,Feb,Annual\n2011,1,2,3\n", by_first);
  EXPECT_EQ(span_of(months), "2 of 1 month from 2011-01-01T00:00:00");
  const Dataset hours =
      read_alone("date,site,H1,H2\n2024-01-01,a,1,2\n2024-01-01,b,3,4\n", by_first);
  EXPECT_EQ(span_of(hours), "2 of 1h from 2024-01-01T00:00:00");
  EXPECT_EQ(values(hours), (Floats{1, 3, 2, 4}));
  EXPECT_TRUE(
      refuses([&] { read_alone("a,b,2024-01,2024-02\nx,1,1,2\nx,2,3,4\n"); }, {"--node-column"}));
}

TEST_F(Schemas, ANameLeavesOutAllItsColumns) {
  EXPECT_EQ(values(read_alone("time,a,flag,b,flag\n0,1,9,2,9\n", {.ignored_columns = {"flag"}})),
            (Floats{1, 2}));
}

TEST_F(Schemas, ANodeNamedXIsNoHeader) {
  EXPECT_EQ(
      with(&Sources::coordinates, "w,1,2\nx,3,4\ny,5,6\n", "", {.axes = Axes::planar}).nodes(), 3);
}

TEST_F(Schemas, ARuleSettlesReadingsOfOneTime) {
  const std::string table = "time,a\n0,4\n0,1\n0,1\n1,7\n";
  EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 3", "--combine mean"}));
  for (const auto& [rule, value] : {std::pair(Combine::mean, 2.F),
                                    {Combine::sum, 6.F},
                                    {Combine::min, 1.F},
                                    {Combine::max, 4.F},
                                    {Combine::last, 1.F}})
    EXPECT_EQ(values(read_alone(table, {.combine = rule})), (Floats{value, 7}));
}

TEST_F(Schemas, LinesAreSkippedFromEitherEnd) {
  const std::string table = "time,a\r\n,km\r\n0,1\r\n1,2\r\nTotal,3\r\n,\r\n\r\n";
  EXPECT_TRUE(refuses([&] { read_alone(table); }, {"--skip-lines 2"}));
  EXPECT_TRUE(refuses([&] { read_alone(table, {.skipped_lines = {2}}); }, {"--skip-lines 5"}));
  EXPECT_EQ(values(read_alone(table, {.skipped_lines = {2, -1}})), (Floats{1, 2}));
  EXPECT_TRUE(noted("Skipped line 5: 'Total,3'"));
  EXPECT_TRUE(refuses([&] { read_alone("time,a\n0,1\nEOF\n1,2\n"); }, {"line 3"}));
  EXPECT_TRUE(refuses([&] { read_alone("time,a\n2024-01-01,1\n2024-01-0"); }, {"line 3"}));
}

TEST_F(Schemas, AListNamesTheNodesOfAHeaderlessTable) {
  for (const char* list : {"b\na\n", "b,a", "lanes,ID\n2,b\n3,a\n"}) {
    const Dataset dataset = read("1,2\n3,4\n", "a,b\n", {.node_ids = folder.write("ids", list)});
    EXPECT_EQ(dataset.sequences[0].node_ids, (Ids{"b", "a"}));
    EXPECT_EQ(values(dataset), (Floats{1, 2, 3, 4}));
  }
  EXPECT_TRUE(refuses([&] { read("1,2,3\n", "a,b\n", {.node_ids = folder / "ids"}); },
                      {"3 nodes", "lists 2"}));
}

TEST_F(Schemas, OneIsStoredWithTheDataset) {
  const Dataset dataset = read_alone("unit\nid;2024-01-01 01:00;2024-01-01 02:00\na;1;2\n",
                                     {.hour_ending = true, .skipped_lines = {1}});
  save_dataset(dataset, folder / "data.h5");
  const Dataset stored = load_dataset(folder / "data.h5");
  EXPECT_EQ(stored.layout, dataset.layout);
  EXPECT_TRUE(stored.layout.times_across);
  EXPECT_TRUE(described(stored, "signals.csv: semicolons, header on line 2; node 'id'; times"));
}

/// Several blocks of text: a mark that shows late, and quoted remarks that span their borders.
TEST_F(Schemas, BlocksAndThreadsChangeNothing) {
  constexpr int rows = 4000;
  std::string table = "time;id;v;remark\n";
  Floats expected;
  const std::string remark = std::string(450, 'x') + "\n9;9;9;" + std::string(450, 'x');
  for (int row = 0; row < rows; ++row) {
    table += fmt::format("{};{};{};\"{}\"\n", row / 2, row % 2,
                         row < 1500   ? "2"
                         : row < 1600 ? "1,5"
                                      : "1.000",
                         remark);
    expected.push_back(row < 1500 ? 2 : row < 1600 ? 1.5 : 1000);
  }
  const int threads = host_threads();
  for (const int count : {1, 5}) {
    set_host_threads(count);
    EXPECT_EQ(values(read_alone(table, {.node_column = "id"})), expected);
    EXPECT_TRUE(refuses([&] { read_alone(table + "0;0;1;2;3\n", {.node_column = "id"}); },
                        {fmt::format("line {}:", 2 * rows + 2)}));
    EXPECT_TRUE(refuses([&] { read_alone(table + "1999;1;7;\n", {.node_column = "id"}); },
                        {fmt::format("on line {}.", 2 * rows)}));
  }
  set_host_threads(threads);
}

TEST_F(Schemas, TripsArriveWhenTheyEnd) {
  const std::string trips =
      "ride,started_at,ended_at,start_name,start_id,end_name,end_id,start_lat,end_lat,fare\n"
      "1,2024-05-01 07:10:01,2024-05-01 07:20:00,A,a,B,b,1,2,9\n"
      "2,2024-05-01 07:50:02,2024-05-01 08:05:00,B,b,A,a,2,1,9\n"
      "3,2024-05-01 08:10:03,2024-05-01 08:15:00,B,b,,NULL,2,,9\n"
      "4,2024-05-01 08:55:04,2024-05-01 09:05:00,A,a,B,b,1,2,9\n";
  Sources sources{.layout = {.step = "1h", .missing_words = {"NULL"}}, .drop_blank_ends = true};
  const Dataset dataset = with(&Sources::trips, trips, "", sources);
  EXPECT_EQ(dataset.features, (Ids{"departures", "arrivals"}));
  EXPECT_EQ(values(dataset), (Floats{1, 0, 1, 1, 1, 1, 0, 0}));
  EXPECT_EQ(edges_of(dataset), "a>b:1 | b>a:1 ");
  EXPECT_TRUE(noted("Dropped 1 row(s)"));
  EXPECT_TRUE(noted("1 trip(s) have no time of arrival"));
  sources.end_time_column = "none";
  EXPECT_EQ(edges_of(with(&Sources::trips, trips, "", sources)), "b>a:1 a>b:1 | a>b:1 ");
  EXPECT_EQ(edges_of(with(
                &Sources::trips,
                "VendorID,tpep_pickup_datetime,tpep_dropoff_datetime,PULocationID,DOLocationID\n"
                "1,2024-05-01 07:10:01,2024-05-01 07:20:00,7,8\n",
                "", sources)),
            "7>8:1 ");
}

TEST_F(Schemas, ABlankEndDoesNotDoubleTheNodes) {
  EXPECT_EQ(edges_of(with(&Sources::edges, "source,target\n1,2.0\n2,\n2,1.0\n", "",
                          {.drop_blank_ends = true})),
            "2>1:1 1>2:1 ");
  EXPECT_EQ(with(&Sources::edges, "source,target\n1,1.0\n1.5,01\n").nodes(), 4);
  EXPECT_EQ(edges_of(with(&Sources::edges, "source,target\n1e+05,100000\n")), "100000>100000:1 ");
}

TEST_F(Schemas, AWordForNothingIsNoNodeAmongNumbers) {
  const std::string edges = "source,target\n1,2\n2,NA\n";
  EXPECT_TRUE(
      refuses([&] { with(&Sources::edges, edges); }, {"line 3", "'NA'", "--drop-blank-ends"}));
  EXPECT_EQ(edges_of(with(&Sources::edges, edges, "", {.drop_blank_ends = true})), "1>2:1 ");
  EXPECT_EQ(edges_of(with(&Sources::edges, "source,target\nZA,NA\nNA,ZA\n")), "ZA>NA:1 NA>ZA:1 ");
}

TEST_F(Schemas, AHeaderThatComesAgainIsNoEdge) {
  const std::string joined = "source,target\na,b\nsource,target\nb,c\n";
  EXPECT_TRUE(refuses([&] { with(&Sources::edges, joined); }, {"header", "--skip-lines 3"}));
  EXPECT_EQ(edges_of(with(&Sources::edges, joined, "", {.layout = {.skipped_lines = {3}}})),
            "a>b:1 b>c:1 ");
  EXPECT_EQ(edges_of(with(&Sources::edges, "source,target,weight\nsource,target,2\n")),
            "source>target:2 ");
}

TEST_F(Schemas, ANumberThatIsRespeltHalfwayIsNoNewNode) {
  const std::string table = "time,id,v\n0,7,1\n0,8,2\n1,8,3\n1,";
  for (const std::string id : {"007", "7.0"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table + id + ",4\n", {.node_column = "id"}); },
                        {"'" + id + "'", "'7'", "one node"}));
  }
  EXPECT_EQ(read_alone(table + "7.5,4\n", {.node_column = "id"}).nodes(), 3);
}

TEST_F(Schemas, ARangeOfTimesLeavesOutStrayEvents) {
  const std::string events = "a,b,2008-12-31 23:00\na,b,2024-01-01 00:10\nb,a,2024-01-01 01:10\n";
  EXPECT_TRUE(refuses([&] { with(&Sources::events, events, "", {.layout = {.step = "1h"}}); },
                      {"line 1", "--time-range"}));
  EXPECT_EQ(edges_of(with(&Sources::events, events, "",
                          {.layout = {.step = "1h"}, .time_range = {"2024-01-01", "2024-02-01"}})),
            "a>b:1 | b>a:1 ");
  EXPECT_TRUE(noted("1 row(s) lie outside"));
}

TEST_F(Schemas, ThePartsOfATimeAreKnownByTheirNames) {
  for (const char* table : {"day,month,year,a\n31,Dec,2023,1\n1,Jan,2024,2\n",
                            "Year,Month,Day,a\n2023.0,12.0,31.0,1\n2024.0,1.0,1.0,2\n",
                            "Year,DOY,Hour,a\n2023,365,0,1\n2024,1,0,2\n"})
    EXPECT_EQ(span_of(read_alone(table)), "2 of 1d from 2023-12-31T00:00:00") << table;
  EXPECT_EQ(span_of(read_alone("year,week,a\n2020,53,1\n2021,1,2\n", {.time_column = "year,week"})),
            "2 of 1w from 2020-12-28T00:00:00");
}

TEST_F(Schemas, TheHeaderIsFoundBelowAPivotsTitleOrAboveAnEmptyComment) {
  for (const char* top :
       {"Sum of sold,Column Labels,,\nRow Labels,a,b,c\n", "# date, a, b, c\n#\n"}) {
    EXPECT_EQ(
        read_alone(top + std::string("2024-01-01,1,2,3\n2024-01-02,4,5,6\n")).sequences[0].node_ids,
        (Ids{"a", "b", "c"}));
  }
  EXPECT_EQ(edges_of(with(&Sources::adjacency, "from/to,a,b\na,0,1\nb,0,0\n")), "a>b:1 ");
}

TEST_F(Schemas, OneSpoiltDateDoesNotHideTheTimes) {
  EXPECT_TRUE(refuses([&] { read_alone("when,a\n2024-01-01,1\n2024-01-02 DST,2\n2024-01-03,3\n"); },
                      {"line 3", "not a time"}));
}

TEST_F(Schemas, StepNumbersCanBeDated) {
  EXPECT_EQ(span_of(read_alone("id,d_1,d_2,d_4\na,1,2,3\n",
                               {.step = "1d", .start = "2011-01-29", .times_across = true})),
            "4 of 1d from 2011-01-29T00:00:00");
}

TEST_F(Schemas, AnyColumnOfAHeaderlessListCanBeNamed) {
  EXPECT_EQ(edges_of(with(&Sources::events, "5,x,b,a,2\n", "",
                          {.layout = {.time_column = "1", .step = "1"},
                           .weight_column = "5",
                           .source_column = "4",
                           .target_column = "3"})),
            "a>b:2 ");
}

TEST_F(Schemas, TheSignalsCanBeTrimmedToTheirGraph) {
  const std::string signals = "time,a,b,c\n0,1,2,3\n1,4,5,6\n2,7,8,9\n";
  const std::string edges = "source,target,time\na,c,1\n";
  EXPECT_EQ(read(signals, edges).nodes(), 3);
  EXPECT_TRUE(noted("--trim-to-graph"));
  const Dataset dataset = read(signals, edges, {.undirected = true, .trim_to_graph = true});
  EXPECT_EQ(span_of(dataset), "1 of 1 from 1");
  EXPECT_EQ(values(dataset), (Floats{4, 6}));
  EXPECT_EQ(edges_of(dataset), "c>a:1 a>c:1 ");
}

}  // namespace
}  // namespace halograph::test
