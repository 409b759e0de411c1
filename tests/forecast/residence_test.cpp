#include <atomic>
#include <bit>
#include <random>

#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class Residing : public OnDevices {};
HALOGRAPH_TEST_ON(Residing, "cpu", "gpu");

/// Every kind of reading whose meaning depends on the past, each on a node of its own.
Dataset messy(int steps, int nodes = 10) {
  std::mt19937 random(3);
  std::vector<float> values;
  for (int step = 0; step < steps; ++step) {
    for (int node = 0; node < nodes; ++node) {
      const double noise = static_cast<double>(random() % 1000) / 1000;
      const bool late = step > steps * 3 / 4;
      const double usual = 5 + 3 * std::sin(step / 3.0 + node) + noise;
      const std::array<double, 10> kinds = {random() % 3 == 0 ? NAN : usual,
                                            step % 90 > 40 ? NAN : usual,
                                            step % 37 == 0 ? 300 : (step % 37 < 9 ? NAN : usual),
                                            step % 70 > 45 ? -9999 : usual,
                                            late ? 200 + step + usual : usual,
                                            step == steps * 3 / 4 ? -1 : std::max(usual - 5, 0.0),
                                            step == steps * 3 / 4 ? 1.5 : std::min(usual / 6, 1.0),
                                            late ? usual : NAN,
                                            late && step % 20 == 0 ? step : 7.0,
                                            step % 100 == 99 || step == steps * 3 / 4 ? 60 : usual};
      values.push_back(static_cast<float>(kinds.at(node % kinds.size())));
    }
  }
  Dataset dataset = series_of(values, {random_graph(nodes, 2 * nodes, 1)});
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day / 4};
  return dataset;
}

/// Counts the readings that are asked for.
struct Watch {
  std::atomic<std::int64_t> total = 0;
  std::atomic<std::int64_t> largest = 0;

  Dataset of(Dataset dataset) {
    Readings& readings = dataset.sequences[0].readings;
    const auto read = [this, all = readings](std::span<const NodeId> nodes, Range steps) {
      const std::int64_t count = std::ssize(nodes) * steps.size() * all.features();
      total += count;
      for (std::int64_t seen = largest; seen < count;) largest.compare_exchange_weak(seen, count);
      return all.read_stored(nodes, steps);
    };
    readings = {readings.steps(), readings.nodes(), readings.features(), read};
    return dataset;
  }
};

/// A few units up or down, so that forecasts meet the bounds.
Predictor swinging(const Windows& windows) {
  return [&windows](const Batch& batch) {
    std::vector<Tensor> predictions;
    for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
      const Tensor level = slice_channels(batch.inputs.x(batch.step_of_target(i)),
                                          windows.channels().first_level(), 1);
      predictions.push_back(concat_channels(std::vector(windows.outputs(), level * 3)));
    }
    return predictions;
  };
}

/// All that this rank's batches hold, and the scores.
std::vector<std::uint64_t> bits_of(const Windows& windows) {
  std::vector<std::uint64_t> bits;
  const auto add = [&](const Values& values) {
    EXPECT_TRUE(all_finite({{"values", values}}));
    for (const double value : values) bits.push_back(std::bit_cast<std::uint64_t>(value));
  };
  for (const bool training : {true, false}) {
    for (const Batch& batch : training ? windows.train(1) : windows.in_order(Part::test)) {
      for (std::int64_t step = 0; step < batch.inputs.size(); ++step)
        add(batch.inputs.x(step).rows_to_vector<double>());
      const Predictions predictions = swinging(windows)(batch);
      for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
        for (const Tensor& part :
             {batch.targets[i].values, batch.targets[i].mask, batch.weights[i], batch.ahead[i]})
          add(part.rows_to_vector<double>());
      }
      if (batch.rules.values.defined()) add(batch.rules.values.rows_to_vector<double>());
      add(windows.in_data_units(batch, predictions.back(), std::ssize(predictions) - 1));
    }
  }
  const Evaluation scores = windows.evaluate(Part::test, swinging(windows));
  add(scores_of(scores.model));
  for (const Baseline& baseline : scores.baselines) add(scores_of(baseline.scores));
  add(shown(windows.forecast(swinging(windows), {})[0].values, 0.5));
  return bits;
}

TEST_P(Residing, BatchesAndScoresHaveTheSameBitsWhereverTheSeriesStays) {
  Dataset changing = messy(120);
  changing.sequences[0].graphs = changing_series(120, 10).sequences[0].graphs;
  Dataset several = messy(60, 4);
  several.independent = true;
  several.sequences.resize(5, Sequence(several.sequences[0]));
  for (const Dataset& dataset : {messy(400), changing, several}) {
    for (const bool carry : {false, true}) {
      launch(on(carry ? Grid{1, 1} : Grid{2, 2}), [&](Context& ctx) {
        Windows::Options options{.window = 5, .horizon = 3, .batch_size = 32, .ahead = true};
        options.carry_state = carry;
        options.rules = !carry;
        const auto resident = bits_of(Windows(ctx, dataset, options));
        options.residence = Residence::host;
        EXPECT_TRUE(bits_of(Windows(ctx, dataset, options)) == resident);
        options.residence = Residence::file;
        for (const std::size_t buffer : {1 << 20, 1 << 13, 1}) {
          options.buffer_bytes = buffer;
          EXPECT_TRUE(bits_of(Windows(ctx, dataset, options)) == resident) << buffer;
        }
      });
    }
  }
}

