#include "datasets/reading.hpp"

// Files that could be read in two ways are read in the right one, or refused with a cure that
// works.
namespace halograph::test {
namespace {

using Doubts = Reading;

TEST_F(Doubts, EndsOfUnknownNamesMustBeGiven) {
  const std::string trips =
      "hire_no,seconds,start_time,returned,hired\n9001,300,2024-05-01 07:10,N2,N1\n"
      "9002,360,2024-05-01 08:11,N3,N2\n";
  Sources sources{.layout = {.time_column = "start_time", .step = "1h"}, .unweighted = true};
  EXPECT_TRUE(refuses([&] { with(&Sources::events, trips, "", sources); },
                      {"line 1", "--source-column", "--target-column", "'hired'"}));
  sources.source_column = "hired";
  sources.target_column = "4";
  EXPECT_EQ(edges_of(with(&Sources::events, trips, "", sources)), "N1>N2:1 | N2>N3:1 ");

  for (const char* edges : {"link,a,b\n1,2,3\n", "x,y,here,there\n1,2,3,4\n",
                            "from_date,to_date,a,b\n2024-01-01,2024-01-02,3,4\n",
                            "from_dock,from_name,to_dock,to_name\n1,a,2,b\n"}) {
    EXPECT_TRUE(refuses([&] { with(&Sources::edges, edges); }, {"--source-column"})) << edges;
  }
  EXPECT_EQ(edges_of(with(&Sources::edges, "node1,node2,weight\na,b,2\n")), "a>b:2 ");
  EXPECT_EQ(
      edges_of(with(&Sources::edges, "a b\n", "", {.source_column = "2", .target_column = "1"})),
      "b>a:1 ");
  EXPECT_EQ(edges_of(with(&Sources::distances, "road,lanes,here,there,km\nA1,2,a,b,7\n", "",
                          {.source_column = "here", .target_column = "there"})),
            "a>b:0.367879 ");
}

TEST_F(Doubts, EndsThatOnlyStartLikeEndsMustBeAPair) {
  EXPECT_TRUE(refuses([&] { with(&Sources::edges, "source,start,end,to_pay\napp,a,b,yes\n"); },
                      {"--source-column"}));
  EXPECT_EQ(edges_of(with(&Sources::edges, "line,mode,from_stop,To Stop\nU1,rail,a,b\n")),
            "a>b:1 ");
  EXPECT_TRUE(described(with(&Sources::edges, "stop_to,stop_from\nb,a\n"),
                        "source 'stop_from'; target 'stop_to'"));
  EXPECT_EQ(edges_of(with(&Sources::edges, "origin,dest_airport,weight\na,b,2\n")), "a>b:2 ");
}

TEST_F(Doubts, AHeaderOfWordsAboveEdgesOfWordsIsNoEdge) {
  const std::string calls = "caller,callee\na,b\n";
  EXPECT_TRUE(refuses([&] { with(&Sources::edges, calls); },
                      {"line 1", "'caller' and 'callee'", "--source-column 1"}));
  EXPECT_EQ(edges_of(with(&Sources::edges, "a,b\nc,d\n", "", {.source_column = "1"})),
            "a>b:1 c>d:1 ");
  EXPECT_EQ(edges_of(with(&Sources::edges, "a,b,2\nc,d,3\n")), "a>b:2 c>d:3 ");
  EXPECT_EQ(edges_of(with(&Sources::edges, calls, "",
                          {.source_column = "caller", .target_column = "callee"})),
            "a>b:1 ");
}

TEST_F(Doubts, PeriodsAcrossTheColumnsNeedTheirFlag) {
  for (const std::string header :
       {"district,2011,2012,2013", ",2013,2012,2011", "district,Y2011,Y2012,Y2013",
        "district,201101,201102,201103", "2010,2011,2012,2013", "district,45304,45305,45306"}) {
    const std::string table = header + "\n1,307,308,311\n4,328,329,332\n";
    EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 1", "--times-across"})) << header;
  }
  const std::string table = "district,2011,2012\n1,307,308\n4,328,329\n";
  for (const Ids& columns : {Ids(), Ids{"2011", "2012"}}) {
    EXPECT_TRUE(
        refuses([&] { read_alone(table, {.node_column = "district", .value_columns = columns}); },
                {"--times-across", "--time-column none"}));
  }
  EXPECT_EQ(read_alone(table, {.time_column = "none"}).nodes(), 3);
  EXPECT_EQ(read_alone("time,2011,2012\n0,1,2\n1,3,4\n").nodes(), 2);
}

TEST_F(Doubts, MonthsAcrossTheColumnsAreRefused) {
  const std::string table = "year,Jan,Feb,March,Apr\n2011,1,2,3,4\n2012,5,6,7,8\n";
  EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 1", "months run along", "--time-column"}));
  EXPECT_EQ(read_alone(table, {.time_column = "year"}).nodes(), 4);
  EXPECT_EQ(read_alone("year,Jan,April,May,June\n2011,1,2,3,4\n2012,5,6,7,8\n").nodes(), 4);
}

TEST_F(Doubts, LocalMidnightsInUtcNeedTheirZone) {
  const std::string months =
      "time,a\n2019-12-31T15:00Z,1\n2020-01-31T15:00Z,2\n2020-02-29T15:00Z,3\n";
  EXPECT_TRUE(refuses([&] { read_alone(months, {.step = "1mo"}); }, {"--time-zone"}));
  EXPECT_EQ(span_of(read_alone(months, {.step = "1mo", .time_zone = "Asia/Tokyo"})),
            "3 of 1 month from 2020-01-01T00:00:00");
  EXPECT_EQ(span_of(read_alone(months, {.step = "1mo", .time_zone = "UTC"})),
            "3 of 1 month from 2019-12-01T00:00:00");
  const std::string days = "time,a\n1585353600,1\n1585440000,2\n1585522800,3\n";
  EXPECT_TRUE(refuses([&] { read_alone(days, {.step = "1d"}); }, {"--time-zone"}));
  EXPECT_EQ(span_of(read_alone(days, {.step = "1d", .time_zone = "Europe/London"})),
            "3 of 1d from 2020-03-28T00:00:00");
  EXPECT_EQ(span_of(read_alone("time,a\n2020-01-01T00:00Z,1\n2020-02-01T00:00Z,2\n"
                               "2020-03-01T00:00Z,3\n",
                               {.step = "1mo"})),
            "3 of 1 month from 2020-01-01T00:00:00Z");
}

TEST_F(Doubts, HoursAndQuartersThatAreRunTogetherAreNoSteps) {
  for (const char* table :
       {"time,a\n940,1\n950,2\n1000,3\n1010,4\n", "time,a\n30,1\n45,2\n100,3\n115,4\n",
        "date,a\n20223,1\n20224,2\n20231,3\n20232,4\n"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 4", "--time-format"})) << table;
  }
  EXPECT_EQ(span_of(read_alone("time,a\n0,1\n50,2\n100,3\n150,4\n")), "4 of 50 from 0");
  EXPECT_EQ(span_of(read_alone("time,a\n2,1\n3,2\n4,3\n11,4\n")), "10 of 1 from 2");
}

TEST_F(Doubts, DatesWithOffsetsStayAsWritten) {
  const std::string months =
      "time,a\n2020-02-01 00:00:00+01:00,1\n2020-03-01 00:00:00+01:00,2\n"
      "2020-04-01 00:00:00+02:00,3\n";
  for (const char* step : {"", "1mo"})
    EXPECT_EQ(span_of(read_alone(months, {.step = step})), "3 of 1 month from 2020-02-01T00:00:00");
  const Dataset days =
      read("time,a\n2024-01-01T00:00+09:00,1\n2024-01-02T00:00+09:00,2\n",
           "source,target,time\na,a,2024-01-02T00:00+09:00\n", {.layout = {.step = "1d"}});
  EXPECT_EQ(span_of(days), "2 of 1d from 2024-01-01T00:00:00");
  EXPECT_EQ(edges_of(days), "| a>a:1 ");
  const auto fresh = folder.write("fresh.csv", "time,a\n2024-01-03T23:00-0530,1\n");
  EXPECT_EQ(span_of(read_signals(fresh, days.layout, days.cadence, notes)),
            "1 of 1d from 2024-01-03T00:00:00");
  EXPECT_EQ(span_of(with(&Sources::events, "a,b,2024-01-01T00:30+01:00\n", "",
                         {.layout = {.step = "1d"}})),
            "1 of 1d from 2024-01-01T00:00:00");
}

TEST_F(Doubts, DatesThatAreRunTogetherAreNoSteps) {
  const std::string rows = ",a\n2023364,1\n2023365,2\n2024001,3\n";
  EXPECT_EQ(span_of(read_alone("time" + rows)), "3 of 1d from 2023-12-30T00:00:00");
  EXPECT_TRUE(refuses([&] { read_alone("stamp" + rows); }, {"'stamp'", "--time-column"}));
  for (const char* table : {"time,a\n231230,1\n231231,2\n240101,3\n",
                            "time,a\n202336522,1\n202336523,2\n202400100,3\n"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 4", "--time-format"})) << table;
  }
  EXPECT_EQ(
      span_of(read_alone("time,a\n130,1\n131,2\n201,3\n", {.time_format = TimeFormat::steps})),
      "72 of 1 from 130");
}

TEST_F(Doubts, AFirstRowOfWholeNumbersIsIdsOnlyIfUnlikeTheReadings) {
  const std::string below = "\n60.4,58.1,64,55,61,59,63,57\n";
  const std::string table = "61,58,64,55,62,59,63,57" + below;
  EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 1", "--header"}));
  EXPECT_EQ(span_of(read_alone(table, {.header = Header::absent})), "2 of 1 from 0");
  EXPECT_TRUE(refuses([&] { read_alone("61;58\n60,4;58,1\n"); }, {"--header"}));
  EXPECT_EQ(read_alone("7301,7305,7302,7309,7311,7320,7321,7300" + below).sequences[0].node_ids[0],
            "7301");
  EXPECT_TRUE(noted("line 1 for node ids"));
}

TEST_F(Doubts, ASpoiltReadingMakesNoHeaderAndNoComment) {
  for (const std::string cell : {"about 1.5", "\uff11\uff0e\uff15", "#DIV/0!", "#NAME?"}) {
    const std::string table = cell + ",2,3\n4.5,5,6\n7,8,9\n";
    EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 1", "--header"})) << cell;
    EXPECT_EQ(values(read_alone(table, {.header = Header::absent, .missing_words = {cell}})),
              (Floats{-1, 2, 3, 4.5, 5, 6, 7, 8, 9}));
  }
  EXPECT_EQ(read_alone("Unnamed: 0,7,8\n0,1.5,2\n1,3,4\n").sequences[0].node_ids, (Ids{"7", "8"}));
}

TEST_F(Doubts, ASpoiltNumberMakesNoCategories) {
  const std::string signals = "time,a,b,c\n0,1,2,3\n";
  Sources sources{.node_features = folder.write("nodes.csv", "id,km\na,1.5\nb,#REF!\nc,4\n")};
  EXPECT_TRUE(refuses([&] { read(signals, "a,b\n", sources); }, {"line 3", "--missing-value"}));
  sources.layout.missing_words = {"#REF!"};
  EXPECT_EQ(read(signals, "a,b\n", sources).sequences[0].node_features[2], 4);
}

TEST_F(Doubts, TripsWithUnixTimesArriveWhenTheyEnd) {
  EXPECT_EQ(edges_of(with(&Sources::trips,
                          "started_at,ended_at,start_id,end_id\n1714547400,1714551000,a,"
                          "b\n1714551000,1714551060,b,a\n",
                          "", {.layout = {.step = "1h"}})),
            "| b>a:1 a>b:1 ");
}

TEST_F(Doubts, ATotalBesideTheMonthsIsNoNode) {
  const Dataset dataset = read_alone("Year,Jan,Feb,J-D\n2011,1,2,1.5\n2012,3,4,3.5\n",
                                     {.time_column = "Year", .times_across = true});
  EXPECT_EQ(dataset.nodes(), 1);
  EXPECT_EQ(span_of(dataset), "14 of 1 month from 2011-01-01T00:00:00");
}

TEST_F(Doubts, WeeksAndFinancialYearsAreNoMonths) {
  const std::string weeks = "year_week,a\n2021-01,1\n2021-02,2\n";
  EXPECT_TRUE(refuses([&] { read_alone(weeks); }, {"--time-format %G-%V"}));
  EXPECT_EQ(span_of(read_alone(weeks, {.time_pattern = "%G-%V"})),
            "2 of 1w from 2021-01-04T00:00:00");
  const std::string years = "area,2010-11,2011-12,2012-13\na,1,2,3\n";
  EXPECT_TRUE(refuses([&] { read_alone(years); }, {"--time-format %Y-%y"}));
  EXPECT_EQ(span_of(read_alone(years, {.time_pattern = "%Y-%y"})),
            "3 of 12 months from 2011-01-01T00:00:00");
}

TEST_F(Doubts, AHeaderWithAMarkAndShortNamesForItsTimeIsNotLost) {
  const std::string buoy =
      "#YY MM DD hh wind\n#yr mo dy hr m/s\n2024 01 01 01 7\n2024 01 01 00 5\n";
  TableLayout layout{.skipped_lines = {2}};
  EXPECT_TRUE(refuses([&] { read_alone(buoy, layout); }, {"'YY'", "--time-column"}));
  layout.time_column = "YY,MM,DD,hh";
  layout.time_pattern = "%Y %m %d %H";
  EXPECT_EQ(values(read_alone(buoy, layout)), (Floats{5, 7}));
  EXPECT_TRUE(described(read_alone("YYYYMMDD,T\n20240101,5\n20240102,7\n"), "nodes 'T'"));
}

TEST_F(Doubts, YearsBelowExportDetailsAskForTheirFlag) {
  EXPECT_TRUE(refuses([&] { read_alone("Source,Bank\nland,code,1960,1961,1962\nChad,TD,1,2,3\n"); },
                      {"line 2", "--times-across"}));
}

TEST_F(Doubts, HoursAreNumberedInSeveralWaysAsTheClocksChange) {
  const auto hours = [&](const std::string& day, int last, int skipped) {
    std::string table = "date,hour,a\n";
    for (int hour = 1; hour <= last; ++hour) {
      if (hour != skipped) table += day + "," + std::to_string(hour) + ",1\n";
    }
    return span_of(read_alone(table, {.time_zone = "America/New_York", .hour_ending = true}));
  };
  for (const int skipped : {2, 3})
    EXPECT_EQ(hours("2024-03-10", 24, skipped), "23 of 1h from 2024-03-10T00:00:00-05:00");
  EXPECT_EQ(hours("2024-11-03", 25, 0), "25 of 1h from 2024-11-03T00:00:00-04:00");
}

TEST_F(Doubts, NoTimeAcrossIsLostAndNoRemarkIsANode) {
  const std::string years = "state,2019,2020 (p),2021\na,1,2,3\nSource: Bureau,,,\n";
  EXPECT_TRUE(refuses([&] { read_alone(years, {.times_across = true}); }, {"--value-columns"}));
  EXPECT_EQ(values(read_alone(
                years, {.value_columns = {"2019", "2020 (p)", "2021"}, .times_across = true})),
            (Floats{1, 2, 3}));
  const Dataset meter =
      read_alone("date,23:00,23:30,00:00\n2024-01-01,1,2,3\n",
                 {.time_column = "date", .times_across = true, .hour_ending = true});
  EXPECT_EQ(span_of(meter), "3 of 30min from 2024-01-01T22:30:00");
  EXPECT_TRUE(refuses(
      [&] {
        read_alone("date,hour,interval,a\n2024-01-01,1,1,5\n2024-01-01,1,2,6\n",
                   {.time_column = "1,2,3"});
      },
      {"'interval'", "--time-format"}));
}

TEST_F(Doubts, ANodeIsNotTakenForTheTime) {
  for (const char* table :
       {"S,T\n5,100\n7,101\n", "a,t\n5,100\n7,101\n", "a,meter\n5,1000000004\n7,1000000008\n"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table); }, {"time or readings", "--time-column none"}));
    EXPECT_EQ(read_alone(table, {.time_column = "none"}).nodes(), 2) << table;
    EXPECT_EQ(read_alone(table, {.time_column = "2"}).nodes(), 1) << table;
  }
  EXPECT_EQ(read_alone("a,b\n1,1000000004\n2,1000000009\n3,1000000003\n").nodes(), 2);
  EXPECT_TRUE(described(read_alone("a,T\n5,0\n7,1\n"), "time 'T' as step numbers; nodes 'a'"));
}

TEST_F(Doubts, APointMaySetThousandsApart) {
  for (const char* table : {"time;a\n0;987\n1;1.201\n", "time\ta\n0\t987\n1\t1.201\n"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table); }, {"line 3", "'1.201'", "--decimal"}));
    EXPECT_EQ(values(read_alone(table, {.decimal = DecimalMark::comma})), (Floats{987, 1201}));
    EXPECT_EQ(values(read_alone(table, {.decimal = DecimalMark::point})), (Floats{987, 1.201F}));
  }
  EXPECT_EQ(values(read_alone("time;a\n0;1.201\n1;0.5\n")), (Floats{1.201F, 0.5}));
  EXPECT_EQ(values(read_alone("time;a\n0;1.201\n1;0,5\n")), (Floats{1201, 0.5}));
}

