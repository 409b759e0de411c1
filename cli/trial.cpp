#include "trial.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <mutex>
#include <sstream>

#include <halograph/graph/host_threads.hpp>
#include <halograph/nn/graph_gru.hpp>
#include <halograph/nn/linear.hpp>
#include <halograph/nn/losses.hpp>
#include <halograph/nn/optimisers.hpp>
#include <halograph/parallel/agreement.hpp>
#include <halograph/parallel/lone_rank.hpp>

#include "terminal.hpp"

namespace halograph::cli {
namespace {

/// A DCRNN on a square of nodes that are each linked to the eight around them.
class Trial {
 public:
  struct Outcome {
    double step_ms = 0;
    std::vector<float> predictions{};  ///< Of the trained model, for every node.
  };

  /// On GPUs it is large enough for more of them to pay.
  Trial(bool on_gpu, int ranks)
      : side_(on_gpu ? 96 : 16),
        hidden_(on_gpu ? 64 : 32),
        steps_(on_gpu ? 12 : 3),
        batch_(std::max(on_gpu ? 16 : 4, std::min(ranks, 64))),
        graph_(square()) {}

  [[nodiscard]] int batch() const { return batch_; }
  [[nodiscard]] std::string describe() const {
    return fmt::format("DCRNN {} on {} nodes, in batches of {}", hidden_, graph_.nodes(), batch_);
  }

  /// Collective.
  [[nodiscard]] Outcome run(Context& ctx) const {
    constexpr int warm_updates = 5;
    constexpr int timed_updates = 10;
    const Placement placement(ctx, {graph_});
    const Shape shape = {steps_, graph_.nodes(), batch_, 1};
    std::vector<float> values(element_count(shape));
    // A wave over the square and the steps, with a phase for each sample.
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(std::sin(0.37 * static_cast<double>(i)));
    const Steps inputs(DeviceGraph(placement, graph_), placement.scatter(values, shape));
    const Target target{inputs.x(0)};
    const GraphGru cell(ctx, Basis::diffusion, {1, hidden_, 2});
    const Linear head(ctx, hidden_, 1);
    // Plain descent does not magnify rounding, as Adam's first updates do.
    Sgd descent({cell, head}, {.learning_rate = 0.05});

    const auto predict = [&] { return head(cell.unroll(inputs).back()); };
    const auto train = [&](int updates) {
      for (int i = 0; i < updates; ++i) descent.step([&] { return masked_mse(predict(), target); });
      ctx.synchronize();
      return std::chrono::steady_clock::now();
    };
    const auto start = train(warm_updates);
    const std::chrono::duration<double, std::milli> took = train(timed_updates) - start;
    return {took.count() / timed_updates, placement.gather(predict())};
  }

 private:
  [[nodiscard]] Snapshot square() const {
    std::vector<Edge> edges;
    for (int node = 0; node < side_ * side_; ++node) {
      for (int around = 0; around < 9; ++around) {
        const int x = node % side_ + around % 3 - 1;
        const int y = node / side_ + around / 3 - 1;
        if (around == 4 || std::min(x, y) < 0 || std::max(x, y) >= side_) continue;
        edges.push_back({NodeId{y * side_ + x}, NodeId{node}, 1.0 + around});
      }
    }
    return {std::int64_t{side_} * side_, edges};
  }

  int side_;
  int hidden_;
  int steps_;
  int batch_;
  Snapshot graph_;
};

/// The largest difference over the largest value, or NaN if either has one.
double difference(const std::vector<float>& found, const std::vector<float>& expected) {
  float most = 0;
  float largest = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const float apart = std::abs(found.at(i) - expected[i]);
    if (std::isnan(apart)) return apart;
    most = std::max(most, apart);
    largest = std::max(largest, std::abs(expected[i]));
  }
  return most / largest;
}

/// The lists of devices to try: the first 2, the first 4 and so on, and all. A single device is
/// shared by two ranks.
std::vector<std::pair<int, std::string>> device_lists(const LaunchOptions& options,
                                                      const Resources& resources) {
  if (process_count() > 1) return {{resources.ranks, options.devices}};
  std::vector<std::string> names;
  if (resources.ranks == 1) {
    names.assign(2, resources.device.name());
  } else if (!resources.optional.empty()) {
    std::ranges::transform(resources.optional, std::back_inserter(names), &Device::name);
  } else {
    std::istringstream list(options.devices);
    for (std::string name; std::getline(list, name, ',');) names.push_back(name);
  }
  std::vector<std::pair<int, std::string>> lists;
  for (std::size_t count = 2; count < 2 * names.size(); count *= 2) {
    const std::span first = std::span(names).first(std::min(count, names.size()));
    lists.emplace_back(first.size(), fmt::to_string(fmt::join(first, ",")));
  }
  return lists;
}

}  // namespace

void try_grids(const LaunchOptions& options) {
  const Resources resources = survey(options);
  const bool on_gpu = resources.device.is_gpu();
  // TF32 rounds each operand by up to 5e-4, and a wrong halo errs by tenths.
  const double allowed = on_gpu ? 1e-2 : 1e-4;
  const Trial trial(on_gpu, resources.ranks);
  const auto report = [](const std::string& line) {
    if (is_main_process()) say("{}\n", line);
    std::fflush(stdout);
  };
  report(fmt::format("Training {}.", trial.describe()));
  const kernels::BackendOptions whole_machine{.device = resources.device,
                                              .cpu_threads = host_threads()};
  const Trial::Outcome alone = trial.run(*make_lone_rank(kernels::make_backend(whole_machine), {}));
  report("Shards  Replicas  ms a step  Speed-up  Difference  Devices");
  report(fmt::format("{:6}  {:8}  {:9.2f}  {:8}  {:10}  {}", 1, 1, alone.step_ms, "", "",
                     resources.device.name()));

  std::vector<std::string> wrong;
  for (const auto& [ranks, devices] : device_lists(options, resources)) {
    for (int shards = 1; shards <= ranks; ++shards) {
      if (ranks % shards != 0 || ranks / shards > trial.batch()) continue;
      LaunchOptions grid = options;
      grid.devices = devices;
      grid.shards = shards;
      Trial::Outcome outcome;
      std::once_flag first;
      launch(grid, [&](Context& ctx) {
        Trial::Outcome own = trial.run(ctx);
        std::call_once(first, [&] { outcome = std::move(own); });
      });
      const double apart = difference(outcome.predictions, alone.predictions);
      report(fmt::format("{:6}  {:8}  {:9.2f}  {:8.2f}  {:10.1e}  {}", shards, ranks / shards,
                         outcome.step_ms, alone.step_ms / outcome.step_ms, apart,
                         process_count() > 1 ? fmt::format("{} processes", ranks) : devices));
      if (!(apart <= allowed)) wrong.push_back(fmt::format("{} x {}", shards, ranks / shards));
    }
  }
  if (wrong.empty()) return report("Every grid agrees with one rank.");
  throw Error(fmt::format(
      "the grids {} differ from one rank by more than {}: do not train on them. Try again with "
      "NCCL_P2P_DISABLE=1, and with fewer `devices` to find one that is at fault",
      fmt::join(wrong, ", "), allowed));
}

}  // namespace halograph::cli