TEST_P(Residing, ScoresDoNotDependOnTheThreads) {
  const Dataset dataset = messy(60, 700);
  const auto scores = [&](int threads) {
    LaunchOptions options = on();
    options.threads = threads;
    return run(options, [&](Context& ctx) {
      const Windows windows(ctx, dataset, {4, 6});
      const Evaluation found = windows.evaluate(Part::train, swinging(windows));
      return Outcome{{"model", scores_of(found.model)},
                     {"average", scores_of(found.baseline("historical_average"))}};
    });
  };
  EXPECT_TRUE(agree(scores(3), scores(1), 0));
}

TEST(Streaming, ASeriesOfManyTimesTheLimitTrainsToTheSameBits) {
  constexpr int features = 40;
  constexpr int steps = 12'000;
  Dataset whole = series_of(std::vector<float>(4), {random_graph(4, 6, 1)});
  whole.features.clear();
  for (int k = 0; k < features; ++k) whole.features.push_back("f" + std::to_string(k));
  whole.sequences[0].readings = {steps, 4, features, random_floats(steps * 4 * features, 1)};
  const Folder folder;
  save_dataset(whole, folder / "data.h5");
  const Dataset dataset = load_dataset(folder / "data.h5");
  std::string told;
  TrainOptions options{.model = {.name = "dcrnn", .hidden = 2, .hops = 1, .size = {1, 1}},
                       .epochs = 1,
                       .job = {.launch = {.devices = "cpu"},
                               .batch_size = 8,
                               .tell = [&](auto& text) { told += text; }},
                       .targets = {"f0"}};
  const TrainedModel resident = train(dataset, options).model;
  EXPECT_FALSE(mentions(told, {"fetched"}));

  const std::size_t limit = steps * 4 * features * sizeof(float) / 5;
  options.job.launch.memory_limit = limit;
  const Training streamed = train(dataset, options);
  EXPECT_TRUE(mentions(told, {"stays in its file"}));
  EXPECT_LE(streamed.ranks[0].peak_bytes, limit / 4);
  for (std::size_t i = 0; i < resident.weights.size(); ++i)
    EXPECT_EQ(streamed.model.weights[i].values, resident.weights[i].values);

  const Values expected = scores_of(evaluate(resident, dataset, {{.devices = "cpu"}, {}, 8}).model);
  EXPECT_TRUE(agree(scores_of(evaluate(resident, dataset, options.job).model), expected, 0));
}

TEST(Streaming, ARunOfSnapshotsIsReadForEachBatchAndNotKept) {
  Dataset whole = changing_series(400, 40);
  for (int step = 0; step < 400; ++step)
    whole.sequences[0].graphs[step] = random_graph(40, 900, step);
  const Folder folder;
  save_dataset(whole, folder / "data.h5");
  Dataset dataset = load_dataset(folder / "data.h5");
  struct Counted : Snapshots::Source {
    explicit Counted(Snapshots all) : graphs(std::move(all)) {}
    [[nodiscard]] SnapshotSize size_of(std::size_t index) const override {
      return graphs.size_of(index);
    }
    [[nodiscard]] Snapshot read(std::size_t index) const override {
      ++reads;
      return graphs.read(index);
    }
    Snapshots graphs;
    mutable std::atomic<int> reads = 0;
  };
  const auto counted = std::make_shared<Counted>(dataset.sequences[0].graphs);
  dataset.sequences[0].graphs = {counted, 400};
  std::string told;
  TrainOptions options{.model = {.name = "dcrnn", .hidden = 2, .hops = 1, .size = {2, 1}},
                       .epochs = 1,
                       .job = {.launch = {.devices = "cpu,cpu", .shards = 2}, .batch_size = 2}};
  const TrainedModel resident = train(whole, options).model;
  options.job.launch.memory_limit = 2 << 20;
  options.job.tell = [&](const std::string& text) { told += text; };
  EXPECT_EQ(train(dataset, options).model.weights, resident.weights);
  EXPECT_TRUE(mentions(told, {"stays in its file"}));
  counted->reads = 0;
  std::ignore = dataset.sequences[0].graphs.all();
  EXPECT_EQ(counted->reads, 400);
}

