#include <algorithm>
#include <cmath>
#include <random>

#include <halograph/tasks/links/links.hpp>

#include "tasks/task_test.hpp"

namespace halograph::test {
namespace {

using Log = std::vector<std::vector<std::pair<int, int>>>;

NodePair pair_of(int source, int target) { return {NodeId{source}, NodeId{target}}; }

/// A graph alone, without readings.
Dataset log_of(int nodes, const Log& steps) {
  Sequence series{.readings = {0, nodes, 0, std::vector<float>()}};
  for (int node = 0; node < nodes; ++node) series.node_ids.push_back(std::to_string(node));
  for (const auto& step : steps) {
    std::vector<Edge> edges;
    edges.reserve(step.size());
    for (const auto& [source, target] : step) edges.push_back({NodeId{source}, NodeId{target}});
    series.graphs.emplace_back(nodes, edges);
  }
  return {.features = {}, .sequences = {series}};
}

/// 20 steps on 12 nodes, of which one is empty. The last 4 are the test part.
Log chatter() {
  std::mt19937 random(1);
  Log steps(20);
  for (int i = 0; i < 100; ++i) {
    const int source = static_cast<int>(random() % 12);
    if (i / 5 != 3) steps[i / 5].emplace_back(source, (source + random() % 4) % 12);
  }
  return steps;
}

std::vector<NodePair> all_pairs() {
  std::vector<NodePair> pairs(144);
  for (int i = 0; i < 144; ++i) pairs[i] = pair_of(i % 12, i / 12);
  return pairs;
}

TEST(LinkHistory, CountsOnlyWhatCameBefore) {
  const LinkHistory history(log_of(4, {{{0, 1}, {0, 1}, {1, 2}}, {{1, 0}}, {{0, 2}, {0, 1}}}));
  const Frame pairs = history.frames(2, 1, {{pair_of(0, 1), pair_of(0, 2), pair_of(0, 1)}}).back();
  const auto row = [&](int i) {
    const auto first = pairs.edge_features.begin() + i * LinkHistory::pair_channels;
    Values counts(first, first + LinkHistory::pair_channels);
    for (int k = 0; k < 13; ++k) counts[k] = std::expm1(counts[k]);
    return counts;
  };
  EXPECT_TRUE(agree(row(0), {0, 1, 1.7, 2, 1, 1, 1, 1, 0.5, 1, 0, 0, 0, 1, 0, 0}));
  EXPECT_TRUE(agree(row(1), {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1 / std::log(3), 0.25, 0, 0, 0}));
  EXPECT_EQ(row(2), row(0));
}

TEST(LinkHistory, DrawsEachNegativeWithTheChanceThatItStates) {
  const LinkHistory history(log_of(12, chatter()));
  const std::vector<NodePair>& links = history.links(10);
  constexpr int draws = 2000;
  std::map<NodePair, double> totals;
  for (int key = 0; key < draws; ++key) {
    const auto [pairs, labels, chances] = history.sample(10, 12, 6, key);
    ASSERT_EQ(std::ranges::count(labels, 1), links.size());
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      ASSERT_EQ(labels[i] == 1, std::ranges::binary_search(links, pairs[i]));
      totals[pairs[i]] += labels[i] == 1 ? 1 : 1 / chances[i];
    }
  }
  EXPECT_EQ(totals.size() % 12, 0);
  for (const auto& [pair, total] : totals) EXPECT_NEAR(total / draws, 1, 0.2);
}

class Links : public TaskTest {
 protected:
  static LinkOptions small(const LaunchOptions& launch = on()) {
    return {{.hidden = 4, .sources = 3, .negatives = 6}, {.epochs = 2}, {launch}};
  }

