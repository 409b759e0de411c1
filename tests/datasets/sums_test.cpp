#include <halograph/datasets/dataset_file.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

class Sums : public Reading {
 protected:
  static std::string hour(int count) {
    return Cadence{Clock::local}.format((19'723 * 24 + count) * (microseconds_a_day / 24));
  }

  /// Hourly rows of 1 from Monday, 1 January 2024. The one of hour 30 is `odd`, or is left out.
  static std::string meter(int hours, const std::optional<std::string>& odd) {
    std::string table = "time,a\n";
    for (int i = 0; i < hours; ++i) {
      if (i != 30 || odd) table += hour(i) + "," + (i == 30 ? *odd : "1") + "\n";
    }
    return table;
  }

  Floats daily(const std::string& table, Absent absent = Absent::automatic) {
    return values(read_alone(table, {.step = "1d", .combine = Combine::sum, .absent = absent}));
  }
};

TEST_F(Sums, AStepWithoutARowMustBeExplained) {
  const std::string sales = "day,shop,sold\n1,a,5\n1,a,2\n1,b,1\n2,b,\n3,a,4\n3,b,6\n";
  const auto read_as = [&](Absent absent, Combine rule = Combine::sum) {
    return values(read_alone(sales, {.node_column = "shop", .combine = rule, .absent = absent}));
  };
  EXPECT_TRUE(refuses([&] { read_as(Absent::automatic); }, {"node 'a' has no row in the step at 2",
                                                            "--absent zero", "--absent missing"}));
  EXPECT_EQ(read_as(Absent::zero), (Floats{7, 1, 0, -1, 4, 6}));
  EXPECT_EQ(read_as(Absent::missing), (Floats{7, 1, -1, -1, 4, 6}));
  EXPECT_EQ(values(read_alone("time,a\n0,1\n1,2\n3,4\n", {.absent = Absent::zero})),
            (Floats{1, 2, 0, 4}));
}

TEST_F(Sums, OneThatLacksReadingsIsNotWhole) {
  EXPECT_EQ(daily(meter(96, "")), (Floats{24, -1, 24, 24}));
  EXPECT_TRUE(noted("1 sum(s) lack"));
  const std::string gap = meter(96, std::nullopt);
  EXPECT_TRUE(refuses([&] { daily(gap); }, {"fewer rows", "2024-01-02", "--absent"}));
  EXPECT_EQ(daily(gap, Absent::missing), (Floats{24, -1, 24, 24}));
  EXPECT_EQ(daily(gap, Absent::zero), (Floats{24, 23, 24, 24}));
}

TEST_F(Sums, ShortMonthsShortDaysAndOddTimesAreWhole) {
  std::string days = "time,a\n";
  for (int day = 0; day < 121; ++day) days += hour(24 * day) + ",1\n";
  EXPECT_EQ(values(read_alone(days, {.step = "1mo", .combine = Combine::sum})),
            (Floats{31, 29, 31, 30}));
  std::string spring = "time,a\n";
  for (int i = 0; i < 95; ++i) spring += hour(88 * 24 - 1 + i) + "Z,1\n";
  EXPECT_EQ(values(read_alone(
                spring, {.step = "1d", .combine = Combine::sum, .time_zone = "Europe/Berlin"})),
            (Floats{24, 24, 23, 24}));
  std::string sales = "time,a\n";
  for (const int at : {8, 9, 13, 20, 33, 35, 56, 59, 68}) sales += hour(at) + ",1\n";
  EXPECT_EQ(daily(sales), (Floats{4, 2, 3}));
}

TEST_F(Sums, AnUnfinishedStepIsLeftOutOfAShortTableToo) {
  EXPECT_EQ(daily(meter(51, "1"), Absent::zero), (Floats{24, 24}));
  EXPECT_EQ(daily(meter(27, "1")), Floats{24});
}

TEST_F(Sums, AnUnfinishedStepOfEventsIsLeftOut) {
  std::string events = "source,target,time\n";
  for (int day = 0; day < 29; ++day) events += "a,a," + hour(24 * day + 9) + "\n";
  const Dataset dataset = with(&Sources::events, events, "", {.layout = {.step = "1w"}});
  EXPECT_EQ(values(dataset), Floats(8, 7));
  EXPECT_EQ(dataset.sequences[0].graphs.size(), 4);
  EXPECT_TRUE(noted("2024-01-29"));
}

TEST_F(Sums, OnlyAnUnfinishedStepOfEventsAtOddTimesIsLeftOut) {
  // 24 a day, each at some minute of its hour. The 28th day's last comes earliest of all.
  const auto weeks = [&](int days) {
    std::string events = "source,target,time\n";
    for (int i = 0; i < 24 * days; ++i) {
      const int minute = i == 24 * 28 - 1 ? -30 : i * i % 59;
      events += "a,a," + std::to_string(1'704'067'200 + 3600 * i + 60 * minute) + "\n";
    }
    return values(with(&Sources::events, events, "", {.layout = {.step = "1w"}}));
  };
  EXPECT_EQ(weeks(8), Floats(2, 168));
  EXPECT_EQ(weeks(15), Floats(4, 168));
  EXPECT_EQ(weeks(28), Floats(8, 168));
  EXPECT_EQ(weeks(34), Floats(8, 168));
}

TEST_F(Sums, TimesOfTheWeekThatNeverHaveARowAreNotLacking) {
  const auto months = [&](int lost_day, Absent absent) {
    std::string table = "time,a\n";
    for (int day = 0; day < 121; ++day) {
      if (day % 7 < 5 && day != lost_day) table += hour(24 * day) + ",1\n";
    }
    return values(read_alone(table, {.step = "1mo", .combine = Combine::sum, .absent = absent}));
  };
  EXPECT_EQ(months(-1, Absent::automatic), (Floats{23, 21, 21, 22}));
  EXPECT_EQ(months(44, Absent::missing), (Floats{23, -1, 21, 22}));
}

TEST_F(Sums, HoursOfWhichHalfAreAbsentStillShowTheirPace) {
  std::string table = "time,a\n";
  for (int i = 0; i < 240; ++i) {
    if (i < 24 || i % 4 == 0 || i % 4 == 3) table += hour(i) + ",1\n";
  }
  EXPECT_TRUE(refuses([&] { daily(table); }, {"fewer rows", "2024-01-02", "--absent"}));
  EXPECT_EQ(daily(table, Absent::missing), (Floats{24, -1, -1, -1, -1, -1, -1, -1, -1, -1}));
}

TEST_F(Sums, AFreshTableIsReadByTheStoredRule) {
  save_dataset(
      read_alone(meter(96, "1"), {.step = "1d", .combine = Combine::sum, .absent = Absent::zero}),
      folder / "data.h5");
  const auto fresh =
      folder.write("fresh.csv", meter(48, "") + hour(72) + ",2\n" + hour(95) + ",3\n");
  const auto read_like = [&](const std::filesystem::path& path) {
    const Dataset stored = load_dataset(path);
    return values(read_signals(fresh, stored.layout, stored.cadence, notes));
  };
  EXPECT_EQ(read_like(folder / "data.h5"), (Floats{24, -1, 0, 5}));
  EXPECT_EQ(read_like(sample(folder, "dataset-1-sum.h5")), (Floats{24, 23, -1, 5}));
}

}  // namespace
}  // namespace halograph::test
