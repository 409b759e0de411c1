#include "cli/program.hpp"
#include "workloads.hpp"

namespace halograph::test {
namespace {

class Benchmarks : public Program {};
HALOGRAPH_TEST_ON(Benchmarks, "cpu", "gpu");

TEST_P(Benchmarks, PrintTheirFigures) {
  const auto figures = [&](const std::string& options) {
    return nlohmann::json::parse(
        succeed("halograph-bench --workload county " + options + " | tail -n 1"));
  };
  EXPECT_GT(figures("--device " + on().devices)["step_ms"], 0);
  EXPECT_GT(figures("--scaling --devices " + on({2, 1}).devices)["compute_ms"], 0);
  EXPECT_GT(figures("--project --device " + on().devices)["rounds"], 0);
  const auto ragged = nlohmann::json::parse(
      succeed("halograph-bench --workload ragged --nodes 40 --batch 1 --device " + on().devices));
  for (const char* figure : {"step_ms", "new_ms", "pulled_ms", "in_order_ms", "shuffled_ms"})
    EXPECT_GT(ragged.at(figure), 0);
}

TEST_P(Benchmarks, OfSeriesPrintTheirRatios) {
  const auto last = [&](const std::string& options) {
    return nlohmann::json::parse(succeed("halograph-bench-series --hidden 2 --device " +
                                         on().devices + " " + options + " | tail -n 1"));
  };
  EXPECT_GT(last("sequences --count 200")["epoch_s"], 0);
  EXPECT_GT(last("pushes --nodes 50 --count 5")["ratio"], 0);
}

TEST(RaggedWorkload, IsDealtEvenlyToEightReplicas) {
  const bench::Inputs inputs(bench::find_workload("ragged"));
  launch({.devices = "cpu,cpu,cpu,cpu,cpu,cpu,cpu,cpu", .shards = 1}, [&](Context& ctx) {
    const SequenceLoader loader(ctx, inputs.sequences, {bench::features, bench::horizon, 32});
    for (const Batch& batch : loader.in_order()) {
      const Shard& shard = batch.inputs.graph(0).shard();
      std::int64_t total = 0;
      std::int64_t most = 0;
      for (const auto& cost : ctx.all_gather(std::vector{shard.owned + std::ssize(shard.edges)})) {
        total += cost[0];
        most = std::max(most, cost[0]);
      }
      const double imbalance = 8.0 * static_cast<double>(most) / static_cast<double>(total);
      EXPECT_LE(imbalance, 1.1);
      if (ctx.is_main()) std::cout << "costliest replica: " << imbalance << " x the mean\n";
    }
  });
}

}  // namespace
}  // namespace halograph::test
