#include <numeric>
#include <random>

#include "forecast/waves.hpp"
#include "support/files.hpp"

namespace halograph::test {
namespace {

class Churn : public OnDevices {};
HALOGRAPH_TEST_ON(Churn, "cpu", "gpu");

/// Two new nodes a day, which stay for about three. Node 0 is there on most days, and node 1 on
/// every 19th. None is there on days 50 to 56. Each day has its own edges among those there.
Dataset visitors(int days, double idle, bool faults = false) {
  const int nodes = 2 * days + 8;
  std::mt19937 random(5);
  ListedReadings lists;
  std::vector<float> values;
  std::vector<Snapshot> graphs;
  for (int day = 0; day < days; ++day) {
    std::vector<NodeId> there;
    for (const int node : {0, 1, 2 * day + 2, 2 * day + 3, 2 * day + 4, 2 * day + 5, 2 * day + 7}) {
      if ((day < 50 || day > 56) && (node == 1 ? day % 19 == 0 : random() % 5 > 0))
        there.push_back(NodeId{node});
    }
    std::vector<Edge> edges;
    for (const NodeId node : there) {
      edges.push_back({node, there[random() % there.size()]});
      const std::array<float, 3> odd = {NAN, 9999, 400};
      const bool fails = faults && node == NodeId{0} && day % 7 == 0;
      values.push_back(fails ? odd.at(day % 3) : static_cast<float>(1 + random() % 5));
      values.push_back(static_cast<float>(1 + random() % 3));
    }
    lists.nodes.insert(lists.nodes.end(), there.begin(), there.end());
    lists.offsets.push_back(std::ssize(lists.nodes));
    graphs.emplace_back(nodes, edges);
  }
  lists.values = values;
  Dataset dataset = series_of(std::vector<float>(nodes), graphs);
  dataset.features = {"in", "out"};
  dataset.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
  dataset.sequences[0].readings = Readings::from_lists(nodes, 2, lists, idle);
  return dataset;
}

/// The nodes with another value than `idle` in some of the steps.
std::vector<NodeId> active_in(const Dataset& dataset, Range steps, double idle) {
  const Values box = reals_as<double>(dataset.sequences[0].readings.read_steps(steps));
  std::set<NodeId> found;
  for (std::int64_t i = 0; i < std::ssize(box); ++i) {
    if (std::isnan(idle) ? !std::isnan(box[i]) : box[i] != idle)
      found.insert(NodeId{static_cast<int>(i / 2 % dataset.nodes())});
  }
  return {found.begin(), found.end()};
}

Predictor no_change(const Windows& windows, int quantiles = 0) {
  return [&windows, quantiles](const Batch& batch) {
    const Tensor last = slice_channels(batch.inputs.x(batch.inputs.size() - 1), 0, 2);
    return std::vector{concat_channels(std::vector((1 + quantiles) * windows.outputs() / 2, last))};
  };
}

TEST_P(Churn, AWindowHoldsTheNodesOfItsInputStepsAsAWindowOfAllWould) {
  for (const double idle : {0.0, double{NAN}}) {
    const Dataset dataset = visitors(90, idle, true);
    launch(on(), [&](Context& ctx) {
      const Windows some(ctx, dataset, {.window = 4, .horizon = 2, .batch_size = 1, .idle = idle});
      const Windows all(ctx, dataset, {4, 2, 1, false, {}, some.scaler()});
      const auto rows_of = [](const Windows& windows, const Batch& batch) {
        std::map<NodeId, Values> rows;
        const std::vector<NodeId> nodes = windows.nodes_in(batch, 0);
        for (const Tensor& part :
             {batch.inputs.x(0), batch.inputs.x(3), batch.target().values, batch.target().mask}) {
          const Values values = part.rows_to_vector<double>();
          for (std::size_t i = 0; i < values.size(); ++i)
            rows[nodes[i / part.dim(2)]].push_back(values[i]);
        }
        return rows;
      };
      std::map<int, std::map<NodeId, Values>> expected;
      for (const Batch& batch : all.in_order(Part::train)) {
        const Window window = batch.plan.windows[0];
        auto rows = rows_of(all, batch);
        for (const NodeId node : active_in(dataset, {window.first, window.origin()}, idle))
          expected[window.first][node] = rows.at(node);
      }
      std::map<int, std::map<NodeId, Values>> found;
      for (const Batch& batch : some.in_order(Part::train))
        found[batch.plan.windows[0].first] = rows_of(some, batch);
      EXPECT_EQ(found.size(), 54);
      EXPECT_TRUE(found == expected);
    });
  }
}

/// A model that forecasts no change does what stands in for it at idle nodes.
TEST_P(Churn, EveryTargetIsScoredAsIfAllNodesWereInEveryWindow) {
  for (const double idle : {0.0, double{NAN}}) {
    for (const bool dated : {true, false}) {
      Dataset dataset = visitors(70, idle, true);
      if (!dated) dataset.cadence = Cadence();
      const auto scores = [&](Grid grid, std::optional<double> mode) {
        return run(on(grid), [&](Context& ctx) {
          Windows::Options options{.window = 3, .horizon = 9, .batch_size = 5, .quantiles = {0.3}};
          options.scaler = Scaler{{0.5, 0.25}, {0.5, 1}};
          options.idle = mode;
          if (!dated) options.bounds = Extent{0.25, 4};
          const Windows windows(ctx, dataset, options);
          Outcome outcome;
          for (const Part part : {Part::train, Part::test}) {
            const Evaluation found = windows.evaluate(part, no_change(windows, 1), Detail::by_node);
            const std::string name = name_of(part);
            outcome[name] = scores_of(found.model);
            for (const Baseline& rule : found.baselines) {
              outcome[name + rule.name] = scores_of(rule.scores);
              outcome[name + " mape"].push_back(rule.scores.overall().mape().value_or(NAN));
            }
            outcome[name + " counts"] = {1.0 * found.model.overall().count,
                                         1.0 * found.quantiles[0].below};
            outcome[name + " left out"] = {1.0 * found.left_out};
            outcome[name + " pinball"] = {found.quantiles[0].pinball};
            for (const NodeScore& node : found.features[0].nodes)
              outcome[name + " nodes"].push_back(node.mae);
            outcome[name + " trace"] = shown(found.features[0].traces.at(2).furthest, 0.25);
          }
          return outcome;
        });
      };
      const Outcome expected = scores({1, 1}, std::nullopt);
      for (const Grid grid : {Grid{1, 1}, Grid{2, 2}})
        EXPECT_TRUE(agree(scores(grid, idle), expected)) << idle << dated;
    }
  }
}

TEST_P(Churn, TheShownLossCountsTheTargetsThatAreScored) {
  for (const double idle : {0.0, double{NAN}}) {
    launch(on({2, 1}), [&](Context& ctx) {
      Windows::Options options{.window = 3, .horizon = 2, .batch_size = 5, .idle = idle};
      options.scaler = Scaler{{0.5, 0.25}, {2, 2}};
      const Windows windows(ctx, visitors(70, idle), options);
      const Evaluation scores = windows.evaluate(Part::test, no_change(windows));
      const Windows::Loss loss = windows.losses(Part::test, no_change(windows)).value();
      EXPECT_NEAR(2 * loss.plain, scores.model.overall().mae().value_or(NAN), 1e-5);
      EXPECT_EQ(scores.unlearned, 0);
    });
  }
}

TEST_P(Churn, AForecastOfZerosOnlyTiesWithTheRestingValue) {
  launch(on({2, 1}), [&](Context& ctx) {
    const Dataset dataset = visitors(70, 0);
    const Windows windows(ctx, dataset,
                          {.window = 3, .horizon = 1, .bounds = Extent{0, 9}, .idle = 0});
    const Evaluation scores = windows.evaluate(Part::test, [](const Batch& batch) {
      return std::vector{0 * batch.target().values - 1000};
    });
    const Values truth = reals_as<double>(
        dataset.sequences[0].readings.read_steps(steps_in(dataset, 0, Part::test)));
    const Errors rule = scores.baseline("resting_value").overall();
    EXPECT_EQ(rule.count, std::ssize(truth));
    EXPECT_EQ(rule.absolute, std::accumulate(truth.begin(), truth.end(), 0.0));
    EXPECT_EQ(scores.model.overall().absolute, rule.absolute);
    EXPECT_EQ(scores.verdict().find("beats"), std::string::npos);
  });
}

TEST_P(Churn, OnlyATableThatMostlyHasOneValueGetsThatAsABaseline) {
  for (const int every : {1, 10}) {
    std::vector<float> values(200 * 4, 7);
    for (int i = 0; i < 200 * 4; ++i) {
      if (i / 4 % every == 0) values[i] += static_cast<float>(1 + i % 5);
    }
    launch(on(), [&](Context& ctx) {
      const Windows windows(ctx, series_of(values, {Snapshot(4, {})}), {.window = 3, .horizon = 1});
      const Evaluation scores = windows.evaluate(
          Part::test, [](const Batch& batch) { return std::vector{batch.target().values}; });
      ASSERT_EQ(scores.baselines.back().name == "resting_value", every == 10);
      if (every == 1) return;
      EXPECT_EQ(scores.baselines.back().scores.overall().absolute,
                std::accumulate(values.begin() + 160 * 4, values.end(), -7.0 * 40 * 4));
    });
  }
}

TEST_P(Churn, AnyGridAndAStreamGiveOneRanksResults) {
  const Folder folder;
  for (const double idle : {0.0, double{NAN}}) {
    Dataset dataset = visitors(70, idle);
    // On one graph the default model would learn about each node, if all were in every window.
    if (std::isnan(idle)) dataset.sequences[0].graphs = {random_graph(148, 2000, 1)};
    // Its rules reach further back than its window, to nodes that it must not read.
    TrainOptions options = brief("default", on(), 1);
    options.model.quantiles = {0.2};
    save_model(train(dataset, options).model, folder / "model.h5");
    const TrainedModel model = load_model(folder / "model.h5");
    EXPECT_EQ(std::to_string(model.settings.idle.value()), std::to_string(idle));
    // Without readings of 0, only the nodes of the last days have forecasts.
    const double given = idle == 0 ? 1 : 0.05;
    const auto results = [&](const TrainedModel& trained, Grid grid) {
      return Outcome{
          {"scores", scores_of(evaluate(trained, dataset, {on(grid)}).model)},
          {"forecast", shown(values_of(forecast(trained, dataset, {7}, {on(grid)})), given)}};
    };
    const Outcome expected = results(model, {1, 1});
    EXPECT_TRUE(agree(results(model, {3, 1}), expected));
    options.job.launch = on({2, 2});
    EXPECT_TRUE(agree(results(train(dataset, options).model, {2, 2}), expected, 1e-3));

    Forecaster stream(model, {on().devices, Precision::fp32});
    const Sequence& series = dataset.sequences[0];
    for (int day = 0; day < 70; ++day) {
      stream.push(day * microseconds_a_day,
                  reals_as<double>(series.readings.read_steps({day, day + 1})),
                  series.graphs[day % series.graphs.size()]);
      // With no node there, the model has nothing to read.
      if (day == 56 && idle == 0) {
        EXPECT_EQ(stream.forecast().values, Values(3 * 148 * 4));
      }
    }
    EXPECT_TRUE(agree(shown(stream.forecast(7).values, given), expected.at("forecast")));
  }
}

TEST(FewNodesOfALargeGraph, KeepTheirEdgesAndFeaturesInTheGivenOrder) {
  std::vector<Edge> edges;
  EdgeFeatures features{1};
  for (int i = 0; i < 1000; ++i) {
    edges.push_back({NodeId{i * 7 % 10}, NodeId{i * 13 % 23}});
    features.values.push_back(static_cast<float>(i));
  }
  std::vector<float> expected;
  for (int i = 0; i < 1000; ++i) {
    const auto listed = [](NodeId node) { return node == NodeId{2} || node == NodeId{9}; };
    if (listed(edges[i].source) && listed(edges[i].target)) expected.push_back(features.values[i]);
  }
  const Snapshot cut = Snapshot(23, edges, features).cut_to(std::vector{NodeId{2}, NodeId{9}});
  EXPECT_GT(expected.size(), 10);
  EXPECT_EQ(cut.given_features().values, expected);
}

TEST_P(Churn, MemoryFollowsTheActiveNodes) {
  const auto trained = [](int days) { return train(visitors(days, 0), brief("default", on(), 1)); };
  const Training few = trained(60);
  const Training many = trained(600);
  EXPECT_LE(many.ranks[0].peak_bytes, few.ranks[0].peak_bytes * 5 / 4);
  EXPECT_LE(many.ranks[0].peak_bytes, many.estimated_bytes);
  EXPECT_LE(many.estimated_bytes, few.estimated_bytes * 5 / 4);
  EXPECT_EQ(many.model.parameter_count(), few.model.parameter_count());
}

TEST_P(Churn, AFeatureThatOnlyAppearsAndVanishesMovesIfItsAbsenceIsZero) {
  for (const double idle : {0.0, double{NAN}}) {
    Dataset dataset = visitors(30, idle);
    ListedReadings lists = dataset.sequences[0].readings.listed({0, 30});
    std::vector<float> values = reals_as<float>(lists.values);
    for (std::size_t i = 1; i < values.size(); i += 2) values[i] = 1;
    lists.values = values;
    dataset.sequences[0].readings = Readings::from_lists(dataset.nodes(), 2, lists, idle);
    EXPECT_EQ(train(dataset, brief("dcrnn", on(), 1)).model.targets().size(), idle == 0 ? 2 : 1);
  }
}

TEST_P(Churn, AModelThatNeedsAllNodesGetsThemAndSaysSo) {
  const Dataset dataset = visitors(30, 0);
  for (const bool carry : {false, true}) {
    TrainOptions options = brief(carry ? "dcrnn" : "agcrn", on(), 1);
    options.model.carry_state = carry;
    std::string told;
    options.job.tell = [&](const std::string& text) { told += text; };
    const TrainedModel model = train(dataset, options).model;
    EXPECT_FALSE(model.settings.idle);
    EXPECT_TRUE(mentions(told, {"needs all of them", "only as its last reading"}));
    const std::vector<NodeId> known = active_in(dataset, steps_in(dataset, 0, Part::train), 0);
    const std::size_t late = active_in(dataset, {0, 30}, 0).size() - known.size();
    EXPECT_TRUE(mentions(evaluate(model, dataset, {on({2, 1})}).scope(),
                         {" " + std::to_string(late) + " node(s) first moved"}));
    options.model.idle = 0;
    EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); }, {"`idle`", "unset"}));
  }
  launch(on(), [&](Context& ctx) {
    EXPECT_TRUE(refuses([&] { Windows(ctx, dataset, {.idle = 3}); }, {"`idle`", "0 or NaN"}));
  });
}

}  // namespace
}  // namespace halograph::test
