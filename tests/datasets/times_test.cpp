#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

class Times : public Reading {
 protected:
  /// A column of these times, at which one node reads 1, 2 and so on.
  Dataset at(const std::vector<std::string>& times, const TableLayout& layout = {},
             const std::string& name = "time") {
    std::string table = name + "\ta\n";
    for (std::size_t i = 0; i < times.size(); ++i)
      table += times[i] + "\t" + std::to_string(i + 1) + "\n";
    return read_alone(table, layout);
  }
};

TEST_F(Times, HaveManySpellings) {
  const std::vector<std::vector<std::string>> days = {{"2024-01-31", "2024-02-01"},
                                                      {"31/01/2024", "01/02/2024"},
                                                      {"1/31/2024", "2/1/2024"},
                                                      {"31.1.2024", "1.2.2024"},
                                                      {"20240131", "20240201"},
                                                      {"31-Jan-24", "1-Feb-24"},
                                                      {"January 31, 2024", "February 1, 2024"},
                                                      {"2024-01-30 24:00", "20240201T000000"}};
  for (const auto& times : days)
    EXPECT_EQ(span_of(at(times)), "2 of 1d from 2024-01-31T00:00:00") << times[0];
  const std::vector<std::vector<std::string>> hours = {
      {"2024-01-31T00:00Z", "2024-01-31T06:30:00+05:30"},
      {"1706659200", "1706662800"},
      {"1706659200000", "1706662800000"},
      {"Wed, 31 Jan 2024 00:00:00 GMT", "2024-01-30 20:00:00 -0500"}};
  for (const auto& times : hours)
    EXPECT_EQ(span_of(at(times)), "2 of 1h from 2024-01-31T00:00:00Z") << times[0];
}

TEST_F(Times, MayBeCalendarMonths) {
  for (const auto& times :
       std::vector<std::vector<std::string>>{{"2023-12", "2024-01", "2024-03"},
                                             {"202312", "202401", "202403"},
                                             {"Dec 2023", "Jan 2024", "Mar 2024"}}) {
    EXPECT_EQ(span_of(at(times)), "4 of 1 month from 2023-12-01T00:00:00") << times[0];
  }
  EXPECT_EQ(span_of(at({"2023Q4", "2024Q1"})), "2 of 3 months from 2023-10-01T00:00:00");
  EXPECT_EQ(values(at({"2024-01-05", "2024-01-31", "2024-03-01"}, {.step = "1mo"})),
            (Floats{1.5, -1, 3}));
}

TEST_F(Times, ThatAreAmbiguousNameTheFlag) {
  const std::string right = "2 of 1d from 2024-01-31T00:00:00";
  EXPECT_TRUE(refuses([&] { at({"45322", "45323"}); }, {"line 2", "--time-format"}));
  EXPECT_EQ(span_of(at({"45322", "45323"}, {.time_format = TimeFormat::spreadsheet})), right);
  EXPECT_EQ(span_of(at({"45322", "45323"}, {}, "Date")), right);
  EXPECT_EQ(span_of(at({"45322", "45323"}, {}, "step")), "2 of 1 from 45322");
  EXPECT_TRUE(refuses([&] { at({"1/31/24", "2/1/24"}); }, {"line 2", "--date-order"}));
  EXPECT_EQ(span_of(at({"1/31/24", "2/1/24"}, {.date_order = DateOrder::month_first})), right);
  EXPECT_TRUE(refuses([&] { at({"202352", "202401"}); }, {"week"}));
}

