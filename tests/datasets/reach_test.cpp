#include <halograph/datasets/dataset_file.hpp>
#include <halograph/datasets/split.hpp>

#include "datasets/reading.hpp"

// Tables whose times are counted, whose numbers carry marks, or whose graph comes from readings.
namespace halograph::test {
namespace {

using Reach = Reading;

TEST_F(Reach, ALastColumnCountsThePartsOfAnHour) {
  for (const int parts : {2, 4, 12}) {
    std::string table = "Date,Hour,Interval,a\n";
    Floats expected;
    for (int at = 0; at < 24 * parts; ++at) {
      table += "01/13/2024," + std::to_string(at / parts + 1) + "," +
               std::to_string(at % parts + 1) + "," + std::to_string(at) + "\n";
      expected.push_back(static_cast<float>(at));
    }
    for (const char* pattern : {"", "%m/%d/%Y %H"}) {
      const Dataset dataset =
          read_alone(table, {.time_column = "1,2,3", .time_pattern = pattern, .hour_ending = true});
      EXPECT_EQ(span_of(dataset), std::to_string(24 * parts) + " of " + std::to_string(60 / parts) +
                                      "min from 2024-01-13T00:00:00");
      EXPECT_EQ(values(dataset), expected);
    }
  }
}

TEST_F(Reach, CountsThatShowNoLengthAreRefused) {
  for (const char* table : {"year,month,dekad,a\n2024,1,1,5\n2024,1,2,6\n2024,1,3,7\n2024,2,1,8\n",
                            "date,hour,part,a\n2024-01-01,1,0,5\n2024-01-01,1,30,6\n"
                            "2024-01-01,2,0,7\n"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table, {.time_column = "1,2,3"}); }, {"--time-format"}));
  }
}

TEST_F(Reach, AMonthsRowMayHaveColumnsForDaysThatItLacks) {
  std::string table = "id,year,month";
  for (int day = 1; day <= 31; ++day) table += ",VALUE" + std::to_string(day);
  Floats expected;
  for (const auto& [month, days] : {std::pair(1, 31), {2, 28}}) {
    table += "\na,2023," + std::to_string(month);
    for (int day = 1; day <= 31; ++day) {
      table += "," + std::to_string(day > days ? -9999 : 100 * month + day);
      if (day <= days) expected.push_back(static_cast<float>(100 * month + day));
    }
  }
  TableLayout layout{.time_column = "year,month", .times_across = true};
  EXPECT_TRUE(
      refuses([&] { read_alone(table, layout); }, {"line 3", "2 29", "--missing-value -9999"}));
  layout.missing_values = {-9999};
  for (const char* pattern : {"", "%Y %m", "%Y %m %d", "%Y %m VALUE%d"}) {
    layout.time_pattern = pattern;
    const Dataset dataset = read_alone(table, layout);
    EXPECT_EQ(span_of(dataset), "59 of 1d from 2023-01-01T00:00:00") << pattern;
    EXPECT_EQ(values(dataset), expected);
  }
}

TEST_F(Reach, WeeksFromSundayMayBelongToTheYearOfMostOfTheirDays) {
  const std::string table = "YEAR,WEEK,a\n2014,52,1\n2014,53,2\n2015,1,3\n";
  for (const char* pattern : {"", "%Y %U"}) {
    EXPECT_TRUE(refuses([&] { read_alone(table, {.time_column = "1,2", .time_pattern = pattern}); },
                        {"line 3", "'%G %U'"}));
  }
  EXPECT_EQ(span_of(read_alone(table, {.time_column = "1,2", .time_pattern = "%G %U"})),
            "3 of 1w from 2014-12-21T00:00:00");
}

TEST_F(Reach, MarksBesideNumbersCanBeIgnored) {
  const std::string table = "time,a,b\n0,6.1 p,$5\n1,: p,1e1 ep\n2,nan,7%\n";
  TableLayout layout{.missing_words = {":"}};
  EXPECT_TRUE(refuses([&] { read_alone(table, layout); }, {"line 2", "--ignore-marks 'p'"}));
  layout.ignored_marks = {"p", "e", "n", "$", "%"};
  save_dataset(read_alone(table, layout), folder / "data.h5");
  const Dataset dataset = load_dataset(folder / "data.h5");
  EXPECT_EQ(values(dataset), (Floats{6.1F, 5, -1, 10, -1, 7}));
  EXPECT_EQ(dataset.layout.ignored_marks, layout.ignored_marks);
  for (const std::string cell : {"12-", "(12)", "1.2k", "#DIV/0!"}) {
    const auto read = [&] { read_alone("time,a\n0,1\n1," + cell + "\n"); };
    EXPECT_TRUE(refuses(read, {"line 3"}));
    EXPECT_FALSE(refuses(read, {"--ignore-marks"})) << cell;
  }
}

TEST_F(Reach, ARowOfTotalsIsNoNode) {
  const Dataset dataset = read_alone("shop,2022,2023\nTotal Wine,1,2\nb,3,4\nGrand Total,4,6\n",
                                     {.times_across = true});
  EXPECT_EQ(dataset.sequences[0].node_ids, (Ids{"Total Wine", "b"}));
  EXPECT_TRUE(noted("'Grand Total'"));
  EXPECT_EQ(read_alone("shop,2022,2023\nTotal,1,2\n", {.times_across = true}).nodes(), 1);
}

