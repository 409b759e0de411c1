#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

using Tables = Reading;

const std::string one_edge = "source,target\na,b\n";

TEST_F(Tables, BlanksAndDeclaredValuesAreMissing) {
  const std::string table = "time,a\n0,10\n1,\n2,0\n3,20\n";
  const DatasetSummary plain = summarise(read(table, "source,target\n"));
  EXPECT_EQ(plain.observed, 3);
  EXPECT_EQ(plain.mean, Values{10});
  const DatasetSummary declared =
      summarise(read(table, "source,target\n", {.layout = {.missing_values = {0}}}));
  EXPECT_EQ(declared.observed, 2);
  EXPECT_EQ(declared.mean, Values{15});
}

TEST_F(Tables, ADeclaredValueNeedNotBeExactAsAFloat) {
  const Dataset dataset =
      read("time,a,b\n0,-999.9,1\n", one_edge, {.layout = {.missing_values = {-999.9}}});
  EXPECT_EQ(values(dataset), (Floats{-1, 1}));
}

TEST_F(Tables, AsPeopleSaveThemGiveTheCleanFilesDataset) {
  for (const char* table : {
           "time,a,b\n2024-01-31 23:55,1.5,\n2024-02-01 00:00,3,4\n",
           "\xEF\xBB\xBFTime,a,b\r\n2024-01-31T23:55:00,1.5,NA\r\n2024-02-01T00:00:00,3,4\r\n\r\n",
           "time;a;b\n31.01.2024 23:55;1,5;\n01.02.2024 00:00;3;4",
           "time\ta\tb\n1/31/2024 11:55 PM\t1.5\t#N/A\n2/1/2024 12:00 AM\t3\t4\n",
           R"("time","a","b"
"2024-01-31 23:55","1.5",""
"2024-02-01 00:00","3","4")",
           "Speeds\n\ntime, a, b\n2024-02-01 00:00, 3, 4\n,,\n2024-01-31 23:55, 1.5, nan\n",
           ",a,b\r2024-01-31 23:55,1.5e0,null\r2024-02-01 00:00,+3,4.0\r",
           "time,a,Remarks,b,status\n2024-01-31 23:55,1.5,,,\n2024-02-01 00:00,3,3 cars,4,ok\n",
           "Date,Time,a,b\n31 Jan 2024,23:55,1.5,-\n1 Feb 2024,00:00,3,4\n",
           "time a b\n2024-01-31 23:55 1.5 NA\n2024-02-01 00:00 3 4\n",
           "# time,a,b\n2024-01-31 23:55,1.5,nan\n2024-02-01 00:00,3,4\n",
           "a,b\n\"2024-01-31 23:55\",1.5,NA\n\"2024-02-01 00:00\",3,4\n",
           "time,a,b\n45322.99653,1.5,\n45323,3,4\n",
       }) {
    SCOPED_TRACE(table);
    const Dataset dataset = read(table, one_edge);
    EXPECT_EQ(values(dataset), (Floats{1.5, -1, 3, 4}));
    EXPECT_EQ(dataset.cadence.describe(), "5min");
    EXPECT_EQ(dataset.cadence.format(dataset.sequences[0].start), "2024-01-31T23:55:00");
    EXPECT_EQ(edges_of(dataset), "a>b:1 ");
  }
}

TEST_F(Tables, BadOnesAreRefusedByFileAndLine) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> faults = {
      {"time,a,b\n0,1,2\n1,fast,2\n", {"line 3", "fast"}},
      {"time,a,b\n0,1,2\n1,inf,2\n", {"line 3", "inf"}},
      {"time,a,b\n0,1,2\n1,1\n", {"line 3", "2 cells"}},
      {"time,a,b\n0,1,2\n1,1,2,3\n", {"line 3", "4 cells"}},
      {"time,a,a\n0,1,2\n", {"line 1", "two columns"}},
      {"time,a,b\n0,1,2\n1,\"1,2\n", {"line 3", "quote"}},
      {"time,a,b\n2024-02-28,1,2\n2024-02-30,1,2\n", {"line 3", "2024-02-30"}},
      {"time,a,b\n01/02/2024,1,2\n01/03/2024,1,2\n", {"line 2", "--date-order"}},
      {"time,a,\xE9\n0,1,2\n", {"line 1", "UTF-8", "--encoding"}},
      {"time,a,b\n0,1,fast\n1,1,2\n", {"line 2", "fast", "--missing-value"}},
      {"time,a,b\n0,1,2 km\n1,1,3 km\n", {"line 2", "2 km"}},
      {"time;a;b\n0;1,234;2\n", {"line 2", "--decimal"}},
      {"time,station,v\n0,a,1\n1,b,2\n", {"station", "--node-column"}},
      {"id,2023,2024\na,1,2\n", {"--times-across"}},
      {"60,61\n60.5,62\n", {"--header"}},
      {"time,a,b\n", {"no rows"}},
      {"", {"no rows"}}};
  for (const auto& fault : faults) {
    const auto attempt = [&] { read(fault.first, one_edge); };
    EXPECT_TRUE(refuses(attempt, fault.second));
    EXPECT_TRUE(refuses(attempt, {"signals.csv"}));
  }
}

