#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class FoundSeasons : public OnDevices {
 protected:
  /// A random walk for each node, plus `pattern(step)`.
  static Dataset walks(int steps, const std::function<double(int)>& pattern, bool dated = false) {
    const Values moves = random_values(std::int64_t{4} * steps, 8);
    Values levels(4);
    Dataset dataset = waves({[&](int step, int node, double /*value*/) {
                              return (levels[node] += moves[step * 4 + node] / 4) + pattern(step);
                            }},
                            steps);
    if (dated) dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day / 8};
    return dataset;
  }

  static TrainedModel trained(const Dataset& dataset, const std::vector<int>& season = {}) {
    TrainOptions options = brief("default", on(), 1);
    options.job.batch_size = 64;
    options.model.season = season;
    return train(dataset, options).model;
  }

  const Values shape = random_values(56, 1);
};
HALOGRAPH_TEST_ON(FoundSeasons, "cpu", "gpu");

TEST_P(FoundSeasons, UndatedDataShowsThemOnlyBeforeItsTestPart) {
  const Dataset seasonal = walks(400, [&](int step) { return 3 * shape[step % 23]; });
  const TrainedModel model = trained(seasonal);
  EXPECT_EQ(model.settings.extra.lags, std::vector{23});
  EXPECT_NO_THROW(std::ignore = evaluate(model, seasonal, {on()}).baseline("seasonal_naive"));
  EXPECT_TRUE(trained(seasonal, {0}).settings.extra.lags.empty());
  Dataset whole = seasonal;
  whole.split = {1, 0};
  EXPECT_EQ(trained(whole).settings.extra.lags, std::vector{23});
  const Dataset outage =
      walks(400, [&](int step) { return step >= 240 && step < 325 ? NAN : 3 * shape[step % 23]; });
  EXPECT_EQ(trained(outage).settings.extra.lags, std::vector{23});
  const Dataset late = walks(400, [&](int step) { return step < 320 ? 0 : 3 * shape[step % 23]; });
  EXPECT_TRUE(trained(late).settings.extra.lags.empty());
}

TEST_P(FoundSeasons, TheWeekdayIsShownOnlyWhereWeeksRepeat) {
  const Folder folder;
  const ExtraInputs weekly = trained(walks(
                                         320, [&](int step) { return 3 * shape[step % 56]; }, true))
                                 .settings.extra;
  EXPECT_EQ(weekly.lags, (std::vector{8, 56}));
  EXPECT_TRUE(weekly.weekday);

  Dataset daily = walks(
      320, [&](int step) { return 3 * shape[step % 8]; }, true);
  save_model(trained(daily), folder / "model.h5");
  TrainedModel model = load_model(folder / "model.h5");
  // The historical average keeps weekdays apart, whatever the networks are shown.
  model.scaler.rules.reset();
  const Values expected = values_of(forecast(model, daily, {}, {on()}));
  daily.sequences[0].start += microseconds_a_day;
  EXPECT_EQ(values_of(forecast(model, daily, {}, {on()})), expected);
  Forecaster stream(model, {on().devices, Precision::fp32});
  push_all(stream, daily);
  EXPECT_TRUE(agree(stream.forecast().values, expected));
}

TEST_P(FoundSeasons, LagsKeepToTheClocksWhenTheyChange) {
  constexpr std::int64_t hour = microseconds_a_day / 24;
  constexpr int horizon = 24;
  const Cadence paris{Clock::utc, Spacing::fixed, hour, "Europe/Paris"};
  // The clocks go forward on the first of these days, and back on the second.
  for (const std::int64_t day : {19'813, 20'023}) {
    const std::int64_t start = (day * 24 - 420) * hour;
    Dataset dataset = waves({[&](int step, int /*node*/, double /*value*/) {
                              return shape[paris.on_the_wall(start + step * hour) / hour % 24];
                            }},
                            500);
    dataset.cadence = paris;
    dataset.sequences[0].start = start;
    for (const Residence residence : {Residence::device, Residence::file}) {
      launch(on(), [&](Context& ctx) {
        const Windows windows(ctx, dataset,
                              {.window = 4,
                               .horizon = horizon,
                               .ahead = true,
                               .residence = residence,
                               .extra = {.lags = {24}}});
        const Channels channels = windows.channels();
        for (const Batch& batch : windows.in_order(Part::test)) {
          Values expected = batch.target().values.rows_to_vector<double>();
          for (double& value : expected) value = 3 * std::asinh(value / 3);
          for (const std::int64_t block : {0, 1}) {
            const std::int64_t first =
                channels.ahead_lags() + block * channels.lag_block() + Channels::lag_lead;
            EXPECT_TRUE(agree(
                slice_channels(batch.ahead[0], first, horizon).rows_to_vector<double>(), expected));
          }
        }
      });
    }
  }
}

TEST_P(FoundSeasons, AnaloguesFollowTheSeasonsThatWereLikeThePresent) {
  constexpr int season = 20;
  constexpr int horizon = 4;
  // Every fourth season has the other shape, so neither the latest nor the median is like it.
  const Dataset dataset = waves({[&](int step, int node, double /*value*/) {
                                  const int way = step / season % 4 == 3 ? -1 : 1;
                                  return way * (1 + node) * shape[step % season];
                                }},
                                400);
  launch(on(), [&](Context& ctx) {
    const Windows windows(ctx, dataset,
                          {.window = 4,
                           .horizon = horizon,
                           .batch_size = 1,
                           .ahead = true,
                           .extra = {.lags = {season, 3 * season}}});
    const Channels channels = windows.channels();
    int checked = 0;
    for (const Batch& batch : windows.in_order(Part::test)) {
      const int origin = batch.plan.windows[0].origin();
      if (origin % season < 12 || origin % season > season - horizon) continue;
      ++checked;
      const Values truth = batch.target().values.rows_to_vector<double>();
      const Values found =
          slice_channels(batch.ahead[0], channels.ahead_analogues() + Channels::lag_lead, horizon)
              .rows_to_vector<double>();
      for (std::size_t i = 0; i < truth.size(); ++i)
        EXPECT_NEAR(3 * std::sinh(found[i] / 3), truth[i], 0.2) << origin;
    }
    EXPECT_EQ(checked, 20);
  });
}

TEST_P(FoundSeasons, AShortTableIsStillForecastAndIsToldOf) {
  const Dataset dataset = waves({unchanged});
  const TrainedModel model = train(dataset, brief("default", on())).model;
  ASSERT_EQ(model.settings.extra.lags, std::vector{10});
  std::string told;
  const Values next = values_of(
      forecast(model, dataset, {},
               {.launch = on(), .tell = [&](const std::string& text) { told += text; }}, 7));
  const Values all = values_of(dataset);
  double error = 0;
  double of_last_value = 0;
  for (std::size_t i = 0; i < next.size(); ++i) {
    error += std::abs(next[i] - all[28 + i]);
    of_last_value += std::abs(all[24 + i % 4] - all[28 + i]);
  }
  EXPECT_LT(error, 0.5 * of_last_value);
  EXPECT_TRUE(mentions(told, {"seasons of 10 steps", "only 7"}));
}

}  // namespace
}  // namespace halograph::test
