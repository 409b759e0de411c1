#include <mutex>

#include "forecast/series.hpp"

namespace halograph::test {
namespace {

class Windowing : public OnDevices {};
HALOGRAPH_TEST_ON(Windowing, "cpu", "gpu", "two_gpus");

/// Predicts the last reading plus `change`. With a change, the scaler must be fixed.
Predictor last_value_plus(const Windows& windows, double change) {
  return [&windows, change](const Batch& batch) {
    const double share = windows.channels().own_units ? 0 : 1;
    std::vector<Tensor> predictions;
    for (std::int64_t i = 0; i < std::ssize(batch.targets); ++i) {
      const Tensor last = slice_channels(batch.inputs.x(batch.step_of_target(i)), 0, 1) * share;
      predictions.push_back(concat_channels(std::vector(windows.outputs(), last)) +
                            change / windows.scaler().scale[0]);
    }
    return predictions;
  };
}

TEST_P(Windowing, InputsAndTargetsComeFromTheRightSteps) {
  // The training part is the first seven readings, whose observed ones have mean 2 and deviation 1.
  Dataset dataset = series_of({NAN, 1, 3, 1, NAN, NAN, 3, 50, NAN, 60}, {Snapshot(1, {})});
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day / 4};
  Dataset as_unions = dataset;
  as_unions.sequences[0].graphs.resize(10, Snapshot(1, {}));
  for (const Dataset& data : {dataset, as_unions}) {
    launch(on(), [&](Context& ctx) {
      const Windows windows(ctx, data, {2, 2, 1, false, {}, Scaler::standard(data)});
      std::vector<Values> rows;
      for (const Batch& batch : windows.in_order(Part::train)) {
        Values& row = rows.emplace_back();
        for (const Tensor& part :
             {slice_channels(batch.inputs.x(0), 0, 4), slice_channels(batch.inputs.x(1), 0, 4),
              batch.target().values * batch.target().mask, batch.target().mask}) {
          for (const double value : part.rows_to_vector()) row.push_back(value);
        }
      }
      ASSERT_EQ(rows.size(), 4);
      EXPECT_TRUE(agree(rows[0], {0, 0, 0, 1, -1, 1, 1, 0, 1, -1, 1, 1}));
      EXPECT_TRUE(agree(rows[3], {-1, 1, -1, 0, -1, 0, 0, 1, 0, 1, 0, 1}));
    });
  }
}

TEST_P(Windowing, ValuesAreMeasuredFromTheLastReadingInTheNodesUsualChange) {
  // Every change is 4, and the last window before the test part reads 104, 100 and a gap.
  const Dataset dataset =
      series_of({100, 104, 100, 104, 100, 104, 100, NAN, 112, 98}, {Snapshot(1, {})});
  launch(on(), [&](Context& ctx) {
    const Windows windows(ctx, dataset, {3, 2});
    EXPECT_EQ(windows.in_order(Part::test).size(), 1);
    for (const Batch& batch : windows.in_order(Part::test)) {
      EXPECT_TRUE(agree(slice_channels(batch.inputs.stacked(), 0, 2).rows_to_vector<double>(),
                        {std::asinh(1), 1, 0, 1, 0, 0}));
      EXPECT_TRUE(agree(batch.target().values.rows_to_vector<double>(), {3, -0.5}));
    }
  });
}

TEST_P(Windowing, AnEpochHoldsEachWindowOnceInANewOrder) {
  launch(on({1, 2}), [](Context& ctx) {
    const Dataset dataset = changing_series(50, 3);
    Windows windows(ctx, dataset, {3, 2, 4});
    const auto epoch = [&] {
      std::vector<Window> seen;
      for (const Batch& batch : windows.train())
        seen.insert(seen.end(), batch.plan.windows.begin(), batch.plan.windows.end());
      return seen;
    };
    const std::vector<Window> all = windows_in(dataset, Part::train, {3, 2});
    const std::vector<Window> first = epoch();
    EXPECT_TRUE(std::is_permutation(first.begin(), first.end(), all.begin(), all.end()));
    EXPECT_NE(first, all);
    EXPECT_NE(first, epoch());
  });
}

TEST_P(Windowing, CarriedStateNeverTrainsOnALaterPart) {
  std::vector<float> values(100, 1000);
  for (int step = 0; step < 70; ++step) values[step] = static_cast<float>(step % 2);
  launch(on(), [&](Context& ctx) {
    Windows windows(ctx, series_of(values, {Snapshot(1, {})}), {5, 3, 4, true});
    std::vector<bool> continues;
    for (const Batch& batch : windows.train()) {
      continues.push_back(batch.continues());
      for (const Target& target : batch.targets) {
        for (const float value : target.values.rows_to_vector()) EXPECT_LE(std::abs(value), 1);
      }
    }
    EXPECT_EQ(continues, (std::vector<bool>{false, true, true, true}));
  });
}

TEST_P(Windowing, ErrorsAreInTheDatasUnitsAndSkipWhatIsMissing) {
  // The one test window predicts (3, 55) for the targets (missing, 50).
  const Dataset dataset = series_of({7, 90, 20, 31, 5, 9, -2, 50, NAN, 50}, {Snapshot(2, {})});
  launch(on({2, 1}), [&](Context& ctx) {
    const Windows windows(ctx, dataset, {1, 1, 64, false, {}, Scaler::standard(dataset)});
    const Errors errors = windows.evaluate(Part::test, last_value_plus(windows, 5)).model.overall();
    EXPECT_NEAR(errors.mae().value_or(NAN), 5, 1e-4);
    EXPECT_NEAR(errors.mape().value_or(NAN), 10, 1e-4);
  });
}

TEST_P(Windowing, MeansAreOverTargetsForAnyBatchSizeOrGrid) {
  // The three test windows have the absolute errors {10}, {2, 2, 2} and {}.
  std::vector<float> values(36, 1);
  values.insert(values.end(), {11, NAN, NAN, 13, 3, -1, NAN, NAN, NAN});
  const Dataset dataset = series_of(values, {graph_of(3, {{0, 1, 1}})});
  for (const Grid grid : {Grid{1, 1}, Grid{2, 2}, Grid{1, 3}}) {
    for (const int batch_size : {1, 2, 64}) {
      const Outcome outcome = run(on(grid), [&](Context& ctx) {
        const Windows windows(ctx, dataset,
                              {2, 1, batch_size, batch_size == 2, {}, Scaler::standard(dataset)});
        const Evaluation scores = windows.evaluate(Part::test, last_value_plus(windows, 0));
        return Outcome{
            {"model", scores_of(scores.model)},
            {"baseline", scores_of(scores.baseline("last_value"))},
            {"loss", {windows.loss(Part::test, last_value_plus(windows, 0)).value_or(NAN)}}};
      });
      const Values expected = {4, std::sqrt(28)};
      EXPECT_TRUE(agree(outcome, {{"model", expected}, {"baseline", expected}, {"loss", {4}}}));
    }
  }
}

TEST_P(Windowing, NoObservedTargetIsUndefined) {
  launch(on(), [](Context& ctx) {
    const Windows windows(ctx, series_of({1, 2, 3, 4, NAN}, {Snapshot(1, {})}), {1, 1});
    const Errors errors = windows.evaluate(Part::test, last_value_plus(windows, 0)).model.overall();
    EXPECT_FALSE(errors.mae() || errors.rmse() || errors.mape());
    EXPECT_FALSE(windows.loss(Part::test, last_value_plus(windows, 0)));
  });
}

TEST_P(Windowing, ForecastsOfDifferentLengthsReturnCompleteAndInOrder) {
  const Dataset dataset = independent_series(5);
  const std::vector<int> steps = {1, 7, 0, 4, 2};
  for (const bool carry : {false, true}) {
    launch(on({2, 2}), [&](Context& ctx) {
      const Windows windows(ctx, dataset, {4, 2, 3, carry, {}, Scaler::standard(dataset)});
      const auto forecasts = windows.forecast(last_value_plus(windows, 10), steps);
      for (std::size_t i = 0; i < steps.size(); ++i) {
        const std::vector<float> past = dataset.sequences[i].readings.read_all();
        Values expected;
        for (int step = 0; step < steps[i]; ++step) {
          const int rounds = 1 + step / 2;
          for (const float last : std::span(past).last(dataset.sequences[i].nodes()))
            expected.push_back(last + 10.0 * rounds);
        }
        EXPECT_TRUE(agree(forecasts[i].values, expected)) << i;
      }
    });
  }
}

TEST_P(Windowing, ARankReadsOnlyItsNodesOfAStoredPartition) {
  Dataset dataset = changing_series(10, 6);
  Sequence& sequence = dataset.sequences[0];
  sequence.partition = Partition(sequence.graphs, 2, {1, 0, 0, 0, 0, 1});
  std::mutex mutex;
  std::set<std::vector<NodeId>> reads;
  sequence.readings = {10, 6, 1, [&, all = sequence.readings](std::span<const NodeId> nodes) {
                         std::vector<NodeId> sorted(nodes.begin(), nodes.end());
                         std::sort(sorted.begin(), sorted.end());
                         const std::lock_guard lock(mutex);
                         if (!sorted.empty()) reads.insert(sorted);
                         return all.read(nodes);
                       }};
  launch(on({2, 1}), [&](Context& ctx) {
    EXPECT_EQ(Windows(ctx, dataset, {2, 1}).nodes(), 4 - 2 * ctx.shard());
  });
  EXPECT_EQ(reads, (std::set<std::vector<NodeId>>{{NodeId{0}, NodeId{5}},
                                                  {NodeId{1}, NodeId{2}, NodeId{3}, NodeId{4}}}));
}

}  // namespace
}  // namespace halograph::test
