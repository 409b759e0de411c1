#include "workloads.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include <halograph/graph/neighbours.hpp>

namespace halograph::bench {
namespace {

constexpr int ragged_batches = 4;

int random_size(const Workload& workload, std::mt19937_64& random) {
  return std::uniform_int_distribution(workload.nodes / 40, workload.nodes)(random);
}

std::vector<Frame> random_sequence(const Workload& workload, std::mt19937_64& random) {
  const int nodes = random_size(workload, random);
  std::vector<Frame> frames(steps);
  for (Frame& frame : frames) {
    frame.x = normal_values(std::int64_t{nodes} * features, random);
    const Snapshot graph = random_graph(nodes, workload.degree, random);
    for (const Edge& edge : graph.edges()) frame.edge_index.push_back(number(edge.source));
    for (const Edge& edge : graph.edges()) {
      frame.edge_index.push_back(number(edge.target));
      frame.edge_weight.push_back(static_cast<float>(edge.weight));
    }
  }
  frames.back().y = normal_values(std::int64_t{nodes} * horizon, random);
  return frames;
}

}  // namespace

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> all = {{"county", Basis::chebyshev, 20, 4, 1, 32},
                                            {"city", Basis::diffusion, 207, 8, 64, 64},
                                            {"state", Basis::diffusion, 8'600, 23, 16, 64},
                                            {"country", Basis::chebyshev, 1'000'000, 8, 1, 64},
                                            {"ragged", Basis::chebyshev, 2'000, 8, 32, 64, true}};
  return all;
}

Workload find_workload(const std::string& name) {
  std::vector<std::string_view> names;
  for (const Workload& workload : workloads()) {
    if (workload.name == name) return workload;
    names.emplace_back(workload.name);
  }
  throw Error(
      fmt::format("there is no workload '{}': the workloads are {}", name, fmt::join(names, ", ")));
}

std::vector<float> normal_values(std::int64_t count, std::mt19937_64& random) {
  std::vector<float> values(count);
  std::normal_distribution<float> normal;
  for (float& value : values) value = normal(random);
  return values;
}

Snapshot random_graph(int nodes, int degree, std::mt19937_64& random) {
  std::uniform_real_distribution<double> unit;
  std::vector<Point> points(nodes);
  for (Point& point : points) point = {unit(random), unit(random), 0};
  std::vector<Edge> edges = nearest_neighbours(points, degree);
  double mean = 0;
  for (const Edge& edge : edges) mean += edge.weight / static_cast<double>(edges.size());
  for (Edge& edge : edges) edge.weight = std::exp(-0.5 * std::pow(edge.weight / mean, 2));
  return {nodes, edges};
}

Inputs::Inputs(Workload chosen) : workload(std::move(chosen)) {
  std::mt19937_64 random(0);
  if (workload.ragged) {
    sequences.resize(std::int64_t{ragged_batches} * workload.batch);
    for (std::vector<Frame>& frames : sequences) frames = random_sequence(workload, random);
    return;
  }
  graph = random_graph(workload.nodes, workload.degree, random);
  const std::int64_t rows = std::int64_t{workload.nodes} * workload.batch;
  x = normal_values(rows * steps * features, random);
  y = normal_values(rows * horizon, random);
}

Dataset ragged_dataset(const Workload& workload) {
  std::mt19937_64 random(0);
  Dataset dataset{.features = {"value"}, .independent = true};
  dataset.sequences.resize((80 * workload.batch + 6) / 7);
  for (Sequence& sequence : dataset.sequences) {
    const int nodes = random_size(workload, random);
    for (int node = 0; node < nodes; ++node) sequence.node_ids.push_back(std::to_string(node));
    sequence.readings = {steps + horizon, nodes, 1,
                         normal_values(std::int64_t{steps + horizon} * nodes, random)};
    for (int step = 0; step < steps; ++step)
      sequence.graphs.push_back(random_graph(nodes, workload.degree, random));
    sequence.graphs.resize(steps + horizon, Snapshot(nodes, {}));
  }
  return dataset;
}

Job::Job(Context& ctx, const Inputs& inputs, const std::optional<Partition>& partition)
    : ctx_(ctx),
      cell_(ctx, inputs.workload.basis, {features, inputs.workload.hidden, 2}),
      head_(ctx, inputs.workload.hidden, horizon),
      adam_({cell_, head_}) {
  const Workload& work = inputs.workload;
  if (work.ragged) {
    const SequenceLoader loader(ctx, inputs.sequences, {features, horizon, work.batch});
    for (const Batch& batch : loader.in_order())
      batches_.emplace_back(batch.inputs, batch.target());
    return;
  }
  const Placement placement =
      partition ? Placement(ctx, *partition) : Placement(ctx, {inputs.graph});
  batches_.emplace_back(
      Steps(DeviceGraph(placement, inputs.graph),
            placement.scatter(inputs.x, {steps, work.nodes, work.batch, features})),
      Target{placement.scatter(inputs.y, {work.nodes, work.batch, horizon})});
}

void Job::train_on(const Steps& inputs, const Target& target) {
  adam_.step([&] { return masked_mae(head_(cell_.unroll(inputs).back()), target); });
}

void Job::step() {
  const auto& [inputs, target] = batches_[next_++ % batches_.size()];
  train_on(inputs, target);
}

double Job::pass_ms(Batches batches) {
  const auto pass = [&] {
    for (const Batch& batch : batches) train_on(batch.inputs, batch.target());
  };
  return milliseconds(ctx_, pass) / static_cast<double>(batches.size());
}

double Job::step_ms() {
  const auto timed = [this] { return milliseconds(ctx_, [this] { step(); }); };
  double warm = 0;
  for (std::size_t i = 0; i < 4 * batches_.size(); ++i) warm = timed();
  warm = ctx_.all_gather(std::vector{warm})[0][0];
  std::vector<double> times(static_cast<std::size_t>(std::clamp(1000 / warm, 3.0, 50.0)));
  std::generate(times.begin(), times.end(), timed);
  std::sort(times.begin(), times.end());
  return (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
}

double milliseconds(Context& ctx, const std::function<void()>& work) {
  ctx.synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  ctx.synchronize();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace halograph::bench