TEST_F(Times, ARepeatedHourNeedsItsZone) {
  std::vector<std::string> times = {"2024-10-27 01:00", "2024-10-27 02:00", "2024-10-27 02:00",
                                    "2024-10-27 03:00"};
  EXPECT_TRUE(refuses([&] { at(times); }, {"line 4", "line 3", "--time-zone"}));
  const TableLayout berlin{.time_zone = "Europe/Berlin"};
  const Dataset dataset = at(times, berlin);
  EXPECT_EQ(span_of(dataset), "4 of 1h from 2024-10-27T01:00:00+02:00");
  EXPECT_EQ(values(dataset), (Floats{1, 2, 3, 4}));
  EXPECT_EQ(dataset.cadence.calendar(dataset.sequences[0].start),
            at({times[0], times[1]}).cadence.calendar(at({times[0], times[1]}).sequences[0].start));
  EXPECT_EQ(values(at({times.rbegin(), times.rend()}, berlin)), (Floats{4, 3, 2, 1}));
  EXPECT_EQ(
      values(at(times, {.step = "1d", .combine = Combine::sum, .time_zone = "Europe/Berlin"})),
      Floats{10});
  times.insert(times.end(), {"2024-10-27 00:00", "2024-10-27 04:00"});
  EXPECT_TRUE(refuses([&] { at(times, berlin); }, {"came twice", "offset"}));
  EXPECT_TRUE(refuses(
      [&] {
        at({"2024-03-31 01:00", "2024-03-31 02:00"}, berlin);
      },
      {"line 3", "never came"}));
  EXPECT_TRUE(refuses([&] { at(times, {.time_zone = "Berlin"}); }, {"'Berlin'", "Europe/Berlin"}));
}

TEST_F(Times, DaysFollowTheZonesMidnight) {
  const std::vector<std::string> times = {"2024-03-29T00:00+01:00", "2024-03-30T00:00+01:00",
                                          "2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"};
  EXPECT_EQ(span_of(at(times)), "4 of 1d from 2024-03-29T00:00:00");
  const std::vector<std::string> utc = {"2024-03-28T23:00Z", "2024-03-29T23:00Z",
                                        "2024-03-30T23:00Z", "2024-03-31T22:00Z"};
  EXPECT_TRUE(refuses([&] { at(utc); }, {"line 5", "--time-zone"}));
  EXPECT_EQ(span_of(at(utc, {.time_zone = "Europe/Berlin"})), "4 of 1d from 2024-03-29T00:00:00");
  EXPECT_EQ(span_of(at(times, {.time_zone = "Europe/Berlin"})), "4 of 1d from 2024-03-29T00:00:00");
}

TEST_F(Times, InOneStepAreCombinedByTheRule) {
  const std::vector<std::string> times = {"2024-01-01 00:40", "2024-01-01 00:50",
                                          "2024-01-01 00:10"};
  for (const auto& [rule, value] : std::vector<std::pair<Combine, float>>{{Combine::mean, 2},
                                                                          {Combine::sum, 6},
                                                                          {Combine::min, 1},
                                                                          {Combine::max, 3},
                                                                          {Combine::last, 2}}) {
    EXPECT_EQ(values(at(times, {.step = "1h", .combine = rule})), Floats{value});
  }
}

TEST_F(Times, OneWithAMistypedYearIsRefused) {
  EXPECT_TRUE(refuses(
      [&] {
        at({"2024-01-01 00:00", "2025-01-01 01:00", "2024-01-01 02:00", "2024-01-01 03:00"});
      },
      {"line 3", "2025-01-01"}));
}

TEST_F(Times, CanBeGivenToRowsThatHaveNone) {
  EXPECT_EQ(span_of(read_alone("a\n1\n2\n", {.step = "5min", .start = "2018-01-01 00:02"})),
            "2 of 5min from 2018-01-01T00:02:00");
  EXPECT_TRUE(refuses([&] { read_alone("a\n1\n2\n", {.step = "5min"}); }, {"--start"}));
}

TEST_F(Times, AreFlooredToAGridThatDoesNotDependOnTheFirstRow) {
  for (const std::string first : {"2024-01-02", "2024-01-07"})
    EXPECT_EQ(span_of(at({first, "2024-01-08"}, {.step = "1w"})),
              "2 of 1w from 2024-01-01T00:00:00");
  EXPECT_EQ(span_of(at({"2023-05-01", "2024-01-01"}, {.step = "2y"})),
            "2 of 24 months from 2022-01-01T00:00:00");
}