TEST_F(Tables, OtherEncodingsAndLooseAccentsGiveTheSameIds) {
  const std::vector<std::string> ids = {"\u00e9"};
  EXPECT_EQ(read_alone("time,\xE9\n0,1\n", {.encoding = "windows-1252"}).sequences[0].node_ids,
            ids);
  EXPECT_EQ(read_alone("time,e\u0301\n0,1\n").sequences[0].node_ids, ids);
  const auto utf16 = folder.write("wide.txt", std::string("\xFF\xFE\xE9\0\n\0"
                                                          "1\0",
                                                          8));
  EXPECT_EQ(read_signals(utf16, {.encoding = "utf-16"}, {}, notes).sequences[0].node_ids, ids);
}

TEST_F(Tables, NeedNeitherAHeaderNorTimes) {
  EXPECT_EQ(values(read_alone("a\n\n10\n\n0\n20\n\n")), (Floats{10, -1, 0, 20}));
  const Floats expected = {1.5, 2, -1, -1, 3, 4};
  EXPECT_EQ(values(read_alone("a,b\n1.5,2\n,\n3,4\n,\n")), expected);
  EXPECT_EQ(values(read_alone("1.5,2,\nNA,NA,\n3,4,\n")), expected);
  EXPECT_EQ(values(read_alone("1700000000,1.5,2\n1700000060,,\n1700000120,3,4\n")), expected);
  EXPECT_EQ(values(read_alone("id,v\na,1.5\na,\na,3\nb,2\nb,\nb,4\n", {.node_column = "id"})),
            expected);
  EXPECT_EQ(values(read_alone("b,2,4\na,0,1.5\nb,0,2\na,2,3\na,1,\n",
                              {.time_column = "2", .node_column = "1"})),
            expected);
  EXPECT_TRUE(refuses([&] { read_alone("id,v\na,1\na,2\nb,2\n", {.node_column = "id"}); },
                      {"2 rows", "time column"}));
  EXPECT_TRUE(refuses([&] { read_alone("id,frame,v\na,1,5\na,0,6\n", {.node_column = "id"}); },
                      {"--time-column"}));
}

TEST_F(Tables, RowsFarDownAreReadLikeTheFirst) {
  for (const char* row : {"100,1.5,", "100,15e-1,NA", "100, 1.5 ,nan", "\"100\",\"1.5\",\"\"",
                          "100,+1.5,-,", "# a remark\n,,\n100,1.5,"}) {
    std::string table = "time,a,b\n";
    for (int step = 0; step < 100; ++step) table += std::to_string(step) + ",1,2\n";
    table += std::string(row) + "\n101,-2.5,\n";
    const Floats all = values(read_alone(table));
    EXPECT_EQ(Floats(all.begin() + 198, all.end()), (Floats{1, 2, 1.5, -1, -2.5, -1})) << row;
    for (const char* bad : {"102,1", "102,1,2,3", "102,1,2x", "102,1e99,2", ",1,2"}) {
      EXPECT_TRUE(refuses([&] { read_alone(table + bad); }, {"line 10"})) << bad;
    }
  }
}

TEST_F(Tables, AGapBecomesAMaskedStep) {
  EXPECT_EQ(values(read("time,a,b\n0,1,2\n1,3,4\n3,5,6\n", one_edge)),
            (Floats{1, 2, 3, 4, -1, -1, 5, 6}));
  EXPECT_TRUE(noted("1 step(s) have no row"));
}

const Sources long_layout{.layout = {.node_column = "id"}};
const std::string long_table = "id,time,v\nnorth,1,6\n7,0,2\n007,1,4\nnorth,0,3\n007,0,1\n7,1,5\n";