  const Dataset dataset = log_of(12, chatter());
};
HALOGRAPH_TEST_ON(Links, "cpu", "gpu");

TEST_P(Links, AGridEqualsOneRank) {
  const LinkModel one = train_links(dataset, small(exactly_on()));
  const LinkModel four = train_links(dataset, small(exactly_on({2, 2})));
  EXPECT_TRUE(agree(values_of(four.trained.weights), values_of(one.trained.weights), tolerance()));
  EXPECT_TRUE(agree(score_links(one, dataset, all_pairs(), {on({2, 2})}),
                    score_links(one, dataset, all_pairs(), {on()})));
  EXPECT_NEAR(evaluate(one, dataset, {on({2, 2})}).model.mrr,
              evaluate(one, dataset, {on()}).model.mrr, 1e-9);
}

TEST_P(Links, NodesThatAreAlikeTieOnAnyGrid) {
  // The odd nodes have the same neighbours, which each shard adds up in an order of its own.
  std::mt19937 random(1);
  Log steps(8);
  for (auto& step : steps) {
    for (int hub = 0; hub < 24; hub += 2) {
      step.emplace_back(hub, random() % 12 * 2);
      const auto way = random() % 3;
      for (int twin = 1; way > 0 && twin < 24; twin += 2)
        step.push_back(way == 1 ? std::pair(hub, twin) : std::pair(twin, hub));
    }
  }
  Dataset twins = log_of(24, steps);
  twins.split.times = {4, 4};
  LinkOptions options = small();
  options.model.hidden = 16;
  options.trainer.epochs = 10;
  const LinkModel model = train_links(twins, options);
  const double expected = evaluate(model, twins, {on()}).model.mrr;
  for (const int shards : {3, 4}) {
    LaunchOptions launch = on({shards, 1});
    launch.precision = Precision::automatic;
    EXPECT_NEAR(evaluate(model, twins, {launch}).model.mrr, expected, 1e-12);
  }
}

TEST_P(Links, NeitherTrainingNorAScoreReadsTheFuture) {
  Log other = chatter();
  std::fill(other.begin() + 16, other.end(), other[0]);
  const LinkModel model = train_links(dataset, small());
  EXPECT_TRUE(train_links(log_of(12, other), small()).trained.weights == model.trained.weights);
  other.resize(16);
  EXPECT_TRUE(agree(score_links(model, dataset, all_pairs(), {on()}, 16),
                    score_links(model, log_of(12, other), all_pairs(), {on()})));
}

TEST_P(Links, TheScoresFollowFromTheRanks) {
  Dataset tiny = log_of(4, {{{0, 1}}, {{2, 0}}, {{0, 1}, {0, 3}}});
  tiny.split.times = {2, 2};
  const LinkModel model = train_links(tiny, small());
  const LinkEvaluation scores = evaluate(model, tiny, {on()});
  EXPECT_EQ(scores.links, 2);
  // Recency gives the order 2, 1, 0, 3, and reply gives 2, 0, 1, 3.
  EXPECT_DOUBLE_EQ(scores.recency.mrr, (1.0 / 2 + 1.0 / 4) / 2);
  EXPECT_DOUBLE_EQ(scores.recency.auc, 0.25);
  EXPECT_DOUBLE_EQ(scores.reply.mrr, (1.0 / 3 + 1.0 / 4) / 2);
  const std::vector<float> each = score_links(
      model, tiny, {pair_of(0, 0), pair_of(0, 1), pair_of(0, 2), pair_of(0, 3)}, {on()}, 2);
  const auto rank = [&](int node) {
    return static_cast<double>(
        std::ranges::count_if(each, [&](float score) { return score >= each[node]; }));
  };
  EXPECT_DOUBLE_EQ(scores.model.mrr, (1 / rank(1) + 1 / rank(3)) / 2);
}

TEST_P(Links, ResumesToTheSameBitsAndLoads) {
  LinkOptions options = small();
  options.trainer = {.epochs = 2, .output = folder / "model.h5", .resume = true};
  EXPECT_THROW(std::ignore = train_links(
                   dataset, {options.model, stopping_after(4, options.trainer), options.job}),
               FitStopped);
  const LinkModel resumed = train_links(dataset, options);
  EXPECT_TRUE(resumed.trained.weights == train_links(dataset, small()).trained.weights);
  EXPECT_EQ(evaluate(load_link_model(folder / "model.h5"), dataset, {on()}).model.mrr,
            evaluate(resumed, dataset, {on()}).model.mrr);
}

TEST_P(Links, MistakesAreNamed) {
  const LinkModel model = train_links(dataset, small());
  EXPECT_TRUE(refuses(
      [&] {
        std::ignore = train_links(log_of(2, {{{0, 1}}}), small());
      },
      {"a graph for each step"}));
  EXPECT_TRUE(refuses([&] { std::ignore = score_links(model, dataset, {pair_of(0, 12)}, {on()}); },
                      {"node 12"}));
  EXPECT_TRUE(
      refuses([&] { std::ignore = score_links(model, dataset, {pair_of(0, 1)}, {on()}, 21); },
              {"not for 21"}));
  EXPECT_TRUE(refuses(
      [&] {
        std::ignore = evaluate(model, log_of(2, {{{0, 1}}, {{0, 1}}}), {on()});
      },
      {"trained or validated on"}));
  Dataset dated = dataset;
  dated.cadence = {Clock::local, Spacing::fixed, microseconds_a_day};
  dated.sequences[0].start = 20'000 * microseconds_a_day;
  EXPECT_TRUE(refuses([&] { std::ignore = evaluate(train_links(dated, small()), dataset, {on()}); },
                      {"the data's step is", "the model's is 1d"}));
}

TEST_P(Links, TheExampleBeatsBothRules) {
  double model = NAN;
  double recency = NAN;
  double reply = NAN;
  std::sscanf(shell(folder, "links " + on().devices).out.c_str(),
              "model: MRR %lf, AUC %*f recency: MRR %lf, AUC %*f reply: MRR %lf", &model, &recency,
              &reply);
  EXPECT_GT(model, recency);
  EXPECT_GT(model, reply);
}

}  // namespace
}  // namespace halograph::test
