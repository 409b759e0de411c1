#include <halograph/parallel/machine.hpp>
#include <halograph/tasks/forecast/step_time.hpp>

#include "forecast/series.hpp"

namespace halograph::test {
namespace {

/// Eight H100s on NVLink. The CPU stands in for them while the model is probed.
Resources eight_gpus(Link link = {}) {
  Resources machine{.ranks = 8, .memory = std::size_t{75} << 30U, .speeds = {.link = link}};
  for (int gpu = 0; gpu < machine.ranks; ++gpu) machine.optional.push_back({gpu});
  return machine;
}

JobPlan plan_of(const Dataset& dataset, ModelSettings settings, int batch_size = 0,
                const Resources& machine = eight_gpus(), Purpose purpose = Purpose::training) {
  settings.size = {12, 12};
  return plan_job(dataset, settings, purpose,
                  {.launch = {.kernels = Kernels::fused}, .batch_size = batch_size}, machine);
}

/// Each node receives from the eight around it.
Snapshot lattice(int width, int height) {
  const std::int64_t nodes = std::int64_t{width} * height;
  std::vector<std::int64_t> ends(16 * nodes);
  std::int64_t* source = ends.data();
  std::int64_t* target = source + 8 * nodes;
  for (const int apart : {-width - 1, -width, 1 - width, -1, 1, width - 1, width, width + 1}) {
    for (std::int64_t node = 0; node < nodes; ++node) {
      *source++ = (node + nodes + apart) % nodes;
      *target++ = node;
    }
  }
  return Snapshot::from_edge_index(nodes, ends);
}

/// Planning goes by sizes, so the readings are made only on demand.
Sequence unread_series(const Snapshot& graph, std::int64_t steps) {
  const auto read = [](std::span<const NodeId> nodes, Range range) -> Reals {
    return std::vector<float>(nodes.size() * range.size());
  };
  return {.node_ids = std::vector<std::string>(graph.nodes()),
          .readings = {steps, graph.nodes(), 1, read},
          .graphs = {graph}};
}

Dataset unread(const Snapshot& graph, std::int64_t steps) {
  Dataset dataset{.features = {"value"}};
  dataset.sequences.push_back(unread_series(graph, steps));
  return dataset;
}

Dataset like_metr_la() { return unread(lattice(23, 9), 34'272); }

TEST(GridChoice, TakesOneGpuForTheDemoAndSaysWhy) {
  Resources machine = eight_gpus();
  machine.check_link = []() -> Link { throw Error("one GPU needs no copy check"); };
  for (const ModelSettings& model : {ModelSettings{.hidden = 32, .members = 1},
                                     {.members = 3},
                                     {.name = "gconv-gru", .hidden = 32}}) {
    const JobPlan plan = plan_of(simulate_traffic(), model, 0, machine);
    EXPECT_EQ(plan.grid.ranks(), 1) << model.name;
    EXPECT_EQ(plan.applied_to({}).devices, "cuda:0");
    EXPECT_TRUE(mentions(plan.why_idle, {"7 of the 8 GPUs stay idle", "s on 1", "s on 8"}));
  }
}

TEST(GridChoice, TakesReplicasForMetrLaButOneGpuToForecastIt) {
  // The size that `train` gives the default model for such data, on GPUs.
  ModelSettings usual{.hidden = 32, .members = 3};
  usual.set("width", 256);
  usual.set("embedding", 64);
  usual.set("links", 32);
  for (const ModelSettings& model : {usual, {.name = "dcrnn"}}) {
    const JobPlan plan = plan_of(like_metr_la(), model);
    EXPECT_EQ(plan.grid.shards, 1) << model.name;
    EXPECT_GT(plan.grid.replicas, 1) << model.name;
    EXPECT_EQ(plan_of(like_metr_la(), model, 0, eight_gpus(), Purpose::forecast).grid.ranks(), 1);
  }
}

TEST(GridChoice, TakesReplicasForRaggedBatches) {
  Dataset ragged{.features = {"value"}, .independent = true};
  std::vector<Sequence> kinds;
  for (int height = 5; height <= 200; height += 15) {
    Sequence& sequence = kinds.emplace_back(unread_series(lattice(10, height), 24));
    sequence.graphs.resize(24, sequence.graphs.read(0));
  }
  for (int i = 0; i < 1400; ++i) ragged.sequences.push_back(kinds[i % kinds.size()]);
  const JobPlan plan = plan_of(ragged, {.name = "gconv-gru", .hidden = 64}, 32);
  EXPECT_EQ(plan.grid.shards, 1);
  EXPECT_GT(plan.grid.replicas, 1);
}

TEST(GridChoice, TakesShardsForACountryUnlessItsLinksAreTooSlow) {
  const Dataset country = unread(lattice(1000, 1000), 200);
  const ModelSettings model{.name = "gconv-gru", .hidden = 64};
  const JobPlan plan = plan_of(country, model);
  EXPECT_EQ(plan.grid.shards, 8);
  EXPECT_EQ(plan.applied_to({}).devices, "cuda:0,cuda:1,cuda:2,cuda:3,cuda:4,cuda:5,cuda:6,cuda:7");
  EXPECT_EQ(plan.why_idle, "");

  Resources risers = eight_gpus();
  risers.check_link = [] { return link_of(kernels::Path::pcie, 0.2e9); };
  EXPECT_EQ(plan_of(country, model, 0, risers).grid.ranks(), 1);
}

/// The figures are those of "Several GPUs" in docs/performance.md, whose compute times are
/// measured.
TEST(GridChoice, ExpectsAboutTheProjectedSpeedUps) {
  const auto speed_up = [](const Snapshot& graph, const char* name, int batch_size, Grid grid) {
    const Dataset dataset = unread(graph, 200);
    const auto seconds = [&](Grid on) {
      return expected_step_seconds(dataset, {.name = name, .hidden = 64, .size = {12, 12}},
                                   {on, batch_size}, {.launch = {.kernels = Kernels::fused}},
                                   eight_gpus());
    };
    return seconds({1, 1}) / seconds(grid);
  };
  EXPECT_NEAR(speed_up(lattice(23, 9), "dcrnn", 64, {1, 8}) / 1.23, 1, 0.2);
  EXPECT_NEAR(speed_up(lattice(100, 86), "dcrnn", 16, {1, 8}) / 5.45, 1, 0.2);
  EXPECT_NEAR(speed_up(lattice(1000, 1000), "gconv-gru", 1, {8, 1}) / 5.54, 1, 0.2);
}

TEST(GridChoice, UsesAllListedDevicesAndAnyGivenShards) {
  Resources listed = eight_gpus();
  listed.optional.clear();
  EXPECT_EQ(plan_of(simulate_traffic(), {.name = "dcrnn"}, 0, listed).grid.replicas, 8);
  const JobPlan three = plan_job(simulate_traffic(), {.name = "dcrnn", .size = {12, 12}},
                                 Purpose::training, {.launch = {.shards = 3}}, eight_gpus());
  EXPECT_EQ(three.grid.shards, 3);
  EXPECT_EQ(three.devices, "cuda:0,cuda:1,cuda:2");
}

TEST(GridChoice, TakesMoreGpusThanPayIfTheJobFitsNoFewer) {
  const auto estimate = [](JobPlan& plan) { plan.bytes = 1000 / plan.grid.shards; };
  const auto cost = [](const JobPlan& /*plan*/) { return JobCost{{.kernels = 100}}; };
  Resources machine = eight_gpus();
  machine.memory = 400;
  const JobPlan plan = plan_job({.samples = 64, .estimate = estimate, .cost = cost}, {}, machine);
  EXPECT_EQ(plan.grid.shards, 3);
  EXPECT_EQ(plan.grid.replicas, 1);
}

TEST(GridChoice, UnlikeGpusArePlannedForThePlainKernels) {
  const auto bytes = [](Kernels kernels, bool alike) {
    return plan_job(simulate_traffic(), {.name = "dcrnn", .size = {12, 12}}, Purpose::training,
                    {.launch = {.kernels = kernels}}, {.memory = SIZE_MAX, .alike = alike})
        .bytes;
  };
  EXPECT_EQ(bytes(Kernels::fused, false), bytes(Kernels::plain, true));
  EXPECT_LT(bytes(Kernels::fused, true), bytes(Kernels::plain, true));
}

TEST(GridChoice, OneCallGivesAProgramItsLaunch) {
  const LaunchOptions chosen = choose_launch(simulate_traffic(), {.name = "gconv-gru", .hidden = 8},
                                             {.launch = {.devices = "cpu,cpu", .seed = 7}});
  EXPECT_EQ(chosen.shards, 1);
  EXPECT_EQ(chosen.devices, "cpu,cpu");
  EXPECT_EQ(chosen.seed, 7);
  EXPECT_EQ(chosen.recompute, Recompute::if_needed);
}

TEST(Machine, NoiseInATimedCopyDoesNotChangeALink) {
  using kernels::Path;
  for (const auto& [path, usual] : {std::pair(Path::nvlink, 50e9),
                                    {Path::nvlink, 370e9},
                                    {Path::pcie, 6e9},
                                    {Path::pcie, 50e9},
                                    {Path::host, 2e9},
                                    {Path::host, 20e9}}) {
    for (const double noise : {1.0 / 3, 1.0, 3.0})
      EXPECT_EQ(link_of(path, usual * noise), link_of(path)) << usual * noise;
  }
  EXPECT_EQ(link_of(Path::pcie, 0.8e9), link_of(Path::host));
}

TEST(Machine, AutoLeavesOutOldGpusAndThoseOfASlowerModel) {
  const kernels::GpuKind old{"V100", 70, 9e11};
  const kernels::GpuKind a100{"A100", 80, 2e12};
  const kernels::GpuKind h100{"H100", 90, 3.35e12};
  EXPECT_EQ(usable_gpus({old, a100, h100}), (std::vector{1, 2}));
  EXPECT_EQ(best_gpus({old, a100, h100}), std::vector{2});
  EXPECT_EQ(best_gpus({a100, h100, a100, old}), (std::vector{0, 2}));
  EXPECT_TRUE(best_gpus({old, old}).empty());
}

TEST(Machine, AutoLeavesOutBusyGpus) {
  EXPECT_EQ(least_busy({0, 2, 3, 5}, {3, 79, 60, 0}), (std::vector{2, 3}));
  EXPECT_EQ(least_busy({0, 1}, {4, 3}), (std::vector{0, 1}));
  EXPECT_EQ(least_busy({0, 1}, {0, 0}), (std::vector{0, 1}));
}

TEST(Machine, MemoryIsKeptForNcclOnlyAmongSeveralGpus) {
  constexpr std::size_t gibibyte = 1 << 30;
  EXPECT_EQ(kept_for_nccl(1, 80 * gibibyte), 0);
  EXPECT_GE(kept_for_nccl(2, 80 * gibibyte), gibibyte);
  EXPECT_GE(kept_for_nccl(8, 80 * gibibyte), 4 * gibibyte);
  EXPECT_LE(kept_for_nccl(64, 12 * gibibyte), 2 * gibibyte);
}

}  // namespace
}  // namespace halograph::test
