#include <halograph/datasets/calendar_columns.hpp>

#include "datasets/reading.hpp"

namespace halograph::test {
namespace {

class CalendarColumns : public Reading {
 protected:
  static Ids calendar_of(const Dataset& dataset) {
    const std::vector<bool> calendar = calendar_features(dataset);
    Ids names;
    for (std::size_t i = 0; i < calendar.size(); ++i) {
      if (calendar[i]) names.push_back(dataset.features[i]);
    }
    return names;
  }

  /// Ten days of hours from Monday, 1 January 2024. The columns are five hours behind the times.
  static std::string table(const std::string& node_name, const std::string& node) {
    std::ostringstream text;
    text << "time," << node_name << "Year,month,day,pickup_hour,dow,sold_per_day,cycle\n";
    for (int hour = 0; hour < 240; ++hour) {
      text << Cadence{Clock::utc}.format((19'723 * 24 + hour + 5) * (microseconds_a_day / 24))
           << ',' << node << "2024,1," << hour / 24 + 1 << ',' << hour % 24 << ','
           << (hour / 24 + 1) % 7 << ',' << hour * hour % 11 << ',' << hour % 24 << '\n';
    }
    return text.str();
  }
};

TEST_F(CalendarColumns, NeedTheNameAndTheValues) {
  EXPECT_EQ(calendar_of(read_alone(table("id,", "a,"), {.node_column = "id"})),
            (Ids{"Year", "month", "day", "pickup_hour", "dow"}));
  EXPECT_EQ(calendar_of(read_alone(
                "date,id,day,holiday\n2024-01-01,a,7,1\n2024-01-02,a,5,0\n2024-01-03,a,6,0\n",
                {.node_column = "id"})),
            Ids{});
}

TEST_F(CalendarColumns, AreKnownBesideStepNumbersAndInLongerSteps) {
  EXPECT_EQ(calendar_of(read_alone("step,id,month,hour\n0,a,12,70\n1,a,1,80\n",
                                   {.time_column = "step", .node_column = "id"})),
            Ids{"month"});
  EXPECT_EQ(calendar_of(read_alone(table("id,", "a,"), {.node_column = "id", .step = "1d"})),
            (Ids{"Year", "month", "day", "dow"}));
}

TEST_F(CalendarColumns, AreNoMillimetresOrMiles) {
  const std::string table =
      "date,id,mm,mi\n2024-01-01,a,0.5,7\n2024-01-02,a,4,30\n2024-01-03,a,3,26\n";
  for (const Combine rule : {Combine::mean, Combine::sum}) {
    EXPECT_EQ(calendar_of(read_alone(table, {.node_column = "id", .step = "1d", .combine = rule})),
              Ids{});
  }
}

TEST_F(CalendarColumns, OfNewYorksWeatherAreLocalBesideTimesInUtc) {
  HALOGRAPH_NEEDS_REAL_DATA();
  EXPECT_EQ(calendar_of(read_signals(real_data("formats/nyc-weather.csv"),
                                     {.node_column = "origin"}, {}, notes)),
            (Ids{"year", "month", "day", "hour"}));
}

}  // namespace
}  // namespace halograph::test
