#include <thread>

#include "forecast/series.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

const float gap = std::nanf("");

class Stream : public OnDevices {
 protected:
  static TrainedModel trained(const Dataset& dataset, const std::string& name, bool carry = false,
                              const std::vector<std::string>& known = {}) {
    const ModelSettings settings{name,  8, 1,          {4, 3},
                                 carry, 1, {0.2, 0.8}, name == "default" ? 3 : 0};
    return train(dataset, {.model = settings, .epochs = 1, .job = {on()}, .known = known}).model;
  }

  static ForecasterOptions device() { return {on().devices, Precision::fp32}; }

  static void push(Forecaster& stream, const Dataset& dataset, std::int64_t first,
                   std::int64_t end) {
    const Sequence& series = dataset.sequences[0];
    const std::vector<float> all = series.readings.read_all();
    const std::int64_t cells = series.nodes() * series.readings.features();
    for (std::int64_t step = first; step < end; ++step) {
      const std::vector<float> readings(all.begin() + step * cells,
                                        all.begin() + (step + 1) * cells);
      if (std::all_of(readings.begin(), readings.end(), [](float x) { return std::isnan(x); }))
        continue;
      stream.push(dataset.cadence.advance(series.start, step), readings,
                  series.graphs.size() > 1 ? std::optional(series.graphs[step]) : std::nullopt);
    }
  }

  static Values expected(const TrainedModel& model, const Dataset& dataset, int steps) {
    return forecast(model, dataset, {steps}, {on()}).sequences[0].readings.read_all<double>();
  }

  /// Node 0 was last read long before the window, after a longer gap. Step 93 has no reading.
  static Dataset traffic_with_gaps() {
    Dataset dataset = simulate_traffic({.side = 3, .days = 1});
    std::vector<float> values = dataset.sequences[0].readings.read_all();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::size_t step = i / 9;
      if ((i % 9 == 0 && (step > 70 || (step > 20 && step < 60))) || step == 93) values[i] = gap;
    }
    dataset.sequences[0].readings = {96, 9, 1, values};
    return dataset;
  }

  const Folder folder;
};
HALOGRAPH_TEST_ON(Stream, "cpu", "gpu");

TEST_P(Stream, EqualsTheForecastOfTheWholeSeriesAlsoAfterASave) {
  for (const Dataset& dataset : {traffic_with_gaps(), changing_series(40, 20)}) {
    for (const std::string name : {"default", "gconv-lstm", "a3tgcn", "evolvegcn-h", "agcrn"}) {
      for (const bool carry : {false, true}) {
        const TrainedModel model = trained(dataset, name, carry);
        const std::int64_t end = dataset.sequences[0].steps();
        Forecaster first(model, device());
        push(first, dataset, 0, end - 2);
        std::ignore = first.forecast(7);
        first.save(folder / "state.h5");
        push(first, dataset, end - 2, end);
        const Forecast found = first.forecast(7);
        EXPECT_TRUE(agree(found.values, expected(model, dataset, 7))) << name << carry;
        EXPECT_EQ(found.times[0], dataset.cadence.advance(dataset.sequences[0].start, end));

        Forecaster second(model, device());
        second.load(folder / "state.h5");
        push(second, dataset, end - 2, end);
        EXPECT_TRUE(agree(second.forecast(7).values, found.values, 0)) << name << carry;
      }
    }
  }
}

TEST_P(Stream, TakesFeaturesKnownInAdvance) {
  std::vector<float> values = random_floats(60 * 3 * 2, 1);
  std::vector<float> known;
  for (std::size_t cell = 54 * 3 * 2; cell < values.size(); cell += 2) {
    values[cell] = gap;
    known.push_back(values[cell + 1]);
  }
  Dataset dataset = series_of(random_floats(60 * 3, 1), {random_graph(3, 4, 1)});
  dataset.features = {"sales", "price"};
  dataset.sequences[0].readings = {60, 3, 2, values};
  const TrainedModel model = trained(dataset, "default", false, {"price"});
  Forecaster stream(model, device());
  push(stream, dataset, 0, 54);
  EXPECT_TRUE(agree(stream.forecast(5, known).values, expected(model, dataset, 5)));
  EXPECT_TRUE(
      refuses([&] { std::ignore = stream.forecast(5); }, {"known in advance", "[6, 3, 1]"}));
}