TEST_P(Residing, ASeriesInItsFileIsReadInPiecesThatFitTheBuffer) {
  Watch watch;
  launch(on(), [&](Context& ctx) {
    const Windows windows(
        ctx, watch.of(waves({unchanged}, 20'000)),
        {.window = 4, .horizon = 2, .residence = Residence::file, .buffer_bytes = 200'000});
    std::ignore = windows.evaluate(Part::validation, swinging(windows));
    EXPECT_LE(watch.largest * sizeof(float), 100'000);
    watch.total = 0;
    std::ignore = windows.loss(Part::validation, swinging(windows));
    // The windows of a batch share their steps.
    EXPECT_LE(watch.total, windows.origins(Part::validation) * 4 * 2);
  });
}

TEST_P(Residing, AForecastOfOrdinaryReadingsReadsOnlyTheirEnd) {
  for (const bool known : {false, true}) {
    const Edit sales = [&](int step, int, double value) {
      return known && step >= 1994 ? NAN : value;
    };
    Dataset dataset = waves({sales, unchanged}, 2000);
    dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
    TrainOptions options = brief("dcrnn", on(), 1);
    options.job.batch_size = 256;
    if (known) options.known = {"b"};
    const TrainedModel model = train(dataset, options).model;
    Watch watch;
    EXPECT_TRUE(all_finite({{"", values_of(forecast(model, watch.of(dataset), {6}, {on()}))}}));
    EXPECT_LE(watch.total, 30 * 4 * 2);
  }
}

TEST_P(Residing, AForecastFromTheEndEqualsAStreamOfAllReadings) {
  const Dataset dataset = messy(300);
  TrainOptions options = brief("dcrnn", on(), 1);
  options.model.quantiles = {0.1, 0.9};
  const TrainedModel model = train(dataset, options).model;
  Forecaster stream(model, {on().devices, Precision::fp32});
  const Values all = values_of(dataset);
  for (int end = 1; end <= 300; ++end) {
    stream.push((end - 1) * dataset.cadence.step,
                Values(&all[end * 10 - 10], &all[end * 10 - 1] + 1));
    if (end < 230 || end % 5 != 0) continue;
    Dataset past = dataset;
    past.sequences[0].readings = {end, 10, 1, Reals(Values(all.begin(), all.begin() + end * 10))};
    const Dataset found = forecast(model, past, {7}, {on(end % 2 == 0 ? Grid{2, 1} : Grid{1, 1})});
    EXPECT_TRUE(agree(shown(values_of(found), 0.75), shown(stream.forecast(7).values, 0.75)))
        << end;
  }
}

TEST_P(Residing, ATraceHoldsTheForecastsThatWereScored) {
  launch(on({2, 2}), [](Context& ctx) {
    const Windows windows(ctx, messy(100), {4, 1, 6});
    const Evaluation found = windows.evaluate(Part::test, swinging(windows), Detail::by_node);
    ASSERT_EQ(found.features[0].traces.size(), 4);
    for (const Trace& trace : found.features[0].traces) {
      Errors errors;
      for (std::size_t i = 0; i < trace.truth.size(); ++i) {
        if (!std::isnan(trace.truth[i])) errors.add(trace.nearest[i], trace.truth[i]);
      }
      EXPECT_EQ(errors.count, trace.of.count);
      EXPECT_TRUE(agree(Values{errors.mae().value_or(NAN)}, {trace.of.mae}));
    }
  });
}

TEST_P(Residing, SmallSequencesLeaveNothingOnTheDevice) {
  const auto held = [](int count) {
    std::size_t bytes = 0;
    launch(on(), [&](Context& ctx) {
      const Windows windows(ctx, independent_series(count), {4, 2, 16});
      const DcrnnCell cell(ctx, {.inputs = windows.inputs(), .hidden = 2});
      for (const Batch& batch : windows.train(0)) std::ignore = cell.unroll(batch.inputs);
      bytes = ctx.memory().live;
    });
    return bytes;
  };
  EXPECT_EQ(held(300), held(30));
}

TEST_P(Residing, EdgeFeaturesReachTheBatches) {
  Dataset dataset = changing_series(30, 5);
  for (int step = 0; step < 30; ++step) {
    const std::vector<Edge> edges = {{NodeId{step % 5}, NodeId{1}}, {NodeId{0}, NodeId{4}}};
    dataset.sequences[0].graphs[step] = Snapshot(5, edges, {1, {1.0F * step, 100}});
  }
  for (const Residence residence : {Residence::device, Residence::file}) {
    for (const std::optional<double> idle : {std::optional<double>(), std::optional(0.0)}) {
      launch(on({2, 1}), [&](Context& ctx) {
        const Windows windows(
            ctx, dataset,
            {.window = 2, .horizon = 1, .batch_size = 3, .idle = idle, .residence = residence});
        for (const Batch& batch : windows.train(0)) {
          double expected = 0;
          for (const Window& window : batch.plan.windows) expected += window.origin() - 1 + 100;
          EXPECT_EQ(sum(batch.inputs.graph(1).edge_features()).item(), expected);
        }
      });
    }
  }
}

}  // namespace
}  // namespace halograph::test
