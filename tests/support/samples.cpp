#include "support/samples.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <halograph/kernels/random.hpp>

namespace halograph::test {

std::vector<float> random_floats(std::int64_t count, std::uint64_t seed) {
  std::vector<float> values(count);
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] = 2 * kernels::uniform(kernels::mix(kernels::mix(seed, 0), i)) - 1;
  }
  return values;
}

Values random_values(std::int64_t count, std::uint64_t seed) {
  const std::vector<float> values = random_floats(count, seed);
  return {values.begin(), values.end()};
}

Snapshot random_graph(int nodes, int edges, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<Edge> list(nodes == 0 ? 0 : edges);
  for (Edge& edge : list) {
    edge = {static_cast<NodeId>(random() % nodes), static_cast<NodeId>(random() % nodes),
            static_cast<double>(1 + random() % 16) / 8};
  }
  return {nodes, list};
}

Snapshot graph_of(int nodes, const std::vector<std::tuple<int, int, double>>& edges) {
  std::vector<Edge> list;
  list.reserve(edges.size());
  for (const auto& [source, target, weight] : edges) {
    list.push_back({NodeId{source}, NodeId{target}, weight});
  }
  return {nodes, list};
}

Frame random_frame(int nodes, int edges, std::uint64_t seed) {
  Frame frame{.x = random_floats(nodes * frame_channels.inputs, seed),
              .y = random_floats(nodes * frame_channels.outputs, ~seed)};
  for (float& target : frame.y) target = target > 0.8 ? std::nanf("") : target;
  std::mt19937_64 random(seed);
  for (int i = 0; nodes > 0 && i < edges; ++i) {
    frame.edge_index.push_back(static_cast<std::int64_t>(random() % nodes));
    frame.edge_index.push_back(static_cast<std::int64_t>(random() % nodes));
    frame.edge_weight.push_back(static_cast<float>(1 + random() % 8));
  }
  return frame;
}

std::vector<std::vector<Frame>> random_sequences(int count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::vector<Frame>> sequences(count);
  for (std::vector<Frame>& frames : sequences) {
    std::vector<std::string> ids(1 + random() % 30);
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = std::to_string(i);
    frames.resize(1 + random() % 5);
    for (Frame& frame : frames) {
      std::shuffle(ids.begin(), ids.end(), random);
      const auto nodes = static_cast<int>(ids.size() - random() % (1 + ids.size() / 2));
      const auto degree = static_cast<int>(random() % 4);
      frame = random_frame(nodes, degree * nodes, random());
      frame.node_ids.assign(ids.begin(), ids.begin() + nodes);
    }
  }
  return sequences;
}

}  // namespace halograph::test
