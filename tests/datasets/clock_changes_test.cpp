#include <fmt/format.h>

#include <algorithm>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

/// In New York the clocks went back from 2:00 to 1:00 on 5 November 2023.
class ClockChanges : public Reading {
 protected:
  static std::string on_that_day(const std::string& header, const Ids& rows) {
    std::string table = header + "\n";
    for (const std::string& row : rows) table += "2023-11-05 " + row + "\n";
    return table;
  }

  TableLayout layout{.time_zone = "America/New_York"};
};

TEST_F(ClockChanges, TiesInALogAreNotTheClocksGoingBack) {
  layout.step = "1h";
  layout.combine = Combine::sum;
  Ids rows = {"00:00,1", "01:10,2", "01:10,4", "01:50,8", "01:05,16", "01:40,32", "02:55,64"};
  layout.absent = Absent::zero;
  for (int way = 0; way < 2; ++way, std::ranges::reverse(rows))
    EXPECT_EQ(values(read_alone(on_that_day("time,a", rows), layout)), Floats({1, 14, 48, 64}));
}

TEST_F(ClockChanges, TheOtherNodesShowWhichPassASingleRowIsIn) {
  layout.node_column = "node";
  const auto read_rows = [&](const Ids& rows) {
    return values(read_alone(on_that_day("time,node,v", rows), layout));
  };
  EXPECT_EQ(
      read_rows({"00:00,a,1", "01:00,a,2", "01:00,c,3", "01:00,a,4", "01:00,b,5", "01:00,c,6"}),
      Floats({1, -1, -1, 2, -1, 3, 4, 5, 6}));
  EXPECT_EQ(read_rows({"00:00,a,1", "01:00,a,2", "01:00,a,3", "01:00,b,4", "01:00,b,5"}),
            Floats({1, -1, 2, 4, 3, 5}));
  EXPECT_EQ(read_rows({"01:00,a,1", "01:30,a,2", "01:00,a,3", "01:30,b,4", "02:00,a,5"}),
            Floats({1, -1, 2, -1, 3, -1, -1, 4, 5, -1}));
}

TEST_F(ClockChanges, AnHoursEndMayBeLabelledBeforeOrAfterTheChange) {
  layout.hour_ending = true;
  layout.ignored_marks = {"DST"};
  for (const Ids& rows : {Ids{"00:00,1", "01:00,2", "02:00,3", "02:00,4", "03:00,5"},
                          Ids{"00:00,1", "01:00,2", "02:00,3", "02:00 DST,4", "03:00,5"},
                          Ids{"00:00,1", "01:00,2", "01:00,3", "02:00,4", "03:00,5"}}) {
    EXPECT_EQ(values(read_alone(on_that_day("time,a", rows), layout)), Floats({1, 2, 3, 4, 5}));
    // Two instruments give each row twice.
    Ids doubled;
    for (const std::string& row : rows) doubled.insert(doubled.end(), 2, row);
    EXPECT_EQ(values(read_alone(on_that_day("time,a", doubled), layout)), Floats({1, 2, 3, 4, 5}));
  }
  EXPECT_TRUE(refuses(
      [&] {
        read_alone(on_that_day("time,a", {"01:00,1", "02:00,2", "02:00 DST,3"}));
      },
      {"--ignore-marks 'DST'"}));
}

TEST_F(ClockChanges, NumberedHoursMayLeaveOutTheSkippedOne) {
  layout.time_column = "date,period";
  for (const int skipped : {2, 3, 24}) {
    std::string table = "date,period,a\n";
    Floats expected;
    for (int hour = 0; hour < 48; ++hour) {
      if (hour + 1 == skipped) continue;
      table += fmt::format("2023-03-{},{},{}\n", 12 + hour / 24, hour % 24 + 1, hour);
      expected.push_back(static_cast<float>(hour));
    }
    EXPECT_EQ(values(read_alone(table, layout)), expected) << skipped;
  }
}

TEST_F(ClockChanges, SortedTripsPassTwiceThroughTheHour) {
  layout.step = "1h";
  Ids rows = {"00:50,2023-11-05 01:10,a,b", "01:40,2023-11-05 01:05,a,b",
              "01:10,2023-11-05 01:20,a,b", "02:10,2023-11-05 02:20,a,b"};
  const auto read_rows = [&] {
    return with(&Sources::trips, on_that_day("started_at,ended_at,from,to", rows), "",
                {.layout = layout});
  };
  EXPECT_EQ(values(read_rows()), Floats({1, 0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 2, 1, 0, 0, 1}));
  rows.erase(rows.begin() + 2);
  EXPECT_TRUE(refuses(read_rows, {"came twice", "leave out --time-zone"}));
}

TEST_F(ClockChanges, AColumnThatIsNamedForUtcIsInUtcWhateverItsForm) {
  for (const std::string name : {"time_utc", "DateTimeUTC", "datetime (GMT)", "utctime"}) {
    for (const std::string rows :
         {"7/20/2023 4:00:00 AM,1\n7/20/2023 5:00:00 AM,2\n", "2023-07-20 04,1\n2023-07-20 05,2\n"})
      EXPECT_EQ(span_of(read_alone(fmt::format("{},a\n{}", name, rows), layout)),
                "2 of 1h from 2023-07-20T00:00:00-04:00")
          << name;
  }
  for (const std::string name : {"Date Time GMT-04:00", "outcome_time"})
    EXPECT_EQ(span_of(read_alone(name + ",a\n2023-07-20 04:00,1\n2023-07-20 05:00,2\n", layout)),
              "2 of 1h from 2023-07-20T04:00:00-04:00");
}

}  // namespace
}  // namespace halograph::test