TEST_F(Doubts, APointThatMaySetThousandsApartMayComeLate) {
  std::string table = "time\ta\n";
  for (int step = 0; step < 99; ++step) table += std::to_string(step) + "\t987\n";
  EXPECT_TRUE(refuses([&] { read_alone(table + "99\t1.201\n"); }, {"line 101", "--decimal"}));
  EXPECT_EQ(values(read_alone(table + "99\t1.25\n")).back(), 1.25);
  EXPECT_EQ(values(read_alone("time\ta\tb\n0\t987\t1.201\n")), (Floats{987, 1.201F}));
}

TEST_F(Doubts, EmptyRowsAtTheTopLeaveTheStartOpen) {
  const TableLayout layout{.step = "1d", .start = "2024-01-01"};
  EXPECT_TRUE(refuses([&] { read_alone(",\n1.5,2\n", layout); }, {"line 2", "NA"}));
  EXPECT_EQ(values(read_alone("NA,NA\n1.5,2\n", layout)), (Floats{-1, -1, 1.5, 2}));
}

TEST_F(Doubts, ALogWithoutAHeaderMayBeLaidOutOtherwise) {
  Sources sources{.layout = {.step = "1d"}};
  const auto edges = [&](const std::string& log) {
    return edges_of(with(&Sources::events, log, "", sources));
  };
  const std::string mixed = "1 2\t1\t1082040961\n2 3\t4\t1082040962\n";
  EXPECT_EQ(edges("% asym positive\n" + mixed), "1>2:1 2>3:4 ");
  const std::string apart = "source/1>target/2:1 source/2>target/3:4 ";
  EXPECT_EQ(edges("% bip positive\n" + mixed), apart);
  sources.bipartite = true;
  EXPECT_EQ(edges("1,2,1,1082040961\n2,3,4,1082040962\n"), apart);
  sources.bipartite = false;
  EXPECT_TRUE(refuses([&] { edges(mixed); }, {"one id or two"}));
  for (const std::string log : {"1082040961 1 2\n1082040962 2 3\n", "20 1 2\n40 2 3\n60 3 1\n"})
    EXPECT_TRUE(refuses([&] { edges(log); }, {"first column could be the time"}));
  sources.layout.time_column = "1";
  EXPECT_EQ(edges("1082040961 1 2\n1082040962 2 3\n"), "1>2:1 2>3:1 ");
}