TEST_F(Reach, ACodeForNoReadingCountsAmongFeaturesWhereItIsNoOrdinaryValue) {
  const Dataset dataset =
      read("time,a,rain,heat\n0,1,-999,-1\n1,2,0,-4\n2,3,5,7\n", "a,a\n",
           {.layout = {.missing_values = {-999, -1, 0}}, .covariate_columns = {"rain", "heat"}});
  const std::vector<double>& given = dataset.sequences[0].covariates;
  EXPECT_TRUE(std::isnan(given[0]));
  EXPECT_EQ(std::vector(given.begin() + 1, given.end()), (std::vector<double>{-1, 0, -4, 5, 7}));
}

TEST_F(Reach, TimesThatWrapRoundAreRefused) {
  const std::string water = "year,Nov,Dec,Jan\n2020,1,2,3\n";
  TableLayout layout{.time_column = "year", .times_across = true};
  EXPECT_TRUE(refuses([&] { read_alone(water, layout); }, {"'Jan'", "--value-columns"}));
  layout.value_columns = {"Nov", "Dec", "Jan"};
  EXPECT_EQ(values(read_alone(water, layout)).front(), 3);
  EXPECT_TRUE(
      refuses([&] { read_alone("id,W51,W52,W1\na,1,2,3\n", {.times_across = true}); }, {"'W1'"}));
  EXPECT_EQ(values(read_alone("id,W3,W2,W1\na,1,2,3\n", {.times_across = true})),
            (Floats{3, 2, 1}));
  EXPECT_TRUE(refuses(
      [&] { read_alone("date,a\n31/12/68,1\n31/12/69,2\n", {.date_order = DateOrder::day_first}); },
      {"line 2", "whole years"}));
}

TEST_F(Reach, ASpanIsDatedByItsStartAndAYearTakesItsQuarter) {
  EXPECT_EQ(span_of(read_alone("MTU,a\n2024-01-01 22:00 - 23:00,1\n2024-01-01 23:00 - 00:00,2\n",
                               {.time_pattern = "%F %H:%M - %H:%M"})),
            "2 of 1h from 2024-01-01T22:00:00");
  EXPECT_EQ(span_of(read_alone("year,quarter,a\n2023,4,1\n2024,1,2\n")),
            "2 of 3 months from 2023-10-01T00:00:00");
}

TEST_F(Reach, TripsAreCountedAndNeverArriveBeforeTheyStart) {
  Sources sources{.layout = {.missing_values = {-1}, .step = "1h"}, .drop_blank_ends = true};
  const std::string trips =
      "start_time,end_time,from,to,count\n2024-05-01 07:10,2024-05-01 07:25,a,b,5\n"
      "2024-05-01 08:10,2024-05-01 07:25,b,a,6\n2024-05-01 08:10,2024-05-01 08:25,-1,a,1\n"
      "2024-05-01 08:10,2024-05-01 08:25,a,NULL,1\n";
  EXPECT_TRUE(refuses([&] { with(&Sources::trips, trips, "", sources); }, {"--weight-column"}));
  sources.weight_column = "count";
  EXPECT_EQ(edges_of(with(&Sources::trips, trips, "", sources)), "a>b:5 | ");
  EXPECT_TRUE(noted("1 trip(s)"));
}

TEST_F(Reach, AListOfIdsMustShowTheirOrder) {
  for (const char* ids : {"index,id\n1,x\n0,y\n", "['x', 'y']\n"}) {
    const Sources sources{.node_ids = folder.write("ids.csv", ids)};
    EXPECT_TRUE(refuses([&] { read("1.5,2\n", "source,target\n", sources); }, {"ids.csv, line 1"}));
  }
}

TEST_F(Reach, NoPartMayStartWithinWhatTheGraphHasSeen) {
  std::string table = "time,a,b\n";
  for (int step = 0; step < 100; ++step) {
    table += std::to_string(step) + "," + std::to_string(step % 7) + "," +
             std::to_string(step < 40 ? step % 7 : -5 * (step % 7)) + "\n";
  }
  Sources sources{.signals = folder.write("signals.csv", table), .correlation = 1};
  save_dataset(prepare(sources, notes), folder / "data.h5");
  Dataset dataset = load_dataset(folder / "data.h5");
  EXPECT_EQ(dataset.correlated_steps, 70);
  EXPECT_EQ(edges_of(dataset), "");
  EXPECT_NO_THROW(require_graph_before(dataset, Part::validation));
  for (const Split& split : {Split{0.4, 0.3}, Split{.times = {{40, 70}}}}) {
    dataset.split = split;
    EXPECT_NO_THROW(require_graph_before(dataset, Part::test));
    EXPECT_TRUE(refuses([&] { require_graph_before(dataset, Part::validation); },
                        {"first 70 steps", "after 40", "--correlation-share 0.4"}));
  }
  sources.correlation_share = 0.4;
  dataset = prepare(sources, notes);
  EXPECT_EQ(dataset.split, Split());
  EXPECT_EQ(edges_of(dataset), "b>a:1 a>b:1 ");
  dataset.split = {0.4, 0.3};
  EXPECT_NO_THROW(require_graph_before(dataset, Part::validation));
}

}  // namespace
}  // namespace halograph::test