TEST_F(Times, ASumLeavesOutAStepThatIsOnlyPartlyThere) {
  const auto hours = [&](int first, int end, Combine rule) {
    std::string table = "time,a\n";
    for (int hour = first; hour < end; ++hour)
      table += Cadence{Clock::local}.format(hour * (microseconds_a_day / 24)) + ",1\n";
    return read_alone(table, {.step = "1d", .combine = rule});
  };
  EXPECT_EQ(values(hours(0, 120, Combine::sum)), Floats(5, 24));
  EXPECT_EQ(values(hours(0, 123, Combine::sum)), Floats(5, 24));
  EXPECT_TRUE(noted("1970-01-06"));
  EXPECT_EQ(span_of(hours(9, 123, Combine::sum)), "4 of 1d from 1970-01-02T00:00:00");
  EXPECT_EQ(values(hours(9, 123, Combine::sum)), Floats(4, 24));
  EXPECT_EQ(values(hours(9, 123, Combine::mean)), Floats(6, 1));
  std::vector<std::string> months;
  for (int month = 1; month <= 12; ++month)
    months.push_back("2023-" + std::to_string(month) + "-01");
  EXPECT_EQ(values(at(months, {.step = "3mo", .combine = Combine::sum})), (Floats{6, 15, 24, 33}));
  months.emplace_back("2024-01-01");
  EXPECT_EQ(values(at(months, {.step = "3mo", .combine = Combine::sum})), (Floats{6, 15, 24, 33}));
}

TEST_F(Times, ASumAddsRowsOfOneTime) {
  EXPECT_EQ(values(read_alone(
                "date,shop,sold\n2024-01-01,a,5\n2024-01-01,a,5\n2024-01-02,a,5\n2024-01-02,a,6\n",
                {.node_column = "shop", .combine = Combine::sum})),
            (Floats{10, 11}));
}

TEST_F(Times, YearsAndRowNumbersAreNotSeconds) {
  EXPECT_TRUE(refuses(
      [&] {
        at({"1990", "1991"}, {.step = "1y"}, "year");
      },
      {"'1990'", "no date"}));
  EXPECT_TRUE(refuses([&] { read_alone(",a\n0,1.5\n1,2.5\n", {.step = "5min"}); }, {"--start"}));
  EXPECT_TRUE(refuses(
      [&] {
        at({"0", "1"}, {.time_zone = "UTC"});
      },
      {"--time-zone", "step numbers"}));
}

TEST_F(Times, MonthsMayStartAtAMonthsEnd) {
  const Dataset dataset = read_alone("a\n1\n2\n", {.step = "1mo", .start = "2024-01-31"});
  EXPECT_EQ(dataset.cadence.format(dataset.cadence.advance(dataset.sequences[0].start, 1)),
            "2024-02-29T00:00:00");
  EXPECT_TRUE(
      refuses([&] { read_alone("a\n1\n2\n", {.step = "1mo", .start = "2024-01-30"}); }, {"28th"}));
}

TEST_F(Times, WithDotsHaveTheDayFirstUnlessTold) {
  EXPECT_EQ(span_of(at({"02.01.2024", "02.02.2024"})), "2 of 1 month from 2024-01-02T00:00:00");
  EXPECT_EQ(span_of(at({"02.01.2024", "02.02.2024"}, {.date_order = DateOrder::month_first})),
            "2 of 1d from 2024-02-01T00:00:00");
  const TableLayout american = at({"01/13/2024", "01/14/2024"}).layout;
  EXPECT_EQ(span_of(at({"05.02.2024", "06.02.2024"}, american)),
            "2 of 1d from 2024-02-05T00:00:00");
  EXPECT_EQ(span_of(at({"02/05/2024", "02/06/2024"}, american)),
            "2 of 1d from 2024-02-05T00:00:00");
}

}  // namespace
}  // namespace halograph::test