TEST_F(Doubts, RowsThatAreAllWiderThanTheirHeaderAreReadWithoutIt) {
  const std::string log = "source,target,time,features\n0,1,0,0.1,0.2\n1,2,36,0.3,0.4\n";
  Sources sources{.layout = {.step = "1d"}, .unweighted = true};
  EXPECT_TRUE(
      refuses([&] { with(&Sources::events, log, "", sources); }, {"--skip-lines 1 --header no"}));
  sources.layout = {
      .time_column = "3", .step = "1d", .header = Header::absent, .skipped_lines = {1}};
  sources.source_column = "1";
  sources.target_column = "2";
  EXPECT_EQ(edges_of(with(&Sources::events, log, "", sources)), "0>1:1 1>2:1 ");
}

TEST_F(Doubts, ATripsSecondTimeIsNotPassedOver) {
  const std::string trips =
      "from,to,day,t1,t2\na,b,2023-05-01,23:50,00:10\nb,a,2023-05-02,00:40,00:50\n";
  Sources sources{.layout = {.time_column = "day,t1", .step = "1h"}};
  EXPECT_TRUE(
      refuses([&] { with(&Sources::trips, trips, "", sources); }, {"'t2'", "--end-time-column"}));
  sources.end_time_column = "day,t2";
  EXPECT_EQ(edges_of(with(&Sources::trips, trips, "", sources)), "| b>a:1 a>b:1 ");
  EXPECT_TRUE(refuses(
      [&] {
        with(&Sources::trips, "from,to,time,TILLMS\na,b,1682902500000,1682903400000\n", "",
             {.layout = {.step = "1h"}});
      },
      {"'TILLMS'"}));
}