TEST_P(Stream, ServesOtherNodesThanItWasTrainedOn) {
  const TrainedModel model = trained(independent_series(20), "dcrnn");
  EXPECT_TRUE(refuses([&] { Forecaster(model, device()); }, {"node_ids"}));
  const Dataset fresh = changing_series(6, 5);
  Forecaster stream(model, {on().devices, Precision::fp32, 1, fresh.sequences[0].node_ids});
  EXPECT_TRUE(refuses([&] { stream.push(0, random_floats(5, 1)); }, {"no graph"}));
  push(stream, fresh, 0, 6);
  EXPECT_TRUE(agree(stream.forecast().values, expected(model, fresh, 3)));
}

TEST_P(Stream, ABadPushOrFileChangesNothing) {
  const Dataset dataset = traffic_with_gaps();
  const TrainedModel model = trained(dataset, "dcrnn", true);
  Forecaster stream(model, device());
  push(stream, dataset, 0, 3);
  EXPECT_TRUE(refuses([&] { std::ignore = stream.forecast(); }, {"reads 4", "3 were pushed"}));
  const std::int64_t next = stream.next_time().value();
  const std::vector<float> fine(9, 50);
  EXPECT_TRUE(refuses([&] { stream.push(next, {1, 2}); }, {"[9, 1]", "2 value"}));
  EXPECT_TRUE(refuses([&] { stream.push(next, std::vector(9, INFINITY)); }, {"infinite"}));
  EXPECT_TRUE(refuses([&] { stream.push(next, fine, Snapshot(4, {})); }, {"4 nodes"}));
  for (const std::int64_t wrong : {next + 1, next - dataset.cadence.step, 2 * next})
    EXPECT_TRUE(refuses([&] { stream.push(wrong, fine); }, {"whole steps of 15min"}));
  Forecaster(trained(dataset, "tgcn", true), device()).save(folder / "other.h5");
  EXPECT_TRUE(refuses([&] { stream.load(folder / "other.h5"); }, {"other.h5", "another model"}));
  push(stream, dataset, 3, 96);
  EXPECT_TRUE(agree(stream.forecast().values, expected(model, dataset, 3)));
}

TEST_P(Stream, SeparateOnesRunOnSeparateThreads) {
  const Dataset dataset = changing_series(30, 9);
  const TrainedModel model = trained(dataset, "default", true);
  std::vector<Values> found(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (std::size_t i = 0; i < found.size(); ++i) {
      threads.emplace_back([&, i] {
        Forecaster stream(model, device());
        push(stream, dataset, 0, 30);
        stream.save(folder / std::to_string(i));
        found[i] = stream.forecast().values;
      });
    }
  }
  for (const Values& values : found) EXPECT_TRUE(agree(values, expected(model, dataset, 3)));
}

TEST_P(Stream, OneThatWasMovedFromSaysSo) {
  Forecaster first(trained(changing_series(30, 2), "dcrnn"), device());
  const Forecaster second = std::move(first);
  EXPECT_FALSE(second.ready());
  // NOLINTNEXTLINE(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_TRUE(refuses([&] { first.push(0, {1, 2}); }, {"moved from"}));
}

TEST_P(Stream, GivesNoNumberThatItDoesNotHave) {
  Forecaster stream(trained(changing_series(30, 2), "gconv-gru"), device());
  for (int step = 0; step < 4; ++step) stream.push(step, {gap, gap}, graph_of(2, {}));
  EXPECT_TRUE(refuses([&] { std::ignore = stream.forecast(); }, {"no reading"}));
  stream.push(4, {1, gap});
  const Forecast next = stream.forecast();
  EXPECT_TRUE(std::isfinite(next.at(2, 0, 2)));
  EXPECT_TRUE(std::isnan(next.at(2, 1, 2)));
  EXPECT_EQ(next.remarks.nodes(Lack::ended), std::vector{NodeId{1}});
  EXPECT_TRUE(refuses([&] { std::ignore = next.at(0, 2); }, {"2 node(s)"}));
  EXPECT_TRUE(refuses([&] { std::ignore = next.at(0, 0, 3); }, {"3 column(s)"}));
}

}  // namespace
}  // namespace halograph::test