TEST_F(Tables, AShuffledLongOneAlignsWithItsEdges) {
  const Dataset dataset =
      read(long_table, "source,target,weight\nnorth,7,2\n7,007,3\n", long_layout);
  EXPECT_EQ(dataset.sequences[0].node_ids, (std::vector<std::string>{"007", "7", "north"}));
  EXPECT_EQ(values(dataset), (Floats{1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(edges_of(dataset), "7>007:3 north>7:2 ");
}

TEST_F(Tables, AnUnknownIdOrTwoValuesAreReportedByLine) {
  const std::string edges = "source,target\n7,007\n7,07\n";
  EXPECT_TRUE(refuses([&] { read(long_table, edges, long_layout); },
                      {"edges.csv, line 3", "07", "--drop-unknown-nodes"}));
  EXPECT_TRUE(refuses([&] { read(long_table + "7,0,9\n", "source,target\n", long_layout); },
                      {"signals.csv, line 8", "line 3"}));
  EXPECT_EQ(
      edges_of(read(long_table, edges, {.layout = long_layout.layout, .drop_unknown_nodes = true})),
      "7>007:1 ");
}

TEST_F(Tables, IdsThatDifferInCaseAreTwoNodesAndAreMentioned) {
  EXPECT_EQ(read(long_table + "North,0,9\n", "source,target\n", long_layout).nodes(), 4);
  EXPECT_TRUE(noted("are two nodes"));
  for (const std::string slip : {"North", "north.", "\uff4eorth"}) {
    EXPECT_TRUE(refuses([&] { read(long_table + slip + ",2,9\n", "north,7\n", long_layout); },
                        {slip, "one node"}));
  }
}

TEST_F(Tables, SequencesKeepTheirOwnNodesLengthsAndFileOrder) {
  const Dataset dataset =
      read("run,id,time,v\nz,a,5,1\nz,b,5,2\ny,c,0,3\ny,c,1,4\ny,c,2,5\nz,a,6,6\n",
           "sequence,source,target\ny,c,c\nz,b,a\n",
           {.layout = {.node_column = "id", .sequence_column = "run"}});
  ASSERT_EQ(dataset.sequences.size(), 2);
  EXPECT_EQ(dataset.sequences[0].name, "z");
  EXPECT_EQ(values(dataset, 0), (Floats{1, 2, 6, -1}));
  EXPECT_EQ(values(dataset, 1), (Floats{3, 4, 5}));
  EXPECT_EQ(edges_of(dataset, 0), "b>a:1 ");
  EXPECT_EQ(edges_of(dataset, 1), "c>c:1 ");
}

TEST_F(Tables, EmptyRowsBelowTheHeaderAreSteps) {
  EXPECT_EQ(values(read_alone("a,b\n,\n1.5,2\n,\n3.5,4\n")),
            (Floats{-1, -1, 1.5, 2, -1, -1, 3.5, 4}));
  EXPECT_EQ(values(read_alone("a\n\"\"\n1.5\n")), (Floats{-1, 1.5}));
}

TEST_F(Tables, IgnoredColumnsGoByNameOrNumberAndMustExist) {
  const std::string table =
      "date,a,b,updated\n2024-01-01,1,2,2024-03-01\n2024-01-02,3,4,2024-03-01\n";
  const Dataset dataset = read_alone(table, {.ignored_columns = {"Updated", "3"}});
  EXPECT_EQ(values(dataset), (Floats{1, 3}));
  EXPECT_TRUE(refuses(
      [&] {
        read_alone(table, {.ignored_columns = {"updated", "bb"}});
      },
      {"no column 'bb'"}));
  const auto fresh = folder.write("fresh.csv", "date,a\n2024-01-03,5\n");
  EXPECT_EQ(values(read_signals(fresh, dataset.layout, dataset.cadence, notes)), Floats{5});
  const Dataset numbered = read_alone("step,1,2\n0,1.5,2\n1,3,4\n", {.ignored_columns = {"1"}});
  const auto later = folder.write("later.csv", "step,2\n130,5.5\n");
  EXPECT_EQ(span_of(read_signals(later, numbered.layout, numbered.cadence, notes)),
            "1 of 1 from 130");
}

TEST_F(Tables, AMissingWordMakesNoHeader) {
  EXPECT_EQ(values(read_alone("1.5,offline\n2.5,3\n", {.missing_words = {"offline"}})),
            (Floats{1.5, -1, 2.5, 3}));
}

}  // namespace
}  // namespace halograph::test