TEST_F(Doubts, ARangeWithSecondsKeepsToThem) {
  const std::string log =
      "source,target,time\na,b,2024-01-01 10:00:10\na,c,2024-01-01 10:00:40\na,d,2024-01-01 "
      "10:59:50\n";
  EXPECT_EQ(edges_of(with(&Sources::events, log, "",
                          {.layout = {.step = "1h"},
                           .time_range = {"2024-01-01 10:00:30", "2024-01-01 10:59:30"}})),
            "a>c:1 ");
}

TEST_F(Doubts, WeeksAndCodesAreNoReadings) {
  const std::string weeks = ",a\n202052,1\n202053,2\n202101,3\n";
  EXPECT_TRUE(
      refuses([&] { read_alone("ew" + weeks, {.time_pattern = "%G%U"}); }, {"--time-column"}));
  EXPECT_EQ(span_of(read_alone("epiweek" + weeks, {.time_pattern = "%G%U"})),
            "3 of 1w from 2020-12-20T00:00:00");
  const std::string coded = "time,a\n0,\"+0013,5\"\n";
  EXPECT_TRUE(refuses([&] { read_alone(coded); }, {"quality", "--decimal comma"}));
  EXPECT_EQ(values(read_alone(coded, {.decimal = DecimalMark::comma})), Floats{13.5});
}

