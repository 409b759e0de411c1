// Times a training step of one case of models.py through the public interface, and prints JSON.
//   models EDGES NODES MODEL BATCH DEVICE
// EDGES holds float64 triples: source, target, weight.
#include <fstream>
#include <iostream>

#include "workloads.hpp"

using namespace halograph;

namespace {

/// As `train` gives for one feature: its value, a flag, the calendar and its level.
constexpr int inputs = 7;
constexpr int calendar = 2;

Snapshot read_graph(const std::string& path, int nodes) {
  std::vector<Edge> edges;
  std::ifstream file(path, std::ios::binary);
  for (std::array<double, 3> at{}; file.read(reinterpret_cast<char*>(at.data()), sizeof at);)
    edges.push_back({NodeId(static_cast<int>(at[0])), NodeId(static_cast<int>(at[1])), at[2]});
  return {nodes, edges};
}

template <class Model>
void time_steps(Context& ctx, const Model& model, const Steps& x, const Target& y) {
  Adam adam({model});
  const auto step = [&] { adam.step([&] { return masked_mae(model(x), y); }); };
  double warm = 0;
  for (int i = 0; i < 5; ++i) warm = bench::milliseconds(ctx, step);
  std::vector<double> times(static_cast<std::size_t>(std::clamp(300 / warm, 5.0, 50.0)));
  for (double& time : times) time = bench::milliseconds(ctx, step);
  std::ranges::sort(times);
  std::cout << "{\"step_ms\": " << times[times.size() / 2]
            << ", \"peak_mib\": " << (ctx.memory().peak >> 20U) << "}\n";
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> word(words, words + count);
  const int nodes = std::stoi(word.at(2));
  const std::string& name = word.at(3);
  const int batch = std::stoi(word.at(4));
  const Snapshot graph = read_graph(word[1], nodes);
  launch({.devices = word.at(5)}, [&](Context& ctx) {
    using bench::horizon;
    const Placement rows(ctx, {graph});
    std::mt19937_64 random(0);
    const auto noise = [&](const Shape& shape) {
      return rows.scatter(bench::normal_values(element_count(shape), random), shape);
    };
    const Steps x(DeviceGraph(rows, graph), noise({bench::steps, nodes, batch, inputs}));
    const Target y{noise({nodes, batch, horizon})};
    if (name == "stgcn") return time_steps(ctx, Stgcn(ctx, {inputs, horizon}), x, y);
    if (name == "graph-wavenet")
      return time_steps(ctx, GraphWaveNet(rows, {inputs, horizon}), x, y);
    if (name == "stid") return time_steps(ctx, Stid(rows, {inputs, horizon, calendar}), x, y);
    if (name != "staeformer") throw Error("no such model: " + name);
    time_steps(ctx, Staeformer(rows, {inputs, horizon, calendar}), x, y);
  });
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
