#include "forecast/series.hpp"

namespace halograph::test {
namespace {

class Memory : public OnDevices {};
HALOGRAPH_TEST_ON(Memory, "cpu", "gpu");

/// A large graph. A few batches reach the same peak as many do.
Dataset wide_dataset() {
  constexpr std::int64_t steps = 30;
  Dataset dataset = simulate_traffic({.side = 40, .days = 1});
  Readings& readings = dataset.sequences[0].readings;
  readings = {steps, readings.nodes(), 1, readings.read_steps({0, steps})};
  return dataset;
}

TEST_P(Memory, TheEstimateCoversThePeakClosely) {
  for (const Dataset& dataset : {wide_dataset(), changing_series(24, 2000)}) {
    for (const Grid grid : {Grid{1, 1}, Grid{2, 2}}) {
      const Training training =
          train(dataset, {.model = {.hidden = 16, .size = {4, 2}, .carry_state = grid.shards == 1},
                          .epochs = 1,
                          .job = {.launch = on(grid), .batch_size = 4}});
      std::size_t peak = 0;
      for (const RankReport& rank : training.ranks) peak = std::max(peak, rank.peak_bytes);
      EXPECT_LE(peak, training.estimated_bytes);
      EXPECT_GE(peak, training.estimated_bytes * 2 / 3);
    }
  }
}

TEST_P(Memory, TheEstimateCoversFusedCells) {
  // On a GPU the smaller graph is resident.
  for (const int side : GetParam() == "cpu" ? std::vector{6} : std::vector{14, 100}) {
    const Training training =
        train(simulate_traffic({.side = side, .days = 1}),
              {.model = {.hidden = 32, .size = {6, 2}},
               .epochs = 1,
               .job = {.launch = fused_on(), .batch_size = side == 14 ? 128 : 16}});
    EXPECT_LE(training.ranks[0].peak_bytes, training.estimated_bytes) << side;
    EXPECT_GE(training.ranks[0].peak_bytes, training.estimated_bytes * 2 / 3) << side;
  }
}

TEST_P(Memory, AJobTooLargeForOneRankRunsOnMoreShardsOrStopsBeforeTraining) {
  const Dataset dataset = simulate_traffic({.side = 60, .days = 1});
  TrainOptions options{.model = {.name = "dcrnn", .hidden = 2, .hops = 1, .size = {1, 1}},
                       .epochs = 1,
                       .job = {.launch = on({1, 4}), .batch_size = 4}};
  const Resources resources = survey(options.job.launch);
  const JobPlan whole = plan_job(dataset, options.model, Purpose::training, options.job, resources);
  const std::size_t unsplit = whole.bytes + (resources.device.is_gpu() ? 0 : whole.host_bytes);
  options.job.launch.shards = 0;
  EXPECT_EQ(train(dataset, options).ranks.back().shard, 0);

  options.job.launch.memory_limit = unsplit - 100'000;
  const Training split = train(dataset, options);
  EXPECT_EQ(split.ranks.back().shard, 1);
  EXPECT_LE(split.ranks[0].peak_bytes, options.job.launch.memory_limit);

  options.job.launch.memory_limit = 1 << 18;
  options.progress = [](const Progress& /*progress*/) { FAIL() << "it began to train"; };
  EXPECT_TRUE(refuses([&] { std::ignore = train(dataset, options); },
                      {"needs about", "256 KiB", "`batch_size`", "`memory_limit`"}));
}

TEST_P(Memory, TheNeedThatIsToldIsTheOneThatALimitMustCover) {
  const Dataset dataset = series_of(random_floats(4000, 1), {random_graph(100, 300, 1)});
  TrainOptions options{.model = {.name = "dcrnn", .hidden = 2, .size = {2, 1}},
                       .epochs = 1,
                       .job = {.launch = on(), .batch_size = 4}};
  std::string told;
  options.job.tell = [&](const std::string& text) { told += text; };
  const Resources resources = survey(options.job.launch);
  const JobPlan plan = plan_job(dataset, options.model, Purpose::training, options.job, resources);
  const std::size_t need = plan.bytes + (resources.device.is_gpu() ? 0 : plan.host_bytes);
  std::ignore = train(dataset, options);
  EXPECT_TRUE(mentions(told, {"needs about " + format_bytes(need)}));
}

TEST_P(Memory, OnlyFusedCellsAreChargedForTiles) {
  const auto bytes_an_edge = [](const std::string& name) {
    const auto bytes = [&](const Snapshot& graph) {
      const LaunchOptions launch = fused_on();
      const ModelSettings settings{.name = name, .hidden = 32, .size = {2, 1}};
      const Dataset dataset = series_of(random_floats(4000, 1), {graph});
      return plan_job(dataset, settings, Purpose::training, {launch}, survey(launch)).bytes;
    };
    const Snapshot linked = random_graph(100, 1000, 1);
    return (bytes(linked) - bytes(Snapshot(100, {}))) / linked.edges().size();
  };
  EXPECT_LT(bytes_an_edge("mpnn-lstm"), 40);
  EXPECT_GT(bytes_an_edge("dcrnn"), 200);
}

TEST_P(Memory, UnionsAreNotChargedForTiles) {
  const auto bytes = [](int edges) {
    Dataset dataset = changing_series(24, 100);
    for (int step = 0; step < 24; ++step)
      dataset.sequences[0].graphs[step] = random_graph(100, edges, step);
    const JobOptions job{.launch = fused_on(), .batch_size = 1};
    return plan_job(dataset, {.name = "dcrnn", .hidden = 32, .size = {2, 1}}, Purpose::training,
                    job, survey(job.launch))
        .bytes;
  };
  // All 24 snapshots stay on the device, and a batch joins two.
  EXPECT_LT((bytes(1000) - bytes(0)) / (26 * 1000), 40);
}

TEST(JobPlan, CountsCopiesOnTheHostAndTheDigitsOfTheReadings) {
  const auto plan = [](const Reals& values, Purpose purpose, const Resources& resources) {
    Dataset dataset = series_of(std::vector<float>(100), {Snapshot(100, {})});
    dataset.sequences[0].readings = {10'000, 100, 1, values};
    return plan_job(dataset, {.name = "dcrnn", .hidden = 2, .size = {2, 1}}, purpose,
                    {.launch = {.recompute = Recompute::never}, .batch_size = 1}, resources);
  };
  constexpr std::size_t cells = 1'000'000;
  const Reals floats = std::vector<float>(cells);
  const Resources plenty{.memory = SIZE_MAX};
  const JobPlan narrow = plan(floats, Purpose::training, plenty);
  const JobPlan wide = plan(std::vector<double>(cells), Purpose::training, plenty);
  EXPECT_GE(narrow.bytes, 9 * cells);
  EXPECT_GE(narrow.host_bytes, 9 * cells);
  EXPECT_GE(wide.bytes, narrow.bytes + 4 * cells);
  EXPECT_GE(wide.host_bytes, narrow.host_bytes + 4 * cells);
  EXPECT_LT(plan(floats, Purpose::forecast, plenty).bytes, cells);

  const std::size_t both = narrow.bytes + narrow.host_bytes;
  EXPECT_EQ(plan(floats, Purpose::training, {.memory = both}).residence, Residence::device);
  const JobPlan on_host = plan(floats, Purpose::training, {.memory = both - 1});
  EXPECT_EQ(on_host.residence, Residence::host);
  EXPECT_LT(on_host.bytes, cells);
  EXPECT_GE(on_host.host_bytes, 9 * cells);
  EXPECT_EQ(plan(floats, Purpose::training, {.memory = SIZE_MAX, .host_memory = cells}).residence,
            Residence::file);
  EXPECT_TRUE(
      refuses([&] { plan(floats, Purpose::training, {.memory = cells / 10}); }, {"needs about"}));
  EXPECT_TRUE(refuses(
      [&] { plan(floats, Purpose::training, {.memory = SIZE_MAX, .host_memory = cells / 10}); },
      {"of host memory"}));
}

TEST(JobPlan, LeavesNoReplicaIdleAndHalvesOnlyADefaultBatch) {
  const Dataset dataset = simulate_traffic();
  const auto plan = [&](int batch_size, const Resources& resources) {
    return plan_job(dataset, {.size = {12, 12}}, Purpose::training, {.batch_size = batch_size},
                    resources);
  };
  const Resources plenty{.ranks = 12, .memory = SIZE_MAX};
  EXPECT_EQ(plan(0, plenty).grid.shards, 1);
  // Four replicas would have two windows each to wait for, as three do.
  EXPECT_EQ(plan(5, plenty).grid.replicas, 3);
  EXPECT_EQ(plan(1, plenty).grid.shards, 12);
  const JobPlan recomputing = plan(0, {.memory = plan(64, {.memory = SIZE_MAX}).bytes - 1});
  EXPECT_EQ(recomputing.batch_size, 64);
  EXPECT_EQ(recomputing.recompute, Recompute::always);
  const Resources tight{.memory = recomputing.bytes - 1};
  EXPECT_EQ(plan(0, tight).batch_size, 32);
  EXPECT_TRUE(refuses([&] { plan(64, tight); }, {"is free"}));
}

}  // namespace
}  // namespace halograph::test