TEST_F(Doubts, AMatrixFromRHasTheIdsOfItsRows) {
  EXPECT_EQ(edges_of(with(&Sources::adjacency, "\"\",\"V1\",\"V2\"\n\"1\",0,0.5\n\"2\",0,0\n")),
            "1>2:0.5 ");
  EXPECT_EQ(edges_of(with(&Sources::adjacency, "\"\",\"X71\",\"X32\"\n\"32\",0.5,0\n\"71\",0,0\n")),
            "32>71:0.5 ");
}

TEST_F(Doubts, DroppingEveryEdgeIsAnError) {
  const std::string signals = "time,a,b\n0,1,2\n1,3,4\n";
  EXPECT_TRUE(refuses([&] { read(signals, "from,to\n701,702\n", {.drop_unknown_nodes = true}); },
                      {"every edge", "'701'", "'a'"}));
  EXPECT_TRUE(refuses([&] { read(signals, "from,to,time\na,b,7\n"); }, {"no edge lies within"}));
}

TEST_F(Doubts, AFrameKeepsAZoneWithoutACity) {
  const auto span = [&](const char* name) {
    return span_of(read_signals(sample(folder, name), {}, {}, notes));
  };
  EXPECT_EQ(span("pandas-cet.h5"), "3 of 1h from 2024-03-31T00:00:00+01:00");
  EXPECT_EQ(span("pandas-offset.h5"), "3 of 1h from 2024-03-31T00:00:00-03:30");
}

}  // namespace
}  // namespace halograph::test
